"""A table's target, weights and predictors as numbers, and the rows that can't be used."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ucurve.data import calendar
from ucurve.data.encoding.features import LARGEST, check_cells
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.encoding.target import Target
from ucurve.data.formula.evaluate import evaluate
from ucurve.data.formula.syntax import Expression
from ucurve.data.formula.terms import Formula, Variable
from ucurve.data.reading import values
from ucurve.data.reading.table import Table, as_column, stack
from ucurve.errors import InputError, Note, count, listing
from ucurve.numerics.arrays import Flags, Floats, Ints

# A counted row is repeated, so that folds and resamples can part its cases.
MOST_CASES = 10_000_000


def side_column(table: Table, given: Any, role: str) -> pl.Series:
    """A column that is given by its name in the table, or as a value for each row."""
    if isinstance(given, str):
        return table.column(table.resolve(given, f"to use as the {role}"))
    column = as_column(given, role)
    if len(column) != table.height:
        raise InputError(
            f"The {role} has {count(len(column), 'value')}, "
            f"but the data has {count(table.height, 'row')}."
        )
    return column


def read_outcome(
    table: Table, recipe: Recipe, formula: Formula, target: Any, weights: Any
) -> tuple[Target, Floats]:
    """Every row's target and weight. For cbind those are the share of successes, and the trials."""
    w = np.ones(table.height)
    if formula.is_cbind:
        assert formula.response is not None
        successes, failures = (_tally(table, side) for side in formula.response.args)
        w = successes + failures
        target = successes / np.where(w == 0, 1, w)
    elif formula.response is not None:
        target = evaluate(formula.response, table)
    outcome = Target(side_column(table, target, "target").alias(recipe.target), recipe.task)
    if weights is None:
        return outcome, w
    column = side_column(table, weights, "weights")
    own, hint = (
        values.numbers(column),
        "Weights must be finite and not negative; 0 leaves a row out.",
    )
    valid = (own >= 0) & (own <= LARGEST)
    check_cells(own, valid, np.flatnonzero(~outcome.gaps), "weight", column.name, hint)
    return outcome, w * own


def _tally(table: Table, side: Expression) -> Floats:
    x = values.numbers(evaluate(side, table))
    hint = "cbind takes the successes and the failures, and neither can be negative."
    check_cells(
        x, (x >= 0) & (x <= LARGEST), np.flatnonzero(~np.isnan(x)), "count", str(side), hint
    )
    return x


def read_counts(table: Table, given: Any, no_target: Flags) -> Ints:
    """The number of cases that each row stands for."""
    column = side_column(table, given, "counts")
    x, hint = values.numbers(column), "Counts must be whole, 0 or more. For others, use --weights."
    valid = (x >= 0) & (x <= LARGEST) & (x == np.floor(x))
    check_cells(x, valid, np.flatnonzero(~no_target), "count", column.name, hint)
    if (total := x[~no_target].sum()) > MOST_CASES:
        raise InputError(
            f"The counts in {column.name!r} come to {total:,.0f} cases; the limit is "
            f"{MOST_CASES:,}.",
            hint="--weights gives the same estimates. For two classes, cbind(successes, failures) "
            "has no limit.",
        )
    return np.where(no_target, 0, x).astype(np.int64)


def read_predictors(
    table: Table, variables: Sequence[Variable], categorical: Sequence[str]
) -> tuple[Floats, dict[int, list[str]]]:
    """Every row's predictors, and the levels of those that are categories."""
    plain = not categorical and not any(variable.expression for variable in variables)
    if plain and (view := table.view([variable.name for variable in variables])) is not None:
        return view, {}
    columns, levels = [], {}
    for j, variable in enumerate(variables):
        if variable.expression is None:
            is_category = variable.name in categorical or not table.is_numeric(variable.name)
            column = (table.cells if is_category else table.column)(variable.name)
        else:
            column, is_category = (
                evaluate(variable.expression, table, as_labels=variable.categorical),
                variable.categorical,
            )
        if is_category:
            text = values.labels(column)
            levels[j] = values.levels_of(text)
            if variable.expression and variable.expression.is_call(*calendar.NAMES):
                levels[j] = list(calendar.NAMES[variable.expression.name])
            columns.append(values.codes(text, levels[j]))
        else:
            columns.append(values.numbers(column))
    return stack(columns, table.height), levels


@dataclass(frozen=True)
class LeftOut:
    """How many rows have no target, else a weight of zero, else a gap; and the gaps' columns."""

    counts: Ints
    gappy: frozenset[int]

    @classmethod
    def among(cls, X: Floats, no_target: Flags, w: Floats, missing: str) -> tuple[Flags, "LeftOut"]:
        """The rows that can be used, and an account of the others."""
        gaps = np.isnan(X if missing == "drop" else X[:, :0])
        kept, counts = np.ones(len(w), dtype=np.bool_), []
        for unusable in (no_target, w == 0, gaps.any(axis=1)):
            counts.append(np.count_nonzero(unusable & kept))
            kept &= ~unusable
        return kept, cls(np.array(counts), frozenset(np.flatnonzero(gaps.any(axis=0)).tolist()))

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
