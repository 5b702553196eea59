"""What a report needs of the rows themselves: held-out predictions, and a hash."""

from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.numerics.arrays import Floats, Ints
from ucurve.summaries.held_out import HeldOut

_POINTS, _WORST, _PERIODS, _FEW_ROWS = 1_000, 10, 150, 5


@dataclass(frozen=True)
class Predicted:
    """Some rows of the caller's table, from 0: their targets, and their held-out predictions.

    A number's are in its original units, and ``raw`` has the predictions on the model's scale.
    """

    row: Ints
    y: Floats
    predicted: Floats
    raw: Floats
    residuals: Floats | None = None


@dataclass(frozen=True)
class Timeline:
    """The mean target and held-out prediction in each period, in the original units."""

    times: Floats
    y: Floats
    predicted: Floats
    is_date: bool


@dataclass(frozen=True)
class Inspection:
    """A report's view of a table: ``unused`` names its other columns, ``height`` counts its rows.

    Only if it ``shows_rows`` may a report give the target of a row that it names.
    """

    digest: str = "not known: a model file does not hold them"
    height: int | None = None
    unused: list[str] = field(default_factory=list)
    mean_weight: float = 1.0
    some: Predicted | None = None
    worst: Predicted | None = None
    timeline: Timeline | None = None
    shows_rows: bool = False


def inspect(
    fit: Fit, sample: Sample, table: Table | None, held_out: HeldOut | None, times: Floats | None
) -> Inspection:
    used = {*fit.columns, fit.recipe.target}
    if (target := fit.recipe.left_side) is not None:
        used.update(target.columns)
    unused = [] if table is None else [name for name in table.names if name not in used]
    known = _digest(sample), table.height if table else None, unused, sample.mean_weight
    if held_out is None:
        return Inspection(*known)
    rows, response = held_out.once(), sample.response
    y, w, predicted = sample.y[rows.index], sample.w[rows.index], rows.predicted
    losses = w * response.loss().of(y, predicted[:, None])[:, 0]
    residuals = response.residuals(y, w, predicted)

    actual, means = y, predicted
    if fit.smearing is not None:
        actual, means = fit.in_original_units(y, predicted, sample.X[rows.index])

    def take(chosen: Ints) -> Predicted:
        numbers = sample.row_numbers[rows.index[chosen]]
        sizes = None if residuals is None else residuals[chosen]
        return Predicted(numbers, actual[chosen], means[chosen], predicted[chosen], sizes)

    order = np.argsort(-losses)[: 100 * _WORST]
    # A row that stands for many cases is listed once.
    _, firsts = np.unique(sample.table_rows[rows.index[order]], return_index=True)
    worst = order[np.sort(firsts)][:_WORST]
    some = np.random.default_rng(0).permutation(len(y))[:_POINTS]
    timeline = None if times is None else _timeline(fit, table, times[rows.index], actual, means)
    return Inspection(*known, take(np.union1d(worst, some)), take(worst), timeline)


def _digest(sample: Sample) -> str:
    digest = sha256()
    for part in (sample.X, sample.y, sample.w, *([] if sample.offset is None else [sample.offset])):
        digest.update(part.tobytes() if not part.size else part.data)
    of_some = f" (of {len(sample.y):,} of them)" if len(sample.y) < len(sample) else ""
    return digest.hexdigest() + of_some


def _timeline(
    fit: Fit, table: Table | None, times: Floats, y: Floats, predicted: Floats
) -> Timeline:
    if predicted.ndim > 1:
        entry = min(fit.design.response.shown.entries)
        y, predicted = 1.0 * (y == entry), predicted[:, entry]
    distinct, position = np.unique(times, return_inverse=True)
    length = -(-len(distinct) // min(_PERIODS, max(len(times) // _FEW_ROWS, 1)))
    # Whole weeks, lest they beat with the days.
    if length > 1 and np.median(np.diff(distinct)) == 1:
        length = 7 * -(-length // 7)
    period = position // length
    rows, columns = np.bincount(period), (times, y, predicted)
    times, y, predicted = (np.bincount(period, column) / rows for column in columns)
    is_date = False
    if table is not None and fit.recipe.time is not None:
        is_date = table.quantities(fit.recipe.time, as_dates=True).dtype in (pl.Date, pl.Datetime)
    return Timeline(times, y, predicted, is_date)
