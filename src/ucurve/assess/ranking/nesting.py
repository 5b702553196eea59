"""Nested cross-validation: every choice is made again in each training set, and then tested."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import replace

import numpy as np

from ucurve.assess.intervals import jackknife_se
from ucurve.assess.ranking.entrants import Contender, Entrants, Finished, failure
from ucurve.assess.ranking.measure import Contrast, measure
from ucurve.assess.records import Entry, Fit, Ranking, Skipped
from ucurve.assess.splits.plan import Plan
from ucurve.assess.tuning.crossval import CrossValidation, Progress, Study
from ucurve.assess.tuning.selection import choose
from ucurve.assess.tuning.tune import score_baseline
from ucurve.errors import InputError
from ucurve.methods.base import Method
from ucurve.models.page import page_of
from ucurve.numerics.arrays import TIE, Floats, some_rows
from ucurve.summaries.held_out import HeldOut

# Two models are the same if, on so many rows, they differ by this share of their range.
_PROBED_ROWS, _SAME = 500, 1e-7

# A function to show the methods' fits to, by label, before the page is fitted.
on_tuned: ContextVar[Callable[[dict[str, Fit]], object] | None] = ContextVar("tuned", default=None)


def rank_methods(
    methods: Mapping[str, Method],
    studies: Mapping[str, Study],
    budget: float,
    progress: Callable[[str], Progress | None],
    yardstick: Method | None = None,
    page: Method | None = None,
) -> Ranking:
    """Tune every method on the same splits, and test the whole search on rows it never saw.

    A method that would take more than ``budget`` units of work is skipped. The ``yardstick`` and
    the ``page`` are scored on the same rows, and can't win.
    """
    study = next(iter(studies.values()))
    baseline = score_baseline(study)
    entrants = Entrants(methods, studies, baseline, budget)
    runs = entrants.run(progress)
    candidates = [run.outcome for run in runs if isinstance(run.outcome, Finished)]
    skipped = [run.outcome for run in runs if isinstance(run.outcome, Skipped)]
    if not candidates:
        raise InputError(
            "No method could be fitted.", hint=" ".join(f"{s.label}: {s.reason}" for s in skipped)
        )
    if show := on_tuned.get():
        show({candidate.label: candidate.fit for candidate in candidates})

    splits, contenders = study.plan.nested, [run.contender for run in runs if run.contender]
    picks = [
        contenders[choose(np.array([rival.inner.get(i, np.nan) for rival in contenders]))]
        for i in range(len(splits))
    ]
    search = _picked(candidates, picks)
    winner = choose(np.array([candidate.fit.cv for candidate in candidates]))
    assert baseline.held_out is not None
    others = {"search": search, "baseline": baseline.held_out}
    of_winner, ranked = studies[candidates[winner].label], len(candidates)
    if page is not None:
        outcome = entrants.aside(page, of_winner, progress("page"))
        if isinstance(outcome, Skipped):
            skipped.append(outcome)
        else:  # It has no inner errors, so it is taken to vary with its rows as the winner does.
            candidates.append(replace(outcome, inner=candidates[winner].inner))
    if yardstick is not None:
        try:
            others["yardstick"] = _yardstick(yardstick, of_winner, progress("yardstick"))
        except Exception as error:
            skipped.append(Skipped("yardstick", failure(error)))

    m = len(candidates)
    predictions = [*(candidate.held_out for candidate in candidates), *others.values()]
    # A page's price is over the error of the whole search, which is the one that is reported.
    contrasts: list[Contrast] = [(k, winner if k < ranked else m) for k in range(m)]
    contrasts += [(k, None) for k in range(len(predictions))]
    *means, gain = measure(study, predictions, [*contrasts, (m + 1, m)])
    excess, losses = means[:m], means[m : 2 * m]
    of = dict(zip(others, means[2 * m :], strict=True))
    rows = len(study.sample) if study.sample.stream else np.count_nonzero(np.bincount(search.index))
    tested = float(rows / np.mean([len(split.train) for split in splits]))

    inner = [pick.inner[i] for i, pick in enumerate(picks)]
    estimate = of["search"].error(tested, _model_se(inner, study.plan))

    most = losses[winner].error(tested, _model_se(candidates[winner].inner, study.plan)).high

    def entry(k: int) -> Entry:
        candidate = candidates[k]
        # What the winner says of its own errors allows for its having won.
        held_out = search if k == winner else candidate.held_out
        error = losses[k].error(tested, _model_se(candidate.inner, study.plan))
        expected = estimate if k == winner else error
        fit = replace(candidate.fit, evidence=held_out.evidence(study.sample), estimate=expected)
        wins = sum(pick.label == candidate.label for pick in picks)
        behind = excess[k].difference(tested)
        # A wild method's difference has so wide an interval that it would reach 0 too.
        is_worse = behind.low > TIE * abs(error.error) or error.error > most
        return Entry(candidate.label, fit, error, behind, wins, not is_worse, held_out)

    order = sorted(range(ranked), key=lambda k: (k != winner, float(f"{candidates[k].fit.cv:.9g}")))
    entries = [*_with_twins(map(entry, order), studies), *map(entry, range(ranked, m))]
    return Ranking(
        entries=tuple(entries[:ranked]),
        page=next((e for e in entries if page_of(e.fit.model)), None),
        skipped=tuple(skipped),
        estimate=estimate,
        baseline=of["baseline"].error(tested),
        splits=len(splits),
        notes=(),
        yardstick=of["yardstick"].error(tested) if "yardstick" in of else None,
        beats_baseline=gain.value > 0 and not gain.difference(tested).low <= 0,
    )


def _with_twins(entries: Iterable[Entry], studies: Mapping[str, Study]) -> Iterator[Entry]:
    """The entries, each naming the first one that predicts just as it does, and tied if that is."""
    firsts: dict[Entry, Floats] = {}
    for entry in entries:
        sample, fit = studies[entry.label].sample, entry.fit
        X = sample.X[some_rows(len(sample.y), _PROBED_ROWS)]
        predicted = fit.model.without_offset(X, fit.design)
        tolerance = _SAME * np.ptp(predicted) + TIE * np.abs(predicted).max()
        twins = (first for first, p in firsts.items() if np.abs(p - predicted).max() <= tolerance)
        if (twin := next(twins, None)) is None:
            firsts[entry] = predicted
        yield entry if twin is None else replace(entry, same_as=twin.label, is_tied=twin.is_tied)


def _picked(finished: list[Finished], picks: list[Contender]) -> HeldOut:
    """The predictions in each split of the method that its training rows picked."""
    predicted = np.concatenate([pick.predicted[i] for i, pick in enumerate(picks)])
    models = {method.label: method.held_out.models for method in finished}
    picked = tuple(models[pick.label][i] for i, pick in enumerate(picks) if models.get(pick.label))
    return HeldOut(finished[0].held_out.index, predicted, picked)


def _yardstick(method: Method, study: Study, progress: Progress | None) -> HeldOut:
    outer = replace(study, plan=replace(study.plan, rounds=()), select="min")
    prepared, knobs = method.on(study.space), np.array([np.nan])
    return CrossValidation(outer, prepared, knobs, nest=False).run(progress=progress).held_out(0)


def _model_se(inner: list[float], plan: Plan) -> float:
    pairs = ((fold.train, split.train) for split in plan.nested for fold in split.inner)
    paired = all(within.partition is train.partition for within, train in pairs)
    return jackknife_se(np.array(inner), plan.validation) if paired else 0.0
