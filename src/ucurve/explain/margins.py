"""Average marginal effects: how the mean prediction moves with each variable."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.data.bases.basis import Basis
from ucurve.data.bases.bins import Bins, Steps
from ucurve.data.encoding.design import Factor
from ucurve.data.encoding.features import Feature
from ucurve.data.encoding.offset import Offset
from ucurve.data.formula.evaluate import evaluate, smooth_columns
from ucurve.data.reading import values
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError
from ucurve.explain.focal import SourceRows, cell_of
from ucurve.models.covariates import Changes, Covariate
from ucurve.models.inference import tests_of
from ucurve.models.linear import LinearModel, regression_of
from ucurve.models.sums import CounterfactualSum, Gradients, SumOfTerms
from ucurve.models.terms import column_totals
from ucurve.numerics.arrays import Flags, Floats

# A central difference over this share of a range is good to about ten digits.
_STEP = 1e-5


@dataclass(frozen=True, eq=False)
class _Setting:
    """Some changes to the training rows, and what they add to the offset."""

    changes: Changes
    offset: Floats | float = 0.0


@dataclass(frozen=True)
class _Comparison:
    """A variable's move by a ``distance``, from ``before`` to ``after`` in the ``counted`` rows."""

    variable: str
    level: str | None
    before: _Setting
    after: _Setting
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
    entries = np.array(model.link.outputs) if len(entries) == 2 else entries
    linear = regression_of(model)
    is_unpenalised = linear is not None and (linear.inference is not None or len(linear.dropped))
    products = [(), *linear.own_design(design).positions] if linear and is_unpenalised else []
    averages = _Averages(model, sample, products)
    names, changes, gradients = [], [], []
    for comparison in _Comparisons(factors, sample, table):
        names += [(comparison.variable, comparison.level)] * len(entries)
        value, gradient = averages.change(comparison)
        changes.append(value[entries])
        gradients.append({key: part[entries] for key, part in gradient.items()})
    if not names:
        raise AbsentError("This model has no predictor, so it has no margins.")
    estimates = np.concatenate(changes)
    stacked = {key: np.concatenate([gradient[key] for gradient in gradients]) for key in products}
    if linear is not None and len(linear.dropped):
        estimates[~_are_determined(linear, stacked, sample)] = np.nan
    errors = model.errors(stacked, design) if model.statistics() else None
    se, df = errors or (np.nan * estimates, np.nan * estimates)
    labels = pl.DataFrame(names, {"term": pl.String, "level": pl.String}, orient="row").to_dict()
    columns = response.shown.entry_columns(np.tile(entries, len(changes))) | labels
    columns |= {"estimate": estimates} | tests_of(estimates, se, df, level)
    return pl.DataFrame(columns).fill_nan(None)


def _are_determined(model: LinearModel, gradients: Gradients, sample: Sample) -> Flags:
    """Whether each quantity would be the same had other redundant columns been dropped."""
    design = model.own_design(sample.design)
    flat = np.zeros((*gradients[()].shape, 1 + design.width))
    for factors, gradient in gradients.items():
        flat[..., 1 + design.positions[factors] if factors else 0] = gradient
    if model.absorbed:
        return np.asarray(~flat[..., 1 + model.dropped].any(axis=(1, 2)))
    Z = np.column_stack([np.full(len(sample.y), float(design.intercept)), design.matrix(sample.X)])
    flat[..., 0] *= design.intercept
    scales = (
        np.maximum(np.abs(Z).max(axis=0), np.abs(flat).max(axis=(0, 1)) * ~Z.any(axis=0)) + 1e-300
    )
    Z, flat, dropped = Z / scales, flat / scales, 1 + model.dropped
    weights = np.linalg.lstsq(np.delete(Z, dropped, 1), Z[:, dropped])[0]
    excess = flat[..., dropped] - np.delete(flat, dropped, 2) @ weights
    return np.asarray(np.abs(excess).max(axis=(1, 2)) <= 1e-6 * np.abs(flat).max(axis=(1, 2)))


