"""Numbers, dates and durations as people spell them. One that could mean two things is refused."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from ucurve.errors import InputError
from ucurve.numerics.forks import check_polars

_CURRENCY = r"\p{Sc}|\b(?:USD|EUR|GBP|CHF|KRW|CNY|JPY)\b|원$|元$"
_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£", "KRW": "₩", "CNY": "¥", "JPY": "¥"}
_SIGNS |= {"원": "₩", "元": "¥"}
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
            *("%d %B %Y", "%d-%B-%Y", "%d%B%Y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y"),
        )
        for year in "Yy"
    ),
]
_CLOCKS = ["", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", " %I:%M:%S %p", " %I:%M %p"]
_ZONED = ["T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", " %H:%M:%S%.f %#z", " %H:%M:%S%.f UTC"]
# One for each large region whose clocks have summer time, or an offset with minutes.
_ZONES = [
    *(f"Europe/{city}" for city in ("London", "Paris", "Athens", "Moscow")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage")),
    *(f"America/{city}" for city in ("Halifax", "St_Johns")),
    *(f"America/{city}" for city in ("Mexico_City", "Santiago", "Sao_Paulo")),
    *(f"Asia/{city}" for city in ("Jerusalem", "Tehran", "Kolkata", "Kathmandu", "Yangon")),
    *(f"Australia/{city}" for city in ("Sydney", "Adelaide", "Darwin")),
    *("Africa/Cairo", "Pacific/Auckland"),
]
# A month may be a category, so these are read only where dates are called for.
_MONTHS = ["%Y-%m", "%Y/%m", "%m/%Y", "%B %Y", "%B-%Y"]
_LIKE_A_DATE = (
    r"^\d{4}[-/.년年] ?\d\d?[-/.월月] ?\d|^\d\d?[-/.] ?\d\d?[-/.] ?\d\d"
    r"|^\d{1,2}[ -]?\p{L}{3,9}[ -]?\d\d"
    r"|^(?:\p{L}+, )?\p{L}{3,9} \d\d?,? \d\d"
)
_CLOCK = (
    r"^(?<minus>-)?(?:(?<D>\d+) days?,? ?\+?)?"
    r"(?:(?<H>\d+):(?<M>[0-5]\d)(?::(?<S>[0-5]\d(?:\.\d+)?))?(?: ?(?<noon>[AaPp])[Mm])?)?$"
)
_ISO_DURATION = (
    r"^(?<minus>-)?P(?:(?<D>\d+)D)?(?:T(?:(?<H>\d+)H)?(?:(?<M>\d+)M)?(?:(?<S>[\d.]+)S)?)?$"
)
_SECONDS = {"H": 3600, "M": 60, "S": 1}


@dataclass
class Spelling:
    """How one table spells its numbers and dates.

    A column's own cells decide if they can. Else the caller does, then the ``other`` columns, then
    the ``usual`` way: that of a comma-separated file, or of the file that a model was fitted on.
    ``differences`` names the columns for which that last way is in doubt.
    """

    decimal: str | None = None
    date_format: str | None = None
    usual_decimal: str | None = None
    usual_date_format: str | None = None
    point_is_plain: bool = True
    others: Callable[[], Sequence[pl.Series]] = tuple
    differences: dict[str, str] = field(default_factory=dict)

    def read(self, text: pl.Series, *, as_dates: bool = False) -> pl.Series:
        """The column as numbers, booleans, dates or durations, with null for any other cell.

        ``as_dates`` says that dates are expected.
        """
        check_polars()
        some = some_cells(text)
        given = self.date_format or (self.usual_date_format if as_dates else None)
        if given and _parse(some, given).count() > len(some) / 2:
            return self._dates(text.str.strip_chars())
        plain = text.cast(pl.Float64, strict=False)
        is_plain = plain.null_count() == text.null_count() and self.decimal != ","
        if is_plain and (
            self.decimal or "." in _evidence(some) or not text.str.contains(".", literal=True).any()
        ):
            return plain
        if some.str.to_lowercase().is_in(_TRUTH).all():
            words = text.str.strip_chars().str.to_lowercase()
            return words.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
        some = some.filter(some.str.contains(r"\d"))
        if not len(some) and not text.str.contains(r"\d").any():
            return plain
        like_dates = some.str.contains(_LIKE_A_DATE) & ~_bare(some).str.contains(_GRAMMARS[","])
        if like_dates.sum() > len(some) / 2 or (as_dates and not plain.count()):
            return self._dates(text.str.strip_chars())
        if some.str.contains(":|P|day").any() and _durations(some).count() > len(some) / 2:
            return _durations(text.str.strip_chars())
        return self._numbers(text, plain)

    @cached_property
    def shown_decimal(self) -> str | None:
        """The one decimal mark that the table's columns show."""
        by_column = (_evidence(_bare(text), whole=True) for text in self.others())
        marks = {mark for shown in by_column if len(shown) == 1 for mark in shown}
        return marks.pop() if len(marks) == 1 else None

    def _numbers(self, text: pl.Series, plain: pl.Series) -> pl.Series:
        bare = _bare(text)
        fits = {mark: bare.str.contains(grammar) for mark, grammar in _GRAMMARS.items()}
        if not any(fit.any() for fit in fits.values()) and not plain.count():
            return plain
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
                    hint='Say which mark is the decimal one: decimal="." or decimal=","',
                )
            natural = "." if self.point_is_plain else ","
            if not self.shown_decimal and natural in example and mark != natural:
                difference = f"{example!r} is taken to have a thousands mark, as then"
                self.differences[text.name] = difference
        thousands = "," if mark == "." else r"\."
        digits = bare.str.replace_all(f"{_GAP}|{thousands}", "").str.replace(",", ".")
        numbers = _where(fits[mark], digits.cast(pl.Float64, strict=False))
        numbers = numbers.fill_null(_where(~plain.is_finite(), plain))
        percent = text.filter(numbers.fill_null(0) != 0).str.contains("%")
        if percent.any() and not percent.all():
            raise InputError(
                f"Only some numbers in the column {text.name!r} are percentages.",
                hint="Write them all alike.",
            )
        return numbers.alias(text.name)

    def _dates(self, text: pl.Series) -> pl.Series:
        some = some_cells(text.filter(text.str.contains(r"\d")).unique(maintain_order=True), 20)
        given = self.date_format and _parse(some, self.date_format).count()
        days = [self.date_format or ""] if given else _DAYS
        by_format, zoned = {}, False
        for day in days:
            if clocks := [c for c in (*_CLOCKS, *_ZONED) if _fits(some, day + c)]:
                parsed = (_parse(text, day + clock) for clock in dict.fromkeys([*clocks, ""]))
                by_format[day] = pl.select(pl.coalesce(*parsed)).to_series().alias(text.name)
                zoned |= any(clock in _ZONED for clock in clocks)
        if not by_format:
            by_format = {form: _parse(text, form) for form in _MONTHS if _fits(some, form)}
        if not by_format:
            return pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
        most = max(dates.count() for dates in by_format.values())
        best = {day: dates for day, dates in by_format.items() if dates.count() == most}
        day, dates = next(iter(best.items()))
        if (usual := self.usual_date_format or "") in best:
            day, dates = usual, best[usual]
        elif rival := next((other for other in best if not best[other].equals(dates)), None):
            example = text.filter(dates.ne_missing(best[rival]))[0]
            raise InputError(
                f"In the column {text.name!r}, {example!r} could have the day first or the month "
                "first.",
                hint=f'Say which: date_format="{day}" or date_format="{rival}"',
            )
        if self.usual_date_format in by_format.keys() - {day}:
            self.differences[text.name] = f"its dates were {self.usual_date_format}, and are {day}"
        self.usual_date_format = self.usual_date_format or day
        return _in_their_zone(dates.dt.replace_time_zone("UTC"), text) if zoned else dates


