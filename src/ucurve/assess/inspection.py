"""What a report needs of the rows themselves: held-out predictions, their ids, and a hash."""

from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
import polars as pl

from ucurve.assess.held_out import HeldOut
from ucurve.assess.records import Fit
from ucurve.data.reading.cells import as_text
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.numerics.arrays import Floats, Ints

_POINTS, _WORST, _PERIODS = 1_000, 10, 150


@dataclass(frozen=True)
class Predicted:
    """Some rows of the caller's table, from 0: their targets, and their held-out predictions.

    ``ids`` has the name and the cells of a column that tells them apart, if there is one.
    """

    row: Ints
    y: Floats
    predicted: Floats
    residuals: Floats | None = None
    ids: pl.Series | None = None


@dataclass(frozen=True)
class Timeline:
    """The mean target and held-out prediction in each period, in the original units."""

    times: Floats
    y: Floats
    predicted: Floats
    is_date: bool


@dataclass(frozen=True)
class Inspection:
    """``unused`` names the table's other columns, and ``height`` counts its rows."""

    digest: str = "not known: a model file does not hold them"
    height: int | None = None
    unused: list[str] = field(default_factory=list)
    mean_weight: float = 1.0
    some: Predicted | None = None
    worst: Predicted | None = None
    timeline: Timeline | None = None


def inspect(
    fit: Fit, sample: Sample, table: Table | None, held_out: HeldOut | None, times: Floats | None
) -> Inspection:
    used = {*fit.columns, fit.recipe.target}
    if (target := fit.recipe.parse().response) is not None:
        used.update(target.columns)
    unused = [] if table is None else [name for name in table.names if name not in used]
    known = _digest(sample), table.height if table else None, unused, sample.mean_weight
    if held_out is None:
        return Inspection(*known)
    rows, response = held_out.once(), sample.response
    y, w, predicted = sample.y[rows.index], sample.w[rows.index], rows.predicted
    losses, residuals = (
        w * response.loss().of(y, predicted[:, None])[:, 0],
        response.residuals(y, w, predicted),
    )

    def take(own: Ints, ids: pl.Series | None = None) -> Predicted:
        index = rows.index[own]
        return Predicted(
            sample.row_numbers[index],
            y[own],
            predicted[own],
            None if residuals is None else residuals[own],
            None if ids is None else as_text(ids.gather(sample.table_rows[index])),
        )

    order = np.argsort(-losses)[: 100 * _WORST]
    # A row that stands for many cases is listed once.
    worst = order[np.sort(np.unique(sample.table_rows[rows.index[order]], return_index=True)[1])][
        :_WORST
    ]
    some = np.random.default_rng(0).permutation(len(y))[:_POINTS]
    timeline = None if times is None else _timeline(fit, table, times[rows.index], y, predicted)
    ids = None if table is None else _ids(table, unused, fit)
    return Inspection(*known, take(np.union1d(worst, some)), take(worst, ids), timeline)


def _digest(sample: Sample) -> str:
    digest = sha256()
    for part in (sample.X, sample.y, sample.w, *([] if sample.offset is None else [sample.offset])):
        digest.update(part.tobytes() if not part.size else part.data)
    of_some = f" (of {len(sample.y):,} of them)" if len(sample.y) < len(sample) else ""
    return digest.hexdigest() + of_some


def _ids(table: Table, unused: list[str], fit: Fit) -> pl.Series | None:
    """The first column of labels, whole numbers or dates that differs in every row."""
    suspects = [name for note in fit.notes if note.code == "identifier" for name in note.columns]
    for name in [name for name in (*unused, *suspects, fit.recipe.time) if name and name in table][
        :20
    ]:
        cells = table.given(name).values
        if cells.dtype.is_nested() or cells.dtype.is_float() or cells.dtype == pl.Object:
            continue
        is_fraction = cells.dtype == pl.String and cells.str.contains(r"^-?\d*[.,]\d+$").any()
        if not is_fraction and cells.n_unique() == len(cells):
            return cells
    return None


def _timeline(
    fit: Fit, table: Table | None, times: Floats, y: Floats, predicted: Floats
) -> Timeline:
    if fit.classes is not None:
        own = fit.classes.positive or 0
        y, predicted = 1.0 * (y == own), predicted[:, own]
    distinct, position = np.unique(times, return_inverse=True)
    length = -(-len(distinct) // _PERIODS)
    if (
        length > 1 and np.median(np.diff(distinct)) == 1
    ):  # Whole weeks, lest they beat with the days.
        length = 7 * -(-length // 7)
    period = position // length
    rows, columns = np.bincount(period), (times, *fit.in_original_units(y, predicted))
    times, y, predicted = (np.bincount(period, each) / rows for each in columns)
    is_date = False
    if table is not None and fit.recipe.time is not None:
        is_date = table.quantities(fit.recipe.time, as_dates=True).dtype in (pl.Date, pl.Datetime)
    return Timeline(times, y, predicted, is_date)
