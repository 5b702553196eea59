"""Smoothing on a likelihood: REML on each Newton step's quadratic model, until both settle."""

from functools import partial

import numpy as np
from scipy.sparse import eye_array

from ucurve.engines.linear_path import LinearPath, Solutions
from ucurve.engines.newton.problem import NewtonProblem, solutions_of
from ucurve.engines.newton.solver import Objective, Point, constrained_newton, newton
from ucurve.engines.penalty import Blocks
from ucurve.engines.reml import REML_UNSETTLED, Penalties, Reml
from ucurve.engines.training import TrainingSet
from ucurve.models.inference import Bands
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.ridged import plus, ridged, ridged_df

_MOST_ROUNDS = 30
# However well a term separates the rows, its standardised coefficients keep this prior precision.
_LEAST_PRECISION = 1e-3


def smooth_path(
    problem: NewtonProblem, blocks: Blocks, multipliers: Floats, wants_df: bool
) -> Solutions:
    training, null = problem.training, problem.null()
    columns = blocks.usable(training)[0]
    used = problem.with_ones(columns)
    objective, start = problem.on(used), null[:, used]
    penalty, converged, hessian = np.zeros(len(used)), True, None
    if len(columns) and start.size:
        start, penalty, converged = _settle(problem, objective, start, blocks, columns)
    theta, df = np.zeros((len(multipliers), *null.shape)), np.full(len(multipliers), np.nan)
    for k, multiplier in enumerate(multipliers if start.size else ()):
        minimum = newton(objective, start, penalty * multiplier, 1e-16, hessian)
        start, hessian = minimum.theta, minimum.hessian
        if blocks.constraints is not None and len(columns):
            monotone = blocks.constraints.on(columns, training.sd, problem.likelihood.direction)
            dense = problem.dense.on(problem.dense.Z[:, used])
            start = constrained_newton(dense, null[:, used], penalty * multiplier, monotone)
        theta[k][:, used] = start
        if wants_df:
            df[k] = ridged_df(objective.hessian(objective.at(start)), penalty * multiplier).sum()
    solutions = solutions_of(problem.likelihood, theta, df, converged=True, symmetric=True)
    solutions.notes = [] if converged else [REML_UNSETTLED]
    solutions.complete = partial(_with_bands, training, blocks, used, theta, penalty)
    free = blocks.free(training.live)
    if len(free) and (blamed := problem.separating_terms(problem.maximise(free))):
        solutions.separated = dict.fromkeys(range(len(multipliers)), blamed)
    return solutions


def _settle(
    problem: NewtonProblem, objective: Objective, theta: Floats, blocks: Blocks, columns: Ints
) -> tuple[Floats, Floats, bool]:
    """θ, each column's penalty, and whether those settled."""
    training, first = problem.training, int(problem.training.intercept)
    penalties = blocks.penalties(columns, training.sd).after(first)
    tiled = Penalties(np.tile(penalties.block, len(theta)), np.tile(penalties.weight, len(theta)))
    floor = np.append([0] * first, np.full(len(columns), _LEAST_PRECISION / training.n))
    share = blocks.discount(training.n, penalties) / training.n
    log_sizes, point, penalty = None, objective.at(theta), None
    for _ in range(_MOST_ROUNDS):
        H = objective.hessian(point)
        precision = _precision(problem, blocks, point, H, penalty)
        c = H @ point.theta.ravel() - point.gradient.ravel()
        G = plus(H, np.resize(floor, len(H)))
        log_sizes, _ = Reml(G, c, tiled, share * precision, known_scale=True).minimise(log_sizes)
        penalty = floor + penalties.diagonal(log_sizes)
        before, point = point, newton(objective, point.theta, penalty, 1e-8, H).point
        if abs(point.loss - before.loss) * precision < 0.01:
            return point.theta, penalty, True
    assert penalty is not None
    return point.theta, penalty, False


def _precision(
    problem: NewtonProblem, blocks: Blocks, point: Point, H: Floats, penalty: Floats | None
) -> float:
    """What the loss is multiplied by in the log posterior: its total over the dispersion.

    Counts are seldom as regular as a Poisson's, so with ``shrink`` their dispersion is estimated.
    """
    likelihood, n = problem.likelihood, problem.training.n
    known = problem.training.regression.sample.response.has_unit_dispersion and not blocks.shrink
    if known or np.isnan(pearson := likelihood.pearson(point.state)):
        return likelihood.total
    df = 1.0 if penalty is None else ridged_df(H, penalty).sum()
    return likelihood.total / max(pearson / max(n - df, n / 10), 1e-12 * likelihood.total / n)


def _with_bands(
    training: TrainingSet,
    blocks: Blocks,
    used: Ints,
    theta: Floats,
    penalty: Floats,
    path: LinearPath,
    position: int,
) -> LinearModel:
    problem, penalty = NewtonProblem(training), penalty * path.knobs[position]
    point = problem.objective.at(theta[position])
    H = problem.objective.hessian(point, used, expected=True)
    axes = eye_array(training.width + 1, format="csc")[:, used]
    df = axes @ ridged_df(H, penalty).reshape(-1, len(used)).sum(axis=0)
    inverse = ridged(H, np.resize(penalty, len(H))).inverse_root
    inverse /= np.sqrt(_precision(problem, blocks, point, H, penalty))
    bands = [Bands(r, np.inf) for r in problem.covariance_roots(axes, inverse, symmetric=True)]
    return path.plain_model(position).with_each(bands=bands, column_df=[df[1:]] * len(bands))
