"""The order of a category's levels, and which of them a new cell is."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ucurve.data import calendar
from ucurve.data.formula.terms import Variable
from ucurve.data.holidays import NO_HOLIDAY
from ucurve.data.reading import values
from ucurve.data.reading.cells import as_text
from ucurve.data.reading.kinds import kind_of
from ucurve.data.reading.meaning import Doubts
from ucurve.data.reading.spelling import Spelling
from ucurve.errors import InputError, suggest
from ucurve.numerics.arrays import Floats


def ordered_levels(
    variable: Variable, cells: pl.Series, text: pl.Series, rule: str | None
) -> list[str]:
    """The levels as the ``cells`` declare them, or else sorted. A formula's reference is first."""
    expression = variable.expression
    is_named_part = expression is not None and expression.is_call(*calendar.NAMES)
    declared = values.declared_levels(cells) if rule != "sorted" or is_named_part else None
    levels = values.levels_of(text) if declared is None else declared
    if variable.reference is None:
        return sorted(levels, key=NO_HOLIDAY.__ne__) if expression else levels
    return sorted(
        levels, key=lambda level: spelling_of(level) != spelling_of(variable.reference or "")
    )


def check_reference(variable: Variable, levels: Sequence[str]) -> None:
    if variable.reference is not None and spelling_of(levels[0]) != spelling_of(variable.reference):
        raise InputError(
            f"No row has the level {variable.reference!r} that {variable.name} names.",
            hint=suggest(variable.reference, levels),
        )


def in_one_case(text: pl.Series, name: str, doubts: Doubts) -> pl.Series:
    """Labels such as North, north and NORTH, all in their commonest spelling.

    Case is kept where it seems to carry the meaning, as in the codes xYz and XyZ, or AA, Aa and aa.
    """
    distinct = text.drop_nulls().unique()
    if (levels := distinct.str.to_lowercase().n_unique()) in (1, len(distinct)):
        return text
    spellings, rows = defaultdict(list), dict(text.drop_nulls().alias("").value_counts().rows())
    for label in sorted(rows, key=lambda label: (-rows[label], label)):
        spellings[label.lower()].append(label)
    usual = {label: alike[0] for alike in spellings.values() for label in alike[1:]}
    involved = {*usual, *usual.values()}
    has_words = any(re.search(r"[^\W\d]{3}", label) for label in usual)
    are_slips = sum(map(rows.__getitem__, usual)) < sum(map(rows.__getitem__, involved)) / 5
    is_regular = all(s in (s.lower(), s.upper(), s.title(), s.capitalize()) for s in usual)
    if not (is_regular and (has_words or are_slips or levels == 2)):
        return text
    doubts.add("letter-case", name, f"{(first := min(usual))!r} is {usual[first]!r}")
    return text.replace(usual)


def positions_among(cells: pl.Series, levels: Sequence[str], spelling: Spelling) -> Floats:
    """Each cell's level, however it is spelt or typed; NaN if it is missing or is none of them."""
    if cells.dtype == pl.Boolean and len(cells) > 3:
        three = positions_among(pl.Series([False, True, None]), levels, spelling)
        return three.take(cells.cast(pl.Int64).fill_null(2).to_numpy())
    if cells.dtype != pl.Binary:
        values.is_text(cells)
    positions = values.codes(text := as_text(cells), list(levels))
    if not len(rows := np.flatnonzero(np.isnan(positions) & ~values.gaps(cells))):
        return positions
    # Each of the other spellings is looked up once.
    firsts = rows[(others := text.gather(rows)).arg_unique().to_numpy()]
    distinct, caseless = text.gather(firsts).to_list(), caseless_levels(levels)
    known = truths_of(levels) | {spelling_of(level): k for k, level in enumerate(levels)}
    spelt = map(spelling_of, distinct)
    places = np.array([known.get(s, caseless.get(s.lower(), np.nan)) for s in spelt], np.float64)
    if (unknown := np.isnan(places)).any() and cells.dtype != pl.Binary:
        places[unknown] = _by_value(cells.gather(firsts[unknown]), levels, spelling)
    positions[rows] = places[values.codes(others, distinct).astype(np.int64)]
    return positions


def caseless_levels(levels: Sequence[str]) -> dict[str, int]:
    """The positions of the levels in lower case, but for those that only case tells apart."""
    times = Counter(lower := [spelling_of(level).lower() for level in levels])
    return {level: k for k, level in enumerate(lower) if times[level] == 1}


def truths_of(levels: Sequence[str]) -> dict[str, int]:
    """The positions of "true" and "false" among levels, such as yes and no, that stand for them.

    DuckDB and others take a column of such words for booleans.
    """
    words = {level.lower(): k for k, level in enumerate(levels)}
    for yes, no in (("yes", "no"), ("y", "n"), ("t", "f")):
        if yes in words and no in words:
            return {"true": words[yes], "false": words[no]}
    return {}


def spelling_of(label: str) -> str:
    """A label as ``values.labels`` spells it, and stripped, as a file's text is."""
    label = re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", label).strip())
    return label.lower() if label in ("TRUE", "True", "FALSE", "False") else label


def values_of_levels(levels: Sequence[str], spelling: Spelling) -> pl.Series | None:
    """Levels as numbers, dates or durations, if all have digits and no two have one value."""
    if not all(re.search(r"\d", level) for level in levels):
        return None
    try:
        known = replace(spelling).read(pl.Series(levels, dtype=pl.String))
    except InputError:
        return None
    return None if known.drop_nulls().is_duplicated().any() else known


def _by_value(cells: pl.Series, levels: Sequence[str], spelling: Spelling) -> Floats:
    """Each cell's level, by value: 01067 is 1067, and a date is the same in any format."""
    unmatched = np.full(len(cells), np.nan)
    if (known := values_of_levels(levels, spelling)) is None:
        return unmatched
    try:
        cells = replace(spelling).read(as_text(cells)) if values.is_text(cells) else cells
    except InputError:
        return unmatched
    if kind_of(known.dtype) != kind_of(cells.dtype):
        return unmatched
    position = {x: k for k, x in enumerate(values.numbers(known)) if abs(x) < 2**53}
    return np.array([position.get(x, np.nan) for x in values.numbers(cells)])
