"""A table's target, weights and predictors as numbers, and the rows that can't be used."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ucurve.data.encoding.features import LARGEST, check_cells
from ucurve.data.encoding.levels import in_one_case, ordered_levels
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.encoding.target import Target
from ucurve.data.formula.evaluate import evaluate
from ucurve.data.formula.syntax import Expression
from ucurve.data.formula.terms import Formula, Variable
from ucurve.data.reading import values
from ucurve.data.reading.cells import as_text
from ucurve.data.reading.frames import as_cells
from ucurve.data.reading.table import Table, stack
from ucurve.errors import InputError, Note, count, listing
from ucurve.numerics.arrays import Flags, Floats, Ints, ranked

# A counted row is repeated, so that folds and resamples can part its cases.
MOST_CASES = 10_000_000


def side_column(table: Table, given: Any, role: str) -> tuple[Table, str]:
    """A column, given by its name or as a value for each row: a table that has it, and its name."""
    if isinstance(given, str):
        return table, table.resolve(given, f"to use as the {role}")
    cells = as_cells(given, role)
    if len(cells.values) != table.height:
        raise InputError(
            f"The {role} has {count(len(cells.values), 'value')}, "
            f"but the data has {count(table.height, 'row')}."
        )
    return table.beside(cells, role), role


def side_numbers(table: Table, given: Any, role: str) -> tuple[Floats, str]:
    source, name = side_column(table, given, role)
    return source.numbers(name), name


def read_outcome(
    table: Table, recipe: Recipe, formula: Formula, target: Any, weights: Any
) -> tuple[Target, Floats]:
    """Every row's target and weight. For cbind those are the share of successes, and the trials."""
    table.ignore(is_absent := _zeros(table, weights))
    w = np.ones(table.height)
    if formula.is_cbind:
        assert formula.response is not None
        successes, failures = (_tally(table, side) for side in formula.response.args)
        w = successes + failures
        target = successes / np.where(w == 0, 1, w)
    elif (response := formula.response) is not None:
        target = response.name if response.op == "column" else evaluate(response, table)
    outcome = Target(*side_column(table, target, "target"), recipe, isinstance(target, str))
    table.ignore(outcome.gaps)
    if weights is None:
        return outcome, w
    given, name = side_numbers(table, weights, "weights")
    given = np.where(is_absent, 0, given)
    valid = (given >= 0) & (given <= LARGEST)
    hint = "Weights must be finite and not negative; 0 leaves a row out."
    check_cells(given, valid, np.flatnonzero(~outcome.gaps), "weight", name, hint)
    return outcome, w * given


def _zeros(table: Table, weights: Any) -> Flags:
    """The rows of weight 0, found without judging the other weights."""
    if weights is None:
        return np.zeros(table.height, dtype=np.bool_)
    source, name = side_column(table, weights, "weights")
    values.is_text(cells := source.cells(name))
    cells = cells if cells.dtype.is_numeric() or cells.dtype == pl.Boolean else as_text(cells)
    return np.asarray(cells.cast(pl.Float64, strict=False).to_numpy() == 0)


def _tally(table: Table, side: Expression) -> Floats:
    x = values.numbers(evaluate(side, table))
    hint = "cbind takes the successes and the failures, and neither can be negative."
    valid = (x >= 0) & (x <= LARGEST)
    check_cells(x, valid, np.flatnonzero(~np.isnan(x)), "count", str(side), hint)
    return x


def read_counts(table: Table, given: Any, no_target: Flags) -> Ints:
    """The number of cases that each row stands for."""
    x, name = side_numbers(table, given, "counts")
    hint = "Counts must be whole, 0 or more. For others, use weights=."
    valid = (x >= 0) & (x <= LARGEST) & (x == np.floor(x))
    check_cells(x, valid, np.flatnonzero(~no_target), "count", name, hint)
    if (total := x[~no_target].sum()) > MOST_CASES:
        raise InputError(
            f"The counts in {name!r} come to {total:,.0f} cases; the limit is {MOST_CASES:,}.",
            hint="weights= gives the same estimates. For two classes, cbind(successes, failures) "
            "has no limit.",
        )
    table.ignore(x == 0)
    return np.where(no_target, 0, x).astype(np.int64)


def read_predictors(
    table: Table, variables: Sequence[Variable], recipe: Recipe
) -> tuple[Floats, dict[int, list[str]]]:
    """Every row's predictors, and the levels of those that are categories."""
    plain = [variable.name for variable in variables if variable.expression is None]
    is_plain = not recipe.categorical and len(plain) == len(variables)
    if is_plain and (X := table.view(plain)) is not None:
        return X, {}
    if recipe.missing == "drop":
        for name in plain:
            table.ignore(values.gaps(table.cells(name)))
    columns, levels = [], {}
    for j, variable in enumerate(variables):
        name, expression = variable.name, variable.expression
        if expression is None and name not in recipe.categorical and table.is_numeric(name):
            columns.append(table.numbers(name))
        elif expression is not None and not variable.categorical:
            columns.append(values.numbers(evaluate(expression, table)))
        else:
            if expression is None:
                cells = table.cells(name)
            else:
                cells = evaluate(expression, table, as_labels=True)
            if (
                cells.dtype.is_signed_integer()
                and not cells.has_nulls()
                and len(cells)
                and not variable.reference
            ):
                distinct, positions = ranked(cells.to_numpy())  # Text would be slow.
                levels[j] = pl.Series(distinct).cast(pl.String).to_list()
                columns.append(positions.astype(np.float64))
                continue
            text = values.labels(cells)
            if not set(expression.columns if expression else [name]) & set(recipe.verbatim):
                text = in_one_case(text, name, table.doubts)
            levels[j] = ordered_levels(variable, cells, text, recipe.levels)
            columns.append(values.codes(text, levels[j]))
    return stack(columns, table.height), levels


@dataclass(frozen=True)
class LeftOut:
    """How many rows have no target, else a weight of zero, else a gap; and the gaps' columns."""

    counts: Ints
    gappy: frozenset[int]

    @classmethod
    def among(
        cls, X: Floats, no_target: Flags, w: Floats, needed: Flags
    ) -> tuple[Flags, "LeftOut"]:
        """The rows that have a target and the ``needed`` columns, and an account of the others."""
        gaps = np.isnan(X[:, needed])
        kept, counts = np.ones(len(w), dtype=np.bool_), []
        for unusable in (no_target, w == 0, gaps.any(axis=1)):
            counts.append(np.count_nonzero(unusable & kept))
            kept &= ~unusable
        return kept, cls(
            np.array(counts), frozenset(np.flatnonzero(needed)[gaps.any(axis=0)].tolist())
        )

    def __add__(self, other: "LeftOut") -> "LeftOut":
        return LeftOut(self.counts + other.counts, self.gappy | other.gappy)

    def notes(self, target: str, variables: Sequence[Variable]) -> list[Note]:
        gappy = tuple(variables[j].name for j in sorted(self.gappy))
        reasons = [
            ("missing-target", f"with no {target!r}", (target,)),
            ("zero-weight", "whose weight or count is zero", ()),
            ("missing", f"with a gap in {listing(gappy)}", gappy),
        ]
        return [
            Note(code, f"Left out {count(n, 'row')} {why}.", columns)
            for n, (code, why, columns) in zip(self.counts.tolist(), reasons, strict=True)
            if n
        ]
