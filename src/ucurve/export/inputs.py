"""The yellow cells of a calculator. A part of a date is a formula of that date's cell."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ucurve.assess.records import Fit
from ucurve.data import calendar
from ucurve.data.reading.kinds import DATES

DAYS_TO_1970 = 25_569  # From a spreadsheet's day zero.
_USUAL_DAY = 19_723.0  # The first day of 2024.
_LOOK = {"bg_color": "#FFF2CC", "align": "right", "border": 1}


def _choose(position: str, names: Sequence[str]) -> str:
    return f"CHOOSE({position}," + ",".join(f'"{name}"' for name in names) + ")"


_PARTS = {
    "year": "YEAR({0})",
    "month": _choose("MONTH({0})", calendar.NAMES["month"]),
    "weekday": _choose("WEEKDAY({0},2)", calendar.NAMES["weekday"]),
    "day_of_year": "DATE(2000,MONTH({0}),DAY({0}))-DATE(1999,12,31)",
    "hour": "HOUR({0})",
}


class InputCells(dict[str, tuple[str, float]]):
    """Each input's address and encoded value, by name. They go down a sheet, below a ``row``."""

    def __init__(self, book: Any, sheet: Any, row: int, fit: Fit) -> None:
        self.book, self.sheet, self.row = book, sheet, row
        dates = {f.name: math.floor(f.mean) for f in fit.design.features if f.is_date}
        self._parts = {
            f"{part}({name})": (name, part, dates.get(name, _USUAL_DAY))
            for name, kind in fit.recipe.kinds.items()
            for part in calendar.PARTS
            if kind.holds == DATES and kind.time_zone in (None, "UTC")  # A sheet has no time zones.
        }
        sheet.write_row(row, 0, ["Input", "Value"], book.add_format({"bold": True}))

    def add(
        self, name: str, value: float, levels: Sequence[str] = (), *, is_date: bool = False
    ) -> bool:
        """Add an input at a first value, unless it is there. Returns whether it is typed in."""
        if name in self:
            return False
        if name in self._parts:
            self._add_part(name, levels, *self._parts[name])
            return False
        form = "@" if levels else "yyyy-mm-dd hh:mm" if is_date else "General"
        shown = levels[int(value)] if levels else value + DAYS_TO_1970 * is_date
        self.sheet.write(
            self._next(name, value), 1, shown, self.book.add_format(_LOOK | {"num_format": form})
        )
        return True

    def _add_part(self, name: str, levels: Sequence[str], date: str, part: str, day: float) -> None:
        self.add(date, day, is_date=True)
        cell, day = self[date]
        shown: Any = calendar.part_of_days(np.array([day]), None, part)[0].item()
        value = shown
        if part in calendar.NAMES:
            shown = calendar.NAMES[part][int(shown) - 1]
            value = levels.index(shown) if shown in levels else 0
        formula = f'=IF({cell}="","",{_PARTS[part].format(cell)})'
        self.sheet.write_formula(self._next(name, float(value)), 1, formula, None, shown)

    def _next(self, name: str, value: float) -> int:
        self.row += 1
        self.sheet.write(self.row, 0, name)
        self[name] = f"$B${self.row + 1}", value
        return self.row
