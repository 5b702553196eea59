"""A training set's predictors as bins. No rule here can tell x from −x, or depends on its units."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ucurve.data.bases.bins import Bins
from ucurve.data.encoding.design import Factor
from ucurve.models.covariates import Covariate
from ucurve.numerics.arrays import Floats, Ints, slices
from ucurve.numerics.kernel import kernel
from ucurve.numerics.mapped import is_mapped, mapped, release

MOST_BINS = 256
# A number whose values repeat may be a label in disguise, such as a route's length.
_MOST_REPEATED = 1024

Cells: TypeAlias = NDArray[np.uint16]
"""Each row's position in a flat table."""
MOST_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Axis(Bins):
    """A covariate's bins."""

    covariate: Covariate = field(kw_only=True)

    @property
    def varies(self) -> bool:
        """Whether the axis is a number's, with two bins or more for its values."""
        return self.cuts is not None and len(self.cuts) > 0

    def factor(self, groups: Ints) -> Factor:
        """The covariate in some groups of these bins. The last bin is in the last group."""
        size = int(groups[-1]) + 1
        if self.cuts is None:
            bins = Bins(size, groups=groups[:-1])
        else:
            bins = Bins(size, self.cuts[np.diff(groups[:-1]) > 0])
        return Factor(self.covariate.feature, bins, full=True, part=self.covariate.part)


class BinCodes(NamedTuple):
    """Each row's bin on each axis. An array over all axes' bins has axis j from ``starts[j]``."""

    codes: NDArray[np.uint16]
    starts: Ints

    def span(self, j: int) -> slice:
        return slice(self.starts[j], self.starts[j + 1])

    def sums(self, j: int, w: Floats | None = None) -> Floats:
        """The rows, or their weight, in each of an axis's bins."""
        total = np.zeros(self.starts[j + 1] - self.starts[j])
        for rows in slices(self.codes.shape[1]):
            total += np.bincount(self.codes[j, rows], None if w is None else w[rows], len(total))
        release(self.codes)
        return total

    def cells(self, axes: Sequence[int], groups: Sequence[Ints]) -> Cells:
        """Each row's cell, in a table of some groups of the bins of each of some axes."""
        cells = np.zeros(self.codes.shape[1], dtype=np.uint16)
        for j, group in zip(axes, groups, strict=True):
            _refine(cells, self.codes[j], group)
        release(self.codes)
        return cells


@dataclass(frozen=True)
class Binned:
    """The ``axes`` that some rows gave, and each bin's ``share`` of their weight.

    Of a number, ``means`` has each bin's mean from 0 to 1, and ``places`` its place from 0 to 1:
    midway between its rank among the rows and among the bins. ``ranges`` has each axis's least and
    greatest number.
    """

    axes: list[Axis]
    bins: BinCodes
    shares: Floats
    means: Floats
    places: Floats
    ranges: Floats

    @classmethod
    def learn(
        cls,
        covariates: Sequence[Covariate],
        values: Callable[[int], Floats],
        levels: Sequence[int],
        most_bins: Sequence[int],
        w: Floats,
    ) -> "Binned":
        """Bin each covariate, from its values, its number of levels or 0, and its most bins."""
        codes = np.empty((len(covariates), len(w)), dtype=np.uint16)
        axes, columns, share, ranges = [], [], w / w.sum(), np.zeros((len(covariates), 2))
        for j, covariate in enumerate(covariates):
            x = values(j)
            if levels[j]:
                axis = Axis(levels[j] + 1, groups=np.arange(levels[j]), covariate=covariate)
                codes[j], described = axis.positions(x), np.zeros((2, axis.size))
            else:
                cuts, described = _cut(np.sort(x), most_bins[j])
                axis = Axis(len(cuts) + 2, cuts, covariate=covariate)
                _search(cuts, x, codes[j])
                if len(cuts) and not covariate.part:
                    ranges[j] = np.fmin.reduce(x), np.fmax.reduce(x)
            axes.append(axis)
            columns.append([np.bincount(codes[j], share, axis.size), *described])
        starts = np.cumsum([0, *(axis.size for axis in axes)])
        shares, means, places = map(np.concatenate, zip(*columns, strict=True))
        return cls(axes, BinCodes(codes, starts), shares, means, places, ranges)

    @cached_property
    def standardised(self) -> Floats:
        """Each bin's mean, about that of its axis and over the standard deviation. Gaps have 0."""
        shares = np.where(self.places > 0, self.shares, 0)
        shares /= np.maximum(self.by_bin(self.by_axis(shares)), 1e-300)
        x = np.where(shares > 0, self.means - self.by_bin(self.by_axis(shares * self.means)), 0)
        return np.asarray(x / np.sqrt(self.by_bin(self.by_axis(shares * x**2)) + 1e-300))

    def by_axis(self, values: Floats) -> Floats:
        """Sums over each axis's bins, which are the last index."""
        return np.add.reduceat(values, self.bins.starts[:-1], axis=-1)

    def by_bin(self, values: Floats) -> Floats:
        """Each axis's value, for each of its bins."""
        return values.repeat(self.bins.starts[1:] - self.bins.starts[:-1], axis=-1)

    def without_rows(self) -> "Binned":
        return replace(self, bins=self.bins._replace(codes=self.bins.codes[:, :0].copy()))


