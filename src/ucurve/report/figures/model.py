"""What a model is made of: its predictors' importance, a tree, and one row's reasons."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from ucurve.assess.records import Fit
from ucurve.report import phrases, tables
from ucurve.report.figures.style import BLUE, GREY, RED, percent_axis, plain_ticks, short
from ucurve.report.text import brief

MOST_BARS = 15
_MOST_STEPS, _MOST_NODES = 10, 31


def importance(ranks: pl.DataFrame, ax: Axes) -> None:
    names, shares = ranks.head(MOST_BARS)["variable", "share"]
    ax.barh(range(len(names)), shares.fill_null(0), color=BLUE)
    ax.set_yticks(range(len(names)), [short(name) for name in names])
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel="share of importance")
    percent_axis(ax.xaxis)


def tree_nodes(fit: Fit) -> pl.DataFrame:
    """The top of a tree: its whole levels, as far as there is room for their nodes."""
    nodes = tables.findings(fit)["nodes"]
    depth = int(nodes["depth"].sort()[_MOST_NODES]) if len(nodes) > _MOST_NODES else len(nodes)
    return nodes.filter(pl.col("depth") < depth).with_columns(
        cut=(pl.col("depth") == depth - 1) & ~pl.col("leaf")
    )


def tree(fit: Fit, ax: Axes) -> None:
    """Draw a tree with a line a node, so that no label can cover another."""
    nodes = tree_nodes(fit).to_dicts()
    line = {node["node"]: y for y, node in enumerate(nodes)}
    for y, node in enumerate(nodes):
        x, ends = node["depth"], node["leaf"] or node["cut"]
        if node["parent"] is not None:
            above = line[node["parent"]]
            ax.plot([x - 1, x - 1, x], [above, y, y], color="#bbbbbb", lw=1, zorder=1)
        ax.plot(x, y, "s" if ends else "o", color=RED if ends else BLUE, ms=5)
        rule = short(node["rule"], 44 - 2 * x) + (" …" if node["cut"] else "")
        ax.text(x + 0.45, y, rule, va="center")
        said = phrases.leaf(node, fit, lambda label: short(label, 7))
        weight, colour = ("bold", "black") if ends else (None, GREY)
        ax.text(26, y, said, va="center", ha="right", weight=weight, color=colour)
        ax.text(30, y, f"{node['rows']:,}", va="center", ha="right", color=GREY)
    for x, heading in ((26, short(fit.recipe.target, 16)), (30, "rows")):
        ax.text(x, -1, heading, va="center", ha="right", style="italic")
    ax.set(xlim=(-0.5, 30), ylim=(len(nodes) - 0.5, -1))
    ax.set_axis_off()


def waterfall(parts: Mapping[str, float], scale: str, ax: Axes, *, is_log: bool) -> None:
    """Draw the steps from the base to the prediction, the largest contributions first.

    Logs are drawn in the target's own units, where each step is a percentage.
    """
    (_, base), *steps, (_, total) = parts.items()
    steps = sorted((step for step in steps if step[1]), key=lambda step: -abs(step[1]))
    if len(rest := steps[_MOST_STEPS:]) > 1:
        steps = [*steps[:_MOST_STEPS], (f"{len(rest)} others", sum(size for _, size in rest))]
    edges = np.cumsum([base, *(size for _, size in steps)])
    if is_log:
        edges, base, total = np.exp(edges), np.exp(base), np.exp(total)
    starts, sizes, places = edges[:-1], np.diff(edges), 1 + np.arange(len(steps))
    bars = ax.barh(places, sizes, left=starts, color=[RED if size > 0 else BLUE for size in sizes])
    words = [f"{'+' if size > 0 else ''}{brief(size, 3)}" for size in sizes]
    if is_log:
        words = [f"{share:+.1%}" for share in sizes / starts]
    ax.bar_label(bars, words, padding=3)
    joints = np.arange(len(steps) + 1)
    ax.vlines([*starts, total], joints, joints + 1, color=GREY, lw=0.6)
    ax.plot([base, total], [0, len(steps) + 1], "D", color="black", ms=5)
    names = (short(name) for name, _ in steps)
    labels = [f"base: {brief(base)}", *names, f"prediction: {brief(total)}"]
    ax.set_yticks(range(len(labels)), labels)
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlabel=scale)
    plain_ticks(ax, "x")
