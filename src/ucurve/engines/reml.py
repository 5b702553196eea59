"""Smoothing parameters by restricted maximum likelihood, from cross-products alone.

With A = G + Σ λⱼSⱼ, β = A⁻¹c and D the penalised mean square, the criterion is
fit(D) + log|A| − Σ mⱼ log λⱼ, where block j has mⱼ columns and a diagonal penalty Sⱼ.
Fellner-Schall updates (Wood and Fasiolo, 2017) start it, and Newton steps in log λ (Wood, 2011)
finish it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrs
from scipy.sparse import csr_array

from ucurve.errors import InputError, Note
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.factor import triangular_inverse

# On unit columns, these leave a term free and remove it, to all purposes.
_LEAST, _MOST = -22.0, 12.0

# A gradient is in degrees of freedom.
_TOLERANCE = 1e-3
REML_UNSETTLED = Note("not-converged", "REML did not converge, so the smoothness is approximate.")
_FIRST_UPDATES, _MOST_STEPS, _LONGEST_STEP = 4, 100, 4.0
_MANY_BLOCKS = 50


@dataclass(frozen=True)
class Penalties:
    """Each column's ``block`` (−1 if it is free), and its ``weight`` in that block's penalty."""

    block: Ints
    weight: Floats

    def diagonal(self, log_penalties: Floats) -> Floats:
        return np.asarray(self.weight * np.exp(np.append(log_penalties, -np.inf))[self.block])


class Ridged:
    """G + diag(s), factored."""

    def __init__(self, G: Floats, s: Floats) -> None:
        A = G.copy()
        A.flat[:: len(A) + 1] += s
        try:  # Unlike SciPy's, NumPy's routines free the GIL, so folds can run side by side.
            self.R = np.asarray(np.linalg.cholesky(A).T, dtype=np.float64)
        except np.linalg.LinAlgError:
            raise InputError(
                "The additive model's columns are too nearly collinear to fit."
            ) from None

    def solve(self, c: Floats) -> Floats:
        return np.asarray(dpotrs(self.R, c)[0])

    def inverse(self) -> Floats:
        root = triangular_inverse(self.R)
        return root @ root.T

    def inverse_diagonal(self) -> Floats:
        root = triangular_inverse(self.R)
        return np.asarray(np.einsum("ij,ij->i", root, root))


class Reml:
    """The criterion for cross-products G and c, with weights that sum to 1.

    For numbers, y has mean square 1, and σ is profiled out over ``n`` residual contrasts. With
    ``known_scale``, as in a Newton step, n·G is the information.
    """

    def __init__(
        self, G: Floats, c: Floats, penalties: Penalties, n: float, known_scale: bool = False
    ) -> None:
        self.G, self.c, self.penalties, self.n, self.known_scale = G, c, penalties, n, known_scale
        blocks = np.arange(penalties.block.max(initial=-1) + 1)
        self.members = np.asarray(penalties.block[:, None] == blocks, dtype=float)
        self.sizes = self.members.sum(axis=0)

    def by_block(self, values: Floats) -> Any:
        """A matrix with each block's values in its row. It is sparse where that is quicker."""
        rows = self.members.T * values
        return csr_array(rows) if len(rows) > _MANY_BLOCKS else rows

    def minimise(self, start: Floats | None = None) -> tuple[Floats, bool]:
        """Each block's log λ, and whether they converged."""
        if not len(self.sizes):
            return np.empty(0), True
        first = np.full(len(self.sizes), np.log(10 / self.n)) if start is None else start
        here = _Point(self, first)
        for _ in range(_FIRST_UPDATES * (start is None)):
            here = _Point(self, here.at + here.fellner_schall())
        for _ in range(_MOST_STEPS):
            if (step := here.newton()) is None:
                return here.at, True
            while (there := _Point(self, here.at + step)).value > here.value:
                step /= 2
                if np.abs(step).max() < 1e-3:  # What is left of the slope is rounding.
                    return here.at, True
            here = there
        return here.at, False


class _Point:
    def __init__(self, problem: Reml, at: Floats) -> None:
        self.problem, self.at = problem, np.clip(at, _LEAST, _MOST)
        self.s = problem.penalties.diagonal(self.at)
        self.ridged = Ridged(problem.G, self.s)
        self.beta = self.ridged.solve(problem.c)
        explained = float(problem.c @ self.beta)
        self.D = 1.0 if problem.known_scale else max(1 - explained, 0) + 1e-11
        fit = problem.n * (-explained if problem.known_scale else np.log(self.D))
        self.value = fit + 2 * np.log(self.ridged.R.diagonal()).sum() - problem.sizes @ self.at

    def fellner_schall(self) -> Floats:
        """The step to λ = σ² · df / βᵀSβ."""
        df, signal = self._balance(self.ridged.inverse_diagonal())
        return np.clip(np.log(np.maximum(df, 1e-30) / np.maximum(signal, 1e-30)), -3, 3)

    def newton(self) -> Floats | None:
        """A step downhill, or none if there is no slope left."""
        problem, inverse = self.problem, self.ridged.inverse()
        df, signal = self._balance(inverse.diagonal())
        gradient = signal - df
        held = np.where(gradient < 0, self.at >= _MOST, self.at <= _LEAST)
        if (np.abs(gradient[~held]) < _TOLERANCE).all():
            return None
        pulls, weighted = problem.by_block(self.s * self.beta), problem.by_block(self.s)
        hessian = np.diag(signal + problem.sizes - df)
        hessian -= 2 * problem.n / self.D * (pulls @ (pulls @ inverse).T)
        hessian -= weighted @ (weighted @ np.square(inverse, out=inverse)).T
        if not problem.known_scale:
            hessian -= np.outer(signal, signal) / problem.n
        moving = ~held & (np.abs(gradient) > _TOLERANCE / 100)
        curvatures, axes = np.linalg.eigh(hessian[np.ix_(moving, moving)])
        along = gradient[moving] @ axes
        curvatures = np.maximum(np.abs(curvatures), np.abs(along) / _LONGEST_STEP)
        step = np.zeros(len(gradient))
        step[moving] = -axes @ (along / curvatures)
        return step

    def _balance(self, inverse_diagonal: Floats) -> tuple[Floats, Floats]:
        """Each block's df, and its penalty over σ². At the optimum they are equal."""
        M = self.problem.members
        df = (1 - self.s * inverse_diagonal) @ M
        return df, (self.s * self.beta**2) @ M * self.problem.n / self.D
