"""What a model remembers of its training columns, so that it reads new ones alike."""

from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

import numpy as np
import polars as pl

from ucurve.errors import InputError
from ucurve.numerics.forks import check_polars

NUMBERS, DATES, DURATIONS, LABELS = "numbers", "dates", "durations", "labels"
# Times of day that a model learnt as times on Excel's day zero.
EXCEL_TIMES = "excel times"
_LARGEST_FRACTION = 1.5


@dataclass(frozen=True)
class ColumnKind:
    """What a column ``holds``, and any ``unit`` of its text: a sign such as % or $, or h:mm.

    ``words`` are its levels that would otherwise be read as missing values, such as NA.
    """

    holds: str = NUMBERS
    unit: str = ""
    time_zone: str | None = None
    words: tuple[str, ...] = ()

    @classmethod
    def of(cls, column: pl.Series, unit: str) -> "ColumnKind":
        return cls(kind_of(column.dtype), unit, getattr(column.dtype, "time_zone", None))

    def conform(self, name: str, column: pl.Series, unit: str, size: float) -> pl.Series:
        """A new column on the terms of the training column, whose values reached this ``size``."""
        new = ColumnKind.of(column, unit)
        if self.holds == EXCEL_TIMES and column.dtype == pl.Time:
            return column.cast(pl.Duration("us")) + datetime(1899, 12, 31)
        if self.holds not in (NUMBERS, DATES, DURATIONS) or not _values_in(column):
            return column
        if new.holds != self.holds:
            raise _unlike(name, f"holds {new.holds}", f"held {self.holds}")
        if new.time_zone != self.time_zone:
            return self._in_time_zone(name, column, new.time_zone)
        if unit != self.unit and "%" in (unit, self.unit):
            largest = np.nanmax(np.abs(column.cast(pl.Float64).to_numpy()))
            # The side with no sign is in percent too, if it is too large for fractions.
            if largest and (size if unit == "%" else largest) <= _LARGEST_FRACTION:
                raise InputError(
                    f"The column {name!r} has percent signs {'here' if unit else 'in training'} "
                    "alone, so its other numbers could be fractions or percentages.",
                    hint="Write it as it was in training. 12% is read as 12, not as 0.12.",
                )
        elif self.unit and unit and unit != self.unit:
            raise _unlike(name, f"is written in {unit}", f"was in {self.unit}")
        return column

    def _in_time_zone(self, name: str, column: pl.Series, zone: str | None) -> pl.Series:
        if zone and self.time_zone:
            return column.cast(pl.Datetime("us", self.time_zone))
        check_polars()
        times = column.cast(pl.Datetime("us", zone))
        if not (times.dt.time() == time()).all():  # Plain days are the same on any clock.
            has = f"has the time zone {zone}" if zone else "has no time zone"
            had = f"had the time zone {self.time_zone}" if self.time_zone else "had no time zone"
            raise _unlike(name, has, had)
        return times.dt.replace_time_zone(self.time_zone, ambiguous="earliest", non_existent="null")


def _values_in(column: pl.Series) -> int:
    return (column.fill_nan(None) if column.dtype.is_float() else column).count()


def _unlike(name: str, now: str, then: str) -> InputError:
    return InputError(
        f"The column {name!r} {now}, and in training it {then}.", hint="Give it as it was then."
    )


def kind_of(dtype: Any) -> str:
    if dtype in (pl.Date, pl.Datetime):
        return DATES
    return DURATIONS if dtype.is_temporal() else NUMBERS
