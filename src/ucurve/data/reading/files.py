"""Files to Polars frames. Libraries decode and parse; this finds where the table is."""

import csv
import gzip
import io
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypedDict

import polars as pl

from ucurve.errors import InputError, Note, check_choice, check_whole, count, listing, suggest

# What people and programs write for "no value".
BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"]

_TOTALS = ["total", "totals", "grand total", "sum", "합계", "合计", "总计"]
_SEPARATORS = ",;\t|"
_HEAD = 50  # Rows in which to look for the header.


class ReadingOptions(TypedDict, total=False):
    """How to read a file, where it does not speak for itself."""

    sheet: str | int | None
    encoding: str | None
    separator: str | None
    header_row: int | None
    decimal: str | None
    date_format: str | None


@dataclass(frozen=True)
class Reading:
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_format: str | None = None

    @classmethod
    def of(cls, options: Any) -> "Reading":
        for name in options.keys() - (known := [f.name for f in fields(cls)]):
            raise TypeError(
                f"There is no argument {name!r}. {suggest(name, known, otherwise=' ')}".strip()
            )
        named = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "point": ".", "dot": "."}
        spelt = {
            name: named.get(options.get(name), options.get(name))
            for name in ("separator", "decimal")
        }
        reading = cls(**{**options, **spelt})
        if reading.decimal is not None:
            check_choice("decimal mark", reading.decimal, ".,")
        if reading.separator is not None and len(str(reading.separator).encode()) != 1:
            raise InputError(
                f"The separator must be one character, or tab, not {reading.separator!r}."
            )
        if reading.header_row is not None:
            check_whole("The header row", reading.header_row, 0, 100_000)
        return reading


@dataclass
class Contents:
    """A file's table. Unless it is ``typed``, what its text means is still to be decided."""

    frame: pl.DataFrame
    typed: bool = False
    separator: str = ","
    notes: list[Note] = field(default_factory=list)


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def check_exists(path: Path) -> None:
    """Refuse a path that is no file, naming a file beside it that it may be a slip for."""
    try:
        if path.is_dir():
            raise InputError(f"{str(path)!r} is a folder, not a file.")
        if path.exists():
            return
        beside = [file.name for file in path.parent.glob("*") if file.suffix == path.suffix]
    except OSError as error:
        raise InputError(f"Can't read {str(path)!r}: {error.strerror}.") from error
    raise InputError(
        f"There is no file {str(path)!r}.",
        hint=suggest(path.name, sorted(beside), otherwise="Check the path."),
    )


