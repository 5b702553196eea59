"""Each figure, drawn from records onto axes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from ucurve.assess.inspection import Residuals
from ucurve.assess.records import Estimate, Fit, Ranking
from ucurve.assess.selection import choose
from ucurve.numerics.arrays import Floats
from ucurve.report import phrases, tables
from ucurve.report.classification import shown_classes
from ucurve.report.style import BLUE, COLOURS, GREEN, GREY, RED, plain_ticks, short
from ucurve.report.text import brief
from ucurve.responses.classes import Classes
from ucurve.responses.evidence import Classified

MOST_BARS = 15
_MOST_PATHS, _MOST_STEPS = 30, 10


def leaderboard_rows(ranking: Ranking) -> list[tuple[str, Estimate, str]]:
    rows = [
        (short(e.label), e.estimate, phrases.standing(ranking, e).partition(",")[0])
        for e in ranking.entries
    ]
    extra = [("(boosting)", ranking.yardstick, "")] if ranking.yardstick else []
    return [*rows, *extra, ("(baseline)", ranking.baseline, "")]


def leaderboard(ranking: Ranking, ax: Axes) -> None:
    rows = leaderboard_rows(ranking)
    looks = {"winner": (RED, "D", RED), "tied": (BLUE, "o", BLUE), "": (GREY, "o", "white")}
    for mark, (colour, shape, face) in looks.items():
        if own := [(y, e.low, e.error, e.high) for y, (_, e, m) in enumerate(rows) if m == mark]:
            y, low, error, high = np.array(own).T
            ax.hlines(y, low, high, color=colour)
            ax.plot(error, y, shape, color=colour, mfc=face, label=mark or None)
    # One erratic method's interval must not squeeze the others.
    reach = 1.2 * np.nanmax([ranking.baseline.high, *(e.error for _, e, _ in rows)])
    if ax.get_xlim()[1] > reach > 0:
        ax.set_xlim(0, reach)
    ax.set_yticks(range(len(rows)), [label for label, *_ in rows])
    ax.set(
        ylim=(len(rows) - 0.5, -0.7),
        xlabel=f"{phrases.loss_name(ranking.winner.fit.loss)}, with 95% interval",
    )
    ax.legend(loc="lower left", bbox_to_anchor=(0, 0.99), ncols=2, borderaxespad=0)
    plain_ticks(ax, "x")


def _flexibility(fit: Fit, ax: Axes) -> Floats:
    """The knobs as x, from simple on the left to flexible on the right."""
    knob, x = fit.method.knob, fit.curve.columns["knob"].copy()
    assert knob is not None
    usable = x[np.isfinite(x) & (x > 0)]
    if (
        len(usable) > 1
        and usable.max() > 25 * usable.min()
        and knob.symbol != "size"
        and x.min() >= 0
    ):
        ax.set_xscale("log")
        x = np.clip(x, usable.min() / 3, usable.max() * 3)
    elif knob.whole:
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.xaxis.set_inverted(knob.large_is_simple)
    ax.set_xlabel(f"{short(knob.symbol)} (more flexible →)")
    return x


def curve(fit: Fit, ax: Axes, *, legend: bool = True) -> None:
    x, columns = _flexibility(fit, ax), fit.curve.columns
    ax.plot(x, columns["train"], color=GREY, ls="--", label="training")
    if "cv" in columns and np.isfinite(cv := columns["cv"]).any():
        se, best = columns["se"], choose(cv)
        ax.fill_between(x, cv - se, cv + se, color=BLUE, alpha=0.15, lw=0)
        ax.plot(x, cv, color=BLUE, label="CV ± se")
        ax.plot(x[best], cv[best], "o", color=RED, label="minimum")
        ax.plot(
            x[simple := choose(cv, se)],
            cv[simple],
            "s",
            color=GREEN,
            mfc="none",
            ms=8,
            label="one se",
        )
        # An overfit's huge error must not flatten the rest.
        top, low = 1.4 * np.nanmax([cv[0], fit.baseline]), np.nanmin(columns["train"])
        if np.nanmax(cv) > top > low:
            ax.set_ylim(low - 0.05 * (top - low), top)
    ax.set_ylabel(phrases.loss_name(fit.loss))
    if legend:
        spacing: Any = {"columnspacing": 0.8, "handlelength": 1.2, "handletextpad": 0.4}
        ax.legend(loc="lower left", bbox_to_anchor=(-0.2, 0.99), ncols=4, **spacing)
    plain_ticks(ax)


def path(fit: Fit, ax: Axes) -> None:
    """The coefficients that move most, each as a share of its largest size."""
    assert fit.curve.coefficients is not None
    x, slopes = _flexibility(fit, ax), fit.curve.coefficients[..., 1:]
    slopes = slopes.reshape(len(x), -1) * np.resize(column_spans(fit), slopes[0].size)
    order = np.argsort(-np.abs(slopes).mean(axis=0))[:_MOST_PATHS]
    ax.plot(x, slopes[:, order[5:]], color="#bbbbbb", lw=0.7)
    for j in order[:5]:
        ax.plot(x, slopes[:, j], label=short(fit.design.names[j % fit.design.width], 16))
    ax.axvline(np.clip(fit.point["knob"], x.min(), x.max()), color=GREY, ls=":")
    ax.set_ylabel("coefficient × range")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    plain_ticks(ax)


def column_spans(fit: Fit) -> Floats:
    """Each column's range, which makes coefficients comparable."""
    design, spans = fit.design, np.ones(fit.design.width)
    for term, span in zip(design.terms, design.spans, strict=True):
        features = (design.features[f.feature] for f in term.factors if f.basis is None)
        spans[span.start : span.stop - term.marked] = np.prod(
            [f.high - f.low for f in features if not f.levels]
        )
    return spans


