"""The best few of a pool of columns under a quadratic loss, by adding, dropping and swapping."""

from typing import Any

import numpy as np

from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.kernel import inner_kernel, kernel

_ALIASED, _TIE, _MOST_MOVES = 1e-7, 1e-6, 1_000
# No column. For a literal −1, Numba would compile a kernel once more.
_NONE: Any = np.int64(-1)


@kernel
def exchange(
    A: Floats, inside: Flags, fixed: int, prices: Floats, signs: Ints, most: int, novelty: float
) -> None:
    """Choose at most so many columns, to lower the sum of squares plus their prices.

    ``A`` has the cross-products of columns of length 1, with the target last, and is left swept on
    those that are ``inside``. The first ``fixed`` always are, and don't count. From the others that
    are, the best move is made until none helps. A coefficient must have its column's sign, if any.
    A column enters only if this share of its squares, its ``novelty``, is outside the model.
    """
    m, y = len(inside), A[-1]
    for j in range(m):
        wanted, inside[j] = inside[j], False
        if wanted and (j < fixed or A[j, j] > _ALIASED):
            _move(A, inside, j)
    for _ in range(_MOST_MOVES):
        size, wrong = 0, _NONE
        for j in range(fixed, m):
            size += inside[j]
            wrong = j if inside[j] and signs[j] * y[j] < 0 else wrong
        if wrong >= 0:
            _move(A, inside, wrong)
            continue
        best, leaves, enters = -np.inf if size > most else 0.0, _NONE, _NONE
        for i in range(fixed - 1, m):  # First with no column to leave.
            is_swap = i >= fixed
            if is_swap and not inside[i]:
                continue
            pivot = 1 / A[i, i] if is_swap else 0.0
            saved = prices[i] + y[i] ** 2 * pivot if is_swap else 0.0
            if is_swap and saved > best + _TIE * abs(saved):
                best, leaves, enters = saved, i, _NONE
            for j in range(fixed, m if size - is_swap < most else 0):
                product, left = y[j] - A[i, j] * y[i] * pivot, A[j, j] - A[i, j] ** 2 * pivot
                bar = best - saved + prices[j]
                if inside[j] or left <= novelty or product**2 <= (1 + _TIE) * bar * left:
                    continue
                if _keeps_signs(A, inside, signs, i, pivot, j, product / left):
                    best, enters = product**2 / left + saved - prices[j], j
                    leaves = i if is_swap else _NONE
        if leaves < 0 and enters < 0:
            return
        for j in (leaves, enters):
            if j >= 0:
                _move(A, inside, j)


@inner_kernel
def _keeps_signs(
    A: Floats, inside: Flags, signs: Ints, i: int, pivot: float, j: int, slope: float
) -> bool:
    """Whether all signs hold once column j enters with this slope, and i leaves on this pivot."""
    for k in range(len(inside)):
        if signs[k] and inside[k] and k != i:
            beta = A[-1, k] - slope * A[j, k] - A[i, k] * pivot * (A[-1, i] - slope * A[i, j])
            if signs[k] * beta < 0:
                return False
    return bool(signs[j] * slope >= 0)


@inner_kernel
def _move(A: Floats, inside: Flags, k: int) -> None:
    """Sweep a column in or out. The block of those that are inside is minus its inverse."""
    row, pivot = np.empty(len(A)), 1 / A[k, k]
    for j in range(len(A)):  # This compiles sooner than copy().
        row[j] = A[k, j]
    for i in range(len(A)):
        share, target = row[i] * pivot, A[i]
        for j in range(len(A)):
            target[j] -= share * row[j]
    for i in range(len(A)):
        A[i, k] = A[k, i] = row[i] * (-pivot if inside[k] else pivot)
    A[k, k], inside[k] = -pivot, not inside[k]
