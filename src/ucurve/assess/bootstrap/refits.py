"""Replicates of a model: everything that chose it is done again on each resample."""

from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from ucurve.assess.bootstrap.resampling import Resampler
from ucurve.assess.records import Fit
from ucurve.assess.splits.plan import FOLDS, Scheme, make_plan
from ucurve.assess.tuning.crossval import CrossValidation, Study
from ucurve.assess.tuning.scores import curve_columns
from ucurve.assess.tuning.selection import choose_by
from ucurve.data.encoding.features import Encoded
from ucurve.data.sample import Sample
from ucurve.engines.path import Selection
from ucurve.errors import InputError
from ucurve.methods.base import Tunable
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints, frozen
from ucurve.numerics.losses import Loss


@dataclass
class Refits:
    """Some replicates' values, and each row's total loss and count in those that left it out."""

    values: Floats
    out_loss: Floats
    out_count: Floats
    used: list[tuple[str, ...]] = field(default_factory=list)
    why: str = ""


class Refitter:
    """A replicate's values are any coefficients that all share, and then its fit ``at`` rows."""

    def __init__(
        self, fit: Fit, sample: Sample, loss: Loss, at: Encoded, groups: Ints | None
    ) -> None:
        self.fit, self.sample, self.loss, self.at, self.groups = fit, sample, loss, at, groups
        self.method = fit.method.for_resamples()
        if fit.select == "given" and isinstance(fit.method, Tunable) and len(fit.curve) > 1:
            self.method = fit.method.fixed_at(fit.point["knob"])
        self.has_coefficients = fit.curve.coefficients is not None
        self.estimate = self.values(fit.model)

    def values(self, model: FittedModel) -> Floats:
        design = self.fit.design
        X, offset = self.at
        fitted = np.empty(0)
        if len(X):
            fitted = design.response.shown.of_interest(model.predict(X, design, offset))
        return np.append(model.estimates(design) if self.has_coefficients else [], fitted)

    def run(self, draws: list[tuple[Ints, Floats | None]], seeds: list[int]) -> Refits:
        """Refit on each set of rows, with its own targets if it has them."""
        sample, n = self.sample, len(self.sample)
        batch = Refits(np.full((len(draws), len(self.estimate)), np.nan), np.zeros(n), np.zeros(n))
        for b, ((index, y), seed) in enumerate(zip(draws, seeds, strict=True)):
            try:
                model, selection = self._refit(index, y, seed)
            except InputError as error:
                batch.why = error.message.rstrip(".")
                continue
            values = self.values(model)
            known = ~np.isnan(self.estimate)
            if values.shape != known.shape or np.isnan(values[known]).any():
                batch.why = "a level or a class was not drawn, or columns became collinear"
                continue
            batch.values[b] = values
            batch.used.append(model.uses(sample.design) if selection is None else selection.terms)
            if len(out := np.flatnonzero(np.bincount(index, minlength=n) == 0)):
                predicted = model.predict(sample.X[out], sample.design, sample.offset_of(out))
                batch.out_loss[out] += self.loss.of(sample.y[out], predicted[:, None])[:, 0]
                batch.out_count[out] += 1
        return batch

    def _refit(
        self, index: Ints, y: Floats | None, seed: int
    ) -> tuple[FittedModel, Selection | None]:
        sample, rule = self.sample, self.fit.select
        drawn = sample.take(index) if y is None else replace(sample.take(index), y=frozen(y))
        strata = sample.response.strata(drawn.y)
        if strata is not None and len(np.unique(strata)) < prod(sample.response.shape):
            raise InputError("a class was not drawn")
        scheme = Scheme(None)
        if rule in ("min", "1se", "loocv"):
            # Copies of a row form a group, or a fold would test on rows that it trained on.
            origins = index if self.groups is None else self.groups[index]
            units = np.unique(origins, return_inverse=True)[1]
            folds = self.fit.validation.folds if self.fit.validation.scheme == "k-fold" else FOLDS
            scheme = Scheme(min(folds, int(units.max()) + 1), units, seed=seed)
            rule = "1se" if rule == "1se" else "min"
        study = Study.of(drawn, make_plan(drawn, scheme, nest=False), self.loss, rule)
        prepared = self.method.prepare(study.space)
        path = prepared.fit(study.plan.everything, self.method.knobs(prepared))
        if rule == "given" or len(path.knobs) == 1:
            position = len(path.knobs) - 1
        elif study.plan.rounds:
            scores = CrossValidation(study, prepared, path.knobs, nest=False).run()
            position = choose_by(rule, curve_columns([scores.score(study.plan.splits)]))
        else:
            position = choose_by(rule, prepared.criteria(path))
        return path.model(position), path.selection(position)


class ResidualDraws:
    """New targets on the same rows: the fit, plus resampled residuals of the right size."""

    def __init__(self, fit: Fit, sample: Sample, resampler: Resampler) -> None:
        if not sample.response.is_least_squares:
            raise InputError(
                f"{sample.response.noun.capitalize()} have no residuals to resample.",
                hint="Resample their rows, which is the default.",
            )
        if fit.point["df"] >= len(sample):
            raise InputError(
                "The model fits every row exactly, so it has no residuals to resample."
            )
        self.fitted = fit.model.predict(sample.X, sample.design, sample.offset)
        self.root_w = np.sqrt(sample.w)
        residuals = (sample.y - self.fitted) * self.root_w
        self.residuals = (residuals - residuals.mean()) / np.sqrt(1 - fit.point["df"] / len(sample))
        self.resampler = resampler

    def draw(self, rng: np.random.Generator) -> Floats:
        return np.asarray(self.fitted + self.residuals[self.resampler.draw(rng)] / self.root_w)


def prediction_errors(
    fit: Fit, sample: Sample, loss: Loss, out_loss: Floats, out_count: Floats
) -> dict[str, float]:
    """The apparent, out-of-bag, .632 and .632+ errors (Efron and Tibshirani, 1997)."""
    if not (seen := out_count > 0).any():
        return {}
    fitted, y, w = fit.model.predict(sample.X, sample.design, sample.offset), sample.y, sample.w
    apparent = float(w @ loss.of(y, fitted[:, None])[:, 0] / w.sum())
    out = float(np.average(out_loss[seen] / out_count[seen], weights=w[seen]))
    # With no information, any target meets any prediction.
    few = np.random.default_rng(0).permutation(len(y))[:1000]
    pairs = loss.of(y[few], np.broadcast_to(fitted[few], (len(few), *fitted[few].shape)))
    chance = float(w[few] @ pairs @ w[few] / w[few].sum() ** 2)
    capped, plain = min(out, chance), 0.368 * apparent + 0.632 * out
    overfit = (capped - apparent) / (chance - apparent) if capped > apparent else 0.0
    more = (capped - apparent) * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
    return {"apparent": apparent, "out_of_bag": out, ".632": plain, ".632+": plain + more}
