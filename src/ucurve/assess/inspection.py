"""What a report needs of the rows themselves: held-out residuals, importance, rugs and a hash."""

from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np

from ucurve.assess.crossval import Study
from ucurve.assess.held_out import HeldOut
from ucurve.assess.plan import Plan, Scheme, make_plan
from ucurve.assess.records import Fit
from ucurve.assess.splits import Split
from ucurve.data.sample import Sample
from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import parallel_map

_ROWS, _MOST_SPLITS, _MOST_FEATURES = 2_000, 10, 40
_POINTS, _WORST, _RUG = 1_200, 10, 80


@dataclass(frozen=True)
class Residuals:
    """Rows of the caller's table, from 0, with their held-out predictions and residuals."""

    row: Ints
    y: Floats
    predicted: Floats
    residuals: Floats


@dataclass(frozen=True)
class Inspection:
    """``importance`` is the rise in held-out loss when a predictor is shuffled, largest first."""

    importance: dict[str, float]
    some: Residuals | None
    worst: Residuals | None
    rugs: Floats
    digest: str

    @classmethod
    def without_rows(cls, fit: Fit) -> "Inspection":
        rugs = np.empty((0, len(fit.design.features)))
        return cls({}, None, None, rugs, "not known: a model file does not hold them")


def inspect(
    fit: Fit, sample: Sample, plan: Plan, loss: Loss, held_out: HeldOut | None
) -> Inspection:
    rng, digest = np.random.default_rng(0), sha256()
    for part in (sample.X, sample.y, sample.w, *([] if sample.offset is None else [sample.offset])):
        digest.update(part.tobytes() if not part.size else part.data)
    hashed = digest.hexdigest()
    if len(sample.y) < len(sample):
        hashed += f" (of {len(sample.y):,} of them)"
    rugs = sample.X[rng.permutation(len(sample.y))[:_RUG]]
    if plan.validation.scheme == "none":
        return Inspection({}, None, None, rugs, hashed)
    importance, refitted = _importance(fit, sample, plan, loss)
    rows = held_out or refitted
    some, worst = (None, None) if rows is None else _residuals(sample, rows.once(), rng)
    return Inspection(importance, some, worst, rugs, hashed)


def _residuals(
    sample: Sample, rows: HeldOut, rng: np.random.Generator
) -> tuple[Residuals, Residuals] | tuple[None, None]:
    """Some rows to plot, and those that add most to the deviance."""
    y, w, predicted = sample.y[rows.index], sample.w[rows.index], rows.predicted
    if (residuals := sample.response.residuals(y, w, predicted)) is None:
        return None, None
    worst = np.argsort(-w * sample.response.loss().of(y, predicted[:, None])[:, 0])[:_WORST]
    shown, numbers = (
        np.union1d(worst, rng.permutation(len(y))[:_POINTS]),
        sample.row_numbers[rows.index],
    )
    return (
        Residuals(numbers[shown], y[shown], predicted[shown], residuals[shown]),
        Residuals(numbers[worst], y[worst], predicted[worst], residuals[worst]),
    )


def _importance(
    fit: Fit, sample: Sample, plan: Plan, loss: Loss
) -> tuple[dict[str, float], HeldOut | None]:
    """Refit on a few folds at the model's knob, and shuffle each predictor in their test rows."""
    if plan.validation.scheme == "loo":
        plan = make_plan(sample, Scheme(groups=plan.groups), nest=False)
    prepared = fit.method.for_resamples().prepare(
        Study.of(sample, replace(plan, nested=()), loss, "min").space
    )
    splits = plan.splits[: int(np.clip(_ROWS // len(plan.splits[0].test), 1, _MOST_SPLITS))]
    features = _worth_shuffling(fit, sample)
    if sample.stream:  # A refit may take a pass, and one row in so many hardly moves the model.
        splits = [Split(plan.everything, plan.everything)]

    def score(split: Split) -> tuple[Floats, Ints, Floats]:
        rng = np.random.default_rng(0)
        knobs = np.array([fit.point["knob"]])
        model = fit.model if sample.stream else prepared.fit(split.train, knobs).model(0)
        index = rng.permutation(split.test.at_hand)[:_ROWS]
        X = np.tile(sample.X[index], (1 + len(features), 1, 1))
        for k, j in enumerate(features, start=1):
            X[k, :, j] = sample.X[rng.choice(len(sample.y), len(index)), j]
        offset = sample.offset_of(np.tile(index, len(X)))
        predicted = model.predict(np.concatenate(X), sample.design, offset)
        losses = loss.of(np.tile(sample.y[index], len(X)), predicted[:, None]).reshape(len(X), -1)
        return losses @ sample.w[index], index, predicted[: len(index)]

    try:
        totals, indices, predicted = zip(*parallel_map(score, splits), strict=True)
    except InputError:  # A knob that was set later may be too large for a fold.
        return {}, None
    index = np.concatenate(indices)
    base, *shuffled = np.sum(totals, axis=0) / sample.w[index].sum()
    rises = {
        sample.features[j].name: float(each - base)
        for j, each in zip(features, shuffled, strict=True)
    }
    held_out = None if sample.stream else HeldOut(index, np.concatenate(predicted))
    return dict(sorted(rises.items(), key=lambda item: -item[1])), held_out


def _worth_shuffling(fit: Fit, sample: Sample) -> list[int]:
    """All features, or of very many, the used ones that go most with the target."""
    if len(sample.features) <= _MOST_FEATURES:
        return list(range(len(sample.features)))
    X, y = np.nan_to_num(sample.X[:_ROWS]), sample.y[:_ROWS]
    X = X - X.mean(axis=0)
    strength = np.abs((y - y.mean()) @ X) / (
        np.linalg.norm(X, axis=0) * np.linalg.norm(y - y.mean()) + 1e-300
    )
    used = set(fit.model.uses(fit.design))
    strength += [feature.name in used for feature in sample.features]
    return list(np.argsort(-strength)[:_MOST_FEATURES].tolist())
