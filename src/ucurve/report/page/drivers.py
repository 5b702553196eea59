"""The report's account of what drives the target."""

from functools import partial

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.errors import count
from ucurve.report import inference, phrases, story, tables
from ucurve.report.figures import drivers, model
from ucurve.report.figures.choice import column_spans
from ucurve.report.figures.style import margin_for, short
from ucurve.report.layout import MOST_ROWS, Gallery, Grid, Picture, Section, grid_of, picture_of
from ucurve.summaries.outline import Driver, Outline

_TESTS = (
    "se is an estimate's standard error, and 2.5% to 97.5% its 95% interval. p is the chance of an "
    "estimate so far from 0 if the truth were 0; stars mark a small one."
)


def section(fit: Fit) -> Section:
    part, said = Section(f"What drives {fit.subject}"), tables.findings(fit)
    if (ranks := tables.importance(fit)) is not None and ranks["share"].sum() and len(ranks) > 1:
        part.blocks.append(Gallery([_importance(fit, ranks)]))
    if fit.outline is not None and fit.outline.drivers:
        part.blocks += _drivers(fit, fit.outline)
    if "nodes" in said:
        size = 5.6, 0.9 + 0.21 * len(model.tree_nodes(fit))
        caption = "Follow the rules that fit a row. Squares give its prediction."
        picture = picture_of(partial(model.tree, fit), "The tree", caption, size, left=0.1)
        part.blocks.append(Gallery([picture]))
    if grids := coefficients(fit):
        part.blocks += [
            "The model's coefficients say what one more unit of each term adds, with the others "
            "fixed.",
            *grids,
        ]
    return part


def _importance(fit: Fit, ranks: pl.DataFrame) -> Picture:
    labels = [short(name) for name in ranks["variable"][: model.MOST_BARS]]
    meaning = "how much worse predictions get when its values are shuffled"
    if fit.importance is None:
        meaning = "how much of the error the tree's splits on it remove"
    caption = f"A predictor's importance is {meaning}."
    if len(ranks) > len(labels):
        caption += f" These are the first {len(labels)} of {len(ranks):,}."
    size, draw = (4.4, max(0.9 + 0.19 * len(labels), 1.4)), partial(model.importance, ranks)
    return picture_of(draw, "Importance", caption, size, left=margin_for(labels))


def _drivers(fit: Fit, outline: Outline) -> list[str | Gallery]:
    limits = drivers.shared_limits(fit, [*outline.drivers, *outline.pairs, *outline.triples])

    def picture(driver: Driver, where: str = "") -> Picture:
        heading = " and ".join(span.variable.name for span in driver.spans) + where
        words = (
            story.of_driver(fit, driver) if len(driver.spans) == 1 else story.of_pair(fit, driver)
        )
        draw = partial(drivers.driver, fit, driver, limits)
        bottom = 0.85 if drivers.is_slanted(driver.spans[0]) else 0.5
        return picture_of(draw, heading, words, (3.55, 2.1 + bottom), bottom=bottom)

    is_all = outline.rows == fit.rows
    rows = "all rows" if is_all else f"{count(outline.rows, 'row')} drawn at random"
    words = (
        f"Each figure sets one predictor to a value in {rows}, leaves the others as they are, and "
        "shows the average prediction. Some of those combinations may be rare. The "
        "most important come first, and all have the same scale. Grey bars show where the rows "
        "lie, and a category shows only its commonest levels."
    )
    if len(fit.design.response.shown.entries) == 1:
        words += " The dashed line is the average of all predictions."
    if any(driver.margins is not None for driver in outline.drivers):
        words += " A pale band or a thin line is a 95% interval."
    blocks: list[str | Gallery] = [words, Gallery(list(map(picture, outline.drivers)))]
    if outline.pairs:
        words = (
            "Some predictors act together, so that the effect of one depends on the other. These "
            "pairs do so most."
        )
        blocks += [words, Gallery(list(map(picture, outline.pairs)))]
    if outline.triples:
        blocks.append("How a pair acts may depend on a third predictor, shown here at two values.")
    for triple in outline.triples:
        *pair, third = triple.spans
        wheres = (f", where {third.variable.name} is {x}" for x in story.values_of(third))
        layers = (Driver(tuple(pair), means) for means in np.moveaxis(triple.means, 2, 0))
        blocks.append(Gallery(list(map(picture, layers, wheres))))
    return blocks


def coefficients(fit: Fit) -> list[Grid]:
    of_ratings = (grid_of(t.columns, t.rows(), words) for t, words in inference.rating_grids(fit))
    return [*_coefficients(fit), *of_ratings]


def _coefficients(fit: Fit) -> list[Grid]:
    said = tables.findings(fit)
    if "terms" in said or (table := said.get("coefficients")) is None:
        return []
    guide = fit.design.response.shown.reading_guide
    if "se" in table:
        caption = f"{_TESTS} {inference.about_errors(fit)} {guide}"
        return [grid_of(*inference.test_rows(fit, table), caption)]
    if fit.curve.coefficients is None:  # Those of a method's own basis say nothing; its curves do.
        return []
    largest = ""
    if (count := table["estimate"].ne(0).sum()) > MOST_ROWS:
        spans = np.append([0] * fit.design.shows_intercept, column_spans(fit))
        sizes = table["estimate"].abs().fill_null(0).to_numpy() * np.resize(spans, len(table))
        table = table[np.argsort(-sizes)[: MOST_ROWS // 2]]
        largest = f" These are the {len(table)} of {count:,} that move the prediction most."
    table = table.filter(~pl.col("estimate").eq_missing(0)).with_columns(
        pl.exclude("estimate", "ratio").cast(pl.String)
    )
    caption = (
        "Coefficients that are not 0, in the data's units. There are no "
        f"p-values: {phrases.why_untested(fit)}."
    )
    return [grid_of(table.columns, table.rows(), f"{caption}{largest} {guide}")]
