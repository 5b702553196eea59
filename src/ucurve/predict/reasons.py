"""Each new row's prediction, and its main reasons in words."""

from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import Encoded
from ucurve.data.reading.cells import as_text
from ucurve.data.reading.table import Table
from ucurve.explain.contributions import by_columns
from ucurve.models.sums import SumOfTerms
from ucurve.numerics.arrays import Floats
from ucurve.report.story import rounded
from ucurve.report.text import brief
from ucurve.summaries.smearing import Smearing

# A part that moves a prediction by less than this share of the greatest part's move is no reason.
_NEGLIGIBLE = 1e-3


def reasons(
    fit: Fit, table: Table, rows: Encoded, top: int, smearing: Smearing | None
) -> pl.DataFrame:
    """The predictions, and ``reason_1`` up to so many: null where a row has no more."""
    design, response = fit.design, fit.design.response

    def finished(plain: Floats) -> Floats:
        predicted = plain if rows.offset is None else response.with_offset(plain, rows.offset)
        return smearing.mean(predicted, rows.X, design) if smearing else predicted

    predicted = finished(fit.model.without_offset(rows.X, design))
    if (near := fit.model.neighbours(rows.X, design)) is not None:
        words = _of_neighbours(fit, near, top)
    else:
        words = _of_parts(
            fit, table, rows.X, finished, top, fit.subject if smearing else fit.recipe.target
        )
    columns = response.shown.columns(predicted if smearing else response.floored(predicted))
    said = (
        pl.Series(f"reason_{k + 1}", [w[k] if k < len(w) else None for w in words], pl.String)
        for k in range(top)
    )
    return pl.DataFrame(columns).with_columns(said)


def _of_parts(
    fit: Fit, table: Table, X: Floats, finished: Callable[[Floats], Floats], top: int, subject: str
) -> list[list[str]]:
    """How much each column or pair moves each prediction, from what it would be at an average part.

    Of classes, it is the chance of the predicted one, and the reasons that raise that come first.
    """
    model, shown, classes = fit.model, fit.design.response.shown, fit.design.classes
    contributions, parts = by_columns(fit, X)
    total = sum(parts.values(), np.repeat(contributions.base[:, None], len(X), axis=1))

    def predict(sums: Floats) -> Floats:
        if isinstance(model, SumOfTerms):
            return finished(model.link.predict(sums.T))
        return finished(sums.T.reshape(len(X), *fit.design.response.shape))

    whole = predict(total)
    moves = np.array([whole - predict(total - part) for part in parts.values()])
    moves = moves.reshape(len(parts), *whole.shape)
    if classes is not None:
        chosen = classes.choose(whole)
        moves = moves[:, np.arange(len(X)), chosen]
    sizes = np.abs(moves)
    counts = sizes > _NEGLIGIBLE * sizes.max(axis=0, initial=0)
    is_against = (moves < 0) & (classes is not None)
    order = np.lexsort([-sizes, is_against, ~counts], axis=0)[:top]
    names, values = list(parts), cache(lambda name: _values(fit, table, name))

    def words(i: int, j: int) -> str:
        cause = " with ".join(f"{name} = {values(name)[i]}" for name in names[j])
        verb = "raises" if moves[j, i] > 0 else "lowers"
        if not shown.is_share:
            return f"{cause} {verb} {subject} by {rounded(sizes[j, i], 3)}"
        what = shown.quantity(subject, None if classes is None else int(chosen[i]))
        return f"{cause} {verb} the {what} by {rounded(100 * sizes[j, i], 2)} percentage points"

    return [[words(i, j) for j in order[:, i] if counts[j, i]] for i in range(len(X))]


def _values(fit: Fit, table: Table, name: str) -> list[str]:
    """A column's cells, in few enough digits to read."""
    is_level = any(f.levels and f.name == name for f in fit.design.features)
    column = table.cells(name) if is_level else table.column(name)
    if is_level or not column.dtype.is_numeric() or "year" in name.lower():
        return as_text(column).fill_null("missing").to_list()
    return [brief(x, 6) or "missing" for x in table.numbers(name)]


def _of_neighbours(fit: Fit, near: pl.DataFrame, top: int) -> list[list[str]]:
    """The nearest training rows, which are all that a k-NN prediction has for reasons."""
    words: dict[int, list[str]] = {}
    for row, distance, value in (
        near.group_by("row", maintain_order=True)
        .head(top)["row", "distance", "prediction"]
        .iter_rows()
    ):
        target = f"{fit.recipe.target} = {brief(value) if isinstance(value, float) else value}"
        words.setdefault(row, []).append(
            f"a neighbour at distance {brief(distance, 2)} has {target}"
        )
    return list(words.values())
