"""Features: the predictors as methods see them, one column of numbers each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ucurve.data.formula.evaluate import check, evaluate
from ucurve.data.formula.syntax import Expression
from ucurve.data.reading import values
from ucurve.data.reading.table import Table, stack
from ucurve.errors import InputError, Note, count, listing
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
        """The table's columns that it is made from."""
        return [self.name] if self.expression is None else self.expression.columns

    def read(self, table: Table) -> pl.Series:
        """Its cells, which the feature's own type then interprets."""
        if self.expression is None:
            return table.cells(self.name)
        return evaluate(self.expression, table, as_labels=self.is_categorical)


class Encoded(NamedTuple):
    """Rows as a model takes them: a column for each feature, and any offset."""

    X: Floats
    offset: Floats | None = None


def matrix_of(table: Table, features: Sequence[Feature], notes: list[Note]) -> Floats:
    """Rows as the training rows were encoded: NaN for a gap, ``UNSEEN`` for a new level."""
    names = [feature.name for feature in features]
    X = None if any(f.is_categorical or f.expression for f in features) else table.view(names)
    if X is None:
        columns = [
            _positions(table, f, notes)
            if f.is_categorical
            else values.numbers(f.read(table), table.spelling)
            for f in features
        ]
        X = stack(columns, table.height)
    return X


def encode(table: Table, features: Sequence[Feature]) -> tuple[Floats, list[Note]]:
    """New rows, checked, and notes on what the training rows did not have."""
    notes: list[Note] = []
    X = matrix_of(table, features, notes)
    check_size(X, [feature.name for feature in features])
    gaps = np.isnan(X).sum(axis=0)
    if new_gaps := [f.name for f, n in zip(features, gaps, strict=True) if n and not f.gaps]:
        message = (
            f"Values are missing in {listing(new_gaps)}, where the training rows had no gaps. "
            "The training mean stands in for them."
        )
        notes.append(Note("missing", message, tuple(new_gaps)))
    return frozen(X), notes


def outside_range(X: Floats, features: Sequence[Feature]) -> Flags:
    """Whether each cell is a number beyond those of the training rows."""
    low, high = np.array([(f.low, f.high) for f in features]).reshape(-1, 2).T
    return np.asarray(
        ((low > X) | (high < X)) & np.array([not f.levels for f in features], dtype=bool)
    )


def extrapolation(X: Floats, features: Sequence[Feature], rules: Mapping[int, str]) -> list[Note]:
    """A note on the rows where a curve is used beyond its data, by these ``rules``."""
    notes = []
    for j, rule in rules.items():
        feature = features[j]
        if len(rows := np.flatnonzero(outside_range(X[:, [j]], [feature])) + 1):
            noun = "rows" if len(rows) > 1 else "row"
            message = (
                f"{feature.name!r} is outside its training range, {feature.low:.10g} to "
                f"{feature.high:.10g}, in {noun} {listing(rows.tolist())}. "
                f"There {rule}."
            )
            notes.append(Note("extrapolation", message, (feature.name,)))
    return notes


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


def _positions(table: Table, feature: Feature, notes: list[Note]) -> Floats:
    text = values.labels(feature.read(table))
    positions = values.codes(text, list(feature.levels[: len(feature.levels) - feature.gaps]))
    if (unseen := np.isnan(positions)).any():  # A file's text is stripped, and a frame's is not.
        stripped = {level.strip(): k for k, level in enumerate(feature.levels)}
        again = text.filter(unseen).str.strip_chars()
        positions[unseen] = again.replace_strict(
            stripped, default=None, return_dtype=pl.Float64
        ).to_numpy()
    if feature.gaps:
        positions[text.is_null().to_numpy()] = len(feature.levels) - 1
    if (unseen := np.isnan(positions)).any():
        new = text.filter(unseen).fill_null(MISSING).unique(maintain_order=True)
        message = (
            f"{feature.name!r} has levels that the training rows did not, in "
            f"{count(int(unseen.sum()), 'row')}: {listing(new)}. They get the average effect."
        )
        notes.append(Note("unseen-level", message, (feature.name,)))
        positions[unseen] = UNSEEN
    return positions
