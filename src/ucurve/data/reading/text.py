"""Reading delimited text as columns of text, a batch of rows at a time."""

import csv
import io
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, tee
from pathlib import Path
from typing import IO, Any

import polars as pl

from ucurve.data.reading.cells import Contents
from ucurve.data.reading.formats import opened
from ucurve.data.reading.layout import HEAD, Header, column_names, data_rows, numbers_in
from ucurve.data.reading.options import Reading
from ucurve.errors import InputError, count

_SEPARATORS = ",;\t|"
_CHUNK = 50_000  # Cells that are held as Python strings at a time.
_PARSING = threading.Lock()
_ADVICE = "Quote any cell that holds the separator, or set separator= or header_row=."


@contextmanager
def text_file(path: Path, reading: Reading) -> Iterator["TextFile"]:
    with opened(path) as content:
        try:
            file = io.TextIOWrapper(content, reading.encoding or "utf-8-sig")
        except LookupError:
            raise InputError(f"there is no encoding {reading.encoding!r}.") from None
        try:
            with _any_length():
                text = TextFile(file, reading)
            yield text
        except UnicodeError as error:
            raise InputError(
                f"it is not {reading.encoding or 'UTF-8'} text.",
                hint='Name its encoding, as in encoding="cp1252", cp949, gb18030 or utf-16.',
            ) from error


class TextFile:
    """Delimited text, with counts of the ``characters`` and ``rows`` read below its header."""

    def __init__(self, file: IO[str], reading: Reading) -> None:
        most, self.reading = HEAD + (reading.header_row or 0), reading
        start = [file.readline().removeprefix("\ufeff"), *islice(file, 4 * most)]
        if any("\0" in line for line in start):
            hint = 'If it is UTF-16, add encoding="utf-16-le".'
            raise InputError("it is not plain text.", hint=hint)
        self.separator = reading.separator or _find_separator(start)
        reader, head, lines = _parser(start, self.separator), [], [0]
        for row in islice(reader, most):
            head.append([cell.strip() for cell in row])
            lines.append(reader.line_num)
        header = Header.find(head, reading)
        self.names, self._notes = _with_row_names(header.names, head[header.rows :]), header.notes
        self._line, self.characters, self.rows = lines[header.rows], 0, 0
        body, self._lines = tee(chain(start[self._line :], file))
        self._reader = _parser(body, self.separator)

    def batches(self, cells: int) -> Iterator[Contents]:
        """Batches of about so many cells. The last is up to twice that, to hold all the footer."""
        size = max(cells // len(self.names), 1)
        read = _any_length()(self._read)
        batch = read(size)
        while len(following := read(size)) >= size * len(self.names):
            yield self._contents(batch, ends=False)
            batch = following
        yield self._contents(batch.append(following), ends=True)

    def _contents(self, cells: pl.Series, *, ends: bool) -> Contents:
        notes, self._notes = self._notes, []
        width, cells = len(self.names), cells.str.strip_chars().replace("", None).rechunk()
        columns = [cells.gather_every(width, j) for j in range(width)]
        kept = data_rows(columns, self.names, notes, self.reading, ends=ends)
        columns = columns if kept.all() else [column.filter(kept) for column in columns]
        named = [columns[j].alias(name) for j, name in column_names(self.names, columns).items()]
        return Contents(pl.DataFrame(named), separator=self.separator, notes=notes)

    def _read(self, most: int) -> pl.Series:
        """The cells of so many rows, or of all that are left, row after row."""
        width, cells = len(self.names), pl.Series(dtype=pl.String)
        while (left := most - len(cells) // width) > 0:
            before = self._reader.line_num
            if not (rows := list(islice(self._reader, min(left, _CHUNK // width + 1)))):
                break
            lines = list(islice(self._lines, self._reader.line_num - before))
            if len(lines) > len(rows):
                self._check_quotes(lines)
            if any(len(row) != width for row in rows):
                rows = list(self._evened(lines))
            self._line, self.rows = self._line + len(lines), self.rows + len(rows)
            self.characters += sum(map(len, lines))
            cells.append(pl.Series(list(chain.from_iterable(rows)), dtype=pl.String))
        return cells

    def _evened(self, lines: list[str]) -> Iterator[list[str]]:
        """Rows as wide as the header. An empty line is no row, unless there is one column."""
        reader, width = _parser(lines, self.separator), len(self.names)
        for row in reader:
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"line {self._line + reader.line_num} has more than the header's "
                    f"{count(width, 'field')}.",
                    hint=_ADVICE,
                )
            if width == 1 or len(row) > 1 or "".join(row).strip():
                yield row[:width] + [""] * (width - len(row))

    def _check_quotes(self, lines: list[str]) -> None:
        """Refuse a quote that was never closed, but allow a cell that runs over several lines."""
        reader, line = _parser(lines, self.separator), 0
        for _ in reader:
            if reader.line_num > line + 1:
                joined = lines[line : reader.line_num]
                try:
                    next(_parser(joined, self.separator, strict=True))
                except csv.Error:
                    fault = f"a quote is out of place in line {self._line + line + 1}."
                    raise InputError(fault, hint=_ADVICE) from None
                if self._look_like_rows(joined):
                    span = f"{self._line + line + 1:,} to {self._line + reader.line_num:,}"
                    raise InputError(
                        f"a quote joins lines {span} into one row, though each looks like a row.",
                        hint='Double a quote that is part of the text, as in "24"" screen".',
                    )
            line = reader.line_num

    def _look_like_rows(self, lines: list[str]) -> bool:
        """Whether lines are as wide as the header, and are many or have numbers in one place."""
        rows = [line.split(self.separator) for line in lines if line.strip()]
        if len(self.names) < 2 or any(len(row) != len(self.names) for row in rows):
            return False
        first, last = (numbers_in([cell.strip() for cell in rows[k]]) for k in (0, -1))
        return bool(first & last) or len(rows) * (len(self.names) - 1) >= 6


@contextmanager
def _any_length() -> Iterator[None]:
    """Lift the limit on a cell's length. It is the whole process's, so it is put back."""
    with _PARSING:
        before = csv.field_size_limit(2**31 - 1)
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _parser(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict)


def _with_row_names(names: list[str], below: list[list[str]]) -> list[str]:
    """The names, after a blank one for any row names, to which R's write.table gives no header."""
    longer = [len(row) == len(names) + 1 and bool(row[-1]) for row in below if row]
    return ["", *names] if longer and all(longer) else names or [""]


def _find_separator(start: list[str]) -> str:
    """The separator that gives the most lines the same number of fields, the header included."""

    def fit(separator: str) -> tuple[int, int]:
        widths = [len(row) for row in islice(_parser(start, separator), HEAD) if row] or [1]
        width, lines = Counter(widths).most_common(1)[0]
        if width == 1 or max(widths[:10]) == 1:
            return 0, 0
        return lines, width if separator == "," else 10**9

    best, lines = max(_SEPARATORS, key=fit), [line.strip() for line in start if line.strip()]
    # In a single column, a comma is a decimal one.
    single = best == "," and fit(",")[1] == 2 and "," not in lines[0]
    return ";" if single and all(line[-1].isdigit() for line in lines[1:]) else best
