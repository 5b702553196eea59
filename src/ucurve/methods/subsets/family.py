"""Subset searches as a family: the search is done again on every training set."""

from typing import TYPE_CHECKING, Protocol

import numpy as np

from ucurve.data.rows import Rows
from ucurve.errors import InputError, Note, count
from ucurve.methods.base import GRID_SIZE, Path, Selection, Workspace, thin
from ucurve.methods.linear.family import LinearFamily
from ucurve.methods.linear.least_squares import shown_fit
from ucurve.methods.linear.path import LinearPath
from ucurve.methods.linear.predictor import LinearPredictor
from ucurve.methods.linear.training import Training
from ucurve.methods.logistic.path import LogisticFamily, fitted_path, refit
from ucurve.methods.logistic.training import ClassTraining
from ucurve.methods.subsets.best import LeastSquaresProblem
from ucurve.methods.subsets.candidates import Candidates, Found, Search
from ucurve.methods.subsets.deviance import DevianceProblem
from ucurve.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from ucurve.methods.subsets import Subset

_MOST_WIDE_SIZE = 50


class Problem(Protocol):
    """One training set, as searches see it."""

    candidates: Candidates
    n: int
    is_whole: bool

    def search(self) -> Search: ...

    def best(self, sizes: Ints, budget: int) -> Found: ...


class SubsetFamily(LinearFamily):
    def __init__(self, space: Workspace, settings: "Subset") -> None:
        super().__init__(space)
        self.settings = settings
        self.candidates = candidates = Candidates(self.design, settings.force, settings.by_column)
        if settings.keeps_main_effects:
            candidates.forced = candidates.with_margins(candidates.forced)
        self.is_wide = self.design.width + self.design.intercept >= space.fewest
        if settings.starts_full and self.is_wide:
            raise InputError(
                f"It starts from all {count(self.design.width, 'column')}, which needs more than "
                f"the {count(space.fewest, 'row')} of the smallest training set.",
                hint="Forward selection and the lasso do not.",
            )
        self.least = int(candidates.forced.sum())
        self.most = min(len(candidates), space.fewest - self.design.intercept)
        if settings.max_size is not None:
            self.most = min(self.most, settings.max_size)
        if self.most < self.least:
            raise InputError(
                f"{self.least} terms are forced in, but the size is {self.most} at most."
            )

    def default_grid(self) -> Floats:
        if self.settings.knob is None:
            return super().default_grid()
        most = self.most
        if self.is_wide and self.settings.max_size is None:
            # Even if the widest terms are chosen, half of the rows are left for the noise.
            widths = np.sort(np.bincount(self.candidates.owner))[::-1]
            fitting = int((np.cumsum(widths) <= self.space.fewest // 2).sum())
            most = min(most, max(min(fitting, _MOST_WIDE_SIZE), self.least + 1))
        return thin(np.arange(self.least, most + 1, dtype=np.float64), GRID_SIZE + 1)

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        if knobs[0] < self.least or knobs[-1] > self.most:
            raise InputError(
                f"The size must be from {self.least} to {self.most}, with these terms and "
                f"{count(self.space.fewest, 'row')} in the smallest training set."
            )
        training = self.training(rows)
        found, path = self._search(training, knobs)
        names = self.candidates.names
        if rows.is_everything:
            path.sets = [
                Selection(tuple(names[t] for t in np.flatnonzero(inside).tolist()), found.moves)
                for inside in found.sets
            ]
        path.extra = {} if found.gaps is None else {"gap": found.gaps}
        path.notes += found.notes + _unproven(found, knobs, rows)
        return path

    def work(self) -> float:
        trials, most = self._trials()
        return super().work() + self.space.fits * trials * (60 + most)

    def is_light(self) -> bool:
        return super().is_light() and self._trials()[0] < 20_000

    def _trials(self) -> tuple[float, int]:
        sizes = self.default_grid()
        most = self.most if np.isnan(sizes[-1]) else int(sizes[-1])
        return self.settings.trials(len(self.candidates), most), most

    def is_limit(self, path: Path, position: int) -> bool:
        return bool(path.knobs[position] in (self.least, len(self.candidates)))

    def _search(self, training: Training, knobs: Floats) -> tuple[Found, Path]:
        found = self.settings.find(LeastSquaresProblem(training, self.candidates), knobs)
        return found, SubsetPath(training, knobs, self._columns(training, found))

    def _columns(self, training: Training, found: Found) -> list[Ints]:
        return [
            training.live[inside[self.candidates.owner[training.live]]] for inside in found.sets
        ]


class LogisticSubsets(LogisticFamily, SubsetFamily):
    def work(self) -> float:
        trials, most = self._trials()
        width = 1 + self.design.width * most / max(len(self.candidates), 1) * 0.6
        return self.newton_work(width, hessians=2 * trials, gradients=5 * trials)

    def _search(self, training: Training, knobs: Floats) -> tuple[Found, Path]:
        data = ClassTraining(training)
        found = self.settings.find(DevianceProblem(data, self.candidates), knobs)
        return found, fitted_path(data, knobs, refit(data, self._columns(training, found)))


class SubsetPath(LinearPath):
    def __init__(self, training: Training, knobs: Floats, columns: list[Ints]) -> None:
        super().__init__(training, knobs, *training.refit(columns))
        self.training, self.columns = training, columns

    def model(self, position: int) -> LinearPredictor:
        return shown_fit(self.training, self.columns[position], tested=False)[0]


def _unproven(found: Found, knobs: Floats, rows: Rows) -> list[Note]:
    if found.gaps is None or not found.gaps.any():
        return []
    if not rows.is_everything:
        return [Note("not-proven", "In some folds, best subsets were found but not proven best.")]
    sizes = knobs[found.gaps > 0]
    message = (
        f"The search's budget did not cover {count(len(sizes), 'size')} from {sizes[0]:.0f} to "
        f"{sizes[-1]:.0f}. Their subsets are the best found, but not proven: a better one could "
        f"have up to {found.gaps.max():.1%} less error on these rows. Raise budget, or set "
        "max_size."
    )
    return [Note("not-proven", message)]
