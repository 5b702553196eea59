"""Maximum likelihood as it is shown, with Wald inference."""

from dataclasses import replace
from functools import partial

import numpy as np

from ucurve.engines.linear_path import LinearPath
from ucurve.engines.newton.problem import MaximumLikelihood, Problem, inverse_root
from ucurve.engines.newton.solver import CodedObjective, Objective
from ucurve.engines.regression import Chunk
from ucurve.engines.standard_errors.choice import contrasts_of, with_errors
from ucurve.engines.standard_errors.sandwich import Linearised, Whitened
from ucurve.engines.training import TrainingSet
from ucurve.models.inference import Bands, Deviances
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Flags, Floats
from ucurve.numerics.arrow import lean
from ucurve.numerics.ridged import ridged
from ucurve.responses.base import Response


def with_wald_tests(
    problem: Problem,
    fit: MaximumLikelihood,
    null_loss: float,
    se: str,
    path: LinearPath,
    position: int,
) -> LinearModel:
    training, likelihood = problem.training, problem.likelihood
    response = training.regression.sample.response
    theta, n, m = fit.minimum.theta, training.n, len(fit.theta)
    is_coded = isinstance(fit.objective, CodedObjective)
    sums = problem.total(fit, partial(_sums, theta, with_information=not is_coded))
    loss, pearson = sums[:2]
    dropped = np.setdiff1d(np.arange(training.width), fit.kept)
    model = replace(path.plain_model(position), dropped=dropped)
    dispersion, spare = None, np.inf
    if se == "quasi" or not response.has_unit_dispersion:
        if (spare := n - fit.rank) < 1:
            return model
        dispersion = float(pearson) / spare
    deviance = 2 * likelihood.total * float(loss)
    loglik = float(likelihood.log_likelihood(np.array(deviance)))
    is_quasi = not response.has_likelihood or (se == "quasi" and response.has_unit_dispersion)
    inference = Deviances(
        rows=n,
        parameters=m * fit.rank,
        null_parameters=m * training.intercept,
        deviance=deviance,
        null_deviance=2 * likelihood.total * null_loss,
        runaway=runaway_of(training, fit),
        dispersion=dispersion,
        log_likelihood=np.nan if is_quasi else loglik,
        has_scale=not response.has_unit_dispersion,
    )
    if is_coded:
        arrow = fit.objective.hessian(fit.objective.at(theta), expected=True)
        inverse = ridged(arrow, np.zeros(theta.size)).inverse_root / np.sqrt(likelihood.total)
    else:
        inverse = inverse_root(likelihood.total * sums[2:].reshape(theta.size, theta.size))
    roots = problem.covariance_roots(fit.axes, inverse, symmetric=False)
    sigma = 1.0 if dispersion is None else float(np.sqrt(dispersion))
    model = model.with_each(bands=[Bands(sigma * root, spare) for root in roots])
    regression, axes = training.regression, problem.to_points @ fit.axes
    totals = regression.sample.totals_of(training.rows)
    whiten = partial(_whiten, response, totals, axes, theta, inverse)
    linearised = Linearised(regression, whiten, contrasts_of(roots, regression.origin[:-1]), sigma)
    return with_errors(replace(model, inference=inference), roots, linearised, se)


def _sums(theta: Floats, objective: Objective, *, with_information: bool) -> Floats:
    """The loss, Pearson's χ², and then any cells of the information."""
    point = objective.at(theta)
    information = objective.hessian(point, expected=True) if with_information else np.empty(0)
    return np.append([point.loss, objective.likelihood.pearson(point.state)], information)


def _whiten(
    response: Response, totals: Floats, axes: Floats, theta: Floats, inverse: Floats, chunk: Chunk
) -> Whitened:
    """A chunk, whitened by ``inverse``. ``axes`` takes θ to the coefficients of [1, X − origin]."""
    likelihood = response.likelihood(chunk.y, chunk.w, chunk.offset, totals)
    Z, m = axes[0] + chunk.X @ axes[1:], len(theta)
    evaluated = likelihood.at(Z @ (theta[0] if m == 1 else (likelihood.Q @ theta).T))
    slopes = evaluated.slope[:, None] if m == 1 else evaluated.slope @ likelihood.Q
    information = likelihood.information(evaluated.state, slice(None)).reshape(-1, m, m)
    weights, turn = np.linalg.eigh(likelihood.total * information)
    root_w = np.sqrt(np.maximum(weights, 1e-200))
    Z = lean(Z)
    rows = turn.mT @ np.stack([Z @ part for part in np.split(inverse, m)], axis=1)
    residuals = -likelihood.total * np.einsum("imk,im->ik", turn, slopes) / root_w
    return Whitened(root_w[..., None] * rows, residuals)


def runaway_of(training: TrainingSet, fit: MaximumLikelihood) -> Flags:
    """The coefficients with no finite estimate. The intercept is η at 0, not at the means."""
    if not fit.runaway.any():
        return fit.runaway
    means = (training.mean + training.regression.origin)[:-1]
    at_zero = np.append(1, -means / np.where(training.sd > 0, training.sd, 1))
    return np.append(fit.is_free(at_zero[None] @ fit.axes), fit.runaway[1:])
