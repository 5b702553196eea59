"""What a column of text is: numbers, dates, durations or a category. Doubts are named."""

from collections import defaultdict
from datetime import date

import polars as pl

from ucurve.data.reading.cells import Cells
from ucurve.data.reading.kinds import kind_of
from ucurve.data.reading.spelling import Spelling, some_cells, units
from ucurve.errors import InputError, Note, count, gathered, listing
from ucurve.numerics.forks import check_polars

_FEW = 10  # A column with no more values than this may well be a category.

_PREFIX = r"(?:[<>≤≥~≈±='\"]+|\p{L}{0,3}\p{Sc}|[A-Z]{3} |Rs\.?)"
_AMOUNT = r"[-+]?\d+(?:[.,]\d+)*"
_WITH_AFFIX = "|".join(
    [
        rf"^{_PREFIX} ?{_AMOUNT}\D{{0,14}}$",  # R$ 5, <5
        rf"^{_AMOUNT} ?(?:[KMB]|[^\d.,A-Z ]|[^\d.,]{{2,14}})[23]?$",  # 5 kg, 1.5M
        r"^(?:\d+ ?(?:d|h|hrs?|m|min|s|sec) ?){2,4}$",  # 1h 30m
    ]
)
_LIKE_A_TIME = "|".join(
    [
        r"^(?:19|20)\d\d[-/ ]?(?:[QqWwMm]\d\d?|[-/.]\d\d?)\b",  # 2020Q1, 2020-01
        r"^(?:\p{L}{3,9}\.?|\d\d?|Q\d)[-/ ](?:19|20)\d\d$",  # Jan 2020
        r"^(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\p{L}*[-/ ]\d",  # Jan-20
        r"^\d{1,4}[-/]\d\d?[-/]\d{2,4}$|^\d\d?\.\d\d?\.\d{4}$",  # 31/31/2020
        r"^\d\d?\.?[-/ ]?\p{L}{3,9}\.?[-/ ]?\d{2,4}$",  # 3. März 2020
        r"\d:\d\d",
    ]
)
_MESSAGES = {
    "mixed": (
        "Text stands among the numbers or dates of {}, so each is taken as a category. If the text "
        "means a missing value, name it in na_values=; if it is a category, say so with "
        "categorical=."
    ),
    "as-text": (
        "The text of {} looks like numbers or dates, but is taken as a category. Convert it, take "
        "off its units, or give date_format=; if it is a category, say so with categorical=."
    ),
    "leading-zeros": (
        "Cells have leading zeros in {}. categorical= takes a column as codes, and I(name) in a "
        "formula takes it as a number."
    ),
    "text-numbers": "The text of {} is taken as numbers. categorical= takes it as labels.",
    "letter-case": (
        "Labels that differ only in letter case are taken as one in {}. categorical= keeps them "
        "apart."
    ),
    "missing-code": (
        'A number far from the rest is taken as a missing value in {}. na_values="" takes it as a '
        "measurement."
    ),
    "error-cells": "A spreadsheet's errors are read as missing values in {}.",
    "na-level": (
        "The text NA is taken as a level in {}, since the other levels are codes like it. If it "
        'means a missing value, give na_values="NA".'
    ),
    "na-target": 'Text is read as a missing value in {}. If it is a class, give na_values="".',
    "utc": "The times in {} have offsets that fit no one clock, so their parts are those of UTC.",
    "unlike-training": "These rows are not written as the training rows were: {}.",
}


class Doubts:
    """What was decided of some columns that their owner may not expect."""

    def __init__(self) -> None:
        self._details: dict[str, dict[str, str]] = defaultdict(dict)

    def add(self, code: str, name: str, detail: str = "") -> None:
        self._details[code][name] = detail

    def detail(self, code: str, name: str) -> str | None:
        return self._details.get(code, {}).get(name)

    def notes(self) -> list[Note]:
        groups = (gathered(code, _MESSAGES[code], cases) for code, cases in self._details.items())
        return [note for notes in groups for note in notes]


