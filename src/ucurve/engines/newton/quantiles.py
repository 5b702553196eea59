"""Quantile regression: the exact minimum of the pinball loss, and its standard errors."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrs
from scipy.special import ndtri

from ucurve.engines.linear_path import LinearPath, Solutions
from ucurve.engines.newton.engine import Newton
from ucurve.engines.newton.problem import NewtonProblem, solutions_of
from ucurve.engines.standard_errors.choice import with_robust
from ucurve.engines.standard_errors.clusters import root_of
from ucurve.engines.standard_errors.scores import score_products
from ucurve.engines.training import TrainingSet
from ucurve.models.inference import Bands, PinballSums
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats, Ints, weighted_quantile
from ucurve.numerics.factor import cholesky
from ucurve.responses.quantile import SmoothedPinball

_MOST_STEPS, _GAP, _INSIDE = 100, 1e-12, 0.9995


class QuantileEngine(Newton):
    """Newton's method on the smoothed loss, but for the fit of all columns, which is exact."""

    def unpenalised(self, training: TrainingSet, se: str) -> Solutions:
        problem = _Problem(training, columns := self.identified(training))
        beta, converged = problem.solve(problem.pinball.quantile)
        theta = (problem.axes @ beta)[None, None]
        solutions = solutions_of(problem.pinball, theta, [len(beta)], converged, symmetric=False)
        solutions.kept = problem.kept
        if training is self.whole:
            solutions.complete = partial(_with_tests, training, columns, beta, se)
        return solutions

    def path(self, training: TrainingSet, knobs: Floats, solutions: Solutions) -> LinearPath:
        if solutions.kept is None:  # The smoothed loss gave the slopes, but not the level.
            likelihood, Z = self.sample.likelihood_of(training.rows), training.standardised()
            etas = solutions.level[:, None] + solutions.beta.T @ Z[:, 1:].T
            shifts = np.array(list(map(likelihood.recentring, etas, solutions.df)))
            solutions = replace(solutions, level=solutions.level + shifts * training.intercept)
        return super().path(training, knobs, solutions)

    def wants_df(self, training: TrainingSet) -> bool:
        return True


class _Problem(NewtonProblem):
    """A problem on orthonormal columns X, whose ``axes`` take their coefficients to θ."""

    def __init__(self, training: TrainingSet, columns: Ints) -> None:
        super().__init__(training)
        assert isinstance(self.likelihood, SmoothedPinball)
        (factor, self.axes), self.pinball = self.whitening(columns), self.likelihood
        self.kept, self.X = factor.kept, self.dense.Z @ self.axes

    def solve(self, quantile: float) -> tuple[Floats, bool]:
        y, w = self.pinball.y, self.pinball.w * len(self.X)
        centre = np.zeros(self.X.shape[1])
        centre[: int(self.training.intercept)] = np.median(y)
        beta, converged = interior_point(self.X * w[:, None], (y - self.X @ centre) * w, quantile)
        return centre + beta, converged


def interior_point(X: Floats, y: Floats, quantile: float) -> tuple[Floats, bool]:
    """The β of least pinball loss, by Portnoy and Koenker's (1997) method; and if it converged.

    The dual is to maximise yᵀa, with Xᵀa = (1 − τ)Xᵀ1 and 0 ≤ a ≤ 1. Arrays of two rows hold a and
    1 − a, or their multipliers, which are the negative and positive parts of the residuals. Among
    many solutions it finds a central one, whatever the order of the rows.
    """
    n, sign = len(y), np.array([[1.0], [-1.0]])
    beta, shares = np.zeros(X.shape[1]), np.outer([1 - quantile, quantile], np.ones(n))
    parts = np.maximum(-sign * y, 0) + (np.median(np.abs(y)) or 1)

    def reach(x: Floats, step: Floats) -> float:
        return float(1 / max((-step / x).max() / _INSIDE, 1))

    for _ in range(_MOST_STEPS):
        if (gap := np.vdot(shares, parts) / n) < _GAP:
            return beta, True
        weights = 1 / (parts / shares).sum(axis=0)
        gram = (X.T * weights) @ X
        factor = cholesky(gram, 1e-15 * gram.diagonal())
        residuals, target = y - X @ beta, np.zeros((2, n))
        for is_predictor in (True, False):  # Mehrotra's predictor and corrector.
            pull = residuals + (sign * target / shares).sum(axis=0)
            step = dpotrs(factor, (weights * pull + shares[0] - (1 - quantile)) @ X)[0]
            of_shares = sign * (weights * (pull - X @ step))
            of_parts = (target - parts * of_shares) / shares - parts
            primal, dual = reach(shares, of_shares), reach(parts, of_parts)
            if is_predictor:
                left = np.vdot(shares + primal * of_shares, parts + dual * of_parts) / n
                target = gap / 2 * (left / gap) ** 3 - of_shares * of_parts
        beta, shares, parts = (
            beta + dual * step,
            shares + primal * of_shares,
            parts + dual * of_parts,
        )
    return beta, False


def _with_tests(
    training: TrainingSet, columns: Ints, beta: Floats, se: str, path: LinearPath, position: int
) -> LinearModel:
    """The model with Hendricks and Koenker's (1992) sandwich, as in quantreg's se = "nid"."""
    problem, n = _Problem(training, columns), training.n
    X, pinball, quantile = problem.X, problem.pinball, problem.pinball.quantile
    dropped = np.setdiff1d(np.arange(training.width), problem.kept)
    model = replace(path.plain_model(position), dropped=dropped)
    width = _bandwidth(quantile, n)
    rises = X @ (problem.solve(quantile + width)[0] - problem.solve(quantile - width)[0])
    density = np.divide(2 * width, rises, out=np.zeros(n), where=rises > 1e-7)
    information = (X.T * (pinball.w * density)) @ X
    if n <= len(beta) or np.linalg.cond(information) > 1e10:
        return model
    residuals, weighted = pinball.y - X @ beta, X * pinball.w[:, None]
    scores = weighted * (quantile - (residuals < -1e-8))[:, None]
    robust = score_products(training.regression, scores, se)
    products = robust[0] if robust else quantile * (1 - quantile) * weighted.T @ weighted
    inverse = np.linalg.solve(information, root_of(products))
    (root,) = problem.covariance_roots(problem.axes, inverse, symmetric=False)
    about_null = pinball.y - weighted_quantile(pinball.y, pinball.w, quantile)
    loss, null = (
        float(pinball.unit * n * pinball.w @ (x * (quantile - (x < 0))))
        for x in (residuals, about_null)
    )
    df = robust[1].clusters - 1 if robust and robust[1].clusters else n - len(beta)
    model = model.with_each(bands=[Bands(root, df)])
    model = replace(model, inference=PinballSums(n, len(beta), loss, null))
    return with_robust(model, robust[1], training.regression.design) if robust else model


def _bandwidth(quantile: float, n: int) -> float:
    """Hall and Sheather's (1988) bandwidth, halved until it stays within 0 and 1."""
    z = ndtri(quantile)
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    width = float(np.cbrt(1.5 * (ndtri(0.975) * density) ** 2 / (2 * z * z + 1) / n))
    while width >= min(quantile, 1 - quantile):
        width /= 2
    return width
