"""How held-out predictions compare with what happened."""

import numpy as np
from matplotlib.axes import Axes

from ucurve.explain.inspection import Predicted, Timeline
from ucurve.numerics.arrays import Floats
from ucurve.report.figures.style import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    date_axis,
    percent_axis,
    plain_ticks,
    short,
)
from ucurve.report.text import brief
from ucurve.responses.evidence import Classified


def against_actual(y: Floats, predicted: Floats, band: Floats | None, name: str, ax: Axes) -> None:
    """Draw targets against predictions. ``band`` has rows of predictions, lows and highs."""
    ends = [predicted.min(), predicted.max()]
    ax.plot(ends, ends, color=GREY, lw=0.8, ls="--")
    ax.plot(predicted, y, "o", color=BLUE, ms=3, alpha=0.45, mew=0)
    if band is not None:
        ax.set_ylim(ax.get_ylim())  # The rows set the scale.
        ax.fill_between(*band, color=BLUE, alpha=0.12, lw=0)
    ax.set(xlabel=f"predicted {short(name)}", ylabel=f"actual {short(name)}")
    plain_ticks(ax)


def against_time(timeline: Timeline, name: str, ax: Axes) -> None:
    ax.plot(timeline.times, timeline.y, color=GREY, lw=1, label="actual")
    ax.plot(timeline.times, timeline.predicted, color=BLUE, lw=1.2, label="predicted")
    ax.set_ylabel(short(name))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 0.99), ncols=2, borderaxespad=0)
    plain_ticks(ax)
    if timeline.is_date:
        date_axis(ax.xaxis)


def gains(classified: Classified, ax: Axes) -> None:
    shares = classified.confusion.sum(axis=1) / classified.confusion.sum()
    for c in list(classified.classes.shown.entries)[: len(COLOURS)]:
        alarms, hits = classified.by_class[c].roc.T
        flagged = shares[c] * hits + (1 - shares[c]) * alarms
        ax.plot(flagged, hits, label=short(classified.classes.labels[c], 14))
    _unit_square(ax, "share of all rows, likeliest first", "share of the class found", 1)


def residuals(rows: Predicted, ax: Axes) -> None:
    assert rows.residuals is not None
    ax.axhline(0, color=GREY, lw=0.6)
    ax.plot(rows.raw, rows.residuals, "o", color=BLUE, ms=3, alpha=0.45, mew=0)
    ax.set(xlabel="held-out prediction", ylabel="scaled residual")
    plain_ticks(ax)


def roc(classified: Classified, ax: Axes) -> None:
    for c in list(classified.classes.shown.entries)[: len(COLOURS)]:
        one = classified.by_class[c]
        ax.plot(*one.roc.T, label=f"{short(classified.classes.labels[c], 14)}: AUC {one.auc:.3f}")
    _unit_square(ax, "false positive rate", "true positive rate", 1)


def calibration(classified: Classified, ax: Axes) -> None:
    shown = list(classified.classes.shown.entries)[: len(COLOURS)]
    for c in shown:
        label = short(classified.classes.labels[c], 14)
        ax.plot(*classified.by_class[c].calibration[:, 1:].T, "o-", ms=4, label=label)
    top = max(np.nanmax(classified.by_class[c].calibration[:, 1:]) for c in shown)
    _unit_square(ax, "predicted probability", "observed share", min(1, 1.1 * top) or 1)


def tenths(means: Floats, target: str, ax: Axes) -> None:
    """Draw the mean target against the mean prediction, for each tenth of the predictions."""
    ends = [np.nanmin(means[:, 1:]), np.nanmax(means[:, 1:])]
    ax.plot(ends, ends, color=GREY, lw=0.6, ls="--")
    ax.plot(*means[:, 1:].T, "o-", ms=4)
    ax.set(xlabel="mean prediction", ylabel=f"mean {short(target)}")
    plain_ticks(ax)


def double_lift(lift: Floats, rival: str, name: str, ax: Axes) -> None:
    """Draw each group's mean by the model, by its rival and in fact."""
    groups = np.arange(1, len(lift) + 1)
    for means, label, colour in zip(
        lift.T[1:], ("model", rival, "actual"), (BLUE, RED, GREY), strict=True
    ):
        if not np.isnan(means).all():
            ax.plot(groups, means, "o-", ms=4, color=colour, label=short(label))
    ax.set(
        xticks=groups, xlabel="from the largest fall to the largest rise", ylabel=short(name, 36)
    )
    ax.legend(loc="lower left", bbox_to_anchor=(0, 0.99), ncols=3, borderaxespad=0)
    plain_ticks(ax, "y")


def _unit_square(ax: Axes, x: str, y: str, top: float) -> None:
    ax.plot([0, top], [0, top], color=GREY, lw=0.6, ls="--")
    ax.set(xlabel=x, ylabel=y)
    ax.legend(loc="lower right")
    percent_axis(ax.xaxis)
    percent_axis(ax.yaxis)


def confusion(classified: Classified, ax: Axes) -> None:
    classes = classified.classes
    counts = classified.confusion
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    ax.pcolormesh(*[np.arange(len(classes) + 1) - 0.5] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= 10:
        for (i, j), n in np.ndenumerate(counts):
            colour = "white" if shares[i, j] > 0.6 else "black"
            ax.text(j, i, brief(n), ha="center", va="center", color=colour)
        room = 30 // len(classes)
        ax.set_xticks(range(len(classes)), [short(label, room) for label in classes.labels])
        ax.set_yticks(range(len(classes)), [short(label, 9) for label in classes.labels])
    ax.set(xlabel="predicted", ylabel="true", ylim=(len(classes) - 0.5, -0.5))
