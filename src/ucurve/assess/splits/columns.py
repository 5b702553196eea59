"""The columns that say which rows go together: groups, times, strata and folds."""

import numpy as np
import polars as pl

from ucurve.assess.splits.plan import Labels
from ucurve.data.encoding.columns import side_column
from ucurve.data.reading import values
from ucurve.data.reading.frames import as_cells
from ucurve.data.reading.sources import as_table
from ucurve.data.reading.table import Table
from ucurve.errors import InputError, count
from ucurve.numerics.arrays import Floats, Ints, numbered
from ucurve.options import Column


def codes_of(table: Table, given: Column, role: str, rows: Ints) -> Ints | None:
    return None if given is None else groups_of(table, given, role, rows)


def groups_of(table: Table, given: Column, role: str, rows: Ints) -> Ints:
    """A number for the group or stratum of each of these rows."""
    # They are numbered as they first appear, so that their names do not decide the folds.
    column = _values(table, given, role, rows)
    column = (
        column if column.dtype.is_integer() else values.labels(column).rank("dense").cast(pl.Int64)
    )
    return numbered(column.to_numpy())


def times_of(table: Table, given: Column, rows: Ints) -> Floats | None:
    if given is None:
        return None
    times = values.numbers(column := _values(table, given, "time", rows))
    if not np.isfinite(times).all():
        raise InputError(f"A time in {column.name!r} is not finite.")
    return times


def _values(table: Table, given: Column, role: str, rows: Ints) -> pl.Series:
    """A column's values on these rows. It may be given for them alone."""
    if not isinstance(given, str) and len(as_cells(given, role).values) == len(rows) < table.height:
        table, given, rows = as_table({role: given}), role, np.arange(len(rows))
    source, name = side_column(table, given, role)
    column = source.quantities(name, as_dates=True) if role == "time" else source.cells(name)
    column = column.gather(rows)
    gaps = values.gaps(column)
    if gaps.any():
        raise InputError(
            f"The {role} is missing in {count(int(gaps.sum()), 'row')} of {column.name!r}, "
            f"first in row {rows[gaps.argmax()] + 1}.",
            hint=f"Every row needs a {role}.",
        )
    return column


def labels_of(table: Table, given: Column, role: str, rows: Ints) -> Labels:
    column = _values(table, given, role, rows)
    if column.dtype.is_integer():
        names, codes = np.unique(column.to_numpy(), return_inverse=True)
        return Labels(codes, list(map(str, names)))
    text = values.labels(column)
    levels = values.levels_of(text)
    return Labels(values.codes(text, levels).astype(np.int64), levels)
