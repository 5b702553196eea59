"""Intervals, diagnostics and tests for a fitted model."""

import math
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtrc, fdtrc, stdtrit

from ucurve.assess.records import Fit
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError, InputError, check_choice, check_level
from ucurve.methods.linear.inference import Inference
from ucurve.methods.linear.predictor import LinearPredictor
from ucurve.methods.logistic.predictor import LogisticPredictor
from ucurve.numerics.arrays import Floats, ratio
from ucurve.report.phrases import why_untested


def statistics(fit: Fit) -> dict[str, float]:
    if not (found := fit.model.statistics()):
        raise AbsentError(f"This model has no standard errors or tests: {why_untested(fit)}.")
    return found


def coefficients(fit: Fit, level: float) -> pl.DataFrame:
    statistics(fit)
    assert isinstance(fit.model, LinearPredictor | LogisticPredictor)
    return fit.model.coefficients(fit.design, level)


def tested(fit: Fit) -> tuple[LinearPredictor, Inference]:
    """A least-squares model and its inference, if that is valid."""
    statistics(fit)
    predictor = fit.model
    if not isinstance(predictor, LinearPredictor) or predictor.inference is None:
        raise AbsentError("That is for least squares, and this model is of classes.")
    return predictor, predictor.inference


def intervals(fit: Fit, X: Floats, level: float, kind: str, weights: Any) -> pl.DataFrame:
    level = check_level(level)
    check_choice("kind of interval", kind, ("prediction", "confidence"))
    if fit.design.classes is not None:
        return _probability_band(fit, X, level, kind)
    predicted, band = fit.model.predict(X, fit.design), None
    if kind == "confidence" or fit.model.statistics():
        band = fit.model.band(X, fit.design)
    if kind == "confidence":
        if band is None:
            raise AbsentError(
                f"This model has no confidence interval: {why_untested(fit)}.",
                hint="model.bootstrap(at=rows) gives a band.",
            )
        margin = stdtrit(band[1], (1 + level) / 2) * band[0]
    elif band is not None:
        noise = tested(fit)[1].sigma / np.sqrt(_weights(weights, len(X)))
        margin = stdtrit(band[1], (1 + level) / 2) * np.hypot(band[0], noise)
    else:
        margin = _conformal(fit, level) / np.sqrt(_weights(weights, len(X)))
    table = {"prediction": predicted, "low": predicted - margin, "high": predicted + margin}
    return pl.DataFrame(
        table | {"se": band[0]} if band and kind == "confidence" else table
    ).fill_nan(None)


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


def _probability_band(fit: Fit, X: Floats, level: float, kind: str) -> pl.DataFrame:
    logistic = fit.model if isinstance(fit.model, LogisticPredictor) else None
    if (
        kind == "confidence"
        and logistic
        and (band := logistic.probability_band(X, fit.design, level))
    ):
        return pl.DataFrame(band)
    raise AbsentError(
        "A class has no prediction interval; its probabilities say how sure the model is.",
        hint='For two classes, plain logistic regression has kind="confidence".',
    )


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
    """One row: the F test, or for classes the likelihood-ratio test, of the smaller model."""
    (small, rows), (large, same_rows) = sorted(
        models, key=lambda model: statistics(model[0])["rank"]
    )
    if not np.array_equal([rows.y, rows.w], [same_rows.y, same_rows.w]):
        raise InputError(
            "The models were fitted to different rows, targets or weights.",
            hint="With --missing drop, each loses the rows with gaps in its own columns.",
        )
    reduced, full = statistics(small), statistics(large)
    if reduced["rank"] == full["rank"] or not _spans(
        _columns(large, same_rows), _columns(small, rows)
    ):
        raise InputError(
            "Neither model is a special case of the other, so no test applies.",
            hint="Compare their AIC, or their cross-validated errors.",
        )
    df, spare = full["rank"] - reduced["rank"], full["df_residual"]
    name = "rss" if "rss" in full else "deviance"
    gain = max(reduced[name] - full[name], 0)
    row = {f"{name}_reduced": reduced[name], name: full[name], "df": df, "df_residual": spare}
    if name == "rss":
        f = float(ratio(gain / df, full["sigma"] ** 2))
        row |= {"f": f, "p": float(fdtrc(df, spare, f))}
    else:
        row |= {"chi2": gain, "p": float(chdtrc(df, gain))}
    return pl.DataFrame([row]).fill_nan(None)


def _columns(fit: Fit, sample: Sample) -> Floats:
    """A model's columns, with any intercept, at unit length."""
    model = fit.model.logits[0] if isinstance(fit.model, LogisticPredictor) else fit.model
    assert isinstance(model, LinearPredictor)
    X = np.delete(
        model.own_design(fit.design).matrix(sample.X) - model.origin, model.dropped, axis=1
    )
    X = np.column_stack([np.ones((len(X), int(fit.design.intercept))), X])
    return np.asarray(X / np.linalg.norm(X, axis=0))


def _spans(large: Floats, small: Floats) -> bool:
    basis = np.linalg.qr(large)[0]
    return bool(np.linalg.norm(small - basis @ (basis.T @ small), axis=0).max() < 1e-6)
