"""How a model was chosen: the leaderboard, the U-curve, and the coefficients along the knob."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ucurve.assess.records import Estimate, Fit, Ranking
from ucurve.assess.tuning.selection import choose
from ucurve.numerics.arrays import Floats
from ucurve.report import phrases
from ucurve.report.figures.style import BLUE, GREEN, GREY, RED, plain_ticks, short

_MOST_PATHS = 30


def leaderboard_rows(ranking: Ranking) -> list[tuple[str, Estimate, str]]:
    rows = [
        (
            short(phrases.label(ranking, e)),
            e.estimate,
            phrases.standing(ranking, e).partition(",")[0],
        )
        for e in ranking.distinct
    ]
    extra = [("(boosting)", ranking.yardstick, "")] if ranking.yardstick else []
    if ranking.page and ranking.page not in ranking.entries:
        rows.append(("(page)", ranking.page.estimate, "tied" * ranking.page.is_tied))
    return [*rows, *extra, ("(baseline)", ranking.baseline, "")]


def _units(loss: str, in_units: bool) -> tuple[Callable[[Any], Any], str]:
    """A function that shows an error, and the error's name. A squared one may go by its root."""
    if in_units and loss == "squared":
        return lambda error: np.sqrt(np.maximum(error, 0)), phrases.measure(loss)
    return np.asarray, phrases.loss_name(loss)


def leaderboard(ranking: Ranking, ax: Axes, *, in_units: bool = False) -> None:
    rows, (shown, name) = leaderboard_rows(ranking), _units(ranking.winner.fit.loss, in_units)
    looks = {"winner": (RED, "D", RED), "tied": (BLUE, "o", BLUE), "": (GREY, "o", "white")}
    for mark, (colour, shape, face) in looks.items():
        if bars := [(y, e.low, e.error, e.high) for y, (_, e, m) in enumerate(rows) if m == mark]:
            y, (low, error, high) = np.array(bars)[:, 0], shown(np.array(bars).T[1:])
            ax.hlines(y, low, high, color=colour)
            ax.plot(error, y, shape, color=colour, mfc=face, label=mark or None)
    # One erratic method's interval must not squeeze the others.
    reach = 1.2 * shown(np.nanmax([ranking.baseline.high, *(e.error for _, e, _ in rows)]))
    if ax.get_xlim()[1] > reach > 0:
        ax.set_xlim(0, reach)
    ax.set_yticks(range(len(rows)), [label for label, *_ in rows])
    ax.set(ylim=(len(rows) - 0.5, -0.7), xlabel=f"{name}, with 95% interval")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 0.99), ncols=2, borderaxespad=0)
    plain_ticks(ax, "x")


def _flexibility(fit: Fit, ax: Axes) -> Floats:
    """The knobs as x, from simple on the left to flexible on the right."""
    knob, x = fit.method.knob, fit.curve.columns["knob"].copy()
    assert knob is not None
    usable = x[np.isfinite(x) & (x > 0)]
    is_wide = len(usable) > 1 and usable.max() > 25 * usable.min()
    if is_wide and knob.symbol != "size" and x.min() >= 0:
        ax.set_xscale("log")
        x = np.clip(x, usable.min() / 3, usable.max() * 3)
    elif knob.whole:
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.xaxis.set_inverted(knob.large_is_simple)
    ax.set_xlabel(f"{short(knob.symbol)} (more flexible →)")
    return x


def curve(fit: Fit, ax: Axes, *, legend: bool = True, in_units: bool = False) -> None:
    x, columns, (shown, name) = _flexibility(fit, ax), fit.curve.columns, _units(fit.loss, in_units)
    ax.plot(x, shown(columns["train"]), color=GREY, ls="--", label="training")
    if "cv" in columns and np.isfinite(cv := columns["cv"]).any():
        se, best, simple = columns["se"], choose(cv), choose(cv, columns["se"])
        ax.fill_between(x, shown(cv - se), shown(cv + se), color=BLUE, alpha=0.15, lw=0)
        cv = shown(cv)
        ax.plot(x, cv, color=BLUE, label="held out")
        ax.plot(x[best], cv[best], "o", color=RED, label="least")
        ax.plot(x[simple], cv[simple], "s", color=GREEN, mfc="none", ms=8, label="simpler")
        # An overfit's huge error must not flatten the rest.
        top, low = 1.4 * np.nanmax([cv[0], shown(fit.baseline)]), np.nanmin(shown(columns["train"]))
        if np.nanmax(cv) > top > low:
            ax.set_ylim(low - 0.05 * (top - low), top)
    ax.set_ylabel(name)
    if legend:
        spacing: Any = {"columnspacing": 0.8, "handlelength": 1.2, "handletextpad": 0.4}
        ax.legend(loc="lower left", bbox_to_anchor=(-0.2, 0.99), ncols=4, **spacing)
    plain_ticks(ax)


def page(ranking: Ranking, ax: Axes) -> None:
    """Draw the page's error against its lines, with the winner's as a level line."""
    assert ranking.page is not None
    fit = ranking.page.fit
    columns, (shown, name) = fit.curve.columns, _units(fit.loss, in_units=True)
    ax.plot(columns["knob"], shown(columns["cv"]), "o-", color=BLUE, ms=3, label="a page")
    winner = f"the winner, {short(ranking.winner.label)}"
    ax.axhline(float(shown(ranking.estimate.error)), color=RED, ls="--", label=winner)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set(xlabel="most lines", ylabel=name)
    ax.legend(loc="upper right")
    plain_ticks(ax)


def path(fit: Fit, ax: Axes) -> None:
    """Draw the coefficients that move most, each as a share of its largest size."""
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
        ranges = [f.high - f.low for f in features if not f.levels]
        spans[span.start : span.stop - term.marked] = np.prod(ranges)
    return spans
