"""One method from end to end: its path, its curve, and the model that is chosen from it."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ucurve.assess.records import Curve, Fit, FoldErrors
from ucurve.assess.splits.plan import Plan
from ucurve.assess.tuning.crossval import CrossValidation, Progress, Study
from ucurve.assess.tuning.leave_one_out import LeaveOneOut, cheap_loocv
from ucurve.assess.tuning.scores import Score, curve_columns
from ucurve.assess.tuning.selection import choose, choose_by
from ucurve.assess.tuning.wild import check_not_decisive
from ucurve.data.sample import Sample
from ucurve.engines.path import Path
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, Note, listing
from ucurve.methods.base import Method, PreparedMethod
from ucurve.methods.baseline import Baseline, seasonal
from ucurve.methods.seasonal import SEASONS
from ucurve.numerics.arrays import Floats
from ucurve.numerics.criteria import CRITERIA
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import interruptible
from ucurve.responses.evidence import Classified
from ucurve.summaries.held_out import HeldOut

# Leave-one-out keeps each row's loss at each knob only up to this many.
_MOST_FOLD_ERRORS = 2_000_000

_OF_ONE_KNOB = ("edge", "unselected", "collinear", "saturated", "separation")


@dataclass(frozen=True)
class BaselineScore:
    """What ignoring the predictors gives: its error, and its held-out predictions.

    They are the mean, unless the same time in the last ``season`` does better.
    """

    cv: float
    held_out: HeldOut | None
    classified: Classified | None
    season: str = ""


def tune(
    method: Method,
    prepared: PreparedMethod,
    study: Study,
    baseline: BaselineScore,
    progress: Progress | None = None,
    begun: CrossValidation | None = None,
) -> tuple[Fit, CrossValidation]:
    """Fit the path on all rows and on every training set not yet ``begun``, and choose a knob."""
    sample, plan = study.sample, study.plan
    path = interruptible(lambda: prepared.fit(plan.everything, method.knobs(prepared)))
    columns = _training_columns(path, study.loss)
    criteria = prepared.criteria(path)
    criteria = {name: column for name, column in criteria.items() if not np.isnan(column).all()}
    if study.select in CRITERIA and study.select != "loocv" and len(path.knobs) > 1:
        choose_by(study.select, criteria)  # Refuse before the folds are fitted.

    folds = begun or CrossValidation(study, prepared, path.knobs, nest=True, far=True)
    folds.run(progress=progress)
    left_out = LeaveOneOut.of(prepared, path).remembered() if plan.leaves_rows_out else None
    rounds, fold_errors = _scores(folds, left_out)
    if rounds:
        columns |= curve_columns(rounds)
    if (loocv := _loocv(prepared, path, study, rounds)) is not None:
        columns["loocv"] = loocv
    columns |= criteria | prepared.describe(path)

    rule, position, notes = _select(method, study.select, columns)
    if rule in ("min", "1se"):
        check_not_decisive(folds, position, baseline.cv)
    if rule != "given":
        notes += _edge_notes(method, prepared, path, position)
    choices = [
        choose(score.mean, score.se if rule == "1se" else None)
        for score in (rounds if len(rounds) > 1 else ())
        if np.isfinite(score.mean).any()
    ]
    terms = None if path.sets is None else tuple(subset.terms for subset in path.sets)
    curve = Curve(columns, fold_errors, tuple(choices), path.coefficients(), terms)
    notes += _separation_notes(path, position, folds.separated.get(position, {}))
    folds.chosen = held_out = None if plan.nested else _held_out(folds, left_out, position)
    fit = Fit(
        method=method,
        recipe=sample.recipe,
        design=sample.design,
        model=path.model(position),
        curve=curve,
        point=curve.point(position),
        select=rule,
        loss=study.loss.name,
        validation=plan.validation,
        baseline=baseline.cv,
        rows=len(sample),
        fingerprint=sample.fingerprint(),
        notes=tuple(dict.fromkeys([*path.notes, *path.notes_at(position), *folds.notes, *notes])),
        selection=path.selection(position),
        evidence=None if held_out is None else held_out.evidence(sample),
        baseline_evidence=baseline.classified,
        season=baseline.season,
    )
    return fit, folds


def score_baseline(study: Study) -> BaselineScore:
    plan, prepared = study.plan, Baseline().prepare(study.space)
    folds = CrossValidation(study, prepared, prepared.default_grid(), nest=False).run()
    left_out = None
    if plan.leaves_rows_out:
        left_out = LeaveOneOut.of(prepared, prepared.fit(plan.everything, folds.knobs))
    rounds, held_out = _scores(folds, left_out)[0], _held_out(folds, left_out, 0)
    classified = held_out.evidence(study.sample) if held_out else None
    cv = float(Score.pool(rounds).mean[0]) if rounds else np.nan
    if plan.validation.scheme == "time" and (rival := seasonal(study.space)):
        folds = CrossValidation(study, rival, rival.default_grid(), nest=False).run()
        errors = folds.score(plan.splits).mean
        if errors[best := choose(errors)] < cv:
            season = next(name for name, days in SEASONS.items() if days == folds.knobs[best])
            return BaselineScore(float(errors[best]), folds.held_out(best), None, season)
    return BaselineScore(cv, held_out, classified)


def move(fit: Fit, sample: Sample, loss: Loss | None, quantity: str, value: float) -> Fit:
    """The fit of a method where its knob, or another ``quantity`` of its curve, has this value.

    Off the grid the model has no cross-validated error, and without the loss no training error.
    """
    if fit.method.knob is None:
        raise InputError(f"The method {fit.method.kind!r} has no knob.")
    prepared = fit.method.prepare(Workspace.whole(sample, loss))
    knob = value if quantity == "knob" else prepared.knob_at(quantity, value)
    knobs = fit.method.knob.arrange(knob)
    if len(knobs) > 1:
        raise InputError(f"Give one value of {fit.method.knob.symbol}, not {len(knobs)}.")
    path = prepared.fit(prepared.space.everything, knobs)
    if len(positions := np.flatnonzero(fit.curve.columns["knob"] == knobs[0])):
        point = fit.curve.point(int(positions[0]))
    else:
        columns = _training_columns(path, loss) | prepared.criteria(path) | prepared.describe(path)
        if loss is not None and (loocv := cheap_loocv(prepared, path, loss)) is not None:
            columns["loocv"] = loocv
        point = {name: float(column[0]) for name, column in columns.items()}
    notes = [note for note in fit.notes if note.code not in _OF_ONE_KNOB]
    model = path.model(0)
    notes += path.notes + path.notes_at(0) + _separation_notes(path, 0, {})
    return replace(
        fit,
        model=model,
        point=point,
        select="given",
        averages=None,
        importance=None,
        profile=None,
        smearing=None,
        noise=fit.noise if knobs[0] == fit.point["knob"] else None,
        rating=None,
        outline=None,
        bands=None,
        estimate=None,
        selection=path.selection(0),
        evidence=fit.evidence if knobs[0] == fit.point["knob"] else None,
        notes=tuple(dict.fromkeys(notes)),
    )


def fresh_held_out(fit: Fit, sample: Sample, plan: Plan, loss: Loss) -> HeldOut | None:
    """Cross-validate a model at its own knob."""
    if plan.validation.scheme == "none":
        return None
    study = Study.of(sample, replace(plan, nested=()), loss, "min")
    prepared = fit.method.prepare(study.space)
    folds = CrossValidation(study, prepared, np.array([fit.point["knob"]]), nest=False).run()
    left_out = None
    if plan.leaves_rows_out:
        left_out = LeaveOneOut.of(prepared, prepared.fit(plan.everything, folds.knobs))
    return _held_out(folds, left_out, 0)


def _training_columns(path: Path, loss: Loss | None) -> dict[str, Floats]:
    train = np.full(len(path.knobs), np.nan) if loss is None else path.training_loss(loss)
    return {"knob": path.knobs, "df": path.df, "train": train}


def _held_out(
    folds: CrossValidation, left_out: LeaveOneOut | None, position: int
) -> HeldOut | None:
    plan = folds.study.plan
    if plan.nested or plan.splits:
        return folds.held_out(position)
    if left_out is None:
        return None
    predicted = folds.study.sample.response.floored(left_out.predict_at(position))
    return HeldOut(plan.everything.index, predicted)


def _separation_notes(path: Path, position: int, in_folds: Collection[str]) -> list[Note]:
    terms = path.separated.get(position)
    if not terms and not in_folds:
        return []
    finding = path.sample.response.shown.separation
    start = finding.capitalize() if terms else f"In some folds, {finding}"
    withheld = ", and such estimates have no p-value" if terms else ""
    message = (
        f"{start} by {listing(terms or in_folds)}, wholly or in part, so maximum likelihood has "
        f"no finite answer. A weak prior keeps the predictions usable{withheld}. "
        "Ridge or the lasso may predict better."
    )
    return [Note("separation", message, tuple(terms or in_folds))]


def _scores(
    folds: CrossValidation, left_out: LeaveOneOut | None
) -> tuple[list[Score], FoldErrors | None]:
    """The score of each repeat, and the folds' errors behind them."""
    plan, loss, sample = folds.study.plan, folds.study.loss, folds.study.sample
    if left_out is not None:
        n = len(sample)
        if n * len(folds.knobs) > _MOST_FOLD_ERRORS:
            return [left_out.score(loss)], None
        losses, ones = left_out.row_losses(loss), np.ones(n, dtype=np.int64)
        by_row = FoldErrors(tuple(map(str, range(n))), 0 * ones, ones, losses)
        return [Score.of(losses, sample.w)], by_row
    if not plan.rounds:
        return [], None
    return [folds.score(splits) for splits in plan.rounds], FoldErrors(
        labels=tuple(split.label for split in plan.splits),
        repeat=np.repeat(np.arange(len(plan.rounds)), len(plan.rounds[0])),
        rows=np.array([len(split.test) for split in plan.splits]),
        errors=np.array([folds.losses[split] for split in plan.splits]),
    )


