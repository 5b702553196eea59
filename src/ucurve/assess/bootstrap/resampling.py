"""Ways to draw rows with replacement."""

from collections.abc import Callable, Iterator
from operator import call
from typing import TypeVar

import numpy as np

from ucurve.errors import InputError, check_whole
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.cluster import spread

Result = TypeVar("Result")

MOST_REPLICATES = 1_000_000

# With more units than this, the jackknife leaves them out several at a time.
_MOST_LEFT_OUT = 500


class Resampler:
    """Draws rows, whole ``groups``, or circular runs of ``block`` rows in some ``order``."""

    def __init__(
        self,
        n: int,
        strata: Ints | None,
        groups: Ints | None,
        block: int | None,
        order: Ints | None = None,
    ) -> None:
        if block is not None and (strata is not None or groups is not None):
            raise InputError("Blocks can't be combined with strata or groups.")
        self.n, self.groups = n, groups
        self.block = None if block is None else check_whole("block", block, 1, max(n // 2, 1))
        self._order = np.arange(n) if order is None else order
        self._rank = np.argsort(self._order)
        self.unit = self._rank // (self.block or 1) if groups is None else groups
        self.units = int(self.unit.max(initial=0)) + 1
        if self.units < 2:
            raise InputError(
                f"The bootstrap needs at least 2 {'rows' if groups is None else 'groups'}."
            )
        self._sizes = np.bincount(self.unit)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._rows = np.argsort(self.unit, kind="stable")
        self._strata = None
        if strata is not None:
            self._strata = strata[self._rows[self._starts]]
            if (self._strata[self.unit] != strata).any():
                raise InputError("A group has rows in more than one stratum.")
            self._by_stratum = np.argsort(self._strata, kind="stable")
            sizes = np.bincount(self._strata)
            self._high = np.cumsum(sizes)[self._strata]
            self._low = self._high - sizes[self._strata]

    def draw(self, rng: np.random.Generator) -> Ints:
        if self.block is not None:
            starts = rng.integers(self.n, size=self.units)
            runs = ((starts[:, None] + np.arange(self.block)) % self.n).ravel()[: self.n]
            return self._order[runs][self._rank]
        if self._strata is None:
            units = rng.integers(self.units, size=self.units)
        else:
            units = self._by_stratum[rng.integers(self._low, self._high)]
        if self.groups is None:
            return units
        sizes = self._sizes[units]
        offsets = np.repeat(self._starts[units] - (np.cumsum(sizes) - sizes), sizes)
        return np.asarray(self._rows[offsets + np.arange(sizes.sum())])

    def jackknife(self) -> list[Callable[[], Ints]]:
        """A function for each unit, or each random set of units, that gives all other rows."""
        sets = min(self.units, _MOST_LEFT_OUT)
        part = (np.random.default_rng(0).permutation(self.units) % sets)[self.unit]
        return [lambda k=k: np.flatnonzero(part != k) for k in range(sets)]  # type: ignore[misc]


def block_for(times: Floats) -> int:
    """A block's rows, which grow as the cube root of the times (Hall, Horowitz and Jing, 1995)."""
    n, moments = len(times), len(np.unique(times))
    return max(min(round(2 * float(np.cbrt(moments)) * n / moments), n // 2), 1)


def in_batches(
    work: Callable[[list[np.random.Generator]], Result],
    replicates: int,
    seed: int,
    size: int,
    progress: Callable[[float], None] | None,
) -> Iterator[Result]:
    """Run batches of replicates. Each has its own generator, so threads change nothing."""
    replicates = check_whole("replicates", replicates, 2, MOST_REPLICATES)
    seed, starts = check_whole("seed", seed, 0), range(0, replicates, size)

    def run(start: int) -> Result:
        numbers = range(start, min(start + size, replicates))
        return work([np.random.default_rng([seed, number]) for number in numbers])

    for done, result in enumerate(spread(call, run, starts), start=1):
        if progress:
            progress(done / len(starts))
        yield result
