"""Bands on a pairwise model's curves.

A smoothed curve is biased where the truth bends or steps, and its local mean residual shows by how
much. So the band is that of the corrected curve (Calonico, Cattaneo and Farrell, 2018), stretched
to hold the curve itself. Fits to halves of the rows show how much the curve itself varies.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from ucurve.assess.records import Fit
from ucurve.assess.splits.plan import Plan
from ucurve.assess.splits.schemes import FoldAssigner, periods_of
from ucurve.data.rows import Partition
from ucurve.data.sample import Sample
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError
from ucurve.methods.pairwise.prepared import PreparedPairwise
from ucurve.models.base import Effect
from ucurve.models.sums import SumOfTerms
from ucurve.numerics.arrays import Floats, Ints, ratio
from ucurve.numerics.threads import parallel_map

_POINTS, _FEWEST_UNITS = 200, 6
# There are as many halves as fit in so many cells, times terms.
_WORK, _FEWEST_HALVES, _MOST_HALVES = 5e5, 4, 12
# The correction takes back about half of the curve's own variance.
_LEFT_OF_CURVE = 0.5


def curves_with_bands(fit: Fit, sample: Sample, plan: Plan | None) -> tuple[Effect, ...]:
    """Each curve with its band. Groups, copies and periods of time count as one unit each."""
    model, design, knobs = fit.model, sample.design, np.array([fit.point["knob"]])
    units = None if plan is None or plan.times is None else periods_of(plan.times)
    units = plan.groups if plan is not None and plan.groups is not None else units
    seed, strata = fit.validation.seed, sample.response.strata(sample.y)
    assigner = FoldAssigner(len(sample), units, seed, strata)
    if not (curves := model.effects(design, _POINTS)) or assigner.units < _FEWEST_UNITS:
        return ()
    prepared = fit.method.prepare(Workspace.whole(sample))
    assert isinstance(prepared, PreparedPairwise)
    assert isinstance(model, SumOfTerms)

    def squares(half: Ints) -> list[Floats]:
        refit = prepared.fit(Partition(half).rows(1), knobs).plain_model(0)
        drawn = {(e.covariate, e.output): e.effect for e in refit.effects(design, _POINTS)}
        return [(drawn.get((e.covariate, e.output), 0) - e.effect) ** 2 for e in curves]

    work = len(sample) * (len(design.features) + knobs[0]) * sample.response.contrasts
    halves = int(np.clip(_WORK / work, _FEWEST_HALVES, _MOST_HALVES))
    draws = [assigner.draw(0.5) for _ in range(halves)]
    try:
        scatter = list(parallel_map(squares, draws, worth=not prepared.is_light()))
    except InputError:  # A half has no events.
        return ()
    likelihood = prepared.likelihood(np.arange(len(sample)), sample.w)
    to_model = likelihood.direction * likelihood.unit
    eta = model.linear_predictor(sample.X, design).T / to_model
    slopes, information = likelihood.working(eta)
    banded = []
    for curve, drawn in zip(curves, zip(*scatter, strict=True), strict=True):
        k, x = model.link.outputs.index(curve.output), sample.X[:, curve.covariate.feature]
        x, is_category = curve.covariate.values(x, design), bool(curve.describe(design).levels)
        knots = _knots(x, is_category=is_category)
        scores = -to_model * slopes[k]
        windows = _triangles(x, knots)
        # Each knot's mean working residual is its window times the scores.
        windows = windows * ratio(np.ones(len(knots)), windows @ information[k])[:, None]
        along = csr_array(_triangles(curve.x, knots).T)
        shift = along @ (windows @ scores)
        variance = _variances(along, windows, scores, information[k], units)
        se = np.sqrt(variance + _LEFT_OF_CURVE * np.mean(drawn, axis=0))
        df = np.full(len(se), assigner.units - 1.0)
        banded.append(replace(curve, se=se, df=df, shift=shift))
    return tuple(banded)


def _knots(x: Floats, *, is_category: bool) -> Floats:
    """Every level or value; or of many values, 2·∛n quantiles."""
    knots = np.unique(x := x[~np.isnan(x)])
    if is_category or len(knots) <= (most := round(2 * len(x) ** (1 / 3)) + 1):
        return knots
    return np.unique(np.quantile(x, np.linspace(0, 1, most), method="nearest"))


def _triangles(x: Floats, knots: Floats) -> csr_array:
    """The weights that interpolate between knots: a row for each knot, and a column for each x."""
    known = np.flatnonzero(~np.isnan(x))
    upper, below = np.modf(np.interp(x[known], knots, np.arange(len(knots))))
    places = np.r_[below, below + 1].astype(np.int64), np.tile(known, 2)
    return csr_array((np.r_[1 - upper, upper], places), (len(knots) + 1, len(x)))[:-1]


def _variances(
    along: csr_array, windows: csr_array, scores: Floats, information: Floats, units: Ints | None
) -> Floats:
    """The variance of along · windows · scores: the sandwich's, or the model's if more."""
    rows = np.arange(len(scores))
    by_unit = windows @ csr_array((scores, (rows, rows if units is None else units)))
    by_row = windows * np.sqrt(information * (scores @ scores) / information.sum())
    sandwich, modelled = ((along @ (x @ x.T) * along).sum(axis=1) for x in (by_unit, by_row))
    return np.asarray(np.maximum(sandwich, modelled))
