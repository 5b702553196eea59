"""What a model remembers of its training columns, so that it reads new ones alike."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from ucurve.errors import InputError
from ucurve.numerics.forks import check_polars

NUMBERS, DATES, DURATIONS, LABELS = "numbers", "dates", "durations", "labels"
# Format 1 kept no kinds, and read a workbook's times of day as times on Excel's day zero.
UNKNOWN, EXCEL_TIMES = "unknown", "excel times"


@dataclass(frozen=True)
class ColumnKind:
    """What a column ``holds``, and any ``unit``: the percent or currency sign of its text.

    ``words`` are its levels that would otherwise be read as missing values, such as NA.
    """

    holds: str = NUMBERS
    unit: str = ""
    time_zone: str | None = None
    words: tuple[str, ...] = ()

    @classmethod
    def of(cls, column: pl.Series, unit: str) -> "ColumnKind":
        return cls(kind_of(column.dtype), unit, getattr(column.dtype, "time_zone", None))

    def conform(self, name: str, column: pl.Series, unit: str) -> tuple[pl.Series, str]:
        """A new column on the training column's terms, and in words what may still differ."""
        new = ColumnKind.of(column, unit)
        if self.holds == EXCEL_TIMES and column.dtype == pl.Time:
            return column.cast(pl.Duration("us")) + datetime(1899, 12, 31), ""
        if self.holds not in (NUMBERS, DATES, DURATIONS) or not column.count():
            return column, ""
        if new.holds == NUMBERS != self.holds:
            since = " since 1970" if self.holds == DATES else ""
            return column, f"it held {self.holds}, and these numbers are taken as days{since}"
        if new.holds != self.holds:
            raise InputError(
                f"The column {name!r} holds {new.holds}, and in training it held {self.holds}.",
                hint="Give it as it was then.",
            )
        if new.time_zone != self.time_zone:
            return self._in_time_zone(column, new.time_zone)
        if unit != self.unit and "%" in (unit, self.unit):
            where = "here" if unit == "%" else "in training"
            return column, f"only {where} is it written in percent, and 12% is read as 12, not 0.12"
        return (
            column,
            f"it was in {self.unit}, and is in {unit}"
            if self.unit and unit and self.unit != unit
            else "",
        )

    def _in_time_zone(self, column: pl.Series, zone: str | None) -> tuple[pl.Series, str]:
        if zone and self.time_zone:
            return column.cast(pl.Datetime("us", self.time_zone)), ""
        check_polars()
        clock = column.cast(pl.Datetime("us", zone)).dt
        if zone:
            return clock.replace_time_zone(None), f"it had no time zone, so {zone} is ignored"
        found = clock.replace_time_zone(self.time_zone, ambiguous="earliest", non_existent="null")
        return found, f"it has no time zone, so its times are taken to be in {self.time_zone}"


def kind_of(dtype: Any) -> str:
    if dtype in (pl.Date, pl.Datetime):
        return DATES
    return DURATIONS if dtype.is_temporal() else NUMBERS
