"""A page in SQL that reads as the page does: a column for each line, and then their sum."""

import re
from collections import defaultdict

from sqlglot import exp

from ucurve.data import calendar
from ucurve.data.bases.bins import Gaps
from ucurve.data.bases.lines import Hinge, LevelSet, Threshold
from ucurve.data.encoding.design import Factor
from ucurve.export.sql.features import encoded, level_name
from ucurve.export.sql.models import SqlInputs
from ucurve.export.sql.nodes import (
    Node,
    binary,
    case,
    is_in,
    is_null,
    number,
    or_else,
    over,
    text,
    total,
)
from ucurve.models.covariates import Covariate
from ucurve.models.page import Line, Page
from ucurve.responses.links import Log


def page_sums(page: Page, inputs: SqlInputs) -> list[Node]:
    """Each linear predictor. The lines become columns of the inputs' second subquery."""
    named: dict[Covariate, set[int]] = defaultdict(set)
    for factor in (factor for line in page.lines for factor in line.factors):
        if isinstance(factor.basis, LevelSet):
            named[Covariate.of(factor)].update(factor.basis.levels)
    is_log = isinstance(page.link, Log)
    sums = [[exp.Ln(this=_plain(start)) if is_log else _plain(start)] for start in page.start]
    for k, line in enumerate(page.lines, start=1):
        inputs.bins[f"line_{k}"] = _line(line, inputs, named, is_log=is_log)
        sums[line.predictor].append(exp.column(f"line_{k}"))
    if (scale := page.scale) is None:
        return [total(parts) for parts in sums]
    doublings = over(binary(exp.Sub, number(scale.score), total(sums[0])), number(scale.double))
    doubled = exp.Mul(this=exp.Ln(this=_plain(2)), expression=doublings)
    return [binary(exp.Sub, doubled, exp.Ln(this=_plain(scale.odds)))]


def _line(line: Line, inputs: SqlInputs, named: dict[Covariate, set[int]], *, is_log: bool) -> Node:
    value = (
        exp.Ln(this=_plain(float(f"{1 + line.points / 100:.15g}")))
        if is_log
        else _plain(line.points)
    )
    conditions: list[Node] = []
    for factor in line.factors:
        basis, x = factor.basis, _column(factor, inputs, named)
        if isinstance(basis, Hinge):
            value = exp.Mul(this=value, expression=_hinge(basis, x))
        elif isinstance(basis, Threshold):
            conditions.append(
                (exp.GT if basis.is_above else exp.LTE)(this=x, expression=_plain(basis.cut))
            )
        elif isinstance(basis, LevelSet):
            levels = Covariate.of(factor).describe(inputs.design).levels
            among = is_in(x, (text(levels[k]) for k in basis.levels))
            conditions.append(among if basis.is_among else exp.Not(this=among))
        else:
            assert isinstance(basis, Gaps)
            conditions.append(exp.Not(this=is_null(x)) if basis.is_known else is_null(x))
    return case([(exp.and_(*conditions), value)], _plain(0)) if conditions else value


def _hinge(hinge: Hinge, x: Node) -> Node:
    low, high = map(_plain, sorted((hinge.knot, hinge.end)))
    within = exp.Least(
        this=exp.Greatest(this=x, expressions=[low], ignore_nulls=True),
        expressions=[high],
        ignore_nulls=True,
    )
    if not hinge.rises or hinge.knot:
        within = binary(exp.Sub, *((within, low) if hinge.rises else (high, within)))
    return within if hinge.unit == 1 else over(within, number(hinge.unit))


def _column(factor: Factor, inputs: SqlInputs, named: dict[Covariate, set[int]]) -> Node:
    """A factor's number with its gaps filled, or its level's name, under the feature's own name."""
    covariate, columns = Covariate.of(factor), inputs.columns
    feature, source = covariate.describe(inputs.design), inputs.design.features[factor.feature]
    words = re.sub(r"\W+", "_", feature.name, flags=re.ASCII).strip("_").lower()[:30]
    alias = f"x{factor.feature}_{'raw_' * isinstance(factor.basis, Gaps)}{words}"
    if factor.part:
        x = (columns.part_label if factor.part in calendar.NAMES else columns.part)(
            source.name, factor.part
        )
    else:
        x = (
            level_name(feature, columns, named[covariate])
            if feature.levels
            else encoded(feature, columns)
        )
    if (fill := factor.fill) is not None:
        x = or_else(x, text(feature.levels[int(fill)]) if feature.levels else _plain(fill))
    inputs.features[alias] = x
    return exp.column(alias)


def _plain(value: float) -> Node:
    """A number as it is printed, if it is so short that any database reads it exactly."""
    digits = re.sub(r"\.0$", "", repr(abs(float(value))))
    if not re.fullmatch(r"[\d.]{1,8}", digits):
        return number(value)
    literal = exp.Literal(this=digits, is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal
