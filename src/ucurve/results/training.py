"""A fit and its training rows, and the summaries of them that are made when first wanted."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ucurve.assess.records import Fit
from ucurve.assess.splits.plan import Scheme, make_plan
from ucurve.assess.tuning.tune import fresh_held_out
from ucurve.data.encoding.design import Design
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError, InputError, Note, warn
from ucurve.explain.bands import curves_with_bands
from ucurve.explain.drivers import outline
from ucurve.explain.effects import averages, needing_rows
from ucurve.explain.importance import importance
from ucurve.explain.inspection import Inspection, inspect
from ucurve.methods.pairwise import Pairwise
from ucurve.numerics.threads import threads
from ucurve.options import Data
from ucurve.report import tables
from ucurve.responses.distribution import Distribution
from ucurve.responses.negative_binomial import NegativeBinomial
from ucurve.results.source import Source, read_again
from ucurve.summaries.drift import Profile
from ucurve.summaries.held_out import HeldOut
from ucurve.summaries.noise import Noise
from ucurve.summaries.smearing import Smearing
from ucurve.summaries.unevenness import axis_values
from ucurve.tariffs.rating import check_rated, rating


class Training:
    """A fit and its ``source``. A loaded model has none, and only its saved summaries."""

    def __init__(self, fit: Fit, source: Source | None = None) -> None:
        self.fit = fit
        self.source = source

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.source.inputs if self.source else ()

    def complete(self) -> Fit:
        """The fit with every summary of the rows, ready to be parted from them."""
        self.portable()
        self.profiled()
        self.smeared()
        self.rated_if_able()
        fit = self.outlined()
        return replace(fit, rating=fit.rating and fit.rating.for_saving())

    def portable(self) -> Fit:
        """The fit with what predictions, ranges and effects need of the rows."""
        self.evaluated()
        self.with_noise()
        return self.averaged()

    def outlined(self) -> Fit:
        if self.fit.outline is None and (source := self.intact()):
            self.evaluated()
            self.with_bands()
            self.smeared()
            fit, ranks = self.ranked(), tables.importance(self.fit)
            shares = {} if ranks is None else dict(ranks["variable", "share"].iter_rows())
            with threads(None):
                overview = outline(fit, shares, source.sample, source.table, self.held_out())
            self.fit = replace(self.fit, outline=overview)
        return self.fit

    def averaged(self) -> Fit:
        fit = self.fit
        if fit.averages is not None or not needing_rows(fit.model, fit.design):
            return fit
        if self.source is not None:
            source = self.source_with(None)
            self.fit = replace(fit, averages=averages(fit.model, source.sample, source.table))
        elif any(len(term.factors) > 1 for term in fit.design.terms):
            message = "This model's file gives each term apart, which can mislead. Fit it again."
            warn([Note("terms-apart", message)])
        return self.fit

    def with_bands(self) -> Fit:
        """The fit with all that its effects need."""
        fit = self.averaged()
        lacks_bands = fit.bands is None and isinstance(fit.method, Pairwise)
        if lacks_bands and (source := self.intact()) and not source.sample.stream:
            with threads(None):
                self.fit = replace(fit, bands=curves_with_bands(fit, source.sample, source.plan))
        return self.fit

    def ranked(self) -> Fit:
        fit = self.fit
        is_ranked = tables.importance(fit) is not None  # A tree has an importance of its own.
        if not is_ranked and (source := self.intact()) and source.plan and source.loss:
            with threads(None):
                models = source.held_out.models if source.held_out else ()
                rises = importance(fit, source.sample, source.plan, source.loss, models)
            self.fit = replace(fit, importance=rises)
        return self.fit

    def profiled(self) -> Fit:
        if self.fit.profile is None and (source := self.intact()):
            with threads(None):
                self.fit = replace(self.fit, profile=Profile.of(self.fit.model, source.sample))
        return self.fit

    def smeared(self) -> Fit:
        """The fit with its smearing, from the held-out residuals or else the model's own."""
        fit = self.fit
        if fit.smearing is not None or not fit.design.response.is_least_squares:
            return fit
        target = fit.recipe.left_side
        if target is None or target.op == "column" or (source := self.intact()) is None:
            return fit
        rows, noise = self._predicted(source), self.with_noise().noise
        residuals = source.sample.y[rows.index] - rows.predicted
        smearing = Smearing.of(target, residuals)
        if smearing and noise and noise.is_uneven and noise.spread:
            feature = noise.spread.scale.feature
            x = axis_values(feature, rows.predicted, source.sample.X[rows.index], fit.design)
            smearing = smearing.along(residuals, x, feature)
        self.fit = replace(self.fit, smearing=smearing)
        return self.fit

    def rated(self) -> Fit:
        fit = self.fit
        if fit.rating is None and (source := self.intact()):
            rates = rating(check_rated(fit), source.sample, source.table)
            self.fit = replace(fit, rating=rates)
        return self.fit

    def rated_if_able(self) -> Fit:
        with suppress(AbsentError):
            self.rated()
        return self.fit

    def evaluated(self) -> Fit:
        fit = self.fit
        lacks_evidence = fit.evidence is None and fit.baseline_evidence
        if lacks_evidence and self.source and (rows := self.held_out()):
            self.fit = replace(fit, evidence=rows.evidence(self.source.sample))
        return self.fit

    def with_noise(self) -> Fit:
        """The fit with its noise, from held-out residuals or else those of a model with tests."""
        fit = self.fit
        lacks_noise = fit.noise is None and isinstance(fit.design.response, Distribution)
        if not lacks_noise or (source := self.intact()) is None:
            return fit
        if self.held_out() is not None or fit.model.statistics():
            groups = source.plan.groups if source.plan else None
            with threads(None):
                rows = self._predicted(source).once()
                noise = Noise.of(fit.model, source.sample, rows, groups)
            self.fit = replace(fit, noise=noise, design=_with_theta(fit, source.sample, rows))
        return self.fit

    def _predicted(self, source: Source) -> HeldOut:
        """The held-out predictions, or without any, the model's own."""
        if (rows := self.held_out()) is not None:
            return rows
        sample, loss = source.sample, source.sample.response.loss()
        if sample.design.absorbed:  # Its own residuals are far too small.
            plan = make_plan(sample, Scheme("holdout", test_share=0.1), nest=False)
            rows = fresh_held_out(self.fit, sample, plan, loss)
            assert rows is not None
            return rows
        fitted = self.fit.model.predict(sample.X, sample.design, sample.offset)
        return HeldOut(np.arange(len(fitted)), fitted)

    def held_out(self) -> HeldOut | None:
        """The held-out predictions. A model from ``at`` is cross-validated only when asked."""
        if self.source is None or self.fit.validation.scheme == "none":
            return None
        if self.source.held_out is None and self.source.plan and self.source.loss:
            if not self.fit.method.is_fitted:
                return None
            sample = self.source_with(None).sample
            with threads(None):
                rows = fresh_held_out(self.fit, sample, self.source.plan, self.source.loss)
            self.source = replace(self.source, held_out=rows)
        return self.source.held_out

    def inspected(self) -> Inspection:
        if self.source is None:
            return Inspection()
        source = self.source_with(None)
        times = source.plan.times if source.plan else None
        return inspect(self.fit, source.sample, source.table, self.held_out(), times)

    def intact(self) -> Source | None:
        """The rows, unless they are the caller's own array and that has since changed."""
        source = self.source
        return source if source and source.sample.fingerprint() == self.fit.fingerprint else None

    def source_with(self, data: Data, *, in_memory: bool = False) -> Source:
        fit, source = self.fit, self.source
        if source and source.sample.stream and (in_memory or data is not None):
            raise InputError(
                "That needs the model's rows in memory, and they were streamed.",
                hint="Fit it to some of them, with sample=N.",
            )
        partial = [note.code for note in fit.notes if note.code in ("streamed", "sampled")]
        if partial and source is None:
            raise InputError(
                f"The model's rows were {partial[0]}, and a model file does not hold them.",
                hint="Fit it again.",
            )
        if data is not None:
            table, sample = read_again(fit.recipe, fit.design, data)
            loss = None if fit.loss == "custom" else fit.design.response.loss(fit.loss)
            source = replace(source or Source(sample, loss, None), sample=sample, table=table)
        if source is None:
            raise InputError("A model file does not hold its training rows.", "Give them as data=.")
        if source.sample.fingerprint() != fit.fingerprint:
            raise InputError(
                "These are not the rows that the model was fitted on, or they have changed since.",
                hint="Give the same table, in the same order and with the same weights, as data=.",
            )
        return source


def _with_theta(fit: Fit, sample: Sample, rows: HeldOut) -> Design:
    """The design, with any θ: the model's own, or else that of its held-out rows."""
    if not isinstance(response := fit.design.response, NegativeBinomial):
        return fit.design
    if (theta := fit.model.statistics().get("theta")) is not None:
        return replace(fit.design, response=replace(response, theta=theta))
    counts = response.about(sample.y[rows.index], sample.w[rows.index], rows.predicted)
    return replace(fit.design, response=counts)
