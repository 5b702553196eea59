"""A table's target, weights and predictors as numbers, and the rows that can't be used."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ucurve.data.encoding.features import LARGEST
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.encoding.target import Target
from ucurve.data.formula.evaluate import evaluate
from ucurve.data.formula.terms import Formula, Variable
from ucurve.data.reading import values
from ucurve.data.reading.table import Table, as_column, stack
from ucurve.errors import InputError, Note, count, listing
from ucurve.numerics.arrays import Flags, Floats, Ints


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
    """Every row's target and weight."""
    if formula.response is not None:
        target = evaluate(formula.response, table)
    outcome = Target(side_column(table, target, "target").alias(recipe.target), recipe.task)
    if weights is None:
        return outcome, np.ones(table.height)
    return outcome, _weights(side_column(table, weights, "weights"), outcome.gaps)


def _weights(column: pl.Series, no_target: Flags) -> Floats:
    w = values.numbers(column)
    if (bad := ~no_target & ~((w >= 0) & (w <= LARGEST))).any():
        row = int(bad.argmax())
        raise InputError(
            f"The weight in row {row + 1} of {column.name!r} is "
            f"{'missing' if np.isnan(w[row]) else f'{w[row]:g}'}.",
            hint="Weights must be finite and not negative; 0 leaves a row out.",
        )
    return w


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
            ("zero-weight", "whose weight is zero", ()),
            ("missing", f"with a gap in {listing(gappy)}", gappy),
        ]
        return [
            Note(code, f"Left out {count(n, 'row')} {why}.", columns)
            for n, (code, why, columns) in zip(self.counts.tolist(), reasons, strict=True)
            if n
        ]