def _loocv(
    prepared: PreparedMethod, path: Path, study: Study, rounds: list[Score]
) -> Floats | None:
    if study.plan.leaves_rows_out:
        return rounds[0].mean
    loocv = cheap_loocv(prepared, path, study.loss)
    if loocv is None and study.select == "loocv":
        return LeaveOneOut.of(prepared, path).score(study.loss).mean
    return loocv


def _select(method: Method, rule: str, columns: dict[str, Floats]) -> tuple[str, int, list[Note]]:
    """What chose the knob, its position, and any doubts."""
    last = len(columns["knob"]) - 1
    if last == 0 or rule == "given":
        return "given", last, []
    if "cv" not in columns and rule in ("min", "1se"):
        if rule == "1se":
            raise InputError("The one-standard-error rule needs cross-validation.")
        rule = next((name for name in ("loocv", "gcv", "aic") if name in columns), "given")
    if rule != "given":
        return rule, choose_by(rule, columns), []
    message = (
        f"Without cross-validation nothing can choose a {method.kind} model, so this is the most "
        "flexible one on the grid."
    )
    return rule, last, [Note("unselected", message)]


def _edge_notes(method: Method, prepared: PreparedMethod, path: Path, position: int) -> list[Note]:
    is_inside = 0 < position < len(path.knobs) - 1
    if method.knob is None or is_inside or prepared.is_limit(path, position):
        return []
    larger = (position == 0) == method.knob.large_is_simple
    message = (
        f"The {method.kind} model was chosen at the edge of its grid, {method.knob.symbol} = "
        f"{path.knobs[position]:.4g}. A grid with {'larger' if larger else 'smaller'} values "
        "may hold a better one."
    )
    return [Note("edge", message)]
