"""The HTML report: records become a page's parts, and a template lays them out."""

import platform
from functools import partial
from importlib.metadata import version

import numpy as np
import polars as pl

from ucurve.assess.inspection import Inspection
from ucurve.assess.records import Fit, Ranking
from ucurve.report import classification, effects, figures, inference, phrases, tables, terminal
from ucurve.report.layout import MOST_ROWS, Grid, Section, grid_of, picture_of, template
from ucurve.report.style import margin_for, short
from ucurve.report.text import Figure
from ucurve.version import __version__

_MOST_EFFECTS, _MOST_SURFACES = 12, 8


def render(fit: Fit, ranking: Ranking | None, seen: Inspection, command: str) -> str:
    fits = (
        {entry.label: entry.fit for entry in ranking.entries}
        if ranking
        else {fit.method.label: fit}
    )
    parts = [
        *([_leaderboard(ranking, pictured=True)] if ranking else []),
        _curves(fits),
        _winner(fits, seen),
        _diagnostics(fit, seen),
    ]
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "scipy", "numba", "polars")
    )
    repeat = {
        "Command": command,
        "Seed": str(fit.validation.seed),
        "Versions": f"ucurve {__version__}, Python {platform.python_version()}, {packages}",
        "SHA-256 of the rows used": seen.digest,
    }
    return template("report.html").render(  # type: ignore[no-any-return]
        title=f"Predicting {fit.recipe.target}",
        verdict=_verdict(fit, ranking),
        notes=ranking.notes if ranking else fit.notes,
        parts=[part for part in parts if part.words or part.grids or part.pictures],
        repeat=repeat,
    )


def snippet(fit: Fit, ranking: Ranking | None) -> str:
    """A result as a notebook shows it."""
    grids = _leaderboard(ranking, pictured=False).grids if ranking else _findings(fit)
    notes = ranking.notes if ranking else fit.notes
    return str(
        template("snippet.html").render(verdict=_verdict(fit, ranking), grids=grids, notes=notes)
    )


def _verdict(fit: Fit, ranking: Ranking | None) -> list[str]:
    return phrases.verdict(ranking) if ranking else [*phrases.fitted(fit), *phrases.leaks(fit)]


def _leaderboard(ranking: Ranking, *, pictured: bool) -> Section:
    part = Section("Leaderboard", phrases.skipped(ranking))
    part.grids = [grid_of(*terminal.leaderboard_rows(ranking), phrases.legend(ranking))]
    if pictured:
        labels = [label for label, *_ in figures.leaderboard_rows(ranking)]
        caption = (
            "A method is tied if the interval for its difference from the "
            "winner, row by row, reaches 0."
        )
        part.pictures = [
            picture_of(
                partial(figures.leaderboard, ranking),
                caption,
                (5, 0.9 + 0.22 * len(labels)),
                left=margin_for(labels),
            )
        ]
    return part


def _curves(fits: dict[str, Fit]) -> Section:
    curved = {label: fit for label, fit in fits.items() if len(fit.curve) > 1}
    pictures = [
        picture_of(partial(figures.curve, fit, legend=k == 0), f"{label}: {phrases.setting(fit)}")
        for k, (label, fit) in enumerate(curved.items())
    ]
    words = (
        "As a model grows more flexible, its training error falls and its "
        "error on held-out rows draws a U."
    )
    return Section("How flexible?", [words] if pictures else [], pictures=pictures)


