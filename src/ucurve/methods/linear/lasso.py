"""The lasso, the elastic net and the relaxed lasso."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.rows import Rows
from ucurve.errors import Note, check_between
from ucurve.methods.base import Path, PreparedMethod, Workspace
from ucurve.methods.linear.path import LinearPath
from ucurve.methods.linear.penalised import Penalised, PenalisedFamily
from ucurve.methods.linear.ridge import Spectrum
from ucurve.methods.linear.sparse_path import lasso_grid, least_penalty_for_none, sparse_path
from ucurve.methods.linear.training import Training
from ucurve.methods.logistic.penalised import LogisticLasso
from ucurve.numerics.arrays import Floats

NOT_CONVERGED = Note(
    "not-converged",
    "The solver did not converge at some values of λ, so the fits there are approximate. "
    "Nearly collinear columns and a tiny λ are the usual cause.",
)


@dataclass(frozen=True, kw_only=True)
class Lasso(Penalised):
    """Minimise RSS/2n + λ‖β‖₁ on standardised predictors. ``grid`` holds values of λ."""

    kind = "lasso"
    selects = True
    allowance = np.inf
    df_unit = ("coefficient", "coefficients")

    def prepare(self, space: Workspace) -> PreparedMethod:
        if space.sample.classes is not None:
            return LogisticLasso(space, self.penalty(space.sample.design), 1)
        return LassoFamily(space, self, l1_ratio=1)


@dataclass(frozen=True, kw_only=True)
class ElasticNet(Penalised):
    """Minimise RSS/2n + λ(a‖β‖₁ + (1 − a)‖β‖²/2s), as glmnet does.

    a is ``l1_ratio``, and s is the sd of the training targets, so that their units do not matter.
    """

    kind = "elastic-net"
    selects = True

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "l1_ratio", check_between("l1_ratio", self.l1_ratio, 0, 1))

    def prepare(self, space: Workspace) -> PreparedMethod:
        if space.sample.classes is not None:
            return LogisticLasso(space, self.penalty(space.sample.design), self.l1_ratio)
        return LassoFamily(space, self, self.l1_ratio)


@dataclass(frozen=True, kw_only=True)
class RelaxedLasso(Penalised):
    """Least squares on the columns that the lasso selects, mixed with ``gamma`` of the lasso."""

    kind = "relaxed-lasso"
    selects = True
    df_unit = ("coefficient", "coefficients")
    untestable = "the same rows chose the terms, so tests on them would be far too confident"

    gamma: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "gamma", check_between("gamma", self.gamma, 0, 1))

    def prepare(self, space: Workspace) -> PreparedMethod:
        if space.sample.classes is not None:
            return LogisticLasso(space, self.penalty(space.sample.design), 1, self.gamma)
        return RelaxedFamily(space, self)


class LassoFamily(PenalisedFamily):
    q = 1

    def __init__(self, space: Workspace, settings: Penalised, l1_ratio: float) -> None:
        design = space.sample.design
        super().__init__(space, design, settings.penalty(design))
        self.factors, self.l1_ratio = self.penalty.factors, l1_ratio

    def default_grid(self) -> Floats:
        top = least_penalty_for_none(self.whole, self.factors)
        return self.whole.y_sd * lasso_grid(top, self.l1_ratio, self.regression.is_wide)

    def fit(self, rows: Rows, knobs: Floats) -> LinearPath:
        training = self.training(rows)
        penalties = knobs / training.y_sd
        if self.l1_ratio == 0:
            spectrum = Spectrum.of(training, self.factors, float(penalties.min()))
            return LinearPath(training, knobs, *spectrum.solve(penalties))
        beta, converged = sparse_path(training, self.factors, penalties, self.l1_ratio)
        path = LinearPath(training, knobs, *self._finish(training, penalties, beta))
        path.notes += [NOT_CONVERGED] * (not converged)
        return path

    def _finish(self, training: Training, penalties: Floats, beta: Floats) -> tuple[Floats, Floats]:
        """The coefficients and their degrees of freedom."""
        df = np.count_nonzero(beta, axis=0).astype(np.float64)
        # Folds need the elastic net's dearer count only to select by a criterion.
        if self.l1_ratio < 1 and (training is self.whole or self.space.criterion):
            for k, penalty in enumerate(np.minimum(penalties, 1e300) * (1 - self.l1_ratio)):
                active = np.flatnonzero(beta[:, k])
                df[k] = _ridge_df(training.gram_of(active), penalty * self.factors[active])
        return beta, df


def _ridge_df(gram: Floats, penalties: Floats) -> float:
    """The trace of (G + Λ)⁻¹G: the elastic net's df, on its active columns (Zou and Hastie)."""
    if not penalties.any():
        return len(penalties)
    ridged = gram + np.diag(penalties + 1e-12)
    return float(len(penalties) - np.linalg.inv(ridged).diagonal() @ penalties)


class RelaxedFamily(LassoFamily):
    def __init__(self, space: Workspace, settings: RelaxedLasso) -> None:
        super().__init__(space, settings, l1_ratio=1)
        self.gamma = settings.gamma

    def default_grid(self) -> Floats:
        # A term enters at full size, so the first λ must keep them all out in the folds too.
        grid = super().default_grid()
        return np.append(2 * grid[0], grid[1:])

    def describe(self, path: Path) -> dict[str, Floats]:
        return {}

    def knob_at(self, quantity: str, value: float) -> float:
        return PreparedMethod.knob_at(self, quantity, value)

    def _finish(self, training: Training, penalties: Floats, beta: Floats) -> tuple[Floats, Floats]:
        refitted, df = training.refit([np.flatnonzero(column) for column in beta.T])
        return self.gamma * beta + (1 - self.gamma) * refitted, df
