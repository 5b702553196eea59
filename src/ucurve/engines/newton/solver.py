"""Newton's method on a likelihood, in the coefficients θ of some columns Z."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrs

from ucurve.engines.constraints import Constraints
from ucurve.numerics.arrays import Floats, Ints, Singles
from ucurve.numerics.arrow import CodedColumns
from ucurve.numerics.factor import cholesky
from ucurve.numerics.kernel import summing_kernel
from ucurve.numerics.ridged import ridged
from ucurve.responses.likelihood import Likelihood

# On the mean loss: a step that promises less than this has found θ to about nine digits.
CONVERGED = 1e-19
# Below this, a fall in the loss is lost in rounding, and the quadratic model is trusted instead.
TRUSTED = 1e-11

_MOST_STEPS = 100
_CHUNK = 2048


@dataclass(frozen=True)
class Point:
    """θ, with its loss, that loss's gradient, and the ``state`` that its curvature comes from."""

    theta: Floats
    loss: float
    gradient: Floats
    state: Floats


@dataclass(frozen=True)
class Objective:
    """A likelihood on the columns Z, which are stored in Fortran order, in either precision."""

    Z: Floats
    likelihood: Likelihood

    def on(self, Z: Floats) -> "Objective":
        return Objective(np.asfortranarray(Z), self.likelihood)

    def at(self, theta: Floats) -> Point:
        Z, Q = self.Z, self.likelihood.Q
        if len(theta) == 1:
            loss, slope, state = self.likelihood.at(linear_predictor(Z, theta[0]))
            return Point(theta, loss, _product(Z.T, slope)[None], state)
        loss, slope, state = self.likelihood.at(_product(Z, (Q @ theta).T))
        return Point(theta, loss, Q.T @ _product(Z.T, slope).T, state)

    def is_separated(self, point: Point) -> bool:
        return self.likelihood.is_separated(point.loss, point.state)

    def hessian(
        self, point: Point, columns: Ints | None = None, *, expected: bool = False
    ) -> Floats:
        """Σ curvature ⊗ zzᵀ, on some columns or all: weighted moments, which add over rows."""
        m, k = len(point.theta), self.Z.shape[1] if columns is None else len(columns)
        weights = self.likelihood.information if expected else self.likelihood.curvature
        H = np.zeros((m, k, m, k))
        for start in range(0, len(self.Z), _CHUNK):
            rows = slice(start, start + _CHUNK)
            Z = self.Z[rows] if columns is None else self.Z.T[columns, rows].T
            W = weights(point.state, rows).astype(Z.dtype, copy=False)
            if m == 1:
                weighted = Z * np.sqrt(W)[:, None]
                H[0, :, 0] += np.dot(weighted.T, weighted)
                continue
            for a in range(m):
                weighted = (W[:, a, a:, None] * Z[:, None]).reshape(len(Z), -1)
                H[a, :, a:] += (Z.T @ weighted).reshape(k, m - a, k)
        if not expected and (U := self.likelihood.coupling(point.state)) is not None:
            along = self.Z.T @ U if columns is None else self.Z.T[columns] @ U
            H[0, :, 0] -= along @ along.T
        for a in range(1, m):
            H[a, :, :a] = H[:a, :, a].transpose(2, 0, 1)
        return H.reshape(m * k, m * k)


@dataclass(frozen=True)
class CodedObjective(Objective):
    """A likelihood of one linear predictor on coded columns. Its Hessians may be arrows."""

    Z: Any

    def at(self, theta: Floats) -> Point:
        loss, slope, state = self.likelihood.at(self.Z @ theta[0])
        return Point(theta, loss, (slope @ self.Z)[None], state)

    def hessian(self, point: Point, columns: Ints | None = None, *, expected: bool = False) -> Any:
        if not isinstance(Z := self.Z if columns is None else self.Z.take(columns), CodedColumns):
            return self.on(Z).hessian(point, expected=expected)
        weights = self.likelihood.information if expected else self.likelihood.curvature
        return Z.products(weights(point.state, slice(None)))


def linear_predictor(Z: NDArray[Any], theta: Floats) -> Floats:
    """Z·θ. A large lasso's Z has single precision, and its inactive columns are not read."""
    return _add_columns(Z.T, theta) if Z.dtype == np.float32 else np.dot(Z, theta)


