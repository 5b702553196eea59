"""Linear inequalities on a model's coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from ucurve.numerics.arrays import Floats, Ints

# On standardised columns, this is far more than rounding and far less than anyone could notice.
_MARGIN = 1e-9


@dataclass(frozen=True, eq=False)
class Constraints:
    """``rows`` · β ≥ 0. Moving β ``inward`` makes each of them more true."""

    rows: Floats
    inward: Floats

    def on(self, columns: Ints, sd: Floats, sign: int = 1) -> "Constraints":
        """The constraints on the coefficients of some standardised columns, times a sign."""
        rows = sign * self.rows[:, columns] / sd[columns]
        rows = rows[rows.any(axis=1)]
        return Constraints(rows / np.abs(rows).sum(axis=1)[:, None], sign * self.inward[columns])

    def nearest(self, beta: Floats, R: Floats) -> Floats:
        """The feasible b of least ‖R(b − β)‖. The dual is non-negative least squares."""
        from scipy.optimize import nnls  # Slow to import.

        if (self.rows @ beta >= 0).all():
            return beta
        pulls = solve_triangular(R, self.rows.T, trans="T")
        pulls /= np.linalg.norm(pulls, axis=0)
        multipliers = nnls(pulls, -np.triu(R) @ beta, maxiter=100 * len(self.rows))[0]
        return np.asarray(beta + solve_triangular(R, pulls @ multipliers) + _MARGIN * self.inward)
