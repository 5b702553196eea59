"""What ucurve raises and warns of, and the phrases that its messages share."""

import difflib
import inspect
import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, cast


class InputError(ValueError):
    """Bad input.

    Args:
        message: What is wrong.
        hint: What would work.

    Example:
        >>> str(uc.InputError("There is no column 'prize'.", hint="Did you mean 'price'?"))
        "There is no column 'prize'. Did you mean 'price'?"
    """

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(f"{message} {hint}".strip())
        self.message = message
        self.hint = hint

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.hint)


class AbsentError(InputError, AttributeError):
    """An error for what a kind of model lacks, which ``hasattr`` can tell."""


class UcurveWarning(UserWarning):
    """The category of every warning that ucurve issues.

    Example:
        >>> import warnings
        >>> warnings.simplefilter("ignore", uc.UcurveWarning)
    """


@dataclass(frozen=True)
class Note:
    """A warning that is kept with a result.

    Args:
        code: A name for its kind, which stays the same from release to release.
        message: What it says.
        columns: The columns that it is about.

    Example:
        >>> note = uc.check({"x": [1, 2, 3, 5], "one": [1] * 4, "y": [2, 1, 4, 3]}, "y")[0]
        >>> note.code, note.columns
        ('constant', ('one',))
    """

    code: str
    message: str
    columns: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.message


def gathered(code: str, message: str, details: Mapping[str, str], most: int = 12) -> list[Note]:
    """One note on all the columns that have a detail, which are listed at the message's {}."""
    shown = [f"{name!r} ({detail})" if detail else repr(name) for name, detail in details.items()]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    listed = ", ".join(shown[:most]) + rest
    return [Note(code, message.replace("{}", listed, 1), tuple(details))] if details else []


def count(n: int, noun: str) -> str:
    """A number with its noun: ``count(1200, "row")`` is "1,200 rows"."""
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


def check_whole(setting: str, value: object, least: int, most: int = 2**62) -> int:
    """The value as an ``int``, if it is a whole number in [least, most]."""
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    span = f"{least} or more" if most == 2**62 else f"from {least} to {most:,}"
    raise InputError(f"{setting} must be a whole number, {span}, not {value!r}.")


def check_flag(setting: str, value: object) -> bool:
    """The value as a ``bool``, if it is true, false, 1 or 0."""
    if value not in (True, False):
        raise InputError(f"{setting} must be true or false, not {value!r}.")
    return bool(value)


def check_names(setting: str, value: object) -> tuple[str, ...]:
    """One name, or several, as a tuple."""
    listed = isinstance(value, Iterable) and not isinstance(value, str)
    names = tuple(cast("Iterable[Any]", value)) if listed else (value,)
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{setting} must be a name or a list of names, not {value!r}.")
    return tuple(map(str, names))


def check_between(setting: str, value: object, low: float, high: float) -> float:
    """The value as a ``float``, if it lies in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{setting} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def check_level(level: object) -> float:
    """A confidence level, which lies strictly between 0 and 1."""
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(
            f"The confidence level must lie between 0 and 1, as 0.95 does, not be {level!r}."
        )
    return float(level)


def argument(keyword: str, names: Iterable[str]) -> str:
    """Some columns as the value of a keyword, to be pasted into a call."""
    return f"{keyword}={json.dumps(list(names)[:8], ensure_ascii=False)}"


def warn(notes: Iterable[Note]) -> None:
    """Issue notes as warnings that point at the caller's own line."""
    level, frame, package = 1, inspect.currentframe(), str(Path(__file__).parent)
    while frame and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    for note in notes:
        warnings.warn(note.message, UcurveWarning, stacklevel=level)