def encode(axes: Sequence[Axis], values: Callable[[int], Floats], rows: int) -> NDArray[np.uint16]:
    codes = np.empty((len(axes), rows), dtype=np.uint16)
    for j, axis in enumerate(axes):
        if axis.cuts is None:
            codes[j] = axis.positions(values(j))
        else:
            _search(axis.cuts, values(j), codes[j])
    return codes


def grouped(codes: np.ndarray, axes: Iterable[int], groups: Sequence[Ints]) -> NDArray[np.uint8]:
    """Each row's group of bins on some axes. Codes in a file give another file."""

    def pieces() -> Iterator[np.ndarray]:
        for j, group in zip(axes, groups, strict=True):
            yield from (group.astype(np.uint8).take(codes[j, rows]) for rows in slices(n))
            release(codes)

    shape = len(groups), (n := codes.shape[1])
    if is_mapped(codes):
        return mapped(pieces(), shape, np.uint8)
    return np.concatenate(list(pieces())).reshape(shape)


def even_runs(places: Floats, most: int) -> Ints:
    """Number at most so many runs of places in order from 0 to 1, each an equal slice of that."""
    if len(places) <= most:
        return np.arange(len(places))
    slots = np.round((places - 0.5) * (most - 1.001))  # No place that is a simple fraction ties.
    return np.append(0, np.cumsum(slots[1:] > slots[:-1]))


@kernel
def sum_by(cells: Cells, values: Floats, sums: Floats) -> None:
    """Write the sum of the values in each cell. ``np.bincount`` would first widen the cells."""
    sums[:] = 0.0
    for i in range(len(cells)):
        sums[cells[i]] += values[i]


@kernel
def add_by(cells: Cells, table: Floats, values: Floats) -> None:
    """Add to each row's value that of its cell."""
    for i in range(len(cells)):
        values[i] += table[cells[i]]


@kernel
def _refine(cells: Cells, codes: NDArray[np.uint16], groups: Ints) -> None:
    size = groups[-1] + 1
    for i in range(len(cells)):
        cells[i] = cells[i] * size + groups[codes[i]]


def _cut(x: Floats, most: int) -> tuple[Floats, Floats]:
    """The cuts of sorted values, and rows of the bins' means and places."""
    # Made here, since a kernel that makes arrays is slow to compile.
    cuts, means, places, counts = np.zeros((4, _MOST_REPEATED + 1))
    bins = _write_cuts(x, most, cuts, means, places, counts)
    return cuts[: bins - 1].copy(), np.array([means[: bins + 1], places[: bins + 1]])


@kernel
def _write_cuts(
    x: Floats, most: int, cuts: Floats, means: Floats, places: Floats, counts: Floats
) -> int:
    """Cut sorted values into bins, and return how many.

    If there are too many to have a bin each, they are cut evenly on a scale that is half their
    rank, a quarter their rank among the distinct values, and a quarter their size.
    """
    n, distinct = 0, 0
    while n < len(x) and not np.isnan(x[n]):
        distinct += n == 0 or x[n] > x[n - 1]
        n += 1
    if distinct < 2:
        return 1
    bin_each = distinct <= most or (most == MOST_BINS and distinct <= min(_MOST_REPEATED, n // 2))
    start, b, last_slot = 0, -1, -np.inf
    for k in range(distinct):
        stop = start + 1
        while stop < n and x[stop] == x[start]:
            stop += 1
        size = (x[start] - x[0]) / (x[n - 1] - x[0])
        place = (start + stop) / (4 * n) + ((k + 0.5) / distinct + size) / 4
        slot = float(k) if bin_each else np.rint((place - 0.5) * (most - 1.001))
        if slot > last_slot:
            if k:  # A little off the middle, where a whole number could tie with it.
                cut = x[start - 1] + (x[start] - x[start - 1]) * (0.495 + 0.01 * start / n)
                cuts[b] = cut if cut < x[start] else x[start - 1]
            b, last_slot = b + 1, slot
        counts[b] += stop - start
        means[b] += (stop - start) * size
        start = stop
    before = 0.0
    for k in range(b + 1):
        means[k] /= counts[k]
        places[k] = ((before + counts[k] / 2) / n + (k + 0.5) / (b + 1)) / 2
        before += counts[k]
    return b + 1


@kernel
def _search(cuts: Floats, x: Floats, codes: NDArray[np.uint16]) -> None:
    """``np.searchsorted`` with no branch to mispredict. A gap gets the last bin."""
    left = len(cuts) + 1  # The bins in which each value may still be, from its code on.
    codes[:] = 0
    while left > 1:
        half = left // 2
        for i in range(len(x)):
            codes[i] += half * (cuts[np.uint64(codes[i] + half - 1)] < x[i])
        left -= half
    for i in range(len(x)):
        if np.isnan(x[i]):
            codes[i] = len(cuts) + 1
