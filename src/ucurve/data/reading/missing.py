"""Which cells are missing values."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import polars as pl

from ucurve.data.reading.cells import BLANKS, Cells, as_text
from ucurve.numerics.arrays import Flags

_CODE = r"^[A-Z]{2,5}$"


def is_among(text: pl.Series, words: Collection[str]) -> Flags:
    """Whether each cell is one of the words, by a cast, which needs none of Polars' threads."""
    known = pl.Enum(list(dict.fromkeys(words)))
    return text.cast(pl.String).cast(known, strict=False).is_not_null().to_numpy()


def blank_words(text: pl.Series) -> tuple[str, ...]:
    """The usual spellings of a missing value that a column has."""
    blanks = text.cast(pl.String).cast(pl.Enum(BLANKS), strict=False)
    return tuple(blanks.drop_nulls().unique().sort().to_list()) if blanks.count() else ()


def has_na_level(text: pl.Series) -> bool:
    """Whether NA stands among codes in capitals, as those of regions and countries are."""
    if not is_among(text, ["NA"]).any():
        return False
    others = text.filter(~is_among(text, [*BLANKS, "YES", "NO", "TRUE", "FALSE"])).drop_nulls()
    return others.str.contains(_CODE).sum() > 0.9 * len(others)


def is_coded(cells: Cells, codes: Collection[str]) -> Flags:
    """Whether each cell is one of the caller's codes, as text or as a number."""
    column, numbers = cells.values, []
    for code in codes:
        with suppress(ValueError):
            numbers.append(float(code))
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return np.zeros(len(column), dtype=np.bool_)
    if column.dtype.is_temporal():
        days = column.cast(pl.Date) if column.dtype == pl.Datetime else column
        return is_among(as_text(days), codes)
    if column.dtype.is_numeric():
        # A code such as 99.9 is another number in single precision.
        numbers += np.array(numbers, dtype=np.float32).tolist()
        return np.isin(column.cast(pl.Float64).to_numpy(), numbers)
    plain = as_text(column).cast(pl.Float64, strict=False).to_numpy()
    return is_among(as_text(column), codes) | np.isin(plain, numbers)
