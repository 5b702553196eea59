"""Coordinate descent on cross-products, finished exactly on the active set.

The objective is βᵀGβ/2 − cᵀβ + Σ fⱼ (l1·|βⱼ| + l2·βⱼ²/2), with f the penalty factors.

Descent soon finds which coefficients are non-zero, but on correlated columns it takes thousands
of sweeps to find their values. Given their signs, the values solve a linear system, whose Cholesky
factor changes by a column as one enters or leaves. So sweeps choose the columns, solves give the
values, and a sweep that moves nothing is the proof (the KKT conditions) that both are right.
"""

import numpy as np

from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.kernel import inner_kernel, inner_summing_kernel, kernel

# How far a gradient may miss its KKT condition, with unit columns and a unit target.
TOLERANCE = 1e-12

_MOST_SWEEPS = 20_000
_MOST_SOLVES = 200

# A column with less than this share of its variance outside the active ones depends on them.
_DEPENDENT = 1e-12


@kernel
def descend(
    G: Floats, c: Floats, factors: Floats, l1: Floats, l2: Floats, beta: Floats, out: Floats
) -> int:
    """Write the minimiser for each (l1, l2) into a row of ``out``, starting from ``beta``.

    Returns the number of them that did not converge.
    """
    p = len(c)
    R, active, gradient = np.empty((p, p)), np.empty(p, np.int64), np.empty(p)
    # Numba would compile each kernel below once more for a literal 0.
    size, factored_for, failures = int(np.int64(0)), -1.0, 0
    _gradient(G, c, beta, gradient)
    for k in range(len(l1)):
        solves, converged = 0, False
        is_shared = k + 1 < len(l2) and l2[k] == l2[k + 1]
        for sweeps in range(_MOST_SWEEPS):
            # A factor for this penalty alone waits until the sweeps have cost as much as it would.
            if is_shared or l2[k] == factored_for or 6 * sweeps * p >= _nonzero(beta) ** 2:
                if l2[k] != factored_for:
                    size, factored_for = 0, l2[k]
                size = _admit(G, factors, l1[k], l2[k], beta, R, active, size)
                size = _solve(c, factors, l1[k], beta, R, active, size)
                _gradient(G, c, beta, gradient)
                solves += 1
            converged = not _sweep(G, factors, l1[k], l2[k], beta, gradient)
            if converged or solves == _MOST_SOLVES:
                break
        failures += not converged
        for j in range(p):
            out[k, j] = beta[j]
    return failures


@inner_kernel
def _sweep(
    G: Floats, factors: Floats, l1: float, l2: float, beta: Floats, gradient: Floats
) -> bool:
    """Minimise over each coordinate in turn. Returns whether any broke its KKT condition."""
    tolerance = TOLERANCE
    for j in range(len(beta)):
        tolerance += TOLERANCE * abs(beta[j])
    moved = False
    for j in range(len(beta)):
        curvature = G[j, j] + l2 * factors[j]
        pull = gradient[j] + G[j, j] * beta[j]
        shrunk = np.copysign(max(abs(pull) - l1 * factors[j], 0.0), pull)
        if abs(shrunk - curvature * beta[j]) > tolerance:
            _add(gradient, beta[j] - shrunk / curvature, G[j], len(beta))
            beta[j] = shrunk / curvature
            moved = True
    return moved


@inner_kernel
def _admit(
    G: Floats,
    factors: Floats,
    l1: float,
    l2: float,
    beta: Floats,
    R: Floats,
    active: Ints,
    size: int,
) -> int:
    """Bring the factor up to date with the non-zero coefficients. Returns its new size."""
    inside, row = np.zeros(len(beta), np.bool_), np.empty(len(beta))
    for i in range(size - 1, -1, -1):
        inside[active[i]] = True
        if beta[active[i]] == 0:
            size = _remove(R, active, size, i)
    for j in range(len(beta)):
        while beta[j] != 0 and not inside[j]:
            for i in range(size):
                row[i] = G[j, active[i]]
            _forward(R, row, size)
            rest = G[j, j] + l2 * factors[j] - _dot(row, row, size)
            if rest > _DEPENDENT:
                row[size], active[size], inside[j] = np.sqrt(rest), j, True
                size += 1
                for i in range(size):
                    R[i, size - 1] = row[i]
            else:
                _backward(R, row, size)
                leaver = _trade(factors, l1, beta, active, size, j, row)
                if leaver >= 0:
                    size = _remove(R, active, size, leaver)
    return size


