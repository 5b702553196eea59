"""One training set of a regression, imputed, centred and scaled by its own rows alone."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from ucurve.data.rows import Rows
from ucurve.engines.category import Category
from ucurve.engines.elimination import Elimination
from ucurve.engines.regression import Regression
from ucurve.numerics.arrays import EPSILON, Floats, Ints
from ucurve.numerics.arrow import Arrow, CodedColumns
from ucurve.numerics.columns import varies
from ucurve.numerics.factor import CholeskyFactor, by_cholesky, by_qr
from ucurve.responses.base import Response

# A level with a smaller share of the training rows has none of them.
_ABSENT = 1e-13

Reduction: TypeAlias = CholeskyFactor | Elimination


class TrainingSet:
    """The standardised problem on some rows: Z and y have weighted mean 0 and mean square 1.

    Solvers see it as ``gram()`` or ``root()``, with y last, and :meth:`in_design_units` takes
    their coefficients back to the design's columns. A column that is constant here is all zeros.
    """

    def __init__(self, regression: Regression, rows: Rows) -> None:
        self.regression = regression
        self.rows = rows
        self.n = len(rows)
        self.intercept = regression.design.intercept
        self._gram: Floats | None = None
        self._root: Floats | None = None
        if regression.is_wide:
            before, variance = self._start_from_rows()
        elif regression.category is None:
            before, variance = self._start_from_moments()
        else:
            before, variance = self._start_from_codes(regression.category)
        sd = np.sqrt(np.maximum(variance, 0))
        size = self.mean + regression.origin
        live = varies(sd, size * self.intercept) & (variance > 1e-13 * before)
        self._inverse_sd = np.divide(1, sd, out=np.zeros_like(sd), where=live)
        if self._root is not None:
            self._root *= self._inverse_sd
        if self._gram is not None:
            self._scale(self._gram)

        self.sd = sd[:-1]
        self.live = np.flatnonzero(live[:-1])
        self.y_sd = float(sd[-1]) if live[-1] else 1.0
        # How far each column may be off through the rounding of its values, on Z's scale.
        self.rounding = 16 * EPSILON * (1 + np.abs(size) * self._inverse_sd)[:-1]

    def with_response(self, response: Response) -> "TrainingSet":
        """The same rows and columns, for a target that is taken another way."""
        training, sample = copy(self), self.regression.sample
        training.regression = copy(self.regression)
        training.regression.sample = sample.with_response(response)
        return training

    @property
    def width(self) -> int:
        return len(self._inverse_sd) - 1

    @property
    def y_level(self) -> Floats:
        """What least squares predicts at the columns' means."""
        return np.array([self.regression.origin[-1] + self.intercept * self.mean[-1]])

    def gram(self) -> Floats:
        """[Z, y]ᵀ W [Z, y], with weights that sum to 1: the correlation matrix."""
        if self._gram is None and self.regression.is_wide:
            self._gram = self.root().T @ self.root()
        elif self._gram is None:
            spread = self.regression.moments(self.rows).scatter
            spread /= self.weight
            self._refill(spread)
            self._refill(spread.T)
            self._gram = self._scale(spread)
        return self._gram

    def gram_row(self, j: int) -> Floats:
        """One row of ``gram()``, without making the rest."""
        if self._gram is None and self.regression.is_wide:
            return self.root()[:, j] @ self.root()
        return np.asarray(self.gram()[j])

    def gram_of(self, columns: Ints) -> Floats:
        """Part of ``gram()``, without making the rest."""
        if self._gram is None and self.regression.is_wide:
            part = self.root()[:, columns]
            return part.T @ part
        return self.gram().take(columns, 0).take(columns, 1)

    def root(self) -> Floats:
        """A matrix whose cross-products are ``gram()``, found without squaring."""
        if self._root is None:
            root = self.regression.root(self.rows)
            root = root[int(self.intercept) :, 1:] / np.sqrt(self.weight)
            self._refill(root)
            self._root = root * self._inverse_sd
        return self._root

    @cached_property
    def coded(self) -> CodedColumns:
        """[1, Z], for a design that is mostly one category."""
        category, index = self.regression.category, self.rows.index
        assert category is not None
        dense, dummies = self.standardise(category.X[index], category.others), category.dummies
        scales = self._inverse_sd[dummies]
        means = scales * (self.mean + self.regression.origin)[dummies]
        Z = CodedColumns(dense, category.codes[index], scales, means, category.others, dummies)
        return Z.with_ones()

    def outcomes(self) -> tuple[Floats, Floats]:
        """The standardised y, and the weights, which sum to 1."""
        regression, index = self.regression, self.rows.index
        y = (regression.y[index] - regression.origin[-1] - self.mean[-1]) * self._inverse_sd[-1]
        return y, regression.sample.w[index] / self.weight

    def equations(self, columns: Ints) -> tuple[Floats | Arrow, Floats]:
        """The normal equations of some columns. Those of a coded design begin with an intercept."""
        if self.regression.category is None:
            return self.gram_of(columns), self.gram_row(self.width)[columns]
        (y, w), Z = self.outcomes(), self.coded.take(np.append(0, columns + 1))
        return Z.products(w) if isinstance(Z, CodedColumns) else (Z.T * w) @ Z, (w * y) @ Z

    def least_squares(self, columns: Ints, *, by_rows: bool) -> CholeskyFactor:
        """Reduce least squares on some columns: from the moments if that is allowed and safe."""
        if not by_rows and len(columns) < self.n and not self.regression.is_wide:
            factor = by_cholesky(self.gram(), columns, self.rounding)
            if factor is not None:
                return factor
        return by_qr(self.root(), columns, self.rounding)

    def reduced(self, columns: Ints, *, by_rows: bool = False) -> Reduction:
        """Reduce least squares on some columns, without spelling out a large category's dummies."""
        if self.regression.category is None:
            return self.least_squares(columns, by_rows=by_rows)
        (y, w), Z = self.outcomes(), self.coded.take(columns + 1)
        if isinstance(Z, CodedColumns):
            return Elimination(Z, y, w, columns, self.rounding)
        root = np.sqrt(w)[:, None] * np.column_stack([Z, y])
        factor = by_qr(root, np.arange(len(columns)), self.rounding[columns])
        return replace(factor, kept=columns[factor.kept])

    def full_factor(self) -> Reduction:
        """Least squares on all columns, less those that others determine.

        The last of a dependent set goes, but larger categories come first. What is constant within
        their levels would otherwise get an arbitrary slope, at the cost of some level's own.
        """
        factor = self.reduced(self.live)
        dummies = self.regression.design.dummies
        if len(factor.kept) in (len(self.live), self.n - self.intercept) or not dummies:
            return factor
        levels = np.zeros(self.width)
        for span in dummies:
            levels[span.start : span.stop] = len(span)
        order = self.live[np.argsort(-levels[self.live], kind="stable")]
        kept = np.sort(self.reduced(order, by_rows=True).kept)
        is_same = np.array_equal(kept, np.sort(factor.kept))
        return factor if is_same else self.reduced(kept, by_rows=True)

    def refit(self, sets: Sequence[Ints]) -> tuple[Floats, Floats]:
        """Least squares on each set of columns, and its rank. A growing run shares one factor."""
        beta, ranks = np.zeros((self.width, len(sets))), np.zeros(len(sets))
        if self.regression.category is not None:
            for k, reduced in enumerate(map(self.reduced, sets)):
                beta[reduced.kept, k], ranks[k] = reduced.solve(reduced.qty), len(reduced.kept)
            return beta, ranks
        inside = np.zeros((len(sets), self.width), dtype=np.bool_)
        for k, columns in enumerate(sets):
            inside[k, columns] = True
        breaks = np.flatnonzero((inside[:-1] & ~inside[1:]).any(axis=1)) + 1
        for start, stop in pairwise([0, *breaks.tolist(), len(sets)]):
            run, columns = inside[start:stop], np.flatnonzero(inside[stop - 1])
            order = columns[np.argsort(run[:, columns].argmax(axis=0), kind="stable")]
            factor = self.least_squares(order, by_rows=False)
            used = run[:, factor.kept].T
            beta[factor.kept, start:stop] = factor.solve(used * factor.qty[:, None])
            ranks[start:stop] = used.sum(axis=0)
        return beta, ranks

    def hat(self, factor: Reduction) -> Floats:
        """A root of the inverse cross-products of [1, X − origin], on a factor's columns."""
        if isinstance(factor, Elimination):
            self.regression.check_memory()
            return self.root_in_design_units(factor.to_theta(self.width).toarray())
        return self.covariance_root(factor.axes(self.width))

    def covariance_root(self, root: Floats) -> Floats:
        """A root of the covariance for rows [1, X − origin], from one for Z's slopes.

        The mean of y is independent of the slopes, and has variance 1 on that scale.
        """
        full = np.pad(root, ((1, 0), (int(self.intercept), 0)))
        full[0, :1] = self.intercept
        return self.root_in_design_units(full)

    def root_in_design_units(self, root: Floats) -> Floats:
        """Take a root of the covariance for [1, Z] to one for [1, X − origin], in place."""
        root[1:] = self.unscale(root[1:])
        root[0] -= self.intercept * self.mean[:-1] @ root[1:]
        return root

    def unscale(self, beta: Floats) -> Floats:
        """B such that (X − mean) B = Z beta, for ``beta`` with a row a column of Z."""
        slopes: Floats = beta * self._inverse_sd[:-1, None]
        if len(self._gappy):
            slopes[self._gappy + 1] += self._fill_shift[:, None] * slopes[self._gappy]
        return slopes

    def standardised(self) -> Floats:
        """[1, Z] on the training rows, stored by column."""
        self.regression.check_memory()
        out, index = np.empty((self.n, self.width + 1), order="F"), self.rows.index
        out[:, 0] = 1
        for start in range(0, self.n, 2048):
            Z = self.regression.shifted(index[start : start + 2048])
            Z -= self.mean[:-1] * self.intercept
            self._refill(Z)
            np.multiply(Z, self._inverse_sd[:-1], out=out[start : start + 2048, 1:])
        return out

    def standardise(self, X: Floats, columns: Ints) -> Floats:
        """Z's values in some columns, from the design's. The columns must include all with gaps."""
        Z = X - self.regression.origin[columns] - self.intercept * self.mean[columns]
        gappy = np.searchsorted(columns, self._gappy)
        Z[:, gappy] += self._fill_shift * Z[:, gappy + 1]
        return np.asarray(Z * self._inverse_sd[columns])

    def in_design_units(self, beta: Floats, at_mean: Floats) -> tuple[Floats, Floats]:
        """The level and slopes with which at_mean + Z·beta is level + (X − origin) · slopes."""
        origin, slopes = self.regression.origin, self.unscale(beta)
        level = at_mean - self.intercept * self.mean[:-1] @ slopes
        # A level with no row here gets the average effect, whichever level is the reference.
        for dummies in self.regression.design.dummies:
            span = slice(dummies.start, dummies.stop)
            shares = self.mean[span] + origin[span]
            if min(listed := shares.tolist(), default=1) > _ABSENT < 1 - sum(listed):
                continue
            average = shares @ slopes[span]
            slopes[span][shares < _ABSENT] = average
            if self.intercept and 1 - shares.sum() < _ABSENT:
                slopes[span] -= average
                level += average * (1 - origin[span].sum())
        return level, slopes

    # Each way to start gives the columns' variances, before and after their gaps are refilled.

    def _start_from_moments(self) -> tuple[Floats, Floats]:
        moments = self.regression.moments(self.rows)
        self.weight, self.mean = moments.weight, moments.mean
        spread = self._gram = moments.scatter / self.weight
        if not self.intercept:
            spread += np.outer(self.mean, self.mean)
        before = spread.diagonal().copy()
        self._find_fills()
        self._refill(spread)
        self._refill(spread.T)
        return before, spread.diagonal()

    def _start_from_codes(self, category: Category) -> tuple[Floats, Floats]:
        """Start from a category's codes, leaving the cross-products until a solver asks."""
        regression, index = self.regression, self.rows.index
        sums = category.summary(index, regression.y, regression.sample.w, regression.origin)
        self.weight, self.mean, variance = sums.weight, sums.mean, sums.variance.copy()
        self._find_fills()
        variance[self._gappy] -= self._fill_shift**2 * variance[self._gappy + 1]
        return sums.variance, variance

    def _start_from_rows(self) -> tuple[Floats, Floats]:
        regression, index = self.regression, self.rows.index
        pivot = regression.pivot(index) if self.intercept else regression.origin
        block = regression.weighted_rows(index, pivot)
        root_w, rows = block[:, 0], block[:, 1:]
        self.weight = float(root_w @ root_w)
        mean = root_w @ rows / self.weight
        self.mean = (pivot - regression.origin) + mean
        if self.intercept:
            for row, root in zip(rows, root_w, strict=True):
                row -= root * mean
        rows /= np.sqrt(self.weight)
        self._root, before = rows, np.einsum("ij,ij->j", rows, rows)
        self._find_fills()
        self._refill(rows)
        return before, np.einsum("ij,ij->j", rows, rows) if len(self._gappy) else before

    def _scale(self, spread: Floats) -> Floats:
        spread *= self._inverse_sd
        spread *= self._inverse_sd[:, None]
        return spread

    def _find_fills(self) -> None:
        """Find how far the mean of each gappy column's values here is from the design's fill."""
        filled, origin = self.regression.design.filled, self.regression.origin
        self._gappy = np.array([column for column, _ in filled], dtype=np.int64)
        fills = np.array([fill for _, fill in filled]) - origin[self._gappy]
        seen = 1 - (self.mean + origin)[self._gappy + 1]
        self._fill_shift = (self.mean[self._gappy] - fills) / np.where(seen > _ABSENT, seen, np.inf)

    def _refill(self, columns: Floats) -> None:
        """Move the fills to these rows' means: add that shift times the indicator, in place."""
        if len(self._gappy):
            columns[:, self._gappy] += self._fill_shift * columns[:, self._gappy + 1]
