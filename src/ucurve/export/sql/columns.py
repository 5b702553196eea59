"""A database's columns as the numbers and labels that a model's features are made of."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlglot import exp

from ucurve.data import calendar
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.reading.cells import BLANKS
from ucurve.data.reading.kinds import DATES, DURATIONS, EXCEL_TIMES, ColumnKind
from ucurve.data.reading.options import EVERY_COLUMN
from ucurve.errors import InputError
from ucurve.export.sql.nodes import (
    NULL,
    Node,
    binary,
    call,
    case,
    cast,
    is_in,
    name,
    number,
    over,
    text,
    total,
    whole,
)

SOURCE = "t"
_WITH_DATES = ("duckdb", "postgres", "sqlite")
_DAY = 86_400
_DAYS_BEFORE = (0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335)


@dataclass(frozen=True)
class Columns:
    """The table's columns, as a query reads them. ``dates`` names the features that are dates."""

    recipe: Recipe
    dialect: str
    dates: frozenset[str]

    def raw(self, column: str) -> Node:
        # With its table, since SQLite takes an unknown name in quotes for text.
        return exp.Column(this=name(column), table=exp.to_identifier(SOURCE))

    def number(self, column: str) -> Node:
        """A column as a float, or NULL for a gap. Dates and durations count days."""
        holds, x = self._kind(column).holds, self.raw(column)
        if holds in (DATES, DURATIONS, EXCEL_TIMES) or column in self.dates:
            return over(self._seconds(column), number(_DAY))
        if self.dialect == "sqlite":  # There any column may hold text.
            x = cast(case([(is_in(x, map(text, ["", *BLANKS])), NULL)], x), "DOUBLE")
        elif self.dialect == "postgres":  # It casts no boolean to a float.
            x = cast(x, "TEXT")
            truths = [(text("true"), number(1)), (text("false"), number(0))]
            x = case(truths, cast(x, "DOUBLE"), of=x)
        else:
            x = cast(x, "DOUBLE")
        gaps = [cast(text("NaN"), "DOUBLE")] if self.dialect in ("duckdb", "postgres") else []
        for code in self._codes(column):
            with suppress(ValueError):
                gaps.append(number(float(code)))
        for gap in gaps:
            x = exp.Nullif(this=x, expression=gap)
        return x

    def label(self, column: str, levels: Sequence[str]) -> Node:
        """A column as text, or NULL for a gap."""
        x = exp.Trim(this=cast(self.raw(column), "TEXT"))
        known = {level.strip() for level in levels}
        gaps = [word for word in ("", *BLANKS) if word not in known] + self._codes(column)
        return case([(is_in(x, map(text, gaps)), NULL)], x)

    def part(self, column: str, part: str) -> Node:
        """A part of a date, on its own clock. Monday is 1, and days count as in a leap year."""
        if part == "day_of_year":
            month = self._field(column, "month")
            starts = ((whole(k), whole(days)) for k, days in enumerate(_DAYS_BEFORE, start=1))
            return total([case(starts, of=month), self._field(column, "day")])
        field = self._field(column, part)
        return case([(whole(0), whole(7))], field, of=field) if part == "weekday" else field

    def part_label(self, column: str, part: str) -> Node:
        names = enumerate(calendar.NAMES[part], start=1)
        return case(((whole(k), text(label)) for k, label in names), of=self.part(column, part))

    def _field(self, column: str, field: str) -> Node:
        x, zone = self._date(column), self._kind(column).time_zone
        if self.dialect == "sqlite":
            if zone not in (None, "UTC"):
                raise InputError(f"SQLite knows no time zones, and {column!r} is in {zone}.")
            letter = {"year": "Y", "month": "m", "day": "d", "weekday": "w", "hour": "H"}[field]
            return cast(call("STRFTIME", text(f"%{letter}"), x), "INT")
        if zone is not None:
            x = exp.Paren(this=exp.AtTimeZone(this=x, zone=text(zone)))
        unit = exp.var("DOW" if field == "weekday" else field.upper())
        return cast(exp.Extract(this=unit, expression=x), "INT")

    def _seconds(self, column: str) -> Node:
        x = self._date(column)
        if self.dialect != "sqlite":
            return cast(exp.Extract(this=exp.var("EPOCH"), expression=x), "DOUBLE")
        since, exact, rounded = (cast(call("STRFTIME", text(f"%{c}"), x), "DOUBLE") for c in "sfS")
        return total([since, binary(exp.Sub, exact, rounded)])

    def _date(self, column: str) -> Node:
        kind, x = self._kind(column), self.raw(column)
        if self.dialect not in _WITH_DATES or kind.holds == EXCEL_TIMES:
            raise InputError(
                f"The dates or times in {column!r} can't be exported to {self.dialect}.",
                hint=f"Dates can go to {', '.join(_WITH_DATES)}. Or give the model numbers.",
            )
        if kind.holds == DURATIONS and self.dialect == "sqlite":
            raise InputError(f"SQLite has no type for the durations in {column!r}.")
        if codes := self._codes(column):
            day = call("SUBSTR", cast(x, "TEXT"), whole(1), whole(10))
            x = case([(is_in(day, map(text, codes)), NULL)], x)
        if self.dialect == "sqlite" or kind.holds == DURATIONS:
            return x
        return cast(x, "TIMESTAMPTZ" if kind.time_zone else "TIMESTAMP")

    def _kind(self, column: str) -> ColumnKind:
        kind = self.recipe.kinds.get(column, ColumnKind())
        is_date = column in self.dates and kind.holds != EXCEL_TIMES
        return replace(kind, holds=DATES) if is_date else kind

    def _codes(self, column: str) -> list[str]:
        codes = self.recipe.na_values
        return [*codes.get(EVERY_COLUMN, ()), *codes.get(column, ())]