def importance(rises: Mapping[str, float], loss: str, ax: Axes) -> None:
    names = list(rises)[:MOST_BARS]
    ax.barh(range(len(names)), [rises[name] for name in names], color=BLUE)
    ax.set_yticks(range(len(names)), [short(name) for name in names])
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=f"rise in {phrases.loss_name(loss)}")
    plain_ticks(ax, "x")


def tree_nodes(fit: Fit, most: int = 31) -> pl.DataFrame:
    """The top of a tree: its whole levels, as far as so many nodes allow."""
    nodes = tables.findings(fit)["nodes"]
    depth = int(nodes["depth"].sort()[most]) if len(nodes) > most else len(nodes)
    return nodes.filter(pl.col("depth") < depth).with_columns(
        cut=(pl.col("depth") == depth - 1) & ~pl.col("leaf")
    )


def tree(fit: Fit, ax: Axes) -> None:
    """A line a node, so that no label can cover another."""
    nodes = tree_nodes(fit).to_dicts()
    line = {node["node"]: y for y, node in enumerate(nodes)}
    for y, node in enumerate(nodes):
        x, ends = node["depth"], node["leaf"] or node["cut"]
        if node["parent"] is not None:
            ax.plot(
                [x - 1, x - 1, x], [line[node["parent"]], y, y], color="#bbbbbb", lw=1, zorder=1
            )
        ax.plot(x, y, "s" if ends else "o", color=RED if ends else BLUE, ms=5)
        ax.text(
            x + 0.45,
            y,
            short(node["rule"], 44 - 2 * x) + (" …" if node["cut"] else ""),
            va="center",
        )
        said = phrases.leaf(node, fit, lambda label: short(label, 7))
        ax.text(
            26,
            y,
            said,
            va="center",
            ha="right",
            weight="bold" if ends else None,
            color="black" if ends else GREY,
        )
        ax.text(30, y, f"{node['rows']:,}", va="center", ha="right", color=GREY)
    for x, heading in ((26, short(fit.recipe.target, 16)), (30, "rows")):
        ax.text(x, -1, heading, va="center", ha="right", style="italic")
    ax.set(xlim=(-0.5, 30), ylim=(len(nodes) - 0.5, -1))
    ax.set_axis_off()


