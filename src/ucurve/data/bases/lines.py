"""The factors of a page's lines. Each is one column, which is never negative."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.bases.basis import Basis
from ucurve.data.bases.bins import Dummies
from ucurve.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Hinge(Basis):
    """The ``unit``s by which a number has gone past a ``knot``, as far as an ``end``.

    The end is below the knot if it counts downward. ``low`` to ``high`` is the number's range.
    """

    kind = "hinge"
    width = 1
    beyond = "the page counts them only so far"

    knot: float
    end: float
    low: float
    high: float
    unit: float = 1.0

    def __post_init__(self) -> None:
        if not (self.unit > 0 and self.span > 0 and np.isfinite(self.span / self.unit)):
            raise ValueError("a hinge has no length")

    @property
    def span(self) -> float:
        return abs(self.end - self.knot)

    @property
    def rises(self) -> bool:
        return self.end > self.knot

    def columns(self, x: Floats) -> Floats:
        within = np.clip(x, min(self.knot, self.end), max(self.knot, self.end))
        return np.asarray(np.abs(within - self.knot)[:, None] / self.unit)


@dataclass(frozen=True)
class Threshold(Dummies):
    """The condition that a number ``is_above`` a ``cut``, or else that it is not."""

    kind = "threshold"
    width = 2
    beyond = ""

    cut: float
    is_above: bool

    def positions(self, x: Floats) -> Ints:
        return np.asarray((x > self.cut) == self.is_above, dtype=np.int64)


@dataclass(frozen=True)
class LevelSet(Dummies):
    """The condition that a category ``is_among`` some ``levels``, or else that it is not."""

    kind = "level-set"
    width = 2
    beyond = ""

    levels: tuple[int, ...]
    is_among: bool

    def positions(self, x: Floats) -> Ints:
        return np.asarray((x[:, None] == self.levels).any(axis=1) == self.is_among, dtype=np.int64)

    def check(self, levels: int) -> None:
        if not self.levels or not all(0 <= level < levels for level in self.levels):
            raise ValueError("a condition names no level")
