"""A rating table as a workbook, with a calculator whose formulas read that table."""

import math
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import MISSING
from ucurve.export.inputs import DAYS_TO_1970, InputCells
from ucurve.export.page_sheet import write_page
from ucurve.export.table import rating_frame
from ucurve.models.page import Page
from ucurve.responses.links import CappedLog, Identity, Link, Log, Logit
from ucurve.summaries.rating import Banding, Rating

_TABLE, _BANDS = "Rating table", "Bands"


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


def workbook(fit: Fit, rating: Rating, link: Link) -> bytes:
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheets = [_sheet(book, name) for name in ("Calculator", _TABLE, _BANDS)]
        frame = rating_frame(rating, has_factors=not isinstance(link, Identity))
        _write_table(book, sheets[1], frame)
        points = xl_col_to_name(frame.columns.index("points"))
        _Calculator(book, sheets[0], sheets[2], fit, rating, link, points).write()
    return content.getvalue()


def _write_table(book: Any, sheet: Any, frame: pl.DataFrame) -> None:
    frame = frame.with_columns((pl.col("actual") / pl.col("expected")).alias("actual / expected"))
    sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True, "bottom": 1}))
    for k, cells in enumerate(frame.iter_rows(), start=1):
        finite = [None if isinstance(c, float) and not math.isfinite(c) else c for c in cells]
        sheet.write_row(k, 0, finite)
    fine, coarse = (book.add_format({"num_format": f}) for f in ("#,##0.0000", "#,##0.0"))
    for j, column in enumerate(frame):
        is_total = column.name in ("exposure", "actual", "expected")
        is_plain = column.dtype != pl.Float64 or column.name.startswith(("low", "high"))
        style = None if is_plain else coarse if is_total else fine
        sheet.set_column(j, j, 28 if column.dtype == pl.String else 16, style)
    sheet.freeze_panes(1, 1)


