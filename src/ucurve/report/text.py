"""Numbers, tables and paragraphs as plain text."""

import io
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl
from rich.console import Console
from rich.table import Table
from rich.text import Text

WIDTH = 96

# Control characters and the marks that reorder text would let a name take over the terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Summary(str):
    """Text that shows as itself at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def clean(text: str) -> str:
    """Users' text, with whatever a terminal would act on spelt out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def number(value: float | None, digits: int = 4) -> str:
    """A number to about so many significant digits, with an exponent only if huge or tiny."""
    if value is None or math.isnan(value):
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    if value == 0 or math.isinf(value):
        return f"{value + 0:g}"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    exponent = math.floor(math.log10(abs(float(f"{value:.{digits - 1}e}"))))
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}"


def brief(value: float | None, digits: int = 4) -> str:
    """A number to about so many significant digits, without trailing zeros."""
    return re.sub(r"(\.\d*[1-9])0+$|\.0+$", r"\1", number(value, digits))


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        clean(text), WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def sections(parts: Iterable[str]) -> Summary:
    return Summary("\n\n".join(part for part in parts if part))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned columns: numbers to the right, and text to the left."""
    rows = list(rows)
    grid = Table(box=None, pad_edge=False)
    for j, name in enumerate(header):
        words = any(isinstance(row[j], str) and not isinstance(row[j], Figure) for row in rows)
        grid.add_column(Text(clean(name)), justify="left" if words else "right", no_wrap=True)
    for row in rows:
        grid.add_row(*(Text(clean(c) if isinstance(c, str) else number(c)) for c in row))
    out = io.StringIO()
    Console(file=out, width=100_000, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())


class Figure(str):
    """A number that is already written, and still belongs to the right of its column."""


def frame(data: pl.DataFrame, most: int, whole: str) -> str:
    """The first rows of a frame. ``whole`` says where the rest is."""
    text = table(data.columns, data.head(most).iter_rows())
    return text if len(data) <= most else f"{text}\n... and {len(data) - most:,} more, in {whole}"


def for_spreadsheets(data: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""

    def quoted(text: pl.Series) -> pl.Series:
        risky = text.str.contains(r"^[=+\-@\t\r]") & text.cast(pl.Float64, strict=False).is_null()
        return ("'" + text).zip_with(risky.fill_null(False), text)

    names = quoted(pl.Series(data.columns, dtype=pl.String))
    texts = (pl.String, pl.Categorical, pl.Enum)
    columns = (
        quoted(column.cast(pl.String)) if column.dtype in texts else column for column in data
    )
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])
