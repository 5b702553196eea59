"""Maximum likelihood as it is shown, with Wald inference."""

from dataclasses import replace

import numpy as np

from ucurve.engines.linear_path import LinearPath
from ucurve.engines.newton.problem import MaximumLikelihood, NewtonProblem
from ucurve.engines.training import TrainingSet
from ucurve.models.inference import Deviances
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Flags


def with_wald_tests(training: TrainingSet, se: str, path: LinearPath, position: int) -> LinearModel:
    """A path keeps no rows, so the one model that is shown is fitted again."""
    problem, response = NewtonProblem(training), path.sample.response
    fit, likelihood = problem.maximise(training.live), problem.likelihood
    point, n, m = fit.objective.at(fit.minimum.theta), training.n, len(fit.theta)
    model = replace(
        path.plain_model(position), dropped=np.setdiff1d(np.arange(training.width), fit.kept)
    )
    dispersion, spare = None, np.inf
    if se == "quasi" or not response.has_unit_dispersion:
        if (spare := n - fit.rank) < 1:
            return model
        dispersion = likelihood.pearson(point.state) / spare
    deviance = 2 * likelihood.total * point.loss
    loglik = float(likelihood.log_likelihood(np.array(deviance)))
    is_quasi = not response.has_likelihood or (se == "quasi" and response.has_unit_dispersion)
    inference = Deviances(
        rows=n,
        parameters=m * fit.rank,
        null_parameters=m * training.intercept,
        deviance=deviance,
        null_deviance=2 * likelihood.total * problem.objective.at(problem.null()).loss,
        runaway=_runaway(training, fit),
        dispersion=dispersion,
        log_likelihood=np.nan if is_quasi else loglik,
        has_scale=not response.has_unit_dispersion,
    )
    information = likelihood.total * fit.objective.hessian(point, expected=True)
    bands = problem.bands(fit.axes, information, spare, symmetric=False)
    if dispersion is not None:
        bands = [replace(each, root=each.root * np.sqrt(dispersion)) for each in bands]
    return replace(model.with_each(bands=bands), inference=inference)


def _runaway(training: TrainingSet, fit: MaximumLikelihood) -> Flags:
    """The intercept is η where every column is 0, not at their means as in Z."""
    if not fit.runaway.any():
        return fit.runaway
    means = (training.mean + training.regression.origin)[:-1]
    at_zero = np.append(1, -means / np.where(training.sd > 0, training.sd, 1))
    return np.append(fit.is_free(at_zero[None] @ fit.axes), fit.runaway[1:])
