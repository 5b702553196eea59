"""Nested cross-validation: every choice is made again in each training set, and then tested."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ucurve.assess.crossval import CrossValidation, Progress, Study
from ucurve.assess.held_out import HeldOut
from ucurve.assess.intervals import jackknife_se
from ucurve.assess.measure import measure
from ucurve.assess.plan import Plan, Round
from ucurve.assess.records import Contest, Entry, Fit, Skipped
from ucurve.assess.scores import curve_columns
from ucurve.assess.selection import choose, choose_by
from ucurve.assess.splits import Split
from ucurve.assess.tune import Benchmark, score_baseline, tune
from ucurve.data.passes import PassError
from ucurve.errors import InputError
from ucurve.methods.base import Family, Method
from ucurve.numerics.cluster import on_cluster, spread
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


@dataclass(frozen=True)
class _Field:
    methods: Mapping[str, Method]
    study: Study
    baseline: Benchmark
    budget: float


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
    outcomes = list(_outcomes(_Field(methods, study, baseline, budget), progress))
    runners = [each for each in outcomes if isinstance(each, _Runner)]
    skipped = [each for each in outcomes if isinstance(each, Skipped)]
    if not runners:
        raise InputError(
            "No method could be fitted.", hint=" ".join(f"{s.label}: {s.reason}" for s in skipped)
        )

    splits = study.plan.nested
    picks = [choose(np.array([runner.inner[i] for runner in runners])) for i in range(len(splits))]
    search = _picked([runner.held_out for runner in runners], picks, splits)
    winner = choose(np.array([runner.fit.cv for runner in runners]))
    assert baseline.held_out is not None
    others = {"search": search, "baseline": baseline.held_out}
    if yardstick is not None:
        try:
            others["yardstick"] = _yardstick(yardstick, study, progress("yardstick"))
        except InputError as error:
            skipped.append(Skipped("yardstick", str(error)))

    predictions, m = [*(runner.held_out for runner in runners), *others.values()], len(runners)
    contrasts = [*((k, winner) for k in range(m)), *((k, None) for k in range(len(predictions)))]
    means = measure(study, predictions, contrasts)
    excess, own, of = means[:m], means[m : 2 * m], dict(zip(others, means[2 * m :], strict=True))
    rows = len(study.sample) if study.sample.stream else np.count_nonzero(np.bincount(search.index))
    tested = float(rows / np.mean([len(split.train) for split in splits]))

    def entry(k: int) -> Entry:
        runner = runners[k]
        # What the winner says of its own errors allows for its having won.
        evidence = (search if k == winner else runner.held_out).evidence(study.sample)
        error = own[k].error(tested, _unsteadiness(runner.inner, study.plan))
        fit = replace(runner.fit, evidence=evidence)
        return Entry(runner.label, fit, error, excess[k].difference(tested), picks.count(k))

    inner = [runners[k].inner[i] for i, k in enumerate(picks)]
    return Contest(
        entries=tuple(map(entry, sorted(range(m), key=lambda k: (k != winner, runners[k].fit.cv)))),
        skipped=tuple(skipped),
        estimate=of["search"].error(tested, _unsteadiness(inner, study.plan)),
        baseline=of["baseline"].error(tested),
        splits=len(splits),
        held_out=search,
        notes=(),
        yardstick=of["yardstick"].error(tested) if "yardstick" in of else None,
    )


def _outcomes(
    field: _Field, progress: Callable[[str], Progress | None]
) -> Iterator[_Runner | Skipped]:
    if on_cluster() and field.study.sample.stream is None:
        for outcome in spread(_attempt, field, field.methods):
            progress(outcome.label)
            yield outcome
    else:
        yield from (_attempt(field, label, progress(label)) for label in field.methods)


def _attempt(field: _Field, label: str, progress: Progress | None = None) -> _Runner | Skipped:
    method, study = field.methods[label], field.study
    try:
        family = _prepare(method, study, field.budget)
        return _run(label, method, family, study, field.baseline, progress)
    except (LossError, PassError):
        raise
    except InputError as error:
        return Skipped(label, str(error), isinstance(error, _OverBudgetError))


def _picked(held_out: list[HeldOut], picks: list[int], splits: Round) -> HeldOut:
    """In each split, the predictions of the method that its training rows picked."""
    picked = np.repeat(picks, [len(split.test.at_hand) for split in splits])
    predicted = held_out[0].predicted.copy()
    for k, each in enumerate(held_out):
        predicted[picked == k] = each.predicted[picked == k]
    models = tuple(held_out[k].models[i] for i, k in enumerate(picks) if held_out[k].models)
    return HeldOut(held_out[0].index, predicted, models)


def _yardstick(method: Method, study: Study, progress: Progress | None) -> HeldOut:
    outer = replace(study, plan=replace(study.plan, rounds=()), select="min")
    family, knobs = method.on(study.space), np.array([np.nan])
    return CrossValidation(outer, family, knobs, nest=False, progress=progress).held_out(0)


def _unsteadiness(inner: list[float], plan: Plan) -> float:
    pairs = ((each.train, split.train) for split in plan.nested for each in split.inner)
    paired = all(within.partition is train.partition for within, train in pairs)
    return jackknife_se(np.array(inner), plan.validation) if paired else 0.0


def _prepare(method: Method, study: Study, budget: float) -> Family:
    family = method.on(study.space)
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
    return _Runner(label, fit, list(inner), folds.held_out(places))


def _choose_within(folds: CrossValidation, split: Split) -> tuple[int, float]:
    """The knob's place as an outer split's training rows would choose it, and its error there."""
    columns = curve_columns([folds.score(split.inner)]) | folds.criteria.get(split, {})
    place = choose_by(folds.study.select, columns) if len(folds.knobs) > 1 else 0
    return place, float(columns["cv"][place])
