"""Intervals about predictions: for a new observation, or for the mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from ucurve.assess.records import Fit
from ucurve.assess.smearing import Smearing
from ucurve.data.encoding.features import Encoded
from ucurve.errors import AbsentError, InputError, Note, check_choice, check_level
from ucurve.models.inference import SumsOfSquares
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats
from ucurve.report.phrases import why_untested
from ucurve.responses.spread import conformal


@dataclass(frozen=True)
class Ranges:
    """Intervals of one ``level`` and ``kind``. With ``smearing`` they are in the original units."""

    fit: Fit
    level: float
    kind: str
    smearing: Smearing | None = None

    def __post_init__(self) -> None:
        check_level(self.level)
        check_choice("kind of interval", self.kind, ("prediction", "adaptive", "confidence"))

    def of(self, rows: Encoded, weights: Any = 1) -> pl.DataFrame:
        if self.kind == "confidence":
            columns = self._for_the_mean(rows)
        else:
            columns = self._for_an_observation(rows, _weights(weights, len(rows.X)))
        if (back := self.smearing) is not None:
            end = back.mean if self.kind == "confidence" else back.quantile
            low, high = np.sort([end(columns["low"]), end(columns["high"])], axis=0)
            columns = {"prediction": back.mean(columns["prediction"]), "low": low, "high": high}
        return pl.DataFrame(columns).fill_nan(None)

    def doubts(self) -> list[Note]:
        spread = self.fit.evidence and self.fit.evidence.spread
        if self.kind == "confidence" or self._is_adaptive or not spread or spread.growth == 1:
            return []
        wide, narrow = ("highest", "lowest") if spread.growth > 1 else ("lowest", "highest")
        message = (
            f"The errors of the {wide} third of predictions are "
            f"{max(spread.growth, 1 / spread.growth):.1f} times those of the {narrow}, so these "
            'intervals are too narrow for some rows and too wide for others. kind="adaptive" lets '
            "their spread follow the prediction."
        )
        return [Note("uneven-spread", message)]

    @property
    def _is_adaptive(self) -> bool:
        return self.kind == "adaptive" or not self.fit.design.response.is_least_squares

    def _for_the_mean(self, rows: Encoded) -> dict[str, Floats]:
        fit = self.fit
        if (columns := fit.model.confidence(rows.X, fit.design, rows.offset, self.level)) is None:
            why = "it has several logits" if fit.model.statistics() else why_untested(fit)
            raise AbsentError(
                f"This model has no confidence interval: {why}.",
                hint="model.bootstrap(at=rows) gives a band.",
            )
        return columns

    def _for_an_observation(self, rows: Encoded, w: Floats) -> dict[str, Floats]:
        fit, response = self.fit, self.fit.design.response
        predicted = fit.model.predict(rows.X, fit.design, rows.offset)
        low, high = response.prediction_interval(
            predicted, lambda: self._margin(rows, predicted, w)
        )
        if self._is_adaptive:
            low, high = response.within_support(low), response.within_support(high)
        return {"prediction": predicted, "low": low, "high": high}

    def _margin(self, rows: Encoded, predicted: Floats, w: Floats) -> Floats:
        """The largest Pearson residual: normal theory's for least squares, or a held-out one."""
        model, evidence = self.fit.model, self.fit.evidence
        inference = model.inference if isinstance(model, LinearModel) else None
        if isinstance(inference, SumsOfSquares) and not self._is_adaptive:
            assert isinstance(model, LinearModel)
            band = model.band(rows.X, self.fit.design)
            assert band is not None
            noise = inference.sigma / np.sqrt(w)
            return np.asarray(stdtrit(band[1], (1 + self.level) / 2) * np.hypot(band[0], noise))
        if evidence is None or evidence.residuals is None:
            raise AbsentError(
                "This model's intervals come from held-out rows, and it has none.",
                hint="Fit it with cross-validation, giving any knob of your own as its grid.",
            )
        if not self._is_adaptive:
            return np.asarray(conformal(evidence.residuals, self.level) / np.sqrt(w))
        if (spread := evidence.spread) is None:
            raise AbsentError("This model's file does not hold its spread.", hint="Fit it again.")
        return np.asarray(conformal(spread.scores, self.level) * spread.at(predicted) / np.sqrt(w))


def _weights(given: Any, rows: int) -> Floats:
    try:
        w = np.broadcast_to(np.asarray(given, dtype=np.float64), rows)
    except (TypeError, ValueError):
        raise InputError("weights must be a number, or one for each new row.") from None
    if not (np.isfinite(w) & (w > 0)).all():
        raise InputError("The weights of new rows must be positive.")
    return w
