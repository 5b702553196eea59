"""Numbers and dates as people spell them. Where a spelling could mean two things, it is refused."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ucurve.errors import InputError, count

_CURRENCY = r"\p{Sc}|\b(?:USD|EUR|GBP|CHF|KRW|CNY|JPY)\b|원$|元$"
_GAP = "[ '’\u00a0\u202f\u2009]"
# With d the decimal mark and t the thousands mark. India groups by twos above the thousands.
_GROUPED = r"[1-9]\d{{0,2}}(?:(?:{t}\d\d)*{t}\d{{3}}|(?:(?:{t}|{gap})\d{{3}})+)"
_NUMBER = r"^[-+]?(?:(?:\d+|" + _GROUPED + r")(?:{d}\d*)?|{d}\d+)(?:[eE][-+]?\d+)?$"
_GRAMMARS = {
    ".": _NUMBER.format(d=r"\.", t=",", gap=_GAP),
    ",": _NUMBER.format(d=",", t=r"\.", gap=_GAP),
}
_TRUTH = {"false": False, "true": True}

_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y. %m. %d.", "%Y년 %m월 %d일", "%Y年%m月%d日"),
    *(
        day.replace("Y", year)
        for day in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"),
            *("%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y"),
        )
        for year in "Yy"
    ),
]
_CLOCKS = ["", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", " %I:%M:%S %p", " %I:%M %p"]
_CLOCKS += ["T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z"]
_LIKE_A_DATE = (
    r"^\d{1,4}[-/.년年] ?\d{1,2}[-/.월月] ?\d{1,4}"
    r"|^\d{1,2}[ -]\p{L}{3,9}[ -]\d\d"
    r"|^(?:\p{L}+, )?\p{L}{3,9} \d\d?,? \d\d"
)


@dataclass
class Spelling:
    """How one table spells its numbers and dates.

    A column's own cells decide if they can. Else the caller does, then the ``other`` columns, then
    the ``usual`` way: that of a comma-separated file, or of the file that a model was fitted on.
    """

    decimal: str | None = None
    date_format: str | None = None
    usual_decimal: str | None = None
    usual_date_format: str | None = None
    point_is_plain: bool = True
    others: Callable[[], Sequence[pl.Series]] = tuple

    def read(self, text: pl.Series) -> pl.Series:
        """The column as numbers, booleans or dates, with null for a cell that is none of them."""
        plain = text.cast(pl.Float64, strict=False)
        is_plain = plain.null_count() == text.null_count() and self.decimal != ","
        if is_plain and (
            self.decimal
            or "." in _evidence(text.head(200))
            or not text.str.contains(".", literal=True).any()
        ):
            return plain
        some = text.drop_nulls().head(200).str.strip_chars()
        if some.str.to_lowercase().is_in(_TRUTH).all():
            return (
                text.str.strip_chars()
                .str.to_lowercase()
                .replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
            )
        like_dates = some.str.contains(_LIKE_A_DATE) & ~_bare(some).str.contains(_GRAMMARS[","])
        if like_dates.sum() > len(some) / 2 or (
            self.date_format and _parse(some, self.date_format).count() > len(some) / 2
        ):
            return self._dates(text.str.strip_chars())
        return self._numbers(text, plain)

    @cached_property
    def shown_decimal(self) -> str | None:
        """The one decimal mark that the table's columns show."""
        marks = {
            mark
            for text in self.others()
            if len(found := _evidence(_bare(text.head(1000)), whole=True)) == 1
            for mark in found
        }
        return marks.pop() if len(marks) == 1 else None

    def _numbers(self, text: pl.Series, plain: pl.Series) -> pl.Series:
        bare = _bare(text)
        fits = {mark: bare.str.contains(grammar) for mark, grammar in _GRAMMARS.items()}
        marks = _evidence(bare)
        unsure = fits["."] & fits[","] & bare.str.contains("[.,]")
        if self.decimal or len(marks) > 1:
            mark = self.decimal or max(fits, key=lambda mark: fits[mark].sum())
        elif marks or not unsure.any():
            mark = marks.pop() if marks else "."
        else:
            example = bare.filter(unsure)[0]
            usual = "." if self.point_is_plain and "." in example else None
            if not (mark := self.shown_decimal or self.usual_decimal or usual or ""):
                raise InputError(
                    f"In the column {text.name!r}, {example!r} could be "
                    f"{example.replace(',', '.')} or {example.replace(',', '').replace('.', '')}.",
                    hint="Say which mark is the decimal one: --decimal . or --decimal ,",
                )
        digits = bare.str.replace_all(_GAP + "|" + ("," if mark == "." else r"\."), "").str.replace(
            ",", "."
        )
        found = pl.select(
            pl.when(fits[mark]).then(digits.cast(pl.Float64, strict=False))
        ).to_series()
        found = found.fill_null(pl.select(pl.when(~plain.is_finite()).then(plain)).to_series())
        percent = text.filter(found.fill_null(0) != 0).str.contains("%")
        if percent.any() and not percent.all():
            raise InputError(
                f"Only some numbers in the column {text.name!r} are percentages.",
                hint="Write them all alike.",
            )
        return found.alias(text.name)

    def _dates(self, text: pl.Series) -> pl.Series:
        some = text.drop_nulls().unique(maintain_order=True).head(20)
        given = self.date_format and _parse(some, self.date_format).count()
        days = [self.date_format or ""] if given else _DAYS
        found = {}
        for day in days:
            if clocks := [clock for clock in _CLOCKS if _parse(some, day + clock).count()]:
                parsed = (_parse(text, day + clock) for clock in dict.fromkeys([*clocks, ""]))
                found[day] = pl.select(pl.coalesce(*parsed)).to_series().alias(text.name)
        if not found:
            return pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
        most = max(dates.count() for dates in found.values())
        best = {day: dates for day, dates in found.items() if dates.count() == most}
        day, dates = next(iter(best.items()))
        if self.usual_date_format in best:
            day, dates = self.usual_date_format, best[self.usual_date_format]
        elif rival := next((other for other in best if not best[other].equals(dates)), None):
            raise InputError(
                f"In the column {text.name!r}, {text.filter(dates != best[rival])[0]!r} could have "
                "the day first or the month first.",
                hint=f"Say which: --date-format {day} or --date-format {rival}",
            )
        self.usual_date_format = self.usual_date_format or day
        return dates


