"""A rating table as a workbook, with a calculator whose formulas read that table."""

import math
from base64 import b64encode
from io import BytesIO
from typing import Any

import polars as pl
from xlsxwriter import Workbook

from ucurve.assess.records import Fit
from ucurve.export.calculator import LEVELS, TABLE, WRITTEN, Calculator
from ucurve.export.inputs import DAYS_TO_1970
from ucurve.export.page_sheet import write_page
from ucurve.export.table import MODEL_SHEET, SIDES, rating_frame
from ucurve.models.page import Page
from ucurve.models.rating import Rating
from ucurve.responses.links import Identity, Link, Log

_CELL_LENGTH = 30_000  # A cell holds at most 32,767 characters.


def error_in_words(rating: Rating, link: Link, target: str) -> str:
    if rating.error <= 1e-9 * max(abs(rating.base), 1):
        return "On the training rows, the table gives the model's own predictions."
    if isinstance(link, Identity):
        size = f"{rating.error:,.4g}" if rating.error < 1000 else f"{math.ceil(rating.error):,}"
        size = f"{size} in the units of {target}"
    else:
        what = "prediction" if isinstance(link, Log) else "odds"
        size = f"{100 * math.expm1(min(rating.error, 20)):.3g}% of the {what}"
    return f"Bands stand in for curves. On the training rows, that is off by at most {size}."


def _sheet(book: Any, name: str) -> Any:
    """A new sheet, in which ``write`` takes no text for a formula or a link."""
    sheet = book.add_worksheet(name)
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
    return sheet


def page_workbook(fit: Fit, page: Page) -> bytes:
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        write_page(book, _sheet(book, "Calculator"), fit, page)
    return content.getvalue()


def workbook(fit: Fit, rating: Rating, link: Link, model_file: bytes) -> bytes:
    """A rating's workbook. A hidden sheet has the table's model file, so that edits can load."""
    content, has_factors = BytesIO(), not isinstance(link, Identity)
    frame = rating_frame(rating, has_factors=has_factors)
    frame = frame.with_columns((pl.col("actual") / pl.col("expected")).alias("actual / expected"))
    frame = frame.with_columns([pl.col("points").alias(WRITTEN)] * has_factors)
    with Workbook(content, {"in_memory": True}) as book:
        sheets = [_sheet(book, name) for name in ("Calculator", TABLE, LEVELS, MODEL_SHEET)]
        _write_table(book, sheets[1], frame, rating)
        note = error_in_words(rating, link, fit.recipe.target)
        Calculator(book, sheets[0], sheets[2], fit, rating, link, frame).write(note)
        text = b64encode(model_file).decode()
        parts = (text[start : start + _CELL_LENGTH] for start in range(0, len(text), _CELL_LENGTH))
        sheets[3].write_column(0, 0, ["uc.load needs this sheet to tell what was edited.", *parts])
        sheets[3].hide()
    return content.getvalue()


def _write_table(book: Any, sheet: Any, frame: pl.DataFrame, rating: Rating) -> None:
    sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True, "bottom": 1}))
    as_date = book.add_format({"num_format": "yyyy-mm-dd hh:mm"})
    dated = {
        (table.name, end + side)
        for table in rating.tables
        for side, banding in zip(SIDES, table.bands, strict=False)
        for end in ("low", "high") * banding.is_date
    }
    for k, cells in enumerate(frame.iter_rows(), start=1):
        for j, (name, cell) in enumerate(zip(frame.columns, cells, strict=True)):
            if isinstance(cell, float) and not math.isfinite(cell):
                continue
            is_date = cell is not None and (cells[0], name) in dated
            sheet.write(k, j, *((cell + DAYS_TO_1970, as_date) if is_date else (cell,)))
    fine, coarse = (book.add_format({"num_format": f}) for f in ("#,##0.0000", "#,##0.0"))
    for j, column in enumerate(frame):
        is_total = column.name in ("exposure", "actual", "expected")
        is_plain = column.dtype != pl.Float64 or column.name.startswith(("low", "high"))
        style = None if is_plain else coarse if is_total else fine
        width = 28 if column.dtype == pl.String else 16
        sheet.set_column(j, j, width, style, {"hidden": column.name == WRITTEN})
    sheet.freeze_panes(1, 1)
