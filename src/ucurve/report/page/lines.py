"""The report's account of the model that fits on a page, and of what that costs."""

from functools import partial

from ucurve.assess.records import Fit, Ranking
from ucurve.explain.wording import exact, sum_names, words_of
from ucurve.models.page import page_of
from ucurve.report import lines, phrases
from ucurve.report.figures import choice
from ucurve.report.layout import Gallery, Grid, Section, grid_of, picture_of
from ucurve.report.text import Figure


def section(fit: Fit, ranking: Ranking | None) -> Section:
    fit = ranking.page.fit if ranking and ranking.page else fit
    part, design, target = Section("The model on a page"), fit.design, fit.recipe.target
    if (page := page_of(fit.model)) is None:
        return part
    price = phrases.price_of_page(ranking) if ranking else []
    part.blocks += [
        " ".join([*price, "This is all of it, most important line first."]),
        *grids(fit),
    ]
    part.blocks.append(" ".join(lines.notes(page, design, target)))
    part.blocks += [grid_of(*grid, most=None) for grid in lines.grids(page, design)]
    if ranking and len(fit.curve) > 1:
        caption = "The error on held-out rows of the best page of at most so many lines."
        picture = picture_of(
            partial(choice.page, ranking), "What each line buys", caption, (4.8, 2.8)
        )
        part.blocks.append(Gallery([picture]))
    return part


def grids(fit: Fit) -> list[Grid]:
    """A table for each of a page's sums, or none for any other model."""
    if (page := page_of(fit.model)) is None:
        return []
    tables = []
    for k, name in enumerate(sum_names(page, fit.design, fit.recipe.target)):
        rows = [(Figure(exact(page.start[k])), "to start with", Figure(""))]
        for line in (line for line in page.lines if line.predictor == k):
            points = Figure(f"{'−' if line.points < 0 else '+'} {lines.points_of(page, line)}")
            rows.append((points, words_of(line, fit.design), Figure(lines.share_of(line))))
        tables.append(grid_of([name, "", "rows"], rows, most=None))
    return tables
