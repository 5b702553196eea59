"""Smoothing parameters by restricted maximum likelihood, from cross-products alone.

With A = G + Σ λⱼSⱼ, β = A⁻¹c and D the penalised mean square, the criterion is
fit(D) + log|A| − Σ mⱼ log λⱼ, where block j has mⱼ columns and a diagonal penalty Sⱼ.
Fellner-Schall updates (Wood and Fasiolo, 2017) start it, and Newton steps in log λ (Wood, 2011)
finish it.

Of many blocks, most end with an infinite λ. So a wide problem starts with none of them, and admits
those that would lower the criterion (Tipping and Faul, 2003). Only their columns are factored.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ucurve.errors import Note
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.arrow import Arrow
from ucurve.numerics.ridged import ridged

# On unit columns, these leave a term free and remove it, to all purposes.
_LEAST, _MOST = -22.0, 12.0

# A gradient is in degrees of freedom.
_TOLERANCE = 1e-3
# With more columns than the first, a block needs so many degrees of freedom to enter, and to stay.
_WIDE, _TO_ENTER, _TO_STAY = 250, 0.1, 0.03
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

    def after(self, free: int) -> "Penalties":
        """These penalties, after so many free columns."""
        block = np.pad(self.block, (free, 0), constant_values=-1)
        return Penalties(block, np.pad(self.weight, (free, 0), constant_values=1))

    def remaining(self, log_penalties: Floats) -> Flags:
        """The columns that these penalties do not remove."""
        return np.asarray(np.append(log_penalties < _MOST, True)[self.block])


class Reml:
    """The criterion for cross-products G and c, with weights that sum to 1.

    For numbers, y has mean square 1, and σ is profiled out over ``n`` residual contrasts. With
    ``known_scale``, as in a Newton step, n·G is the information.
    """

    def __init__(
        self,
        G: Floats | Arrow,
        c: Floats,
        penalties: Penalties,
        n: float,
        known_scale: bool = False,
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
        if len(self.c) > _WIDE and not isinstance(self.G, Arrow):
            return self._by_admission(self.G, start)
        first = np.full(len(self.sizes), np.log(10 / self.n)) if start is None else start
        here = _Point(self, first)
        for _ in range(_FIRST_UPDATES * (start is None)):
            here = _Point(self, here.at + here.fellner_schall())
        here, converged = here.settled(_TOLERANCE)
        return here.at, converged

    def _by_admission(self, G: Floats, start: Floats | None) -> tuple[Floats, bool]:
        at = np.full(len(self.sizes), _MOST) if start is None else start.copy()
        entries = np.zeros(len(at))
        while True:
            inside, columns = at < _MOST, np.flatnonzero(self.penalties.remaining(at))
            block = np.append(inside.cumsum() - 1, -1)[self.penalties.block[columns]]
            penalties, rows = Penalties(block, self.penalties.weight[columns]), G.take(columns, 0)
            part = Reml(rows.take(columns, 1), self.c[columns], penalties, self.n, self.known_scale)
            here, converged = _Point(part, at[inside]).settled(_TO_STAY / 2)
            at[inside] = np.where(here.balance()[0] < _TO_STAY, _MOST, here.at)
            offered, df = self._offers(G, here, rows, ~inside)
            # The strong go first: until they are in, the weak may only stand in for them.
            enters = (df > _TO_ENTER) & (entries < 2)
            if not enters.any():
                return at, converged
            enters &= offered < offered[enters].min() + np.log(300)
            at[enters], entries = offered[enters], entries + enters

    def _offers(self, G: Floats, here: "_Point", rows: Floats, out: Flags) -> tuple[Floats, Floats]:
        """About the best log λ for each block that is ``out``, were it alone to enter, and its df.

        ``rows`` are G's for the columns that are in. A block helps if its gradient is larger than
        chance would make it, given what those leave of its columns.
        """
        block, weight, M = self.penalties.block, self.penalties.weight, self.members
        explained = here.ridged.inverse_root.T @ rows
        left = (
            np.maximum(G.diagonal() - np.einsum("ij,ij->j", explained, explained), 1e-12) / weight
        )
        pulls = (self.c - here.beta @ rows) ** 2 / weight * self.n / here.D
        excess = np.maximum(pulls @ M / (left @ M) - 1, 1e-12)
        penalty = left**2 @ M / (left @ M) / excess
        df = (left / (left + penalty[block])) @ M
        return np.clip(np.log(penalty), _LEAST, _MOST), df * out


class _Point:
    def __init__(self, problem: Reml, at: Floats) -> None:
        self.problem, self.at = problem, np.clip(at, _LEAST, _MOST)
        self.s = problem.penalties.diagonal(self.at)
        self.ridged = ridged(problem.G, self.s)
        self.beta = self.ridged.solve(problem.c)
        explained = float(problem.c @ self.beta)
        self.D = 1.0 if problem.known_scale else max(1 - explained, 0) + 1e-11
        fit = problem.n * (-explained if problem.known_scale else np.log(self.D))
        self.value = fit + self.ridged.log_determinant() - problem.sizes @ self.at

    def settled(self, tolerance: float) -> tuple["_Point", bool]:
        """The point that Newton's steps lead to, and whether they converged."""
        here = self
        for _ in range(_MOST_STEPS):
            if (step := here.newton(tolerance)) is None:
                return here, True
            while (there := _Point(self.problem, here.at + step)).value > here.value:
                step /= 2
                if np.abs(step).max() < 1e-3:  # What is left of the slope is rounding.
                    return here, True
            here = there
        return here, False

    def fellner_schall(self) -> Floats:
        """The step to λ = σ² · df / βᵀSβ."""
        df, signal = self.balance()
        return np.clip(np.log(np.maximum(df, 1e-30) / np.maximum(signal, 1e-30)), -3, 3)

    def newton(self, tolerance: float) -> Floats | None:
        """A step downhill, or none if there is no slope left."""
        problem, (df, signal) = self.problem, self.balance()
        gradient = signal - df
        held = np.where(gradient < 0, self.at >= _MOST, self.at <= _LEAST)
        if (np.abs(gradient[~held]) < tolerance).all():
            return None
        pulls, weighted = problem.by_block(self.s * self.beta), problem.by_block(self.s)
        hessian = np.diag(signal + problem.sizes - df) - self.ridged.traces(weighted)
        hessian -= 2 * problem.n / self.D * self.ridged.quadratic(pulls)
        if not problem.known_scale:
            hessian -= np.outer(signal, signal) / problem.n
        moving = ~held & (np.abs(gradient) > tolerance / 100)
        curvatures, axes = np.linalg.eigh(hessian[np.ix_(moving, moving)])
        along = gradient[moving] @ axes
        curvatures = np.maximum(np.abs(curvatures), np.abs(along) / _LONGEST_STEP)
        step = np.zeros(len(gradient))
        step[moving] = -axes @ (along / curvatures)
        return step

    def balance(self) -> tuple[Floats, Floats]:
        """Each block's df, and its penalty over σ². At the optimum they are equal."""
        M = self.problem.members
        df = (1 - self.s * self.ridged.inverse_diagonal()) @ M
        return df, (self.s * self.beta**2) @ M * self.problem.n / self.D
