"""What a range for a single prediction needs to know of the noise, from held-out residuals."""

import math
from dataclasses import dataclass

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import UNSEEN
from ucurve.data.sample import Sample
from ucurve.errors import InputError
from ucurve.models.base import FittedModel
from ucurve.models.covariates import Changes
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.responses.distribution import Distribution
from ucurve.summaries.held_out import HeldOut
from ucurve.summaries.unevenness import NoiseCurve, axis_values, bins_of, uneven_axes

_MOST_ROWS, _MOST_BINS, _PARTS = 20_000, 30, 10
# A bin's scale is the mean of these quantiles of its sizes: ranges are set by the upper tail,
# whose shape may change with the prediction.
_QUANTILES = np.linspace(0.8, 0.95, 7)
# No scale is below this share of the mean size, lest a few exact predictions make a range of 0.
_LEAST_SCALE = 0.02
# So many rows show what it costs not to know a predictor, and so many gaps show it for real.
_PROBED_ROWS, _PROBED_CELLS, _ENOUGH_GAPS = 500, 100_000, 30


@dataclass(frozen=True, eq=False)
class Spread:
    """The ``scale`` of residuals, and their sorted sizes as ``scores``.

    Each score is over a scale that was fitted without it, so a new row's ranks among them as in any
    conformal interval.
    """

    scale: NoiseCurve
    scores: Floats

    def __post_init__(self) -> None:
        _check_sorted(self.scores)

    @classmethod
    def of(cls, sizes: Floats, x: Floats, feature: int | None) -> "Spread":
        """The spread of sizes along x, which is a ``feature`` or else the prediction."""
        elsewhere, known = float(np.quantile(sizes, _QUANTILES).mean()), ~np.isnan(x)
        x, sizes = x[known], sizes[known]
        bins = bins_of(x, int(np.clip(np.sqrt(len(x)) / 3 - 1, 1, _MOST_BINS)))
        part, scores = np.lexsort((sizes, x)).argsort() % _PARTS, np.empty(len(x))
        order = np.lexsort((sizes, bins))
        x, sizes, bins, part = x[order], sizes[order], bins[order], part[order]
        for k in range(_PARTS):
            held = part == k
            others = _scale(x[~held], sizes[~held], bins[~held])
            scores[held] = sizes[held] / np.interp(x[held], *others)
        return cls(NoiseCurve(*_scale(x, sizes, bins), feature, elsewhere), np.sort(scores))


@dataclass(frozen=True, eq=False)
class Noise:
    """The sorted ``sizes`` of Pearson residuals, and their ``spread``, for complete rows.

    It ``is_uneven`` if they plainly differ between rows. ``weight`` is the training rows' mean; a
    model without one takes new rows to weigh 1. ``doubts`` has the variance on the link's scale
    that each feature adds when it is missing, or is a level that training lacked.
    """

    sizes: Floats
    spread: Spread | None = None
    is_uneven: bool = False
    weight: float | None = None
    doubts: Floats | None = None

    def __post_init__(self) -> None:
        _check_sorted(self.sizes)

    @classmethod
    def of(cls, model: FittedModel, sample: Sample, rows: HeldOut, groups: Ints | None) -> "Noise":
        design, response = sample.design, sample.response
        assert isinstance(response, Distribution)
        some = np.random.default_rng(0).permutation(len(rows.index))[:_MOST_ROWS]
        index, predicted = rows.index[some], rows.predicted[some]
        X, w = sample.X[index], sample.w[index] * sample.mean_weight
        sizes = np.abs(response.residuals(sample.y[index], w, predicted))
        doubts = _doubts(model, X, design, None if groups is None else groups[index])
        gaps = np.isnan(X) @ doubts * w * pearson_slope(response, predicted) ** 2
        share, base = _share_of_gaps(sizes**2, gaps)
        doubts[[f.needs_indicator for f in design.features]] *= share
        if has_gaps := bool(share * gaps.mean() > 0.05 * base):
            sizes = sizes * np.sqrt(base / (base + share * gaps))
        if len(sizes) < 2 or not np.isfinite(predicted + sizes).all():
            return cls(np.sort(sizes), None, False, sample.mean_weight, doubts)
        axes = uneven_axes(sizes, predicted, X, design, model.features(design))
        axis = axes[0] if axes else None
        spread = Spread.of(sizes, axis_values(axis, predicted, X, design), axis)
        return cls(np.sort(sizes), spread, bool(axes) or has_gaps, sample.mean_weight, doubts)

    def check(self, design: Design) -> None:
        if self.spread is not None:
            self.spread.scale.check(design)
        if self.doubts is not None and self.doubts.shape != (len(design.features),):
            raise ValueError("the noise does not match the features")


