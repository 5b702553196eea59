"""A rating workbook's calculator. Its formulas search the table, so they follow any edits."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from xlsxwriter.utility import xl_col_to_name

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import MISSING
from ucurve.export.inputs import InputCells
from ucurve.export.table import SIDES
from ucurve.models.rating import OR, OTHER, Banding, Rating
from ucurve.responses.links import CappedLog, Identity, Link, Log, Logit

TABLE, LEVELS = "Rating table", "Levels"
# A hidden copy of the points, which tells whether they or the factor were changed.
WRITTEN = "points as written"
_SPARE_ROWS = 200


@dataclass
class Calculator:
    """A ``sheet`` of inputs, and a line for each term of the ``frame``, which is on another sheet.

    A third has the ``lists`` of levels to choose from.
    """

    book: Any
    sheet: Any
    lists: Any
    fit: Fit
    rating: Rating
    link: Link
    frame: pl.DataFrame

    def write(self, note: str) -> None:
        sheet, fit, tables = self.sheet, self.fit, self.rating.tables
        self.bold = self.book.add_format({"bold": True})
        sheet.set_column(0, 0, 34)
        sheet.set_column(1, 2, 20, self.book.add_format({"align": "right"}))
        sheet.write(0, 0, f"The {fit.method.label} model of {fit.recipe.target}", self.bold)
        sheet.write(1, 0, f"Change the yellow cells. {note}")
        inputs = self._inputs()
        first = 9 + len(inputs)
        sheet.write_row(first - 2, 0, ["Term", "Points", "Row of the table"], self.bold)
        self._line(first - 1, "(base)", [], 2, self.rating.base)
        start, eta = 3, self.rating.base
        for row, table in enumerate(tables, start=first):
            cells = [inputs[banding.name] for banding in table.bands]
            sides = list(zip(table.bands, SIDES, cells, strict=False))
            bands = [b.positions(np.array([x]), b.levels)[0] for b, _, (_, x) in sides]
            cell = int(np.ravel_multi_index(bands, table.shape))
            conditions = [self._holds(b, side, address, row) for b, side, (address, _) in sides]
            self._line(row, table.name, conditions, start + cell, table.points[cell])
            start, eta = start + len(table.points), eta + table.points[cell]
        self._result(f"SUM(B{first}:B{first + len(tables)})", eta, inputs)

    def _column(self, name: str) -> str:
        letter = xl_col_to_name(self.frame.columns.index(name))
        return f"'{TABLE}'!${letter}$1:${letter}${len(self.frame) + _SPARE_ROWS}"

    def _in_term(self, row: int) -> str:
        return f"EXACT({self._column('term')},$A${row + 1})"

    def _line(self, row: int, term: str, conditions: list[str], place: int, value: float) -> None:
        """A term's one row that applies, or #N/A; and its points, or 0 if it was deleted."""
        applies, at = "*".join(["1", self._in_term(row), *conditions]), f"C{row + 1}"
        search = (
            f"IF(SUMPRODUCT({applies})=1,SUMPRODUCT({applies}*ROW({self._column('term')})),NA())"
        )
        points = f"INDEX({self._column('points')},{at})"
        if WRITTEN in self.frame:
            factor, written = (f"INDEX({self._column(name)},{at})" for name in ("factor", WRITTEN))
            is_unchanged = (
                f"AND(ISNUMBER({points}),ISNUMBER({written}),ABS(LN({factor})-{written})<1E-11)"
            )
            points = f'IF({factor}="",{points},IF({is_unchanged},{points},LN({factor})))'
        self.sheet.write(row, 0, term)
        is_deleted = f"SUMPRODUCT(1*{self._in_term(row)})=0"
        self.sheet.write_formula(row, 2, f"=IF({is_deleted},0,{search})", None, place)
        self.sheet.write_formula(row, 1, f"=IF({at}=0,0,{points})", None, value)

    def _holds(self, banding: Banding, side: str, cell: str, row: int) -> str:
        """A formula for whether each row's band of one variable holds the value in a cell."""
        level, low, high = (self._column(name + side) for name in ("level", "low", "high"))

        def lists(label: str) -> str:  # MATCH would ignore case, and take * and ? for wildcards.
            if not banding.groups and any(OR in label for label in banding.levels):
                return f"EXACT({level},{label})"
            return f'ISNUMBER(FIND("{OR}"&{label}&"{OR}","{OR}"&{level}&"{OR}"))'

        if banding.levels:
            label = f'IF({cell}="","{MISSING}",{cell})'
            if OTHER in banding.levels:
                label = f'IF(SUMPRODUCT({self._in_term(row)}*{lists(label)})>0,{label},"{OTHER}")'
            return lists(label)
        above, below = ("<", ">=") if banding.right else ("<=", ">")
        within = f'(({low}="")+({low}{above}{cell})>0)*(({high}="")+({high}{below}{cell})>0)'
        of_gap = lists(f'"{MISSING}"')
        return f'(ISNUMBER({cell})*{within}*({level}<>"{MISSING}")+({cell}="")*{of_gap})'

    def _inputs(self) -> dict[str | None, tuple[str, float]]:
        """Each variable's cell, and its encoded value, which starts in its commonest band.

        An exposure or an offset is under None.
        """
        inputs, column = InputCells(self.book, self.sheet, 5, self.fit), 0
        for table in self.rating.tables:
            rows = np.nan_to_num(table.totals[0]).reshape(table.shape)
            for k, banding in enumerate(table.bands):
                sizes = np.moveaxis(rows, k, 0).reshape(len(banding), -1).sum(axis=1)
                if not banding.levels:
                    value = _inside(banding, int(sizes[: len(banding.cuts) + 1].argmax()))
                    inputs.add(banding.name, value, is_date=banding.is_date)
                    continue
                commonest = [*banding.band_of.values()].index(sizes.argmax())
                if inputs.add(banding.name, float(commonest), banding.levels):
                    self._offer(banding, inputs.row, column)
                    column += 1
        cells: dict[str | None, tuple[str, float]] = {name: inputs[name] for name in inputs}
        if (offset := self.fit.design.offset) is not None:
            name = "exposure" if offset.is_exposure else "offset"
            inputs.add(name := name + "'" * (name in inputs), float(offset.is_exposure))
            self.sheet.write(inputs.row, 2, " and ".join(offset.describe()), self.book.add_format())
            cells[None] = inputs[name]
        return cells

    def _offer(self, banding: Banding, row: int, column: int) -> None:
        """Let a row's input be chosen from a variable's levels, which go in a column."""
        self.lists.write(0, column, banding.name, self.bold)
        self.lists.write_column(1, column, banding.levels)
        self.lists.set_column(column, column, 16)
        letter = xl_col_to_name(column)
        source = f"={LEVELS}!${letter}$2:${letter}${len(banding.levels) + 1}"
        self.sheet.data_validation(row, 1, row, 1, {"validate": "list", "source": source})

    def _result(self, total: str, eta: float, inputs: dict[str | None, tuple[str, float]]) -> None:
        link, response, offset = self.link, self.fit.design.response, "0"
        if self.fit.design.offset is not None:
            cell = inputs[None][0]
            offset = f"LN({cell})" if self.fit.design.offset.is_exposure else cell
        if isinstance(link, Log):
            total = f"MIN({total},{link.ceiling!r})" if isinstance(link, CappedLog) else total
            is_last = response.is_least_squares  # The offset of a gaussian target is added last.
            formula = f"EXP({total})+{offset}" if is_last else f"EXP({total}+{offset})"
            value = link.inverse(np.array(eta))
        elif isinstance(link, Identity):
            formula, value = f"{total}+{offset}", np.array(eta)
        else:
            formula, value = f"1/(1+EXP(-{total}-{offset}))", Logit().inverse(np.array(eta))
        if getattr(response, "is_floored", False):
            formula, value = f"MAX(0,{formula})", np.maximum(value, 0)
        entry = response.shown.entries[link.outputs[0]]
        self.sheet.write(3, 0, f"Probability of {entry}" if entry else "Prediction", self.bold)
        self.sheet.write_formula(3, 1, f"={formula}", self.bold, float(value))


def _inside(banding: Banding, band: int) -> float:
    """A value in a band: its closed end, or just past the last cut."""
    cuts = banding.cuts
    if not cuts:
        return 0.0
    closed = band if banding.right else band - 1
    if 0 <= closed < len(cuts):
        return math.floor(cuts[closed]) if banding.is_date else cuts[closed]
    return math.floor(cuts[-1] + 1) if banding.right else math.ceil(cuts[0] - 1)
