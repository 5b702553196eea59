"""Which level a database's cell is, by the same steps as ``predict`` takes.

Those are: its text as it is; that without white space; in lower case; and then its value.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from sqlglot import exp

from ucurve.data.encoding.levels import caseless_levels, spelling_of, truths_of, values_of_levels
from ucurve.data.reading import values
from ucurve.data.reading.kinds import DATES, DURATIONS, kind_of
from ucurve.data.reading.spelling import Spelling
from ucurve.errors import InputError
from ucurve.export.sql.columns import Columns
from ucurve.export.sql.nodes import Node, binary, case, number, text

_TRUTHS = {"true": ("TRUE", "True"), "false": ("FALSE", "False")}


def of_column(
    column: str, levels: Sequence[str], results: Sequence[Node], other: Node, columns: Columns
) -> Node:
    """The result for a column's level, or the ``other`` if that is None or there is no level."""
    stripped, result = columns.stripped(column), _by_value(column, levels, results, other, columns)
    caseless = {
        word: k
        for level, k in caseless_levels(levels).items()
        for word in _lowered(level, levels[k])
    }
    result = of_text(exp.Lower(this=stripped), caseless.items(), results, result)
    result = of_text(stripped, spellings(levels).items(), results, result)
    spelt = [spelling_of(level) for level in levels]
    if len(set(spelt)) == len(levels):
        return result
    if columns.dialect.name == "tsql":
        raise InputError(f"SQL Server can't tell levels of {column!r} that differ in white space.")
    exact = ((text(level), results[k] or other) for k, level in enumerate(levels))
    return case(exact, result, of=columns.text(column))


def of_text(
    label: Node, words: Iterable[tuple[str, int]], results: Sequence[Node], other: Node
) -> Node:
    return case(((text(word), results[k]) for word, k in words if results[k]), other, of=label)


def spellings(levels: Sequence[str]) -> dict[str, int]:
    """Each level's position, under every way that a database may write it, stripped."""
    spelt = {spelling_of(level): k for k, level in enumerate(levels)}
    truths = truths_of(levels) | {word: k for word, k in spelt.items() if word in _TRUTHS}
    # Some databases hold booleans as 1 and 0.
    words = {
        word: k
        for truth, k in truths.items()
        for word in (truth, *_TRUTHS[truth], str(int(truth == "true")))
    }
    for word, k in spelt.items():
        words[unicodedata.normalize("NFD", word)] = k
        words |= {f"{word}.0": k} if re.fullmatch(r"-?\d+", word) else {}
    return words | spelt


def _lowered(lower: str, level: str) -> list[str]:
    """What LOWER may make of a level in any case. Some databases lower only A to Z."""
    if lower == lower.upper():
        return []
    cases = lower, lower.upper(), lower.title(), lower.capitalize(), level.strip()
    return [word.encode().lower().decode() for word in cases]


def _by_value(
    column: str, levels: Sequence[str], results: Sequence[Node], other: Node, columns: Columns
) -> Node:
    """The result for a number or a date, however the database writes it."""
    recipe, dialect = columns.recipe, columns.dialect
    known = values_of_levels(levels, Spelling(recipe.decimal, recipe.date_format))
    if known is None:
        return other
    holds, stripped = kind_of(known.dtype), columns.stripped(column)
    if holds == DURATIONS:
        if any(level.lstrip("-").startswith("P") for level in levels):
            raise InputError(f"The levels of {column!r} are durations, which SQL can't match.")
        return other
    positions = {x: k for k, x in enumerate(values.numbers(known).tolist()) if abs(x) < 2**53}
    if holds == DATES:
        days = columns.days(column, DATES, getattr(known.dtype, "time_zone", None))
        milliseconds = exp.Floor(
            this=binary(exp.Add, binary(exp.Mul, days, number(864e5)), number(0.5))
        )
        x = case([(exp.Like(this=stripped, expression=text("____-__-__%")), milliseconds)])
        positions = {float(np.floor(day * 864e5 + 0.5)): k for day, k in positions.items()}
    else:
        x = dialect.write(dialect.by_value, x=columns.raw(column), s=stripped)
        positions = _as_singles(positions) | positions
    return case(
        ((number(value), results[k]) for value, k in positions.items() if results[k]), other, of=x
    )


def _as_singles(positions: dict[float, int]) -> dict[float, int]:
    """Levels that may be held in single precision, as databases cast and write those.

    MySQL writes only six digits.
    """
    singles = {
        np.float32(x): k
        for x, k in positions.items()
        if x % 1 and x in (float(np.float32(x)), float(str(np.float32(x))))
    }
    forms = float, lambda x: float(str(x)), lambda x: float(f"{x:.6g}")
    written = [{form(x): k for x, k in singles.items()} for form in forms]
    return {x: k for form in written if len(form) == len(singles) for x, k in form.items()}
