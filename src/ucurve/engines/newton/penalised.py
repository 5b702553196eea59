"""Ridge and the elastic net on a likelihood. Penalties here are on the scale of its loss."""

from dataclasses import replace
from functools import partial

import numpy as np

from ucurve.engines.linear_path import Solutions
from ucurve.engines.newton.problem import NewtonProblem, Problem, solutions_of
from ucurve.engines.newton.proximal import SparseSolver
from ucurve.engines.newton.solver import Objective, newton
from ucurve.engines.penalty import with_warm_starts
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.ridged import ridged_df

_LARGE = 500_000


def free_and_penalised(problem: Problem, factors: Floats) -> tuple[Ints, Ints]:
    """Z's unpenalised columns that are not redundant, and the design's penalised ones that vary."""
    training, live = problem.training, problem.training.live
    free = np.sort(training.reduced(live[factors[live] == 0]).kept)
    return problem.with_ones(free), live[factors[live] > 0]


def usable_parameters(problem: Problem, factors: Floats, outputs: int) -> Flags:
    """The parameters that the elastic net may move. The ``factors`` are of Z's columns."""
    usable = np.zeros((outputs, len(factors)), dtype=np.bool_)
    usable[:, problem.with_ones(problem.training.live)] = True
    if outputs > 1:  # Adding to every class's logit changes nothing.
        usable[0, factors == 0] = False
    return usable


def least_l1(gradient: Floats, factors: Floats) -> float:
    """The l1 from which no penalised term enters, given the gradient without them."""
    pull = np.abs(gradient[:, 1:]) / np.where(factors > 0, factors, np.inf)
    return float(pull.max(initial=1e-10))


def elastic_net_df(objective: Objective, theta: Floats, active: Flags, l2: Floats) -> float:
    """The active parameters' degrees of freedom, with a ridge penalty ``l2`` on each column."""
    columns = np.flatnonzero(active.any(axis=0))
    used = active[:, columns].ravel()
    H = objective.hessian(objective.at(theta), columns)
    H = H if used.all() else H[np.ix_(used, used)]
    return float(ridged_df(H, np.resize(l2[columns], len(used))[used]).sum()) if len(H) else 0.0


def ridge_path(
    problem: NewtonProblem, factors: Floats, penalties: Floats, wants_df: bool
) -> Solutions:
    """Minimise loss + penalty·Σ factor·θ²/2, for each of the falling penalties."""
    training, null, Z = problem.training, problem.null(), problem.dense.Z
    free, live = free_and_penalised(problem, factors)
    # Scaled, all factors are 1. If p > n, the solution lies in the span of the rows.
    scales = factors[live] ** -0.5
    scaled, back = Z[:, live + 1] * scales, None
    if len(live) > training.n:
        variances, vectors = np.linalg.eigh(scaled @ scaled.T)
        real = variances > 1e-12 * variances[-1]
        sizes = np.sqrt(variances[real])
        scaled, back = vectors[:, real] * sizes, (vectors[:, real] / sizes).T @ scaled
    objective = problem.dense.on(np.hstack([Z[:, free], scaled]))
    unit = np.append(np.zeros(len(free)), np.ones(scaled.shape[1]))
    minima = [np.hstack([null[:, free], np.zeros((len(null), scaled.shape[1]))])]
    theta, df = np.zeros((len(penalties), *null.shape)), np.full(len(penalties), np.nan)
    hessian, converged = None, True
    for k, penalty in enumerate(np.clip(penalties, 1e-12, 1e30) if minima[0].size else ()):
        even = k > 2 and np.isclose(penalties[k] * penalties[k - 2], penalties[k - 1] ** 2, atol=0)
        guess = 3 * (minima[-1] - minima[-2]) + minima[-3] if even else minima[-1]
        minimum = newton(objective, guess, penalty * unit, 1e-16, hessian)
        hessian, converged = minimum.hessian, converged and minimum.converged
        minima.append(minimum.theta)
        slopes = minima[-1][:, len(free) :]
        theta[k][:, free] = minima[-1][:, : len(free)]
        theta[k][:, live + 1] = (slopes if back is None else slopes @ back) * scales
        if wants_df:
            hessian = objective.hessian(objective.at(minima[-1]))
            df[k] = ridged_df(hessian, penalty * unit).sum()
    return solutions_of(problem.likelihood, theta, df, converged, symmetric=True)


def _in_least_precision(problem: NewtonProblem) -> Floats:
    """Z, in single precision if it is far from collinear and so large that memory sets the pace."""
    Z, training = problem.objective.Z, problem.training
    is_profiled = training.regression.sample.response.is_profiled
    if problem.is_coded or Z.size < _LARGE or training.n < 20 * Z.shape[1] or is_profiled:
        return Z
    least = np.linalg.eigvalsh(training.gram_of(training.live)).min(initial=1)
    return Z.astype(np.float32) if least > 0.01 else Z


class ElasticNetPath:
    """The elastic net, from the fit without penalised terms: the lasso's from l1 = ``top`` on."""

    def __init__(self, problem: NewtonProblem, factors: Floats) -> None:
        self.factors, live = np.append(0, factors), problem.training.live
        likelihood, from_contrasts = problem.likelihood.uncontrasted()
        exact = replace(problem.objective, likelihood=likelihood)
        self.objective = replace(exact, Z=_in_least_precision(problem))
        self.start = from_contrasts @ problem.maximise(live[factors[live] == 0]).theta
        gradient = exact.at(self.start).gradient
        self.top = least_l1(gradient, factors)
        self.usable = usable_parameters(problem, self.factors, len(self.start))

    def solve(self, penalties: Floats, l1_ratio: float, wants_df: bool) -> Solutions:
        solver = SparseSolver(self.objective, self.factors, self.usable, self.start)
        top = self.top * 1.001 / l1_ratio
        steps, wanted = with_warm_starts(np.clip(penalties, 1e-9 * top, top), top)
        theta = np.array([solver.solve(l1_ratio * s, (1 - l1_ratio) * s) for s in steps])[wanted]
        theta[penalties * l1_ratio >= self.top] = self.start  # Rounding must not let a term in.
        active = self.usable & ((theta != 0) | (self.factors == 0))
        df = active.sum(axis=(1, 2)).astype(np.float64)
        if l1_ratio < 1 and wants_df:
            l2 = np.outer(steps[wanted] * (1 - l1_ratio), self.factors)
            df = np.array(list(map(partial(elastic_net_df, self.objective), theta, active, l2)))
        return solutions_of(self.objective.likelihood, theta, df, solver.converged, symmetric=True)
