"""Tariffs from tables: a model's own with edits, one that was typed by hand, or one rebased."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ucurve.assess.records import Fit
from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import LARGEST, MISSING, Feature
from ucurve.data.encoding.recipe import Recipe
from ucurve.errors import InputError
from ucurve.models.rating import OTHER, Banding, Rating
from ucurve.models.tariff import Tariff, covariates_by_name
from ucurve.numerics.arrays import Floats
from ucurve.responses.gaussian import Gaussian
from ucurve.responses.links import Identity, Log
from ucurve.responses.tweedie import Tweedie
from ucurve.tariffs.balance import Outcomes, balanced
from ucurve.tariffs.fits import untested_fit
from ucurve.tariffs.labels import joined_up, range_of
from ucurve.tariffs.parsing import TableParser, closed_on_the_right, points_by_labels
from ucurve.tariffs.rating import scalar_link
from ucurve.tariffs.sheets import SheetRow
from ucurve.tariffs.variables import are_ordered, in_natural_order

TYPED = "It was typed as a table."
# A workbook keeps 15 digits.
_SAME = 1e-11


def edited(fit: Fit, rows: Sequence[SheetRow]) -> Fit:
    """A tariff with the table in these rows. If nothing has changed, it is the same tariff."""
    tariff, design = _tariff(fit), fit.design
    features = {name: c.describe(design) for name, c in covariates_by_name(design).items()}
    before, has_factors = tariff.rating, not isinstance(tariff.link, Identity)
    after = TableParser(features, before, has_factors).parse(rows)
    olds, tables = {table.name: table for table in before.tables}, []
    for table in after.tables:  # Bands that are the same still have the same rows.
        is_same = table.name in olds and [*points_by_labels(olds[table.name])] == [
            *points_by_labels(table)
        ]
        tables.append(
            replace(olds[table.name], points=table.points, margins=None) if is_same else table
        )
    if not (edits := tuple(_edits(before, after, has_factors=has_factors))):
        return fit
    return with_edits(fit, replace(before, base=after.base, tables=tuple(tables)), edits)


def with_edits(fit: Fit, rating: Rating, edits: Sequence[str]) -> Fit:
    tariff = _tariff(fit)
    tariff = replace(tariff, rating=rating, edits=(*tariff.edits, *edits), cost=())
    design = _reading_gaps(fit.design, rating)
    changed = untested_fit(tariff, fit.recipe, design, fit.loss)
    return replace(changed, rows=fit.rows, fingerprint=fit.fingerprint)


def rebased(fit: Fit, y: Floats, w: Floats, predicted: Floats) -> Fit:
    """A tariff whose base is moved until these predictions have the total of their targets."""
    tariff = _tariff(fit)
    link, old = scalar_link(tariff), tariff.rating.base
    with np.errstate(divide="ignore", invalid="ignore"):
        if not np.isfinite(link(np.average(y, weights=w, keepdims=True))).all():
            raise InputError("No base gives the total of these targets, such as one of 0.")
    base = old + balanced(Outcomes(y, w, link(predicted), link), [], [], 0.0).base
    change = _change(old, base, has_factors=not isinstance(link, Identity))
    edit = f"(base), to match the total: {change}"
    return with_edits(fit, replace(tariff.rating, base=base), [edit])


def typed(rows: Sequence[SheetRow]) -> Fit:
    """The model that a table is by itself. Factors multiply, and without any, points add."""
    has_factors = any("factor" in row.cells for row in rows)
    rating, features = TableParser(None, None, has_factors).parse(rows), dict[str, Feature]()
    for banding in (banding for table in rating.tables for banding in table.bands):
        feature = _feature(banding, rows)
        known = features.setdefault(banding.name, feature)
        if set(known.levels) != set(feature.levels) or known.gaps != feature.gaps:
            raise InputError(
                f"The tables of {banding.name!r} differ in its levels.",
                hint="Give each of them the same levels, or for a number, low and high.",
            )
    recipe = Recipe("(target)", tuple(features), (), None, "impute", "regression", width=0)
    design = Design(tuple(features.values()), (), response=Tweedie() if has_factors else Gaussian())
    return untested_fit(Tariff(Log() if has_factors else Identity(), rating, TYPED), recipe, design)


def _feature(banding: Banding, rows: Sequence[SheetRow]) -> Feature:
    """A variable that only its bands tell of. Levels such as 25-29 take numbers too."""
    if not banding.levels:
        middle = banding.cuts[len(banding.cuts) // 2] if banding.cuts else 0.0
        gaps, is_date = banding.gaps, banding.is_date
        return Feature(banding.name, middle, (), (), gaps, -LARGEST, LARGEST, is_date=is_date)
    named = [level for level in banding.levels if level not in (MISSING, OTHER)]
    cuts: tuple[float, ...] = ()
    if are_ordered(named):
        named = list(in_natural_order(named))
        ranges = joined_up([ends for level in named if (ends := range_of(level))])
        for k, (below, above) in enumerate(pairwise(ranges)):
            if below.high != above.low:
                row = next(row for row in rows if named[k + 1] in map(row.text, row.cells))
                fault = "a gap" if below.high < above.low else "an overlap"
                raise row.fault(
                    f"{banding.name!r} has {fault} between {named[k]!r} and {named[k + 1]!r}."
                )
        highs = tuple(ends.high for ends in ranges[:-1])
        cuts = tuple(Banding("", cuts=highs, right=closed_on_the_right(ranges)).upper_ends.tolist())
    levels = (*named, *(MISSING,) * (MISSING in banding.levels)) or (OTHER,)
    shares = (1 / len(levels),) * len(levels)
    return Feature(banding.name, 0.0, levels, shares, MISSING in levels, cuts=cuts)


def _reading_gaps(design: Design, rating: Rating) -> Design:
    """A design that lets gaps through to any number that now has a row for them."""
    names = {b.name for table in rating.tables for b in table.bands if b.gaps}
    features = (replace(f, gaps=True) if f.name in names else f for f in design.features)
    return replace(design, features=tuple(features))


def _tariff(fit: Fit) -> Tariff:
    assert isinstance(fit.model, Tariff)
    return fit.model


def _change(old: float | None, new: float, *, has_factors: bool) -> str:
    shown = [f"{math.exp(x) if has_factors else x:.6g}" for x in (old, new) if x is not None]
    return f"{'factor' if has_factors else 'points'} {' → '.join(shown)}"


def _edits(before: Rating, after: Rating, *, has_factors: bool) -> Iterator[str]:
    def differ(old: float, new: float) -> bool:
        return not np.isclose(old, new, rtol=_SAME, atol=_SAME * has_factors)

    if differ(before.base, after.base):
        yield f"(base): {_change(before.base, after.base, has_factors=has_factors)}"
    olds, news = (
        {t.name: points_by_labels(t) for t in rating.tables} for rating in (before, after)
    )
    yield from (f"{name}: deleted" for name in olds if name not in news)
    for name, cells in news.items():
        if name not in olds:
            yield f"{name}: added"
            continue
        for label, points in cells.items():
            if (old := olds[name].get(label)) is None or differ(old, points):
                change = _change(old, points, has_factors=has_factors)
                change = f"a new band, with {change}" if old is None else change
                yield f"{name}, {' and '.join(label)}: {change}"
