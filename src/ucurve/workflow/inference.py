"""Intervals, diagnostics and tests for a fitted model."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import fdtrc, stdtrit

from ucurve.assess.records import Fit
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError, InputError, check_choice, check_level
from ucurve.methods.linear.inference import Inference
from ucurve.methods.linear.predictor import LinearPredictor
from ucurve.numerics.arrays import Floats, ratio
from ucurve.report.phrases import why_untested


def tested(fit: Fit) -> tuple[LinearPredictor, Inference]:
    """The model and its inference, if that is valid."""
    predictor = fit.predictor
    if not isinstance(predictor, LinearPredictor) or predictor.inference is None:
        raise AbsentError(f"This model has no standard errors or tests: {why_untested(fit)}.")
    return predictor, predictor.inference


def intervals(fit: Fit, X: Floats, level: float, kind: str, weights: Any) -> pl.DataFrame:
    level = check_level(level)
    check_choice("kind of interval", kind, ("prediction", "confidence"))
    predicted = fit.predictor.predict(X, fit.design)
    if (band := fit.predictor.band(X, fit.design)) is None:
        raise AbsentError(f"This model has no such interval: {why_untested(fit)}.")
    se, df = band
    spread = (
        se
        if kind == "confidence"
        else np.hypot(se, tested(fit)[1].sigma / np.sqrt(_weights(weights, len(X))))
    )
    margin = stdtrit(df, (1 + level) / 2) * spread
    table = {"prediction": predicted, "low": predicted - margin, "high": predicted + margin}
    return pl.DataFrame(table | {"se": se} if kind == "confidence" else table).fill_nan(None)


def _weights(given: Any, rows: int) -> Floats:
    try:
        w = np.broadcast_to(np.asarray(given, dtype=np.float64), rows)
    except (TypeError, ValueError):
        raise InputError("weights must be a number, or one for each new row.") from None
    if not (np.isfinite(w) & (w > 0)).all():
        raise InputError("The weights of new rows must be positive.")
    return w


def diagnostics(fit: Fit, sample: Sample) -> pl.DataFrame:
    predictor, inference = tested(fit)
    fitted, w = predictor.predict(sample.X, fit.design), sample.w * sample.mean_weight
    leverage = np.minimum(w * predictor.spread(sample.X, fit.design, inference.hat) ** 2, 1)
    table = {
        "row": np.flatnonzero(sample.kept),
        "fitted": fitted,
        "residual": sample.y - fitted,
        "leverage": leverage,
        **inference.influence(np.sqrt(w) * (sample.y - fitted), leverage),
    }
    return pl.DataFrame(table).fill_nan(None)


def anova(*models: tuple[Fit, Sample]) -> pl.DataFrame:
    """One row: the F test of the smaller model within the larger."""
    (small, rows), (large, same_rows) = sorted(models, key=lambda model: tested(model[0])[1].rank)
    if not np.array_equal([rows.y, rows.w], [same_rows.y, same_rows.w]):
        raise InputError(
            "The models were fitted to different rows, targets or weights.",
            hint="With --missing drop, each loses the rows with gaps in its own columns.",
        )
    reduced, full = tested(small)[1], tested(large)[1]
    if reduced.rank == full.rank or not _spans(large, same_rows, _any_fit(small, rows)):
        raise InputError(
            "Neither model is a special case of the other, so no F test applies.",
            hint="Compare their AIC, or their cross-validated errors.",
        )
    df = full.rank - reduced.rank
    f = float(ratio(max(reduced.rss - full.rss, 0) / df, full.sigma**2))
    row = {
        "rss_reduced": reduced.rss,
        "rss": full.rss,
        "df": df,
        "df_residual": full.df_residual,
        "f": f,
        "p": float(fdtrc(df, full.df_residual, f)),
    }
    return pl.DataFrame([row]).fill_nan(None)


def _orthonormal(fit: Fit, sample: Sample) -> Floats:
    """Columns that span the model's, and are orthonormal under the weights."""
    predictor, inference = tested(fit)
    X = predictor.own_design(fit.design).matrix(sample.X) - predictor.origin
    root_w = np.sqrt(sample.w * sample.mean_weight)
    return np.asarray((inference.hat[0] + X @ inference.hat[1:]) * root_w[:, None])


def _any_fit(fit: Fit, sample: Sample) -> Floats:
    """A vector in the model's span that lies in no smaller one, but for a fluke."""
    U = _orthonormal(fit, sample)
    return U @ np.random.default_rng(0).uniform(1, 2, U.shape[1])


def _spans(fit: Fit, sample: Sample, v: Floats) -> bool:
    U = _orthonormal(fit, sample)
    return bool(np.linalg.norm(v - U @ (v @ U)) < 1e-5 * np.linalg.norm(v))
