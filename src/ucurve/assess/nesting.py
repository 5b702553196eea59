"""Nested cross-validation: every choice is made again in each training set, and then tested."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ucurve.assess.crossval import CrossValidation, Progress, Study
from ucurve.assess.intervals import estimate
from ucurve.assess.records import Contest, Entry, Estimate, Fit, Skipped
from ucurve.assess.scores import curve_columns
from ucurve.assess.selection import choose, choose_by
from ucurve.assess.splits import Split
from ucurve.assess.tune import score_baseline, tune
from ucurve.errors import InputError
from ucurve.methods.base import Family, Method
from ucurve.numerics.arrays import Floats
from ucurve.numerics.losses import LossError


@dataclass(frozen=True)
class Choice:
    """A method in one outer split: its inner error at the knob it chose, and its predictions."""

    cv: float
    predicted: Floats


@dataclass(frozen=True)
class _Runner:
    label: str
    fit: Fit
    choices: list[Choice]


def run_contest(
    methods: Mapping[str, Method],
    study: Study,
    budget: float,
    progress: Callable[[str], Progress | None],
) -> Contest:
    """Tune every method on the same splits, and test the whole search on rows it never saw.

    A method that would take more than ``budget`` units of work is skipped.
    """
    baseline_cv, means = score_baseline(study)
    runners, skipped = [], []
    for label, method in methods.items():
        try:
            report = progress(label)
            family = _prepare(method, study, budget)
            runners.append(_run(label, method, family, study, baseline_cv, report))
        except LossError:
            raise
        except InputError as error:
            skipped.append(Skipped(label, str(error)))
    if not runners:
        raise InputError(
            "No method could be fitted.", hint=" ".join(f"{s.label}: {s.reason}" for s in skipped)
        )

    splits = study.plan.nested
    picks = [choose(np.array([r.choices[i].cv for r in runners])) for i in range(len(splits))]
    entries = [
        Entry(r.label, r.fit, _test(study, [c.predicted for c in r.choices]), picks.count(m))
        for m, r in enumerate(runners)
    ]
    winner = entries.pop(choose(np.array([entry.fit.cv for entry in entries])))
    return Contest(
        entries=(winner, *sorted(entries, key=lambda entry: entry.fit.cv)),
        skipped=tuple(skipped),
        estimate=_test(study, [runners[m].choices[i].predicted for i, m in enumerate(picks)]),
        baseline=_test(study, [means.predictions(split, 0) for split in splits]),
        splits=len(splits),
        notes=(),
    )


def _prepare(method: Method, study: Study, budget: float) -> Family:
    family = method.prepare(study.space)
    if objection := family.objection():
        raise InputError(objection)
    if (work := family.work() / 1e9) > budget:
        raise InputError(
            f"It would take about {work:,.0f} units of work, and the budget is {budget:,.0f}.",
            hint="Name it in --methods, or raise --budget.",
        )
    return family


def _run(
    label: str,
    method: Method,
    family: Family,
    study: Study,
    baseline: float,
    progress: Progress | None,
) -> _Runner:
    fit, folds = tune(method, family, study, baseline, progress)
    if not np.isfinite(fit.cv):
        raise InputError("Its held-out loss is not finite.")
    return _Runner(label, fit, [_choose_within(folds, split) for split in study.plan.nested])


def _choose_within(folds: CrossValidation, split: Split) -> Choice:
    columns = curve_columns([folds.score(split.inner)]) | folds.criteria.get(split, {})
    place = choose_by(folds.study.select, columns) if len(folds.knobs) > 1 else 0
    return Choice(float(columns["cv"][place]), folds.predictions(split, place))


def _test(study: Study, predicted: list[Floats]) -> Estimate:
    """Score predictions for the test rows of each nested split."""
    sample, plan = study.sample, study.plan
    index = np.concatenate([split.test.index for split in plan.nested])
    losses = study.loss.of(sample.y[index], np.concatenate(predicted)[:, None])[:, 0]
    return estimate(losses, sample.w[index], index if plan.groups is None else plan.groups[index])
