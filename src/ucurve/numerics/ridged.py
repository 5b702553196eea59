"""Cross-products with a penalty on their diagonal, factored."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrs

from ucurve.numerics.arrays import Floats
from ucurve.numerics.arrow import Arrow
from ucurve.numerics.factor import cholesky, triangular_inverse


class Ridged:
    """A = G + diag(penalty) = RᵀR."""

    def __init__(self, G: Floats, penalty: Floats) -> None:
        self.R = cholesky(G, penalty)

    def solve(self, c: Floats) -> Floats:
        return np.asarray(dpotrs(self.R, c)[0]) if c.size else c

    def log_determinant(self) -> float:
        return float(2 * np.log(self.R.diagonal()).sum())

    @cached_property
    def inverse_root(self) -> Floats:
        """U with UUᵀ = A⁻¹."""
        return triangular_inverse(self.R)

    def inverse_diagonal(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.inverse_root, self.inverse_root))

    def quadratic(self, rows: Any) -> Floats:
        """rows · A⁻¹ · rowsᵀ."""
        along = rows @ self.inverse_root
        return np.asarray(along @ along.T)

    def traces(self, penalties: Any) -> Floats:
        """The trace of SₐA⁻¹SᵦA⁻¹ for each pair of penalties, whose diagonals are the rows."""
        inverse = self.inverse_root @ self.inverse_root.T
        return np.asarray(penalties @ (penalties @ np.square(inverse, out=inverse)).T)


class RidgedArrow:
    """The same for an arrow, whose inverse is diag(δ) + UUᵀ, with δ on the levels alone.

    What it says of the intercept's variance is of the intercept before centring.
    """

    def __init__(self, G: Arrow, penalty: Floats) -> None:
        self.A = A = G.plus(penalty)
        self.delta = 1 / A.diagonal
        self.rest = Ridged(A.complement(self.delta), np.zeros(len(A.others)))

    def solve(self, c: Floats) -> Floats:
        A, (levels, others) = self.A, self.A.sums(c)
        others = self.rest.solve(others - A.border.T @ (levels.T * self.delta).T)
        return A.centred(((levels - A.border @ others).T * self.delta).T, others)

    def log_determinant(self) -> float:
        return self.rest.log_determinant() - float(np.log(self.delta).sum())

    @cached_property
    def inverse_root(self) -> Floats:
        levels, others = self._low_rank
        root = np.zeros((len(self.A),) * 2)
        root[:, self.A.others] = self.A.centred(levels, others)
        root[self.A.levels, self.A.levels] = np.sqrt(self.delta)
        root[self.A.others[:1], self.A.levels] = self.A.means * np.sqrt(self.delta)
        return root

    def inverse_diagonal(self) -> Floats:
        levels, others = (np.square(part).sum(axis=1) for part in self._low_rank)
        return self.A.joined(self.delta + levels, others)

    def quadratic(self, rows: Any) -> Floats:
        return np.asarray(rows @ self.solve(rows.T @ np.eye(rows.shape[0])))

    def traces(self, penalties: Any) -> Floats:
        """As for a dense matrix. One penalty at most may be on the levels."""
        A, (levels, others) = self.A, self._low_rank
        on_levels, on_others = penalties[:, A.levels], penalties[:, A.others]
        across = on_others @ (on_levels @ np.square(levels @ others.T)).T
        s, lengths = on_levels.sum(axis=0), np.square(levels).sum(axis=1)
        own = np.square((levels.T * s) @ levels).sum()
        own += s**2 @ (self.delta * (self.delta + 2 * lengths))
        is_theirs = on_levels.sum(axis=1) > 0
        return np.asarray(
            self.rest.traces(on_others) + across + across.T + np.diag(own * is_theirs)
        )

    @cached_property
    def _low_rank(self) -> tuple[Floats, Floats]:
        """The levels' rows of U, and the others'."""
        root = self.rest.inverse_root
        return -(self.A.border * self.delta[:, None]) @ root, root


def ridged(G: Floats | Arrow, penalty: Floats) -> Ridged | RidgedArrow:
    return RidgedArrow(G, penalty) if isinstance(G, Arrow) else Ridged(G, penalty)


def plus(G: Floats | Arrow, diagonal: Floats) -> Floats | Arrow:
    return G.plus(diagonal) if isinstance(G, Arrow) else G + np.diag(diagonal)


def ridged_df(G: Floats | Arrow, penalty: Floats) -> Floats:
    """Each parameter's degrees of freedom: the diagonal of (G + S)⁻¹G. S repeats as need be."""
    diagonal = np.resize(penalty, len(G))
    return 1 - diagonal * ridged(G, diagonal + 1e-13).inverse_diagonal()
