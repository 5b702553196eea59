"""Triangular factors of a least-squares problem that reveal its rank."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf, dtrcon, dtrtri, dtrtrs

from ucurve.numerics.arrays import Floats, Ints

# Cross-products whose reciprocal condition number is above this keep about ten digits.
WELL_CONDITIONED = 1e-6

# A unit column that the earlier ones explain to within this is redundant. R's 1e-7 is too
# coarse for NIST's Filip problem, whose last column is real and stands off by less.
REDUNDANT = 1e-11

_LARGE = 128


@dataclass(frozen=True)
class CholeskyFactor:
    """A least-squares problem reduced to R β = Qᵀy on its ``kept`` columns."""

    kept: Ints
    R: Floats
    qty: Floats
    rss: float

    def axes(self, width: int) -> Floats:
        """R⁻¹ with a row for each of ``width`` columns: X times it has orthonormal columns."""
        axes = np.zeros((width, len(self.kept)))
        axes[self.kept] = self.solve(np.eye(len(self.kept)))
        return axes

    def solve(self, right: Floats) -> Floats:
        """R⁻¹ · right."""
        return np.asarray(dtrtrs(self.R, right)[0]) if right.size else right


def by_cholesky(gram: Floats, columns: Ints, rounding: Floats) -> CholeskyFactor | None:
    """Reduce some columns from the cross-products of [X, y], unless that is ill-conditioned."""
    if not len(columns):
        return CholeskyFactor(columns, np.empty((0, 0)), np.empty(0), float(gram[-1, -1]))
    R, failed = dpotrf(gram.take(columns, 0).take(columns, 1).T, overwrite_a=True)
    # The 1-norm estimate overstates the condition number, by about √p.
    least = 0 if failed else dtrcon(R)[0] * np.sqrt(len(columns))
    if least**2 < WELL_CONDITIONED or least < rounding[columns].sum():
        return None
    qty = dtrtrs(R, gram[-1, columns], trans=1)[0]
    return CholeskyFactor(columns, R, qty, max(float(gram[-1, -1] - qty @ qty), 0.0))


def by_qr(root: Floats, columns: Ints, rounding: Floats) -> CholeskyFactor:
    """Reduce [X, y] from any matrix with its cross-products, dropping redundant columns.

    Columns have unit length and are taken in order, so of a dependent set the last goes, as in
    R. ``rounding`` is the error in each column's own values: a column is redundant too if the
    rounding of the columns that explain it accounts for what is left.
    """
    work = np.asarray(np.linalg.qr(root[:, np.append(columns, -1)], mode="r"))
    rounding = rounding[columns]
    kept: list[int] = []
    for j in range(len(columns)):
        rank = len(kept)
        rest = work[rank : j + 1, j]
        length = float(np.linalg.norm(rest))
        if length <= REDUNDANT:
            continue
        if length < 1e-3:
            weights = solve_triangular(work[:rank, kept], work[:rank, j], check_finite=False)
            if length <= rounding[j] + np.abs(weights) @ rounding[kept]:
                continue
        if len(rest) > 1:  # Dropped columns left a bulge: reflect it back onto the diagonal.
            normal = rest.copy()
            normal[0] += np.copysign(length, rest[0])
            block = work[rank : j + 1, j:]
            block -= np.outer(normal, normal @ block * (2 / (normal @ normal)))
        kept.append(j)
    rank = len(kept)
    R, residual = np.triu(work[:rank, kept]), work[rank:, -1]
    return CholeskyFactor(columns[kept], R, work[:rank, -1], float(residual @ residual))


def cholesky(H: Floats, diagonal: Floats) -> Floats:
    """The upper factor of H + diag, with as little more on the diagonal as rounding calls for."""
    for more in (0, 1e-11, 1e-8, 1e-4):
        A = H.copy()
        A.flat[:: len(A) + 1] += diagonal + more
        if len(A) > _LARGE:  # Unlike SciPy's, NumPy's routine frees the GIL.
            with suppress(np.linalg.LinAlgError):
                return np.asarray(np.linalg.cholesky(A.T).T, dtype=np.float64)
        factor, failed = dpotrf(A.T, overwrite_a=True)
        if not failed:
            break
    return np.asarray(factor)


def triangular_inverse(R: Floats) -> Floats:
    """An upper triangle's inverse, by halves, so that the work is in products that free the GIL."""
    if len(R) <= _LARGE:
        return np.asarray(dtrtri(R)[0]) if len(R) else R
    k, inverse = len(R) // 2, np.zeros(R.shape)
    inverse[:k, :k], inverse[k:, k:] = triangular_inverse(R[:k, :k]), triangular_inverse(R[k:, k:])
    inverse[:k, k:] = -(inverse[:k, :k] @ R[:k, k:]) @ inverse[k:, k:]
    return inverse
