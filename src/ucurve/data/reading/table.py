"""One face for every kind of table: a file, a data frame, a mapping or an array."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import polars as pl

from ucurve.data.reading import values
from ucurve.data.reading.dataset import Dataset, files_of, is_pattern
from ucurve.data.reading.files import Contents, Reading, read_file
from ucurve.data.reading.spelling import Spelling, meaning
from ucurve.errors import InputError, Note, count, listing, suggest
from ucurve.numerics.arrays import Floats, Ints

Data: TypeAlias = Any
"""A path, a pandas, Polars or Arrow table, a mapping of columns, or an array."""


class Table:
    """Named columns. A numeric array stays one ``matrix``, so that it is never copied."""

    def __init__(
        self,
        columns: Sequence[pl.Series] = (),
        *,
        matrix: Floats | None = None,
        typed: bool = True,
        named: bool = True,
        spelling: Spelling | None = None,
    ) -> None:
        self._columns = list(columns)
        self._matrix = matrix
        self.typed = typed
        self.named = named
        self.notes: list[Note] = []
        self.source_rows: Ints | None = (
            None  # Its rows' positions, if it was drawn from a larger one.
        )
        self.spelling = spelling or Spelling()
        self._meant: dict[str, pl.Series] = {}
        if matrix is None:
            self.height = len(columns[0]) if columns else 0
            self._positions = {column.name: j for j, column in enumerate(columns)}
        else:
            self.height = len(matrix)
            self._positions = {f"x{j}": j for j in range(matrix.shape[1])}

    @property
    def names(self) -> list[str]:
        return list(self._positions)

    @property
    def is_matrix(self) -> bool:
        return self._matrix is not None

    def __contains__(self, name: str) -> bool:
        return name in self._positions

    def require(self, name: str, role: str) -> None:
        """Refuse a name that is no column's; ``role`` says what it was wanted for."""
        if name not in self:
            raise InputError(
                f"There is no column {name!r} {role}.", hint=suggest(name, self._positions)
            )

    def resolve(self, name: str, role: str) -> str:
        """A column's own name, from one that may differ in case or in the spaces around it."""
        name = self._alike(name) or name
        self.require(name, role)
        return name

    def _alike(self, name: str) -> str | None:
        if name in self:
            return name
        alike = [own for own in self._positions if folded(own) == folded(name)]
        return alike[0] if len(alike) == 1 else None

    def provide(self, names: Sequence[str]) -> None:
        """Make sure of the columns that a model needs. An array's are taken in their order."""
        if not self.named and len(names) == len(self._positions):
            self._positions = {name: j for j, name in enumerate(names)}
        wanted = set(names)
        for name in [name for name in names if name not in self][:100]:
            if (own := self._alike(name)) is not None and own not in wanted:
                self._positions[name] = self._positions.pop(own)
        if absent := [name for name in names if name not in self]:
            if not self.named:
                raise InputError(
                    f"The array has {count(len(self._positions), 'column')}, "
                    f"and the model takes {len(names)}: {listing(names)}."
                )
            spare = [name for name in self._positions if name not in wanted]
            raise InputError(
                f"The data lacks {count(len(absent), 'column')} that the model uses: "
                f"{listing(absent)}.",
                hint=f"Its other columns are {listing(spare)}." if spare else "",
            )

    def cells(self, name: str) -> pl.Series:
        """A column as it was given."""
        if self._matrix is None:
            return self._columns[self._positions[name]].alias(name)
        return pl.Series(name, self._matrix[:, self._positions[name]])

    def column(self, name: str) -> pl.Series:
        """A column as what it means: a file's text may be numbers, booleans or dates."""
        if (cells := self.cells(name)).dtype != pl.String:
            return cells
        if name not in self._meant:
            self._meant[name] = meaning(cells, self.spelling, typed=self.typed)
        return self._meant[name]

    def numbers(self, name: str) -> Floats:
        """A column that must hold numbers."""
        return values.numbers(self._meant.get(name, self.cells(name)), self.spelling)

    def is_numeric(self, name: str) -> bool:
        return self._matrix is not None or not values.is_text(self.column(name))

    def to_polars(self) -> pl.DataFrame:
        return pl.DataFrame([self.column(name) for name in self.names])

    def view(self, names: Sequence[str]) -> Floats | None:
        """These columns as a matrix, if the table is just that already."""
        return self._matrix if list(names) == self.names else None


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def as_table(data: Data, reading: Reading = Reading()) -> Table:  # noqa: B008
    """Read or wrap whatever the caller holds."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | PathLike):
        path = Path(data).expanduser()
        if is_pattern(path) or os.path.isdir(path):  # noqa: PTH112  (it never raises)
            return table_of(Dataset.open(files_of(path), reading).whole(), reading)
        return table_of(read_file(path, reading), reading)
    table = _wrap(data)
    table.spelling.decimal, table.spelling.date_format = reading.decimal, reading.date_format
    return table


def table_of(contents: Contents, reading: Reading) -> Table:
    frame, plain = contents.frame, contents.separator != ";"
    spelling = Spelling(reading.decimal, reading.date_format, point_is_plain=plain)
    spelling.others = lambda: frame.select(pl.col(pl.String)).get_columns()
    table = Table(frame.get_columns(), typed=contents.typed, spelling=spelling)
    table.notes = contents.notes
    return table


def stack(columns: Sequence[Floats], rows: int) -> Floats:
    """Columns as a matrix that is stored by row."""
    X = np.empty((rows, len(columns)))
    for left in range(0, len(columns), 64):  # A tile is turned over within the cache.
        for top in range(0, rows, 2000):
            tile = np.array([column[top : top + 2000] for column in columns[left : left + 64]])
            X[top : top + 2000, left : left + 64] = tile.T
    return X


def _wrap(data: Data) -> Table:
    if isinstance(data, Mapping):
        return _from_columns([as_column(cells, str(name)) for name, cells in data.items()])
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        names = dict.fromkeys(name for row in data for name in row)
        return as_table({name: [row.get(name) for row in data] for name in names})
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError("Two columns of the table have the same name.") from error
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return _from_columns([_from_series(column) for column in frame.iter_columns()])
    return _from_array(data)


def as_column(cells: Any, name: str) -> pl.Series:
    """A series, array or list as a named column."""
    series = nw.from_native(cells, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _from_series(series).alias(name)
    array = _array(cells)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name!r} must be one column of values, but has shape {array.shape}.")
    if array.dtype.kind in "biu":
        return pl.Series(name, array)
    if array.dtype.kind in "mM":
        return pl.Series(name, array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind == "f":
        return pl.Series(name, array.astype(np.float64, copy=False))
    return _from_objects(name, array.tolist())


def _array(cells: Any) -> np.ndarray:
    """An array that keeps numbers as numbers, even beside text."""
    try:
        if np.ma.isMaskedArray(cells):
            return np.where(cells.mask, np.array(None), cells.data)
        array = np.asarray(cells)
    except ValueError as error:
        raise InputError("The rows of the data differ in length.") from error
    if array.dtype.kind == "c":
        raise InputError("The data holds complex numbers.")
    return np.asarray(cells, dtype=object) if array.dtype.kind in "US" else array


def _from_objects(name: str, cells: list[Any]) -> pl.Series:
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    return pl.Series(name, cells, strict=False)


def _from_series(series: "nw.Series[Any]") -> pl.Series:
    name = str(series.name)
    if not series.implementation.is_pandas_like():
        return series.to_polars().alias(name)
    # Converting a pandas series whole needs PyArrow, which pandas users may not have.
    native = series.to_native()
    if isinstance(native.dtype, np.dtype) and native.dtype.kind != "O":
        return as_column(native.to_numpy(), name)
    column = _from_objects(name, native.to_numpy(dtype=object, na_value=None).tolist())
    return values.labels(column).cast(pl.Categorical) if native.dtype.name == "category" else column


def _from_columns(columns: list[pl.Series]) -> Table:
    if len(lengths := {len(column) for column in columns}) > 1:
        raise InputError(f"The columns differ in length: {listing(sorted(lengths))}.")
    return Table(columns)


def _from_array(data: Any) -> Table:
    array = _array(data)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise InputError(
            f"Can't make a table of {type(data).__name__} with shape {array.shape}.",
            hint="Give a path, a pandas, Polars or Arrow table, or an array with a row a case.",
        )
    if array.dtype.kind in "biuf":
        return Table(matrix=np.ascontiguousarray(array, dtype=np.float64), named=False)
    return Table([as_column(column, f"x{j}") for j, column in enumerate(array.T)], named=False)
