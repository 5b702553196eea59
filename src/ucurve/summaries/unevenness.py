"""Whether the size of residuals plainly varies: with the prediction, or with one predictor."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import UNSEEN
from ucurve.numerics.arrays import Floats, Ints

# Noise is uneven if one bin's is so many times another's, and chance would seldom give that.
_MATERIAL, _FALSE_ALARMS = 1.3, 0.01
# A predictor must explain so many times what the prediction does, to be preferred to it.
_BETTER = 1.25
_FEWEST_ROWS, _FEW_VALUES, _MOST_BINS, _MOST_FEATURES = 15, 30, 6, 100


@dataclass(frozen=True, eq=False)
class NoiseCurve:
    """Straight lines between ``values`` at ``knots``, of a ``feature`` or else of the prediction.

    A gap, or a level that training lacked, has the value ``elsewhere``.
    """

    knots: Floats
    values: Floats
    feature: int | None = None
    elsewhere: float = 0.0

    def __post_init__(self) -> None:
        if self.knots.ndim != 1 or self.knots.shape != self.values.shape or not len(self.knots):
            raise ValueError("a curve's values do not match its knots")

    def at(self, predicted: Floats, X: Floats, design: Design) -> Floats:
        x = axis_values(self.feature, predicted, X, design)
        return np.where(np.isnan(x), self.elsewhere, np.interp(x, self.knots, self.values))

    def check(self, design: Design) -> None:
        if self.feature is not None and not 0 <= self.feature < len(design.features):
            raise ValueError("a curve names no feature")


def axis_values(feature: int | None, predicted: Floats, X: Floats, design: Design) -> Floats:
    """A feature's values, with NaN for a gap or a new level; or without one, the predictions."""
    if feature is None:
        return predicted
    x = X[:, feature]
    return np.where(x == UNSEEN, np.nan, x) if design.features[feature].levels else x


def uneven_axes(
    sizes: Floats, predicted: Floats, X: Floats, design: Design, used: Collection[int]
) -> list[int | None]:
    """The features along which sizes plainly vary, the plainest first. None is the prediction.

    Each has Kruskal and Wallis's test on its bins, and the features share half the false alarms.
    Of many features, those that the model has ``used`` are tried first.
    """
    features = sorted(range(len(design.features)), key=lambda j: j not in used)
    usable = (j for j in features if len(design.features[j].levels) <= _FEW_VALUES)
    axes: list[int | None] = [None, *list(usable)[:_MOST_FEATURES]]
    ranks = np.unique(sizes, return_inverse=True)[1].astype(np.float64)
    strengths = {}
    for axis in axes if ranks.any() else ():
        x = axis_values(axis, predicted, X, design)
        if (known := ~np.isnan(x)).sum() < 2 * _FEWEST_ROWS:
            continue
        bins = bins_of(x[known], int(np.clip(known.sum() // 60, 2, _MOST_BINS)))
        rows, centred = np.bincount(bins), ranks[known] - ranks[known].mean()
        means = np.bincount(bins, sizes[known]) / rows
        statistic = np.sum(np.bincount(bins, centred) ** 2 / rows) / ranks.var()
        level = _FALSE_ALARMS / 2 / (1 if axis is None else len(axes) - 1)
        if means.max() > _MATERIAL * means.min() and chdtrc(len(rows) - 1, statistic) < level:
            strengths[axis] = (statistic - len(rows)) * (_BETTER if axis is None else 1)
    return sorted(strengths, key=lambda axis: -strengths[axis])


def bins_of(x: Floats, count: int) -> Ints:
    """About so many bins of equal size; or of few values, one for each that has enough rows."""
    _, position, rows = np.unique(x, return_inverse=True, return_counts=True)
    if len(rows) > _FEW_VALUES:
        bins = ((np.cumsum(rows) - rows / 2) * count / len(x)).astype(np.int64)
        return np.asarray(np.unique(bins, return_inverse=True)[1][position])
    bins, filled, left = np.zeros(len(rows), dtype=np.int64), 0, len(x)
    for k, size in enumerate(rows[:-1].tolist()):
        filled, left = filled + size, left - size
        if min(filled, left) >= _FEWEST_ROWS:
            bins[k + 1 :], filled = bins[k] + 1, 0
    return np.asarray(bins[position])
