"""Nested cross-validation: every choice is made again in each training set, and then tested."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ucurve.assess.crossval import CrossValidation, Progress, Study
from ucurve.assess.held_out import HeldOut
from ucurve.assess.intervals import jackknife_se
from ucurve.assess.measure import measure
from ucurve.assess.plan import Plan, Round
from ucurve.assess.records import Entry, Fit, Ranking, Skipped
from ucurve.assess.scores import curve_columns
from ucurve.assess.selection import choose, choose_by
from ucurve.assess.splits import Split
from ucurve.assess.tune import BaselineScore, score_baseline, tune
from ucurve.data.stream.passes import PassError
from ucurve.errors import InputError
from ucurve.methods.base import Method, PreparedMethod
from ucurve.numerics.cluster import on_cluster, spread
from ucurve.numerics.losses import LossError


class _OverBudgetError(InputError):
    pass


@dataclass(frozen=True)
class _Candidate:
    """A method's fit, and in each outer split its inner error and its predictions."""

    label: str
    fit: Fit
    inner: list[float]
    held_out: HeldOut


@dataclass(frozen=True)
class _Competitors:
    methods: Mapping[str, Method]
    study: Study
    baseline: BaselineScore
    budget: float


def rank_methods(
    methods: Mapping[str, Method],
    study: Study,
    budget: float,
    progress: Callable[[str], Progress | None],
    yardstick: Method | None = None,
) -> Ranking:
    """Tune every method on the same splits, and test the whole search on rows it never saw.

    A method that would take more than ``budget`` units of work is skipped. The ``yardstick`` is
    scored on the same rows, and can't win.
    """
    baseline = score_baseline(study)
    outcomes = list(_outcomes(_Competitors(methods, study, baseline, budget), progress))
    candidates = [each for each in outcomes if isinstance(each, _Candidate)]
    skipped = [each for each in outcomes if isinstance(each, Skipped)]
    if not candidates:
        raise InputError(
            "No method could be fitted.", hint=" ".join(f"{s.label}: {s.reason}" for s in skipped)
        )

    splits = study.plan.nested
    picks = [
        choose(np.array([candidate.inner[i] for candidate in candidates]))
        for i in range(len(splits))
    ]
    search = _picked([candidate.held_out for candidate in candidates], picks, splits)
    winner = choose(np.array([candidate.fit.cv for candidate in candidates]))
    assert baseline.held_out is not None
    others = {"search": search, "baseline": baseline.held_out}
    if yardstick is not None:
        try:
            others["yardstick"] = _yardstick(yardstick, study, progress("yardstick"))
        except InputError as error:
            skipped.append(Skipped("yardstick", str(error)))

    predictions, m = (
        [*(candidate.held_out for candidate in candidates), *others.values()],
        len(candidates),
    )
    contrasts = [*((k, winner) for k in range(m)), *((k, None) for k in range(len(predictions)))]
    means = measure(study, predictions, contrasts)
    excess, own, of = means[:m], means[m : 2 * m], dict(zip(others, means[2 * m :], strict=True))
    rows = len(study.sample) if study.sample.stream else np.count_nonzero(np.bincount(search.index))
    tested = float(rows / np.mean([len(split.train) for split in splits]))

    def entry(k: int) -> Entry:
        candidate = candidates[k]
        # What the winner says of its own errors allows for its having won.
        evidence = (search if k == winner else candidate.held_out).evidence(study.sample)
        error = own[k].error(tested, _model_se(candidate.inner, study.plan))
        fit = replace(candidate.fit, evidence=evidence)
        return Entry(candidate.label, fit, error, excess[k].difference(tested), picks.count(k))

    inner = [candidates[k].inner[i] for i, k in enumerate(picks)]
    return Ranking(
        entries=tuple(
            map(entry, sorted(range(m), key=lambda k: (k != winner, candidates[k].fit.cv)))
        ),
        skipped=tuple(skipped),
        estimate=of["search"].error(tested, _model_se(inner, study.plan)),
        baseline=of["baseline"].error(tested),
        splits=len(splits),
        held_out=search,
        notes=(),
        yardstick=of["yardstick"].error(tested) if "yardstick" in of else None,
    )


def _outcomes(
    competitors: _Competitors, progress: Callable[[str], Progress | None]
) -> Iterator[_Candidate | Skipped]:
    if on_cluster() and competitors.study.sample.stream is None:
        for outcome in spread(_attempt, competitors, competitors.methods):
            progress(outcome.label)
            yield outcome
    else:
        yield from (_attempt(competitors, label, progress(label)) for label in competitors.methods)


def _attempt(
    competitors: _Competitors, label: str, progress: Progress | None = None
) -> _Candidate | Skipped:
    method, study = competitors.methods[label], competitors.study
    try:
        prepared = _prepare(method, study, competitors.budget)
        return _run(label, method, prepared, study, competitors.baseline, progress)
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
    prepared, knobs = method.on(study.space), np.array([np.nan])
    return CrossValidation(outer, prepared, knobs, nest=False, progress=progress).held_out(0)


def _model_se(inner: list[float], plan: Plan) -> float:
    pairs = ((each.train, split.train) for split in plan.nested for each in split.inner)
    paired = all(within.partition is train.partition for within, train in pairs)
    return jackknife_se(np.array(inner), plan.validation) if paired else 0.0


def _prepare(method: Method, study: Study, budget: float) -> PreparedMethod:
    prepared = method.on(study.space)
    if objection := prepared.objection():
        raise InputError(objection)
    if (work := prepared.work() / 1e9) / method.allowance > budget:
        raise _OverBudgetError(
            f"It would take about {work:,.0f} units of work, and the budget is "
            f"{budget * method.allowance:,.0f}.",
            hint="Name it in --methods, or raise --budget.",
        )
    return prepared


def _run(
    label: str,
    method: Method,
    prepared: PreparedMethod,
    study: Study,
    baseline: BaselineScore,
    progress: Progress | None,
) -> _Candidate:
    fit, folds = tune(method, prepared, study, baseline, progress)
    if not np.isfinite(fit.cv):
        raise InputError("Its held-out loss is not finite.")
    positions, inner = zip(
        *(_choose_within(folds, split) for split in study.plan.nested), strict=True
    )
    return _Candidate(label, fit, list(inner), folds.held_out(positions))


def _choose_within(folds: CrossValidation, split: Split) -> tuple[int, float]:
    """The position that an outer split's training rows would choose, and their error there."""
    columns = curve_columns([folds.score(split.inner)]) | folds.criteria.get(split, {})
    position = choose_by(folds.study.select, columns) if len(folds.knobs) > 1 else 0
    return position, float(columns["cv"][position])
