"""Fit a path on every training set, once each, and score it on all its test sets."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ucurve.assess.held_out import HeldOut
from ucurve.assess.leave_one_out import LeaveOneOut
from ucurve.assess.plan import Plan
from ucurve.assess.scores import Score, score_by_unit
from ucurve.assess.splits import Split
from ucurve.data.rows import Rows
from ucurve.data.sample import Sample
from ucurve.errors import Note
from ucurve.methods.base import Family, Path, Workspace
from ucurve.numerics.arrays import Floats
from ucurve.numerics.criteria import CRITERIA
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import parallel_map

# Predictions at every knob are kept for a test set with no more cells; for a larger one, the path.
_SMALL = 20_000

Progress = Callable[[float], None]
"""Told the share of some work that is done."""


@dataclass(frozen=True)
class Study:
    """What every method in a run is given."""

    space: Workspace
    plan: Plan
    loss: Loss
    select: str

    @classmethod
    def of(cls, sample: Sample, plan: Plan, loss: Loss, select: str) -> "Study":
        criterion = select if select in CRITERIA else None if plan.rounds else "loocv"
        space = Workspace(sample, plan.everything, plan.fewest, plan.fits, criterion, loss)
        return cls(space, plan, loss, select)

    @property
    def sample(self) -> Sample:
        return self.space.sample

    def weight(self, rows: Rows) -> float:
        """The summed weight of some rows."""
        partition = rows.partition
        totals = self.space.shared.get(
            partition, lambda: np.bincount(partition.block_of_row, self.sample.w)
        )
        return float(totals @ rows.chosen)


@dataclass
class CrossValidation:
    """One method's results on the splits of a study, with a column a knob."""

    study: Study
    family: Family
    knobs: Floats
    losses: dict[Split, Floats] = field(default_factory=dict)
    by_unit: dict[Split, Score] = field(default_factory=dict)
    criteria: dict[Split, dict[str, Floats]] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    separated: dict[int, dict[str, None]] = field(default_factory=dict)
    chosen: HeldOut | None = None
    _kept: dict[Split, Floats | Path] = field(default_factory=dict)

    def run(self, *, nest: bool, progress: Progress | None = None) -> None:
        plan = self.study.plan
        inner = [split for outer in plan.nested for split in outer.inner] if nest else []
        jobs: dict[Rows, list[Split]] = defaultdict(list)
        for split in dict.fromkeys([*plan.splits, *plan.nested, *inner]):
            jobs[split.train].append(split)
        outer, lone = set(plan.nested), {splits[0] for splits in plan.rounds if len(splits) == 1}
        kept = outer or set(plan.splits)
        by_criterion = nest and self.study.select in CRITERIA

        def work(splits: list[Split]) -> tuple[list[Note], dict[int, tuple[str, ...]]]:
            path = self.family.fit(splits[0].train, self.knobs)
            for split in splits:
                self._score(path, split, by_unit=split in lone, keep=split in kept)
                if by_criterion and split in outer:
                    self.criteria[split] = self._criteria(path)
            return path.notes, path.separated if splits[0] in kept else {}

        results = parallel_map(work, jobs.values(), worth=not self.family.is_light())
        for done, (notes, separated) in enumerate(results, start=1):
            self.notes += notes
            for place, terms in separated.items():
                self.separated.setdefault(place, {}).update(dict.fromkeys(terms))
            if progress:
                progress(done / len(jobs))

    def score(self, splits: Sequence[Split]) -> Score:
        """Pool some folds. A lone test set has its spread from its rows."""
        if len(splits) == 1 and splits[0] in self.by_unit:
            return self.by_unit[splits[0]]
        weights = np.array([self.study.weight(split.test) for split in splits])
        return Score.of(np.array([self.losses[split] for split in splits]), weights)

    def held_out(self, splits: Sequence[Split], places: Sequence[int]) -> HeldOut:
        """The predictions for the test rows of some outer splits, each at its own knob."""
        pairs, large = zip(splits, places, strict=True), len(self.study.sample) > _SMALL
        found = parallel_map(lambda pair: self._predictions(*pair), pairs, worth=large)
        return HeldOut(
            np.concatenate([split.test.index for split in splits]), np.concatenate(list(found))
        )

    def _predictions(self, split: Split, place: int) -> Floats:
        kept = self._kept[split]
        if isinstance(kept, Path):
            return kept.predict_at(split.test.index, place)
        return kept[:, place]

    def _score(self, path: Path, split: Split, *, by_unit: bool, keep: bool) -> None:
        study = self.study
        if by_unit:
            self.by_unit[split] = score_by_unit(
                path.predict, split.test.index, path, study.loss, study.plan.groups
            )
        self.losses[split] = path.mean_loss(split.test, study.loss)
        if keep:
            small = len(split.test) * len(self.knobs) <= _SMALL
            self._kept[split] = path.predict(split.test.index) if small else path

    def _criteria(self, path: Path) -> dict[str, Floats]:
        if self.study.select == "loocv":
            return {"loocv": LeaveOneOut.of(self.family, path).score(self.study.loss).mean}
        return self.family.criteria(path)
