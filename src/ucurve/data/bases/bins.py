"""Bases that sort values into bins, and have a dummy for each: steps, learnt bins, and gaps."""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from ucurve.data.bases.basis import MOST_COLUMNS, Basis, sorted_numbers
from ucurve.errors import InputError, check_flag, check_whole
from ucurve.numerics.arrays import EPSILON, TIE, Floats, Ints


@dataclass(frozen=True, eq=False)
class Dummies(Basis):
    """A basis with a dummy for each bin. It is coded like a category."""

    # Whether gaps have a bin of their own, in place of the mean's.
    has_gap_bin: ClassVar[bool] = True

    @abstractmethod
    def positions(self, x: Floats) -> Ints:
        """The bin of each value."""

    def columns(self, x: Floats) -> Floats:
        return np.asarray(self.positions(x)[:, None] == np.arange(self.width), dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Steps(Dummies):
    """The pieces between ``breaks`` that a formula's ``cut`` gives."""

    kind = "steps"
    beyond = "the end steps go on level"
    has_gap_bin = False

    breaks: Floats
    right: bool

    def __post_init__(self) -> None:
        if self.breaks.ndim != 1 or len(self.breaks) < 2 or not (np.diff(self.breaks) > 0).all():
            raise ValueError("the breaks are not in order")

    @classmethod
    def learn(
        cls, x: Floats, breaks: Any = None, *, pieces: int | None = None, right: bool = True
    ) -> "Steps":
        """Pieces of equal width, or between given breaks. An empty piece joins the one before."""
        if (breaks is None) == (pieces is None):
            raise InputError("Give a number of pieces, or a list of breaks.")
        low, high = x.min(), x.max()
        if low == high:
            raise InputError("The column is constant.")
        if isinstance(breaks, list):
            edges = sorted_numbers("breaks", breaks, finite=False)
            # Where R would make values NA, they get a piece of their own.
            edges = np.unique([min(low, edges[0]), *edges, max(high, edges[-1])])
        else:
            pieces = check_whole("The number of pieces", pieces or breaks, 1, MOST_COLUMNS)
            edges = np.unique(np.linspace(low, high, pieces + 1))
            edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
        steps = cls(edges, check_flag("right", right))
        occupied = np.flatnonzero(np.bincount(steps.positions(x)))
        return cls(edges[np.concatenate([[0], occupied[1:], [-1]])], steps.right)

    @property
    def width(self) -> int:
        return len(self.breaks) - 1

    @property
    def labels(self) -> list[str]:
        finite = self.breaks[np.isfinite(self.breaks)]
        # Enough digits to tell the breaks apart.
        size = np.abs(finite).max(initial=1e-300) / np.diff(finite).min(initial=np.inf)
        digits = int(np.clip(np.log10(max(size, 1)) + 3, 3, 17))
        ends = [f"{float(f'{edge:.{digits}g}'):.15g}" for edge in self.breaks]
        return [f"({a},{b}]" if self.right else f"[{a},{b})" for a, b in pairwise(ends)]

    def positions(self, x: Floats) -> Ints:
        return np.searchsorted(self.cuts, x, side="left" if self.right else "right")

    @property
    def cuts(self) -> Floats:
        inner = self.breaks[1:-1]
        # A value on a break stays on its side when a change of units rounds either.
        gaps = np.diff(self.breaks)
        near = np.minimum(gaps[:-1], gaps[1:])
        margin = TIE * np.where(near < np.inf, near, 0) + 2 * EPSILON * np.abs(inner)
        return np.asarray(inner + margin if self.right else inner - margin)


@dataclass(frozen=True, eq=False)
class Bins(Dummies):
    """A basis of ``size`` bins, of which the last is for gaps and for levels that have no other.

    Of a number, bin k holds the values above ``cuts[k − 1]`` and up to ``cuts[k]``. Of a category,
    ``groups`` gives each level's bin.
    """

    kind = "bins"
    beyond = "the curve goes on level"

    size: int
    cuts: Floats | None = None
    groups: Ints | None = None

    @property
    def width(self) -> int:
        return self.size

    def positions(self, x: Floats) -> Ints:
        last = self.size - 1
        if self.cuts is not None:
            return np.where(np.isnan(x), last, np.searchsorted(self.cuts, x))
        assert self.groups is not None
        return np.append(self.groups, last)[np.where(x >= 0, x, -1).astype(np.int64)]

    def check(self, levels: int) -> None:
        cuts, groups = self.cuts, self.groups
        if not levels:
            if cuts is None or cuts.shape != (self.size - 2,) or not (np.diff(cuts) > 0).all():
                raise ValueError("the cuts are not in order")
        elif cuts is not None or groups is None or groups.shape != (levels,):
            raise ValueError("the bins do not match their levels")
        elif groups.min() < 0 or groups.max() >= self.size:
            raise ValueError("a level has no bin")


@dataclass(frozen=True)
class Gaps(Dummies):
    """Two bins: one for known numbers and then one for gaps, or if ``is_known`` the reverse."""

    kind = "gaps"
    width = 2
    beyond = ""

    is_known: bool = False

    def positions(self, x: Floats) -> Ints:
        return np.asarray(np.isnan(x) != self.is_known, dtype=np.int64)
