"""Making a table of whatever the caller holds."""

import os
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ucurve.data.reading.cells import BLANKS, ERRORS, Cells, Contents
from ucurve.data.reading.dataset import Dataset, files_of, is_pattern
from ucurve.data.reading.files import read_file
from ucurve.data.reading.frames import as_array, as_cells, from_polars, named_columns
from ucurve.data.reading.options import Reading
from ucurve.data.reading.spelling import Spelling
from ucurve.data.reading.table import Table
from ucurve.errors import InputError
from ucurve.options import Data


def as_table(data: Data, reading: Reading = Reading()) -> Table:  # noqa: B008
    if isinstance(data, Table):
        return data
    if isinstance(data, str | PathLike):
        path = Path(data).expanduser()
        if is_pattern(path) or os.path.isdir(path):  # noqa: PTH112  (it never raises)
            return table_of(Dataset.open(files_of(path), reading).whole(), reading)
        return table_of(read_file(path, reading), reading)
    table = _from_array(data) if (columns := named_columns(data)) is None else Table(columns)
    table.spelling = Spelling(reading.decimal, reading.date_format)
    table.na_values = reading.na_values
    return table


def table_of(contents: Contents, reading: Reading) -> Table:
    typed = contents.typed_cells
    columns = {x.name: Cells(from_polars(x), typed.get(x.name)) for x in contents.frame}
    table = Table(columns, typed=contents.typed)

    def written() -> list[pl.Series]:
        """The start of the first columns that are all text."""
        texts = (cells.values for cells in columns.values() if cells.typed is None)
        starts = (text.head(1000).alias("") for text in texts if text.dtype == pl.String)
        return [text.filter(~text.is_in([*BLANKS, *ERRORS])) for text in islice(starts, 200)]

    table.spelling = Spelling(reading.decimal, reading.date_format, others=written)
    table.spelling.point_is_plain = contents.separator != ";"
    table.source_notes, table.na_values = list(contents.notes), reading.na_values
    return table


def paths_of(data: Data) -> tuple[Path, ...]:
    """The files that the data is read from."""
    if not isinstance(data, str | PathLike) or str(data) == "-":
        return ()
    return tuple(path.absolute() for path in files_of(data) or [Path(data).expanduser()])


def _from_array(data: Any) -> Table:
    array = as_array(data)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise InputError(
            f"Can't make a table of {type(data).__name__} with shape {array.shape}.",
            hint="Give a path, a pandas, Polars or Arrow table, or an array with a row a case.",
        )
    if array.dtype.kind in "biuf":
        return Table(matrix=np.ascontiguousarray(array, dtype=np.float64), named=False)
    return Table({f"x{j}": as_cells(x, f"x{j}") for j, x in enumerate(array.T)}, named=False)