def _bare(text: pl.Series) -> pl.Series:
    """Without currency and percent signs, and with a plain minus."""
    bare = text.str.replace_all(f"{_CURRENCY}|%", "").str.replace("−", "-").str.strip_chars()
    bare = bare.str.replace(r"^\(\s*(.+?)\s*\)$", "-${1}").str.replace(r"^([\d.,]+)-$", "-${1}")
    return bare.str.replace(r"^([-+])\s+", "${1}")


def _evidence(bare: pl.Series, whole: bool = False) -> set[str]:
    """The marks that some cell must have as its decimal one; if ``whole``, all being numbers."""
    point, comma = (bare.str.contains(grammar) for grammar in _GRAMMARS.values())
    if whole and not (point | comma).all():
        return set()
    marks = {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
    if not marks and bare.str.contains(r"^[-+]?\d{4,}$").any():  # Thousands are not marked, then.
        marks = {mark for mark in ".," if (point & bare.str.contains(mark, literal=True)).any()}
    return marks


def _parse(text: pl.Series, form: str) -> pl.Series:
    try:
        dates = text.str.to_datetime(form, time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        return pl.repeat(None, len(text), dtype=pl.Datetime("us"), eager=True)
    dates = dates.dt.replace_time_zone(None)
    return pl.select(pl.when(dates.dt.year() >= 1000).then(dates)).to_series()


def strays(text: pl.Series, read: pl.Series) -> str:
    """The cells that could not be read, in words; empty if there are none."""
    rows = (read.is_null() & text.is_not_null()).arg_true()
    shown = ", ".join(f"{text[row][:40]!r} in row {row + 1}" for row in rows[:3])
    return shown + (f" and {count(len(rows) - 3, 'more cell')} like it" if len(rows) > 3 else "")


def meaning(text: pl.Series, spelling: Spelling, *, typed: bool) -> pl.Series:
    """A text column as what all its cells are, or else as the text. ``typed`` text stays text."""
    if typed and not text.head(1000).str.contains(r"\d").any():
        return text
    try:
        read = spelling.read(text)
    except InputError:
        if typed:
            return text
        raise
    if read.count() == text.count():
        return text if typed and not read.dtype.is_temporal() else read
    # A few words must not turn a column of numbers into hundreds of categories.
    words, distinct = text.filter(read.is_null()).drop_nulls(), read.drop_nulls().n_unique()
    if (len(words) < text.count() / 5 and distinct > 10) or distinct > max(
        50, 5 * words.n_unique()
    ):
        raise InputError(
            f"The column {text.name!r} holds {'dates' if read.dtype.is_temporal() else 'numbers'}, "
            f"but also {strays(text, read)}.",
            hint="Correct or empty those cells, or name the column in --categorical or --drop.",
        )
    return text
