"""The report's account of how good the predictions are."""

from contextlib import suppress
from functools import partial

import numpy as np

from ucurve.assess.records import Fit
from ucurve.errors import InputError
from ucurve.explain.inspection import Inspection, Predicted
from ucurve.numerics.arrays import Floats
from ucurve.report import classification, story
from ucurve.report.figures import accuracy
from ucurve.report.layout import Gallery, Grid, Picture, Section, grid_of, picture_of
from ucurve.report.text import Figure
from ucurve.responses.distribution import Distribution
from ucurve.responses.evidence import Classified, implied_cutoff
from ucurve.responses.quantile import Quantile
from ucurve.summaries.noise import conformal

_FLAGGED = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
_SIZE = (3.7, 3.1)
_HELD_OUT = (
    "Every prediction here is held out: it comes from a model that was fitted without that row, so "
    "it shows what to expect on new rows."
)
CALIBRATION = (
    "Each point is a tenth of the rows. On the dashed line, predictions are right on average."
)


def section(fit: Fit, seen: Inspection) -> Section:
    part = Section("How good it is")
    if fit.evidence is not None:
        pictures = _of_classes(fit.evidence)
    elif seen.some is not None:
        pictures = [_against_actual(fit, seen.some, seen.mean_weight)]
    else:
        return part
    if seen.timeline is not None:
        shown = fit.design.response.shown
        name = shown.quantity(fit.subject, min(shown.entries))
        caption = (
            "Each period was predicted from earlier ones only. A gap between the lines is a "
            "change that the model missed."
        )
        draw = partial(accuracy.against_time, seen.timeline, name)
        pictures.append(picture_of(draw, "Over time", caption, (5.4, _SIZE[1])))
    part.blocks += [_HELD_OUT, Gallery(pictures)]
    if fit.evidence is not None:
        part.blocks += class_grids(fit.evidence, fit.baseline_evidence, "held out")
        if len(fit.evidence.classes) == 2 and fit.evidence.by_class[0].cutoffs is not None:
            words = "A cut-off turns probabilities into decisions. Here is what some would do."
            part.blocks += [words, _cutoffs(fit.evidence)]
    if seen.worst is not None and not seen.shows_rows:
        part.blocks.append(
            f"Rows {story.joined([str(row + 1) for row in seen.worst.row])} were predicted worst, "
            "counting from 1 below the header. Check them for mistakes in the data."
        )
    elif seen.worst is not None:
        words = "These rows were predicted worst. Check them for mistakes in the data."
        part.blocks += [words, _worst(fit, seen.worst)]
    return part


def _against_actual(fit: Fit, rows: Predicted, weight: float) -> Picture:
    caption, band = "Each dot is a row. On the dashed line, the prediction is exact.", None
    if isinstance(response := fit.design.response, Quantile):
        caption += f" About {story.percent(response.quantile)} should lie below it."
    with suppress(InputError):  # There may be too few rows for a range.
        band = _band(fit, np.linspace(rows.raw.min(), rows.raw.max(), 60), weight)
    if band is not None:
        caption += " The pale band is the range that holds 9 in 10 rows."
    draw = partial(accuracy.against_actual, rows.y, rows.predicted, band, fit.subject)
    return picture_of(draw, "Predicted against actual", caption, (4.4, 3.4))


def _band(fit: Fit, predicted: Floats, weight: float) -> Floats | None:
    """The 90% range of a row of the mean weight. It follows the prediction if the noise does."""
    noise, response, no_rows = fit.noise, fit.design.response, np.empty((0, 0))
    if noise is None or noise.spread is None or noise.spread.scale.feature is not None:
        return None
    assert isinstance(response, Distribution)
    scales = noise.spread.scale.at(predicted, no_rows, fit.design)
    margin = conformal(noise.spread.scores, 0.9) * scales / np.sqrt(weight)
    ends = response.within_support(np.array(response.prediction_interval(predicted, margin)))
    ends, middle = fit.in_original_units(ends, predicted, no_rows)
    return np.vstack([middle, ends])


def _of_classes(classified: Classified) -> list[Picture]:
    gains = (
        "Take the rows that the model finds likeliest first: this is how soon you find the "
        "class. The dashed line is chance."
    )
    return [
        picture_of(partial(accuracy.gains, classified), "Gains", gains, _SIZE),
        picture_of(partial(accuracy.calibration, classified), "Calibration", CALIBRATION, _SIZE),
    ]


def class_grids(classified: Classified, baseline: Classified | None, on: str) -> list[Grid]:
    counts = (
        "Each line counts the rows of one true class by what they were predicted as. Recall is "
        "the share of the class that was found, and precision the share of its predictions that "
        "were right."
    )
    scores = (
        "AUC is the chance that a row of the class gets a higher probability than a row that is "
        "not: 0.5 is chance, and 1 is perfect. Log loss and Brier score the probabilities; lower "
        "is better."
    )
    return [
        grid_of(*classification.class_rows(classified), counts),
        grid_of(*classification.metric_rows(classified, baseline, on), scores),
    ]


def _cutoffs(classified: Classified) -> Grid:
    """The cut-offs nearest to flagging some round shares of the rows, and any that costs imply."""
    classes = classified.classes
    table = classification.thresholds(classified).drop_nulls()
    flagged = table["flagged"].to_numpy()
    chosen = {int(np.abs(flagged - share).argmin()) for share in _FLAGGED if len(table)}
    implied = implied_cutoff(classes.costs, classes.positive or 0)
    chosen.update(np.flatnonzero(table["threshold"].to_numpy() == implied).tolist())
    rows = [
        (*(Figure(story.percent(share)) for share in row[:4]), Figure(f"{row[4]:.1f}"), row[5])
        for row in table[sorted(chosen)].rows()
    ]
    cost = "error rate" if classes.costs is None else "cost a row"
    caption = (
        "Lift is how many times more common the class is among the flagged rows than among all."
    )
    return grid_of(["cut-off", "flagged", "precision", "recall", "lift", cost], rows, caption)


def _worst(fit: Fit, rows: Predicted) -> Grid:
    columns = {"row": rows.row + 1} | fit.design.response.shown.misses(rows.y, rows.predicted)
    cells = zip(*(column.tolist() for column in columns.values()), strict=True)
    return grid_of(list(columns), cells, "Rows are counted from 1, below the header.")
