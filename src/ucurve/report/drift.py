"""How new rows differ from the training rows, in words and as a table."""

from collections.abc import Collection, Sequence

import polars as pl

from ucurve.errors import Note
from ucurve.report.text import brief
from ucurve.summaries.drift import Shift

PREDICTION = "(prediction)"
_MOST_NAMED = 8


def drift_table(shifts: Sequence[Shift], drifted: Collection[Shift]) -> pl.DataFrame:
    schema = {"column": str, "level": str, "before": float, "after": float, "psi": float}
    rows = [(_name(s), s.level, s.before, s.after, s.psi, s.p, s in drifted) for s in shifts]
    return pl.DataFrame(rows, schema | {"p": float, "drifted": bool}, orient="row").fill_nan(None)


def drift_notes(drifted: Sequence[Shift]) -> list[Note]:
    if not drifted:
        return []
    features = [shift for shift in drifted if shift.feature]
    named = ", ".join(f"{_name(shift)!r} ({_change(shift)})" for shift in features[:_MOST_NAMED])
    more = f" and {len(features) - _MOST_NAMED:,} more" if len(features) > _MOST_NAMED else ""
    words = [f"These rows differ from the training rows{' in ' if named else ''}{named}{more}."]
    for shift in (shift for shift in drifted if not shift.feature):
        what = "prediction" if shift.level is None else f"probability of {shift.level!r}"
        words.append(f"The mean {what} moved from {_from_to(shift)}.")
    words.append("The model's error may not be what was expected.")
    columns = (name for shift in features if shift.feature for name in shift.feature.columns)
    return [Note("drift", " ".join(words), tuple(dict.fromkeys(columns)))]


def _name(shift: Shift) -> str:
    return shift.feature.name if shift.feature else PREDICTION


def _change(shift: Shift) -> str:
    what = "its mean" if shift.level is None else repr(shift.level)
    return f"{what} went from {_from_to(shift)}"


def _from_to(shift: Shift) -> str:
    if shift.level is None:
        return f"{brief(shift.before)} to {brief(shift.after)}"
    return f"{shift.before:.1%} to {shift.after:.1%}"
