"""A model beside a rival, as words, tables and JSON."""

from typing import Any

import numpy as np
import polars as pl

from ucurve.assess.duel import Duel, Movement
from ucurve.models.band_labels import describe
from ucurve.numerics.arrays import Floats
from ucurve.report import phrases
from ucurve.report.story import percent
from ucurve.report.text import Figure, brief, table

CAPTIONS = {
    "lift": "Each tenth of the {}, from where the model is furthest below its rival to where "
    "it is furthest above. The better one follows the actual values.",
    "moves": "The share of the {} that moves by how much, from the rival to the model.",
    "segments": "The segments that move most.",
}


def verdict(duel: Duel, loss: str) -> list[str]:
    words = []
    if duel.error and (difference := duel.difference):
        theirs = phrases.as_shown(duel.error.error, loss)
        ends = (duel.error.error + x for x in (difference.error, difference.low, difference.high))
        more, low, high = (phrases.as_shown(end, loss) - theirs for end in ends)
        standing = "The data can't tell the model from"
        if difference.high < 0 or difference.low > 0:
            standing = f"The model is clearly {'better' if more < 0 else 'worse'} than"
        words.append(
            f"{standing} {duel.rival}, whose {phrases.measure(loss)} is {brief(theirs)}. The "
            f"difference is {_signed(more)} (95% interval {_signed(low)} to {_signed(high)})."
        )
    if movement := duel.movement:
        shares, step = movement.moves[:, 0], _amount(movement, movement.edges[-2])
        words.append(
            f"From {duel.rival} to the model, predictions rise by more than {step} for "
            f"{percent(shares[-2:].sum())} of the {duel.unit}, and fall by as much for "
            f"{percent(shares[:2].sum())}."
        )
    return words


def tables(duel: Duel) -> dict[str, pl.DataFrame]:
    """Each group's ``share`` of the exposure, and its means by the model, the rival and in fact."""
    if (movement := duel.movement) is None:
        return {}
    edges, segments = movement.edges.tolist(), movement.segments
    levels = [describe(segment.banding)["level"][segment.band] for segment in segments]
    labels: dict[str, dict[str, Any]] = {
        "lift": {"group": np.arange(1, len(movement.lift) + 1)},
        "moves": {"low": [None, *edges], "high": [*edges, None]},
        "segments": {"column": [segment.banding.name for segment in segments], "level": levels},
    }
    means = movement.lift, movement.moves, np.array([s.means for s in segments]).reshape(-1, 4)
    return {
        name: _frame(labels[name], rows, movement) for name, rows in zip(labels, means, strict=True)
    }


def rows_of(duel: Duel, name: str) -> tuple[list[str], list[list[Any]]]:
    """One of the tables, as a header and rows for a reader."""
    assert duel.movement is not None
    movement, frame = duel.movement, tables(duel)[name].filter(pl.col("share") > 0)
    if name == "moves":
        bands = [_band(movement, *ends) for ends in frame["low", "high"].iter_rows()]
        frame = frame.select(pl.Series("move", bands), pl.exclude("low", "high"))
    frame = frame.drop("actual") if duel.error is None else frame
    forms: dict[str, Any] = {"share": percent, "change": lambda x: _amount(movement, x, "+")}
    return frame.columns, [
        [Figure(forms[key](cell)) if key in forms else cell for key, cell in row.items()]
        for row in frame.iter_rows(named=True)
    ]


def to_text(duel: Duel) -> list[str]:
    return [table(*rows_of(duel, name)) for name, frame in tables(duel).items() if len(frame)]


def to_dict(duel: Duel) -> dict[str, Any]:
    difference = duel.difference
    return {
        "error": duel.error and duel.error.error,
        "diff": difference and difference.error,
        "diff_low": difference and difference.low,
        "diff_high": difference and difference.high,
        "relative": duel.movement and duel.movement.is_relative,
        **dict.fromkeys(CAPTIONS),
        **{name: frame.to_dicts() for name, frame in tables(duel).items()},
    }


def _frame(labels: dict[str, Any], means: Floats, movement: Movement) -> pl.DataFrame:
    columns = dict(zip(("share", "model", "rival", "actual"), means.T, strict=True))
    change = (pl.col("model") - pl.col("rival")) / (pl.col("rival") if movement.is_relative else 1)
    frame = pl.DataFrame(labels | columns).with_columns(change=change)
    return frame.with_columns(
        pl.when(pl.col("share") > 0).then(pl.col(*[*columns][1:], "change"))
    ).fill_nan(None)


def _signed(x: float) -> str:
    return "+" * (x > 0) + brief(x, 3)


def _amount(movement: Movement, x: float, plus: str = "") -> str:
    return plus * bool(x > 0) + (percent(x) if movement.is_relative else brief(x, 3))


def _band(movement: Movement, low: float | None, high: float | None) -> str:
    ends = [_amount(movement, end, "+") for end in (low, high) if end is not None]
    return (
        " to ".join(ends) if len(ends) == 2 else f"{'below' if low is None else 'over'} {ends[0]}"
    )
