"""Paths under an absolute-value penalty, by proximal Newton steps.

Each step solves a lasso on the loss's quadratic model, over the parameters that are active or
nearly so. A Hessian serves for many steps and penalties, and secant updates keep it close.
"""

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
        self._miss = np.zeros(start.size)
        self.converged = True
        self._H: Floats | Arrow | None = None
        self._working = np.empty(0, dtype=np.int64)

    def solve(self, l1: float, l2: float) -> Floats:
        """The next θ on the path.

        The search starts at the quadratic model's minimum, moved by as much as the previous
        penalty's solution was from its own modelled minimum.
        """
        if self._H is None:
            return self._solve(self._point, l1, l2)
        modelled, promised = self._minimum(self._point, l1, l2)
        guess = modelled + self._miss
        start = self._search(self._point, guess * (guess * modelled > 0), l1, l2, promised)
        theta = self._solve(start, l1, l2)
        self._miss = theta.ravel() - modelled
        return theta

    def _solve(self, point: Point, l1: float, l2: float) -> Floats:
        promised, stale = np.inf, True
        for _ in range(_MOST_STEPS):
            outside = self.usable & (np.abs(point.gradient.ravel()) > l1 * self.factors + 1e-12)
            outside[self._working] = False
            if self._H is None or outside.any():
                self._H, stale = self._model(point), False
            before, (moved, promised) = promised, self._minimum(point, l1, l2)
            if promised < self._converged:
                self._point = point
                return moved.reshape(self.shape)
            if stale and promised > 0.03 * before:
                self._H = None
                continue
            point, stale = self._search(point, moved, l1, l2, promised), True
        self._point, self.converged = point, False
        return point.theta

    def _minimum(self, point: Point, l1: float, l2: float) -> tuple[Floats, float]:
        """The flat θ that minimises the model at a point, and the fall that it promises."""
        H, working, theta = self._H, self._working, point.theta.flatten()
        assert H is not None
        start, factors, out = theta[working], self.factors[working], np.empty((1, len(working)))
        c = H @ start - point.gradient.ravel()[working]
        descend_any(H, c, factors, np.array([l1]), np.array([l2]), start.copy(), out)
        theta[working], step = out[0], out[0] - start
        return theta, float(step @ (H @ step) + l2 * factors @ step**2)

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
        """The point at ``moved``, or as far toward it as the objective falls."""

        def value(point: Point) -> float:
            theta = point.theta.ravel()
            return point.loss + float(self.factors @ (l1 * np.abs(theta) + l2 * theta**2 / 2))

        for _ in range(30):
            trial = self.objective.at(moved.reshape(self.shape))
            if promised < self._trusted or value(trial) <= value(point):
                break
            moved = (moved + point.theta.ravel()) / 2
        self._update(point, trial)
        return trial

    def _update(self, before: Point, after: Point) -> None:
        """Make a dense Hessian agree with the change in the gradient, by the BFGS update."""
        if not isinstance(H := self._H, np.ndarray):
            return
        step = (after.theta - before.theta).ravel()[self._working]
        change, along = (after.gradient - before.gradient).ravel()[self._working], H @ step
        if (curvature := step @ change) > 0.1 * (modelled := step @ along) > 1e-18:
            H += np.array([change, along]).T @ np.array([change / curvature, along / -modelled])
