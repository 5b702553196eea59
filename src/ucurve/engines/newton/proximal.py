"""Paths under an absolute-value penalty, by proximal Newton steps.

Each step solves a lasso on the loss's quadratic model, over the parameters that are active or
nearly so. A Hessian serves for many steps and penalties, and secant updates keep it close.
"""

from itertools import pairwise

import numpy as np

from ucurve.engines.coded_descent import descend_any
from ucurve.engines.newton.solver import TRUSTED, Objective, Point
from ucurve.numerics.arrays import Flags, Floats
from ucurve.numerics.arrow import Arrow
from ucurve.numerics.ridged import plus

# A step that promises less than the first is taken and ends the search: θ is then good to eight
# digits, or in single precision to six. Below the second, the loss is too rough to check a step.
_TOLERANCES = {np.dtype(np.float64): (1e-15, TRUSTED), np.dtype(np.float32): (1e-10, 1e-6)}
_MOST_STEPS = 200
_SPARE_PARAMETERS = 24


class SparseSolver:
    """Minimise loss + Σ factor·(l1·|θ| + l2·θ²/2) over the parameters that are ``usable``."""

    def __init__(self, objective: Objective, factors: Floats, usable: Flags, start: Floats) -> None:
        self.objective, self.shape = objective, start.shape
        self.factors = np.broadcast_to(factors, start.shape).ravel()
        self.usable = usable.ravel()
        self._point = objective.at(start)
        self._converged, self._trusted = _TOLERANCES[objective.Z.dtype]
        self._path: list[tuple[float, Floats]] = []
        self.converged = True
        self._H: Floats | Arrow | None = None
        self._working = np.empty(0, dtype=np.int64)

    def solve(self, l1: float, l2: float) -> Floats:
        """The next θ on the path."""
        theta = self._solve(self._start(l1), l1, l2)
        self._path = [*self._path[-2:], (l1, theta)]
        return theta

    def _start(self, l1: float) -> Point:
        """The point to start from: the last one, whose gradient is known.

        On a geometric path it is on a parabola through the last three θ, unless a sign changes.
        """
        penalties = [*(penalty for penalty, _ in self._path), l1]
        ratios = [after / before for before, after in pairwise(penalties)]
        if len(ratios) < 3 or max(ratios) > min(ratios) * (1 + 1e-9):
            return self._point
        first, second, last = (theta for _, theta in self._path)
        guess = 3 * (last - second) + first
        return self.objective.at(np.where(guess * last > 0, guess, 0))

    def _solve(self, point: Point, l1: float, l2: float) -> Floats:
        promised, stale = np.inf, True
        for _ in range(_MOST_STEPS):
            theta, gradient = point.theta.ravel(), point.gradient.ravel()
            outside = self.usable & (np.abs(gradient) > l1 * self.factors + 1e-12)
            outside[self._working] = False
            if self._H is None or outside.any():
                self._H, stale = self._model(point), False
            H, working = self._H, self._working
            moved, factors = theta.copy(), self.factors[working]
            c, out = H @ theta[working] - gradient[working], np.empty((1, len(working)))
            descend_any(H, c, factors, np.array([l1]), np.array([l2]), theta[working], out)
            moved[working] = out[0]
            step = out[0] - theta[working]
            before, promised = promised, float(step @ (H @ step) + l2 * factors @ step**2)
            if promised < self._converged:
                self._point = point
                return moved.reshape(self.shape)
            if stale and promised > 0.03 * before:
                self._H = None
                continue
            trial = self._search(point, moved, l1, l2, promised)
            if not isinstance(H, Arrow):
                taken = (trial.theta - point.theta).ravel()[working]
                _secant(H, taken, trial.gradient.ravel()[working] - gradient[working])
            point, stale = trial, True
        self._point, self.converged = point, False
        return point.theta

    def _model(self, point: Point) -> Floats | Arrow:
        """Choose the working parameters, and return their Hessian."""
        active = self.usable & ((point.theta.ravel() != 0) | (self.factors == 0))
        pull = np.abs(point.gradient.ravel()) / np.where(self.factors > 0, self.factors, 1)
        pull[active | ~self.usable] = -1
        spare = min(_SPARE_PARAMETERS + int(active.sum()) // 2, len(pull))
        active[np.argpartition(pull, -spare)[-spare:]] = True
        self._working = np.flatnonzero(active & self.usable)
        contrast, column = np.divmod(self._working, self.shape[1])
        columns, position = np.unique(column, return_inverse=True)
        H = self.objective.hessian(point, None if len(columns) == self.shape[1] else columns)
        if self.shape[0] > 1:
            position += contrast * len(columns)
            H = H.take(position, 0).take(position, 1)
        return plus(H, np.full(len(position), 1e-10))

    def _search(self, point: Point, moved: Floats, l1: float, l2: float, promised: float) -> Point:
        def value(point: Point) -> float:
            theta = point.theta.ravel()
            return point.loss + float(self.factors @ (l1 * np.abs(theta) + l2 * theta**2 / 2))

        for _ in range(30):
            trial = self.objective.at(moved.reshape(self.shape))
            if promised < self._trusted or value(trial) <= value(point):
                break
            moved = (moved + point.theta.ravel()) / 2
        return trial


def _secant(H: Floats, step: Floats, change: Floats) -> None:
    """The BFGS update, in place."""
    along = H @ step
    if (curvature := step @ change) > 0.1 * (modelled := step @ along) > 1e-18:
        H += np.array([change, along]).T @ np.array([change / curvature, along / -modelled])
