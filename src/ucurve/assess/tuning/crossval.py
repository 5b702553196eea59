"""Fit a path on every training set, once each, and score it on all its test sets."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar

import numpy as np

from ucurve.assess.splits.plan import Plan
from ucurve.assess.splits.schemes import Split
from ucurve.assess.tuning.leave_one_out import LeaveOneOut
from ucurve.assess.tuning.scores import Score, score_by_unit
from ucurve.data.rows import Rows
from ucurve.data.sample import Sample
from ucurve.engines.path import Path
from ucurve.engines.workspace import Workspace
from ucurve.errors import Note
from ucurve.methods.base import PreparedMethod
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints, some_rows
from ucurve.numerics.cluster import spread
from ucurve.numerics.criteria import CRITERIA
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import Memo, parallel_map
from ucurve.summaries.held_out import HeldOut

# Predictions at every knob are kept for a test set with no more cells; for a larger one, the path.
_SMALL = 20_000
# A race compares methods on at most so many rows of each test set.
_RACE_ROWS = 2_000

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[float], None]
"""A function that is told the share of some work that is done."""


@dataclass(frozen=True)
class Study:
    """What every method in a run is given."""

    space: Workspace
    plan: Plan
    loss: Loss
    select: str

    @classmethod
    def of(
        cls, sample: Sample, plan: Plan, loss: Loss, select: str, *, races: bool = False
    ) -> "Study":
        """A stream fits all folds at once, so its race only shortens iterative fits' grids."""
        criterion = select if select in CRITERIA else None if plan.rounds else "loocv"
        space = Workspace(
            sample,
            plan.everything,
            plan.fewest,
            plan.fits,
            criterion,
            loss,
            races and sample.stream is None,
            select,
            plan.groups,
            plan.times,
            sorted(plan.training_sets, key=lambda rows: rows.marks) if sample.stream else (),
            clusters=plan.clusters,
            short_grids=races and not (sample.stream and sample.response.is_least_squares),
        )
        return cls(space, plan, loss, select)

    @property
    def sample(self) -> Sample:
        return self.space.sample


def race_rows(split: Split) -> Ints:
    index = split.test.index
    return index[some_rows(len(index), _RACE_ROWS)]


@dataclass
class _Outcome:
    """One training set's results, with an entry for each of its splits."""

    notes: list[Note]
    separated: dict[int, tuple[str, ...]]
    losses: list[Floats]
    by_unit: list[Score | None]
    by_row: list[Floats | None]
    criteria: dict[str, Floats] | None


class _Fitter:
    """Fits the training sets, here or on a cluster's worker, and keeps what predictions need."""

    def __init__(
        self, study: Study, prepared: PreparedMethod, knobs: Floats, nest: bool, keep_models: bool
    ) -> None:
        self.study, self.prepared, self.knobs, plan = study, prepared, knobs, study.plan
        self.by_criterion = nest and study.select in CRITERIA
        inner = [split for outer in plan.nested for split in outer.inner] if nest else []
        jobs: dict[Rows, list[Split]] = defaultdict(list)
        for split in dict.fromkeys([*plan.splits, *plan.nested, *inner]):
            jobs[split.train].append(split)
        self.jobs = list(jobs.values())
        self.outer = list(plan.nested or plan.splits)
        self._positions = {split: i for i, split in enumerate(self.outer)}
        self._lone = {splits[0] for splits in plan.rounds if len(splits) == 1}
        self._raced = set(inner if study.space.races else ())
        self._kept = Memo()
        self._keeps_models = study.sample.stream is not None or keep_models

    def run(self, job: int) -> _Outcome:
        study, splits = self.study, self.jobs[job]
        path = self.prepared.fit(splits[0].train, self.knobs)
        outer = [self._positions[split] for split in splits if split in self._positions]
        for i in outer:
            self._keep(i, path)
        losses = [path.mean_loss(split.test, study.loss) for split in splits]
        return _Outcome(
            notes=path.notes,
            separated=path.separated if outer else {},
            losses=losses,
            by_unit=[self._by_unit(path, split) for split in splits],
            by_row=list(map(partial(self._by_row, path), splits, losses)),
            criteria=self._criteria(path) if outer and self.by_criterion else None,
        )

    def predict(self, wanted: tuple[int, int]) -> tuple[Floats, FittedModel | None]:
        """An outer split's predictions at one position, and their model if those are kept."""
        (i, position), floored = wanted, self.study.sample.response.floored
        if not isinstance(kept := self._keep(i, None), Path):
            return floored(kept[:, position]), None
        index = self.outer[i].test.at_hand
        predicted = kept.predict_at(index, position) if len(index) else np.empty(0)
        return floored(predicted), kept.plain_model(position) if self._keeps_models else None

    def _keep(self, i: int, path: Path | None) -> Floats | Path:
        """An outer split's predictions or path. A path that another worker has is fitted again."""
        split = self.outer[i]

        def keep() -> Floats | Path:
            fitted = path or self.prepared.fit(split.train, self.knobs)
            small = len(split.test) * len(self.knobs) <= _SMALL and not self._keeps_models
            return fitted.predict(split.test.index) if small else fitted

        return self._kept.get(i, keep)

    def _by_unit(self, path: Path, split: Split) -> Score | None:
        if split not in self._lone:
            return None
        study = self.study
        return score_by_unit(path.predict, split.test.index, path, study.loss, study.plan.groups)

    def _by_row(self, path: Path, split: Split, means: Floats) -> Floats | None:
        """The losses that a race compares on an inner test set, at the knob that is best there."""
        if split not in self._raced:
            return None
        index, position = race_rows(split), int(np.nan_to_num(means, nan=np.inf).argmin())
        predicted = path.predict_at(index, position)[:, None]
        return self.study.loss.of(self.study.sample.y[index], predicted)[:, 0]

    def _criteria(self, path: Path) -> dict[str, Floats]:
        if self.study.select == "loocv":
            return {"loocv": LeaveOneOut.of(self.prepared, path).score(self.study.loss).mean}
        return self.prepared.criteria(path)