class _Comparisons:
    """A slope for each column, through all its uses; and a difference for each level.

    A column of two values, and a condition, have a difference too.
    """

    def __init__(self, factors: Sequence[Factor], sample: Sample, table: Table) -> None:
        self.sample, self.source = sample, SourceRows(table, sample.table_rows)
        self.bases: dict[int, list[Basis | None]] = defaultdict(list)
        for factor in factors:
            self.bases[factor.feature].append(factor.basis)

    def __iter__(self) -> Iterator[_Comparison]:
        sample, done = self.sample, set()
        for j, feature in enumerate(sample.features):
            if j in sample.design.absorbed:
                continue
            x, bases = sample.X[:, j], self.bases[j]
            names = smooth_columns(feature.expression) if feature.expression else [feature.name]
            if feature.levels or (bases and all(isinstance(basis, Steps) for basis in bases)):
                labels, places = _places(feature, bases, x)
                first, *rest = (self._at_level(j, place) for place in places)
                for label, after in zip(labels[1:], rest, strict=True):
                    yield _Comparison(feature.name, label, first, after)
            elif not names and len(ends := np.unique(x[~np.isnan(x)])) == 2:
                before, after = (_Setting({j: end}) for end in ends[:, None])
                yield _Comparison(feature.name, None, before, after, ~np.isnan(x))
            elif not names:
                yield self._slope(feature.name, {j: np.ones(len(x))}, 0.0, ~np.isnan(x))
            else:
                yield from (self._of_column(name) for name in names if name not in done)
                done.update(names)

    def _at_level(self, j: int, place: float) -> _Setting:
        """A feature set to a level or a band, with whatever is made from that column."""
        feature, changes = self.sample.features[j], dict[int | Covariate, Floats]()
        if feature.levels and feature.expression is None and len(self._using(feature.name)) > 1:
            changes |= self._with(feature.name, cell_of(feature, place)).changes
        return _Setting(changes | {j: np.array([place])})

    def _using(self, name: str) -> list[int]:
        return [j for j, feature in enumerate(self.sample.features) if name in feature.columns]

    def _with(self, name: str, x: Any, among: Sequence[int] | None = None) -> _Setting:
        """The features that are made from a column, or those ``among`` them, once it is set."""
        features, changes = self.sample.features, dict[int | Covariate, Floats]()
        for j in self._using(name) if among is None else among:
            changes[j] = features[j].encode(self.source.changed(features[j].columns, {name: x}))
        return _Setting(changes, self._offset(name, {name: x}) - self._offset(name, {}))

    def _offset(self, name: str, setting: Mapping[str, Any]) -> Floats | float:
        """The parts of the offset that use a column."""
        offset, total = self.sample.design.offset or Offset(), np.zeros(1)
        for term in (term for term in offset.terms if name in term.columns):
            total = total + values.numbers(
                evaluate(term, self.source.changed(term.columns, setting))
            )
        for role in (role for role, column in offset.columns.items() if column == name):
            x = np.asarray(setting.get(name, self.source.column(name)), dtype=np.float64)
            total = total + (np.log(x) if role == "exposure" else x)
        return total

    def _of_column(self, name: str) -> _Comparison:
        features, x = self.sample.features, self.source.table.numbers(name)[self.source.rows]
        known, using = ~np.isnan(x), self._using(name)
        if len(ends := np.unique(x[known])) == 2 and not any(features[j].is_date for j in using):
            before, after = (self._with(name, end) for end in ends)
            is_truth = self.source.table.column(name).dtype == pl.Boolean
            return _Comparison(
                name, "true" if is_truth else f"{ends[1]:.15g}", before, after, known
            )
        rates = {j: np.ones(len(x)) for j in using if features[j].expression is None}
        made = [j for j in using if (e := features[j].expression) and name in smooth_columns(e)]
        made = [j for j in made if not features[j].levels]
        step = _STEP * np.where(x == 0, 1e-3 * np.nanmax(np.abs(x)), np.abs(x))
        near = [self._with(name, x + k * step, made) for k in (-1, -0.5, 0, 0.5, 1)]
        rates |= {j: _rate([setting.changes[j] for setting in near]) / step for j in made}
        offsets = [np.broadcast_to(setting.offset, len(x)) for setting in near]
        return self._slope(name, rates, np.nan_to_num(_rate(offsets) / step), known)

    def _slope(
        self, name: str, rates: Mapping[int, Floats], of_offset: Floats | float, counted: Flags
    ) -> _Comparison:
        """A small step each way, at the features' rates of change."""
        X, features = self.sample.X, self.sample.features
        speeds = (
            np.nanmax(np.abs(rate[counted])) / (features[j].high - features[j].low or 1)
            for j, rate in rates.items()
        )
        step = _STEP / max(*speeds, 1e-300)
        before, after = (
            _Setting({j: X[:, j] + way * rate for j, rate in rates.items()}, way * of_offset)
            for way in (-step, step)
        )
        return _Comparison(name, None, before, after, counted, 2 * step)


