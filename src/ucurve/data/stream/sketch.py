"""Rows drawn at random from a dataset, the same however it is read."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from ucurve.data.reading.cells import Contents
from ucurve.data.reading.dataset import Batch, Dataset
from ucurve.data.reading.sources import table_of
from ucurve.data.reading.table import Table
from ucurve.data.stream.hashing import ROW_BITS, draws, row_ids
from ucurve.data.stream.passes import Readers
from ucurve.errors import Note
from ucurve.numerics.arrays import Ints

# No column of a table has these names.
ID, DRAW, FOLD = "\0id", "\0draw", "\0fold"


@dataclass(frozen=True)
class RandomDraw:
    """A draw of the ``size`` rows with the lowest random numbers. None is above ``rate``."""

    size: int
    rate: float
    seed: int

    @classmethod
    def of(cls, dataset: Dataset, size: int, seed: int) -> "RandomDraw":
        """A draw whose rate is wide enough for chance, and for the estimate of a text's rows."""
        margin = 4 if dataset.parts[0].rows is None else 1.1
        return cls(size, (margin * size + 500) / max(dataset.rows, 1), seed)


@dataclass(frozen=True)
class Sketch:
    """Some rows' cells, with their ids and draws; and how many rows each file has."""

    size: int
    frames: tuple[pl.DataFrame, ...]
    heights: Counter[int]
    notes: tuple[Note, ...]

    @classmethod
    def of(cls, draw: RandomDraw, batch: Batch, frame: pl.DataFrame | None = None) -> "Sketch":
        """A batch's sketch. If only some rows may be drawn, ``frame`` holds them and their ids."""
        contents = batch.contents
        if frame is None:
            frame = contents.frame.with_columns(pl.Series(ID, row_ids(batch)))
        drawn = draws(frame[ID].to_numpy(), draw.seed)
        lowest = np.flatnonzero(drawn < draw.rate)
        frame = frame[lowest].with_columns(pl.Series(DRAW, drawn[lowest]))
        heights = Counter({batch.part.file: len(contents.frame)})
        return cls(draw.size, (detached(frame),), heights, tuple(contents.notes))

    def __add__(self, other: "Sketch") -> "Sketch":
        notes = tuple(dict.fromkeys(self.notes + other.notes))
        both = Sketch(self.size, self.frames + other.frames, self.heights + other.heights, notes)
        crowded = len(both.frames) > 64 or sum(map(len, both.frames)) > 2 * self.size
        return replace(both, frames=(both.drawn(),)) if crowded else both

    def drawn(self) -> pl.DataFrame:
        frame = pl.concat(self.frames, how="vertical_relaxed", rechunk=True)
        return frame.bottom_k(self.size, by=DRAW) if len(frame) > self.size else frame

    def table(self, frame: pl.DataFrame, like: Contents, dataset: Dataset) -> Table:
        """Some rows, which are in order, as a table that knows where they came from."""
        cells = frame.drop(ID, DRAW, FOLD, strict=False)
        table = table_of(replace(like, frame=cells, notes=list(self.notes)), dataset.reading)
        table.source_rows = self._source_rows(frame[ID].to_numpy())
        return table

    def _source_rows(self, ids: Ints) -> Ints:
        heights = [self.heights[file] for file in range(max(self.heights, default=0))]
        return np.asarray(np.cumsum([0, *heights])[ids >> ROW_BITS] + ids % 2**ROW_BITS)


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy whose text does not point into the whole batch's, which it would keep in memory."""
    return frame.with_columns(pl.col(pl.String) + "")


def draw_table(dataset: Dataset, size: int, seed: int, readers: Readers) -> Table:
    """A table of ``size`` rows drawn at random, in their order."""
    head, draw = dataset.head(), RandomDraw.of(dataset, size, seed)
    sketch = readers.total(dataset, partial(Sketch.of, draw), "to draw a sample")
    table = sketch.table(sketch.drawn().sort(ID), head.contents, dataset)
    if table.height < (rows := sketch.heights.total()):
        message = (
            f"All results are for {table.height:,} of the {rows:,} rows, drawn at random. "
            "A model of all rows would do as well or better."
        )
        table.source_notes.append(Note("sampled", message))
    return table
