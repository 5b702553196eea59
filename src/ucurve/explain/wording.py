"""A page's lines in plain words, and in the table's own units."""

import re
from itertools import pairwise

import numpy as np

from ucurve.data.bases.bins import Gaps
from ucurve.data.bases.lines import Hinge, LevelSet, Threshold
from ucurve.data.encoding.design import Design, Factor
from ucurve.data.encoding.features import Feature
from ucurve.models.covariates import Covariate
from ucurve.models.page import Line, Page
from ucurve.responses.links import Identity, Log

BASE = "(base)"


def exact(value: float) -> str:
    """A number with all of its digits."""
    return re.sub(r"\.0$", "", f"{float(value) + 0:,}")


def value_of(feature: Feature, x: float) -> str:
    """A covariate's value: a level, a date or a number."""
    if feature.levels:
        level = feature.levels[int(x)]
        return level if re.fullmatch(r"[^\s,'\"]+", level) else repr(level)
    if not feature.is_date:
        return exact(x).replace(",", "") if "year" in feature.name.lower() else exact(x)
    moment = np.datetime_as_string(np.datetime64(round(x * 86_400e3), "ms"), unit="auto")
    return f"{moment.replace('T', ' ')}{' UTC' if feature.time_zone else ''}"


def _sides(feature: Feature) -> tuple[str, str]:
    """The words for being over a value, and under it."""
    return ("after", "before") if feature.is_date else ("above", "below")


def _hinge(feature: Feature, hinge: Hinge) -> str:
    unit, name = exact(hinge.unit), feature.name
    if feature.is_date:
        words = f"each {'day' if hinge.unit == 1 else f'{unit} days'} of {name}"
    else:
        words = f"each {name}" if hinge.unit == 1 else f"each {unit} of {name}"
    if not (hinge.rises and hinge.knot == 0 and not feature.is_date):
        words += f" {_sides(feature)[not hinge.rises]} {value_of(feature, hinge.knot)}"
    if hinge.end not in (hinge.low, hinge.high):
        words += f" ({'up' if hinge.rises else 'down'} to {value_of(feature, hinge.end)})"
    return words


def _condition(feature: Feature, factor: Factor) -> str:
    basis = factor.basis
    if isinstance(basis, Threshold):
        cut = value_of(feature, basis.cut)
        if basis.is_above:
            return f"{feature.name} is {_sides(feature)[0]} {cut}"
        return f"{feature.name} is {'no later than' if feature.is_date else 'at most'} {cut}"
    if isinstance(basis, Gaps):
        return f"{feature.name} is {'known' if basis.is_known else 'missing'}"
    assert isinstance(basis, LevelSet)
    *first, last = (value_of(feature, level) for level in basis.levels)
    levels = f"{', '.join(first)} or {last}" if first else last
    return f"{feature.name} is {'' if basis.is_among else 'not '}{levels}"


def words_of(line: Line, design: Design) -> str:
    """What a line's points are for, as in "for each age above 40, if smoker is Yes"."""
    hinges, conditions = [], []
    for factor in line.factors:
        feature = Covariate.of(factor).describe(design)
        if isinstance(factor.basis, Hinge):
            hinges.append(_hinge(feature, factor.basis))
        else:
            conditions.append(_condition(feature, factor))
    # Of two conditions on one number, the second need not name it again.
    for k, (before, factor) in enumerate(pairwise(line.factors[len(hinges) :]), start=1):
        if Covariate.of(before) == Covariate.of(factor) and isinstance(factor.basis, Threshold):
            name = Covariate.of(factor).describe(design).name
            conditions[k] = conditions[k].removeprefix(f"{name} is ")
    parts = ("for", " times ".join(hinges)), ("if", " and ".join(conditions))
    return ", ".join(f"{first} {rest}" for first, rest in parts if rest)


def sum_names(page: Page, design: Design, target: str) -> list[str]:
    """What each of a page's sums is called."""
    if isinstance(page.link, Identity | Log):
        return [
            target if design.response.shown.is_share else design.response.shown.quantity(target)
        ]
    if len(page.start) == 1:
        return ["score"]
    return [f"score of {design.response.shown.entries[k]}" for k in page.link.outputs]
