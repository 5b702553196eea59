"""What the first pass over a stream counts. It adds over batches.

Besides sums it keeps *example rows*: the first row with each level, each gap and each extreme. A
table that has them has the same features as the whole, so it is encoded as any table is.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

import numpy as np
import polars as pl

from ucurve.data.encoding.classes import MOST_CLASSES
from ucurve.data.encoding.columns import LeftOut, read_outcome, read_predictors
from ucurve.data.encoding.features import LARGEST, MISSING, check_size
from ucurve.data.encoding.learning import MOST_LEVELS
from ucurve.data.encoding.offset import ROLES, Offset
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.encoding.target import Target
from ucurve.data.formula.terms import Formula
from ucurve.data.reading.dataset import Batch
from ucurve.data.reading.options import Reading
from ucurve.data.reading.sources import table_of
from ucurve.data.reading.table import Table
from ucurve.data.stream.hashing import Folding, check_folds, row_ids
from ucurve.data.stream.sketch import FOLD, ID, RandomDraw, Sketch, detached
from ucurve.data.stream.stream import Block, Request, Summaries, blocks_of, summarise
from ucurve.errors import InputError
from ucurve.numerics import columns
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.responses.distribution import Distribution
from ucurve.responses.gaussian import Gaussian

Fact: TypeAlias = tuple[int, str]
"""A variable's position, or −1 for the target, and what is true of it."""

Shown: TypeAlias = tuple[Fact, tuple[float, int]]
"""A fact about some rows, how well they show it, and the row that does."""


@dataclass(frozen=True)
class ExampleRows:
    """The id of the row that best shows each fact: the first with the least value."""

    best: dict[Fact, tuple[float, int]]
    frames: tuple[pl.DataFrame, ...]

    def __add__(self, other: "ExampleRows") -> "ExampleRows":
        better = {
            fact: candidate
            for fact, candidate in other.best.items()
            if fact not in self.best or candidate < self.best[fact]
        }
        frames = self.frames + other.frames if better else self.frames
        both = ExampleRows(self.best | better, frames)
        return ExampleRows(both.best, (both.rows(),)) if len(both.frames) > 16 else both

    def without(self, variables: set[int]) -> "ExampleRows":
        best = {fact: shown for fact, shown in self.best.items() if fact[0] not in variables}
        return ExampleRows(best, self.frames)

    def rows(self) -> pl.DataFrame:
        frame = pl.concat(self.frames, how="vertical_relaxed", rechunk=True)
        return frame.filter(pl.col(ID).is_in([row for _, row in self.best.values()]))


@dataclass(frozen=True)
class StreamProfile:
    """Each variable's total ``weight`` and its ``mean``, or its levels' weights.

    A category with too many ``levels`` has None. ``folds`` holds each one's rows, Σw and Σ log w.
    """

    left_out: LeftOut
    weight: Floats
    mean: Floats
    levels: dict[int, Counter[str] | None]
    folds: dict[str, Floats]
    summaries: Summaries
    examples: ExampleRows
    sketch: Sketch

    def __add__(self, other: "StreamProfile") -> "StreamProfile":
        weight, levels = self.weight + other.weight, dict.fromkeys(self.levels)
        for j, counted in self.levels.items():
            if counted is not None and (more := other.levels[j]) is not None:
                levels[j] = both if len(both := counted + more) <= MOST_LEVELS else None
        folds = self.folds | {k: sums + self.folds.get(k, 0) for k, sums in other.folds.items()}
        check_folds(len(folds))
        return StreamProfile(
            self.left_out + other.left_out,
            weight,
            self.mean + (other.mean - self.mean) * (other.weight / np.maximum(weight, 1e-300)),
            levels,
            folds,
            self.summaries + other.summaries,
            self.examples + other.examples.without({j for j in levels if levels[j] is None}),
            self.sketch + other.sketch,
        )