@contextmanager
def reading_errors(path: Path) -> Iterator[None]:
    """Say which file could not be read, and why."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Can't read {str(path)!r}: {error.message}", hint=error.hint) from error
    except (OSError, EOFError, zlib.error, csv.Error, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Can't read {str(path)!r}: {reason}.") from error


def read_file(path: Path, reading: Reading, row_names: bool = False) -> Contents:
    """Read Parquet, Excel or delimited text. The path "-" is standard input."""
    if str(path) != "-":
        check_exists(path)
    with reading_errors(path):
        content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        if path.suffix.lower() == ".gz":
            content = gzip.decompress(content)
        if is_parquet(path):
            return Contents(pl.read_parquet(content), typed=True)
        if is_workbook(path):
            found = _read_sheet(content, reading)
        else:
            with decoded(io.BytesIO(content), reading) as file:
                layout, body = TextLayout.find(file.read(), reading)
            notes = list(layout.notes)
            cells = tidy(layout.cells(body, layout.lines), layout.names, notes)
            found = Contents(cells, separator=layout.separator, notes=notes)
        return found if row_names else replace(found, frame=without_row_names(found.frame))


def without_row_names(frame: pl.DataFrame) -> pl.DataFrame:
    """A first column with no name holds the row names of R or pandas."""
    unnamed = frame.width > 1 and frame.columns[0] in ("column 1", "Unnamed: 0")
    return frame[:, 1:] if unnamed and frame[:, :1].is_unique().all() else frame


@contextmanager
def decoded(content: IO[bytes] | gzip.GzipFile, reading: Reading) -> Iterator[IO[str]]:
    try:
        file = io.TextIOWrapper(content, reading.encoding or "utf-8-sig")
    except LookupError:
        raise InputError(f"there is no encoding {reading.encoding!r}.") from None
    try:
        yield file
    except UnicodeError as error:
        raise InputError(
            f"it is not {reading.encoding or 'UTF-8'} text.",
            hint="Name its encoding, as in --encoding cp1252, cp949, gb18030 or utf-16.",
        ) from error


@dataclass(frozen=True)
class TextLayout:
    """Where the table is in a text: below so many ``lines``, in rows of at most ``width`` cells."""

    separator: str
    names: list[str]
    width: int
    lines: int
    notes: list[Note]

    @classmethod
    def find(cls, text: str, reading: Reading) -> tuple["TextLayout", str]:
        """From the start of a file or all of it. Also returns the text below the header."""
        if "\0" in text:
            raise InputError(
                "it is not plain text.", hint="If it is UTF-16, add --encoding utf-16-le."
            )
        text, most = text.removeprefix("\ufeff"), _HEAD + (reading.header_row or 0)
        start = "\n".join(text.split("\n", 4 * most)[: 4 * most])
        separator = reading.separator or _find_separator(start)
        reader = csv.reader(io.StringIO(start), delimiter=separator, skipinitialspace=True)
        head, lines = [], [0]
        for row in islice(reader, most):
            head.append([cell.strip() for cell in row])
            lines.append(reader.line_num)
        position, notes = _find_header(head, reading.header_row)
        width = max(map(len, head[max(position, 0) :]))
        names = head[position] if position >= 0 else [f"x{j}" for j in range(width)]
        if len(names) == width - 1 and all(
            len(row) in (0, width) and (not row or row[-1]) for row in head[position + 1 :]
        ):
            names = ["", *names]  # R's write.table gives its row names no header.
        above = lines[position + 1]
        return cls(separator, names, width, above, notes), "".join(text.split("\n", above)[above:])

    def cells(self, body: str, above: int) -> pl.DataFrame:
        """The text of each cell in some whole rows, which have so many lines ``above`` them."""
        separator, named = self.separator, len(self.names)
        schema = {str(j): pl.String for j in range(self.width)}
        # A first row of the full width lets later ones be short.
        padded = (separator.join(schema) + "\n" + body).encode()
        try:
            cells = pl.read_csv(padded, separator=separator, schema=schema)
        except pl.exceptions.PolarsError:
            raise _misshapen(body, above, separator, self.width) from None
        for j in range(named, self.width):
            if (cells[:, j].str.strip_chars().fill_null("") != "").any():
                raise _misshapen(body, above, separator, named)
        return cells[:, :named]


def _find_separator(start: str) -> str:
    """The one that gives the most lines one and the same number of fields, the header included."""

    def fit(separator: str) -> tuple[int, int]:
        rows = islice(csv.reader(io.StringIO(start), delimiter=separator), _HEAD)
        widths = [len(row) for row in rows if row] or [1]
        width, lines = Counter(widths).most_common(1)[0]
        return (
            (lines, width if separator == "," else 10**9)
            if width > 1 and max(widths[:10]) > 1
            else (0, 0)
        )

    best = max(_SEPARATORS, key=fit)
    # In a single column, a comma is a decimal one.
    lines = [line for line in start.splitlines() if line.strip()]
    return (
        ";"
        if best == ","
        and lines
        and "," not in lines[0]
        and fit(",")[1] == 2
        and all(line[-1].isdigit() for line in lines[1:])
        else best
    )


def _find_header(head: list[list[str]], given: int | None) -> tuple[int, list[Note]]:
    """The header's position among the first rows: the first that is nearly as full as any."""
    filled = [sum(map(bool, row)) for row in head]
    if not any(filled) or (given is not None and given > len(head)):
        raise InputError("it is empty." if given is None else f"it has no row {given}.")
    if given is not None:
        return given - 1, []
    width = max(filled)
    position = next(i for i, n in enumerate(filled) if n >= max(0.7 * (width - 1), min(width, 2)))
    names = pl.Series([name for name in head[position] if name])
    numbers = names.str.replace(",", ".").cast(pl.Float64, strict=False)
    if not numbers.null_count() and numbers.to_list() != list(range(len(names))):
        raise InputError(
            f"row {position + 1} should name the columns, but holds numbers.",
            hint="Give the header's row in --header-row, or 0 if there is none.",
        )
    above = sum(map(bool, filled[:position]))
    message = (
        f"Took row {position + 1} as the header, and skipped {count(above, 'line')} above it. "
        "--header-row overrides that."
    )
    return position, [Note("title", message)] * bool(above)


