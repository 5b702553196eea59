"""The figure that ``model.plot(kind)`` draws."""

from functools import partial
from itertools import groupby, permutations
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from ucurve.assess.records import Fit
from ucurve.errors import AbsentError, InputError, check_choice
from ucurve.report import phrases, tables
from ucurve.report.figures import accuracy, choice, effects, model
from ucurve.report.figures.style import on_axes, short
from ucurve.results.training import Training

_OF_CLASSES = ("roc", "calibration", "confusion", "gains")
KINDS = ("curve", "path", "effect", "tree", "importance", "residuals", "waterfall", *_OF_CLASSES)


def plot(training: Training, kind: str | None, term: str | None, ax: Axes | None) -> Axes:
    training.evaluated()
    fit = training.ranked() if kind == "importance" else training.averaged()
    if kind == "residuals":
        training.source_with(None)
    kind = kind or ("curve" if len(fit.curve) > 1 and term is None else "effect")
    fit = training.with_bands() if kind == "effect" else fit
    check_choice("plot", kind, KINDS)
    if not (draw := _drawing(training, kind, term)):
        raise AbsentError(f"This {fit.method.label} model has no {kind} plot.")
    size = (6, 1 + 0.22 * len(model.tree_nodes(fit))) if kind == "tree" else (5.5, 3.6)
    return on_axes(draw, ax, size)


def waterfall(fit: Fit, explained: pl.DataFrame, ax: Axes | None) -> Axes:
    if "base" not in explained:
        raise AbsentError(f"This {fit.method.label} model has no waterfall plot.")
    if explained["row"].n_unique() != 1 if "row" in explained else len(explained) != 1:
        raise InputError("A waterfall is of one row.", hint="Give it as row=.")
    label = None
    if "class" in explained:  # The likeliest class is shown.
        explained = explained.sort("prediction").tail(1)
        label = str(explained["class"][0])
    parts = explained.drop("row", "class", strict=False).row(0, named=True)
    scale, size = phrases.scale_of_sum(fit, label), (6, 1 + 0.28 * min(len(parts), 13))
    is_log = scale == f"log of {fit.recipe.target}"
    shown = fit.recipe.target if is_log else scale
    return on_axes(partial(model.waterfall, parts, short(shown, 50), is_log=is_log), ax, size)


def _drawing(training: Training, kind: str, term: str | None) -> Any:
    fit = training.fit
    if kind in _OF_CLASSES:
        return fit.evidence and partial(getattr(accuracy, kind), fit.evidence)
    if kind == "effect":
        return _effect(fit, term)
    if kind == "importance":
        ranks = tables.importance(fit)
        return None if ranks is None else partial(model.importance, ranks)
    if kind == "residuals":
        rows = training.inspected().some
        return rows and rows.residuals is not None and partial(accuracy.residuals, rows)
    if kind == "tree":
        return partial(model.tree, fit) if "nodes" in tables.findings(fit) else None
    has_values = kind == "curve" or fit.curve.coefficients is not None
    is_possible = fit.method.knob is not None and has_values
    return partial(getattr(choice, kind), fit) if is_possible else None


def _effect(fit: Fit, term: str | None) -> Any:
    """The drawing of a named term's or predictor's effect, or else of the first."""
    design, drawings = fit.design, dict[str, Any]()
    for curve in fit.effects(200):
        for name in (curve.term, curve.describe(design).name):
            drawings.setdefault(name, partial(effects.curve, fit, curve))
    for _, layers in groupby(fit.model.surfaces(design, 400), lambda s: (s.term, s.output)):
        surfaces = list(layers)
        for names in permutations(c.describe(design).name for c in surfaces[0].covariates):
            drawings.setdefault(":".join(names), partial(effects.interaction, fit, surfaces))
    if term is None or not drawings:
        return next(iter(drawings.values()), None)
    check_choice("effect", term, drawings)
    return drawings[term]
