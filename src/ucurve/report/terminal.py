"""Result records as the text that summaries and the command line print."""

import textwrap
from collections.abc import Iterable

import numpy as np
import polars as pl

from ucurve.assess.records import Estimate, Fit, Ranking
from ucurve.errors import Note, count
from ucurve.models.page import page_of
from ucurve.report import classification, lines, phrases, story, tables
from ucurve.report.flags import Spelling
from ucurve.report.inference import coefficient_sections, rating_grids
from ucurve.report.text import Figure, brief, clean, frame, paragraph, sections, table

_CURVE_ROWS = 12
_TABLE_ROWS = 60


def leaderboard_rows(ranking: Ranking) -> tuple[list[str], list[tuple[object, ...]]]:
    fit = ranking.winner.fit

    def errors(cv: float, estimate: Estimate) -> list[float]:
        figures = cv, estimate.error, estimate.low, estimate.high
        return [phrases.as_shown(error, fit.loss) for error in figures]

    rows: list[tuple[object, ...]] = [
        (
            phrases.label(ranking, entry),
            phrases.setting(entry.fit),
            Figure(brief(entry.fit.point["df"], 3)),
            *errors(entry.fit.cv, entry.estimate),
            phrases.standing(ranking, entry),
        )
        for entry in ranking.distinct
    ]
    if (page := ranking.page) and page not in ranking.entries:
        size = count(len(phrases.lines_of(page.fit)), "line")
        rows.append(
            ("(page)", size, round(page.fit.point["df"]), *errors(np.nan, page.estimate), "")
        )
    if ranking.yardstick:
        rows.append(("(boosting)", "", None, *errors(np.nan, ranking.yardstick), "yardstick"))
    rows.append(("(baseline)", "", 1, *errors(fit.baseline, ranking.baseline), ""))
    return ["method", "knob", "df", "cv", "error", "low", "high", ""], rows


def of_ranking(ranking: Ranking, spelt: Spelling = str) -> str:
    fit = ranking.winner.fit
    parts = [
        _opening(fit, ranking, spelt),
        "\n".join(map(paragraph, phrases.verdict(ranking))),
        _page(ranking.page.fit) if ranking.page else "",
        table(*leaderboard_rows(ranking)),
        paragraph(phrases.legend(ranking)),
        *_classified(fit),
        _repeats(fit),
        "\n".join(paragraph(spelt(line), "  ") for line in phrases.skipped(ranking)),
    ]
    return sections(parts)


def of_fit(fit: Fit, spelt: Spelling = str) -> str:
    parts = [
        _opening(fit, None, spelt),
        _page(fit),
        *map(paragraph, phrases.fitted(fit)),
        *_classified(fit),
        _repeats(fit),
        _curve(fit),
        *_findings(fit),
    ]
    return sections(parts)


def _page(fit: Fit) -> str:
    page = page_of(fit.model)
    return "" if page is None else lines.text(page, fit.design, fit.recipe.target)


def _opening(fit: Fit, ranking: Ranking | None, spelt: Spelling) -> str:
    sentences = [*story.opening(fit, ranking), *map(spelt, phrases.leaks(fit))]
    return "\n".join(map(paragraph, sentences))


def of_notes(notes: Iterable[Note]) -> str:
    return "\n".join(paragraph(f"Warning: {note}", "  ") for note in notes)


def rules(nodes: pl.DataFrame, fit: Fit) -> str:
    """A tree with a line a node, indented by depth, and a prediction at each leaf."""
    lines = []
    for node in nodes.iter_rows(named=True):
        leaf = f": {fit.recipe.target} = {phrases.leaf(node, fit)}" if node["leaf"] else ""
        rows = count(node["rows"], "row")
        lines.append(clean(f"{'|  ' * node['depth']}{node['rule']}{leaf} ({rows})"))
    return "\n".join(lines)


def _classified(fit: Fit) -> list[str]:
    return classification.to_text(fit.evidence, fit.baseline_evidence) if fit.evidence else []


def _repeats(fit: Fit) -> str:
    """How much the error and the choice vary from one random split to the next."""
    folds, knobs = fit.curve.folds, fit.curve.columns["knob"]
    if folds is None or not fit.curve.choices or "spread" not in fit.point:
        return ""
    errors = folds.errors[:, np.argmax(knobs == fit.point["knob"])]
    errors = np.bincount(folds.repeat, errors * folds.rows) / np.bincount(folds.repeat, folds.rows)
    low, high = (phrases.in_units(error, fit.loss) for error in (errors.min(), errors.max()))
    measure = phrases.measure(fit.loss)
    text = f"From repeat to repeat, this model's {measure} ran from {low} to {high}."
    if fit.method.knob is not None and len(knobs) > 1:
        chosen = knobs[list(fit.curve.choices)]
        text += (
            f" One repeat alone would have chosen {fit.method.knob.symbol} from "
            f"{brief(chosen.min())} to {brief(chosen.max())}."
        )
    return paragraph(text)


def _curve(fit: Fit) -> str:
    """A dozen evenly spaced rows of the curve, the chosen one among them."""
    curve = tables.curve_in_units(fit)
    if len(curve) == 1 or fit.method.knob is None:
        return ""
    wanted = ("knob", "df", "train", "cv", "se", "spread", "proven", "terms", fit.select)
    curve = curve.select(name for name in curve.columns if name in wanted)
    chosen = np.flatnonzero(fit.curve.columns["knob"] == fit.point["knob"])
    positions = np.union1d(np.linspace(0, len(curve) - 1, _CURVE_ROWS).round().astype(int), chosen)
    rows = [
        ("chosen" if position in chosen else "", knob, Figure(brief(df, 3)), *map(_cell, rest))
        for position, (knob, df, *rest) in zip(positions, curve[positions].iter_rows(), strict=True)
    ]
    symbol = fit.method.knob.symbol
    return table(["", symbol, "model df" if symbol == "df" else "df", *curve.columns[2:]], rows)


def _cell(value: object) -> object:
    if isinstance(value, list):
        return textwrap.shorten(", ".join(value), 60, placeholder=" ...")
    return ("yes" if value else "no") if isinstance(value, bool) else value


def _findings(fit: Fit) -> list[str]:
    """The model's tables about the predictors, as text."""
    said, parts = tables.findings(fit), []
    if (steps := said.get("steps")) is not None:
        parts.append(frame(steps.drop("term"), _TABLE_ROWS, "model.steps") if len(steps) else "")
    if not fit.method.is_fitted:
        return parts
    if (terms := said.get("terms")) is not None:
        rows = [(term, Figure(f"{df:.2f}")) for term, df in terms.iter_rows()]
        parts.append(f"{table(terms.columns, rows)}\nA term of 1 df is a line; one of 0 is gone.")
    elif (coefficients := said.get("coefficients")) is not None:
        parts += coefficient_sections(fit, coefficients)
    for grid, caption in () if "lines" in said else rating_grids(fit):
        parts.append(f"{frame(grid, _TABLE_ROWS, '')}\n{paragraph(caption)}")
    if (nodes := said.get("nodes")) is not None:
        depth = int(np.sort(np.append(nodes["depth"], [2**62] * 255))[255])
        parts.append(rules(nodes.filter(pl.col("depth") < depth), fit))
        if depth < 2**62:
            parts.append("The tree goes deeper; model.rules() has all of it.")
    if (importance := said.get("importance")) is not None and importance["gain"].sum():
        used = importance.filter(pl.col("gain") > 0).drop("gain")
        parts.append(frame(used, 20, "model.importance"))
    return parts
