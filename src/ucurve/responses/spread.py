"""How the size of held-out residuals varies with the prediction, for ranges that follow it."""

import math
from dataclasses import dataclass

import numpy as np

from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats, Ints

_MOST_ROWS, _MOST_BINS, _PARTS = 20_000, 30, 10
# A bin's scale is the mean of these quantiles of its sizes: ranges are set by the upper tail,
# whose shape may change with the prediction.
_QUANTILES = np.linspace(0.8, 0.95, 7)
# No scale is below this share of the mean size, lest a few exact predictions make a range of 0.
_LEAST_SCALE = 0.02
# The spread is uneven if one outer third's is so many times the other's, by so many errors.
_UNEVEN, _CLEAR = 1.3, 3.0


@dataclass(frozen=True, eq=False)
class Spread:
    """The scale of residuals is linear between ``scales`` at the predictions ``knots``.

    ``scores`` are the sorted sizes, each over a scale that was fitted without it, so a new row's
    ranks among them as in any conformal interval. ``growth`` is the mean size in the highest third
    of the predictions over that in the lowest, or 1 if they are about alike.
    """

    knots: Floats
    scales: Floats
    scores: Floats
    growth: float

    def __post_init__(self) -> None:
        if self.knots.ndim != 1 or self.knots.shape != self.scales.shape or not len(self.knots):
            raise ValueError("the spread's scales do not match its knots")
        if self.scores.ndim != 1 or (np.diff(self.scores) < 0).any():
            raise ValueError("the scaled residuals are not in order")

    @classmethod
    def of(cls, predicted: Floats, sizes: Floats) -> "Spread | None":
        if len(sizes) < 2 or not np.isfinite(predicted + sizes).all():
            return None
        rng = np.random.default_rng(0)
        some = rng.choice(len(sizes), min(len(sizes), _MOST_ROWS), replace=False)
        order = some[np.lexsort((sizes[some], predicted[some]))]
        x, sizes = predicted[order], sizes[order]
        count = int(np.clip(np.sqrt(len(x)) / 3 - 1, 1, _MOST_BINS))
        bins = np.searchsorted(x[np.arange(1, count) * len(x) // count], x)
        growth, part, scores = _growth(sizes), np.arange(len(x)) % _PARTS, np.empty(len(x))
        order = np.lexsort((sizes, bins))
        x, sizes, bins, part = x[order], sizes[order], bins[order], part[order]
        for k in range(_PARTS):
            own = part == k
            scores[own] = sizes[own] / np.interp(x[own], *_scale(x[~own], sizes[~own], bins[~own]))
        return cls(*_scale(x, sizes, bins), np.sort(scores), growth)

    def at(self, predicted: Floats) -> Floats:
        return np.asarray(np.interp(predicted, self.knots, self.scales))


def conformal(scores: Floats, level: float) -> float:
    """Of n sorted scores, that of rank ⌈(n + 1)·level⌉."""
    n = len(scores)
    if (rank := math.ceil((n + 1) * level - 1e-9)) > n:
        raise InputError(
            f"A {100 * level:g}% interval needs {math.ceil(level / (1 - level) - 1e-9):,} held-out "
            f"rows, and this model has {n:,}.",
            hint=f"Use a level of {math.floor(1000 * n / (n + 1)) / 1000} or less.",
        )
    return float(scores[max(rank, 1) - 1])


def _scale(x: Floats, sizes: Floats, bins: Ints) -> tuple[Floats, Floats]:
    """Through each bin's middle, and straight on to the ends. Rows go by bin, and then by size."""
    rows, totals = np.bincount(bins), np.bincount(bins, x)
    knots, rows = totals[rows > 0] / rows[rows > 0], rows[rows > 0]
    scales = sizes[np.cumsum(rows) - rows + (_QUANTILES[:, None] * rows).astype(np.int64)].mean(
        axis=0
    )
    scales = np.maximum(scales, _LEAST_SCALE * sizes.mean() or 1e-300)
    if len(knots) < 2 or not (np.diff(knots) > 0).all():
        return knots[:1], scales.mean(keepdims=True)
    slopes = np.diff(scales) / np.diff(knots)
    ends = scales[[0, -1]] + slopes[[0, -1]] * ([x.min(), x.max()] - knots[[0, -1]])
    first, last = np.maximum(ends, scales[[0, -1]] / 2)
    return np.r_[x.min(), knots, x.max()], np.r_[first, scales, last]


def _growth(sizes: Floats) -> float:
    """Of sizes in the order of their predictions."""
    if (third := len(sizes) // 3) < 10 or not sizes.any():
        return 1.0
    low, high = sizes[:third] / sizes.mean(), sizes[-third:] / sizes.mean()
    is_clear = abs(high.mean() - low.mean()) > _CLEAR * np.sqrt((low.var() + high.var()) / third)
    growth = max(high.mean(), _LEAST_SCALE) / max(low.mean(), _LEAST_SCALE)
    return float(growth) if is_clear and not 1 / _UNEVEN < growth < _UNEVEN else 1.0
