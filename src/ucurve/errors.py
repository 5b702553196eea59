"""What ucurve raises and warns of, and the phrases that its messages share."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real


class InputError(ValueError):
    """Bad input: ``message`` says what is wrong, and ``hint`` what would work."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(f"{message} {hint}".strip())
        self.message = message
        self.hint = hint


class UcurveWarning(UserWarning):
    """The category of every warning that ucurve issues."""


@dataclass(frozen=True)
class Note:
    """A warning kept with a result: a stable code, a message and the columns concerned."""

    code: str
    message: str
    columns: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.message


def count(n: int, noun: str) -> str:
    """``count(1200, "row")`` is "1,200 rows"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, quoted, and the number of the rest."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def suggest(name: object, choices: Iterable[str], otherwise: str = "") -> str:
    """A hint for a name that is not among the choices: the nearest one, or else all."""
    folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(str(name).casefold(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    return otherwise or f"Choose from {listing(folded.values(), most=20)}."


def check_choice(setting: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value that is not one of the named choices."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"There is no {setting} {value!r}.", hint=suggest(value, choices))


def check_whole(setting: str, value: object, least: int) -> int:
    """The value as an ``int``, if it is a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{setting} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def check_between(setting: str, value: object, low: float, high: float) -> float:
    """The value as a ``float``, if it lies in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{setting} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)
