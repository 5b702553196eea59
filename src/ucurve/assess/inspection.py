"""What a report needs of the rows themselves: held-out residuals, importance, rugs and a hash."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from ucurve.assess.held_out import HeldOut
from ucurve.assess.importance import importance
from ucurve.assess.plan import Plan
from ucurve.assess.records import Fit
from ucurve.data.sample import Sample
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import Loss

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
        rises = fit.importance if fit.importance and fit.validation.scheme != "none" else {}
        return cls(rises, None, None, rugs, "not known: a model file does not hold them")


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
    rises, rows = fit.importance, held_out
    if rises is None or (rows is None and not sample.stream):
        found, refitted = importance(fit, sample, plan, loss)
        rises, rows = rises or found, held_out or refitted
    some, worst = (None, None) if rows is None else _residuals(sample, rows.once(), rng)
    return Inspection(rises, some, worst, rugs, hashed)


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
