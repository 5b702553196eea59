"""A page as text. It is the whole model: with a calculator, it gives the predictions."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import expit

from ucurve.data.bases.lines import Hinge, LevelSet
from ucurve.data.encoding.design import Design
from ucurve.explain.wording import BASE, exact, sum_names, value_of, words_of
from ucurve.models.covariates import Covariate
from ucurve.models.page import Line, OddsScale, Page
from ucurve.report.text import WIDTH, Figure, brief, clean, paragraph, sections, table
from ucurve.responses.links import CappedLog, Identity, Log
from ucurve.responses.ordinal import Cumulative

_MOST_RISKS = 24


def frame(page: Page, design: Design) -> pl.DataFrame:
    """The base and then each line: its points, and the share of the rows that it applies to."""
    rows: list[tuple[int, str, float, float]] = []
    for k, (output, start) in enumerate(zip(page.link.outputs, page.start, strict=True)):
        lines = (line for line in page.lines if line.predictor == k)
        rows.append((output, BASE, start, 1.0))
        rows += [(output, words_of(line, design), line.points, line.share) for line in lines]
    schema = {"output": int, "line": str, "points": int if page.scale else float, "rows": float}
    lines_table = pl.DataFrame(rows, schema, orient="row")
    classes = design.response.shown.output_columns(lines_table["output"].to_numpy())
    return pl.DataFrame(classes | lines_table.drop("output").to_dict())


def risks(page: Page, scale: OddsScale) -> pl.DataFrame:
    """Each score from the least that the lines can add up to, to the most, and its risk."""
    points = np.array([line.points for line in page.lines])
    ends = page.start[0] + [points[points < 0].sum(), points[points > 0].sum()]
    scores = np.arange(ends[0], ends[1] + 1)
    return pl.DataFrame({"score": scores.astype(np.int64), "risk": expit(scale.log_odds(scores))})


def points_of(page: Page, line: Line) -> str:
    return exact(abs(line.points)) + "%" * isinstance(page.link, Log)


def share_of(line: Line) -> str:
    return f"{line.share:.0%}" if line.share >= 0.005 else "<1%"


def text(page: Page, design: Design, target: str) -> str:
    """The whole model."""
    rows: list[tuple[str, str]] = []
    digits = max((len(points_of(page, line)) for line in page.lines), default=0)
    for k, name in enumerate(sum_names(page, design, target)):
        rows.append((f"{name} = {exact(page.start[k])}", "rows" if page.lines and not k else ""))
        for line in (line for line in page.lines if line.predictor == k):
            points = f"{'-' if line.points < 0 else '+'} {points_of(page, line):>{digits}}"
            rows.append((f"  {points} {words_of(line, design)}", share_of(line)))
    width = min(max(len(words) for words, _ in rows), WIDTH - 6)
    body = "\n".join(f"{clean(words):{width}}  {share:>4}".rstrip() for words, share in rows)
    tables = (table(*grid) for grid in grids(page, design))
    return sections([body, "\n".join(map(paragraph, notes(page, design, target))), *tables])


def notes(page: Page, design: Design, target: str) -> list[str]:
    """Sentences on how to work a prediction out."""
    bases = [factor.basis for line in page.lines for factor in line.factors]
    words = []
    if any(isinstance(basis, Hinge) for basis in bases):
        words.append(
            '"For each x above 5" counts x - 5 times, with fractions, and not at all if x is lower.'
        )
    words += _arithmetic(page, design, target)
    if any(isinstance(basis, LevelSet) for basis in bases):
        words.append("A new level is none of those named. Nor is a gap, unless (missing) is named.")
    return words


def _arithmetic(page: Page, design: Design, target: str) -> Iterator[str]:
    """The steps from the sums to the prediction."""
    link, response, offset = page.link, design.response, design.offset
    if isinstance(link, Log) and page.lines:
        yield "Percentages multiply: + 5% is times 1.05, and counted twice it is times 1.05²."
    if isinstance(link, CappedLog):
        yield f"The result is at most {brief(math.exp(link.ceiling), 6)}."
    if offset is not None:
        step = "Then multiply by exp(offset)" if isinstance(link, Log) else "Then add the offset"
        step = "Then multiply by the exposure" if offset.is_exposure else step
        step = "Multiply the odds by exp(offset)" if page.scale else step
        step += " and the exposure" * ("exposure" in offset.columns and not offset.is_exposure)
        yield f"{step}: {', and '.join(offset.describe())}."
    if getattr(response, "is_floored", False) and isinstance(link, Identity):
        yield "A result below 0 counts as 0."
    if len(page.start) > 1:
        yield "A class's chance is exp(its score), over the sum of that for all classes."
    elif isinstance(link, Cumulative):
        yield "The chance of a rating or a lower one is 1 / (1 + exp(score - its threshold))."
    elif not isinstance(link, Identity | Log):
        label = response.shown.entries.get(link.outputs[0])
        event = f"{target} = {label}" if label else target
        if (scale := page.scale) is None:
            yield f"The chance of {event} is 1 / (1 + exp(-score))."
        else:
            yield (
                f"At a score of {exact(scale.score)}, the odds against {event} are "
                f"{exact(scale.odds)} to 1. They double with each {exact(abs(scale.double))} "
                f"points {'more' if scale.double > 0 else 'less'}."
            )


def grids(page: Page, design: Design) -> Iterator[tuple[list[str], list[tuple[str, ...]]]]:
    """The tables under the lines: what values count as, and a scorecard's risks."""
    counted: dict[str, tuple[str, ...]] = {}
    for factor in (f for line in page.lines for f in line.factors if f.fill is not None):
        feature, basis = Covariate.of(factor).describe(design), factor.basis
        if isinstance(basis, Hinge) or feature.name not in counted:
            ends = (basis.low, basis.high) if isinstance(basis, Hinge) else (None, None)
            cells = ("" if x is None else value_of(feature, x) for x in (factor.fill, *ends))
            counted[feature.name] = feature.name, *map(Figure, cells)
    if counted:
        width = 4 if any(row[2] for row in counted.values()) else 2
        header = ["This counts as", "if missing", "at least", "at most"]
        yield header[:width], [row[:width] for row in counted.values()]
    if isinstance(page.link, Cumulative):
        assert design.classes is not None
        cuts = zip(design.classes.labels, page.link.thresholds.tolist(), strict=False)
        yield ["rating", "threshold"], [(label, Figure(exact(cut))) for label, cut in cuts]
    if page.scale is not None:
        scores = risks(page, page.scale)
        step = next(
            d * 10**k
            for k in range(20)
            for d in (1, 2, 5)
            if len(scores) <= _MOST_RISKS * d * 10**k
        )
        shown = scores.filter(pl.col("score") % step == 0).iter_rows()
        yield ["score", "risk"], [(Figure(exact(s)), Figure(f"{r:.1%}")) for s, r in shown]