def unknown(X: Floats, design: Design) -> Flags:
    """Whether each cell is a gap in a number, or a level that training lacked."""
    is_category = np.array([feature.is_categorical for feature in design.features], dtype=np.bool_)
    return np.asarray(np.isnan(X) | (is_category & (X == UNSEEN)))


def pearson_slope(response: Distribution, predicted: Floats) -> Floats:
    """How fast a Pearson residual of weight 1 moves with the linear predictor."""
    mean = response.inside(predicted)
    return np.asarray(response.link.slope(mean) / np.sqrt(response.variance(mean)))


def conformal(scores: Floats, level: float) -> float:
    """The score of rank ⌈(n + 1)·level⌉ among n sorted scores."""
    n = len(scores)
    if (rank := math.ceil((n + 1) * level - 1e-9)) > n:
        raise InputError(
            f"A {100 * level:g}% interval needs {math.ceil(level / (1 - level) - 1e-9):,} held-out "
            f"rows, and this model has {n:,}.",
            hint=f"Use a level of {math.floor(1000 * n / (n + 1)) / 1000} or less.",
        )
    return float(scores[max(rank, 1) - 1])


def _doubts(model: FittedModel, X: Floats, design: Design, groups: Ints | None) -> Floats:
    """The mean square of what the linear predictor loses without each feature."""
    response, doubts = design.response, np.zeros(len(design.features))
    assert isinstance(response, Distribution)

    used = sorted(model.features(design))
    cost = max(len(used), 1) ** (1 if model.is_quick else 2)
    probed = X[: np.clip(_PROBED_CELLS // cost, 20, _PROBED_ROWS)]
    predict = model.counterfactual(probed, design)

    def eta(changes: Changes) -> Floats:
        return response.link(response.inside(predict(changes)))

    before = eta({})
    for j in used:
        levels = len(design.features[j].levels)
        # Where folds hold a level out whole, their residuals have a new level's cost already.
        if levels and groups is not None and _is_nested(X[:, j], groups):
            continue
        without = eta({j: np.array([UNSEEN if levels else np.nan])})
        shifts = (without - before)[~np.isnan(probed[:, j])]
        # A new level is one more draw, about a mean that the others gave.
        factor = (levels + 1) / (levels - 1) if levels > 1 else 1
        doubts[j] = factor * (shifts @ shifts) / max(len(shifts), 1)
    return doubts


def _is_nested(levels: Floats, groups: Ints) -> bool:
    return len(np.unique(np.column_stack([levels, groups]), axis=0)) == len(np.unique(levels))


def _share_of_gaps(squares: Floats, gaps: Floats) -> tuple[float, float]:
    """Squared residuals are about base + share · gaps. A gap that tells much has a small share."""
    share = 1.0
    if np.count_nonzero(gaps) >= _ENOUGH_GAPS and np.ptp(gaps):
        share = float(np.clip(np.cov(gaps, squares)[0, 1] / gaps.var(), 0, 2))
    complete = squares[gaps == 0]
    if len(complete) >= _ENOUGH_GAPS:
        return share, max(float(complete.mean()), 1e-300)
    return share, max(squares.mean() - share * gaps.mean(), squares.mean() / 10, 1e-300)


def _scale(x: Floats, sizes: Floats, bins: Ints) -> tuple[Floats, Floats]:
    """Knots and scales at each bin's middle and at the ends. Rows go by bin, and then by size."""
    rows, totals = np.bincount(bins), np.bincount(bins, x)
    knots, rows = totals[rows > 0] / rows[rows > 0], rows[rows > 0]
    ranks = np.cumsum(rows) - rows + (_QUANTILES[:, None] * rows).astype(np.int64)
    scales = np.maximum(sizes[ranks].mean(axis=0), _LEAST_SCALE * sizes.mean() or 1e-300)
    if len(knots) < 2 or not (np.diff(knots) > 0).all():
        return knots[:1], scales.mean(keepdims=True)
    slopes = np.diff(scales) / np.diff(knots)
    outer = np.array([min(x.min(), knots[0]), max(x.max(), knots[-1])])
    ends = scales[[0, -1]] + slopes[[0, -1]] * (outer - knots[[0, -1]])
    first, last = np.maximum(ends, scales[[0, -1]] / 2)
    return np.r_[outer[0], knots, outer[1]], np.r_[first, scales, last]


def _check_sorted(sizes: Floats) -> None:
    if sizes.ndim != 1 or (np.diff(sizes) < 0).any():
        raise ValueError("the residuals are not in order")
