"""The lasso."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.rows import Rows
from ucurve.errors import Note
from ucurve.methods.base import GRID_SIZE, Family, Tunable, Workspace
from ucurve.methods.linear.path import LinearPath
from ucurve.methods.linear.penalised import PENALTY, PenalisedFamily
from ucurve.methods.linear.sparse_path import correlations, sparse_path
from ucurve.numerics.arrays import Floats

_NOT_CONVERGED = Note(
    "not-converged",
    "The solver did not converge at some values of λ, so the fits there are approximate. "
    "Nearly collinear columns and a tiny λ are the usual cause.",
)


@dataclass(frozen=True, kw_only=True)
class Lasso(Tunable):
    """Minimise RSS/2n + λ‖β‖₁ on standardised predictors. ``grid`` holds values of λ."""

    kind = "lasso"
    knob = PENALTY
    df_unit = ("coefficient", "coefficients")

    def prepare(self, space: Workspace) -> Family:
        return LassoFamily(space)


class LassoFamily(PenalisedFamily):
    q = 1

    def default_grid(self) -> Floats:
        """From the least λ that selects nothing, down by 10⁴, or by 100 if p ≥ n."""
        top = max(np.abs(correlations(self.whole)).max(initial=0), 1e-10) * self.whole.y_sd
        return np.geomspace(top, top / (100 if self.regression.is_wide else 1e4), GRID_SIZE)

    def fit(self, rows: Rows, knobs: Floats) -> LinearPath:
        training = self.training(rows)
        found = sparse_path(training, knobs / training.y_sd)
        df = np.count_nonzero(found.beta, axis=0).astype(np.float64)
        path = LinearPath(training, knobs, found.beta, df)
        if not found.converged:
            path.notes.append(_NOT_CONVERGED)
        return path