@summing_kernel
def _add_columns(columns: Singles, theta: Floats) -> Floats:
    """The sum of each active column times its θ, with four for each load and store of the sum."""
    active, times = np.flatnonzero(theta), theta.astype(np.float32)
    eta = np.zeros(columns.shape[1], np.float32)
    for k in range(0, len(active) - 3, 4):
        a, b, c, d = active[k], active[k + 1], active[k + 2], active[k + 3]
        ta, tb, tc, td = times[a], times[b], times[c], times[d]
        for i in range(len(eta)):
            two = ta * columns[a, i] + tb * columns[b, i]
            eta[i] += two + tc * columns[c, i] + td * columns[d, i]
    for a in active[len(active) // 4 * 4 :]:
        for i in range(len(eta)):
            eta[i] += times[a] * columns[a, i]
    return eta.astype(np.float64)


def _product(Z: Floats, x: Floats) -> Floats:
    """Z·x in Z's precision. Unlike @, np.dot frees the GIL for a small result."""
    return np.asarray(np.dot(Z, x.astype(Z.dtype, copy=False)), dtype=np.float64)


@dataclass(frozen=True)
class Minimum:
    """Where Newton's method stopped, with its last Hessian and the step that it would take next."""

    point: Point
    hessian: Floats
    step: Floats
    converged: bool

    @property
    def theta(self) -> Floats:
        return self.point.theta + self.step


def newton(
    objective: Objective,
    start: Floats,
    penalty: Floats | float = 0.0,
    tolerance: float = CONVERGED,
    hessian: Floats | None = None,
    until_separated: bool = False,
) -> Minimum:
    """Minimise loss + Σ penalty·θ²/2, with a penalty for each column.

    A Hessian, such as one from a near problem, is kept for as long as steps shrink fast with it.
    """
    point, factor, promised = objective.at(start), None, np.inf
    diagonal = np.broadcast_to(penalty, start.shape).ravel() + 1e-13

    def value(point: Point) -> float:
        return point.loss + float((penalty * point.theta**2).sum()) / 2

    for _ in range(_MOST_STEPS):
        fresh = hessian is None
        hessian = objective.hessian(point) if hessian is None else hessian
        factor = ridged(hessian, diagonal) if fresh or factor is None else factor
        gradient = (point.gradient + penalty * point.theta).ravel()
        step = -factor.solve(gradient).reshape(start.shape)
        before, promised = promised, -float(gradient @ step.ravel())
        if promised < tolerance or (until_separated and objective.is_separated(point)):
            return Minimum(point, hessian, step, True)
        if not fresh and promised > 0.01 * before:
            hessian = None
            continue
        for _ in range(40):
            trial = objective.at(point.theta + step)
            if value(trial) <= value(point) + TRUSTED * (promised < TRUSTED):
                break
            step /= 2
        else:
            return Minimum(point, hessian, step, promised < TRUSTED)
        point, hessian = trial, None if promised > 1e-3 else hessian
    return Minimum(point, objective.hessian(point), step, False)


def constrained_newton(
    objective: Objective, start: Floats, penalty: Floats, constraints: Constraints
) -> Floats:
    """Minimise as :func:`newton` does, for one linear predictor, from within some constraints.

    They are on the last columns. Each step goes toward the quadratic model's constrained minimum.
    """
    point, free = objective.at(start), start.size - len(constraints.inward)
    constraints = Constraints(
        np.pad(constraints.rows, ((0, 0), (free, 0))), np.pad(constraints.inward, (free, 0))
    )

    def value(point: Point) -> float:
        return point.loss + float(penalty @ point.theta[0] ** 2) / 2

    for _ in range(_MOST_STEPS):
        theta, R = point.theta[0], cholesky(objective.hessian(point), penalty + 1e-13)
        unconstrained = theta - dpotrs(R, point.gradient[0] + penalty * theta)[0]
        step = constraints.nearest(unconstrained, R) - theta
        if np.square(np.triu(R) @ step).sum() < TRUSTED:
            return np.asarray(point.theta + step)
        while value(trial := objective.at(point.theta + step)) > value(point) + TRUSTED:
            step /= 2
        point = trial
    return point.theta