class CrossValidation:
    """One method's results on the splits of a study, with a column a knob."""

    def __init__(
        self,
        study: Study,
        prepared: PreparedMethod,
        knobs: Floats,
        *,
        nest: bool,
        far: bool = False,
        keep_models: bool = False,
    ) -> None:
        """Nothing is fitted until :meth:`run`. ``far`` lets the folds go to a cluster."""
        self.study, self.prepared, self.knobs = study, prepared, knobs
        self._far = far and study.sample.stream is None  # A stream's moments are here already.
        self.losses: dict[Split, Floats] = {}
        self.by_unit: dict[Split, Score] = {}
        self.by_row: dict[Split, Floats] = {}
        self.criteria: dict[Split, dict[str, Floats]] = {}
        self.notes: list[Note] = []
        self.separated: dict[int, dict[str, None]] = {}
        self.chosen: HeldOut | None = None
        self._fitter = _Fitter(study, prepared, knobs, nest, keep_models)

    def run(
        self, wanted: Collection[Split] | None = None, progress: Progress | None = None
    ) -> Self:
        """Fit the training sets of some splits, or of all, that have not been fitted yet."""
        jobs = self._fitter.jobs
        left = [k for k, splits in enumerate(jobs) if splits[0] not in self.losses]
        left = [k for k in left if wanted is None or any(split in wanted for split in jobs[k])]
        outcomes = self._map(_Fitter.run, left, worth=not self.prepared.is_light()) if left else ()
        for done, outcome in enumerate(outcomes):
            self._add(jobs[left[done]], outcome)
            if progress:
                progress((done + 1) / len(left))
        return self

    def score(self, splits: Sequence[Split]) -> Score:
        """Pool some folds. A lone test set has its spread from its rows."""
        if len(splits) == 1 and splits[0] in self.by_unit:
            return self.by_unit[splits[0]]
        weights = np.array([self.study.space.weights(split.test).total for split in splits])
        return Score.of(np.array([self.losses[split] for split in splits]), weights)

    def held_out(self, positions: Sequence[int] | int) -> HeldOut:
        """The predictions for the test rows of the outer splits, each at its own knob."""
        splits = self._fitter.outer
        wanted = enumerate([positions] * len(splits) if isinstance(positions, int) else positions)
        by_split = self._map(_Fitter.predict, wanted, worth=len(self.study.sample.y) > _SMALL)
        predicted, models = zip(*by_split, strict=True)
        index = np.concatenate([split.test.at_hand for split in splits])
        return HeldOut(index, np.concatenate(predicted), tuple(filter(None, models)))

    def predict(self, outer: int, position: int) -> Floats:
        """The predictions for one outer split's test rows."""
        return self._fitter.predict((outer, position))[0]

    def _add(self, splits: list[Split], outcome: _Outcome) -> None:
        self.notes += outcome.notes
        for position, terms in outcome.separated.items():
            self.separated.setdefault(position, {}).update(dict.fromkeys(terms))
        by_split = zip(splits, outcome.losses, outcome.by_unit, outcome.by_row, strict=True)
        for split, losses, score, by_row in by_split:
            self.losses[split] = losses
            if by_row is not None:
                self.by_row[split] = by_row
            if score is not None:
                self.by_unit[split] = score
            if outcome.criteria is not None:
                self.criteria[split] = outcome.criteria

    def _map(
        self, function: Callable[[_Fitter, Item], Result], items: Iterable[Item], *, worth: bool
    ) -> Iterator[Result]:
        locally = partial(parallel_map, worth=worth)
        if not self._far:
            return locally(partial(function, self._fitter), items)
        return spread(function, self._fitter, items, locally)
