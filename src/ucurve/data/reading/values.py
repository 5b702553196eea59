"""What a column's cells mean: numbers, labels or times."""

import numpy as np
import polars as pl

from ucurve.data.reading.cells import TEXT_TYPES, Cells, as_text
from ucurve.data.reading.meaning import Doubts, TextColumn
from ucurve.data.reading.spelling import Spelling
from ucurve.errors import InputError
from ucurve.numerics.arrays import Flags, Floats
from ucurve.numerics.forks import check_polars

_MICROSECONDS_A_DAY = 86_400e6


def is_text(column: pl.Series) -> bool:
    if column.dtype == pl.Object:
        raise InputError(
            f"The column {column.name!r} holds objects that are neither number nor text, or times "
            "with and without a time zone.",
            hint="Convert it, or leave it out with drop=.",
        )
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise InputError(
            f"The column {column.name!r} holds {column.dtype}, which is neither number nor text.",
            hint="Leave it out with drop=.",
        )
    return column.dtype in TEXT_TYPES


def numbers(column: pl.Series) -> Floats:
    """A column as floats, with NaN for a missing value. Dates and durations count days."""
    if is_text(column):
        column = TextColumn(column.name, Cells(column), Spelling(), Doubts()).quantities()
    if column.dtype.is_temporal():
        clock = pl.Datetime("us") if column.dtype in (pl.Date, pl.Datetime) else pl.Duration("us")
        microseconds = column.cast(clock).to_physical().cast(pl.Float64).to_numpy()
        return np.asarray(microseconds / _MICROSECONDS_A_DAY)
    return column.cast(pl.Float64).to_numpy()


def gaps(column: pl.Series) -> Flags:
    return np.isnan(column.to_numpy()) if column.dtype.is_float() else column.is_null().to_numpy()


def labels(column: pl.Series) -> pl.Series:
    """A column as text, spelt so that 4, 4.0 and "4" are one label, as are True and "TRUE"."""
    check_polars()
    if column.dtype != pl.Binary:
        is_text(column)
    text = as_text(column.fill_nan(None) if column.dtype.is_float() else column)
    given = text.unique().drop_nulls()
    spelt = given.str.normalize("NFC").str.replace(r"^(-?\d+)\.0+$", "${1}")
    spelt = spelt.replace(["TRUE", "True", "FALSE", "False"], ["true", "true", "false", "false"])
    differs = spelt != given
    return text.replace(given.filter(differs), spelt.filter(differs)) if differs.any() else text


def levels_of(text: pl.Series) -> list[str]:
    """The distinct labels: in numeric order if all are numbers, and else by code point."""
    levels = text.drop_nulls().unique().sort()
    values = levels.cast(pl.Float64, strict=False)
    if not values.null_count():
        levels = levels[np.argsort(values.to_numpy(), kind="stable")]
    return levels.to_list()


def declared_levels(column: pl.Series) -> list[str] | None:
    """The levels of a pandas Categorical or a Polars Enum, unless they are just sorted as text."""
    if not isinstance(column.dtype, pl.Enum):
        return None
    levels = labels(column.dtype.categories).unique(maintain_order=True).to_list()
    return None if levels == sorted(levels) else levels


def codes(text: pl.Series, levels: list[str]) -> Floats:
    """Each label's position among the levels; NaN if it is missing or is none of them."""
    positions = text.cast(pl.Enum(levels), strict=False).to_physical()
    return positions.cast(pl.Float64).to_numpy(writable=True)
