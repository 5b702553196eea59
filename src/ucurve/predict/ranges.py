"""Intervals about predictions: for a new observation, or for the mean."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri, stdtrit

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import Encoded
from ucurve.data.formula.evaluate import evaluate
from ucurve.data.reading import values
from ucurve.data.reading.table import Table
from ucurve.errors import AbsentError, InputError, Note, check_choice, check_level, warn
from ucurve.models.linear import least_squares_of
from ucurve.numerics.arrays import Floats
from ucurve.predict.new_rows import NewRows, encoded
from ucurve.report.phrases import why_untested
from ucurve.responses.distribution import Distribution
from ucurve.responses.negative_binomial import NegativeBinomial
from ucurve.responses.quantile import Quantile
from ucurve.summaries.noise import conformal, pearson_slope, unknown
from ucurve.summaries.smearing import Smearing

KINDS = ("prediction", "adaptive", "constant", "confidence")


@dataclass(frozen=True)
class Ranges:
    """Intervals of one ``level`` and ``kind``. With ``smearing`` they are in the original units.

    ``weights`` stand in for the new rows' own: a column's name, one number, or one for each row.
    """

    fit: Fit
    level: float
    kind: str
    smearing: Smearing | None = None
    weights: Any = None

    def __post_init__(self) -> None:
        check_level(self.level)
        check_choice("kind of interval", self.kind, KINDS)

    def batches(self, new: NewRows) -> Iterator[tuple[Table, pl.DataFrame]]:
        noise = self.fit.noise
        if noise and noise.spread and (self._is_adaptive or (self.smearing and noise.is_uneven)):
            new = replace(new, noise=noise.spread.scale)
        for k, (table, rows) in enumerate(encoded(self.fit, new)):
            if self.kind == "confidence":
                columns = self._for_the_mean(rows)
            else:
                w, notes = self._weights(table)
                columns = self._for_an_observation(rows, w)
                warn([] if k else notes)
            yield table, pl.DataFrame(self._in_units(columns, rows.X)).fill_nan(None)

    def _in_units(self, columns: dict[str, Floats], X: Floats) -> dict[str, Floats]:
        design, ends = self.fit.design, ("prediction", "low", "high")
        columns |= {name: design.response.floored(columns[name]) for name in ends}
        if (back := self.smearing) is None:
            return columns
        means = [back.mean(columns[name], X, design) for name in ends]
        quantiles = [back.quantile(columns[name]) for name in ends[1:]]
        low, high = np.sort(means[1:] if self.kind == "confidence" else quantiles, axis=0)
        return {"prediction": means[0], "low": low, "high": high}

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
        fit, response, noise = self.fit, self.fit.design.response, self.fit.noise
        if isinstance(response, Quantile):
            raise AbsentError(
                "A quantile is one end of a range.", hint="Fit one model for each end."
            )
        if not isinstance(response, Distribution):
            raise AbsentError(
                "A class has no prediction interval; its probabilities say how sure the model is.",
                hint='For two classes, plain logistic regression has kind="confidence".',
            )
        predicted = fit.model.predict(rows.X, fit.design, rows.offset)
        if isinstance(response, NegativeBinomial) and self.kind == "prediction":
            doubts = noise.doubts if noise else None
            doubt = 0 * predicted if doubts is None else unknown(rows.X, fit.design) @ doubts
            low, high = response.range(predicted, self.level, doubt)
            return {"prediction": predicted, "low": low, "high": high}
        margin = self._normal_margin(rows, w)
        if margin is None:
            predicted = response.floored(predicted)
            margin = self._conformal_margin(rows, predicted) / np.sqrt(w)
        if noise is not None and noise.doubts is not None:
            doubt = np.sqrt(unknown(rows.X, fit.design) @ noise.doubts)
            extra = ndtri((1 + self.level) / 2) * doubt * pearson_slope(response, predicted)
            margin = np.hypot(margin, extra)
        low, high = response.prediction_interval(predicted, margin)
        if self._is_adaptive:
            low, high = response.within_support(low), response.within_support(high)
        return {"prediction": predicted, "low": low, "high": high}

    @property
    def _is_adaptive(self) -> bool:
        fit = self.fit
        if self.kind != "prediction":
            return self.kind == "adaptive"
        is_uneven = self._heeds_noise and fit.noise is not None and fit.noise.is_uneven
        return is_uneven or not fit.design.response.is_least_squares

    @property
    def _heeds_noise(self) -> bool:
        """Whether the data are to choose the kind of range."""
        is_classical = getattr(self.fit.method, "se", "") == "classical"
        is_measured = self.fit.noise is not None and self.fit.noise.weight is not None
        return self.kind == "prediction" and is_measured and not is_classical

    def _normal_margin(self, rows: Encoded, w: Floats) -> Floats | None:
        """The least-squares margin, unless noise is uneven or folds hold out groups or times."""
        if (tested := least_squares_of(self.fit.model)) is None:
            return None
        fit, (model, squares) = self.fit, tested
        robust, folds = squares.robust, fit.validation
        are_apart = folds.scheme == "time" or (folds.grouped and folds.scheme != "none")
        if self._is_adaptive or (are_apart and self._heeds_noise):
            return None
        band = model.band(rows.X, fit.design)
        assert band is not None
        noise, level = squares.sigma / np.sqrt(w), (1 + self.level) / 2
        spare = squares.df_residual if robust and robust.se == "hc3" else band[1]
        return np.asarray(stdtrit(spare, level) * np.hypot(band[0], noise))

    def _conformal_margin(self, rows: Encoded, predicted: Floats) -> Floats:
        """The largest Pearson residual, by the ranks of the held-out ones."""
        if (noise := self.fit.noise) is None:
            raise AbsentError(
                "This model's intervals come from held-out rows, and it has none.",
                hint="Fit it with cross-validation, giving any knob of your own as its grid.",
            )
        if not self._is_adaptive:
            return np.full(len(predicted), conformal(noise.sizes, self.level))
        if noise.spread is None:
            raise AbsentError("This model's file does not hold its spread.", hint="Fit it again.")
        scales = noise.spread.scale.at(predicted, rows.X, self.fit.design)
        return conformal(noise.spread.scores, self.level) * scales

    def _weights(self, table: Table) -> tuple[Floats, list[Note]]:
        """The given weights; or else the rows' own weights or trials; or training's mean."""
        usual, given, notes = self.fit.noise and self.fit.noise.weight, self.weights, []
        if isinstance(given, str):
            given = table.numbers(table.resolve(given, "to use as the weights"))
        elif given is None and usual is None:
            given = 1
        elif given is None and (given := self._own_weights(table)) is None:
            given = usual
            message = (
                f"The rows lack their weights or trials, so each has training's mean, {usual:.4g}."
            )
            notes = [Note("no-weights", message)] * (usual != 1)
        try:
            w = np.broadcast_to(np.asarray(given, dtype=np.float64), table.height)
        except (TypeError, ValueError):
            raise InputError("weights must be a number, or one for each new row.") from None
        if self.weights is None:  # A row that is yet to be seen may have none.
            w = np.where(w > 0, w, usual or 1)
        if not (np.isfinite(w) & (w > 0)).all():
            raise InputError("The weights of new rows must be positive.")
        return w, notes

    def _own_weights(self, table: Table) -> Floats | None:
        recipe, w = self.fit.recipe, np.ones(table.height)
        left = recipe.left_side
        sides = left.args if left is not None and left.is_call("cbind") else ()
        needed = [name for side in sides for name in side.columns]
        if not (needed := [*needed, recipe.weights] if recipe.weights else needed):
            return None
        try:
            table.provide(needed)
        except InputError:
            return None
        if sides:
            w = w * sum(values.numbers(evaluate(side, table)) for side in sides)
        return w * table.numbers(recipe.weights) if recipe.weights else w
