"""Maximum likelihood as it is shown, with Wald inference."""

from dataclasses import replace
from functools import partial

import numpy as np

from ucurve.engines.linear_path import LinearPath
from ucurve.engines.newton.problem import MaximumLikelihood, Problem, inverse_root
from ucurve.engines.newton.solver import Objective
from ucurve.engines.sandwich import ROBUST, cluster_sums, root_of, small_sample_factor
from ucurve.engines.training import TrainingSet
from ucurve.models.inference import EXACT, Deviances
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Flags, Floats, Ints


def with_wald_tests(
    problem: Problem,
    fit: MaximumLikelihood,
    null_loss: float,
    se: str,
    path: LinearPath,
    position: int,
) -> LinearModel:
    training, response, likelihood = problem.training, path.sample.response, problem.likelihood
    theta, n, m = fit.minimum.theta, training.n, len(fit.theta)
    sums = problem.total(fit, partial(_misfit_and_information, theta), "for standard errors")
    (loss, pearson), information = sums[:2], sums[2:].reshape(theta.size, theta.size)
    model = replace(
        path.plain_model(position), dropped=np.setdiff1d(np.arange(training.width), fit.kept)
    )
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
        runaway=_runaway(training, fit),
        dispersion=dispersion,
        log_likelihood=np.nan if is_quasi else loglik,
        has_scale=not response.has_unit_dispersion,
    )
    if se in ROBUST:
        groups = training.regression.groups if se == "cluster" else None
        clusters = 0 if groups is None else int(groups.max()) + 1
        half = inverse_root(information)
        meat = problem.total(fit, partial(_meat, theta, half, se, groups), "for robust errors")
        root = half @ root_of(meat * small_sample_factor(se, n, theta.size, clusters))
        spare = clusters - 1 if clusters and dispersion is not None else spare
        bands = problem.bands_of_root(fit.axes, root, spare, symmetric=False)
        inference = replace(inference, is_robust=True, clusters=clusters)
        return replace(model.with_each(bands=bands), inference=inference)
    bands = problem.bands(fit.axes, likelihood.total * information, spare, symmetric=False)
    if dispersion is not None:
        bands = [replace(each, root=each.root * np.sqrt(dispersion)) for each in bands]
    return replace(model.with_each(bands=bands), inference=inference)


def _misfit_and_information(theta: Floats, objective: Objective) -> Floats:
    """The loss, Pearson's χ², and then the information, row by row."""
    point = objective.at(theta)
    information = objective.hessian(point, expected=True)
    return np.append([point.loss, objective.likelihood.pearson(point.state)], information)


def _meat(
    theta: Floats, half: Floats, se: str, groups: Ints | None, objective: Objective
) -> Floats:
    """The scores' cross-products, on the parameters that ``half`` takes to θ."""
    Z, likelihood, point = objective.Z, objective.likelihood, objective.at(theta)
    (n, k), m, clusters = Z.shape, len(theta), 0 if groups is None else int(groups.max()) + 1
    if m == 1:
        slopes = likelihood.at(Z @ point.theta[0]).slope[:, None]
    else:
        slopes = likelihood.at(Z @ (likelihood.Q @ point.theta).T).slope @ likelihood.Q
    meat, sums = np.zeros((m * k, m * k)), np.zeros((clusters, m * k))
    for start in range(0, n, size := max(2048, clusters)):
        rows = slice(start, start + size)
        # By row and contrast, on parameters whose information is the identity.
        U, own = (Z[rows] @ half.reshape(m, k, -1)).transpose(1, 0, 2), slopes[rows, :, None]
        if se == "hc3":  # A row's slopes when it is left out, to first order.
            W = likelihood.information(point.state, rows).reshape(-1, m, m)
            room = np.eye(m) - W @ U @ U.transpose(0, 2, 1)
            room[np.linalg.det(room) < EXACT] = np.nan
            own = np.asarray(np.linalg.solve(room, own), dtype=np.float64)
        scores = (own * U).sum(axis=1)
        if groups is None:
            meat += scores.T @ scores
        else:
            sums += cluster_sums(scores, groups[rows], clusters)
    return np.asarray(meat + sums.T @ sums)


def _runaway(training: TrainingSet, fit: MaximumLikelihood) -> Flags:
    """The intercept is η where every column is 0, not at their means as in Z."""
    if not fit.runaway.any():
        return fit.runaway
    means = (training.mean + training.regression.origin)[:-1]
    at_zero = np.append(1, -means / np.where(training.sd > 0, training.sd, 1))
    return np.append(fit.is_free(at_zero[None] @ fit.axes), fit.runaway[1:])
