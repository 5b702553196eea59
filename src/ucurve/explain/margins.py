"""Average marginal effects: how the mean prediction moves with each variable."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.data.bases.basis import Steps
from ucurve.data.encoding.features import Feature
from ucurve.data.formula.evaluate import is_smooth
from ucurve.data.reading.sources import as_table
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError
from ucurve.models.estimates import Estimates
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats, Ints, chunks

# A central difference over this share of a range is good to about ten digits.
_STEP = 1e-5


@dataclass(frozen=True)
class Change:
    """Some ``features`` go from the values ``before`` to those ``after``, over a ``distance``."""

    term: str
    level: str | None
    features: list[int]
    before: Floats
    after: Floats
    rows: Ints
    distance: float = 1.0


def margins(fit: Fit, sample: Sample, table: Table, level: float) -> pl.DataFrame:
    if not isinstance(model := fit.model, LinearModel):
        raise AbsentError(f"A {fit.method.label} model has no margins.", hint="See its effects().")
    found = None if model.inference is None else Estimates.of(model, fit.design)
    # Of two classes only the positive one is shown.
    entries = np.arange((*fit.design.response.shape, 1)[0])
    entries, tables = np.array(model.link.outputs) if len(entries) == 2 else entries, []
    for change in _changes(model, sample, table):
        values, gradients = (part[entries] for part in _average(model, sample, change))
        columns: dict[str, Any] = {"estimate": values} | dict.fromkeys(
            ("se", "statistic", "p", "low", "high"), np.nan
        )
        if found is not None:
            columns = found.tests(values, gradients, level)
        names = {
            "term": change.term,
            "level": pl.Series([change.level] * len(values), dtype=pl.String),
        }
        tables.append(pl.DataFrame(fit.design.response.output_columns(entries) | names | columns))
    if not tables:
        raise AbsentError("This model has no predictor, so it has no margins.")
    return pl.concat(tables).fill_nan(None)


def _changes(model: LinearModel, sample: Sample, table: Table) -> Iterator[Change]:
    """A slope for each column, through all its smooth uses; and a difference for each level."""
    design, n, done = model.own_design(sample.design), len(sample.y), set()
    bases: list[list[object]] = [[] for _ in design.features]
    for factor in (factor for term in design.terms for factor in term.factors):
        bases[factor.feature].append(factor.basis)
    is_banded = [bool(own) and all(isinstance(basis, Steps) for basis in own) for own in bases]
    smooth = [
        j
        for j, feature in enumerate(design.features)
        if not feature.levels
        and not is_banded[j]
        and (not feature.expression or is_smooth(feature.expression))
    ]
    for j, feature in enumerate(design.features):
        if feature.levels or is_banded[j]:
            labels, places = _places(feature, bases[j], sample.X[:, j])
            for label, place in zip(labels[1:], places[1:], strict=True):
                before, after = (np.full((n, 1), each) for each in (places[0], place))
                yield Change(feature.name, label, [j], before, after, np.arange(n))
        elif j not in smooth:
            yield _slope(feature.name, [j], np.ones((n, 1)), sample)
        for name in feature.columns if j in smooth else ():
            if name not in done:
                done.add(name)
                own = [k for k in smooth if name in design.features[k].columns]
                rates = [_rate(design.features[k], name, table, sample) for k in own]
                yield _slope(name, own, np.column_stack(rates), sample)


def _places(feature: Feature, bases: list[object], x: Floats) -> tuple[list[str], Floats]:
    """The names of its levels or bands, and a value in each."""
    if not bases or not isinstance(steps := bases[0], Steps):
        return list(feature.levels), np.arange(len(feature.levels), dtype=np.float64)
    x = x[~np.isnan(x)]
    pieces, firsts = np.unique(steps.pieces(x), return_index=True)
    return [steps.labels[k] for k in pieces], x[firsts]


def _rate(feature: Feature, name: str, table: Table, sample: Sample) -> Floats:
    """The derivative of a feature in one of its columns, at each row."""
    if feature.expression is None:
        return np.ones(len(sample.y))
    columns = {each: table.numbers(each)[sample.table_rows] for each in feature.columns}
    x = columns[name]
    step = _STEP * np.where(x == 0, 1e-3 * np.nanmax(np.abs(x)), np.abs(x))
    low, here, high = (feature.encode(as_table(columns | {name: x + k * step})) for k in (-1, 0, 1))
    # At the edge of a function's domain, as for sqrt(0), there is only one side.
    return np.where(np.isinf(low), high - here, (high - low) / 2) / step


def _slope(name: str, features: list[int], rates: Floats, sample: Sample) -> Change:
    """Over the rows that have the variable."""
    X = sample.X[:, features]
    rows = np.flatnonzero(~np.isnan(X).all(axis=1))
    ranges = [sample.features[j].high - sample.features[j].low or 1.0 for j in features]
    step = _STEP / max(float(np.nanmax(np.abs(rates[rows]) / ranges)), 1e-300)
    return Change(name, None, features, X - step * rates, X + step * rates, rows, 2 * step)


def _average(model: LinearModel, sample: Sample, change: Change) -> tuple[Floats, Floats]:
    """The weighted mean change in each entry of a prediction, and its gradient."""
    design = model.own_design(sample.design)
    values: Any = 0
    gradients: Any = 0
    # A slope stays within each row's own band.
    held = [
        column
        for term, span in zip(design.terms, design.spans, strict=True)
        if change.level is None
        and any(isinstance(f.basis, Steps) and f.feature in change.features for f in term.factors)
        for column in span
    ]
    slopes = np.array([each.slopes for each in model.predictors]).T
    levels, origin = [each.level for each in model.predictors], model.predictors[0].origin
    for rows in chunks(change.rows):
        X, w = sample.X[rows], sample.w[rows] / sample.w[change.rows].sum() / change.distance
        unchanged = design.matrix(X)[:, held] if held else np.empty((len(rows), 0))
        for sign, moved in ((-1, change.before), (1, change.after)):
            X[:, change.features] = moved[rows]
            D = design.matrix(X).copy()
            D[:, held] = unchanged
            eta = levels + (D - origin) @ slopes
            eta += 0 if sample.offset is None else sample.offset[rows, None]
            values += sign * w @ model.link.predict(eta).reshape(len(rows), -1)
            D = np.column_stack([np.ones(len(rows)), D]) * (sign * w)[:, None]
            gradients += np.tensordot(model.link.jacobian(eta), D, axes=(0, 0))
    return np.asarray(values), np.reshape(gradients, (np.size(values), -1))
