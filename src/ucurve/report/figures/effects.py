"""Figures of what each term adds: a curve, a row of levels, or the surfaces of an interaction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import Feature
from ucurve.models.base import Effect, Surface
from ucurve.models.sums import SumOfTerms
from ucurve.numerics.arrays import Floats, Ints
from ucurve.report.figures.style import (
    BLUE,
    COLOURS,
    GREY,
    date_axis,
    plain_axis,
    plain_ticks,
    short,
)
from ucurve.report.story import values_of
from ucurve.summaries.outline import Span

_MOST_LEVELS, _MOST_PANELS = 12, 3


def curve(fit: Fit, effect: Effect, ax: Axes) -> None:
    feature, reach = _variable(fit, effect), effect.reach(0.95)
    ax.set_title(short(effect.term, 30))
    if feature.levels:
        shown = _shown(feature, effect.x)
        ax.axvline(0, color=GREY, lw=0.6)
        reach = np.nan_to_num(reach[:, shown])
        ax.errorbar(effect.effect[shown], range(len(shown)), xerr=reach, fmt="o", color=BLUE)
        ax.set_yticks(range(len(shown)), [short(feature.levels[k], 16) for k in shown])
        ax.set(ylim=(len(shown) - 0.5, -0.5), xlabel=_scale(fit, effect.output))
        plain_ticks(ax, "x")
        return
    ax.axhline(0, color=GREY, lw=0.6)
    low, high = effect.effect - reach[0], effect.effect + reach[1]
    ax.fill_between(effect.x, low, high, color=BLUE, alpha=0.15, lw=0)
    ax.plot(effect.x, effect.effect, color=BLUE)
    ax.set_ylabel(_scale(fit, effect.output))
    plain_ticks(ax, "y")
    _label(ax.xaxis, feature, effect.x)


def interaction(fit: Fit, surfaces: Sequence[Surface], ax: Axes) -> None:
    """Draw a pair's surface; or a triple's, side by side, for a few values of its third."""
    picks = np.unique(np.linspace(0, len(surfaces) - 1, _MOST_PANELS).round().astype(int))
    shown = [surfaces[k] for k in picks]
    reach = max(np.abs(surface.effect).max() for surface in shown) or 1.0
    if shown[0].x3 is None:
        ax.set_title(short(shown[0].term, 36))
        _surface(fit, shown[0], reach, ax, has_key=True)
        return
    third = shown[0].covariates[2].describe(fit.design)
    ax.set_title(short(shown[0].term, 50), pad=18)
    ax.set_axis_off()
    x = np.array([surface.x3 for surface in shown])
    for k, value in enumerate(values_of(Span(third, x, np.ones(len(x))))):
        panel = ax.inset_axes((k / len(shown), 0, 0.92 / len(shown), 1))
        _surface(fit, shown[k], reach, panel, has_key=k == len(shown) - 1)
        panel.set_title(f"{short(third.name, 12)}: {short(value, 10)}", size=8, loc="left")
        panel.tick_params(axis="x", labelrotation=90)
        if not panel.images:
            panel.set_ylim(-1.05 * reach, 1.05 * reach)
        if k:
            panel.set_ylabel("")
            panel.tick_params(labelleft=False)


def _surface(fit: Fit, pair: Surface, reach: float, ax: Axes, *, has_key: bool) -> None:
    """Draw a curve for each level, if one side is a number and the other has few; or a heat map."""
    features = [covariate.describe(fit.design) for covariate in pair.covariates[:2]]
    sides, table = list(zip(features, (pair.x, pair.x2), strict=True)), pair.effect
    if len(features[0].levels) > len(features[1].levels):  # Long labels go on the left.
        sides, table = sides[::-1], table.T
    (across, x), (down, y) = sides
    table = table[np.ix_(_shown(across, x), _shown(down, y))]
    if not across.levels and 0 < len(down.levels) < len(COLOURS):
        ax.axhline(0, color=GREY, lw=0.6)
        for level, column in zip(down.levels, table.T, strict=True):
            ax.plot(x, column, label=short(level, 8))
        if has_key:
            ax.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1, borderaxespad=0.1)
        ax.set_ylabel(_scale(fit, pair.output))
        plain_ticks(ax, "y")
    else:
        extent = *_ends(across, x), *_ends(down, y)
        image = ax.imshow(
            table.T,
            cmap="RdBu_r",
            vmin=-reach,
            vmax=reach,
            aspect="auto",
            interpolation="none",
            origin="lower",
            extent=extent,
        )
        if has_key:
            bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
            bar.set_label(_scale(fit, pair.output))
            plain_axis(bar.ax.yaxis)
        _label(ax.yaxis, down, y)
    _label(ax.xaxis, across, x)


def _variable(fit: Fit, effect: Effect) -> Feature:
    """An effect's variable. A few bands count as levels; more make a curve of their middles."""
    feature, n = effect.describe(fit.design), len(effect.bands)
    if 0 < n <= _MOST_LEVELS:
        return replace(feature, levels=effect.bands, shares=(1 / n,) * n)
    return feature


def _scale(fit: Fit, output: int) -> str:
    assert isinstance(fit.model, SumOfTerms)
    return short(fit.design.response.shown.effect_name(fit.model.link, output), 23)


def _shown(feature: Feature, x: Floats) -> Ints:
    """The positions of all of a number's values, or of a category's commonest levels."""
    if not feature.levels:
        return np.arange(len(x))
    return np.sort(np.argsort(feature.shares)[::-1][:_MOST_LEVELS])


def _ends(feature: Feature, x: Floats) -> tuple[float, float]:
    if feature.levels:
        return -0.5, len(_shown(feature, x)) - 0.5
    return (x[0], x[-1]) if x[-1] > x[0] else (x[0] - 0.5, x[0] + 0.5)


def _label(axis: Axis, feature: Feature, x: Floats) -> None:
    axis.set_label_text(short(feature.name, 30))
    if feature.levels:
        shown = _shown(feature, x)
        room = max(30 // len(shown), 3) if isinstance(axis, XAxis) else 16
        axis.set_ticks(range(len(shown)), [short(feature.levels[k], room) for k in shown])
    elif feature.is_date:
        date_axis(axis)
    else:
        plain_axis(axis)
