"""What a column's cells mean: numbers, labels or times."""

import numpy as np
import polars as pl

from ucurve.errors import InputError, count
from ucurve.numerics.arrays import Floats, Ints

_TRUTH = {"false": 0.0, "true": 1.0}
_MICROSECONDS_A_DAY = 86_400e6


def holds_numbers(column: pl.Series, *, typed: bool) -> bool:
    """Whether a column is numeric. Text from a file is not ``typed``, so its cells decide."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise InputError(
            f"The column {column.name!r} holds {column.dtype}, which is neither number nor text.",
            hint="Leave it out with --drop.",
        )
    if not _is_text(column):
        return True
    if typed:
        return False
    words = _words(column, _parsed(column))
    if not len(words):
        return True
    # A few words must not turn a numeric column into hundreds of categories.
    if len(words) < column.count() / 5 and column.n_unique() - column[words].n_unique() > 10:
        raise InputError(
            f"The column {column.name!r} holds numbers, but also {_cells(column, words)}.",
            hint="Correct or empty those cells, or name the column in --categorical or --drop.",
        )
    return False


def numbers(column: pl.Series) -> Floats:
    """A column as floats, with NaN for a missing value. Dates and durations count days."""
    if _is_text(column):
        parsed = _parsed(column)
        if len(words := _words(column, parsed)):
            raise InputError(
                f"The column {column.name!r} must hold numbers, but has {_cells(column, words)}."
            )
        column = parsed
    elif column.dtype.is_temporal():
        clock = pl.Datetime("us") if column.dtype in (pl.Date, pl.Datetime) else pl.Duration("us")
        column = column.cast(clock).to_physical() / _MICROSECONDS_A_DAY
    return column.cast(pl.Float64).to_numpy()


def labels(column: pl.Series) -> pl.Series:
    """A column as text, spelt so that 4, 4.0 and "4" are one label, as are True and "TRUE"."""
    text = (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)
    text = text.str.replace(r"^(-?\d+)\.0+$", "${1}")
    return text.replace(["TRUE", "True", "FALSE", "False"], ["true", "true", "false", "false"])


def levels_of(text: pl.Series) -> list[str]:
    """The distinct labels: in numeric order if all are numbers, and else by code point."""
    levels = text.drop_nulls().unique().sort()
    values = levels.cast(pl.Float64, strict=False)
    if not values.null_count():
        levels = levels[np.argsort(values.to_numpy(), kind="stable")]
    return levels.to_list()


def codes(text: pl.Series, levels: list[str]) -> Floats:
    """Each label's place among the levels; NaN if it is missing or is none of them."""
    places = text.cast(pl.Enum(levels), strict=False).to_physical()
    return places.cast(pl.Float64).to_numpy(writable=True)


def times(column: pl.Series) -> Floats:
    """Numbers that put a column of numbers, dates or ISO 8601 text in order."""
    if not _is_text(column) or not len(_words(column, _parsed(column))):
        return numbers(column)
    text = column.cast(pl.String).str.strip_chars()
    # Any other spelling leaves open which part is the day.
    other = np.flatnonzero(~text.str.contains(r"^\d{4}-\d\d-\d\d").fill_null(True).to_numpy())
    if not len(other):
        try:
            return numbers(text.str.to_datetime(time_zone="UTC"))
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"The dates in {column.name!r} are not all valid and spelt alike."
            ) from error
    raise InputError(
        f"Can't put the column {column.name!r} in order: it has {_cells(column, other)}.",
        hint="Times are numbers, or dates such as 2024-03-31 or 2024-03-31 14:30:00.",
    )


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _parsed(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    parsed = text.cast(pl.Float64, strict=False)
    if parsed.null_count() == text.null_count():
        return parsed
    text = text.str.strip_chars()
    truth = text.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Float64)
    return text.cast(pl.Float64, strict=False).fill_null(truth)


def _words(column: pl.Series, parsed: pl.Series) -> Ints:
    """The rows that hold something other than a number."""
    return (parsed.is_null() & column.is_not_null()).arg_true().to_numpy().astype(np.int64)


def _cells(column: pl.Series, rows: Ints) -> str:
    shown = ", ".join(f"{column[int(row)]!r} in row {row + 1}" for row in rows[:3])
    return shown + (f" and {count(len(rows) - 3, 'more cell')} like it" if len(rows) > 3 else "")
