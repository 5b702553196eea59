"""Result records as Polars frames. What is undefined is null."""

import numpy as np
import polars as pl
from scipy.special import stdtrit

from ucurve.assess.records import Fit, Ranking
from ucurve.data.encoding.design import INTERCEPT
from ucurve.models.base import Effect
from ucurve.models.linear import LinearModel


def _knobs(fit: Fit) -> pl.Series:
    knobs = pl.Series("knob", fit.curve.columns["knob"]).fill_nan(None)
    return knobs.cast(pl.Int64) if fit.method.knob and fit.method.knob.whole else knobs


def curve(fit: Fit) -> pl.DataFrame:
    table = pl.DataFrame(fit.curve.columns).fill_nan(None).with_columns(_knobs(fit))
    if "gap" in table:
        table = table.with_columns(proven=pl.col("gap") == 0)
    if fit.curve.terms is not None:
        table = table.with_columns(pl.Series("terms", fit.curve.terms, dtype=pl.List(pl.String)))
    return table


def fold_errors(fit: Fit) -> pl.DataFrame | None:
    if (folds := fit.curve.folds) is None:
        return None
    fold, position = np.indices(folds.errors.shape).reshape(2, -1)
    labels = pl.Series(folds.labels)
    if not (numbers := labels.cast(pl.Int64, strict=False)).null_count():
        labels = numbers
    table = pl.DataFrame(
        {
            "repeat": folds.repeat[fold],
            "fold": labels[fold],
            "rows": folds.rows[fold],
            "knob": _knobs(fit)[position],
            "error": folds.errors.ravel(),
        }
    ).fill_nan(None)
    return table if fit.validation.repeats > 1 else table.drop("repeat")


def coefficient_path(fit: Fit) -> pl.DataFrame | None:
    if (path := fit.curve.coefficients) is None:
        return None
    first = int(not fit.design.intercept)
    terms, path = pl.Series([INTERCEPT, *fit.design.names][first:]), path[..., first:]
    position, predictor, term = np.indices(path.shape).reshape(3, -1)
    assert isinstance(fit.model, LinearModel)
    outputs = fit.design.response.output_columns(np.array(fit.model.link.outputs)[predictor])
    table = {
        "knob": _knobs(fit)[position],
        **outputs,
        "term": terms[term],
        "estimate": path.ravel(),
    }
    return pl.DataFrame(table).fill_nan(None)


def findings(fit: Fit) -> dict[str, pl.DataFrame]:
    """What the model says of the predictors, by the name of the property that shows it."""
    tables = fit.model.tables(fit.design)
    if fit.selection is not None and (moves := fit.selection.moves) is not None:
        rows = [(f"{'+' if m.enters else '-'} {m.term}", m.term, m.df, m.score) for m in moves]
        schema = {
            "move": str,
            "term": str,
            "df": int,
            getattr(fit.method, "criterion", "score"): float,
        }
        tables["steps"] = pl.DataFrame(rows, schema, orient="row")
    return tables


def effects(fit: Fit, found: list[Effect], level: float) -> pl.DataFrame:
    tables = []
    for effect in found:
        levels = fit.design.features[effect.feature].levels
        margin = stdtrit(effect.df, (1 + level) / 2) * effect.se
        table = {
            "term": effect.term,
            "x": np.nan if levels else effect.x,
            "level": pl.Series(levels or [None] * len(effect.x), dtype=pl.String),
            "effect": effect.effect,
            "low": effect.effect - margin,
            "high": effect.effect + margin,
        }
        outputs = fit.design.response.output_columns(np.full(len(effect.x), effect.output))
        tables.append(pl.DataFrame(outputs | table))
    return pl.concat(tables).fill_nan(None)


def leaderboard(ranking: Ranking) -> pl.DataFrame:
    rows = [
        {
            "method": entry.label,
            "knob": entry.fit.point["knob"],
            "df": entry.fit.point["df"],
            "cv": entry.fit.cv,
            "error": entry.estimate.error,
            "low": entry.estimate.low,
            "high": entry.estimate.high,
            "diff": entry.excess.error,
            "diff_low": entry.excess.low,
            "diff_high": entry.excess.high,
            "tied": entry.is_tied,
            "wins": entry.wins,
        }
        for entry in ranking.entries
    ]
    return pl.DataFrame(rows).fill_nan(None)
