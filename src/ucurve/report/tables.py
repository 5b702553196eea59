"""Result records as Polars frames. What is undefined is null."""

from itertools import pairwise

import numpy as np
import polars as pl

from ucurve.assess.records import Fit, Ranking
from ucurve.data.encoding.design import INTERCEPT
from ucurve.data.encoding.features import Feature
from ucurve.data.sample import Sample
from ucurve.models.base import Effect, Surface
from ucurve.models.inference import RatingDeviances
from ucurve.models.linear import regression_of
from ucurve.models.page import page_of
from ucurve.models.sums import SumOfTerms
from ucurve.numerics.arrays import Floats
from ucurve.numerics.forks import check_polars
from ucurve.report import lines
from ucurve.responses.links import Identity
from ucurve.responses.ordinal import Cumulative
from ucurve.summaries.held_out import HeldOut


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


def curve_in_units(fit: Fit) -> pl.DataFrame:
    """The curve with each squared error as its root, and its spread to match: d√x = dx / 2√x."""
    table = curve(fit)
    if fit.loss != "squared":
        return table
    spreads = (pl.col(n) / (2 * pl.col("cv").sqrt()) for n in ("se", "spread") if n in table)
    roots = (pl.col(n).sqrt() for n in ("train", "cv", "loocv", "gcv") if n in table)
    return table.with_columns(*spreads, *roots).fill_nan(None)


def fold_errors(fit: Fit) -> pl.DataFrame | None:
    if (folds := fit.curve.folds) is None:
        return None
    fold, position = np.indices(folds.errors.shape).reshape(2, -1)
    labels = pl.Series(folds.labels)
    if not (numbers := labels.cast(pl.Int64, strict=False)).null_count():
        labels = numbers
    columns = {
        "repeat": folds.repeat[fold],
        "fold": labels[fold],
        "rows": folds.rows[fold],
        "knob": _knobs(fit)[position],
        "error": folds.errors.ravel(),
    }
    table = pl.DataFrame(columns).fill_nan(None)
    return table if fit.validation.repeats > 1 else table.drop("repeat")


def coefficient_path(fit: Fit) -> pl.DataFrame | None:
    if (path := fit.curve.coefficients) is None:
        return None
    first = int(not fit.design.shows_intercept)
    terms, path = pl.Series([INTERCEPT, *fit.design.names][first:]), path[..., first:]
    position, predictor, term = np.indices(path.shape).reshape(3, -1)
    assert isinstance(fit.model, SumOfTerms)
    outputs = fit.design.response.shown.output_columns(np.array(fit.model.link.outputs)[predictor])
    knobs = _knobs(fit)[position]
    table = {"knob": knobs, **outputs, "term": terms[term], "estimate": path.ravel()}
    return pl.DataFrame(table).fill_nan(None)


def findings(fit: Fit) -> dict[str, pl.DataFrame]:
    """The model's tables about the predictors, by the name of the property that shows it."""
    check_polars()
    tables = fit.model.tables(fit.design)
    if page := page_of(fit.model):
        tables["lines"] = lines.frame(page, fit.design)
        tables |= {"risks": lines.risks(page, page.scale)} if page.scale else {}
    if isinstance(fit.model, SumOfTerms) and isinstance(link := fit.model.link, Cumulative):
        tables["thresholds"] = _thresholds(fit, link)
    if fit.selection is not None and (moves := fit.selection.moves) is not None:
        rows = [(f"{'+' if m.enters else '-'} {m.term}", m.term, m.df, m.score) for m in moves]
        criterion = getattr(fit.method, "criterion", "score")
        schema = {"move": str, "term": str, "df": int, criterion: float}
        tables["steps"] = pl.DataFrame(rows, schema, orient="row")
    return tables


def _thresholds(fit: Fit, link: Cumulative) -> pl.DataFrame:
    """The score at which a rating is as likely to be above each class as not."""
    labels, linear = fit.design.response.shown.settings["classes"], regression_of(fit.model)
    table = {"between": [f"{a} | {b}" for a, b in pairwise(labels)], "estimate": link.thresholds}
    if linear and isinstance(inference := linear.inference, RatingDeviances):
        table["se"] = inference.threshold_se
    return pl.DataFrame(table)


def effects(fit: Fit, curves: list[Effect], surfaces: list[Surface], level: float) -> pl.DataFrame:
    """The effects as a frame. An interaction's other predictors are in ``x2``, ``x3`` and so on."""
    tables, design = [], fit.design
    for curve in curves:
        effect, (below, above) = curve.effect, curve.reach(level)
        table = design.response.shown.output_columns(np.full(len(curve.x), curve.output))
        variable = curve.describe(design)
        table |= {"term": curve.term} | _place(variable, curve.x)
        if curve.bands:
            table["level"] = pl.Series(curve.bands)
        table |= {"effect": effect, "low": effect - below, "high": effect + above}
        tables.append(pl.DataFrame(table | {"variable": variable.name}))
    for surface in surfaces:
        first, second, *third = (covariate.describe(design) for covariate in surface.covariates)
        x, x2 = (grid.ravel() for grid in np.meshgrid(surface.x, surface.x2, indexing="ij"))
        table = design.response.shown.output_columns(np.full(len(x), surface.output))
        table |= {"term": surface.term, "effect": surface.effect.ravel()}
        table |= _place(first, x) | _place(second, x2, suffix="2")
        if third:
            table |= _place(third[0], np.full(len(x), surface.x3), suffix="3")
        tables.append(pl.DataFrame(table))
    frame = pl.concat(tables, how="diagonal").fill_nan(None)
    if isinstance(fit.model, SumOfTerms) and not isinstance(fit.model.link, Identity):
        ends = {f"ratio_{end}": pl.col(end).exp() for end in ("low", "high")}
        frame = frame.with_columns(ratio=pl.col("effect").exp(), **ends)
    return frame


def importance(fit: Fit) -> pl.DataFrame | None:
    """Each predictor's gain (in a tree, from its splits), and its share of the positive gains."""
    if fit.importance is None:
        return findings(fit).get("importance")
    gains = np.array(list(fit.importance.values()), dtype=np.float64)
    shares = np.maximum(gains, 0) / (np.maximum(gains, 0).sum() or 1)
    names = pl.Series(list(fit.importance), dtype=pl.String)
    return pl.DataFrame({"variable": names, "gain": gains, "share": shares}).fill_nan(None)


def held_out(sample: Sample, predictions: HeldOut) -> pl.DataFrame:
    """Each row's held-out prediction; with repeats, its first."""
    rows, response = predictions.once(), sample.response
    actual = response.shown.actual(sample.y[rows.index])
    known = {"row": sample.row_numbers[rows.index], "actual": actual}
    return pl.DataFrame(known | response.shown.columns(rows.predicted))


def _place(feature: Feature, x: Floats, suffix: str = "") -> dict[str, pl.Series]:
    """The columns that place each row of effects on a predictor: at a number, or at a level."""
    numbers = pl.Series(np.full(len(x), np.nan) if feature.levels else x)
    levels = pl.Series(feature.levels or [None], dtype=pl.String)
    positions = x.astype(np.int64) if feature.levels else np.zeros(len(x), dtype=np.int64)
    return {f"x{suffix}": numbers, f"level{suffix}": levels.gather(positions)}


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
            "same_as": entry.same_as,
        }
        for entry in ranking.entries
    ]
    return pl.DataFrame(rows, schema_overrides={"same_as": pl.String}).fill_nan(None)
