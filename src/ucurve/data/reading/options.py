"""What the caller says of a table, where it does not speak for itself."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ucurve.errors import InputError, check_choice, check_whole
from ucurve.options import ReadingOptions

MissingCodes: TypeAlias = dict[str, tuple[str, ...]]
"""What stands for a missing value in each column, and under ``EVERY_COLUMN`` in all of them."""

EVERY_COLUMN = ""

_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "point": ".", "dot": "."}


@dataclass(frozen=True)
class Reading:
    """How to read a table. Rows ``to_predict`` each get a prediction, so a row of blanks is kept.

    More rows of header are looked for only if the table ``may_have_headers``. ``labels`` are a
    model's levels in lower case, so that a row of one named Total is not taken for a total.
    """

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_format: str | None = None
    na_values: MissingCodes = field(default_factory=dict)
    to_predict: bool = False
    may_have_headers: bool = True
    labels: frozenset[str] = frozenset()

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Reading":
        """The reading options, taken from among others."""
        given: dict[str, Any] = {name: options.get(name) for name in ReadingOptions.__annotations__}
        given["na_values"] = _missing_codes(given["na_values"])
        for name in ("separator", "decimal"):
            given[name] = _NAMED.get(given[name], given[name])
        reading = cls(**given)
        if reading.decimal is not None:
            check_choice("decimal mark", reading.decimal, ".,")
        if reading.separator is not None and len(str(reading.separator).encode()) != 1:
            raise InputError(
                f"The separator must be one character, or tab, not {reading.separator!r}."
            )
        if reading.header_row is not None:
            check_whole("The header row", reading.header_row, 0, 100_000)
        return reading


def _missing_codes(given: Any) -> MissingCodes:
    if given is None:
        return {}
    by_column = given if isinstance(given, Mapping) else {EVERY_COLUMN: given}
    missing = {}
    for name, codes in by_column.items():
        listed = codes if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]
        missing[str(name)] = tuple(filter(None, (str(code).strip() for code in listed)))
    return missing
