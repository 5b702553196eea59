"""The HTML report, in the reader's order. A module makes each section."""

import platform
from functools import cache
from importlib import import_module
from importlib.metadata import version

from ucurve.assess.records import Fit, Ranking
from ucurve.explain.inspection import Inspection
from ucurve.report import phrases, story
from ucurve.report.figures.style import prepare_blanks
from ucurve.report.flags import as_flags
from ucurve.report.layout import template
from ucurve.report.page import accuracy, choice, data, drivers, lines
from ucurve.version import __version__

_MOST_WARNINGS, _USUAL_FIGURES = 3, 32
_PACKAGES = ("numpy", "scipy", "numba", "polars")
_ASSOCIATIONS = (
    "These are associations in the data. They do not show what would happen if you changed "
    "something, and they may not hold for rows unlike these."
)


def prepare() -> None:
    """Do the work of a comparison's report that needs no result."""
    import_module("ucurve.methods.registry")  # The classes that a result is made of.
    for name in ("report.html", "parts.html"):
        template(name)
    _versions()
    prepare_blanks(_USUAL_FIGURES)


def render(fit: Fit, ranking: Ranking | None, seen: Inspection, command: str) -> str:
    notes = ranking.notes if ranking else fit.notes
    spelt = as_flags if command.startswith("ucurve") else str
    grave = story.grave(notes)[:_MOST_WARNINGS]
    others = [note for note in notes if note not in grave]
    parts = [
        lines.section(fit, ranking),
        data.section(fit, seen, [spelt(n.message) for n in others if n.code not in choice.CODES]),
        drivers.section(fit),
        accuracy.section(fit, seen),
        choice.section(fit, ranking, others, spelt),
    ]
    page = template("report.html").render(
        title=f"Predicting {fit.subject}",
        verdict=story.opening(fit, ranking) or phrases.fitted(fit),
        warnings=[*(spelt(note.message) for note in grave), _ASSOCIATIONS],
        parts=[part for part in parts if part.blocks],
        repeat={
            "Command": command,
            "Seed": str(fit.validation.seed),
            "Versions": _versions(),
            "SHA-256 of the rows used": seen.digest,
        },
    )
    return str(page)


@cache
def _versions() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    return f"ucurve {__version__}, Python {platform.python_version()}, {packages}"


def snippet(fit: Fit, ranking: Ranking | None) -> str:
    """A result as a notebook shows it."""
    grids = [choice.leaderboard(ranking)] if ranking else drivers.coefficients(fit)
    grids += lines.grids(ranking.page.fit if ranking and ranking.page else fit)
    details = phrases.verdict(ranking) if ranking else phrases.fitted(fit)
    verdict = [" ".join(story.opening(fit, ranking)), " ".join(details)]
    notes = ranking.notes if ranking else fit.notes
    return str(template("snippet.html").render(verdict=verdict, grids=grids, notes=notes))
