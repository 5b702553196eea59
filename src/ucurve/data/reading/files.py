"""Reading one whole file as a table."""

import sys
from dataclasses import replace
from pathlib import Path

import polars as pl

from ucurve.data.reading.cells import Contents
from ucurve.data.reading.formats import check_exists, format_of, opened, reading_errors
from ucurve.data.reading.options import Reading
from ucurve.data.reading.text import text_file
from ucurve.errors import InputError
from ucurve.numerics.forks import check_polars


def read_file(path: Path, reading: Reading, row_names: bool = False) -> Contents:
    """Read delimited text, a workbook, Parquet or Arrow. The path "-" is standard input."""
    check_polars()
    if str(path) != "-":
        check_exists(path)
    with reading_errors(path):
        contents = _contents(path, reading)
    if contents.typed or row_names:
        return contents
    return replace(contents, frame=without_row_names(contents.frame))


def without_row_names(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame without a nameless first column that holds the row names of R or pandas."""
    if frame.width < 2 or frame.columns[0] not in ("column 1", "Unnamed: 0"):
        return frame
    first, *rest = frame.get_columns()
    return pl.DataFrame(rest) if first.count() and first.drop_nulls().is_unique().all() else frame


def _contents(path: Path, reading: Reading) -> Contents:
    if (kind := format_of(path)) == "text":
        with text_file(path, reading) as text:
            return next(text.batches(sys.maxsize))
    if kind not in ("Parquet", "Arrow", "workbook"):
        raise InputError(
            f"ucurve does not read {kind} files.",
            hint="Save the table as CSV, Parquet or a workbook; or, in Python, give a data frame.",
        )
    with opened(path) as file:
        content = file.read()
    if kind == "workbook":
        from ucurve.data.reading.workbook import read_workbook

        return read_workbook(content, reading)
    if kind == "Parquet":
        return Contents(pl.read_parquet(content), typed=True)
    is_stream = content.startswith(b"\xff\xff\xff\xff")  # Arrow's other layout, with no footer.
    return Contents((pl.read_ipc_stream if is_stream else pl.read_ipc)(content), typed=True)
