"""What is left of some columns within the levels of several categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from ucurve.errors import InputError
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.kernel import kernel

_TOLERANCE, _MOST_STEPS = 1e-10, 10_000


class Within:
    """Weighted least squares on the dummies of some categories, whose ``codes`` run from 0.

    The largest category's block of the normal equations is diagonal, so it is eliminated. Conjugate
    gradients solve what is left. Arrays have a row for each column that is regressed.
    """

    def __init__(self, codes: Sequence[Ints], w: Floats) -> None:
        self.codes, self.w = codes, w
        self.weights = [np.maximum(np.bincount(levels, w), 1e-300) for levels in codes]
        *self._others, self._largest = np.argsort([len(x) for x in self.weights]).tolist()
        self._crossed = {(a, b): self._cross(a, b) for a in range(len(codes)) for b in range(a)}

    def _cross(self, a: int, b: int) -> Any:
        """The weight at each pair of two categories' levels: dense, unless most pairs are empty."""
        shape, codes = (len(self.weights[a]), len(self.weights[b])), self.codes
        if shape[0] * shape[1] > 3 * len(self.w):
            return coo_array((self.w, (codes[a], codes[b])), shape)
        cells = codes[a] * shape[1] + codes[b]
        return np.bincount(cells, self.w, shape[0] * shape[1]).reshape(shape)

    def remove(self, column: Floats) -> list[Floats]:
        """Take the levels' effects out of a column, in place, and return them."""
        sums, first = [np.zeros(len(weights)) for weights in self.weights], self._largest
        for levels, totals in zip(self.codes, sums, strict=True):
            squares = _sum_by_level(levels, self.w, column, totals)
        effects = {first: sums[first] / self.weights[first]}
        if self._others:
            right = [sums[k] - self._times(k, first, effects[first]) for k in self._others]
            solved = self._solve(np.concatenate(right), squares)
            effects[first] -= self._means(others := self._split(solved))
            effects |= others
        for k, levels in enumerate(self.codes):
            _subtract(levels, effects[k], column)
        return [effects[k] for k in range(len(self.codes))]

    def _times(self, a: int, b: int, effects: Floats) -> Floats:
        """The weighted sum at each level of category a, of some effects of b's levels."""
        if a == b:
            return self.weights[a] * effects
        crossed = self._crossed[a, b] if a > b else self._crossed[b, a].T
        return np.atleast_1d(crossed @ effects)

    def _split(self, flat: Floats) -> dict[int, Floats]:
        ends = np.cumsum([len(self.weights[k]) for k in self._others])
        return dict(zip(self._others, np.split(flat, ends[:-1]), strict=True))

    def _means(self, others: dict[int, Floats]) -> Floats:
        """The mean of the other categories' effects, at each level of the largest."""
        sums = sum(self._times(self._largest, k, effects) for k, effects in others.items())
        return np.asarray(sums / self.weights[self._largest])

    def _complement(self, flat: Floats) -> Floats:
        effects = self._split(flat)
        effects[self._largest] = -self._means(effects)
        rows = (sum(self._times(a, b, x) for b, x in effects.items()) for a in self._others)
        return np.concatenate([np.asarray(row) for row in rows])

    def _solve(self, residual: Floats, squares: float) -> Floats:
        """Solve the complement, which is singular, for a column with this sum of ``squares``."""
        diagonal = np.concatenate([self.weights[k] for k in self._others])
        solution, direction, before = np.zeros(len(diagonal)), np.zeros(len(diagonal)), np.inf
        for _ in range(_MOST_STEPS):
            scaled = residual / diagonal
            if (size := residual @ scaled) <= _TOLERANCE**2 * squares:
                return solution
            direction, before = scaled + size / before * direction, size
            step = size / (direction @ (image := self._complement(direction)))
            solution, residual = solution + step * direction, residual - step * image
        raise InputError(
            "The fixed effects can't be told apart: too few rows link their levels.",
            hint="Leave one of them out.",
        )


@kernel
def _sum_by_level(levels: Ints, w: Floats, column: Floats, totals: Floats) -> float:
    """Add a column's weighted sums to each level's total. Returns its sum of squares."""
    squares = 0.0
    for i in range(len(column)):
        totals[levels[i]] += w[i] * column[i]
        squares += w[i] * column[i] ** 2
    return squares


@kernel
def _subtract(levels: Ints, effects: Floats, column: Floats) -> None:
    for i in range(len(column)):
        column[i] -= effects[levels[i]]


def informative(codes: Sequence[Ints], ends: Sequence[Flags]) -> Flags:
    """The rows that their fixed effects do not fit exactly.

    Those are alone in a level, or in one whose targets are all at one of the ``ends`` of their
    range. Leaving them out may leave others so.
    """
    kept = np.ones(len(codes[0]), dtype=np.bool_)
    while True:
        before = np.count_nonzero(kept)
        for levels in codes:
            is_exact = np.bincount(levels, None if before == len(kept) else kept) == 1
            for at_end in ends:
                is_exact |= np.bincount(levels, kept & ~at_end) == 0
            if is_exact.any():
                kept &= ~is_exact[levels]
        if np.count_nonzero(kept) == before:
            return kept
