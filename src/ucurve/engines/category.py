"""A design split into its largest category, as codes, and the other columns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.sample import Sample
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.arrow import CodedColumns, level_sums
from ucurve.numerics.moments import Moments

_LEAST_LEVELS = 100
# With fewer dummies than this for each other column, dense algebra is as quick.
_DUMMIES_PER_OTHER = 4


@dataclass(frozen=True, eq=False)
class Category:
    """The design's columns are ``dummies`` and ``others``, whose values are in ``X``.

    A row's code is the position of its dummy. The reference level's comes after the last.
    """

    dummies: Ints
    others: Ints
    codes: Ints
    X: Floats

    @classmethod
    def of(cls, design: Design, sample: Sample) -> Self | None:
        """The split, if a category is most of a design that has an intercept and is in memory."""
        spans = zip(design.terms, design.spans, strict=True)
        categories = [(term, span) for term, span in spans if design.is_category(term)]
        if not categories or not design.intercept or sample.stream or design.width >= len(sample):
            return None
        term, span = max(categories, key=lambda pair: len(pair[1]))
        if len(span) < max(_LEAST_LEVELS, _DUMMIES_PER_OTHER * (design.width - len(span))):
            return None
        rest = replace(design, terms=tuple(other for other in design.terms if other is not term))
        factor, dummies = term.factors[0], np.array(span)
        levels = sample.X[:, factor.feature].astype(np.int64)
        codes = levels if factor.full else (levels - 1) % (len(span) + 1)
        others = np.setdiff1d(np.arange(design.width), dummies)
        return cls(dummies, others, codes, rest.matrix(sample.X))

    def columns(self, index: Ints, origin: Floats) -> CodedColumns:
        """X − origin on these rows, for the whole design."""
        dense, means = self.X[index] - origin[self.others], origin[self.dummies]
        codes, ones = self.codes[index], np.ones(len(means))
        return CodedColumns(dense, codes, ones, means, self.others, self.dummies)

    def summary(self, index: Ints, y: Floats, w: Floats, origin: Floats) -> "CategorySums":
        codes, w = self.codes[index], w[index]
        rows = np.column_stack([self.X[index], y[index]])
        pivot = rows[w.argmax()].copy()  # About it, a constant column is exactly zero.
        rows -= pivot
        weight = float(w.sum())
        centre = w @ rows / weight
        rows -= centre
        rest, shares = np.append(self.others, len(origin) - 1), np.zeros(len(origin))
        shares[self.dummies] = np.bincount(codes, w, len(self.dummies) + 1)[:-1] / weight
        mean, variance = shares - origin, shares * (1 - shares)
        variance[shares > 1 - 1e-13] = 0
        mean[rest] = (pivot - origin[rest]) + centre
        variance[rest] = w @ np.square(rows) / weight
        return CategorySums(weight, mean, variance, shares, rest, rows)

    def moments(self, index: Ints, y: Floats, w: Floats, origin: Floats) -> Moments:
        """The dense design's moments on these rows, without multiplying its zeros."""
        sums = self.summary(index, y, w, origin)
        weighted, rest = sums.rows * w[index, None], sums.rest
        scatter = np.outer(-sums.weight * sums.shares, sums.shares)
        np.fill_diagonal(scatter, sums.weight * sums.variance)
        scatter[np.ix_(rest, rest)] = weighted.T @ sums.rows
        border = (level_sums(self.codes[index], len(self.dummies) + 1) @ weighted)[:-1]
        scatter[np.ix_(self.dummies, rest)], scatter[np.ix_(rest, self.dummies)] = border, border.T
        return Moments(sums.weight, sums.mean, scatter)


@dataclass(frozen=True)
class CategorySums:
    """Some rows' weight, and each column's mean, variance and share if a dummy, with y last.

    ``rows`` holds the ``rest`` of the columns and y, centred.
    """

    weight: float
    mean: Floats
    variance: Floats
    shares: Floats
    rest: Ints
    rows: Floats
