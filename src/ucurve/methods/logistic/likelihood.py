"""The multinomial likelihood, and Newton's method on it.

Parameters θ have a row for each contrast and a column for each column of Z. The classes' logits
are Q·θ·z. Of two classes, Q = (0, 1)ᵀ. Of more, its orthonormal columns sum to zero, so that no
class is special; or it is the identity, for a penalty on each class's own coefficients.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert
from scipy.linalg.lapack import dpotrf, dpotrs

from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.kernel import kernel

# On the mean loss: a step that promises less than this has found θ to about nine digits.
CONVERGED = 1e-19
# Below this, a fall in the loss is lost in rounding, and the quadratic model is trusted instead.
TRUSTED = 1e-11

_MOST_STEPS = 100
_CHUNK = 1024


def contrasts(classes: int) -> Floats:
    return np.array([[0.0], [1.0]]) if classes == 2 else np.asarray(helmert(classes).T, dtype=float)


@dataclass(frozen=True)
class Point:
    """θ, with its mean loss, that loss's gradient, and each row's probabilities."""

    theta: Floats
    loss: float
    gradient: Floats
    P: Floats


@dataclass(frozen=True)
class Likelihood:
    """Rows Z, in Fortran order, of classes y, with weights that sum to 1."""

    Z: Floats
    y: Ints
    w: Floats
    Q: Floats

    def on(self, Z: Floats) -> "Likelihood":
        return Likelihood(np.asfortranarray(Z), self.y, self.w, self.Q)

    def at(self, theta: Floats) -> Point:
        P = np.empty((len(self.y), len(self.Q)))
        if len(self.Q) == 2:
            values = np.dot(self.Z, theta[0])  # Unlike @, it frees the GIL for a small result.
            odds = np.exp(-np.abs(values))  # NumPy's exp and log vectorise, and Numba's don't.
            loss = float(self.w @ np.log1p(odds)) + _binary(self.y, self.w, values, odds, P)
            return Point(theta, loss, np.dot(values, self.Z)[None], P)
        np.matmul(self.Z, (self.Q @ theta).T, out=P)
        residuals = np.empty_like(P)
        loss = _softmax(self.y, self.w, P, residuals)
        return Point(theta, loss, self.Q.T @ np.dot(residuals.T, self.Z), P)

    def separates(self, point: Point) -> bool:
        """Whether every row's own class is the likely one. Then the loss has no minimum."""
        return bool(point.loss < 0.7 and point.P[np.arange(len(self.y)), self.y].min() > 0.5 + 1e-6)

    def hessian(self, point: Point, columns: Ints | None = None) -> Floats:
        """Σ w·(Qᵀ(diag p − ppᵀ)Q ⊗ zzᵀ), on some columns or all."""
        m, k = self.Q.shape[1], self.Z.shape[1] if columns is None else len(columns)
        H = np.zeros((m, k, m, k))
        for start in range(0, len(self.y), _CHUNK):
            rows = slice(start, start + _CHUNK)
            Z = self.Z[rows] if columns is None else self.Z.T[columns, rows].T
            P, w = point.P[rows], self.w[rows]
            if m == 1:
                weighted = Z * np.sqrt(w * P[:, 0] * P[:, 1])[:, None]
                H[0, :, 0] += np.dot(weighted.T, weighted)
                continue
            centred = self.Q - (P @ self.Q)[:, None]
            W = (centred * (P * w[:, None])[:, :, None]).transpose(0, 2, 1) @ centred
            for a in range(m):
                weighted = (W[:, a, a:, None] * Z[:, None]).reshape(len(Z), -1)
                H[a, :, a:] += (Z.T @ weighted).reshape(k, m - a, k)
        for a in range(1, m):
            H[a, :, :a] = H[:a, :, a].transpose(2, 0, 1)
        return H.reshape(m * k, m * k)


@dataclass(frozen=True)
class Solution:
    """Where Newton's method stopped, with its last Hessian and the step that it would take next."""

    point: Point
    hessian: Floats
    step: Floats
    converged: bool


def newton(
    likelihood: Likelihood,
    start: Floats,
    penalty: Floats | float = 0.0,
    tolerance: float = CONVERGED,
    hessian: Floats | None = None,
    until_separated: bool = False,
) -> Solution:
    """Minimise loss + Σ penalty·θ²/2, with a penalty for each column.

    A Hessian, such as one from a near problem, is kept for as long as steps shrink fast with it.
    """
    point, factor, promised = likelihood.at(start), None, np.inf
    diagonal = np.broadcast_to(penalty, start.shape).ravel() + 1e-13

    def value(point: Point) -> float:
        return point.loss + float((penalty * point.theta**2).sum()) / 2

    for _ in range(_MOST_STEPS):
        fresh = hessian is None
        hessian = likelihood.hessian(point) if hessian is None else hessian
        factor = cholesky(hessian, diagonal) if fresh or factor is None else factor
        gradient = (point.gradient + penalty * point.theta).ravel()
        step = -dpotrs(factor, gradient)[0].reshape(start.shape)
        before, promised = promised, -float(gradient @ step.ravel())
        if promised < tolerance or (until_separated and likelihood.separates(point)):
            return Solution(point, hessian, step, True)
        if not fresh and promised > 0.01 * before:
            hessian = None
            continue
        for _ in range(40):
            trial = likelihood.at(point.theta + step)
            if value(trial) <= value(point) + TRUSTED * (promised < TRUSTED):
                break
            step /= 2
        else:
            return Solution(point, hessian, step, promised < TRUSTED)
        point, hessian = trial, None if promised > 1e-3 else hessian
    return Solution(point, likelihood.hessian(point), step, False)


def cholesky(H: Floats, diagonal: Floats) -> Floats:
    """The upper factor of H + diag, with as little more on the diagonal as rounding calls for."""
    for more in (0, 1e-11, 1e-8, 1e-4):
        A = H.copy()
        A.flat[:: len(A) + 1] += diagonal + more
        factor, failed = dpotrf(A.T, overwrite_a=True)
        if not failed:
            break
    return np.asarray(factor)


@kernel
def _binary(y: Ints, w: Floats, logits: Floats, odds: Floats, P: Floats) -> float:
    """From the ``odds`` on the less likely class, write P, and w·(p − y) over the logits.

    Returns the loss but for Σ w log(1 + odds).
    """
    loss = 0.0
    for i in range(len(y)):
        likely, above, sign = 1 / (1 + odds[i]), np.int64(logits[i] > 0), 1 - 2 * y[i]
        P[i, above], P[i, 1 - above] = likely, odds[i] * likely
        loss += w[i] * max(sign * logits[i], 0.0)
        logits[i] = sign * w[i] * P[i, 1 - y[i]]
    return loss


@kernel
def _softmax(y: Ints, w: Floats, P: Floats, residuals: Floats) -> float:
    """Turn logits into probabilities, and write w·(p − indicator). Returns the loss."""
    loss = 0.0
    for i in range(len(P)):
        top, total = P[i, 0], 0.0
        for c in range(P.shape[1]):
            top = max(top, P[i, c])
        own = P[i, y[i]] - top
        for c in range(P.shape[1]):
            P[i, c] = np.exp(P[i, c] - top)
            total += P[i, c]
        for c in range(P.shape[1]):
            P[i, c] /= total
            residuals[i, c] = w[i] * (P[i, c] - (c == y[i]))
        loss += w[i] * (np.log(total) - own)
    return loss
