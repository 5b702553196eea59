"""Features: the predictors as methods see them, one column of numbers each."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ucurve.data.encoding.levels import positions_among
from ucurve.data.encoding.sentinels import check_new_codes
from ucurve.data.formula.evaluate import check, evaluate
from ucurve.data.formula.syntax import Expression
from ucurve.data.reading import values
from ucurve.data.reading.cells import as_text
from ucurve.data.reading.table import Table, stack
from ucurve.errors import InputError, Note, count, gathered, listing
from ucurve.numerics.arrays import Flags, Floats, Ints, frozen

MISSING = "(missing)"
UNSEEN = -1

# Squares of larger values, summed, would overflow.
LARGEST = 1e100


@dataclass(frozen=True)
class Feature:
    """A predictor, and what the training rows showed of it.

    A number has a range, and a weighted ``mean`` that fills its gaps. A category has ``levels``
    with their weighted ``shares``, and its column holds their positions. If the training rows had
    ``gaps``, a number gets an indicator and a category one more level, the last. A feature is the
    column of its ``name``, unless a formula gave it an ``expression``. A date is a number of days.
    Levels such as 25-29 may have the ``cuts`` between them, and then take numbers too.
    """

    name: str
    mean: float = 0.0
    levels: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()
    gaps: bool = False
    low: float = 0.0
    high: float = 0.0
    expression: Expression | None = None
    is_date: bool = False
    time_zone: str | None = None
    cuts: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if len(self.levels) != len(self.shares):
            raise ValueError(f"{self.name!r} lacks a share for each level")
        if self.expression is not None:
            check(self.expression)

    @property
    def is_categorical(self) -> bool:
        return bool(self.levels)

    @property
    def needs_indicator(self) -> bool:
        return self.gaps and not self.levels

    @property
    def columns(self) -> list[str]:
        """The table's columns that the feature is made from."""
        return [self.name] if self.expression is None else self.expression.columns

    def read(self, table: Table) -> pl.Series:
        """A category's cells."""
        if self.expression is None:
            return table.cells(self.name)
        return evaluate(self.expression, table, as_labels=True)

    def encode(self, table: Table) -> Floats:
        if self.expression is not None and not self.is_categorical:
            return values.numbers(evaluate(self.expression, table))
        if not self.is_categorical:
            return table.numbers(self.name)
        cells, named = self.read(table), len(self.levels) - self.gaps
        positions = positions_among(cells, self.levels[:named], table.spelling)
        if self.cuts:
            x = as_text(cells).str.strip_chars().cast(pl.Float64, strict=False).to_numpy()
            positions = np.where(np.isnan(x), positions, np.searchsorted(self.cuts, x))
        if self.gaps:
            positions[values.gaps(cells)] = named
        return np.nan_to_num(positions, nan=UNSEEN)


class Encoded(NamedTuple):
    """Rows as a model takes them: a column for each feature, and any offset."""

    X: Floats
    offset: Floats | None = None


def matrix_of(table: Table, features: Sequence[Feature], unread: Collection[int] = ()) -> Floats:
    """Rows as the training rows were encoded: NaN for a gap, ``UNSEEN`` for a new level.

    Features at the ``unread`` positions, which a model does not use, get a value that is usual.
    """
    plain = not any(f.is_categorical or f.expression for f in features)
    if plain and (X := table.view([feature.name for feature in features])) is not None:
        return X
    columns = [
        np.full(table.height, feature.mean) if j in unread else feature.encode(table)
        for j, feature in enumerate(features)
    ]
    return stack(columns, table.height)


def encode(
    table: Table, features: Sequence[Feature], unread: Collection[int], rules: tuple[str, str]
) -> tuple[Floats, list[Note]]:
    """New rows, checked, and notes on new levels and gaps, each with the model's rule for it."""
    table.sizes = {f.name: max(-f.low, f.high) for f in features}
    X = matrix_of(table, features, unread)
    check_size(X, [feature.name for feature in features])
    check_new_codes(X, [(f.name, f.low, f.high) for f in features], table)
    unseen = {}
    for j, feature in enumerate(features):
        if feature.is_categorical and len(rows := np.flatnonzero(X[:, j] == UNSEEN)):
            cells = as_text(feature.read(table)).gather(rows).to_list()
            new = dict.fromkeys(MISSING if cell is None else cell for cell in cells)
            unseen[feature.name] = f"{listing(new, most=4)}, in {count(len(rows), 'row')}"
    message = "There are levels that the training rows did not have in {}. " + rules[0]
    notes = gathered("unseen-level", message, unseen)
    gaps = np.isnan(X).sum(axis=0)
    new_gaps = {f.name: "" for f, n in zip(features, gaps, strict=True) if n and not f.gaps}
    message = "Values are missing in {}, where the training rows had no gaps. " + rules[1]
    notes += gathered("missing", message, new_gaps)
    return frozen(X), notes


def outside_range(X: Floats, features: Sequence[Feature]) -> Flags:
    """Whether each cell is a number beyond those of the training rows."""
    low, high = np.array([(f.low, f.high) for f in features]).reshape(-1, 2).T
    is_number = np.array([not f.levels for f in features], dtype=bool)
    return np.asarray(((low > X) | (high < X)) & is_number)


def extrapolation(X: Floats, features: Sequence[Feature], rules: Mapping[int, str]) -> list[Note]:
    """A note on the rows where a curve is used beyond its data, by these ``rules``."""
    beyond = {}
    for j, rule in rules.items():
        feature = features[j]
        if len(rows := np.flatnonzero(outside_range(X[:, [j]], [feature])) + 1):
            low, high = (
                np.datetime64(math.floor(x), "D") if feature.is_date else f"{x:.10g}"
                for x in (feature.low, feature.high)
            )
            beyond[feature.name] = (
                f"{low} to {high}, in row{'s' if len(rows) > 1 else ''} "
                f"{listing(rows.tolist())}; there {rule}"
            )
    return gathered("extrapolation", "Values are outside the training range of {}.", beyond)


def check_size(X: Floats, names: Sequence[str], rows: Ints | None = None) -> None:
    """Refuse infinite and enormous values. ``rows`` says where X's are in the caller's table."""
    if X.size and (np.fmax.reduce(X, axis=None) > LARGEST or np.fmin.reduce(X, None) < -LARGEST):
        row, j = np.argwhere(np.abs(X) > LARGEST)[0]
        fault = "not finite" if np.isinf(X[row, j]) else "too large"
        raise InputError(
            f"{names[j]!r} is {fault} in row {(row if rows is None else rows[row]) + 1}.",
            hint=f"Values must be finite and within ±{LARGEST:g}; leave a cell empty if unknown.",
        )


def check_cells(x: Floats, valid: Flags, rows: Ints, role: str, name: str, hint: str) -> None:
    """Refuse a column unless it is valid in these rows, and name the first where it is not."""
    if len(bad := rows[~valid[rows]]):
        value = x[bad[0]]
        shown = (
            "missing" if np.isnan(value) else f"{value:g}" if np.isfinite(value) else "not finite"
        )
        others = len(np.unique(bad)) - 1
        more = f", and {count(others, 'more row')} can't be used either" if others else ""
        raise InputError(f"The {role} in row {bad[0] + 1} of {name!r} is {shown}{more}.", hint=hint)
