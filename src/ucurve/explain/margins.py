"""Average marginal effects: how the mean prediction moves with each variable."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.data.bases.basis import Basis
from ucurve.data.bases.bins import Bins, Steps
from ucurve.data.encoding.design import Factor
from ucurve.data.encoding.features import Feature
from ucurve.data.formula.evaluate import is_smooth
from ucurve.data.reading.sources import as_table
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError
from ucurve.models.covariates import Changes
from ucurve.models.inference import tests_of
from ucurve.models.sums import CounterfactualSum, Gradients, SumOfTerms
from ucurve.models.terms import column_totals
from ucurve.numerics.arrays import Flags, Floats

# A central difference over this share of a range is good to about ten digits.
_STEP = 1e-5


@dataclass(frozen=True)
class _Comparison:
    """A variable's move by a ``distance``, from ``before`` to ``after`` in the ``counted`` rows."""

    variable: str
    level: str | None
    before: Changes
    after: Changes
    counted: Flags | bool = True
    distance: float = 1.0


def margins(fit: Fit, sample: Sample, table: Table, level: float) -> pl.DataFrame:
    """Each number's mean slope, and each level's mean difference from the reference."""
    model, design, response = fit.model, fit.design, fit.design.response
    terms = [term for term in model.terms(design) if not term.marks_gaps]
    factors = [factor for term in terms for factor in term.factors]
    if not isinstance(model, SumOfTerms) or any(isinstance(f.basis, Bins) for f in factors):
        raise AbsentError(f"A {fit.method.label} model has no margins.", hint="See its effects().")
    # Of two classes only the positive one is shown.
    entries = np.arange((*response.shape, 1)[0])
    entries, tables = np.array(model.link.outputs) if len(entries) == 2 else entries, []
    sums = CounterfactualSum(model, sample.X, design)
    products = [(), *(term.factors for term in model.terms(design))] if model.statistics() else []
    for comparison in _comparisons(factors, sample, table):
        values, gradients = _average(model, sums, sample, comparison, products)
        errors = model.errors(gradients, design) if products else None
        se, df = errors or (np.nan * values, np.nan * values)
        columns = {"estimate": values[entries]}
        columns |= tests_of(values[entries], se[entries], df[entries], level)
        levels = pl.Series([comparison.level] * len(entries), dtype=pl.String)
        names = {"term": comparison.variable, "level": levels}
        tables.append(pl.DataFrame(response.shown.output_columns(entries) | names | columns))
    if not tables:
        raise AbsentError("This model has no predictor, so it has no margins.")
    return pl.concat(tables).fill_nan(None)


def _comparisons(factors: Sequence[Factor], sample: Sample, table: Table) -> Iterator[_Comparison]:
    """A slope for each column, through all its smooth uses; and a difference for each level."""
    features, done = sample.features, set()
    bases: dict[int, list[Basis | None]] = defaultdict(list)
    for factor in factors:
        bases[factor.feature].append(factor.basis)
    banded = {j for j in bases if all(isinstance(basis, Steps) for basis in bases[j])}
    smooth = [
        j
        for j, feature in enumerate(features)
        if not feature.levels and j not in banded
        if not feature.expression or is_smooth(feature.expression)
    ]
    for j, feature in enumerate(features):
        if feature.levels or j in banded:
            labels, places = _places(feature, bases[j], sample.X[:, j])
            for label, place in zip(labels[1:], places[1:, None], strict=True):
                yield _Comparison(feature.name, label, {j: places[:1]}, {j: place})
        elif j not in smooth:
            yield _slope(feature.name, [j], np.ones((len(sample.y), 1)), sample)
        for name in feature.columns if j in smooth else ():
            if name not in done:
                done.add(name)
                moved = [k for k in smooth if name in features[k].columns]
                rates = [_rate(features[k], name, table, sample) for k in moved]
                yield _slope(name, moved, np.column_stack(rates), sample)


def _places(feature: Feature, bases: list[Basis | None], x: Floats) -> tuple[list[str], Floats]:
    """The names of a feature's levels or bands, and a value in each."""
    if not bases or not isinstance(steps := bases[0], Steps):
        return list(feature.levels), np.arange(len(feature.levels), dtype=np.float64)
    x = x[~np.isnan(x)]
    pieces, firsts = np.unique(steps.positions(x), return_index=True)
    return [steps.labels[k] for k in pieces], x[firsts]


def _rate(feature: Feature, name: str, table: Table, sample: Sample) -> Floats:
    """The derivative of a feature in one of its columns, at each row."""
    if feature.expression is None:
        return np.ones(len(sample.y))
    columns = {column: table.numbers(column)[sample.table_rows] for column in feature.columns}
    x = columns[name]
    step = _STEP * np.where(x == 0, 1e-3 * np.nanmax(np.abs(x)), np.abs(x))
    low, here, high = (feature.encode(as_table(columns | {name: x + k * step})) for k in (-1, 0, 1))
    # At the edge of a function's domain, as for sqrt(0), there is only one side.
    return np.where(np.isinf(low), high - here, (high - low) / 2) / step


def _slope(name: str, features: list[int], rates: Floats, sample: Sample) -> _Comparison:
    """A small step each way, in the rows that have the variable."""
    X = sample.X[:, features]
    counted = np.asarray(~np.isnan(X).all(axis=1))
    ranges = [sample.features[j].high - sample.features[j].low or 1.0 for j in features]
    step = _STEP / max(float(np.nanmax(np.abs(rates[counted]) / ranges)), 1e-300)
    before: Changes = dict(zip(features, (X - step * rates).T, strict=True))
    after: Changes = dict(zip(features, (X + step * rates).T, strict=True))
    return _Comparison(name, None, before, after, counted, 2 * step)


def _average(
    model: SumOfTerms,
    sums: CounterfactualSum,
    sample: Sample,
    comparison: _Comparison,
    products: Sequence[tuple[Factor, ...]],
) -> tuple[Floats, Gradients]:
    """The mean change in each entry of a prediction, and its gradient in these terms."""
    w = sample.w * comparison.counted
    w, values = w / w.sum() / comparison.distance, np.zeros(1)
    gradients: dict[tuple[Factor, ...], Any] = defaultdict(float)
    for sign, changes in ((-1, comparison.before), (1, comparison.after)):
        eta, rows = sums.at(changes, within_bins=comparison.level is None)
        eta += 0 if sample.offset is None else sample.offset[:, None]
        values = values + sign * w @ model.link.predict(eta).reshape(len(w), -1)
        rates = model.link.jacobian(eta) * (sign * w)[:, None, None]
        for factors in products:
            totals = column_totals(factors, rows, rates.reshape(len(w), -1))
            gradients[factors] += totals.reshape(*rates.shape[1:], *totals.shape[1:])
    return values, gradients
