"""One predictor's effect, adjusted for the others by cross-fitted partialling out.

The target and the predictor are each predicted from the rest, by models that did not see the row
(Chernozhukov and others, 2018). The effect is the slope between what those predictions leave.

The models' errors leave a bias that falls as 1 / rows trained on. Models of half the rows show its
size, and it is taken off, as in the split-panel jackknife (Dhaene and Jochmans, 2015).
"""

from dataclasses import MISSING, fields, replace

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.assess.splits.plan import Plan, Scheme, make_plan
from ucurve.assess.splits.schemes import periods_of
from ucurve.assess.tuning.crossval import CrossValidation, Study
from ucurve.assess.tuning.selection import choose
from ucurve.data.sample import Sample
from ucurve.engines.standard_errors.clusters import cluster_products
from ucurve.errors import InputError, suggest
from ucurve.methods.base import Method
from ucurve.methods.baseline import Baseline
from ucurve.models.inference import tests_of
from ucurve.numerics.arrays import Floats, frozen, numbered
from ucurve.numerics.losses import SQUARED
from ucurve.responses.distribution import Distribution
from ucurve.responses.gaussian import Gaussian

# The folds and the splits into halves, with few rows and with more.
_FEW_ROWS, _WITH_FEW, _WITH_MANY = 2_000, (10, 4), (5, 2)
# These settings of a method speak of the target or of its predictors.
_PARTICULAR = ("grid", "link", "monotone", "pairs", "force", "penalty_factors", "unpenalised")


def adjusted_effect(fit: Fit, sample: Sample, plan: Plan, name: str, level: float) -> pl.DataFrame:
    has_exposure = sample.offset is not None and not sample.response.is_least_squares
    if has_exposure or not isinstance(sample.response, Distribution):
        raise InputError("An adjusted effect is on the mean of a numeric target with no exposure.")
    j, label = _predictor(sample, name)
    clusters = plan.clusters or (() if plan.times is None else (periods_of(plan.times),))
    groups = plan.groups if plan.times is None else clusters[0]
    rows = np.flatnonzero(~np.isnan(sample.X[:, j]) & (sample.X[:, j] < _levels(sample, j)))
    dose, y = sample.X[rows, j], sample.rates[0][rows]
    rest = _without(sample.take(rows), sample.features[j].columns)
    clusters = tuple(numbered(units[rows]) for units in clusters) or (np.arange(len(rows)),)
    groups = None if groups is None else numbered(groups[rows])
    method = _general(fit.method) if rest.features else Baseline()
    folds, halvings = _WITH_FEW if len(rows) < _FEW_ROWS else _WITH_MANY
    folds = min(folds, len(rows) if groups is None else int(groups.max()) + 1)
    if folds < 3:
        raise InputError("An adjusted effect needs three rows, or groups, or more.")
    fits = []
    for k, cv in enumerate([folds, *[2] * halvings]):
        scheme = Scheme(cv, groups, seed=fit.validation.seed + k)
        plan = make_plan(replace(rest, y=frozen(y)), scheme, nest=False)
        predictions = np.column_stack([_cross_fitted(method, rest, plan, x) for x in (dose, y)])
        fits.append(_slope(y, dose, predictions, rest.w, label))
    slopes, scores = (np.array(part) for part in zip(*fits, strict=True))
    reach = folds / (folds - 2)  # From half the rows, through those of the folds, to no end.
    weights = np.append(1 + reach, np.full(halvings, -reach / halvings))
    variance, sizes = cluster_products((weights @ scores)[:, None], clusters)
    of_splits = reach**2 * slopes[1:].var(ddof=1) / halvings
    estimate, se = np.array([weights @ slopes]), np.sqrt(np.maximum(variance[0], 0) + of_splits)
    table = {"term": [label], "estimate": estimate} | tests_of(estimate, se, min(sizes) - 1, level)
    return pl.DataFrame(table).fill_nan(None)