class TextColumn:
    """A column with text in it, and perhaps cells that came with a type."""

    def __init__(self, name: str, cells: Cells, spelling: Spelling, doubts: Doubts) -> None:
        self.name, self.spelling, self.doubts = name, spelling, doubts
        self.text, self.typed = cells.values.cast(pl.String), cells.typed
        self.written = self.text  # The cells that came as text.
        if self.typed is not None:
            self.written = self.text.set(self.typed.is_not_null(), None)

    def quantities(self, *, as_dates: bool = False) -> pl.Series:
        """Every cell as a number, a date or a duration."""
        if cells := self._strays(read := self._read(as_dates)):
            raise InputError(
                f"The column {self.name!r} must hold numbers or dates, but has {cells}.",
                hint="Correct those cells. If they mean a missing value, name them in na_values=.",
            )
        self._check_quantities(read)
        return read

    def meaning(self, *, is_typed: bool, may_be_codes: bool) -> pl.Series | None:
        """The cells as quantities, or None for a category. Typed whole numbers may be labels."""
        check_polars()
        is_typed &= self.typed is None
        if is_typed and not self.text.str.contains(r"\d").any():
            return None
        try:
            read = self._read(as_dates=False)
        except InputError:
            if not is_typed:
                raise
            self._doubt_text()
            return None
        if read.count() < self.text.count():
            self._check_strays(read)
            return None
        if may_be_codes and self._is_codes(read, is_typed):
            return None
        if is_typed and not read.dtype.is_temporal():
            widths = self.text.str.len_chars().drop_nulls().unique()
            is_codes = len(widths) == 1 and widths[0] > 2 and self.text.str.contains(r"^\d+$").all()
            if read.n_unique() <= _FEW or is_codes:
                return None
            if self.text.str.contains(r"^\s*\d+\s*$").all():
                self._doubt_text()
                return None
            self.doubts.add("text-numbers", self.name)
        self._check_quantities(read)
        return read

    def _read(self, as_dates: bool) -> pl.Series:
        if self.typed is None:
            return self.spelling.read(self.text, as_dates=as_dates)
        read = self.spelling.read(self.written, as_dates=kind_of(self.typed.dtype) == "dates")
        is_alike = kind_of(read.dtype) == kind_of(self.typed.dtype)
        if not read.count() or not is_alike or read.dtype == pl.Boolean != self.typed.dtype:
            return self.typed
        if "%" in units(self.written.filter(read.is_not_null())):
            fault = f"Only some numbers in the column {self.name!r} are text with %."
            raise InputError(fault, hint="Write them all alike.")
        return self.typed.cast(read.dtype).fill_null(read)

    def _is_codes(self, read: pl.Series, is_typed: bool) -> bool:
        """Whether the cells are codes: digits with leading zeros, or a few times of day."""
        if read.dtype == pl.Duration:
            return self.typed is None and read.drop_nulls().n_unique() <= _FEW
        if not read.dtype.is_float() or not (zeros := self.written.str.contains(r"^0\d+$")).any():
            return False
        if not self.written.str.contains(r"^\d+$").all():
            return False
        longest = max(self.written.filter(zeros).unique(maintain_order=True), key=len)
        is_codes = is_typed or len(longest) > 2  # With two digits they may be months or hours.
        if not is_typed:
            taken = "a category" if is_codes else "a number"
            self.doubts.add("leading-zeros", self.name, f"{longest!r}, taken as {taken}")
        return is_codes

    def _check_strays(self, read: pl.Series) -> None:
        """Some text must not turn a column of numbers into a category in silence."""
        words = self.text.filter(read.is_null()).drop_nulls()
        distinct = read.drop_nulls().n_unique()
        share, kinds = len(words) / self.text.count(), words.n_unique()
        is_plain = share < 1 / 5 or (share < 1 / 2 and kinds <= 3)
        if (is_plain and distinct > _FEW) or distinct > max(50, 5 * kinds):
            holds, strays = kind_of(read.dtype), self._strays(read)
            raise InputError(
                f"The column {self.name!r} holds {holds}, but also {strays}.",
                hint="If they mean a missing value, name them in na_values=. Else correct those "
                "cells, or name the column in categorical= or drop=.",
            )
        if (share < 1 / 2 and distinct > 1) or distinct > max(_FEW, kinds):
            self.doubts.add("mixed", self.name, self._strays(read))
        elif self.text.n_unique() > _FEW:
            some = some_cells(self.text)
            if some.str.contains(f"{_WITH_AFFIX}|{_LIKE_A_TIME}").sum() > len(some) / 2:
                self._doubt_text()

    def _doubt_text(self) -> None:
        some = some_cells(self.text).unique(maintain_order=True)
        self.doubts.add("as-text", self.name, f"such as {listing(some.str.head(40)[:2])}")

    def _check_quantities(self, read: pl.Series) -> None:
        if read.dtype == pl.Datetime:
            self._check_century(read.dt.year())
        elif len(forms := self._units(read)) > 1 and read.dtype == pl.Duration:
            raise InputError(
                f"The durations in {self.name!r} have two parts in some rows and three in others.",
                hint="Two could be hours and minutes, or minutes and seconds. Write all three.",
            )
        elif len(forms) > 1 and "%" not in forms:
            raise InputError(
                f"The column {self.name!r} has more than one currency: {listing(forms)}.",
                hint="Convert the amounts to one.",
            )

    def _check_century(self, years: pl.Series) -> None:
        """Refuse two-digit years that are not soon to come: 00 to 69 are read as 2000 to 2069."""
        now, is_short = date.today().year, ~self.written.str.contains(r"\d{4}")
        soon = now + (1 if (years < 1980).any() else 10)
        if len(late := (is_short & (years > soon)).arg_true()):
            raise InputError(
                f"The column {self.name!r} has years of two digits, and {self.text[late[0]]!r} "
                f"could be in {years[late[0]] - 100} or {years[late[0]]}.",
                hint="Write the years in full.",
            )

    def unit(self, read: pl.Series) -> str:
        """The sign that the column's numbers are written with, or the form of its durations."""
        return next(iter(self._units(read)), "")

    def _units(self, read: pl.Series) -> list[str]:
        if read.dtype == pl.Duration:
            # With no seconds, 9:30:00 is as likely as 9:30 to be a time of day.
            forms = {"h:mm": r"^-?\d+:\d\d$", "h:mm:ss": r"^-?\d+:\d\d:(?:[1-9]\d|0[1-9])"}
            return [form for form, like in forms.items() if self.written.str.contains(like).any()]
        if not read.dtype.is_float():
            return []
        plain = self.written.cast(pl.Float64, strict=False)
        has_signs = plain.count() < self.written.count()
        return units(self.written.filter(plain.is_null())) if has_signs else []

    def _strays(self, read: pl.Series) -> str:
        """The first rows of some cells that could not be read; empty if there are none."""
        rows = (read.is_null() & self.text.is_not_null()).arg_true()
        firsts = rows.filter(self.text.gather(rows).is_first_distinct())[:3] if len(rows) else rows
        shown = ", ".join(f"{self.text[row][:40]!r} in row {row + 1}" for row in firsts)
        more = len(rows) - len(firsts)
        return f"{shown} and {count(more, 'more cell')} like it" if more else shown
