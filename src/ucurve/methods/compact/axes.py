"""The predictors as the search sees them: in bins between round numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ucurve.data.bases.bins import Gaps
from ucurve.data.bases.lines import Hinge, LevelSet, Threshold
from ucurve.data.encoding.design import Factor
from ucurve.methods.compact.scan import ABOVE, AMONG, MOST_BINS, RISING, UP_TO, BinnedAxes
from ucurve.models.covariates import Covariate, CovariateRows
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.rounding import roundest, roundest_dates

Code: TypeAlias = tuple[int, ...]
"""A factor as the kernels write it: its axis, its kind, and then its edges or levels."""

_FEWEST_CUTS, _MOST_CUTS, _ROWS_A_CUT = 24, 64, 8
# A range's ends may move outward by this share of it, to reach round numbers.
_LEEWAY = 0.1


@dataclass(frozen=True, eq=False)
class NumberAxis:
    """A number, the ``edges`` that lines may cut it at, and what a gap counts as."""

    covariate: Covariate
    edges: Floats
    fill: float

    @classmethod
    def learn(cls, covariate: Covariate, x: Floats, *, is_date: bool) -> "NumberAxis":
        """Edges that are even on a scale of mostly rank, and partly of distinct values and size."""
        most = int(np.clip(len(x) // _ROWS_A_CUT, _FEWEST_CUTS, _MOST_CUTS))
        values, counts = np.unique(x, return_counts=True)
        ranks, span = np.cumsum(counts), values[-1] - values[0]
        median = values[ranks.searchsorted(len(x) / 2)]
        if len(values) > most:
            place = 0.6 * (ranks - counts / 2) / len(x) + 0.15 * (values - values[0]) / span
            slot = np.floor((place + np.linspace(0, 0.25, len(values))) * (most - 1))
            values = values[np.r_[True, np.diff(slot)[:-1] > 0, True]]
        round_in = roundest_dates if is_date else roundest
        low, high = values[:1], values[-1:]
        least = round_in(low - _LEEWAY * span, np.nextafter(low, np.inf))
        ends = np.append(values[1:], np.nextafter(high + _LEEWAY * span, np.inf))
        edges = np.unique(np.append(least, round_in(values, ends))) + 0.0
        return cls(covariate, edges, float(edges[np.abs(edges - median).argmin()]))

    def binned(self, rows: CovariateRows) -> tuple[Ints, Floats, Floats]:
        """The rows' bins, and on a scale from 0 to 1, the edges and the bins' means."""
        x = np.where(rows.gaps(self.covariate), self.fill, rows.values(self.covariate))
        bins, low, span = self.edges.searchsorted(x), self.edges[0], np.ptp(self.edges)
        sums, counts = (np.bincount(bins, v, len(self.edges)) for v in (x - low, None))
        means = np.where(counts, sums / np.maximum(counts, 1), self.edges - low)
        return bins, (self.edges - low) / span, means / span

    def factor(self, code: Code) -> Factor:
        kind, (a, b, low, high) = code[1], self.edges[[code[2], code[3], 0, -1]].tolist()
        basis: Threshold | Hinge
        if kind in (ABOVE, UP_TO):
            basis = Threshold(a, kind == ABOVE)
        else:
            basis = Hinge(a, b, low, high) if kind == RISING else Hinge(b, a, low, high)
        return Factor(self.covariate.feature, basis, part=self.covariate.part, fill=self.fill)


@dataclass(frozen=True, eq=False)
class LevelAxis:
    """A category, and the ``levels`` that lines may name.

    The rarest are first, so that a tie names the exception and not the rule.
    """

    covariate: Covariate
    levels: Ints

    @classmethod
    def learn(cls, covariate: Covariate, x: Floats, w: Floats) -> "LevelAxis":
        weights = np.bincount(x.astype(np.int64), w)
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        return cls(covariate, order[: MOST_BINS - 1][::-1])

    def binned(self, rows: CovariateRows) -> tuple[Ints, Floats, Floats]:
        x = np.where(rows.gaps(self.covariate), self.levels[-1], rows.values(self.covariate))
        bins = np.full(int(max(x.max(), self.levels.max())) + 1, len(self.levels))
        bins[self.levels] = np.arange(len(self.levels))
        nothing = np.zeros(len(self.levels) + 1)
        return bins[x.astype(np.int64)], nothing, nothing

    def factor(self, code: Code) -> Factor:
        levels = sorted(int(self.levels[k]) for k in code[2:] if k >= 0)
        part, basis = self.covariate.part, LevelSet(tuple(levels), code[1] == AMONG)
        fill = float(self.levels[-1]) if part else None  # A missing date has no weekday.
        return Factor(self.covariate.feature, basis, part=part, fill=fill)


@dataclass(frozen=True)
class GapAxis:
    """Whether a number is missing, as a category with one level to name."""

    covariate: Covariate

    def binned(self, rows: CovariateRows) -> tuple[Ints, Floats, Floats]:
        return 1 - rows.gaps(self.covariate), np.zeros(2), np.zeros(2)

    def factor(self, code: Code) -> Factor:
        return Factor(self.covariate.feature, Gaps(is_known=code[1] != AMONG))


SearchAxis: TypeAlias = NumberAxis | LevelAxis | GapAxis


def learn_axes(covariates: Sequence[Covariate], rows: CovariateRows, w: Floats) -> list[SearchAxis]:
    """An axis for each covariate that varies in these rows, and for each number's gaps."""
    axes: list[SearchAxis] = []
    for covariate in covariates:
        known, feature = ~rows.gaps(covariate), covariate.describe(rows.design)
        x = rows.values(covariate)[known]
        if len(x) and np.ptp(x) and feature.levels:
            axes.append(LevelAxis.learn(covariate, x, w[known]))
        elif len(x) and np.ptp(x):
            axes.append(NumberAxis.learn(covariate, x, is_date=feature.is_date))
        if not known.all() and not covariate.part:
            axes.append(GapAxis(covariate))
    return axes


def bin_rows(axes: Sequence[SearchAxis], rows: CovariateRows, signs: dict[int, int]) -> BinnedAxes:
    """Some rows on all axes. ``signs`` has the direction of each feature that is monotone."""
    codes = np.empty((len(axes), len(rows.X)), dtype=np.uint8)
    sizes, directions = np.zeros((2, len(axes)), dtype=np.int64)
    edges, means = np.zeros((2, len(axes), MOST_BINS))
    is_category = np.array([not isinstance(axis, NumberAxis) for axis in axes], dtype=bool)
    for a, axis in enumerate(axes):
        codes[a], *described = axis.binned(rows)
        sizes[a] = size = len(described[0])
        edges[a, :size], means[a, :size] = described
        directions[a] = 0 if is_category[a] else signs.get(axis.covariate.feature, 0)
    return BinnedAxes(codes, sizes, is_category, edges, means, directions)
