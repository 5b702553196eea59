"""Tables and columns in memory: pandas, Polars, Arrow, NumPy and plain Python."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from ucurve.data.reading.cells import Cells, as_text, unusable
from ucurve.errors import InputError, Note, listing

# A pandas period's frequency: a unit of NumPy's, how many of them, and the start of period zero.
_PERIODS = {"Y-DEC": ("Y", 1, 0), "Q-DEC": ("M", 3, 0), "W-SUN": ("D", 7, -10), "min": ("m", 1, 0)}
_PERIODS |= {unit: (unit, 1, 0) for unit in "MDhs"}


def named_columns(data: Any) -> dict[str, Cells] | None:
    """The columns of anything that names them, and None for a plain array."""
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        names = dict.fromkeys(name for row in data for name in row)
        data = {name: [row.get(name) for row in data] for name in names}
    elif isinstance(data, np.ndarray | np.void) and data.dtype.names:
        data = {name: np.atleast_1d(data[name]) for name in data.dtype.names}
    if isinstance(data, Mapping):
        is_one_row = all(np.isscalar(v) or not hasattr(v, "__len__") for v in data.values())
        columns = [(name, [cells] if is_one_row else cells) for name, cells in data.items()]
    elif (frame := _frame(data)) is not None:
        columns = [(column.name, column.to_native()) for column in frame.iter_columns()]
    else:
        return None
    if twice := [name for name, n in Counter(str(name) for name, _ in columns).items() if n > 1]:
        raise InputError(f"Two columns of the table have the same name: {listing(twice)}.")
    by_name = {str(name): as_cells(cells, str(name)) for name, cells in columns}
    if len(lengths := {len(cells.values) for cells in by_name.values()}) > 1:
        raise InputError(f"The columns differ in length: {listing(sorted(lengths))}.")
    return by_name


def as_cells(cells: Any, name: str) -> Cells:
    """The cells of a series, an array or a list."""
    if isinstance(cells, pl.Series):
        return Cells(from_polars(cells))
    series = nw.from_native(cells, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _from_pandas(cells, name) if index_of(cells) is not None else _from_arrow(series)
    array = as_array(cells)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name!r} must be one column of values, but has shape {array.shape}.")
    if array.dtype.kind in "biu":
        return Cells(pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False)))
    if array.dtype.kind in "mM":
        return Cells(pl.Series(array.astype(f"{array.dtype.kind}8[us]")))
    if array.dtype.kind == "f":
        return Cells(pl.Series(array.astype(np.float64, copy=False)))
    return Cells.of(array.tolist())


def as_array(cells: Any) -> np.ndarray:
    """An array that keeps numbers as numbers, even beside text."""
    try:
        if np.ma.isMaskedArray(cells):
            return np.where(cells.mask, np.array(None), cells.data)
        array = np.asarray(cells)
    except ValueError as error:
        raise InputError("The rows of the data differ in length.") from error
    if array.dtype.kind == "c":
        raise InputError("The data holds complex numbers.")
    if array.dtype.kind == "S":
        return np.char.decode(array, errors="replace").astype(object)
    return np.asarray(cells, dtype=object) if array.dtype.kind == "U" else array


def from_polars(column: pl.Series) -> pl.Series:
    """A column with no extension type. Periods that pandas saved become their starts."""
    if not isinstance(dtype := column.dtype, pl.BaseExtension):
        return column
    stored = column.ext.storage()
    if dtype.ext_name() != "pandas.period":
        return stored
    if (frequency := json.loads(dtype.ext_metadata() or "{}").get("freq")) not in _PERIODS:
        return unusable(len(stored))
    unit, times, zero = _PERIODS[frequency]
    starts = (stored * times + zero).fill_null(np.iinfo(np.int64).min).to_numpy()
    return pl.Series(column.name, starts.view(f"M8[{unit}]").astype("M8[us]"))


def index_of(data: Any) -> Any:
    """The row labels of a pandas table or series."""
    is_pandas = nw.dependencies.is_pandas_like_dataframe, nw.dependencies.is_pandas_like_series
    return data.index if any(test(data) for test in is_pandas) else None


def check_indexes(data: Any, given: Mapping[str, Any]) -> list[Note]:
    """Refuse or note pandas' row labels that disagree, since rows are matched by position."""
    parts = {f"the column {k!r}": v for k, v in data.items()} if isinstance(data, Mapping) else {}
    parts = (parts or {"the data": data}) | {f"the {role}": part for role, part in given.items()}
    indexes = [(name, i) for name, part in parts.items() if (i := index_of(part)) is not None]
    notes = []
    for name, index in indexes[1:]:
        first, usual = indexes[0]
        if len(index) != len(usual) or index.equals(usual):
            continue
        fault = f"The index of {name} is not that of {first}."
        is_plain = any(list(labels) == list(range(len(labels))) for labels in (index, usual))
        if not is_plain or index.isin(usual).all():
            hint = "Put them in one order with .loc; or, to match by position, use .to_numpy()."
            raise InputError(fault, hint=hint)
        notes.append(Note("index", f"{fault} Their rows are matched by position."))
    return notes


def _frame(data: Any) -> "nw.DataFrame[Any] | None":
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError("Two columns of the table have the same name.") from error
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    is_arrow = hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema")
    if is_arrow and not isinstance(frame, nw.DataFrame):
        return nw.from_native(pl.DataFrame(data))
    return frame if isinstance(frame, nw.DataFrame) else None


def _from_arrow(series: "nw.Series[Any]") -> Cells:
    native, column = series.to_native(), from_polars(series.to_polars())
    if getattr(native.type, "ordered", False) and column.dtype == pl.Categorical:
        levels = native.combine_chunks().dictionary.to_pylist()
        return Cells(column.cast(pl.String).cast(pl.Enum(levels)))
    return Cells(column)


def _from_pandas(series: Any, name: str) -> Cells:
    """The cells of a pandas series, without PyArrow, which pandas users may not have."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return as_cells(series.to_numpy(), name)
    if series.dtype.name != "category":
        return Cells.of(series.to_numpy(dtype=object, na_value=None).tolist())
    levels = _from_pandas(series.cat.categories.to_series(), name).values
    codes = pl.Series(series.cat.codes.to_numpy()).cast(pl.UInt32, strict=False)
    text = as_text(levels)
    declared = text.cast(pl.Enum(list(dict.fromkeys(text.to_list())))).gather(codes)
    return Cells(
        declared,
        None if levels.dtype in (pl.String, pl.Null) else levels.gather(codes),
        not series.cat.ordered,
    )
