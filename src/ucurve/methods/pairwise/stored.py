"""A stream's rows in a temporary file: their outcomes, and bins as fine as any fit will need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.data.stream.stream import Block, Stream
from ucurve.errors import InputError
from ucurve.methods.pairwise.bins import Axis, encode
from ucurve.models.covariates import CovariateRows
from ucurve.numerics.arrays import Floats
from ucurve.numerics.mapped import map_file, release, scratch_file

_MOST_CUTS = 2**15


@dataclass(frozen=True)
class StoredRun:
    """Some rows of one fold. ``outcomes`` has their targets, their weights and any offsets."""

    fold: str
    codes: NDArray[np.uint16]
    outcomes: Floats


class StoredRows:
    """A stream's rows, binned in one pass on ``axes`` that have the cuts of all training sets."""

    def __init__(self, stream: Stream, axes_of_sets: Sequence[Sequence[Axis]]) -> None:
        self.axes, self._labels = list(map(_finest, *axes_of_sets)), stream.labels
        with scratch_file() as file:
            of_batch = partial(_runs, stream.design, self.axes)
            places = stream.total(of_batch, "to bin the rows", partial(_write, file))
            pages = map_file(file)
        width, self._runs = 2 + (stream.design.offset is not None), []
        for fold, start, n in places:
            outcomes = np.ndarray((width, n), np.float64, pages, start)
            codes = np.ndarray((len(self.axes), n), np.uint16, pages, start + outcomes.nbytes)
            self._runs.append(StoredRun(fold, codes, outcomes))

    def runs(self, rows: Rows) -> Iterator[StoredRun]:
        folds = {self._labels[block] for block in rows.blocks}
        for run in self._runs:
            if run.fold in folds:
                yield run
                release(run.codes)

    def tables(self, axes: Sequence[Axis]) -> list[NDArray[np.uint16]]:
        """A table for each of a training set's axes, from the fine bins to its own."""
        return [_table(axis, fine) for axis, fine in zip(axes, self.axes, strict=True)]


def _table(axis: Axis, fine: Axis) -> NDArray[np.uint16]:
    if fine.cuts is None:
        return np.arange(axis.size, dtype=np.uint16)
    return axis.positions(np.append(fine.cuts, [np.inf, np.nan])).astype(np.uint16)


def _finest(*axes: Axis) -> Axis:
    if axes[0].cuts is None:
        return axes[0]
    cuts = np.unique(np.concatenate([axis.cuts for axis in axes if axis.cuts is not None]))
    if len(cuts) >= _MOST_CUTS:
        raise InputError("The folds' bins are too many to stream.", hint="Use cv=5.")
    return replace(axes[0], size=len(cuts) + 2, cuts=cuts)


def _runs(design: Design, axes: Sequence[Axis], blocks: Sequence[Block]) -> list[StoredRun]:
    rows = CovariateRows(blocks[0].X, design)
    codes = encode(axes, lambda j: np.array(rows.values(axes[j].covariate)), len(rows.X))
    return [
        StoredRun(
            block.fold,
            codes.take(block.index, axis=1),
            np.array([column for column in block.outcomes(block.index) if column is not None]),
        )
        for block in blocks
    ]


def _write(file: IO[bytes], runs: Sequence[StoredRun]) -> list[tuple[str, int, int]]:
    """Join a part's runs by fold. Returns each one's fold, place in the file, and rows."""
    places = []
    for fold in dict.fromkeys(run.fold for run in runs):
        codes = np.hstack([run.codes for run in runs if run.fold == fold])
        outcomes = np.hstack([run.outcomes for run in runs if run.fold == fold])
        places.append((fold, file.tell(), codes.shape[1]))
        file.writelines([outcomes.data, codes.data, bytes(-codes.nbytes % 8)])
    return places