def _bare(text: pl.Series) -> pl.Series:
    """The text without currency and percent signs, and with a plain minus."""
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
    return _where(dates.dt.year() >= 1000, dates)


def _fits(some: pl.Series, form: str) -> bool:
    """Whether a format reads any of a few cells. Most formats have a mark that the cells lack."""
    marks = set(re.sub(r"%[.#]?\w| ", "", form))
    return marks <= set("".join(some)) and bool(_parse(some, form).count())


def _where(kept: pl.Series, column: pl.Series) -> pl.Series:
    """The column, with null in the rows that are not kept."""
    return pl.select(pl.when(kept).then(column)).to_series()


def _in_their_zone(utc: pl.Series, text: pl.Series) -> pl.Series:
    """Instants on the first clock that has all the offsets that they were written with."""
    parts = text.str.extract_groups(r":\d\d[.\d ]*([-+]\d\d):?(\d\d)?$").struct.unnest()
    hours, minutes = (part.cast(pl.Int64).fill_null(0) for part in parts)
    offsets = 60 * hours + minutes * (1 - 2 * (hours < 0).cast(pl.Int64))
    # These zones' names have the sign turned.
    whole = [f"Etc/GMT{-h:+d}" for h in hours.head(1) if h and -12 <= h <= 14]
    for zone in ("UTC", *whole, *_ZONES):
        local = utc.dt.convert_time_zone(zone)
        local_offsets = local.dt.base_utc_offset() + local.dt.dst_offset()
        if (local_offsets.dt.total_minutes() == offsets).all():
            return local
    return utc


def _durations(text: pl.Series) -> pl.Series:
    """Durations written as in 1:30, 36:00:05, 2:15 PM, 1 days 02:00:00 and P1DT2H."""

    def seconds(pattern: str) -> pl.Expr:
        parts = pl.lit(text).str.extract_groups(pattern).struct
        number = {unit: parts[unit].cast(pl.Float64, strict=False) for unit in "DHMS"}
        sign = pl.when(parts["minus"].is_null()).then(1).otherwise(-1)
        is_read, clock_sign = pl.coalesce(*number.values()).is_not_null(), sign
        if pattern == _CLOCK:  # After days, as Python writes them, the clock counts forward.
            clock_sign = pl.when(parts["D"].is_null()).then(sign).otherwise(1)
            noon = parts["noon"].str.to_lowercase()
            number["H"] = pl.coalesce(number["H"] % 12 + 12 * (noon == "p"), number["H"])
        clock = pl.sum_horizontal(number[unit] * size for unit, size in _SECONDS.items())
        return pl.when(is_read).then(sign * 86_400 * number["D"].fill_null(0) + clock_sign * clock)

    microseconds = (pl.coalesce(seconds(_CLOCK), seconds(_ISO_DURATION)) * 1e6).round()
    durations = microseconds.cast(pl.Int64, strict=False).cast(pl.Duration("us"))
    return pl.select(durations.alias(text.name)).to_series()


def some_cells(text: pl.Series, most: int = 200) -> pl.Series:
    """Cells spread evenly over the column, since a table may be sorted."""
    text = text.drop_nulls()
    return text.gather_every(len(text) // most + 1).str.strip_chars()


def units(text: pl.Series) -> list[str]:
    """The percent or currency signs that some numbers are written with."""
    signs = text.str.extract(f"({_CURRENCY}|%)").drop_nulls().replace(_SIGNS)
    return signs.unique(maintain_order=True).to_list()
