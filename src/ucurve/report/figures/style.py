"""The one look of every figure, in Okabe and Ito's colours for the colour-blind."""

import io
import math
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import matplotlib as mpl
import matplotlib.style
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import Formatter, FuncFormatter
from rich.cells import cell_len

from ucurve.report.text import brief, clean

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
BLUE, RED, GREEN = COLOURS[:3]
GREY = "#777777"

_USUAL_TICKS = 7
# From what size, in what unit, and its sign.
_SUFFIXES = ((1e12, 1e12, "T"), (1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e5, 1e3, "k"))
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_DRAWING = threading.RLock()
_BLANKS: list[tuple[Figure, Axes]] = []
_SETTINGS: Any = {
    "font.size": 9,
    "text.usetex": False,
    "text.parse_math": False,  # A $ in a name is a dollar sign.
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Placing a title by itself is slow.
    "legend.frameon": False,
    "legend.fontsize": 8,
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "svg.hashsalt": "ucurve",
}


@contextmanager
def styled(*, fresh: bool = False) -> Iterator[None]:
    """Style the caller's settings, or ``fresh`` ones. They are global, so threads take turns."""
    with _DRAWING, matplotlib.style.context([*(["default"] if fresh else []), _SETTINGS]):
        yield


def on_axes(
    draw: Callable[[Axes], object], ax: Axes | None, size: tuple[float, float] = (5.5, 3.6)
) -> Axes:
    """Draw on the caller's axes, or on a new pyplot figure."""
    with styled():
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        draw(ax)
    # Labels that the axes had before were made under the caller's settings.
    texts = [ax.xaxis.label, ax.yaxis.label, *ax.findobj(Text)]
    for text in (*texts, *ax.get_xticklabels(), *ax.get_yticklabels()):
        text.set_parse_math(False)
    return ax


def as_svg(
    draw: Callable[[Axes], object],
    size: tuple[float, float],
    left: float = 0.8,
    right: float = 0.28,
    bottom: float = 0.5,
) -> str:
    """A figure for a page. Margins, in inches, are fixed: fitting them doubles the time."""
    (width, height), out = size, io.StringIO()
    with styled(fresh=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, ax = _BLANKS.pop() if _BLANKS else _blank()
        wide, tall = width - left - right, height - bottom - 0.3
        figure.set_size_inches(size)
        ax.set_position((left / width, bottom / height, wide / width, tall / height))
        ax.xaxis.set_label_coords(0.5, -0.28 / tall)
        ax.yaxis.set_label_coords((0.16 - left) / wide, 0.5)
        draw(ax)
        no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(out, format="svg", metadata=no_metadata)
    svg = out.getvalue()
    return re.sub(r"(?<=>)\s+(?=<)", "", svg[svg.index("<svg") :])


def prepare_blanks(count: int) -> None:
    """Make the axes and ticks for so many of a page's figures, which is a third of their work."""
    with styled(fresh=True):
        _BLANKS.extend(_blank() for _ in range(count))
        for _, ax in _BLANKS:
            for axis in (ax.xaxis, ax.yaxis):
                axis.get_major_ticks(_USUAL_TICKS)


def _blank() -> tuple[Figure, Axes]:
    figure = Figure()
    return figure, figure.add_axes((0, 0, 1, 1))


def short(name: object, most: int = 24) -> str:
    """A label that is no wider than so many letters."""
    text = clean(str(name))
    text = f"\u200b{text}" if text.startswith("_") else text  # Else a legend would leave it out.
    if _width(text) <= most:
        return text
    fits = sum(1 for end in accumulate(map(_width, text)) if end <= most - 1)
    return text[:fits].rstrip() + "…"


def _width(text: str) -> float:
    """A text's width in ordinary letters. The browser chooses the font, so this is rough."""
    return sum(1.65 if c in "MW@%m" else 1.2 if c.isupper() else cell_len(c) for c in text)


def margin_for(labels: list[str]) -> float:
    return 0.25 + 0.085 * max(map(_width, labels), default=0)


def plain_ticks(ax: Axes, which: str = "xy") -> None:
    """Give the axes few ticks, written as the text writes numbers."""
    for name in which:
        plain_axis(getattr(ax, f"{name}axis"))


def plain_axis(axis: Any) -> None:
    if axis.get_scale() == "log":
        axis.set_minor_locator(mpl.ticker.NullLocator())
        axis.get_major_locator().set_params(numticks=5)
    else:
        axis.get_major_locator().set_params(nbins=4)
    axis.set_major_formatter(_Ticks())


def percent_axis(axis: Any) -> None:
    axis.get_major_locator().set_params(nbins=5, steps=[1, 2, 5, 10])
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 10) or 0:g}%"))


def date_axis(axis: Any) -> None:
    """Label an axis of days from 1970, which is how Matplotlib counts them too."""
    axis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))  # type: ignore[no-untyped-call]
    axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


class _Ticks(Formatter):
    """All of an axis's ticks in one style."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return brief(x, 6)

    def format_ticks(self, values: Any) -> list[str]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        shown = [value for value in values if low <= value <= high] or [0.0]
        if axis.get_scale() == "log":
            is_plain = min(shown) > 5e-4 and max(shown) < 5e4
            return [brief(value, 6) if is_plain else _power(value) for value in values]
        return tick_labels(values, max(map(abs, shown)))


def tick_labels(values: Sequence[float], largest: float) -> list[str]:
    """Labels for even steps, with one suffix and one number of decimals."""
    step = abs(values[1] - values[0]) if len(values) > 1 else abs(values[0]) or 1
    if largest >= 1e15 or 0 < largest < 1e-4:
        exponent = math.floor(math.log10(largest))
        return [f"{round(v / 10.0**exponent, 6):g}×{_power(10.0**exponent)}" for v in values]
    fitting = ((u, sign) for least, u, sign in _SUFFIXES if largest >= least and step >= u / 100)
    unit, suffix = next(fitting, (1, ""))
    scaled = [value / unit for value in values]
    decimals = next(
        (d for d in range(12) if all(abs(round(v, d) - v) < 1e-6 * step / unit for v in scaled)), 12
    )
    comma = "" if min(values) >= 1000 and largest < 3000 else ","  # They may be years.
    return [f"{v:{comma}.{decimals}f}{suffix}" if round(v, decimals) else "0" for v in scaled]


def _power(value: float) -> str:
    return "10" + str(round(math.log10(value))).translate(_RAISED) if value > 0 else "0"
