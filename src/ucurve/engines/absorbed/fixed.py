"""A regression with fixed effects: Newton's method on what is left of the columns within them."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.encoding.design import Factor
from ucurve.data.sample import Sample
from ucurve.engines.absorbed.within import Within, informative
from ucurve.errors import InputError
from ucurve.models.linear import LinearModel, LinearPredictor
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats, Ints, ranked, slices
from ucurve.numerics.threads import parallel_map
from ucurve.responses.links import Identity, Link

# A column is redundant if the fixed effects and the earlier columns leave this share of its
# variance.
_REDUNDANT = 1e-13
_MOST_STEPS, _CONVERGED = 50, 1e-16


@dataclass(frozen=True, eq=False)
class WithinFit:
    """The fit to some rows, of which those at ``index`` say something of the slopes.

    Of those it has the ``kept`` columns and the working residuals within the fixed effects, the
    working weights, the levels' ``codes``, and a ``root`` of the slopes' inverse information.
    """

    model: LinearModel
    index: Ints
    codes: list[Ints]
    kept: Ints
    X: Floats
    residuals: Floats
    w: Floats
    root: Floats
    converged: bool

    @property
    def absorbed(self) -> int:
        """The fixed effects' parameters, if each but the first loses one level."""
        return 1 + sum(int(levels.max()) for levels in self.codes)


def fit_within(sample: Sample, columns: Floats, levels: Ints, rows: Ints) -> WithinFit:
    """Fit some rows. ``columns`` and ``levels`` have a row for each column and fixed effect."""
    response, y = sample.response, sample.y[rows]
    ends = [y == 0, y == 1] if sample.design.classes else [*response.eventless(y).values()]
    levels = levels if len(rows) == levels.shape[1] else levels[:, rows]
    is_used = informative(list(levels), [at_end for at_end in ends if at_end.any()])
    if not is_used.any():
        raise InputError(
            "The fixed effects fit every row exactly, so nothing is left to estimate.",
            hint="A level needs two rows or more, and for counts or classes, differing targets.",
        )
    index, used = (rows, levels) if is_used.all() else (rows[is_used], levels[:, is_used])
    occur, codes = map(list, zip(*map(ranked, used), strict=True))
    solver = _Solver(
        sample,
        columns.copy() if len(index) == columns.shape[1] else columns.take(index, axis=1),
        codes,
        index,
    )
    converged = solver.solve()

    # A level that was not fitted starts from the average effect, which is 0.
    effects, level, w = [], solver.level, sample.w[index]
    for j, fitted, x, seen in zip(
        sample.design.absorbed, solver.effects, codes, occur, strict=True
    ):
        mean = np.average(fitted, weights=np.bincount(x, w))
        effects.append(np.zeros(len(sample.features[j].levels)))
        effects[-1][seen], level = fitted - mean, level + mean
    if len(rest := rows[~is_used]):
        known = level + solver.slopes @ (columns[:, rest] - solver.origin[:, None])
        _fit_the_rest(sample, rest, known, effects, levels[:, ~is_used], occur)

    link, sign = solver.link()
    width = len(solver.slopes)
    predictor = LinearPredictor(sign * level, solver.origin, sign * solver.slopes, np.zeros(width))
    terms = tuple(
        Term((Factor(j, full=True),), sign * values[None], is_pure=True)
        for j, values in zip(sample.design.absorbed, effects, strict=True)
    )
    dropped = np.setdiff1d(np.arange(width), solver.kept)
    model = LinearModel(link, (predictor,), dropped=dropped, absorbed=terms)
    X, residuals = solver.X if not len(dropped) else solver.X[solver.kept], solver.residuals
    return WithinFit(
        model, index, codes, solver.kept, X, residuals, solver.w, solver.root, converged
    )


