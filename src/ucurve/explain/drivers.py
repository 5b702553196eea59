"""The variables that matter most, each shown where its rows lie."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from ucurve.assess.records import Fit
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.explain.dependence import Dependence
from ucurve.explain.focal import FocalVariable
from ucurve.models.base import Effect
from ucurve.models.sums import SumOfTerms
from ucurve.numerics.arrays import ratio, some_rows
from ucurve.responses.base import absorbs_offset
from ucurve.responses.links import Link, Logit, ScalarLink
from ucurve.responses.quantile import Quantile
from ucurve.summaries.held_out import HeldOut
from ucurve.summaries.outline import Driver, Outline, Span

MOST_DRIVERS, MOST_PAIRS, MOST_TRIPLES = 9, 6, 2
_ROWS, _POINTS, _LEVELS, _LINES = 5_000, 31, 8, 4
# A sentence speaks of the rows between these shares at each end.
_TAIL, _FAR_TAIL = 0.1, 0.02
_LEAST_SHARE = 0.002


def outline(
    fit: Fit,
    shares: Mapping[str, float],
    sample: Sample,
    table: Table | None,
    held_out: HeldOut | None,
) -> Outline:
    """The chief variables and pairs. ``shares`` is each predictor's share of the importance."""
    n, is_quick = len(sample.y), fit.model.is_quick
    rows = min(_ROWS, 10**6 // max(sample.X.shape[1], 1))
    if not is_quick:
        rows = int(np.clip(10**6 // n, 20, 200))
    index = some_rows(n, rows)
    dependence = Dependence(fit, sample, table, index)
    points = _POINTS if is_quick else _POINTS // 3

    def share(name: str) -> float:
        features = [fit.design.features[c.feature] for c in dependence.variables[name].covariates]
        keys = {name, *(f.name for f in features)}
        keys.update(f.columns[0] for f in features if len(f.columns) == 1)
        return sum(shares.get(key, 0) for key in keys)

    ranks = {name: size for name in dependence.variables if (size := share(name)) >= _LEAST_SHARE}
    chief = sorted(ranks, key=lambda name: -ranks[name])[:MOST_DRIVERS]
    drivers, tails = [], dict.fromkeys(dependence.variables, _TAIL)
    for name in chief:
        driver = _driver(dependence, [_span(dependence.variables[name], points, _TAIL)])
        if _moves_in_the_tails(driver):
            tails[name] = _FAR_TAIL
            driver = _driver(dependence, [_span(dependence.variables[name], points, _FAR_TAIL)])
        if _varies(driver):
            drivers.append(driver)
    interactions = dependence.interactions()

    def largest(order: int, most: int) -> tuple[Driver, ...]:
        sets = [names for names in interactions if len(names) == order][:most]
        shown = (_driver(dependence, _spans(dependence, names, tails)) for names in sets)
        return tuple(filter(_varies, shown))

    pairs, triples = largest(2, MOST_PAIRS), largest(3, MOST_TRIPLES)
    # The parts of one date share its importance, and go by their own reach.
    drivers.sort(key=lambda d: (-ranks[d.spans[0].variable.name], -np.ptp(d.means, axis=0).max()))
    if isinstance(model := fit.model, SumOfTerms) and fit.design.response.shape in ((), (2,)):
        effects = {effect.describe(fit.design).name: effect for effect in fit.effects(100)}
        drivers = [
            _with_band(d, effects.get(d.spans[0].variable.name), model.link, fit) for d in drivers
        ]
    misses, below = _misses(fit, sample, held_out), None
    if held_out is not None and isinstance(sample.response, Quantile):
        once = held_out.once()
        is_below = sample.y[once.index] <= once.predicted
        misses, below = (), float(np.average(is_below, weights=sample.w[once.index]))
    return Outline(tuple(drivers), pairs, len(index), dependence.mean({}), misses, triples, below)


def _driver(dependence: Dependence, spans: list[Span]) -> Driver:
    names, cells = [span.variable.name for span in spans], product(*(span.x for span in spans))
    with np.errstate(all="ignore"):  # log(a − b) may be undefined at some values of a.
        means = np.array([dependence.mean(dict(zip(names, cell, strict=True))) for cell in cells])
    return Driver(tuple(spans), means.reshape(*(len(span.x) for span in spans), -1))


def _varies(driver: Driver) -> bool:
    means = driver.means
    is_finite = np.isfinite(means).all()
    return bool(is_finite and np.ptp(means, axis=0).max() > 1e-9 * np.abs(means).max())


def _moves_in_the_tails(driver: Driver) -> bool:
    (span,), means = driver.spans, driver.means
    below = np.cumsum(span.shares)
    common = means[(below > _FAR_TAIL) & (below - span.shares < 1 - _FAR_TAIL)]
    usual = means[span.low : span.high + 1]
    is_number = not span.variable.levels
    return is_number and np.ptp(usual, axis=0).max() < np.ptp(common, axis=0).max() / 2


def _span(variable: FocalVariable, points: int, tail: float, levels: int = _LEVELS) -> Span:
    """A category's reference and commonest levels; or a number's values, but for the outer 2%."""
    feature, values = variable.feature, variable.values[~np.isnan(variable.values)]
    values = np.sort(values) if len(values) else np.zeros(1)
    if feature.levels:
        shares = np.bincount(values.astype(np.int64), minlength=len(feature.levels)) / len(values)
        common = 1 + np.argsort(-shares[1:], kind="stable")[: levels - 1]
        shown = np.append(0, np.sort(common))
        return Span(feature, shown.astype(np.float64), shares[shown])
    x, is_whole = np.unique(values), not (values % 1).any()
    least, low, high, most = np.quantile(values, [0.01, tail, 1 - tail, 0.99], method="nearest")
    if low == high:
        low, high = (least, most) if least < most else (x[0], x[-1])
    if len(x) > points:
        digits = 1 - math.floor(math.log10(high - low))
        low, high = (round(end, min(digits, 0) if is_whole else digits) for end in (low, high))
        even = np.linspace(min(least, low), max(most, high), points)
        x = np.union1d(even.round() if is_whole else even, [low, high])
    nearest = np.searchsorted((x[1:] + x[:-1]) / 2, values)
    inside = float(np.mean((values >= low) & (values <= high)))
    first, last = np.searchsorted(x, [low, high]).tolist()
    shares = np.bincount(nearest, minlength=len(x)) / len(values)
    return Span(feature, x, shares, first, last, inside)


def _spans(
    dependence: Dependence, names: tuple[str, ...], tails: Mapping[str, float]
) -> list[Span]:
    """The variable with most values is the axis, the next has a few lines, and a third two."""

    def breadth(name: str) -> tuple[bool, int]:
        variable = dependence.variables[name]
        return not variable.feature.levels, len(np.unique(variable.values))

    def few(variable: FocalVariable, levels: int) -> Span:
        span = _span(variable, _POINTS, tails[variable.feature.name], levels)
        if variable.feature.levels:
            return span
        ends = [span.low, span.high]
        return Span(variable.feature, span.x[ends], span.shares[ends], 0, 1, span.inside)

    across, lines, *third = (
        dependence.variables[name] for name in sorted(names, key=breadth, reverse=True)
    )
    axis = _span(across, _POINTS // 2, tails[across.feature.name])
    return [axis, few(lines, _LINES), *(few(variable, 2) for variable in third)]


def _with_band(driver: Driver, effect: Effect | None, link: Link, fit: Fit) -> Driver:
    """A driver with its effect's band, which the delta method takes to the target's units."""
    if effect is None or effect.bands or not np.isfinite(reach := effect.reach(0.95)).all():
        return driver
    x, means = driver.spans[0].x, driver.means[:, link.outputs[0]]
    slope = (link if isinstance(link, ScalarLink) else Logit()).slope(means)
    if fit.smearing is not None:  # How far the means move with the effect shows the slope.
        slope = ratio(np.ptp(means), np.ptp(np.interp(x, effect.x, effect.effect)))
    below, above = (slope * np.interp(x, effect.x, side) for side in reach)
    return replace(driver, margins=(above + below) / 2, shifts=(above - below) / 2)


def _misses(fit: Fit, sample: Sample, held_out: HeldOut | None) -> tuple[float, ...]:
    if held_out is None or held_out.predicted.ndim > 1:
        return ()
    rows = held_out.once()
    y, predicted = fit.in_original_units(sample.y[rows.index], rows.predicted, sample.X[rows.index])
    guess = np.full(len(y), np.average(y, weights=sample.w[rows.index]))
    if sample.offset is not None and absorbs_offset(sample.response) and fit.smearing is None:
        rates, w = sample.rates
        guess = sample.with_offset(np.full(len(y), np.average(rates, weights=w)), rows.index)
    median, most = np.quantile(np.abs(y - predicted), [0.5, 0.9]).tolist()
    return median, most, float(np.median(np.abs(y - guess)))