def _findings(fit: Fit) -> list[Grid]:
    said = tables.findings(fit)
    if "terms" in said:
        rows = [
            (term, Figure(f"{df:.2f}"))
            for term, df in said["terms"].sort("df", descending=True).rows()
        ]
        return [grid_of(["term", "df"], rows, "A term of 1 df is a line; one of 0 is gone.")]
    if (table := said.get("coefficients")) is None:
        return []
    if "se" in table:
        return [grid_of(*inference.test_rows(fit, table), "Coefficients, in the data's units.")]
    if fit.curve.coefficients is None:  # Those of a method's own basis say nothing; its curves do.
        return []
    largest = ""
    if (count := table["estimate"].ne(0).sum()) > MOST_ROWS:
        spans = np.append([0] * fit.design.intercept, figures.column_spans(fit))
        sizes = table["estimate"].abs().fill_null(0).to_numpy() * np.resize(spans, len(table))
        table = table[np.argsort(-sizes)[: MOST_ROWS // 2]]
        largest = f" These are the {len(table)} of {count:,} that move the prediction most."
    table = table.filter(~pl.col("estimate").eq_missing(0)).with_columns(
        pl.exclude("estimate").cast(pl.String)
    )
    caption = (
        "Coefficients that are not 0, in the data's units. There are no "
        f"p-values: {phrases.why_untested(fit)}."
    )
    return [grid_of(table.columns, table.rows(), caption + largest)]


def _winner(fits: dict[str, Fit], seen: Inspection) -> Section:
    label, fit = next(iter(fits.items()))
    part = Section(f"What the {label} model says", grids=_findings(fit))
    if "nodes" in tables.findings(fit):
        size = 5.6, 0.9 + 0.21 * len(figures.tree_nodes(fit))
        part.pictures.append(
            picture_of(
                partial(figures.tree, fit), "The pruned tree. Squares are leaves.", size, left=0.1
            )
        )
    if seen.importance:
        labels = [short(name) for name in list(seen.importance)[: figures.MOST_BARS]]
        caption = (
            "Importance: what shuffling a predictor costs on held-out rows. "
            "Predictors that are alike cover for each other."
        )
        size = 3.7, max(1.0 + 0.19 * len(labels), 1.8)
        part.pictures.append(
            picture_of(
                partial(figures.importance, seen.importance, fit.loss),
                caption,
                size,
                left=margin_for(labels),
            )
        )
    _add_effects(part, fit, seen)
    _add_surfaces(part, fit)
    part.folded = [
        inside for label, each in fits.items() if (inside := _along_the_knob(label, each))
    ]
    return part


def _add_effects(part: Section, fit: Fit, seen: Inspection) -> None:
    design = fit.design
    curves = sorted(
        (c for c in fit.effects(200) if np.isfinite(c.effect).all()),
        key=lambda curve: -np.ptp(curve.effect),
    )
    # A straight line with no band says no more than its coefficient.
    terms = zip(design.term_names, design.terms, strict=True)
    lines = {name for name, term in terms if design.is_number(term)}
    lines = lines if "coefficients" in tables.findings(fit) else set()
    curves = [c for c in curves if c.variable or c.term not in lines or not np.isnan(c.se).all()]
    if curves:  # One that is all but gone would look as large as any, on its own axes.
        curves = [each for each in curves if np.ptp(each.effect) >= np.ptp(curves[0].effect) / 500]
    for curve in curves[:_MOST_EFFECTS]:
        levels = effects.labels_on_left(fit, curve)
        is_feature = curve.describe(design).name == curve.covariate.describe(design).name
        rug = curve.covariate.values(seen.rugs, design) if is_feature else None
        draw = partial(effects.curve, fit, curve, rug)
        caption = "" if np.isnan(curve.se).all() else "With its 95% band."
        part.pictures.append(picture_of(draw, caption, left=margin_for(levels) if levels else 0.72))
    if curves:
        part.words.append(
            "An effect is what a predictor adds to the prediction, on average over the rows."
            + _how_many(_MOST_EFFECTS, len(curves))
        )


def _add_surfaces(part: Section, fit: Fit) -> None:
    surfaces = sorted(fit.model.surfaces(fit.design, 240), key=lambda each: -each.spread)
    for surface in surfaces[:_MOST_SURFACES]:
        left = max(margin_for(effects.labels_on_left(fit, surface)) + 0.2, 0.72)
        draw = partial(effects.surface, fit, surface)
        caption = "What the pair adds to its two main effects."
        part.pictures.append(picture_of(draw, caption, (4.6, 2.8), left=left, right=0.95))
    if surfaces:
        part.words.append(
            "A pair shows how the effect of one predictor changes with another."
            + _how_many(_MOST_SURFACES, len(surfaces))
        )


def _how_many(most: int, found: int) -> str:
    return f" The {most} largest of {found:,} are drawn." if found > most else ""


def _along_the_knob(label: str, fit: Fit) -> Section | None:
    if len(fit.curve) < 2 or not fit.design.width:
        return None
    if fit.curve.terms is not None:
        curve = tables.curve(fit)
        names = [name for name in ("knob", "cv", "cp", "aic", "bic", "adj_r2") if name in curve]
        rows = [
            (*row, short(", ".join(terms), 160))
            for row, terms in zip(curve[names].rows(), fit.curve.terms, strict=True)
        ]
        return Section(
            f"{label}: terms and criteria by size",
            grids=[grid_of(["size", *names[1:], "terms"], rows)],
        )
    if fit.curve.coefficients is None:
        return None
    picture = picture_of(
        partial(figures.path, fit), "The dotted line is the chosen model.", (5.4, 2.8), right=1.45
    )
    return Section(f"{label}: coefficient paths", pictures=[picture])


def _diagnostics(fit: Fit, seen: Inspection) -> Section:
    part = Section("On held-out rows")
    if fit.classified is not None:
        found, classes = fit.classified
        part.grids = [
            grid_of(*classification.metric_rows(found, classes, fit.baseline_evidence)),
            grid_of(*classification.class_rows(found, classes)),
        ]
        part.pictures = [
            picture_of(partial(draw, found, classes), caption, (3.7, 3.2), left=0.95)
            for draw, caption in (
                (
                    figures.calibration,
                    "Calibration: on the diagonal, probabilities mean what they say.",
                ),
                (figures.roc, "ROC: each class against the rest."),
                (figures.confusion, "Confusion matrix, shaded by the share of each true class."),
            )
        ]
    if seen.some and seen.worst:
        worst = seen.worst
        rows = zip(
            (worst.row + 1).tolist(),
            worst.y,
            worst.predicted,
            worst.y - worst.predicted,
            strict=True,
        )
        part.grids = [
            grid_of(
                ["row", fit.recipe.target, "predicted", "residual"],
                rows,
                "The worst rows, counted from 1 below the header.",
            )
        ]
        caption = (
            "Residuals, scaled by the spread that the model expects of each row. A bend or a "
            "funnel is a pattern that it misses."
        )
        part.pictures = [picture_of(partial(figures.residuals, seen.some), caption, (5, 3))]
    return part