@dataclass(frozen=True)
class Profiler:
    """Takes a batch's profile. Its recipe names every category, as the first rows showed them.

    It says so too if they showed that the target is classes. A ``family`` is the caller's.
    """

    reading: Reading
    recipe: Recipe
    formula: Formula
    family: Distribution | None
    folding: Folding
    draw: RandomDraw
    requests: tuple[Request, ...]  # The target's, then any of plain columns, in case they stay so.

    def __call__(self, batch: Batch) -> StreamProfile:
        recipe, variables, ids = self.recipe, self.formula.variables, row_ids(batch)
        table = recipe.prime(table_of(batch.contents, self.reading))
        outcome, w = read_outcome(table, recipe, self.formula, recipe.target, recipe.weights)
        if has_labels := recipe.task == "classification":
            y = np.where(outcome.gaps, np.nan, 0)
        else:
            y = table.numbers(recipe.target) if outcome.is_text else outcome.numbers
        X, levels = read_predictors(table, variables, recipe)
        for j in levels:
            self._check_kind(table, j)
        for j, variable in enumerate(variables):
            if j not in levels and variable.expression is None:
                _check_zeros(table.cells(variable.name))
        kept, left_out = LeftOut.among(
            X, np.isnan(y), w, np.full(X.shape[1], recipe.missing == "drop")
        )
        blocks = blocks_of(self.folding, table, ids, kept, (X, y, w))
        frame = self._labelled(batch, ids, kept, blocks)
        sketch = Sketch.of(self.draw, batch, frame)
        if not blocks:
            zero, no_rows = np.zeros(len(variables)), ExampleRows({}, ())
            no_levels: dict[int, Counter[str] | None] = {j: Counter() for j in levels}
            return StreamProfile(left_out, zero, zero, no_levels, {}, Summaries(), no_rows, sketch)

        X, y, w = blocks[0].X, blocks[0].y, blocks[0].w
        summary, positions = columns.summarise(X, w), np.flatnonzero(kept)
        if (np.maximum(summary.high, -summary.low) > LARGEST).any():
            check_size(X, [variable.name for variable in variables], positions)
        check_size(y[:, None], [recipe.target], positions)
        self._check_outcomes(table, outcome, positions)
        target = _labels(outcome.cells.values.gather(positions)) if has_labels else _values(y)
        candidates = dict(chain(target, _evidence(X, summary, levels)))
        shown = frame[sorted({row for _, row in candidates.values()})]
        best = {fact: (value, int(ids[positions[i]])) for fact, (value, i) in candidates.items()}
        return StreamProfile(
            left_out,
            summary.weight,
            np.nan_to_num(summary.mean),
            {j: _level_weights(X[:, j], w, names) for j, names in levels.items()},
            {block.fold: _weights(w[block.index]) for block in blocks},
            summarise(self.requests[: 1 if summary.gaps.any() else 2], blocks),
            ExampleRows(best, (detached(shown),)),
            sketch,
        )

    def _check_outcomes(self, table: Table, outcome: Target, rows: Ints) -> None:
        """Check the targets and offsets in a batch, where a fault's row is known."""
        if self.family is not None and self.recipe.task != "classification":
            outcome.check_support(rows, self.family)
        columns = {role: name for role in ROLES if (name := getattr(self.recipe, role))}
        if columns or self.formula.offsets:
            Offset(self.formula.offsets, columns).read(table, {}, rows, self.family or Gaussian())

    def _check_kind(self, table: Table, j: int) -> None:
        variable = self.formula.variables[j]
        if variable.expression is None and variable.name not in self.recipe.categorical:
            example = table.cells(variable.name).drop_nulls().head(1).to_list()
            raise InputError(
                f"{variable.name!r} has text, such as {example[0]!r}, and the first rows had none.",
                hint="Correct those cells, or name the column in categorical= or drop=.",
            )

    @staticmethod
    def _labelled(batch: Batch, ids: Ints, kept: Flags, blocks: list[Block]) -> pl.DataFrame:
        """The kept rows' cells, with their ids and folds."""
        frame = batch.contents.frame.with_columns(pl.Series(ID, ids))
        codes = np.empty(np.count_nonzero(kept), dtype=np.int64)
        for k, block in enumerate(blocks):
            codes[block.index] = k
        folds = pl.Series(FOLD, [block.fold for block in blocks], dtype=pl.String)[codes]
        return (frame if kept.all() else frame.filter(kept)).with_columns(folds)


def _check_zeros(cells: pl.Series) -> None:
    """Refuse cells that look like codes, in a column that the first rows made a number."""
    if cells.dtype == pl.String and cells.head(100).str.contains(r"^\d+$").all():
        for code in cells.filter(cells.str.contains(r"^0\d\d+$")).head(1):
            raise InputError(
                f"{cells.name!r} has leading zeros, as in {code!r}, and the first rows had none.",
                hint="For codes, use categorical=. In a formula, I(name) is its number.",
            )


def _weights(w: Floats) -> Floats:
    return np.array([len(w), w.sum(), np.log(w).sum()])


def _level_weights(positions: Floats, w: Floats, levels: list[str]) -> Counter[str] | None:
    totals = np.bincount(np.nan_to_num(positions, nan=len(levels)).astype(np.int64), w)
    weights = Counter(dict(zip([*levels, MISSING], totals.tolist(), strict=False)))
    return +weights if len(levels) <= MOST_LEVELS else None


def _labels(cells: pl.Series) -> Iterator[Shown]:
    """The first row of each class. One class too many is enough to have them refused."""
    for row in cells.arg_unique().head(MOST_CLASSES + 1):
        yield (-1, f"is {cells[row]}"), (0, row)


def _values(y: Floats) -> Iterator[Shown]:
    """The extremes, and enough of the rest to show whether there are only two values."""
    low, high = int(y.argmin()), int(y.argmax())
    yield (-1, "low"), (float(y[low]), low)
    yield (-1, "high"), (-float(y[high]), high)
    if (between := (y > y[low]) & (y < y[high])).any():
        yield (-1, "between"), (0, int(between.argmax()))
    else:
        yield from (((-1, f"is {y[row]}"), (0, row)) for row in (low, high))


def _evidence(
    X: Floats, summary: columns.ColumnSummary, levels: dict[int, list[str]]
) -> Iterator[Shown]:
    lowest, highest = columns.first_positions(X, summary.low, summary.high).tolist()
    for j in range(X.shape[1]):
        if summary.gaps[j]:
            yield (j, "gap"), (0, int(np.isnan(X[:, j]).argmax()))
        if j not in levels:
            if summary.weight[j]:
                yield (j, "low"), (summary.low[j], lowest[j])
                yield (j, "high"), (-summary.high[j], highest[j])
        elif len(levels[j]) <= MOST_LEVELS:
            for code, row in zip(*np.unique(X[:, j], return_index=True), strict=True):
                if not np.isnan(code):
                    yield (j, f"is {levels[j][int(code)]}"), (0, int(row))
