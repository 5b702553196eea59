"""The report's account of how the model was chosen: the leaderboard and the U-curves."""

from collections.abc import Sequence
from functools import partial

from ucurve.assess.records import Fit, Ranking
from ucurve.errors import Note
from ucurve.report import phrases, tables, terminal
from ucurve.report.figures import choice
from ucurve.report.figures.style import margin_for, short
from ucurve.report.flags import Spelling
from ucurve.report.layout import Bullets, Gallery, Grid, Picture, Section, grid_of, picture_of
from ucurve.report.text import Figure

# The warnings that are about the search, and not the data.
CODES = (
    "edge",
    "not-converged",
    "not-proven",
    "cut-short",
    "unselected",
    "fewer-folds",
    "nested-folds",
)
_CROSS_VALIDATION = (
    "Cross-validation splits the rows into parts, called folds, and predicts each fold from a "
    "model that was fitted on others."
)
_U_CURVES = (
    "As a model grows more flexible, its error on its training rows falls. Its error on held-out "
    "rows falls and then rises, in a U, and the best model is at the bottom. The band is one "
    "standard error wide on each side, and the square is the simplest model within it."
)
_DRAWN_AHEAD: dict[str, Picture] = {}


def section(fit: Fit, ranking: Ranking | None, notes: Sequence[Note], spelt: Spelling) -> Section:
    verdict = phrases.verdict(ranking) if ranking else phrases.fitted(fit)
    part = Section("How the model was chosen", [" ".join(verdict)])
    if fit.validation.scheme != "none":
        part.blocks.append(_CROSS_VALIDATION)
    doubts, fits = [note.message for note in notes if note.code in CODES], {fit.method.label: fit}
    if ranking is not None:
        fits = {entry.label: entry.fit for entry in ranking.entries}
        labels = [label for label, *_ in choice.leaderboard_rows(ranking)]
        draw = partial(choice.leaderboard, ranking, in_units=True)
        size = (4.8, 0.9 + 0.22 * len(labels))
        caption = "Lower is better. A method is tied if the data can't tell it from the winner."
        picture = picture_of(draw, "Leaderboard", caption, size, left=margin_for(labels))
        part.blocks += [Gallery([picture]), leaderboard(ranking)]
        doubts = phrases.skipped(ranking) + doubts
    if doubts:
        part.blocks.append(Bullets(list(map(spelt, doubts))))
    pictures: list[Picture] = []
    for label, candidate in fits.items():
        if len(candidate.curve) > 1:
            drawn = _DRAWN_AHEAD.get(label) if pictures else None  # The first has the legend.
            pictures.append(drawn or _u_curve(label, candidate, legend=not pictures))
    if pictures:
        part.blocks += [_U_CURVES, Gallery(pictures)]
    if (terms := tables.findings(fit).get("terms")) is not None:
        rows = [(term, Figure(f"{df:.2f}")) for term, df in terms.rows()]
        caption = "This is how wiggly a term is, and not how much it matters. At 1 df it is a line."
        grid = grid_of(["term", "df"], rows, caption)
        part.blocks.append(Section("How flexible each term is", [grid]))
    if len(fit.curve) > 1 and (inside := _along_the_knob(fit)):
        part.blocks.append(inside)
    return part


def draw_ahead(fits: dict[str, Fit]) -> None:
    """Draw a comparison's U-curves before it ends. This process must render no other report."""
    for label, fit in fits.items():
        if len(fit.curve) > 1:
            _DRAWN_AHEAD[label] = _u_curve(label, fit, legend=False)


def _u_curve(label: str, fit: Fit, *, legend: bool) -> Picture:
    draw = partial(choice.curve, fit, legend=legend, in_units=True)
    return picture_of(draw, f"{label}: {phrases.setting(fit)}", "")


def leaderboard(ranking: Ranking) -> Grid:
    return grid_of(*terminal.leaderboard_rows(ranking), phrases.legend(ranking))


def _along_the_knob(fit: Fit) -> Section | None:
    if fit.design.width and fit.curve.terms is not None:
        curve = tables.curve_in_units(fit)
        names = [name for name in ("knob", "cv", "aic", "bic", "adj_r2") if name in curve]
        rows = [
            (*row, short(", ".join(terms), 160))
            for row, terms in zip(curve[names].rows(), fit.curve.terms, strict=True)
        ]
        caption = "AIC, BIC and adjusted R² weigh the training error against the number of terms."
        grid = grid_of(["size", *names[1:], "terms"], rows, caption)
        return Section("The terms at each size", [grid])
    if not fit.design.width or fit.curve.coefficients is None:
        return None
    caption = "The dotted line is the chosen model."
    picture = picture_of(partial(choice.path, fit), "", caption, (5.4, 2.8), right=1.55)
    return Section("The coefficients along the knob", [Gallery([picture])])