def _places(feature: Feature, bases: list[Basis | None], x: Floats) -> tuple[list[str], Floats]:
    """The names of a feature's levels or bands, and a value in each."""
    if not bases or not isinstance(steps := bases[0], Steps):
        return list(feature.levels), np.arange(len(feature.levels), dtype=np.float64)
    x = x[~np.isnan(x)]
    pieces, firsts = np.unique(steps.positions(x), return_index=True)
    return [steps.labels[k] for k in pieces], x[firsts]


def _rate(near: Sequence[Floats]) -> Floats:
    """A function's change for one step, from its values at five points half a step apart.

    A side is left out if it jumps, as a product with a condition may, or is undefined.
    """
    low, below, here, above, high = near
    whole, half = np.array([here - low, high - here]), np.array([here - below, above - here])
    is_smooth = np.isfinite(whole) & (np.abs(half) <= 0.75 * np.abs(whole) + 1e-14 * np.abs(here))
    return np.asarray(
        np.where(is_smooth, whole, 0).sum(axis=0) / np.maximum(is_smooth.sum(axis=0), 1)
    )


class _Averages:
    """Mean predictions under changes, and their gradients in the coefficients of some terms."""

    def __init__(
        self, model: SumOfTerms, sample: Sample, products: Sequence[tuple[Factor, ...]]
    ) -> None:
        self.model, self.sample, self.products = model, sample, products
        self.sums = CounterfactualSum(model, sample.X, sample.design)
        self._reference: tuple[_Setting, Floats, Gradients] | None = None

    def change(self, comparison: _Comparison) -> tuple[Floats, Gradients]:
        """The mean change in each entry of a prediction, and its gradient."""
        w, is_slope = self.sample.w * comparison.counted, comparison.distance != 1
        w = w / w.sum() / comparison.distance
        if (
            self._reference is None or self._reference[0] is not comparison.before
        ):  # Levels share it.
            self._reference = comparison.before, *self._at(comparison.before, w, is_slope)
        (_, before, earlier), (after, later) = (
            self._reference,
            self._at(comparison.after, w, is_slope),
        )
        return after - before, {key: later[key] - earlier[key] for key in later}

    def _at(self, setting: _Setting, w: Floats, is_slope: bool) -> tuple[Floats, Gradients]:
        link, offset, gradients = self.model.link, self.sample.offset, {}
        eta, rows = self.sums.at(setting.changes, within_bins=is_slope)
        eta += 0 if offset is None else (offset + setting.offset)[:, None]
        rates = link.jacobian(eta) * w[:, None, None]
        for factors in self.products:
            totals = column_totals(factors, rows, rates.reshape(len(w), -1))
            gradients[factors] = totals.reshape(*rates.shape[1:], *totals.shape[1:])
        return w @ link.predict(eta).reshape(len(w), -1), gradients