class _Solver:
    """Iterated weighted least squares. ``X`` is what its fixed effects, ``_of_X``, leave of it."""

    def __init__(self, sample: Sample, X: Floats, codes: list[Ints], index: Ints) -> None:
        self.X, self.codes, self.w = X, codes, sample.w[index] * sample.mean_weight
        self.origin = X @ self.w / self.w.sum()
        X -= self.origin[:, None]
        self.slopes, self.kept = np.zeros(len(X)), np.arange(len(X))
        self.effects = [np.zeros(levels.max() + 1) for levels in codes]
        self._of_X = [np.zeros((len(X), len(effects))) for effects in self.effects]
        self._variances = np.einsum("ji,ji,i->j", X, X, self.w) / self.w.sum()
        self.likelihood = None if sample.response.is_least_squares else sample.likelihood(index)
        if self.likelihood is None:
            self.residuals = sample.rates[0][index]
            self.level = float(self.residuals @ self.w / self.w.sum())
            self.residuals -= self.level
        else:
            self.level = float(self.likelihood.null()[0])

    def link(self) -> tuple[Link, float]:
        """The model's link, and −1 if its η runs against the likelihood's."""
        if self.likelihood is None:
            return Identity(), 1.0
        link, unit = self.likelihood.outputs(np.ones((1, 1, 1)), symmetric=False)
        return link, float(unit.item())

    def solve(self) -> bool:
        """Fit the slopes and the effects, and say whether they converged."""
        if (likelihood := self.likelihood) is None:
            self._move(*self._step(), 1.0)
            return True
        eta = np.full(len(self.w), self.level)
        point = likelihood.at(eta.copy())
        for _ in range(_MOST_STEPS):
            information = np.maximum(likelihood.information(point.state, slice(None)), 1e-100)
            working, self.w = -point.slope / information, likelihood.total * information
            self.residuals = working.copy()
            step, share = self._step(), 1.0
            change = working - self.residuals
            while not (trial := likelihood.at(eta + share * change)).loss <= point.loss + 1e-12:
                share /= 2
            self._move(*step, share)
            eta, point = eta + share * change, trial
            if information @ change**2 < _CONVERGED:
                return bool(np.abs(change).max() < 0.01 or not self._runs_away(step[0]))
        return False

    def _runs_away(self, step: Floats) -> bool:
        return bool((np.abs(step) * np.sqrt(self._variances) > 1e-4).any())

    def _step(self) -> tuple[Floats, list[Floats]]:
        """Regress the residuals on the columns and the effects, and leave what is left of them."""
        within = Within(self.codes, self.w)
        columns = [*(self.X[j] for j in self.kept), self.residuals]
        *by_column, effects = parallel_map(within.remove, columns, worth=len(self.w) > 100_000)
        for j, of_column in zip(self.kept, by_column, strict=True):
            for total, part in zip(self._of_X, of_column, strict=True):
                total[j] += part
        gram = sum(
            (self.X[:, some] * self.w[some]) @ self.X[:, some].T for some in slices(len(self.w))
        )
        least = _REDUNDANT * self._variances * self.w.sum()
        self.kept, self.root = _inverse_root(np.asarray(gram), self.kept, least)
        slopes, gradient = np.zeros(len(self.X)), self.X @ (self.w * self.residuals)
        slopes[self.kept] = self.root @ (gradient[self.kept] @ self.root)
        self.residuals -= slopes @ self.X
        return slopes, [
            part - slopes @ of_X for part, of_X in zip(effects, self._of_X, strict=True)
        ]

    def _move(self, slopes: Floats, effects: list[Floats], share: float) -> None:
        self.slopes += share * slopes
        for total, step in zip(self.effects, effects, strict=True):
            total += share * step


def _inverse_root(gram: Floats, columns: Ints, least: Floats) -> tuple[Ints, Floats]:
    """The columns with more than their ``least`` squares left by earlier ones, and RRᵀ = gram⁻¹."""
    kept, root = list[int](), np.zeros((0, 0))
    for j in columns.tolist():
        along = gram[kept, j] @ root
        if (left := gram[j, j] - along @ along) > max(least[j], 1e-11 * gram[j, j]):
            root = np.pad(root, (0, 1))
            root[:, -1] = np.append(-root[:-1, :-1] @ along, 1) / np.sqrt(left)
            kept.append(j)
    return np.array(kept, dtype=np.int64), root


def _fit_the_rest(
    sample: Sample,
    rows: Ints,
    known: Floats,
    effects: list[Floats],
    levels: Ints,
    occur: list[np.ndarray],
) -> None:
    """Fit the effects of levels that had no say in the slopes.

    Under a likelihood theirs may be infinite, so they get a prior of sd 1 about the average.
    """
    w, totals = sample.w[rows] * sample.mean_weight, None
    if not sample.response.is_least_squares:
        totals = sample.response.totals(sample.y, sample.w * sample.mean_weight, sample.offset)
        likelihood = sample.response.likelihood(sample.y[rows], w, sample.offset_of(rows), totals)
    for _ in range(10):
        for values, codes, seen in zip(effects, levels, occur, strict=True):
            eta = known + sum(part[x] for part, x in zip(effects, levels, strict=True))
            if totals is None:
                slope, weight, prior = w * (eta - sample.rates[0][rows]), w, 1e-300
            else:
                (slope,), (weight,) = likelihood.working(eta[None])
                prior = 1 / likelihood.total
            pull, information = (np.bincount(codes, x, len(values)) for x in (slope, weight))
            step = (pull + prior * values) / (information + prior)
            step[seen] = 0
            values -= step if totals is None else step.clip(-1, 1)