@inner_kernel
def _trade(
    factors: Floats, l1: float, beta: Floats, active: Ints, size: int, j: int, mix: Floats
) -> int:
    """Move weight between column j and the active ones, whose ``mix`` it is, at no cost in fit.

    Move it the way that lowers the penalty (on a tie, off j) until a coefficient reaches zero.
    Returns that one's position among the active, or -1 for j itself.
    """
    saving = factors[j]
    for i in range(size):
        saving -= factors[active[i]] * np.sign(beta[active[i]]) * np.sign(beta[j]) * mix[i]
    shrink = l1 == 0 or saving > -1e-9
    direction = -np.sign(beta[j]) if shrink else np.sign(beta[j])
    step, leaver = abs(beta[j]) if shrink else np.inf, -1
    for i in range(size):
        b, rate = beta[active[i]], -direction * mix[i]
        if l1 * factors[active[i]] > 0 and b * rate <= 0 and abs(b) < step * abs(rate):
            step, leaver = abs(b / rate), i
    if step == np.inf:
        step, direction = abs(beta[j]), -np.sign(beta[j])
    for i in range(size):
        beta[active[i]] -= step * direction * mix[i]
    beta[j] += step * direction
    beta[j if leaver < 0 else active[leaver]] = 0.0
    return leaver


@inner_kernel
def _solve(
    c: Floats, factors: Floats, l1: float, beta: Floats, R: Floats, active: Ints, size: int
) -> int:
    """Minimise over the active coefficients, dropping any that reaches zero on the way."""
    goal = np.empty(size)
    while True:
        for i in range(size):
            goal[i] = c[active[i]] - l1 * factors[active[i]] * np.sign(beta[active[i]])
        _forward(R, goal, size)
        _backward(R, goal, size)
        step, leaver = 1.0, int(np.int64(-1))
        for i in range(size):
            b = beta[active[i]]
            if l1 * factors[active[i]] > 0 and b * goal[i] <= 0:
                crossing = b / (b - goal[i]) if b != 0 else 0.0
                if crossing <= step:
                    step, leaver = crossing, i
        for i in range(size):
            beta[active[i]] += step * (goal[i] - beta[active[i]])
        if leaver < 0:
            return size
        beta[active[leaver]] = 0.0
        size = _remove(R, active, size, leaver)


@inner_kernel
def _remove(R: Floats, active: Ints, size: int, position: int) -> int:
    """Delete a column of the factor, and rotate the rows below it back into a triangle."""
    for k in range(position + 1):
        row = R[k, position:size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for k in range(position, size - 1):
        active[k], above, below = active[k + 1], R[k, k:size], R[k + 1, k + 1 : size]
        length = np.sqrt(above[0] ** 2 + below[0] ** 2)
        cos, sin, shifted = above[0] / length, below[0] / length, R[k + 1, k:size]
        for j in range(len(below)):
            a, b = above[j], shifted[j + 1]
            above[j], shifted[j] = cos * a + sin * b, cos * b - sin * a
    return size - 1


@inner_kernel
def _gradient(G: Floats, c: Floats, beta: Floats, out: Floats) -> None:
    """Write c − Gβ into ``out``."""
    for j in range(len(c)):
        out[j] = c[j]
    for j in range(len(c)):
        if beta[j] != 0:
            _add(out, -beta[j], G[j], len(c))


@inner_kernel
def _forward(R: Floats, x: Floats, size: int) -> None:
    """Overwrite x with R⁻ᵀx."""
    for i in range(size):
        x[i] /= R[i, i]
        _add(x[i + 1 :], -x[i], R[i, i + 1 :], size - i - 1)


@inner_kernel
def _backward(R: Floats, x: Floats, size: int) -> None:
    """Overwrite x with R⁻¹x."""
    for i in range(size - 1, -1, -1):
        x[i] = (x[i] - _dot(R[i, i + 1 :], x[i + 1 :], size - i - 1)) / R[i, i]


@inner_kernel
def _nonzero(beta: Floats) -> int:
    total = 0
    for j in range(len(beta)):
        total += beta[j] != 0
    return total


@inner_summing_kernel
def _dot(a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@inner_summing_kernel
def _add(total: Floats, times: float, x: Floats, size: int) -> None:
    for i in range(size):
        total[i] += times * x[i]
