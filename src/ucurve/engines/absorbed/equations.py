"""Ridge's normal equations for A = [1, Z] and one category, with the levels eliminated.

The dummies' block is diagonal. If level j has weight sⱼ, penalty pⱼ and mean row mⱼ of A, what is
left for A's coefficients is the Schur complement

    S = (A's scatter within levels) + Σ sⱼ·pⱼ/(sⱼ + pⱼ) · mⱼmⱼᵀ + (A's penalty).

Nothing cancels in that sum. It is taken along the axes of the first part, where a column that the
levels determine is exactly zero, so a penalty may be as small as one likes.
"""

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.lapack import dtrtri

from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.arrow import level_sums
from ucurve.numerics.factor import REDUNDANT, cholesky

# Penalties are kept within these, which stand for none and for an infinite one.
_LEAST, _MOST = 1e-30, 1e30


class Equations:
    """The normal equations of rows with weights w, under a penalty of λ times ``factors``.

    Factors and coefficients are of A's columns, then the levels. Only the intercept's factor is 0.
    Z is centred on the last level, so that a vast penalty there swamps no small one elsewhere.
    """

    def __init__(self, Z: Floats, codes: Ints, w: Floats, factors: Floats) -> None:
        column_factors, self.level_factors = np.split(factors, [1 + Z.shape[1]])
        self.codes, self.w = codes, w
        self.by_level = level_sums(codes, len(self.level_factors))
        self.weights = np.maximum(self.by_level @ w, 1e-300)
        means = self.by_level @ (w[:, None] * Z) / self.weights[:, None]
        within = Z - means[codes]
        _, singular, axes = np.linalg.svd(np.linalg.qr(np.sqrt(w)[:, None] * within, mode="r"))
        real = singular > REDUNDANT * np.sqrt(w.sum())
        self.axes, self.scatter = block_diag(np.eye(1), axes.T), np.append(0, real * singular**2)
        self.within = np.column_stack([np.zeros(len(Z)), within @ (axes.T * real)])
        self.means = np.column_stack([np.ones(len(means)), (means - means[-1]) @ axes.T])
        self.axes[0, 1:] = -means[-1] @ axes.T
        self.penalty = (self.axes.T * column_factors) @ self.axes

    def sums(self, pull: Floats) -> tuple[Floats, Floats]:
        """The right-hand side, from each row's weight times its target."""
        return pull @ self.within, self.by_level @ pull

    def at(self, penalty: float) -> "Factored":
        return Factored(self, float(np.clip(penalty, _LEAST, _MOST)))

    def complement(self, penalty: float) -> Floats:
        p = penalty * self.level_factors
        between = (self.means.T * (self.weights * p / (self.weights + p))) @ self.means
        return np.asarray(np.diag(self.scatter) + between + penalty * self.penalty)

    def extreme_variances(self) -> Floats:
        """The least and greatest variance of the penalised columns' real principal components."""
        low, high = REDUNDANT**2, 1 / REDUNDANT
        least = self._crossing(self._count_below(low), low, high)
        return np.array([least, self._crossing(self._count_below(high) - 1, low, high)])

    def _count_below(self, variance: float) -> int:
        """Count the smaller variances: by Sylvester's law, the negative pivots at λ = −variance."""
        S = self.complement(-variance)
        scales = np.maximum(np.abs(S.diagonal()), variance) ** -0.5
        pivots = np.linalg.eigvalsh(S * np.outer(scales, scales))
        return int((pivots < 0).sum() + (self.weights < variance * self.level_factors).sum())

    def _crossing(self, count: int, low: float, high: float) -> float:
        while high > low * (1 + 1e-11):
            middle = float(np.sqrt(low * high))
            low, high = (middle, high) if self._count_below(middle) <= count else (low, middle)
        return high


class Factored:
    """The equations at one penalty."""

    def __init__(self, equations: Equations, penalty: float) -> None:
        self.equations, p = equations, penalty * equations.level_factors
        self.inverse = 1 / (equations.weights + p)
        self.shrunk = p * self.inverse  # The share of a level's mean that its penalty takes away.
        S = equations.complement(penalty)
        self.root = dtrtri(cholesky(S, np.zeros(len(S))))[0]

    def solve(self, within: Floats, totals: Floats) -> Floats:
        equations = self.equations
        on_axes = self.root @ ((within + (self.shrunk * totals) @ equations.means) @ self.root)
        levels = (totals - equations.weights * (equations.means @ on_axes)) * self.inverse
        return np.append(equations.axes @ on_axes, levels)

    def df(self) -> float:
        """The trace of the hat matrix."""
        equations = self.equations
        between = np.square(equations.means @ self.root).sum(axis=1) * self.shrunk**2
        within = equations.scatter @ np.square(self.root).sum(axis=1)
        return float(equations.weights @ (self.inverse + between) + within)

    def leverages(self, rows: Ints) -> Floats:
        equations, codes = self.equations, self.equations.codes[rows]
        left = equations.within[rows] + self.shrunk[codes, None] * equations.means[codes]
        of_columns = np.square(left @ self.root).sum(axis=1)
        return np.asarray(equations.w[rows] * (of_columns + self.inverse[codes]))
