"""Which figure ``model.plot(kind)`` draws."""

from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from ucurve.assess.inspection import Inspection
from ucurve.assess.records import Fit
from ucurve.errors import AbsentError, check_choice
from ucurve.report import figures, tables
from ucurve.report.style import on_axes

_OF_CLASSES = ("roc", "calibration", "confusion")
KINDS = ("curve", "path", "effect", "tree", "importance", "residuals", *_OF_CLASSES)


def plot(
    fit: Fit, kind: str | None, term: str | None, inspect: Callable[[], Inspection], ax: Axes | None
) -> Axes:
    kind = kind or ("curve" if len(fit.curve) > 1 and term is None else "effect")
    check_choice("plot", kind, KINDS)
    if (draw := _drawing(fit, kind, term, inspect)) is None:
        raise AbsentError(f"This {fit.method.label} model has no {kind} plot.")
    return on_axes(
        draw, ax, (6, 1 + 0.22 * len(figures.tree_nodes(fit))) if kind == "tree" else (5.5, 3.6)
    )


def _drawing(fit: Fit, kind: str, term: str | None, inspect: Callable[[], Inspection]) -> Any:
    if kind in _OF_CLASSES:
        return fit.classified and partial(getattr(figures, kind), *fit.classified)
    if kind == "effect":
        effects = fit.model.effects(fit.design, 200)
        names = {
            name: e for e in effects[::-1] for name in (e.term, fit.design.features[e.feature].name)
        }
        if term is not None:
            check_choice("effect", term, names)
        return (
            partial(figures.effect, fit, names[term] if term else effects[0], None)
            if effects
            else None
        )
    if kind == "importance":
        return (
            partial(figures.importance, rises, fit.loss)
            if (rises := inspect().importance)
            else None
        )
    if kind == "residuals":
        return (rows := inspect().some) and partial(figures.residuals, rows)
    if kind == "tree":
        return partial(figures.tree, fit) if "nodes" in tables.findings(fit) else None
    possible = fit.method.knob is not None and (
        kind == "curve" or fit.curve.coefficients is not None
    )
    return partial(getattr(figures, kind), fit) if possible else None