def residuals(rows: Residuals, ax: Axes) -> None:
    ax.axhline(0, color=GREY, lw=0.6)
    ax.plot(rows.predicted, rows.residuals, "o", color=BLUE, ms=3, alpha=0.45, mew=0)
    ax.set(xlabel="held-out prediction", ylabel="scaled residual")
    plain_ticks(ax)


def roc(classified: Classified, classes: Classes, ax: Axes) -> None:
    for c in shown_classes(classes)[: len(COLOURS)]:
        one = classified.each[c]
        ax.plot(*one.roc.T, label=f"{short(classes.labels[c], 14)}: AUC {one.auc:.3f}")
    _unit_square(ax, "false positive rate", "true positive rate", 1)


def calibration(classified: Classified, classes: Classes, ax: Axes) -> None:
    shown = shown_classes(classes)[: len(COLOURS)]
    for c in shown:
        ax.plot(
            *classified.each[c].calibration[:, 1:].T, "o-", ms=4, label=short(classes.labels[c], 14)
        )
    top = max(np.nanmax(classified.each[c].calibration[:, 1:]) for c in shown)
    _unit_square(ax, "predicted probability", "observed share", min(1, 1.1 * top) or 1)


def tenths(means: Floats, target: str, ax: Axes) -> None:
    """For each tenth of the predictions, their mean and the mean target."""
    ends = [np.nanmin(means[:, 1:]), np.nanmax(means[:, 1:])]
    ax.plot(ends, ends, color=GREY, lw=0.6, ls="--")
    ax.plot(*means[:, 1:].T, "o-", ms=4)
    ax.set(xlabel="mean prediction", ylabel=f"mean {short(target)}")
    plain_ticks(ax)


def _unit_square(ax: Axes, x: str, y: str, top: float) -> None:
    ax.plot([0, top], [0, top], color=GREY, lw=0.6, ls="--")
    ax.set(xlabel=x, ylabel=y)
    ax.legend(loc="lower right")


def confusion(classified: Classified, classes: Classes, ax: Axes) -> None:
    counts = classified.confusion
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    ax.pcolormesh(*[np.arange(len(classes) + 1) - 0.5] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= 10:
        for (i, j), n in np.ndenumerate(counts):
            ax.text(
                j,
                i,
                brief(n),
                ha="center",
                va="center",
                color="white" if shares[i, j] > 0.6 else "black",
            )
        ax.set_xticks(
            range(len(classes)), [short(label, 30 // len(classes)) for label in classes.labels]
        )
        ax.set_yticks(range(len(classes)), [short(label, 9) for label in classes.labels])
    ax.set(xlabel="predicted", ylabel="true", ylim=(len(classes) - 0.5, -0.5))


def waterfall(parts: Mapping[str, float], scale: str, ax: Axes) -> None:
    """From the base to the prediction, by the largest contributions first."""
    (_, base), *steps, (_, total) = parts.items()
    steps.sort(key=lambda step: -abs(step[1]))
    if len(rest := steps[_MOST_STEPS:]) > 1:
        steps = [*steps[:_MOST_STEPS], (f"{len(rest)} others", sum(size for _, size in rest))]
    sizes = np.array([size for _, size in steps])
    starts, places = base + np.cumsum(sizes) - sizes, 1 + np.arange(len(steps))
    bars = ax.barh(places, sizes, left=starts, color=[RED if size > 0 else BLUE for size in sizes])
    ax.bar_label(bars, [f"{'+' if size > 0 else ''}{brief(size, 3)}" for size in sizes], padding=3)
    ax.vlines(
        [*starts, total],
        np.arange(len(steps) + 1),
        1 + np.arange(len(steps) + 1),
        color=GREY,
        lw=0.6,
    )
    ax.plot([base, total], [0, len(steps) + 1], "D", color="black", ms=5)
    labels = [
        f"base: {brief(base)}",
        *(short(name) for name, _ in steps),
        f"prediction: {brief(total)}",
    ]
    ax.set_yticks(range(len(labels)), labels)
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlabel=scale)
    plain_ticks(ax, "x")