@dataclass
class _Calculator:
    """A sheet of inputs, with a line below for each table. ``points`` is the table's column."""

    book: Any
    sheet: Any
    bands: Any
    fit: Fit
    rating: Rating
    link: Link
    points: str

    def write(self) -> None:
        sheet, fit, tables = self.sheet, self.fit, self.rating.tables
        self.bold = self.book.add_format({"bold": True})
        sheet.set_column(0, 0, 34)
        sheet.set_column(1, 2, 20, self.book.add_format({"align": "right"}))
        sheet.write(0, 0, f"The {fit.method.label} model of {fit.recipe.target}", self.bold)
        error = error_in_words(self.rating, self.link, fit.recipe.target)
        sheet.write(1, 0, f"Change the yellow cells. {error}")
        inputs = self._inputs()
        first = 9 + len(inputs)
        sheet.write_row(first - 2, 0, ["Term", "Points", "Row of the table"], self.bold)
        sheet.write(first - 1, 0, "(base)")
        sheet.write_formula(first - 1, 1, f"='{_TABLE}'!{self.points}2", None, self.rating.base)
        start, column, eta = 3, 0, self.rating.base
        for row, table in enumerate(tables, start=first):
            steps, cell = [], 0
            for k, banding in enumerate(table.bands):
                address, value = inputs[banding.name]
                stride = math.prod(map(len, table.bands[k + 1 :]))
                steps.append(f"{stride}*({self._position(banding, address, column)})")
                cell += stride * int(banding.positions(np.array([value]))[0])
                column += 1
            sheet.write(row, 0, table.name)
            sheet.write_formula(row, 2, f"={start}+{'+'.join(steps)}", None, start + cell)
            formula = f"=INDEX('{_TABLE}'!{self.points}:{self.points},C{row + 1})"
            sheet.write_formula(row, 1, formula, None, table.points[cell])
            start, eta = start + len(table.points), eta + table.points[cell]
        self._result(f"SUM(B{first}:B{first + len(tables)})", eta, inputs)

    def _inputs(self) -> dict[str | None, tuple[str, float]]:
        """Each variable's cell, and its encoded value, which starts in its commonest band.

        An exposure or an offset is under None.
        """
        inputs, column = InputCells(self.book, self.sheet, 5, self.fit), 0
        for table in self.rating.tables:
            rows = table.totals[0].reshape([len(bands) for bands in table.bands])
            for k, banding in enumerate(table.bands):
                sizes = np.moveaxis(rows, k, 0).reshape(len(banding), -1).sum(axis=1)
                if not banding.levels:
                    value = _inside(banding, int(sizes[: len(banding.cuts) + 1].argmax()))
                    inputs.add(banding.name, value, is_date=banding.is_date)
                elif inputs.add(banding.name, float(sizes.argmax()), banding.levels):
                    choices = {"validate": "list", "source": f"={_range(column, len(banding))}"}
                    self.sheet.data_validation(inputs.row, 1, inputs.row, 1, choices)
                column += 1
        cells: dict[str | None, tuple[str, float]] = {name: inputs[name] for name in inputs}
        if (offset := self.fit.design.offset) is not None:
            name = "exposure" if offset.is_exposure else "offset"
            inputs.add(name := name + "'" * (name in inputs), float(offset.is_exposure))
            self.sheet.write(inputs.row, 2, " and ".join(offset.describe()), self.book.add_format())
            cells[None] = inputs[name]
        return cells

    def _position(self, banding: Banding, cell: str, column: int) -> str:
        """A formula for the band of a cell, from 0, or #N/A. Its cuts or levels go in a column."""
        shift = DAYS_TO_1970 * banding.is_date
        entries = banding.levels or [cut + shift for cut in banding.cuts]
        self.bands.write(0, column, banding.name, self.bold)
        self.bands.write_column(1, column, entries)
        self.bands.set_column(column, column, 16)
        among = _range(column, len(entries))
        if banding.levels:  # MATCH would ignore case, and take * and ? for wildcards.
            same = f'EXACT({among},IF({cell}="","{MISSING}",{cell}))'
            return f"IF(SUMPRODUCT(--{same})=1,SUMPRODUCT({same}*ROW({among}))-2,NA())"
        below = f"SUMPRODUCT(--({among}{'<' if banding.right else '<='}{cell}))" if entries else "0"
        gap = f'IF({cell}="",{len(banding) - 1},NA())' if banding.gaps else "NA()"
        return f"IF(ISNUMBER({cell}),{below},{gap})"

    def _result(self, total: str, eta: float, inputs: dict[str | None, tuple[str, float]]) -> None:
        link, offset = self.link, "0"
        if self.fit.design.offset is not None:
            cell = inputs[None][0]
            offset = f"LN({cell})" if self.fit.design.offset.is_exposure else cell
        if isinstance(link, CappedLog):  # The offset of a gaussian target is added last.
            formula = f"EXP(MIN({total},{link.ceiling!r}))+{offset}"
            value = link.inverse(np.array(eta))
        elif isinstance(link, Log):
            formula, value = f"EXP({total}+{offset})", link.inverse(np.array(eta))
        elif isinstance(link, Identity):
            formula, value = f"{total}+{offset}", np.array(eta)
        else:
            formula, value = f"1/(1+EXP(-{total}-{offset}))", Logit().inverse(np.array(eta))
        if getattr(self.fit.design.response, "is_floored", False):
            formula, value = f"MAX(0,{formula})", np.maximum(value, 0)
        entry = self.fit.design.response.shown.entries[link.outputs[0]]
        self.sheet.write(3, 0, f"Probability of {entry}" if entry else "Prediction", self.bold)
        self.sheet.write_formula(3, 1, f"={formula}", self.bold, float(value))


def _range(column: int, entries: int) -> str:
    letter = xl_col_to_name(column)
    return f"{_BANDS}!${letter}$2:${letter}${entries + 1}"


def _inside(banding: Banding, band: int) -> float:
    """A value in a band: its closed end, or just past the last cut."""
    cuts = banding.cuts
    if not cuts:
        return 0.0
    closed = band if banding.right else band - 1
    if 0 <= closed < len(cuts):
        return math.floor(cuts[closed]) if banding.is_date else cuts[closed]
    return math.floor(cuts[-1] + 1) if banding.right else math.ceil(cuts[0] - 1)