def _misshapen(text: str, above: int, separator: str, width: int) -> InputError:
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True)
    try:
        line = next((above + reader.line_num for row in reader if any(row[width:])), None)
        fault = (
            f"line {line} has more than the header's {count(width, 'field')}"
            if line
            else "its rows or quotes are uneven"
        )
    except csv.Error:
        fault = f"a quote is out of place, by line {above + reader.line_num}"
    return InputError(
        f"{fault}.",
        hint="Quote any cell that holds the separator, or set --separator or --header-row.",
    )


def _read_sheet(content: bytes, reading: Reading) -> Contents:
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        sheets = book.sheet_names
        if reading.sheet is None:
            # A cover sheet holds a line or two of text, and no table.
            tops = {name: book.load_sheet(name, header_row=None, n_rows=_HEAD) for name in sheets}
            used = [name for name, top in tops.items() if top.width > 1 and top.height > 2]
            sheet = next(iter(used), max(sheets, key=lambda name: tops[name].height))
        else:
            numbered = {str(k + 1): name for k, name in enumerate(sheets)} | {
                name: name for name in sheets
            }
            if (sheet := numbered.get(str(reading.sheet), "")) == "":
                raise InputError(
                    f"it has no sheet {reading.sheet!r}.", hint=suggest(reading.sheet, sheets)
                )
            used = []
        most = _HEAD + (reading.header_row or 0)
        top = book.load_sheet(
            sheet, header_row=None, skip_rows=0, n_rows=most, dtypes="string"
        ).to_polars()
        head = [[(cell or "").strip() for cell in row] for row in top.iter_rows()]
        position, notes = _find_header(head, reading.header_row)
        names = head[position] if position >= 0 else [f"x{j}" for j in range(top.width)]
        cells = book.load_sheet(
            sheet, header_row=None, skip_rows=position + 1, schema_sample_rows=None
        ).to_polars()
    except fastexcel.FastExcelError as error:
        raise InputError(f"it is no sound workbook ({str(error).splitlines()[0]}).") from error
    if len(used) > 1:
        notes.append(
            Note("sheet", f"Read the sheet {sheet!r}; --sheet chooses from {listing(used)}.")
        )
    return Contents(tidy(cells, names, notes), separator="", notes=notes)


def tidy(
    cells: pl.DataFrame, names: list[str], notes: list[Note], *, ends: bool = True
) -> pl.DataFrame:
    """Strip the text, and leave out empty rows and columns, and totals where the file ``ends``."""
    text = pl.col(pl.String).str.strip_chars().str.replace(r'^"(.*)"$', "${1}")
    cells = cells.with_columns(text.replace("", None))
    if cells.width > 1:
        cells = cells.filter(pl.any_horizontal(pl.all().is_not_null()))
    elif len(cells) and ends:
        # In one column an empty line is a missing value, but for the last ones.
        cells = cells[: int(cells.to_series().is_not_null().arg_true().max() or 0) + 1]  # type: ignore[arg-type]
    cells = cells.with_columns(pl.when(~pl.col(pl.String).is_in(BLANKS)).then(pl.col(pl.String)))
    columns = [(name, c) for name, c in zip(names, cells, strict=False) if name or c.count()]
    if len(cells) > 2 and columns and ends:
        label = columns[0][1].cast(pl.String).str.to_lowercase().str.strip_chars(":")
        if label[-1] in _TOTALS and (label == label[-1]).sum() == 1:
            notes.append(
                Note("total", f"Left out the last row, which is headed {columns[0][1][-1]!r}.")
            )
            columns = [(name, column[:-1]) for name, column in columns]
    labels = [name or f"column {j + 1}" for j, (name, _) in enumerate(columns)]
    if repeated := [name for name, times in Counter(labels).items() if times > 1]:
        raise InputError(
            f"it has more than one column named {listing(repeated)}.",
            hint="Give each column its own name.",
        )
    return pl.DataFrame(
        [column.alias(label) for label, (_, column) in zip(labels, columns, strict=True)]
    )
