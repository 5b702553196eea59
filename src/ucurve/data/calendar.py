"""The parts of a date: its weekday, its month and so on."""

import polars as pl

from ucurve.numerics.arrays import Floats
from ucurve.numerics.forks import check_polars

PARTS = ("year", "month", "weekday", "day_of_year", "hour")
NAMES = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}
RANGES = {"day_of_year": (1.0, 366.0), "hour": (0.0, 23.0)}


def part_of(dates: pl.Series, part: str) -> Floats:
    """A part of each date, as a number, on the dates' own clock. Monday and January are 1.

    Days of the year count as in a leap year, so that a holiday always has the same number.
    """
    check_polars()
    clock = (dates.cast(pl.Datetime) if dates.dtype == pl.Date else dates).dt
    if part == "day_of_year":
        numbers = clock.ordinal_day() + ((clock.month() > 2) & ~clock.is_leap_year())
    else:
        numbers = getattr(clock, part)()
    return numbers.cast(pl.Float64).to_numpy()


def part_of_days(days: Floats, time_zone: str | None, part: str) -> Floats:
    """A part of each date, as a number, from dates that are counted in days from 1970."""
    check_polars()
    milliseconds = pl.Series(days * 86_400e3).round().cast(pl.Int64, strict=False)
    return part_of(milliseconds.cast(pl.Datetime("ms", time_zone)), part)
