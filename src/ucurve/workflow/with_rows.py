"""A fit and its training rows, and the summaries of them that are made when first wanted."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ucurve.assess.drift import Profile
from ucurve.assess.held_out import HeldOut
from ucurve.assess.importance import importance
from ucurve.assess.inspection import Inspection, inspect
from ucurve.assess.noise import Noise
from ucurve.assess.records import Fit
from ucurve.assess.smearing import Smearing
from ucurve.assess.tune import fresh_held_out
from ucurve.assess.unevenness import axis_values
from ucurve.data.reading.sources import Data
from ucurve.errors import AbsentError, InputError, Note
from ucurve.explain.drivers import outline
from ucurve.explain.effects import averages, needing_rows
from ucurve.export.rating import check_rated, rating
from ucurve.numerics.threads import threads
from ucurve.report import tables
from ucurve.workflow.inputs import read_again, warn
from ucurve.workflow.source import Source


class FitWithRows:
    """A loaded model has no ``source``, and only the summaries that were saved with it."""

    def __init__(self, fit: Fit, source: Source | None = None) -> None:
        self._fit = fit
        self._source = source

    @property
    def _inputs(self) -> tuple[Path, ...]:
        return self._source.inputs if self._source else ()

    def _complete(self) -> Fit:
        """With all that needs the rows, as it must be before it is parted from them."""
        self._portable()
        self._profiled()
        self._smeared()
        with suppress(AbsentError):
            self._rated()
        fit = self._outlined()
        return replace(fit, rating=fit.rating and fit.rating.for_saving())

    def _portable(self) -> Fit:
        """With what predictions, ranges and effects need of the rows."""
        self._evaluated()
        self._with_noise()
        return self._averaged()

    def _outlined(self) -> Fit:
        if self._fit.outline is None and (source := self._intact()):
            self._evaluated()
            self._averaged()
            self._smeared()
            fit, ranks = self._ranked(), tables.importance(self._fit)
            shares = {} if ranks is None else dict(ranks["variable", "share"].iter_rows())
            with threads(None):
                found = outline(fit, shares, source.sample, source.table, self._held_out())
            self._fit = replace(self._fit, outline=found)
        return self._fit

    def _averaged(self) -> Fit:
        fit = self._fit
        if fit.averages is not None or not needing_rows(fit.model, fit.design):
            return fit
        if self._source is not None:
            source = self._source_with(None)
            self._fit = replace(fit, averages=averages(fit.model, source.sample, source.table))
        elif any(len(term.factors) > 1 for term in fit.design.terms):
            message = "This model's file gives each term apart, which can mislead. Fit it again."
            warn([Note("terms-apart", message)])
        return self._fit

    def _ranked(self) -> Fit:
        fit = self._fit
        # A tree has an importance of its own.
        if (
            tables.importance(fit) is None
            and (source := self._intact())
            and source.plan
            and source.loss
        ):
            with threads(None):
                rises = importance(fit, source.sample, source.plan, source.loss)
            self._fit = replace(fit, importance=rises)
        return self._fit

    def _profiled(self) -> Fit:
        if self._fit.profile is None and (source := self._intact()):
            with threads(None):
                self._fit = replace(self._fit, profile=Profile.of(self._fit.model, source.sample))
        return self._fit

    def _smeared(self) -> Fit:
        """From the held-out residuals, or without any, from the model's own."""
        fit = self._fit
        if fit.smearing is not None or not fit.design.response.is_least_squares:
            return fit
        target = fit.recipe.parse().response
        if target is None or target.op == "column" or (source := self._intact()) is None:
            return fit
        rows, noise = self._predicted(source), self._with_noise().noise
        residuals = source.sample.y[rows.index] - rows.predicted
        smearing = Smearing.of(target, residuals)
        if smearing and noise and noise.is_uneven and noise.spread:
            feature = noise.spread.scale.feature
            x = axis_values(feature, rows.predicted, source.sample.X[rows.index], fit.design)
            smearing = smearing.along(residuals, x, feature)
        self._fit = replace(self._fit, smearing=smearing)
        return self._fit

    def _rated(self) -> Fit:
        fit = self._fit
        if fit.rating is None and (source := self._intact()):
            found = rating(check_rated(fit.model, fit.method.label), source.sample, source.table)
            self._fit = replace(fit, rating=found)
        return self._fit

    def _evaluated(self) -> Fit:
        fit = self._fit
        if fit.classes and fit.evidence is None and self._source and (rows := self._held_out()):
            self._fit = replace(fit, evidence=rows.evidence(self._source.sample))
        return self._fit

    def _with_noise(self) -> Fit:
        """From the held-out residuals; or without any, from those of a model that has tests."""
        fit = self._fit
        if fit.noise is not None or fit.classes or (source := self._intact()) is None:
            return fit
        if self._held_out() is not None or fit.model.statistics():
            groups = source.plan.groups if source.plan else None
            with threads(None):
                noise = Noise.of(fit.model, source.sample, self._predicted(source).once(), groups)
            self._fit = replace(fit, noise=noise)
        return self._fit

    def _predicted(self, source: Source) -> HeldOut:
        """The held-out predictions, or without any, the model's own."""
        if (rows := self._held_out()) is not None:
            return rows
        sample = source.sample
        fitted = self._fit.model.predict(sample.X, sample.design, sample.offset)
        return HeldOut(np.arange(len(fitted)), fitted)

    def _held_out(self) -> HeldOut | None:
        """A model from ``at`` is cross-validated only once that is needed."""
        if self._source is None or self._fit.validation.scheme == "none":
            return None
        if self._source.held_out is None and self._source.plan and self._source.loss:
            sample = self._source_with(None).sample
            with threads(None):
                found = fresh_held_out(self._fit, sample, self._source.plan, self._source.loss)
            self._source = replace(self._source, held_out=found)
        return self._source.held_out

    def _inspected(self) -> Inspection:
        if self._source is None:
            return Inspection()
        source = self._source_with(None)
        times = source.plan.times if source.plan else None
        return inspect(self._fit, source.sample, source.table, self._held_out(), times)

    def _intact(self) -> Source | None:
        """The rows, unless they are the caller's own array and that has since changed."""
        source = self._source
        return source if source and source.sample.fingerprint() == self._fit.fingerprint else None

    def _source_with(self, data: Data, *, in_memory: bool = False) -> Source:
        fit, source = self._fit, self._source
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
            raise InputError(
                "A model file does not hold its training rows.", hint="Give them as data=."
            )
        if source.sample.fingerprint() != fit.fingerprint:
            raise InputError(
                "These are not the rows that the model was fitted on, or they have changed since.",
                hint="Give the same table, in the same order and with the same weights, as data=.",
            )
        return source
