"""Subset selection: best subset, forward, backward and stepwise. Each fold searches again."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ucurve.data.rows import Rows
from ucurve.engines.path import GRID_SIZE, Path, Selection
from ucurve.engines.search import greedy
from ucurve.engines.search.candidates import Candidates, SubsetProblem, Subsets
from ucurve.engines.workspace import Workspace
from ucurve.errors import (
    InputError,
    Note,
    check_choice,
    check_flag,
    check_names,
    check_whole,
    count,
)
from ucurve.methods.base import Knob, Method, PreparedMethod, Tunable, thin, with_inherited_help
from ucurve.methods.linear import PreparedOnDesign
from ucurve.numerics.arrays import Floats

_MOST_WIDE_SIZE = 50

SIZE = Knob("size", large_is_simple=False, whole=True)


@dataclass(frozen=True, kw_only=True)
class Subset(Method):
    """A search among terms. Those in ``force`` are always in, and count toward the size.

    A category's columns come and go together, unless ``by_column``, which is what R's leaps does.

    Args:
        grid: The numbers of terms to try.
        force: Terms that are always kept.
        by_column: Whether a category's levels enter one at a time, and not together.
        max_size: The most terms to try.
    """

    df_unit = ("coefficient", "coefficients")
    untestable = "the same rows chose the terms, so tests on them would be far too confident"
    keeps_main_effects: ClassVar[bool] = True

    force: Sequence[str] = ()
    by_column: bool = False
    max_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "force", check_names("force", self.force))
        object.__setattr__(self, "by_column", check_flag("by_column", self.by_column))
        if self.max_size is not None:
            object.__setattr__(self, "max_size", check_whole("max_size", self.max_size, 0))

    def prepare(self, space: Workspace) -> PreparedMethod:
        return PreparedSubset(space, self)

    @property
    def starts_full(self) -> bool:
        return False

    @abstractmethod
    def find(self, problem: SubsetProblem, knobs: Floats) -> Subsets:
        """A set of candidates for each knob."""

    def trials(self, candidates: int, most: int) -> float:
        """The approximate number of models that one search weighs."""
        return candidates**2 / 2 if self.starts_full else most * (candidates - most / 2)


@with_inherited_help
@dataclass(frozen=True, kw_only=True)
class BestSubset(Subset, Tunable):
    """The best subset of each size, proven by branch and bound.

    Args:
        budget: The most nodes that a search may visit. It marks the sizes that it could not prove.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.BestSubset(grid=[3]))
        >>> model.selected
        ['bmi', 'bp', 's5']
    """

    kind = "best-subset"
    knob = SIZE
    keeps_main_effects = False

    budget: int = 10_000_000

    def __post_init__(self) -> None:
        super().__post_init__()
        whole = isinstance(self.budget, float) and self.budget % 1 == 0
        budget = check_whole("budget", int(self.budget) if whole else self.budget, 1)
        object.__setattr__(self, "budget", budget)

    def find(self, problem: SubsetProblem, knobs: Floats) -> Subsets:
        return problem.best(knobs.astype(np.int64), self.budget)

    def trials(self, candidates: int, most: int) -> float:
        return candidates * max(min(2 ** min(0.45 * candidates, 60), self.budget), candidates)


@with_inherited_help
@dataclass(frozen=True, kw_only=True)
class Forward(Subset, Tunable):
    """Add the term that fits best, again and again.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Forward(grid=[2]))
        >>> model.selected
        ['bmi', 's5']
    """

    kind = "forward"
    knob = SIZE

    def find(self, problem: SubsetProblem, knobs: Floats) -> Subsets:
        candidates = problem.candidates
        search = greedy.start_at(problem.search(), candidates.forced)
        sets = greedy.forward(search, int(knobs[-1]), candidates)
        return Subsets([sets[int(size)][0] for size in knobs])


@with_inherited_help
@dataclass(frozen=True, kw_only=True)
class Backward(Subset, Tunable):
    """Start with all terms, and drop the one that is missed least, again and again.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Backward(grid=[2]))
        >>> model.selected
        ['bmi', 's5']
    """

    kind = "backward"
    knob = SIZE
    starts_full = True

    def find(self, problem: SubsetProblem, knobs: Floats) -> Subsets:
        candidates = problem.candidates
        search = greedy.start_at(problem.search(), np.ones(len(candidates), dtype=np.bool_))
        sets = greedy.backward(search, candidates.forced, candidates)
        return Subsets([sets[int(size)][0] for size in knobs])


@with_inherited_help
@dataclass(frozen=True, kw_only=True)
class Stepwise(Subset):
    """Add and drop terms while a criterion falls.

    Args:
        criterion: "aic" or "bic".
        start: "null" starts with no terms, and "full" with all.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Stepwise(criterion="bic"))
        >>> model.selected
        ['sex', 'bmi', 'bp', 's1', 's2', 's5']
    """

    kind = "stepwise"

    criterion: str = "aic"
    start: str = "null"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("criterion", self.criterion, ("aic", "bic"))
        check_choice("start", self.start, ("null", "full"))
        if self.starts_full and self.max_size is not None:
            raise InputError("A search from the full model can't have a max_size.")

    @property
    def starts_full(self) -> bool:
        return self.start == "full"

    def find(self, problem: SubsetProblem, knobs: Floats) -> Subsets:
        candidates, n = problem.candidates, problem.n
        search = greedy.start_at(problem.search(), candidates.forced | self.starts_full)
        # Near an exact fit, both criteria reward every further term.
        most_rank = n - 2 if len(candidates.owner) < n - 1 else n // 2
        most_size = len(candidates) if self.max_size is None else self.max_size
        price = 2 if self.criterion == "aic" else np.log(n)
        steps, capped = greedy.stepwise(search, candidates, price, most_size, most_rank)
        message = (
            f"Stepwise search was stopped at {count(int(search.inside.sum()), 'term')}, though "
            f"{self.criterion.upper()} was still falling. With so few rows for the columns, it "
            "rewards chance; forward selection by cross-validation does not."
        )
        notes = [Note("cut-short", message)] if capped and problem.is_whole else []
        return Subsets([search.inside], moves=steps, notes=notes)


class PreparedSubset(PreparedOnDesign):
    def __init__(self, space: Workspace, settings: Subset) -> None:
        super().__init__(space, space.sample.design)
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
        engine, training = self.engine, self.engine.training(rows)
        subsets = self.settings.find(engine.subset_problem(training, self.candidates), knobs)
        live, owner = training.live, self.candidates.owner
        columns = [live[inside[owner[live]]] for inside in subsets.sets]
        path = engine.path(training, knobs, engine.refit(training, columns, symmetric=False))
        names = self.candidates.names
        if rows.is_everything:
            path.sets = [
                Selection(tuple(names[t] for t in np.flatnonzero(inside).tolist()), subsets.moves)
                for inside in subsets.sets
            ]
        path.extra = {} if subsets.gaps is None else {"gap": subsets.gaps}
        path.notes += subsets.notes + _unproven(subsets, knobs, rows)
        return path

    def work(self) -> float:
        trials, most = self._trials()
        width = 1 + self.design.width * most / max(len(self.candidates), 1) * 0.6
        if self.engine.is_exact and isinstance(self.settings, BestSubset):
            trials *= (self.design.width / max(len(self.candidates), 1)) ** 2  # Of a mean term.
            trials += max(map(len, self.design.spans), default=0) ** 3 / 30  # To reduce the widest.
        return self.engine.search_work(trials, most, width)

    def is_light(self) -> bool:
        return super().is_light() and self._trials()[0] < 20_000

    def _trials(self) -> tuple[float, int]:
        sizes = self.default_grid()
        most = self.most if np.isnan(sizes[-1]) else int(sizes[-1])
        return self.settings.trials(len(self.candidates), most), most

    def is_limit(self, path: Path, position: int) -> bool:
        return bool(path.knobs[position] in (self.least, len(self.candidates)))


def _unproven(subsets: Subsets, knobs: Floats, rows: Rows) -> list[Note]:
    if subsets.gaps is None or not subsets.gaps.any():
        return []
    if not rows.is_everything:
        return [Note("not-proven", "In some folds, best subsets were found but not proven best.")]
    sizes = knobs[subsets.gaps > 0]
    message = (
        f"The search's budget did not cover {count(len(sizes), 'size')} from {sizes[0]:.0f} to "
        f"{sizes[-1]:.0f}. Their subsets are the best found, but not proven: a better one could "
        f"have up to {subsets.gaps.max():.1%} less error on these rows. Raise budget, or set "
        "max_size."
    )
    return [Note("not-proven", message)]
