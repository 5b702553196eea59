"""The tests of a regression with fixed effects, with the small-sample factors of R's fixest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ucurve.data.sample import Sample
from ucurve.engines.absorbed.fixed import WithinFit
from ucurve.engines.standard_errors.choice import with_robust
from ucurve.engines.standard_errors.clusters import cluster_products
from ucurve.models.inference import Bands, Deviances, Inference, RobustErrors, SumsOfSquares
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats, Ints, is_nested

WITHIN_KINDS = ("auto", "classical", "quasi", "hc1", "cluster")
# A variance is plainly too small if it is off by this factor, and chance would seldom do that.
_MATERIAL, _FALSE_ALARMS, _ENOUGH_CLUSTERS = 1.15, 0.01, 20


def with_within_tests(
    fit: WithinFit, sample: Sample, clusters: Sequence[Ints], se: str
) -> LinearModel:
    n, k = len(fit.index), len(fit.kept)
    if (spare := n - k - fit.absorbed) < 1:
        return fit.model
    is_estimated = se == "quasi" or not sample.response.has_unit_dispersion
    dispersion = float(fit.w @ fit.residuals**2 / spare) if is_estimated else 1.0
    hat = np.zeros((1 + sample.design.width, k))
    hat[1 + fit.kept] = fit.root
    inference = _inference(fit, sample, hat, dispersion if is_estimated else None)
    df = spare if is_estimated else np.inf
    model = replace(fit.model, inference=inference)
    model = model.with_each(bands=[Bands(np.sqrt(dispersion) * hat, df)])
    if se in ("classical", "quasi") or not k:
        return model

    scores = fit.root @ fit.root.T @ fit.X
    scores *= fit.w * fit.residuals
    clusters, reason = [g if len(g) == n else g[fit.index] for g in clusters if se != "hc1"], ""
    if se == "auto" and clusters:
        reason = "rows of one group may be alike"
    elif se == "auto":
        clusters, reason = _what_the_scores_show(
            fit, scores, dispersion, sample.design.fixed_effects
        )
        if not reason:
            return model
    if clusters:
        products, sizes = cluster_products(scores.T, clusters)
        # A fixed effect that lies within clusters costs them no degree of freedom.
        loose = (x for x in fit.codes if not any(is_nested(x, groups) for groups in clusters))
        covariance = products * (n - 1) / (n - k - 1 - sum(int(x.max()) for x in loose))
        errors = RobustErrors("cluster", reason, min(sizes), ways=sizes)
        df = min(sizes) - 1 if is_estimated else df
    else:
        covariance, errors = scores @ scores.T * n / spare, RobustErrors("hc1", reason)
    # Two ways may leave a negative variance, which is taken as 0.
    scales = np.sqrt(np.abs(covariance.diagonal())) + 1e-150
    variances, axes = np.linalg.eigh(covariance / np.outer(scales, scales))
    if variances.min() < -1e-9:
        variances, axes = np.linalg.eigh(covariance)
    else:
        axes = axes * scales[:, None]
    root = np.zeros_like(hat)
    root[1 + fit.kept] = axes * np.sqrt(np.maximum(variances, 0))
    return with_robust(model.with_each(bands=[Bands(root, df)]), errors, sample.design)


def _what_the_scores_show(
    fit: WithinFit, scores: Floats, dispersion: float, names: Sequence[str]
) -> tuple[list[Ints], str]:
    """Any fixed effect to cluster by, and any reason that classical errors are too small."""
    least = -ndtri(_FALSE_ALARMS / len(scores) / (len(names) + 1))
    expected = dispersion * fit.w * np.square(fit.root @ fit.root.T @ fit.X)

    def are_too_small(levels: Ints) -> bool:
        """Whether the levels' squared scores sum to plainly more than their variances do."""
        sums, variances = (
            np.array([np.bincount(levels, row) for row in x]) for x in (scores, expected)
        )
        total, se = variances.sum(axis=1), np.sqrt(2 * np.square(variances).sum(axis=1))
        excess = np.square(sums).sum(axis=1) - total
        return bool(((excess > (_MATERIAL - 1) * total) & (excess > least * se)).any())

    for name, levels in zip(names, fit.codes, strict=True):
        if levels.max() >= _ENOUGH_CLUSTERS and are_too_small(levels):
            return [levels], f"rows of one {name} are alike, or their noise is uneven"
    is_uneven = are_too_small(np.arange(len(fit.w)))
    return [], "the noise is uneven, or more than the family allows" * is_uneven


def _inference(fit: WithinFit, sample: Sample, hat: Floats, dispersion: float | None) -> Inference:
    n, response, width = len(fit.index), sample.response, sample.design.width
    if response.is_least_squares:
        y, rss = sample.rates[0][fit.index], float(fit.w @ fit.residuals**2)
        R = np.linalg.inv(fit.root)
        gram, slopes = R.T @ R, fit.model.predictors[0].slopes[fit.kept]
        tss = float(fit.w @ (y - np.average(y, weights=fit.w)) ** 2)
        vif = np.full(width, np.nan)
        vif[fit.kept] = gram.diagonal() * np.square(fit.root).sum(axis=1)
        logs, within = float(np.log(fit.w).sum()), rss + float(slopes @ gram @ slopes)
        return SumsOfSquares(n, True, rss, tss, logs, hat, vif, fit.absorbed, within)
    likelihood, rows = sample.likelihood(fit.index), sample.X[fit.index]
    eta = likelihood.direction * fit.model.linear_predictor(rows, sample.design)[:, 0]
    deviance, null = (
        2 * likelihood.total * likelihood.at(x).loss
        for x in (eta, np.full(n, likelihood.null()[0]))
    )
    is_exact = response.has_likelihood and (dispersion is None) == response.has_unit_dispersion
    return Deviances(
        rows=n,
        parameters=len(fit.kept) + fit.absorbed,
        null_parameters=1,
        deviance=deviance,
        null_deviance=null,
        runaway=np.full(1 + width, not fit.converged),
        dispersion=dispersion,
        log_likelihood=float(likelihood.log_likelihood(np.array(deviance))) if is_exact else np.nan,
        has_scale=not response.has_unit_dispersion,
    )
