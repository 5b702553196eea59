"""The rows of a rating table, from a frame, a text file or a workbook, each with its place."""

import math
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ucurve.data.reading.files import read_file
from ucurve.data.reading.formats import check_exists, format_of
from ucurve.data.reading.options import Reading
from ucurve.data.reading.sources import as_table
from ucurve.errors import InputError
from ucurve.export.table import MODEL_SHEET
from ucurve.options import Data

_ALIASES = {"variable": "term", "band": "level", "relativity": "factor"}
_LAYOUT = (
    "A rating table has the columns term, level, and factor or points, and a row whose term is "
    "(base). In a command, the model comes before the rows."
)


@dataclass(frozen=True)
class SheetRow:
    """A row's cells that are not blank, by their columns. Text may have a decimal ``comma``."""

    place: str
    cells: dict[str, Any]
    comma: bool = False

    def fault(self, message: str, hint: str = "") -> InputError:
        return InputError(f"{self.place[0].upper()}{self.place[1:]}: {message}", hint=hint)

    def text(self, column: str) -> str:
        cell = self.cells.get(column, "")
        is_whole = isinstance(cell, float) and cell.is_integer()
        return str(int(cell) if is_whole else str(cell).lower() if isinstance(cell, bool) else cell)

    def number(self, column: str) -> float | None:
        """A cell as a number, or a date as days from 1970."""
        if (cell := self.cells.get(column)) is None:
            return None
        if isinstance(cell, date):
            return float(np.datetime64(cell, "m").astype(np.int64) / 1440)
        try:
            if not isinstance(cell, bool):
                return float(
                    cell.replace(",", ".") if self.comma and isinstance(cell, str) else cell
                )
        except (TypeError, ValueError):
            pass
        raise self.fault(f"the {column} {cell!r} is not a number.")


def sheet_rows(table: Data) -> list[SheetRow]:
    """A table's rows. One whose term is blank has that of the row above."""
    rows, term = list[SheetRow](), None
    for row in _rows(table):
        if any(
            key.startswith(("level", "low", "high")) or key in ("points", "factor")
            for key in row.cells
        ):
            if (term := row.cells.setdefault("term", term)) is None:
                raise row.fault("it has no term.")
            rows.append(row)
    if not rows:
        raise InputError("The rating table has no rows with a level, a factor or points.", _LAYOUT)
    return rows


def _rows(table: Data) -> Iterator[SheetRow]:
    if not isinstance(table, str | PathLike):
        frame = as_table(table)
        columns = [frame.given(name).values.to_list() for name in frame.names]
        yield from _below(frame.names, list(zip(*columns, strict=True)), "row {} of the table", 1)
        return
    check_exists(path := Path(table).expanduser())
    if format_of(path) == "workbook":
        yield from _of_workbook(path)
        return
    contents = read_file(path, Reading())
    place = f"{path.name!r}, row {{}} below the header"
    comma = contents.separator not in (",", "")
    yield from _below(contents.frame.columns, contents.frame.iter_rows(), place, 1, comma=comma)


def embedded_model(path: Path) -> bytes | None:
    """The model file that a workbook holds, if ucurve wrote it."""
    if format_of(path) != "workbook" or MODEL_SHEET not in (book := _book(path)).sheet_names:
        return None
    text = "".join(str(row[0]) for row in _grid(book, MODEL_SHEET)[1:])
    try:
        return b64decode(text)
    except ValueError as error:
        raise InputError(f"The sheet {MODEL_SHEET!r} of {path.name!r} is damaged.") from error


def _book(path: Path) -> Any:
    from python_calamine import CalamineError, CalamineWorkbook

    check_exists(path)
    try:
        return CalamineWorkbook.from_path(path)
    except (CalamineError, OSError) as error:
        raise InputError(f"Can't read {str(path)!r} as a workbook: {error}.") from error


def _grid(book: Any, name: str) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return list(sheet.to_python(skip_empty_area=False))


def _of_workbook(path: Path) -> Iterator[SheetRow]:
    book = _book(path)
    for name in book.sheet_names:
        grid = _grid(book, name)
        for k, cells in enumerate(grid[:50]):
            if _is_header(cells):
                return _below(cells, grid[k + 1 :], f"sheet {name!r}, row {{}}", k + 2)
    raise InputError(f"No sheet of {path.name!r} holds a rating table.", hint=_LAYOUT)


def _names(header: Sequence[Any]) -> list[str]:
    return [_ALIASES.get(name := str(cell).strip().lower(), name) for cell in header]


def _is_header(cells: Sequence[Any]) -> bool:
    names = set(_names(cells))
    return "term" in names and bool(
        names & {"level", "low", "high"} and names & {"points", "factor"}
    )


def _below(
    header: Sequence[Any],
    rows: Iterable[Sequence[Any]],
    place: str,
    first: int,
    *,
    comma: bool = False,
) -> Iterator[SheetRow]:
    if not _is_header(header):
        raise InputError("That table is no model or rating table.", hint=_LAYOUT)
    for number, cells in enumerate(rows, start=first):
        stripped = (cell.strip() if isinstance(cell, str) else cell for cell in cells)
        filled = {
            name: cell
            for name, cell in zip(_names(header), stripped, strict=True)
            if cell not in (None, "") and not (isinstance(cell, float) and math.isnan(cell))
        }
        yield SheetRow(place.replace("{}", str(number)), filled, comma)
