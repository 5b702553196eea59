"""What every engine provides. Methods ask for these fits, and so are each written once."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.engines.absorbed.ridge import absorbs
from ucurve.engines.linear_path import LinearPath, Solutions
from ucurve.engines.path import GRID_SIZE, Path, Shortcut
from ucurve.engines.penalty import Blocks, Penalty
from ucurve.engines.regression import Regression
from ucurve.engines.search.candidates import Candidates, SubsetProblem
from ucurve.engines.training import Reduction, TrainingSet
from ucurve.engines.workspace import Workspace
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import SQUARED


class Engine(ABC):
    """Fits one design to the sample's response. It is called from several threads at once.

    D stands for a training set's deviance, with weights of mean 1, and β for the coefficients of
    its standardised columns.
    """

    # Whether any penalty's fit, even that of none, is a plain solve.
    is_exact: ClassVar[bool]

    def __init__(self, space: Workspace, design: Design) -> None:
        self.space, self.sample, self.design = space, space.sample, design

    @cached_property
    def regression(self) -> Regression:
        y = self.sample.rates[0] if self.is_exact else self.sample.y
        copies = 0 if self.is_exact or self.sample.stream else 4
        return self.space.shared.get(
            (Regression, self.design), lambda: Regression(self.space, self.design, y, copies)
        )

    @cached_property
    def whole(self) -> TrainingSet:
        """The training set of all rows."""
        return self.space.shared.get(
            (TrainingSet, self.design), lambda: TrainingSet(self.regression, self.space.everything)
        )

    @cached_property
    def whole_factor(self) -> Reduction:
        """The least-squares factor of all rows and columns."""
        return self.space.shared.get(("factor", self.design), self.whole.full_factor)

    def identified(self, training: TrainingSet) -> Ints:
        """A training set's columns, less those that are redundant on all rows, and so on any."""
        kept = self.whole_factor.kept
        is_saturated = len(kept) + 1 >= len(self.sample)
        return training.live if is_saturated else np.intersect1d(training.live, kept)

    def training(self, rows: Rows) -> TrainingSet:
        return self.whole if rows.is_everything else TrainingSet(self.regression, rows)

    def path(self, training: TrainingSet, knobs: Floats, solutions: Solutions) -> LinearPath:
        return LinearPath(training, knobs, solutions)

    # Fits

    @abstractmethod
    def unpenalised(self, training: TrainingSet, se: str) -> Solutions:
        """Minimise D over all columns. The model of all rows gets standard errors of this kind."""

    @abstractmethod
    def refit(self, training: TrainingSet, sets: list[Ints], *, symmetric: bool) -> Solutions:
        """Minimise D over each set of columns. If ``symmetric``, no class is the reference."""

    @abstractmethod
    def ridge(self, training: TrainingSet, penalty: Penalty, knobs: Floats) -> Solutions:
        """Minimise D + λ Σ factor·β², for each of some falling λ."""

    @abstractmethod
    def ridge_grid(self, penalty: Penalty) -> Floats:
        """Values of λ, from one that leaves next to nothing of the fit to one that leaves all."""

    @abstractmethod
    def elastic_net(
        self, training: TrainingSet, penalty: Penalty, knobs: Floats, l1_ratio: float, *, df: bool
    ) -> Solutions:
        """Minimise D/2n + λ Σ factor·(a|β| + (1 − a)β²/2), as glmnet does, for falling λ.

        Without ``df``, the degrees of freedom may be only a count of the coefficients.
        """

    @abstractmethod
    def lasso_top(self, penalty: Penalty) -> float:
        """The least λ at which the lasso of all rows has no penalised coefficient."""

    @abstractmethod
    def smooth(self, training: TrainingSet, blocks: Blocks, multipliers: Floats) -> Solutions:
        """Ridge with the penalties that REML chooses for some blocks, times each multiplier."""

    @abstractmethod
    def subset_problem(self, training: TrainingSet, candidates: Candidates) -> SubsetProblem: ...

    # Assessment

    @abstractmethod
    def criteria(self, path: Path, flexible: Path | None = None) -> dict[str, Floats]:
        """AIC and its kin. σ² is the full model's, or else that of a ``flexible`` path's last."""

    def smooth_criteria(self, path: Path) -> dict[str, Floats]:
        """The criteria that need no full model."""
        return self.criteria(path)

    def leave_one_out(self, path: Path, ridge: Penalty | None = None) -> Shortcut | None:
        """An exact shortcut for an unpenalised path, or a ``ridge`` one, if there is one."""
        return None

    def wants_df(self, training: TrainingSet) -> bool:
        """Whether to find df, which may be dear. Folds need them only to select by a criterion."""
        return training.rows.is_everything or self.space.criterion is not None

    # Work, in about nanoseconds for all fits

    @abstractmethod
    def work(self, width: float, hessians: float, gradients: float) -> float:
        """The work of fits on ``width`` columns that take so many Hessians and gradients."""

    def fit_work(self, width: float, hessians: float, gradients: float) -> float:
        """The same, for fits that eliminate the levels of a large category where they can."""
        if (category := self.regression.absorbed) is None:
            return self.work(width, hessians, gradients)
        n, others = len(self.sample), len(category.others) + 4
        steps = 10 if self.is_exact else hessians + gradients / others
        return self.space.fits * steps * (300_000 + n * others * (4 + others / 10))

    def tests_work(self) -> float:
        """The work of a large category's standard errors, beyond that of the fits."""
        cells = self.design.width * (self.design.width + len(self.sample))
        return 0 if self.regression.category is None else cells * (40 if self.is_exact else 100)

    def ridge_work(self, penalty: Penalty) -> float:
        n, category = len(self.sample), self.regression.category
        if category is None or not absorbs(self.regression, penalty):
            return self.work(min(self.design.width, n), hessians=20, gradients=170)
        levels, others = len(category.dummies), len(category.others) + 4
        per_knob = 100_000 + (levels if self.is_exact else 4 * n) * others * (4 + others / 10)
        return self.space.fits * GRID_SIZE * per_knob

    def smooth_work(self) -> float:
        category, contrasts = self.regression.absorbed, self.sample.response.contrasts
        size = len(category.others) if category else self.design.width * contrasts
        solves = self.space.fits * size**3 * (1 if self.is_exact else 3)
        return self.fit_work(self.design.width, 20, 60) + solves + self.tests_work() / 4

    @abstractmethod
    def search_work(self, trials: float, size: int, width: float) -> float:
        """The work of weighing so many subsets, of up to this size and of about this width."""

    def is_light(self) -> bool:
        reads_rows = not self.is_exact or self.space.loss != SQUARED or self.regression.is_wide
        cells = len(self.sample) * self.design.width if reads_rows else 0
        return self.design.width < 150 and cells < 1e5
