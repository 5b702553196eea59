"""Subset selection: best subset, forward, backward and stepwise."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ucurve.errors import (
    InputError,
    Note,
    check_choice,
    check_flag,
    check_names,
    check_whole,
    count,
)
from ucurve.methods.base import Knob, Method, PreparedMethod, Tunable, Workspace
from ucurve.methods.subsets import greedy
from ucurve.methods.subsets.candidates import Found
from ucurve.methods.subsets.family import LogisticSubsets, Problem, SubsetFamily
from ucurve.numerics.arrays import Floats

SIZE = Knob("size", large_is_simple=False, whole=True)


@dataclass(frozen=True, kw_only=True)
class Subset(Method):
    """A search among terms. Those in ``force`` are always in, and count toward the size.

    A category's columns come and go together, unless ``by_column``, which is what R's leaps does.
    """

    df_unit = ("coefficient", "coefficients")
    untestable = "the same rows chose the terms, so tests on them would be far too confident"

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
        return (SubsetFamily if space.sample.classes is None else LogisticSubsets)(space, self)

    @property
    def starts_full(self) -> bool:
        return False

    @property
    def keeps_main_effects(self) -> bool:
        return True

    @abstractmethod
    def find(self, problem: Problem, knobs: Floats) -> Found:
        """A set of candidates for each knob."""

    def trials(self, candidates: int, most: int) -> float:
        """About how many models one search weighs."""
        return candidates**2 / 2 if self.starts_full else most * (candidates - most / 2)


@dataclass(frozen=True, kw_only=True)
class BestSubset(Subset, Tunable):
    """The best subset of each size, proven by branch and bound. ``grid`` holds sizes.

    Each search stops after ``budget`` nodes, and then marks the sizes that it could not prove.
    """

    kind = "best-subset"
    knob = SIZE

    budget: int = 10_000_000

    def __post_init__(self) -> None:
        super().__post_init__()
        whole = isinstance(self.budget, float) and self.budget % 1 == 0
        budget = check_whole("budget", int(self.budget) if whole else self.budget, 1)
        object.__setattr__(self, "budget", budget)

    @property
    def keeps_main_effects(self) -> bool:
        return False

    def find(self, problem: Problem, knobs: Floats) -> Found:
        return problem.best(knobs.astype(np.int64), self.budget)

    def trials(self, candidates: int, most: int) -> float:
        return candidates * max(min(2 ** min(0.45 * candidates, 60), self.budget), candidates)


@dataclass(frozen=True, kw_only=True)
class Forward(Subset, Tunable):
    """Add the term that fits best, again and again. ``grid`` holds sizes."""

    kind = "forward"
    knob = SIZE

    def find(self, problem: Problem, knobs: Floats) -> Found:
        candidates = problem.candidates
        search = greedy.start_at(problem.search(), candidates.forced)
        sets = greedy.forward(search, int(knobs[-1]), candidates)
        return Found([sets[int(size)][0] for size in knobs])


@dataclass(frozen=True, kw_only=True)
class Backward(Subset, Tunable):
    """From all terms, drop the one that is missed least, again and again. ``grid`` holds sizes."""

    kind = "backward"
    knob = SIZE

    @property
    def starts_full(self) -> bool:
        return True

    def find(self, problem: Problem, knobs: Floats) -> Found:
        candidates = problem.candidates
        search = greedy.start_at(problem.search(), np.ones(len(candidates), dtype=np.bool_))
        sets = greedy.backward(search, candidates.forced, candidates)
        return Found([sets[int(size)][0] for size in knobs])


@dataclass(frozen=True, kw_only=True)
class Stepwise(Subset):
    """Add and drop terms while ``criterion`` ("aic" or "bic") falls, from "null" or "full"."""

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

    def find(self, problem: Problem, knobs: Floats) -> Found:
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
        notes = [Note("cut-short", message)] * (capped and problem.is_whole)
        return Found([search.inside], moves=steps, notes=notes)
