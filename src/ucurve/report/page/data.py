"""The report's account of the table: what was used, and what was left out."""

from collections import Counter

from ucurve.assess.records import Fit
from ucurve.errors import count, listing
from ucurve.explain.inspection import Inspection
from ucurve.report import phrases
from ucurve.report.layout import Bullets, Section
from ucurve.report.story import joined

_ROLES = {
    "weights": "weighs the rows",
    "counts": "says how many cases a row stands for",
    "time": "puts the rows in order",
}


def section(fit: Fit, seen: Inspection, notes: list[str]) -> Section:
    kinds = Counter(
        "categorical" if f.levels else "date" if f.is_date else "numeric"
        for f in fit.design.features
    )
    rows = count(fit.rows, "row" if fit.recipe.counts is None else "case")
    if seen.height is not None and seen.height > fit.rows and fit.recipe.counts is None:
        rows = f"{fit.rows:,} of the table's {count(seen.height, 'row')}"
    words = [f"The model was fitted on {rows}."] * bool(fit.rows)
    words += [] if fit.method.is_fitted else phrases.of_tariff(fit)
    if kinds:
        by_kind = joined([f"{n:,} {kind}" for kind, n in kinds.items()])
        words.append(f"It was given {count(kinds.total(), 'predictor')}: {by_kind}.")
    words += filter(None, [fit.design.response.shown.description])
    if fit.smearing is not None:
        words.append(
            f"It predicts {fit.recipe.target}; this page gives {fit.subject} where it can."
        )
    roles = {name: does for role, does in _ROLES.items() if (name := getattr(fit.recipe, role))}
    points = [f"The column {name!r} {does}." for name, does in roles.items()]
    explained = {*roles, *(name for note in fit.notes for name in note.columns)}
    if unused := [name for name in seen.unused if name not in explained]:
        has_formula = fit.recipe.formula is not None
        why = "because the formula does not name them" if has_formula else "at your request"
        points.append(f"Not used as predictors, {why}: {listing(unused, most=12)}.")
    part = Section("The data", [" ".join([*words, *phrases.family(fit)])])
    if points or notes:
        part.blocks.append(Bullets(points + notes))
    return part
