"""The public holidays of a country or a region, and the days beside them, as labels."""

import re
from datetime import date, timedelta
from functools import cache
from typing import Any

import polars as pl

from ucurve.errors import InputError, listing
from ucurve.numerics.forks import check_polars

NO_HOLIDAY = "no holiday"

_MOVED = re.compile(r" \((observed|estimated)[^)]*\)$")


def _calendar(place: str, **settings: Any) -> Any:
    import holidays  # Slow to import.

    country, _, region = re.sub(r"[_/]", "-", place.strip()).partition("-")
    known = {code.upper(): regions for code, regions in holidays.list_supported_countries().items()}
    if (regions := known.get(country.upper())) is None:
        raise InputError(
            f"There are no holidays for {place!r}.",
            hint='Give a country\'s ISO code, and any region\'s after it: "US", "DE" or "GB-SCT".',
        )
    spelt = {name.upper(): name for name in regions}
    if region and region.upper() not in spelt:
        hint = f"Its regions are {listing(regions, most=60)}." if regions else "Leave it out."
        raise InputError(f"{country.upper()} has no region {region!r}.", hint=hint)
    return holidays.country_holidays(country.upper(), spelt.get(region.upper()), **settings)


@cache
def known_years(place: str) -> range:
    calendar = _calendar(place)
    return range(calendar.start_year, calendar.end_year + 1)


@cache
def _holidays(place: str, year: int) -> tuple[dict[date, str], frozenset[int]]:
    """A year's holidays, named in English where possible and never by locale; and the weekend."""
    plain = _calendar(place)
    language = "en_US" if "en_US" in plain.supported_languages else plain.default_language
    calendar = _calendar(place, years=year, language=language)
    names = {day: _MOVED.sub("", calendar.get_list(day)[0]) for day in list(calendar)}
    return names, frozenset(calendar.weekend)


@cache
def labelled_days(place: str, year: int) -> dict[date, str]:
    """A year's holidays and the days beside them. One at the weekend has a label of its own."""
    names: dict[date, str] = {}
    for near in (year - 1, year, year + 1):
        names |= _holidays(place, near)[0]
    labels: dict[date, str] = {}
    for shift, words in ((-1, "day before "), (1, "day after "), (0, "")):  # The last one counts.
        labels |= {day + timedelta(shift): words + name for day, name in names.items()}
    weekend = _holidays(place, year)[1]
    return {
        day: label + " (weekend)" * (day.weekday() in weekend)
        for day, label in labels.items()
        if day.year == year
    }


def holidays_of(dates: pl.Series, place: str) -> pl.Series:
    """Each date's label, on the dates' own clock."""
    check_polars()
    days, known, labels = dates.dt.date(), known_years(place), dict[date, str]()
    for year in days.dt.year().drop_nulls().unique().sort():
        if year not in known:
            raise InputError(
                f"The holidays of {place!r} are known from {known[0]} to {known[-1]}, and "
                f"{dates.name!r} has a date in {year}."
            )
        labels |= labelled_days(place, year)
    named = days.replace_strict(labels, default=NO_HOLIDAY, return_dtype=pl.String)
    return named.set(days.is_null(), None)
