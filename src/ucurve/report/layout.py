"""The parts that a page is made of, and the templates that lay them out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ucurve.report.figures.style import as_svg
from ucurve.report.text import Figure, clean, number

_SMALL = (3.55, 2.6)
MOST_ROWS = 40


@dataclass(frozen=True)
class Picture:
    """A figure, under its heading and the sentence that says how to read it."""

    svg: Markup
    heading: str
    caption: str


@dataclass(frozen=True)
class Gallery:
    pictures: list[Picture]


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Grid:
    """A table. A cell is its text, and whether that is a number."""

    header: list[tuple[str, bool]]
    rows: list[list[tuple[str, bool]]]
    caption: str = ""


@dataclass
class Section:
    """A heading, and what comes under it. Text is a paragraph, and a section is folded."""

    title: str
    blocks: list["str | Bullets | Grid | Gallery | Section"] = field(default_factory=list)


def template(name: str) -> Any:
    return _pages().get_template(name)


@cache
def _pages() -> Environment:
    def printable(value: Any) -> Any:
        return clean(value) if type(value) is str else value

    pages = Environment(
        loader=PackageLoader("ucurve.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["kind"] = lambda block: type(block).__name__
    return pages


def grid_of(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    caption: str = "",
    most: int | None = MOST_ROWS,
) -> Grid:
    cells = [list(map(_cell, row)) for row in rows]
    if most and len(cells) > most:
        caption = f"{caption} The first {most} rows of {len(cells):,}."
    heads = [(name, all(row[j][1] for row in cells)) for j, name in enumerate(header)]
    return Grid(heads, cells[:most], caption.strip())


def _cell(value: Any) -> tuple[str, bool]:
    if isinstance(value, str):
        return str(value), isinstance(value, Figure)
    return number(value), True


def picture_of(
    draw: Any, heading: str, caption: str, size: tuple[float, float] = _SMALL, **margins: float
) -> Picture:
    return Picture(Markup(as_svg(draw, size, **margins)), heading, caption)  # Its text is escaped.
