"""A model beside a rival on the same rows: which is better, where they differ, and who moves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ucurve.assess.records import Estimate
from ucurve.data.encoding.features import Feature
from ucurve.models.rating import Banding
from ucurve.numerics.arrays import Floats, Ints, ratio
from ucurve.numerics.rounding import roundest, roundest_dates

_CHANGES = np.array([-0.25, -0.1, -0.05, -0.01, 0.01, 0.05, 0.1, 0.25])
_SEGMENTS, _LEAST_SHARE = 10, 0.02


class Paired(NamedTuple):
    """Some rows' exposures, and their weighted predictions and targets. A target may be NaN."""

    exposure: Floats
    model: Floats
    rival: Floats
    actual: Floats

    def by(self, groups: Ints, size: int = 0) -> Floats:
        """Each group's share of the exposure, and its means for each unit of it."""
        exposure, *totals = (np.bincount(groups, column, size) for column in self)
        return np.column_stack([exposure / exposure.sum(), *(ratio(t, exposure) for t in totals)])


class Segment(NamedTuple):
    """The rows in one ``band`` of a variable, with their row of :meth:`Paired.by`."""

    banding: Banding
    band: int
    means: Floats


@dataclass(frozen=True)
class Movement:
    """How predictions differ from a rival's: by shares if it ``is_relative``, or else by amounts.

    ``lift`` has a row of :meth:`Paired.by` for each tenth of the exposure, in the order of the
    change, and ``moves`` one for each band of change between some ``edges``.
    """

    is_relative: bool
    lift: Floats
    edges: Floats
    moves: Floats
    segments: tuple[Segment, ...]

    @classmethod
    def of(cls, rows: Paired, X: Floats, features: Sequence[Feature]) -> "Movement":
        is_relative = bool(min(rows.model.min(), rows.rival.min()) > 0)
        change = (rows.model - rows.rival) / (rows.rival if is_relative else rows.exposure)
        scale = 1 if is_relative else float(f"{4 * np.std(rows.rival / rows.exposure):.1g}") or 1
        tenths = _quantiles(change, rows.exposure, 10).searchsorted(change)
        lift, edges = rows.by(tenths), scale * _CHANGES
        moves = rows.by(edges.searchsorted(change), len(edges) + 1)

        def size(segment: Segment) -> float:
            _, model, rival, _ = segment.means
            return float(abs(np.log(model / rival) if is_relative else model - rival))

        segments = sorted(_segments(rows, X, features), key=size, reverse=True)[:_SEGMENTS]
        return cls(is_relative, lift[lift[:, 0] > 0], edges, moves, tuple(segments))


@dataclass(frozen=True)
class Duel:
    """A ``rival``'s name and ``error``, and the model's error less that, if there were targets.

    A ``movement`` needs predictions that are one number. Its shares are of the ``unit``.
    """

    rival: str
    unit: str
    error: Estimate | None
    difference: Estimate | None
    movement: Movement | None


def _quantiles(x: Floats, w: Floats, parts: int) -> Floats:
    order = np.argsort(x)
    shares = np.cumsum(w[order]) / w.sum()
    return np.unique(x[order][shares.searchsorted(np.arange(1, parts) / parts - 1e-12)])


def _segments(rows: Paired, X: Floats, features: Sequence[Feature]) -> Iterator[Segment]:
    """The levels of each category, and about the fifths of each number, that are not rare."""
    for x, feature in zip(X.T, features, strict=True):
        if feature.levels:
            banding = Banding(feature.name, feature.levels)
            bands = np.where(x >= 0, x, len(banding)).astype(np.int64)
        elif (known := ~np.isnan(x)).any():
            ends = _quantiles(x[known], rows.exposure[known], 20)
            round_in = roundest_dates if feature.is_date else roundest
            every = len(ends) // 5 + 1
            cuts = np.unique(round_in(ends[:-1], ends[1:])[every - 1 :: every]).tolist()
            banding = Banding(feature.name, (), tuple(cuts), gaps=True, is_date=feature.is_date)
            bands = banding.positions(x)
        else:
            continue
        for band, means in enumerate(rows.by(bands)[: len(banding)]):
            if _LEAST_SHARE <= means[0] < 1:
                yield Segment(banding, band, means)
