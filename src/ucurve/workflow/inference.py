"""Intervals, diagnostics and tests for a fitted model."""

import math
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import Encoded
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError, InputError, check_choice, check_level
from ucurve.models.inference import Inference, SumsOfSquares
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats
from ucurve.report.phrases import why_untested


def statistics(fit: Fit) -> dict[str, float]:
    if not (found := fit.model.statistics()):
        raise AbsentError(f"This model has no standard errors or tests: {why_untested(fit)}.")
    return found


def coefficients(fit: Fit, level: float) -> pl.DataFrame:
    return with_tests(fit)[0].coefficients(fit.design, level)


def tested(fit: Fit) -> tuple[LinearModel, SumsOfSquares]:
    """A least-squares model and its inference, if that is valid."""
    model, inference = with_tests(fit)
    if not isinstance(inference, SumsOfSquares):
        noun = fit.design.response.noun
        raise AbsentError(f"That is for least squares, and this model is of {noun}.")
    return model, inference


def with_tests(fit: Fit) -> tuple[LinearModel, Inference]:
    statistics(fit)
    assert isinstance(fit.model, LinearModel)
    assert fit.model.inference is not None
    return fit.model, fit.model.inference


def intervals(fit: Fit, rows: Encoded, level: float, kind: str, weights: Any) -> pl.DataFrame:
    level = check_level(level)
    check_choice("kind of interval", kind, ("prediction", "confidence"))
    if kind == "prediction":
        return _prediction_intervals(fit, rows, level, _weights(weights, len(rows.X)))
    if (columns := fit.model.confidence(rows.X, fit.design, rows.offset, level)) is None:
        why = "it has several logits" if fit.model.statistics() else why_untested(fit)
        raise AbsentError(
            f"This model has no confidence interval: {why}.",
            hint="model.bootstrap(at=rows) gives a band.",
        )
    return pl.DataFrame(columns).fill_nan(None)


def _prediction_intervals(fit: Fit, rows: Encoded, level: float, w: Floats) -> pl.DataFrame:
    """Normal theory's for least squares, and else from the held-out residuals."""
    model, design = fit.model, fit.design
    predicted = model.predict(rows.X, design, rows.offset)

    def residual() -> Floats:
        if not isinstance(model, LinearModel) or not isinstance(model.inference, SumsOfSquares):
            return _conformal(fit, level) / np.sqrt(w)
        band = model.band(rows.X, design)
        assert band is not None
        noise = model.inference.sigma / np.sqrt(w)
        return np.asarray(stdtrit(band[1], (1 + level) / 2) * np.hypot(band[0], noise))

    low, high = design.response.prediction_interval(predicted, residual)
    return pl.DataFrame({"prediction": predicted, "low": low, "high": high}).fill_nan(None)


def _conformal(fit: Fit, level: float) -> float:
    """The held-out residual of rank ⌈(n + 1)·level⌉."""
    if fit.evidence is None or (residuals := fit.evidence.residuals) is None:
        raise AbsentError(
            "This model's intervals come from held-out rows, and it has none.",
            hint="Fit it with cross-validation, giving any knob of your own as its grid.",
        )
    if (rank := math.ceil((len(residuals) + 1) * level - 1e-9)) > len(residuals):
        raise InputError(
            f"A {100 * level:g}% interval needs {math.ceil(level / (1 - level) - 1e-9):,} held-out "
            "rows, "
            f"and this model has {len(residuals):,}.",
            hint="Use a level of "
            f"{math.floor(1000 * len(residuals) / (len(residuals) + 1)) / 1000} or less.",
        )
    return float(residuals[max(rank, 1) - 1])


def _weights(given: Any, rows: int) -> Floats:
    try:
        w = np.broadcast_to(np.asarray(given, dtype=np.float64), rows)
    except (TypeError, ValueError):
        raise InputError("weights must be a number, or one for each new row.") from None
    if not (np.isfinite(w) & (w > 0)).all():
        raise InputError("The weights of new rows must be positive.")
    return w


def diagnostics(fit: Fit, sample: Sample) -> pl.DataFrame:
    model, inference = tested(fit)
    fitted, w = model.predict(sample.X, fit.design, sample.offset), sample.w * sample.mean_weight
    leverage = np.minimum(w * model.spread(sample.X, fit.design, inference.hat) ** 2, 1)
    table = {
        "row": sample.table_rows,
        "fitted": fitted,
        "residual": sample.y - fitted,
        "leverage": leverage,
        **inference.influence(np.sqrt(w) * (sample.y - fitted), leverage),
    }
    return pl.DataFrame(table).fill_nan(None)
