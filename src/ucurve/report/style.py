"""The one look of every figure, in Okabe and Ito's colours for the colour-blind."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.style
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter
from rich.cells import cell_len, set_cell_size

from ucurve.report.text import brief, clean

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
BLUE, RED, GREEN = COLOURS[:3]
GREY = "#777777"

_DRAWING = threading.RLock()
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
    """Over the caller's settings, or ``fresh`` ones. They are global, so threads take turns."""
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
    for text in (
        ax.xaxis.label,
        ax.yaxis.label,
        *ax.findobj(Text),
        *ax.get_xticklabels(),
        *ax.get_yticklabels(),
    ):
        text.set_parse_math(False)
    return ax


def as_svg(
    draw: Callable[[Axes], object],
    size: tuple[float, float],
    left: float = 0.72,
    right: float = 0.15,
) -> str:
    """A figure for a page. Margins, in inches, are fixed: fitting them doubles the time."""
    (width, height), out = size, io.StringIO()
    with styled(fresh=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=size)
        draw(
            figure.add_axes(
                (left / width, 0.5 / height, 1 - (left + right) / width, 1 - 0.8 / height)
            )
        )
        figure.savefig(
            out, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    svg = out.getvalue()
    return re.sub(r"(?<=>)\s+(?=<)", "", svg[svg.index("<svg") :])


def short(name: object, most: int = 24) -> str:
    """A label of at most so many character cells."""
    text = clean(str(name))
    text = f"\u200b{text}" if text.startswith("_") else text  # Else a legend would leave it out.
    return text if cell_len(text) <= most else set_cell_size(text, most - 1).rstrip() + "…"


def margin_for(labels: list[str]) -> float:
    return 0.25 + 0.078 * max(map(cell_len, labels), default=0)


def plain_ticks(ax: Axes, which: str = "xy") -> None:
    """Few ticks, written as the text writes numbers."""
    for name in which:
        plain_axis(getattr(ax, f"{name}axis"))


def plain_axis(axis: Any) -> None:
    if axis.get_scale() == "log":
        axis.set_minor_locator(mpl.ticker.NullLocator())
        axis.get_major_locator().set_params(numticks=5)
    else:
        axis.get_major_locator().set_params(nbins=4)
    axis.set_major_formatter(FuncFormatter(_tick))


def _tick(value: float, _: object) -> str:
    if 1e5 <= abs(value) < 1e9 and value % 1000 == 0:
        return f"{value / 1e3:g}k" if abs(value) < 1e6 else f"{value / 1e6:g}M"
    if 1e3 <= abs(value) < 1e4:  # It may be a year.
        return f"{value:g}"
    return brief(round(float(value), 12) or 0.0, 6) if 1e-3 <= abs(value) < 1e9 else f"{value:.3g}"