def _predictor(sample: Sample, name: str) -> tuple[int, str]:
    """A predictor's position, and its name; of two levels, that of the second."""
    features = [j for j in range(len(sample.features)) if j not in sample.design.absorbed]
    named = [j for j in features if sample.features[j].name == name]
    named = named or [j for j in features if sample.features[j].columns == [name]]
    if len(named) != 1:
        hint = suggest(name, [sample.features[j].name for j in features])
        raise InputError(f"The model has no one predictor {name!r}.", hint=hint)
    feature = sample.features[j := named[0]]
    if feature.levels and _levels(sample, j) != 2:
        raise InputError(
            f"{name!r} has {_levels(sample, j)} levels, and an adjusted effect is for a number or "
            "two.",
            hint="Keep the rows of two levels, or make a column that compares one with the rest.",
        )
    return j, f"{feature.name}[{feature.levels[1]}]" if feature.levels else feature.name


def _levels(sample: Sample, j: int) -> float:
    """A category's levels, but for its gaps. A number has no end of them."""
    feature = sample.features[j]
    return len(feature.levels) - feature.gaps if feature.levels else np.inf


def _without(sample: Sample, columns: list[str]) -> Sample:
    """A sample for least squares, without the features and terms that use these columns."""
    design = sample.design
    kept = [j for j, f in enumerate(design.features) if set(columns).isdisjoint(f.columns)]
    moved = {j: k for k, j in enumerate(kept)}
    terms = tuple(
        replace(term, factors=tuple(replace(f, feature=moved[f.feature]) for f in term.factors))
        for term in design.terms
        if all(factor.feature in moved for factor in term.factors)
    )
    absorbed = tuple(moved[j] for j in design.absorbed if j in moved)
    features = tuple(design.features[j] for j in kept)
    design = type(design)(features, terms, not absorbed, Gaussian(), None, absorbed)
    return replace(sample, design=design, X=frozen(sample.X[:, kept]), offset=None)


def _general(method: Method) -> Method:
    """The method with the settings that suit any target."""
    defaults = {
        field.name: field.default_factory()
        if field.default_factory is not MISSING
        else field.default
        for field in fields(method)
        if field.name in _PARTICULAR
    }
    return replace(
        method, **defaults | ({"link": None} if "link" in defaults else {})
    ).for_resamples()


def _cross_fitted(method: Method, rest: Sample, plan: Plan, target: Floats) -> Floats:
    """Each row's prediction from the other folds, at the knob that does best over all of them."""
    study = Study.of(replace(rest, y=frozen(target)), plan, SQUARED, "min")
    prepared = method.on(study.space)
    folds = CrossValidation(study, prepared, method.knobs(prepared), nest=False).run()
    held_out = folds.held_out(choose(folds.score(plan.splits).mean))
    return held_out.predicted[np.argsort(held_out.index)]


def _slope(
    y: Floats, dose: Floats, predictions: Floats, w: Floats, label: str
) -> tuple[float, Floats]:
    """The slope, and each row's part in its error.

    Both are regressed on both predictions, in place of subtracting them. That undoes their
    shrinkage.
    """
    root_w = np.sqrt(w)[:, None]
    columns = np.column_stack([dose, y, predictions])
    columns = root_w * (columns - np.average(columns, axis=0, weights=w))
    scales = np.linalg.norm(columns, axis=0) + 1e-300
    both, controls = columns[:, :2], columns[:, 2:] / scales[2:]
    left, of_y = (both - controls @ np.linalg.lstsq(controls, both, 1e-8)[0]).T
    if not (squares := left @ left) > 1e-10 * scales[0] ** 2:
        raise InputError(
            f"The other predictors determine {label!r}, so it has no effect of its own."
        )
    slope, leverage = left @ of_y / squares, left**2 / squares
    return float(slope), left * (of_y - slope * left) / (1 - leverage) / squares
