"""Nested cross-validation: every choice is made again in each training set, and then tested."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ucurve.assess.crossval import CrossValidation, Progress, Study
from ucurve.assess.held_out import HeldOut
from ucurve.assess.intervals import Tested, jackknife_se
from ucurve.assess.records import Contest, Entry, Fit, Skipped
from ucurve.assess.scores import curve_columns
from ucurve.assess.selection import choose, choose_by
from ucurve.assess.splits import Split
from ucurve.assess.tune import Benchmark, score_baseline, tune
from ucurve.errors import InputError
from ucurve.methods.base import Family, Method
from ucurve.numerics.arrays import Floats
from ucurve.numerics.losses import LossError


class _OverBudgetError(InputError):
    pass


@dataclass(frozen=True)
class _Runner:
    """A method's fit, and in each outer split its inner error and its predictions."""

    label: str
    fit: Fit
    inner: list[float]
    held_out: HeldOut


def run_contest(
    methods: Mapping[str, Method],
    study: Study,
    budget: float,
    progress: Callable[[str], Progress | None],
    yardstick: Method | None = None,
) -> Contest:
    """Tune every method on the same splits, and test the whole search on rows it never saw.

    A method that would take more than ``budget`` units of work is skipped. The ``yardstick`` is
    scored on the same rows, and can't win.
    """
    baseline = score_baseline(study)
    runners, skipped = [], []
    for label, method in methods.items():
        try:
            report = progress(label)
            family = _prepare(method, study, budget)
            runners.append(_run(label, method, family, study, baseline, report))
        except LossError:
            raise
        except InputError as error:
            skipped.append(Skipped(label, str(error), isinstance(error, _OverBudgetError)))
    if not runners:
        raise InputError(
            "No method could be fitted.", hint=" ".join(f"{s.label}: {s.reason}" for s in skipped)
        )

    splits = study.plan.nested
    picks = [choose(np.array([runner.inner[i] for runner in runners])) for i in range(len(splits))]
    picked = np.repeat(picks, [len(split.test) for split in splits])
    search = HeldOut(runners[0].held_out.index, runners[0].held_out.predicted.copy())
    for m, runner in enumerate(runners):
        search.predicted[picked == m] = runner.held_out.predicted[picked == m]
    winner = choose(np.array([runner.fit.cv for runner in runners]))

    sample, training_rows = study.sample, float(np.mean([len(split.train) for split in splits]))
    tested = Tested.of(search.index, sample.w, study.plan.groups, training_rows)

    def losses(held_out: HeldOut) -> Floats:
        return study.loss.of(sample.y[held_out.index], held_out.predicted[:, None])[:, 0]

    def unsteadiness(inner: list[float]) -> float:
        paired = all(
            each.train.partition is split.train.partition
            for split in splits
            for each in split.inner
        )
        return jackknife_se(np.array(inner), study.plan.validation) if paired else 0.0

    def entry(m: int) -> Entry:
        runner = runners[m]
        # What the winner says of its own errors allows for its having won.
        evidence = (search if m == winner else runner.held_out).evidence(study.sample)
        fit = replace(runner.fit, evidence=evidence)
        own = losses(runner.held_out)
        excess = tested.difference(own - losses(runners[winner].held_out))
        return Entry(
            runner.label, fit, tested.error(own, unsteadiness(runner.inner)), excess, picks.count(m)
        )

    measured = None
    if yardstick is not None:
        outer = replace(study, plan=replace(study.plan, rounds=()), select="min")
        folds = CrossValidation(outer, yardstick.prepare(study.space), np.array([np.nan]))
        try:
            folds.run(nest=False, progress=progress("yardstick"))
            measured = tested.error(losses(folds.held_out(splits, [0] * len(splits))))
        except InputError as error:
            skipped.append(Skipped("yardstick", str(error)))
    order = sorted(range(len(runners)), key=lambda m: (m != winner, runners[m].fit.cv))
    assert baseline.held_out is not None
    return Contest(
        entries=tuple(map(entry, order)),
        skipped=tuple(skipped),
        estimate=tested.error(
            losses(search), unsteadiness([runners[m].inner[i] for i, m in enumerate(picks)])
        ),
        baseline=tested.error(losses(baseline.held_out)),
        splits=len(splits),
        held_out=search,
        notes=(),
        yardstick=measured,
    )


def _prepare(method: Method, study: Study, budget: float) -> Family:
    family = method.prepare(study.space)
    if objection := family.objection():
        raise InputError(objection)
    if (work := family.work() / 1e9) / method.allowance > budget:
        raise _OverBudgetError(
            f"It would take about {work:,.0f} units of work, and the budget is "
            f"{budget * method.allowance:,.0f}.",
            hint="Name it in --methods, or raise --budget.",
        )
    return family


def _run(
    label: str,
    method: Method,
    family: Family,
    study: Study,
    baseline: Benchmark,
    progress: Progress | None,
) -> _Runner:
    fit, folds = tune(method, family, study, baseline, progress)
    if not np.isfinite(fit.cv):
        raise InputError("Its held-out loss is not finite.")
    places, inner = zip(*(_choose_within(folds, split) for split in study.plan.nested), strict=True)
    return _Runner(label, fit, list(inner), folds.held_out(study.plan.nested, places))


def _choose_within(folds: CrossValidation, split: Split) -> tuple[int, float]:
    """The knob's place as an outer split's training rows would choose it, and its error there."""
    columns = curve_columns([folds.score(split.inner)]) | folds.criteria.get(split, {})
    place = choose_by(folds.study.select, columns) if len(folds.knobs) > 1 else 0
    return place, float(columns["cv"][place])
