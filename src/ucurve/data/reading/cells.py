"""Columns as they were given, before anything is decided of their text."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from ucurve.errors import Note

# What people and programs write for "no value", and what spreadsheets show for a failed formula.
BLANKS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"]
ERRORS = ["#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"]

TEXT_TYPES = pl.String, pl.Categorical, pl.Enum

_KINDS: dict[type, str] = {bool: "number", int: "number", float: "number"}
_KINDS |= {date: "date", datetime: "date", time: "duration", timedelta: "duration"}
_NESTED = list, tuple, dict, set, bytes, np.ndarray


@dataclass
class Contents:
    """A file's table. Unless it is ``typed``, what its text means is still to be decided."""

    frame: pl.DataFrame
    typed: bool = False
    separator: str = ","
    notes: list[Note] = field(default_factory=list)
    typed_cells: dict[str, pl.Series] = field(default_factory=dict)


@dataclass(frozen=True)
class Cells:
    """A column's ``values``. If they are text, ``typed`` has those that were numbers or dates.

    Such a cell's text is only for a label, and is never parsed.
    """

    values: pl.Series
    typed: pl.Series | None = None
    is_unordered: bool = False

    @property
    def is_ordered(self) -> bool:
        """Whether the cells are an Enum, or a Categorical that says that it is ordered."""
        return self.values.dtype == pl.Enum and not self.is_unordered

    @classmethod
    def of(cls, cells: list[Any]) -> "Cells":
        """A column of Python objects, of one type or several."""
        if (types := set(map(type, cells))) <= {str, type(None)}:
            return cls(pl.Series(cells, dtype=pl.String if str in types else pl.Null))
        if types <= {float, type(None)}:
            return cls(pl.Series(np.array(cells, dtype=np.float64), nan_to_null=True))
        if types <= {bytes, type(None)}:
            return cls(pl.Series(cells, dtype=pl.Binary))
        times = (cell for cell in cells if isinstance(cell, datetime) and cell == cell)
        zones = {moment.tzinfo is None for moment in times}
        if len(zones) > 1 or any(isinstance(cell, _NESTED) for cell in cells):
            return cls(unusable(len(cells)))
        cells = list(map(_plain, cells))
        kinds = Counter(_KINDS.get(type(cell)) for cell in cells if cell is not None)
        usual = max(filter(None, kinds), key=kinds.__getitem__, default=None)
        if usual is None:
            return cls.of(cells)
        typed = _of_one_kind([cell if _KINDS.get(type(cell)) == usual else None for cell in cells])
        if kinds.keys() <= {usual}:
            return cls(typed)
        text = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
        return cls(text, typed)

    def transformed(self, change: Callable[[pl.Series], pl.Series]) -> "Cells":
        """These cells, with the same change made to their values and to their typed ones."""
        typed = None if self.typed is None else change(self.typed)
        return Cells(change(self.values), typed, self.is_unordered)

    def without(self, rows: Any) -> "Cells":
        """These cells, with the flagged rows made missing."""
        if not len(index := np.flatnonzero(rows)):
            return self
        positions = pl.Series(np.arange(len(self.values))).scatter(index, None)
        return self.transformed(lambda column: column.gather(positions))


def unusable(rows: int) -> pl.Series:
    """A column that is refused if it is used, and only then."""
    return pl.Series([object()] * rows, dtype=pl.Object)


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    return column.bin.encode("hex") if column.dtype == pl.Binary else column.cast(pl.String)


def _plain(cell: Any) -> Any:
    """A cell as None, a value of one of the plain types, or else text."""
    if type(cell).__name__ in ("NAType", "NaTType") or cell is None or cell != cell:
        return None
    if type(cell) in _KINDS:
        return cell
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    if isinstance(cell, np.generic):
        return float(cell) if isinstance(cell, np.floating) else cell.item()
    if isinstance(cell, Decimal | Fraction):
        return float(cell)
    if hasattr(cell, "start_time"):  # A period of pandas counts from its start.
        cell = cell.start_time
    if hasattr(cell, "to_pydatetime"):
        return cell.to_pydatetime(warn=False)
    if hasattr(cell, "to_pytimedelta"):
        return cell.to_pytimedelta()
    return int(cell) if isinstance(cell, int) else str(cell)


def _of_one_kind(cells: list[Any]) -> pl.Series:
    """Numbers, dates or durations, each in the widest of their types."""
    present = [cell for cell in cells if cell is not None]
    types = set(map(type, present))
    widen: Any = None
    if float in types or (int in types and max(map(abs, present)) >= 2**127):
        widen = float
    elif types == {bool, int}:
        widen = int
    elif types == {date, datetime}:
        widen = _as_datetime
    elif types == {time, timedelta}:
        widen = _as_duration
    if widen is not None:
        cells = [None if cell is None else widen(cell) for cell in cells]
    is_long = types == {int} and max(map(abs, present)) >= 2**63
    return pl.Series(cells, dtype=pl.Int128 if is_long else None)


def _as_datetime(cell: date) -> datetime:
    return cell if isinstance(cell, datetime) else datetime.combine(cell, time())


def _as_duration(cell: time | timedelta) -> timedelta:
    return cell if isinstance(cell, timedelta) else datetime.combine(date.min, cell) - datetime.min
