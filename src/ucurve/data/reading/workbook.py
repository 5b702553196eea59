"""A workbook's table. Each cell keeps the type that the workbook gave it."""

import re
import zipfile
from datetime import date, datetime
from io import BytesIO
from typing import Any
from xml.etree import ElementTree

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ucurve.data.reading.cells import Cells, Contents, as_text
from ucurve.data.reading.layout import HEAD, Header, column_names, data_rows
from ucurve.data.reading.options import Reading
from ucurve.errors import InputError, Note, gathered, listing, suggest

Grid = list[list[Any]]

_ERROR_CELL = re.compile(
    rb'<c\b(?=[^>]*\bt="e")[^>]*\br="([A-Z]+)(\d+)"[^>]*(?<!/)>.*?<v>(.*?)<', re.S
)
# A formula with no value. One that gives empty text has the type str.
_NO_VALUE = re.compile(
    rb'<c\b(?![^>]*\bt="str")[^>]*\br="([A-Z]+)(\d+)"[^>]*>'
    rb"<f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>"
)


def read_workbook(content: bytes, reading: Reading) -> Contents:
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        name, notes = _choose_sheet(book, reading.sheet)
        is_ods = b"opendocument" in content[:100]  # Calamine can't give its merged cells.
        sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
    except CalamineError as error:
        raise InputError(f"it is no sound workbook ({str(error).splitlines()[0]}).") from error
    grid = sheet.to_python(skip_empty_area=False)
    xml = _xml_of(content, name)
    # Calamine reads an error such as #DIV/0! as an empty cell.
    for letters, row, word in _ERROR_CELL.findall(xml) if b't="e"' in xml else ():
        grid[int(row) - 1][_position(letters)] = word.decode()
    merged = _fill_merged(grid, sheet.merged_cell_ranges or [])
    head = [list(map(_name, row)) for row in grid[: HEAD + (reading.header_row or 0)]]
    header = Header.find(head, reading)
    body, notes = grid[header.rows :], header.notes + notes
    columns = [Cells.of([_value(row[j]) for row in body]) for j in range(len(header.names))]
    text = [as_text(column.values) for column in columns]
    kept = data_rows(text, header.names, notes, reading, ends=True)
    for letters, row in _NO_VALUE.findall(xml) if b"<f" in xml else ():
        i, j = int(row) - 1 - header.rows, _position(letters)
        if 0 <= i < len(kept) and kept[i] and j < len(header.names):
            raise InputError(
                f"the formula in {letters.decode()}{row.decode()} has never been worked out.",
                hint="Open the workbook in Excel or LibreOffice, and save it.",
            )
    columns = [cells.transformed(lambda column: column.filter(kept)) for cells in columns]
    names = column_names(header.names, [column.values for column in columns])
    filled = {names[j]: "" for row, j in merged if row > header.rows and j in names}
    notes += gathered("merged", "Cells are merged in {}. Each row gets their value.", filled)
    return Contents(
        pl.DataFrame([columns[j].values.alias(name) for j, name in names.items()]),
        separator="",
        notes=notes,
        typed_cells={n: typed for j, n in names.items() if (typed := columns[j].typed) is not None},
    )


def _choose_sheet(book: CalamineWorkbook, given: str | int | None) -> tuple[str, list[Note]]:
    """The sheet with the given name or number, or else the first visible one with a table."""
    sheets = book.sheet_names
    if given is not None:
        numbered = {str(k + 1): name for k, name in enumerate(sheets)}
        if (name := str(given) if str(given) in sheets else numbered.get(str(given))) is None:
            raise InputError(f"it has no sheet {given!r}.", hint=suggest(given, sheets))
        return name, []
    visible = [
        about.name
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    if len(visible) < 2:
        return (visible or sheets)[0], []
    sizes = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in visible}
    # A cover sheet holds a line or two of text, and no table.
    tables = [name for name, sheet in sizes.items() if sheet.width > 1 and sheet.height > 2]
    name = next(iter(tables), max(visible, key=lambda name: sizes[name].height))
    message = f"Read the sheet {name!r}; sheet= chooses from {listing(tables)}."
    return name, [Note("sheet", message)] if len(tables) > 1 else []


def _xml_of(content: bytes, sheet: str) -> bytes:
    """A sheet of an .xlsx file as it is stored; or of another kind of workbook, nothing."""
    if not zipfile.is_zipfile(BytesIO(content)):
        return b""
    with zipfile.ZipFile(BytesIO(content)) as archive:
        parts = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
        if not set(parts) <= set(archive.namelist()):
            return b""
        book, links = (ElementTree.fromstring(archive.read(part)) for part in parts)
        entry = next(tag for tag in book.iterfind(".//{*}sheet") if tag.get("name") == sheet)
        link = next(tag for tag in links if tag.get("Id") in entry.attrib.values())
        target = link.attrib["Target"]
        return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _position(letters: bytes) -> int:
    """A column's position from 0, from its letters."""
    return int(sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters)))) - 1


def _fill_merged(grid: Grid, ranges: list[Any]) -> list[tuple[int, int]]:
    """Copy each merged value down its rows. Returns the last cell of each that it filled."""
    ends = []
    for (top, left), (bottom, _) in ranges:
        rows = grid[top : bottom + 1]
        if len(rows) > 1 and left < len(rows[0]) and rows[0][left] != "":
            for row in rows[1:]:
                row[left] = rows[0][left]
            ends.append((bottom, left))
    return ends


def _name(cell: Any) -> str:
    """A cell as a header would show it."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _value(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip() or None
    return datetime(cell.year, cell.month, cell.day) if type(cell) is date else cell
