"""The order of a category's levels, and which of them a new cell is."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ucurve.data import calendar
from ucurve.data.formula.terms import Variable
from ucurve.data.reading import values
from ucurve.data.reading.cells import as_text
from ucurve.data.reading.kinds import kind_of
from ucurve.data.reading.spelling import Spelling
from ucurve.errors import InputError, Note, gathered, suggest
from ucurve.numerics.arrays import Floats


def ordered_levels(
    variable: Variable, cells: pl.Series, text: pl.Series, rule: str | None
) -> list[str]:
    """Sorted, or as the ``cells`` declare; but any reference that the formula names is first."""
    expression = variable.expression
    is_named_part = expression is not None and expression.is_call(*calendar.NAMES)
    declared = values.declared_levels(cells) if rule == "declared" or is_named_part else None
    levels = values.levels_of(text) if declared is None else declared
    if variable.reference is None:
        return levels
    return sorted(levels, key=lambda level: _spelling(level) != _spelling(variable.reference or ""))


def check_reference(variable: Variable, levels: Sequence[str]) -> None:
    if variable.reference is not None and _spelling(levels[0]) != _spelling(variable.reference):
        raise InputError(
            f"No row has the level {variable.reference!r} that {variable.name} names.",
            hint=suggest(variable.reference, levels),
        )


def order_notes(
    used: Mapping[str, Sequence[str]], declared: Mapping[str, Sequence[str]], rule: str | None
) -> list[Note]:
    """On the categories whose levels are ``used`` in another order than was ``declared``."""
    if rule == "declared" and used and not declared:
        message = (
            "No order of levels was found, so they are sorted. A pandas Categorical or a Polars "
            "Enum declares one, though Parquet keeps only the Enum's. In a formula, "
            "C(name, ref=...) chooses a reference."
        )
        return [Note("declared-order", message)]
    differing = {}
    for name, order in declared.items() if rule is None else ():
        known = set(used[name])
        own = [level for level in order if level in known]
        if own not in (list(used[name][: len(own)]), sorted(own)):  # pandas sorts by itself.
            differing[name] = f"declared from {own[0]!r}, sorted from {used[name][0]!r}"
    message = (
        "The declared order of levels is ignored in {}. The first level is the reference, and of "
        'two classes the second is the positive one. levels="declared" keeps your order, and '
        'levels="sorted" sorts without this warning.'
    )
    return gathered("declared-order", message, differing)


def positions_among(cells: pl.Series, levels: Sequence[str], spelling: Spelling) -> Floats:
    """Each cell's level, however it is spelt or typed; NaN if it is missing or is none of them."""
    if cells.dtype != pl.Binary:
        values.is_text(cells)
    found = values.codes(text := as_text(cells), list(levels))
    if len(rows := np.flatnonzero(np.isnan(found) & ~values.gaps(cells))):
        known = truths_of(levels) | {_spelling(level): k for k, level in enumerate(levels)}
        others = text.gather(rows).to_list()
        of_text = {cell: known.get(_spelling(cell), np.nan) for cell in set(others)}
        found[rows] = [of_text[cell] for cell in others]
        rows = rows[np.isnan(found[rows])]
    if len(rows) and cells.dtype != pl.Binary and all(re.search(r"\d", level) for level in levels):
        found[rows] = _by_value(cells.gather(rows), levels, spelling)
    return found


def truths_of(levels: Sequence[str]) -> dict[str, int]:
    """The positions of "true" and "false" among levels, such as yes and no, that stand for them.

    DuckDB and others take a column of such words for booleans.
    """
    words = {level.lower(): k for k, level in enumerate(levels)}
    for yes, no in (("yes", "no"), ("y", "n"), ("t", "f")):
        if yes in words and no in words:
            return {"true": words[yes], "false": words[no]}
    return {}


def _spelling(label: str) -> str:
    """As ``values.labels`` spells it, and stripped, as a file's text is."""
    label = re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", label).strip())
    return label.lower() if label in ("TRUE", "True", "FALSE", "False") else label


def _by_value(cells: pl.Series, levels: Sequence[str], spelling: Spelling) -> Floats:
    """Where the levels are numbers or dates: 01067 is 1067, and a date is one in any format."""
    found = np.full(len(cells), np.nan)
    try:
        known = replace(spelling).read(pl.Series(levels, dtype=pl.String))
        cells = replace(spelling).read(as_text(cells)) if values.is_text(cells) else cells
    except InputError:
        return found
    if kind_of(known.dtype) != kind_of(cells.dtype) or known.drop_nulls().is_duplicated().any():
        return found
    position = {x: k for k, x in enumerate(values.numbers(known)) if abs(x) < 2**53}
    return np.array([position.get(x, np.nan) for x in values.numbers(cells)])
