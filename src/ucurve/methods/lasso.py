"""The lasso, the elastic net and the relaxed lasso."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ucurve.data.rows import Rows
from ucurve.engines.linear_path import LinearPath, Solutions
from ucurve.engines.path import GRID_SIZE
from ucurve.engines.training import TrainingSet
from ucurve.engines.workspace import Workspace
from ucurve.errors import check_between
from ucurve.methods.base import PreparedMethod, with_inherited_help
from ucurve.methods.penalised import Penalised, PreparedPenalised
from ucurve.numerics.arrays import Floats
from ucurve.numerics.threads import parallel_map


@with_inherited_help
@dataclass(frozen=True, kw_only=True)
class Lasso(Penalised):
    """Shrink coefficients, some to zero: minimise RSS/2n + λ‖β‖₁ on standardised predictors.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Lasso(grid=[10]))
        >>> round(model.df)
        5
    """

    kind = "lasso"
    selects = True
    allowance = np.inf
    streamed = "all"
    df_unit = ("coefficient", "coefficients")

    def prepare(self, space: Workspace) -> PreparedMethod:
        return PreparedLasso(space, self, l1_ratio=1)


@with_inherited_help
@dataclass(frozen=True, kw_only=True)
class ElasticNet(Penalised):
    """Minimise RSS/2n + λ(a‖β‖₁ + (1 − a)‖β‖²/2s), as glmnet does.

    a is ``l1_ratio``, and s is the sd of the training targets, so that their units do not matter.

    Args:
        l1_ratio: The lasso's share of the penalty; the rest is ridge's.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.ElasticNet(grid=[10]))
        >>> round(model.df)
        6
    """

    kind = "elastic-net"
    streamed = "all"
    selects = True

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "l1_ratio", check_between("l1_ratio", self.l1_ratio, 0, 1))

    def prepare(self, space: Workspace) -> PreparedMethod:
        return PreparedLasso(space, self, self.l1_ratio)


@with_inherited_help
@dataclass(frozen=True, kw_only=True)
class RelaxedLasso(Penalised):
    """Least squares on the columns that the lasso selects.

    Args:
        gamma: The share of the lasso's own coefficients to mix in.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.RelaxedLasso(grid=[10]))
        >>> round(model.df)
        5
    """

    kind = "relaxed-lasso"
    selects = True
    df_unit = ("coefficient", "coefficients")
    untestable = "the same rows chose the terms, so tests on them would be far too confident"

    gamma: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "gamma", check_between("gamma", self.gamma, 0, 1))

    def prepare(self, space: Workspace) -> PreparedMethod:
        return PreparedRelaxedLasso(space, self)


class PreparedLasso(PreparedPenalised):
    q = 1
    refits = 0

    def __init__(self, space: Workspace, settings: Penalised, l1_ratio: float) -> None:
        design = space.sample.design
        super().__init__(space, design, settings.penalty(design))
        self.l1_ratio = l1_ratio

    def default_grid(self) -> Floats:
        """Values of λ from the least that selects nothing, down by 10⁴, or by 100 if p ≥ n."""
        top = self.engine.lasso_top(self.penalty) * (1 + 1e-9)  # Rounding must not let a term in.
        least = top / (100 if self.engine.regression.is_wide else 1e4)
        return np.geomspace(top / max(self.l1_ratio, 1e-3), least, GRID_SIZE)

    def solve(self, training: TrainingSet, knobs: Floats) -> Solutions:
        df = self.engine.wants_df(training)
        return self.engine.elastic_net(training, self.penalty, knobs, self.l1_ratio, df=df)

    def fit(self, rows: Rows, knobs: Floats) -> LinearPath:
        fit, is_wide = partial(super().fit, rows, knobs), self.engine.regression.is_wide
        if not (is_wide and self.has_budget and rows.is_everything and len(knobs) > 1):
            return fit()
        # The limit that shrinkage is measured from takes as long, so the two go side by side.
        jobs: list[Callable[[], LinearPath]] = [fit, lambda: self._unpenalised]
        path, _ = parallel_map(lambda job: job(), jobs)
        return path

    def work(self) -> float:
        n = len(self.sample)
        width = min(self.design.width, n if self.l1_ratio == 1 else 3 * n)
        return self.engine.fit_work(
            width * 0.8, hessians=30 + self.refits, gradients=450 + self.refits
        )


class PreparedRelaxedLasso(PreparedLasso):
    has_budget = False

    def __init__(self, space: Workspace, settings: RelaxedLasso) -> None:
        super().__init__(space, settings, l1_ratio=1)
        self.gamma = settings.gamma
        self.refits = 8 * min(self.design.width, 60)

    def default_grid(self) -> Floats:
        # A term enters at full size, so the first λ must keep them all out in the folds too.
        grid = super().default_grid()
        return np.append(2 * grid[0], grid[1:])

    def solve(self, training: TrainingSet, knobs: Floats) -> Solutions:
        lasso = super().solve(training, knobs)
        refitted = self.engine.refit(training, lasso.supports(), symmetric=True)
        return lasso.blend(refitted, self.gamma)
