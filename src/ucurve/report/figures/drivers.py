"""A driver or a pair, in the target's units, on the scale that all of them share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ucurve.assess.records import Fit
from ucurve.report import story
from ucurve.report.figures.style import COLOURS, GREY, date_axis, percent_axis, plain_axis, short
from ucurve.summaries.outline import Driver, Span

# The rows' bars take up this share of a figure's height.
_BARS = 0.14
_LEVEL_ROOM = 30


def shared_limits(fit: Fit, drivers: list[Driver]) -> tuple[float, float]:
    """The y limits that all drivers share, with room below for the bars."""
    means = np.concatenate([d.means[..., _entries(fit)].ravel() for d in drivers])
    low, high = means.min(), means.max()
    reach = (high - low) or 1.0
    return low - (0.1 + _BARS) * reach, high + 0.08 * reach


def is_slanted(span: Span) -> bool:
    """Whether a span's levels are too long to stand side by side."""
    return bool(span.variable.levels) and max(map(len, span.labels)) * len(span.x) > _LEVEL_ROOM


def driver(fit: Fit, dependence: Driver, limits: tuple[float, float], ax: Axes) -> None:
    """Draw a line for each value of a pair's second variable, or for each of several classes."""
    span, entries = dependence.spans[0], _entries(fit)
    x = np.arange(len(span.x)) if span.variable.levels else span.x
    if len(dependence.spans) > 1:
        lines = dependence.means[..., story.chief_entry(fit, dependence)].T
        labels = story.values_of(dependence.spans[1])
        title = short(dependence.spans[1].variable.name, 14) + ":"
    else:
        lines, title = dependence.means[:, entries].T, ""
        labels = [fit.design.response.shown.entries[k] for k in entries if len(entries) > 1]
    for k, line in enumerate(lines):
        if span.variable.levels:
            apart = (k - (len(lines) - 1) / 2) * 0.5 / len(lines)
            ax.plot(x + apart, line, "o", color=COLOURS[k], ms=5)
        else:
            ax.plot(x, line, color=COLOURS[k], marker="o" if len(x) < 8 else None, ms=4)
    if labels:
        room = max((36 - len(title)) // len(labels) - 3, 3)
        handles, names = list(ax.lines), [short(label, room) for label in labels]
        if title:
            handles, names = [*ax.plot([], [], alpha=0), *handles], [title, *names]
        place: Any = {"loc": "lower left", "bbox_to_anchor": (-0.27, 1), "borderaxespad": 0}
        spacing: Any = {"columnspacing": 0.7, "handlelength": 0.9, "handletextpad": 0.3}
        ax.legend(handles, names, ncols=len(names), **place, **spacing)
    if dependence.margins is not None:
        low, high = dependence.band(entries[0])
        if span.variable.levels:
            ax.vlines(x, low, high, color=COLOURS[0], lw=1)
        else:
            ax.fill_between(x, low, high, color=COLOURS[0], alpha=0.15, lw=0)
    assert fit.outline is not None
    if len(entries) == 1:
        ax.axhline(fit.outline.mean[entries[0]], color=GREY, lw=0.6, ls="--")
    _rows(span, x, ax)
    ax.set(ylim=limits, ylabel=short(story.quantity(fit), 28))
    (percent_axis if story.is_share(fit) else plain_axis)(ax.yaxis)
    if story.is_share(fit) or min(line.min() for line in lines) >= 0 > limits[0]:
        ax.set_yticks([t for t in ax.get_yticks() if max(limits[0], 0) <= t <= limits[1]])


def _entries(fit: Fit) -> list[int]:
    return list(fit.design.response.shown.entries)[: len(COLOURS)]


def _rows(span: Span, x: np.ndarray, ax: Axes) -> None:
    """Draw where the rows lie, as grey bars, and the axis below them."""
    if span.variable.levels:
        edges = np.add.outer(x, [-0.3, 0.3]).ravel()
        shares = np.outer(span.shares, [1, 0]).ravel()[:-1]
        slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        room, look = (13, slant) if is_slanted(span) else (_LEVEL_ROOM, {})
        ax.set_xticks(x, [short(label, room) for label in span.labels], **look)
        ax.set_xlim(-0.6, len(x) - 0.4)
    else:
        middles = (x[1:] + x[:-1]) / 2
        edges = np.r_[2 * x[0] - middles[0], middles, 2 * x[-1] - middles[-1]]
        shares = span.shares / np.maximum(np.diff(edges), np.median(np.diff(edges)))
        (date_axis if span.variable.is_date else plain_axis)(ax.xaxis)
        if not span.variable.is_date and not (x % 1).any():
            ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        ax.set(xlim=edges[[0, -1]], xlabel=short(span.variable.name, 30))
    heights = np.append(_BARS * shares / shares.max(), 0)
    transform = ax.get_xaxis_transform()
    ax.fill_between(edges, heights, step="post", color="#dddddd", lw=0, transform=transform)
