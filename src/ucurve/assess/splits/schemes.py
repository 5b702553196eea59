"""Ways to split rows into training and test sets. A split is rows, and knows no model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import heapreplace

import numpy as np

from ucurve.data.rows import Partition, Rows
from ucurve.errors import InputError, count
from ucurve.numerics.arrays import Floats, Ints

# Up to this many folds, leaving out each pair is cheaper than splitting each training set again.
MOST_PAIRED_FOLDS = 20
_INNER_FOLDS = 5


@dataclass(frozen=True)
class Split:
    """Training and test rows. The ``inner`` splits divide the training rows alone."""

    train: Rows
    test: Rows
    label: str = field(default="", compare=False)
    inner: tuple["Split", ...] = field(default=(), compare=False)


class FoldAssigner:
    """Assigns rows to folds at random. Groups stay together, and strata are spread evenly."""

    def __init__(self, n: int, groups: Ints | None, seed: int, strata: Ints | None = None) -> None:
        self.n = n
        self.groups = groups
        if strata is not None:  # A unit's is that of its first row, whatever the labels are.
            strata = np.unique(strata, return_index=True)[1][strata]
            if groups is not None:
                strata = strata[np.unique(groups, return_index=True)[1]]
        self._strata = strata
        self.unit = "row" if groups is None else "group"
        self.units = n if groups is None else int(groups.max()) + 1
        self._rng = np.random.default_rng(seed)

    def assign(self, index: Ints, folds: int) -> Ints:
        """A fold for each of these rows, so that folds are as even as the groups allow."""
        if self.groups is None:
            return self._positions(index) % folds
        units, group, sizes = np.unique(self.groups[index], return_inverse=True, return_counts=True)
        fold_of_group = np.empty(len(sizes), dtype=np.int64)
        loads = [(0, fold) for fold in range(folds)]
        for g in np.argsort(self._positions(units)).tolist():
            load, fold_of_group[g] = loads[0]
            heapreplace(loads, (load + int(sizes[g]), loads[0][1]))
        return fold_of_group[group]

    def draw(self, share: float) -> Ints:
        """1 for the rows of this share of the units, and 0 for the others."""
        size = np.clip(round(share * self.units), 1, self.units - 1)
        positions = self._positions(np.arange(self.units))
        drawn = (positions * size + self.units // 2) % self.units < size
        return np.asarray(drawn if self.groups is None else drawn[self.groups], dtype=np.int64)

    def resplit(self, train: Rows) -> tuple[Split, ...]:
        """Folds of a training set."""
        index = train.index
        units = len(index) if self.groups is None else len(np.unique(self.groups[index]))
        if units < 2:
            raise InputError(
                f"A training set has only {count(units, self.unit)}, and compare must split it "
                "again to choose a model without seeing the test rows.",
                hint=f"Use more folds or more {self.unit}s.",
            )
        folds = min(_INNER_FOLDS, units)
        blocks = np.full(self.n, folds)
        blocks[index] = self.assign(index, folds)
        partition = Partition(blocks)
        return tuple(Split(partition.without(j, folds), partition.rows(j)) for j in range(folds))

    def _positions(self, units: Ints) -> Ints:
        """Each unit's position in a random order that has the strata in runs."""
        positions = self._rng.permutation(len(units))
        if self._strata is not None:
            positions[np.lexsort((positions, self._strata[units]))] = np.arange(len(units))
        return positions


def partition_splits(
    fold_of_row: Ints | Partition, nest_with: FoldAssigner | None, labels: Sequence[str] = ()
) -> tuple[Split, ...]:
    """Each fold in turn is the test set. For nesting, the other folds are its inner ones."""
    partition = fold_of_row if isinstance(fold_of_row, Partition) else Partition(fold_of_row)
    folds = range(len(partition.sizes))

    def inner(i: int) -> tuple[Split, ...]:
        if nest_with is None:
            return ()
        if not 3 <= len(folds) <= MOST_PAIRED_FOLDS:
            return nest_with.resplit(partition.without(i))
        return tuple(Split(partition.without(i, j), partition.rows(j)) for j in folds if j != i)

    return tuple(
        Split(partition.without(i), partition.rows(i), labels[i] if labels else str(i), inner(i))
        for i in folds
    )


def single_split(role_of_row: Ints, nest_with: FoldAssigner | None, label: str) -> Split:
    """The split in which rows of role 0 train, and those of role 1 test."""
    partition = Partition(role_of_row)
    train = partition.rows(0)
    return Split(train, partition.rows(1), label, nest_with.resplit(train) if nest_with else ())


def forward_splits(times: Floats, folds: int, nest: bool) -> tuple[Split, ...]:
    """Cut time into 2·folds blocks, and predict each of the later half from all before it.

    Rows of one time stay together. Inner folds go back to the end of the first quarter.
    """
    _, moment, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(sizes) <= 2 * folds:
        block_of_moment = np.arange(len(sizes))
    else:
        middles = (np.cumsum(sizes) - sizes / 2) / len(times)
        block_of_moment = np.unique((middles * 2 * folds).astype(np.int64), return_inverse=True)[1]
    partition = Partition(block_of_moment[moment])
    blocks, least = len(partition.sizes), 2 + nest
    if blocks < least:
        raise InputError(
            f"The times fall into only {count(blocks, 'period')}, and {least} are needed.",
            hint="Give a finer time, or leave out time=.",
        )

    def ahead(t: int, label: str = "", inner: tuple[Split, ...] = ()) -> Split:
        return Split(partition.rows(*range(t)), partition.rows(t), label, inner)

    first = max(blocks // 2, least - 1)
    return tuple(
        ahead(t, str(t - first), tuple(map(ahead, range(max(blocks // 4, 1), t))) if nest else ())
        for t in range(first, blocks)
    )


def periods_of(times: Floats) -> Ints:
    """Each row's period of about 2·∛T of the T times, which is longer than most memories."""
    moment = np.unique(times, return_inverse=True)[1]
    return np.asarray(moment // max(round(2 * np.cbrt(moment.max() + 1)), 1))
