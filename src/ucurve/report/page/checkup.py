"""A check on new rows as a page."""

from functools import partial

from ucurve.assess.duel import Duel, Movement
from ucurve.assess.monitoring import Checkup, NewScore
from ucurve.report import checkup, duel, phrases, story
from ucurve.report.figures import accuracy
from ucurve.report.flags import Spelling
from ucurve.report.layout import Gallery, Section, grid_of, picture_of, template
from ucurve.report.page.accuracy import CALIBRATION, class_grids
from ucurve.report.text import Figure


def render(check: Checkup, spelt: Spelling) -> str:
    parts = [] if check.score is None else [_accuracy(check, check.score)]
    if check.against and check.against.movement:
        parts.insert(0, _against(check, check.against, check.against.movement))
    if (table := checkup.drift(check)) is not None:
        rows = [
            (column, level or "(mean)", before, after, Figure(f"{psi:.2f}"), "drifted" * drifted)
            for column, level, before, after, psi, _, drifted in table.iter_rows()
        ]
        caption = (
            "A number has its mean, and a category the share of the level that changed most. The "
            "stability index is 0 for no change, and about 0.25 for half a standard deviation."
        )
        header = ["column", "what", "in training", "now", "stability index", ""]
        parts.append(Section("Have the rows changed?", [grid_of(header, rows, caption)]))
    page = template("report.html").render(
        title=f"Checking the model of {check.fit.recipe.target}",
        verdict=checkup.verdict(check),
        warnings=[spelt(note.message) for note in check.notes],
        parts=parts,
        repeat={},
    )
    return str(page)


def _accuracy(check: Checkup, score: NewScore) -> Section:
    part, grids = Section("How good are the predictions?"), []
    if score.classified is not None:
        grids = class_grids(score.classified, None, "new rows")
        draw = partial(accuracy.calibration, score.classified)
    else:
        assert score.calibration is not None
        draw = partial(accuracy.tenths, score.calibration, check.fit.recipe.target)
    picture = picture_of(draw, "Calibration", CALIBRATION, (4.4, 3.4))
    part.blocks += [*phrases.meaning(check.loss), Gallery([picture]), *grids]
    return part


def _against(check: Checkup, against: Duel, movement: Movement) -> Section:
    name = story.quantity(check.fit, next(iter(check.fit.design.response.shown.entries)))
    captions = {key: text.format(against.unit) for key, text in duel.CAPTIONS.items()}
    draw = partial(accuracy.double_lift, movement.lift, against.rival, name)
    picture = picture_of(draw, "Double lift", captions["lift"], (6, 3.4))
    grids = [grid_of(*duel.rows_of(against, n), captions[n]) for n in ("moves", "segments")]
    title = f"How does it differ from {against.rival}?"
    return Section(title, [Gallery([picture]), *(grid for grid in grids if grid.rows)])
