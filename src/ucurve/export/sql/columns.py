"""A database's columns as the numbers and labels that a model's features are made of."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from sqlglot import exp

from ucurve.data import calendar
from ucurve.data.encoding.features import Feature
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.holidays import NO_HOLIDAY, known_years, labelled_days
from ucurve.data.reading.cells import BLANKS
from ucurve.data.reading.kinds import DATES, DURATIONS, EXCEL_TIMES, ColumnKind
from ucurve.data.reading.options import EVERY_COLUMN
from ucurve.errors import InputError
from ucurve.export.sql.dialects import Dialect
from ucurve.export.sql.nodes import (
    NULL,
    Node,
    case,
    cast,
    is_in,
    is_null,
    name,
    number,
    over,
    text,
    times,
    total,
    whole,
)

SOURCE = "t"
_DAY = 86_400
_HOLIDAY_YEARS = range(1960, 2061)
_DAYS_BEFORE = (0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335)


@dataclass(frozen=True)
class Columns:
    """The table's columns, as a query reads them.

    ``features`` has those that are features as they stand. ``trimmed`` gathers the text that a
    first subquery must add to the table, by its alias, and ``holidays`` what a second one must add.
    """

    recipe: Recipe
    dialect: Dialect
    features: dict[str, Feature]
    trimmed: dict[str, Node] = field(default_factory=dict)
    holidays: dict[str, Node] = field(default_factory=dict)

    def raw(self, column: str) -> Node:
        # With its table, since SQLite takes an unknown name in quotes for text.
        return exp.Column(
            this=name(self.dialect.identifier(column)), table=exp.to_identifier(SOURCE)
        )

    def text(self, column: str) -> Node:
        return self.dialect.write(self.dialect.as_text, x=self.raw(column))

    def stripped(self, column: str) -> Node:
        """A column as text, without white space at its ends."""
        alias = f"ucurve_text_{self.recipe.predictors.index(column)}"
        self.trimmed[alias] = self.dialect.write(self.dialect.trimmed, s=self.text(column))
        return exp.column(alias)

    def number(self, column: str) -> Node:
        """A column as a float, or NULL for a gap. Dates and durations count days."""
        if self._holds(column) in (DATES, DURATIONS, EXCEL_TIMES):
            return self.days(column, self._holds(column), self._kind(column).time_zone)
        dialect, x, feature = self.dialect, self.raw(column), self.features.get(column)
        if dialect.name == "sqlite":  # There any column may hold text.
            x = case([(is_in(x, map(text, ["", *BLANKS])), NULL)], x)
        if feature is None or feature.levels or {feature.low, feature.high} <= {0, 1}:
            word = self.stripped(column)
            truths = [(text("true"), number(1)), (text("false"), number(0))]
            x = case(
                truths,
                cast(x if dialect.casts_booleans else word, "DOUBLE"),
                of=exp.Lower(this=word),
            )
        else:
            x = cast(x, "DOUBLE")
        gaps = [cast(text("NaN"), "DOUBLE")] if dialect.has_nan else []
        for code in self._codes(column):
            with suppress(ValueError):  # A code such as 99.9 is another number in single precision.
                gaps += map(number, dict.fromkeys([float(code), float(np.float32(code))]))
        for gap in gaps:
            x = exp.Nullif(this=x, expression=gap)
        return case([(exp.not_(exp.IsNan(this=x)), x)]) if dialect.name == "bigquery" else x

    def is_gap(self, column: str, levels: Sequence[str]) -> Node:
        """Whether a category's cell is empty, or a word or a code for a missing value."""
        known, x = {level.strip() for level in levels}, self.stripped(column)
        words = [word for word in ("", *BLANKS) if word not in known] + self._codes(column)
        words += [f"{code}.0" for code in self._codes(column) if code.lstrip("-").isdigit()]
        return exp.or_(exp.Is(this=x, expression=NULL), is_in(x, map(text, words)))

    def label(self, column: str, levels: Sequence[str]) -> Node:
        """A column as text, or NULL for a gap."""
        return case([(self.is_gap(column, levels), NULL)], self.stripped(column))

    def days(self, column: str, holds: str, zone: str | None) -> Node:
        """A column that holds dates or durations, in days."""
        dialect = self.dialect
        zoned = dialect.zoned_seconds or (dialect.seconds if zone == "UTC" else "")
        template = {DATES: zoned if zone else dialect.seconds, DURATIONS: dialect.duration}.get(
            holds
        )
        return over(cast(self._time(column, template), "DOUBLE"), number(_DAY))

    def part(self, column: str, part: str) -> Node:
        """A part of a date, on its own clock. Monday is 1, and days count as in a leap year."""
        if part == "day_of_year":
            starts = ((whole(k), whole(days)) for k, days in enumerate(_DAYS_BEFORE, start=1))
            return total([case(starts, of=self.part(column, "month")), self.part(column, "day")])
        dialect, zone = self.dialect, self._kind(column).time_zone
        zoned = dialect.zoned_clock or (dialect.clock if zone == "UTC" else "")
        is_date = self._holds(column) not in (DURATIONS, EXCEL_TIMES)
        clock = self._time(column, (zoned if zone else dialect.clock) if is_date else "")
        template = dialect.part.replace("UNIT", dialect.units.get(part, part.upper()))
        x = cast(dialect.write(template, x=clock), "INT")
        if part != "weekday":
            return x
        return case(((whole(k % 7 + dialect.sunday), whole(k)) for k in range(1, 8)), of=x)

    def part_label(self, column: str, part: str) -> Node:
        names = enumerate(calendar.NAMES[part], start=1)
        return case(((whole(k), text(label)) for k, label in names), of=self.part(column, part))

    def holiday(self, column: str, place: str) -> Node:
        """A date's holiday label, in the years that a query holds; NULL for a gap."""
        days = defaultdict(list)
        for year in _holiday_years(place):
            for day, label in labelled_days(place, year).items():
                days[label].append(whole(10_000 * year + 100 * day.month + day.day))
        units = {"year": 10_000, "month": 100, "day": 1}
        key = total(times(self.part(column, part), whole(size)) for part, size in units.items())
        alias = f"ucurve_day_{self.recipe.predictors.index(column)}"
        self.trimmed[alias] = key
        tests = [(is_in(exp.column(alias), keys), text(label)) for label, keys in days.items()]
        named = case([(is_null(exp.column(alias)), NULL), *tests], text(NO_HOLIDAY))
        alias = re.sub(r"\W", "_", f"{alias}_{place.lower()}")
        self.holidays[alias] = self.dialect.on_one_line(named)
        return exp.column(alias)

    def lacks_holidays(self, column: str, place: str) -> Node:
        years = _holiday_years(place)
        ends = {"low": whole(years[0]), "high": whole(years[-1])}
        return exp.Not(this=exp.Paren(this=exp.Between(this=self.part(column, "year"), **ends)))

    def _time(self, column: str, template: str | None) -> Node:
        """A template of a column of times, if the database has one for them."""
        x, zone = self.raw(column), self._kind(column).time_zone
        if not template:
            raise InputError(
                f"The dates or times in {column!r} can't be exported to {self.dialect.name}.",
                hint="duckdb, postgres and spark take dates, time zones and durations; mysql and "
                "sqlite take dates in UTC or with no zone. Or give the model numbers.",
            )
        if codes := self._codes(column):
            day = exp.Substring(this=self.text(column), start=whole(1), length=whole(10))
            x = case([(is_in(day, map(text, codes)), NULL)], x)
        return self.dialect.write(template, x=x, tz=text(zone or ""))

    def _kind(self, column: str) -> ColumnKind:
        return self.recipe.kinds.get(column, ColumnKind())

    def _holds(self, column: str) -> str:
        holds, feature = self._kind(column).holds, self.features.get(column)
        return DATES if feature and feature.is_date and holds != EXCEL_TIMES else holds

    def _codes(self, column: str) -> list[str]:
        codes = self.recipe.na_values
        return [*codes.get(EVERY_COLUMN, ()), *codes.get(column, ())]


def _holiday_years(place: str) -> range:
    known = known_years(place)
    return range(max(known.start, _HOLIDAY_YEARS.start), min(known.stop, _HOLIDAY_YEARS.stop))
