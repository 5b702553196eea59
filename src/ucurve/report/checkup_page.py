"""A check on new rows as a page."""

from functools import partial

from ucurve.assess.monitoring import Checkup, Score
from ucurve.report import checkup, classification, figures
from ucurve.report.layout import Section, grid_of, picture_of, template
from ucurve.report.text import Figure


def render(found: Checkup) -> str:
    parts = [] if found.score is None else [_accuracy(found, found.score)]
    if (table := checkup.drift(found)) is not None:
        rows = [
            (
                column,
                level or "(mean)",
                before,
                after,
                Figure(f"{psi:.2f}"),
                "drifted" if drifted else "",
            )
            for column, level, before, after, psi, _, drifted in table.iter_rows()
        ]
        caption = (
            "A number has its mean, and a category the share of the level that changed most. The "
            "stability index is 0 for no change, and about 0.25 for half a standard deviation."
        )
        header = ["column", "what", "in training", "now", "stability index", ""]
        parts.append(Section("Have the rows changed?", grids=[grid_of(header, rows, caption)]))
    page = template("report.html").render(
        title=f"Checking the model of {found.fit.recipe.target}",
        verdict=checkup.verdict(found),
        notes=found.notes,
        parts=parts,
        repeat={},
    )
    return str(page)


def _accuracy(found: Checkup, score: Score) -> Section:
    part, classes = Section("How good are the predictions?"), found.fit.classes
    caption = (
        "Each point is a tenth of the rows. On the dashed line, predictions are right on average."
    )
    if score.classified is not None and classes is not None:
        part.grids = [
            grid_of(*classification.metric_rows(score.classified, classes, None, "new rows")),
            grid_of(*classification.class_rows(score.classified, classes)),
        ]
        draw = partial(figures.calibration, score.classified, classes)
    else:
        assert score.calibration is not None
        draw = partial(figures.tenths, score.calibration, found.fit.recipe.target)
    part.pictures = [picture_of(draw, caption, (4.4, 3.4), left=0.95)]
    return part
