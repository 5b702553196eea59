"""The standard errors of an unpenalised fit: those that were asked for, or those that suit it."""

from dataclasses import replace

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.engines.standard_errors import sandwich
from ucurve.engines.standard_errors.clusters import root_of
from ucurve.engines.standard_errors.misfit import misfit
from ucurve.engines.standard_errors.sandwich import Linearised, Sandwich
from ucurve.models.estimates import Estimates
from ucurve.models.inference import Bands, RobustErrors
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.numerics.arrow import lean
from ucurve.numerics.serial import memory_of

CLUSTERED = ("cluster", "cr2")
KINDS = ("auto", "classical", "quasi", "hc1", "hc3", *CLUSTERED, "serial")
# Periods of so many times the series' memory miss a tenth of its variance, at their ends.
_PERIOD_IN_MEMORIES, _FEWEST_PERIODS = 20, 6


def contrasts_of(roots: list[Floats], origin: Floats) -> Floats:
    """A row for each coefficient, from each linear predictor's root for rows [1, x − origin]."""
    return np.vstack([part for root in roots for part in (root[0] - origin @ root[1:], root[1:])])


def with_errors(model: LinearModel, roots: list[Floats], fit: Linearised, se: str) -> LinearModel:
    """A model with classical errors, given robust ones if ``se`` or the data call for them.

    ``roots`` take the parameters of the linearised ``fit`` to each linear predictor's.
    """
    if se in ("classical", "quasi") or not fit.contrasts.size:
        return model
    kind, reason = _choose(model, fit) if se == "auto" else (se, "")
    if kind == "classical":
        return model
    robust = _sandwich(fit, kind)
    classical = model.covariance(model.predictors[0])
    assert classical is not None
    own_df, df = None if se == "hc3" else robust.df, classical.df
    if own_df is not None and np.isfinite(own_df).any():
        df = float(np.nanmedian(own_df))
    elif robust.clusters and np.isfinite(df):
        df = robust.clusters - 1
    if kind == "cluster":
        alone = np.any([sandwich.singled_out(fit, g) for g in fit.regression.clusters], axis=0)
        own_df = np.where(alone, np.nan, df) if alone.any() else own_df
    errors = RobustErrors(kind, reason, robust.clusters, own_df, ways=robust.ways)
    root = root_of(robust.covariance)
    model = model.with_each(bands=[Bands(lean(to_output) @ root, df) for to_output in roots])
    return with_robust(model, errors, fit.regression.design)


def with_robust(model: LinearModel, errors: RobustErrors, design: Design) -> LinearModel:
    """A model whose bands are robust already, with their kind and their test of all slopes."""
    inference = model.inference
    assert inference is not None
    model = replace(model, inference=replace(inference, robust=errors))
    errors = replace(errors, overall=Estimates.of(model, design).overall_test())
    return replace(model, inference=replace(inference, robust=errors))


def _choose(model: LinearModel, fit: Linearised) -> tuple[str, str]:
    """The kind of error that suits what the caller said and what the data show, and why."""
    regression = fit.regression
    if regression.is_grouped:
        kind = "cluster" if len(regression.clusters) > 1 else "cr2"
        return kind, "rows of one group may be alike"
    if regression.row_times is not None and np.ptp(regression.row_times):
        return "serial", "rows that are near in time may be alike"
    reason = misfit(fit, model)
    return ("hc3" if reason else "classical"), reason


def _sandwich(fit: Linearised, kind: str) -> Sandwich:
    groups, times = fit.regression.groups, fit.regression.row_times
    if kind in ("hc1", "hc3"):
        return sandwich.hc1(fit) if kind == "hc1" else sandwich.hc3(fit)
    if kind == "serial":
        assert times is not None
        parts = (fit.at(index).residuals for index in chunks(np.arange(len(times))))
        return sandwich.cr2(fit, periods(np.vstack(list(parts)), times))
    if groups is None:
        return sandwich.streamed_cr2(fit)
    return (
        sandwich.cr1(fit, fit.regression.clusters)
        if kind == "cluster"
        else sandwich.cr2(fit, groups)
    )


def periods(residuals: Floats, times: Floats) -> Ints:
    """Each row's period. They are so long that they are all but independent of each other.

    Clustering by them is the method of Bester, Conley and Hansen (2011).
    """
    moment = np.unique(times, return_inverse=True)[1]
    series = (np.bincount(moment, column).astype(np.float64) for column in residuals.T)
    memory = max(memory_of(sums, clear=2.5) for sums in series)
    moments = int(moment.max()) + 1
    length = max(_PERIOD_IN_MEMORIES * memory, np.cbrt(moments))
    count = min(max(int(moments / length), _FEWEST_PERIODS), moments)
    return np.asarray(moment * count // moments)
