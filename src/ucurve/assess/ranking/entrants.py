"""Each method's run in a comparison: skipped, stopped early, or finished."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ucurve.assess.ranking.racing import Leader, Race, race
from ucurve.assess.records import Fit, Skipped
from ucurve.assess.splits.schemes import Split
from ucurve.assess.tuning.crossval import CrossValidation, Progress, Study
from ucurve.assess.tuning.scores import curve_columns
from ucurve.assess.tuning.selection import choose_by
from ucurve.assess.tuning.tune import BaselineScore, tune
from ucurve.data.stream.passes import PassError
from ucurve.errors import InputError
from ucurve.methods.base import Method, PreparedMethod
from ucurve.numerics.arrays import Floats
from ucurve.numerics.cluster import on_cluster, spread
from ucurve.numerics.losses import LossError
from ucurve.summaries.held_out import HeldOut

# A method of no more work than this, for each unit of its allowance, is not worth racing.
_CHEAP = 0.4


class _OverBudgetError(InputError):
    pass


@dataclass(frozen=True)
class Contender:
    """A method's inner error and its predictions, in the outer splits that may pick it."""

    label: str
    inner: dict[int, float]
    predicted: dict[int, Floats]
    by_row: dict[Split, Floats]


@dataclass(frozen=True)
class Finished:
    """A method's fit, and in every outer split its inner error and its predictions."""

    label: str
    fit: Fit
    inner: list[float]
    held_out: HeldOut


@dataclass(frozen=True)
class Run:
    outcome: Finished | Skipped
    contender: Contender | None = None


@dataclass
class Entrants:
    """The methods of a comparison. One of more than ``budget`` units of work is skipped.

    Each has one of the ``studies``, which differ at most in their predictors.
    """

    methods: Mapping[str, Method]
    studies: Mapping[str, Study]
    baseline: BaselineScore
    budget: float
    _runs: dict[str, Run] = field(default_factory=dict)

    @property
    def study(self) -> Study:
        """Any one of the studies, for what they have in common."""
        return next(iter(self.studies.values()))

    def run(self, progress: Callable[[str], Progress | None]) -> list[Run]:
        """The runs in the methods' order, though a race starts with the greatest allowance."""
        if on_cluster() and self.study.sample.stream is None and not self.study.space.races:
            return list(self._on_cluster(progress))
        labels = list(self.methods)
        if self.study.space.races:
            labels.sort(key=lambda label: -self.methods[label].allowance)
        for label in labels:
            self._runs[label] = self.attempt(label, progress(label))
        return [self._runs[label] for label in self.methods]

    def attempt(self, label: str, progress: Progress | None = None) -> Run:
        try:
            return self._run(label, progress)
        except (LossError, PassError):
            raise
        except Exception as error:
            return Run(Skipped(label, failure(error), isinstance(error, _OverBudgetError)))

    def aside(self, method: Method, study: Study, progress: Progress | None) -> Finished | Skipped:
        """A method at its last knob, which can't win. With no choice to make, nothing is nested."""
        try:
            prepared, study = self._prepare(method, study)[0], replace(study, select="given")
            knobs = method.knobs(prepared)
            folds = CrossValidation(study, prepared, knobs, nest=False, keep_models=True)
            fit = tune(method, prepared, study, self.baseline, progress, folds)[0]
            return Finished(method.label, fit, [], folds.held_out(len(folds.knobs) - 1))
        except (LossError, PassError):
            raise
        except Exception as error:
            return Skipped(method.label, failure(error), isinstance(error, _OverBudgetError))

    def _on_cluster(self, progress: Callable[[str], Progress | None]) -> Iterator[Run]:
        for run in spread(Entrants.attempt, self, self.methods):
            progress(run.outcome.label)
            yield run

    def _run(self, label: str, progress: Progress | None) -> Run:
        method, study, outer = self.methods[label], self.studies[label], self.study.plan.nested
        prepared, work = self._prepare(method, study)
        folds, verdict = None, Race(frozenset(range(len(outer))))
        if study.space.races and work > _CHEAP and (leaders := self._leaders()):
            folds = CrossValidation(study, prepared, method.knobs(prepared), nest=True, far=True)
            verdict = race(folds, *leaders)
            if verdict.reason:
                stopped = Skipped(label, verdict.reason, is_stopped=True)
                return Run(stopped, _survivor(label, folds, verdict))
        fit, folds = tune(method, prepared, study, self.baseline, progress, folds)
        if not np.isfinite(fit.cv):
            raise InputError("Its held-out loss is not finite.")
        positions, inner = zip(*(_choose_within(folds, split) for split in outer), strict=True)
        held_out = folds.held_out(positions)
        ends = np.cumsum([len(split.test.at_hand) for split in outer])
        predicted = dict(enumerate(np.split(held_out.predicted, ends[:-1])))
        survived = {i: inner[i] for i in verdict.survived}
        contender = Contender(label, survived, predicted, folds.by_row)
        return Run(Finished(label, fit, list(inner), held_out), contender)

    def _prepare(self, method: Method, study: Study) -> tuple[PreparedMethod, float]:
        """The prepared method, and its work, for each unit of its allowance."""
        prepared = method.on(study.space)
        if objection := prepared.objection():
            raise InputError(objection)
        allowance = method.allowance_on(study.space)
        if (work := prepared.work() / 1e9) / allowance > self.budget:
            raise _OverBudgetError(
                f"It would take about {work:,.0f} units of work, and the budget is "
                f"{self.budget * allowance:,.0f}.",
                hint="Name it in methods=, or raise budget=.",
            )
        return prepared, work / allowance

    def _leaders(self) -> tuple[Leader, list[Leader]] | None:
        """The leader on all rows, and that in each outer training set."""
        runs = self._runs.values()
        contenders = [run.contender for run in runs if run.contender]
        finished = [
            Leader(run.outcome.label, run.outcome.fit.cv, run.contender.by_row)
            for run in runs
            if run.contender and isinstance(run.outcome, Finished)
        ]
        if not finished:
            return None
        within = [
            _best([Leader(c.label, c.inner[i], c.by_row) for c in contenders if i in c.inner])
            for i in range(len(self.study.plan.nested))
        ]
        return _best(finished), within


def failure(error: Exception) -> str:
    """Why a method is skipped, whatever it raised."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "It ran out of memory."
    return f"It failed with {type(error).__name__}: {str(error).strip().rstrip('.')}."


def _best(leaders: list[Leader]) -> Leader:
    return min(leaders, key=lambda leader: np.nan_to_num(leader.error, nan=np.inf))


def _survivor(label: str, folds: CrossValidation, verdict: Race) -> Contender:
    """A method that was stopped on all rows still finishes the races that it survived."""
    outer = folds.study.plan.nested
    folds.run({split for i in verdict.survived for split in (outer[i], *outer[i].inner)})
    chosen = {i: _choose_within(folds, outer[i]) for i in sorted(verdict.survived)}
    inner = {i: error for i, (_, error) in chosen.items()}
    predicted = {i: folds.predict(i, position) for i, (position, _) in chosen.items()}
    return Contender(label, inner, predicted, folds.by_row)


def _choose_within(folds: CrossValidation, split: Split) -> tuple[int, float]:
    """The position that an outer split's training rows would choose, and their error there."""
    columns = curve_columns([folds.score(split.inner)]) | folds.criteria.get(split, {})
    position = choose_by(folds.study.select, columns) if len(folds.knobs) > 1 else 0
    return position, float(columns["cv"][position])
