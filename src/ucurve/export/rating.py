"""A rating table, made from a sum of terms and its training rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import prod

import numpy as np

from ucurve.data.bases.bins import Bins, Gaps, Steps
from ucurve.data.bases.lines import Threshold
from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import MISSING
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError
from ucurve.export.banding import cuts_for
from ucurve.models.base import FittedModel
from ucurve.models.covariates import Changes, Covariate, CovariateRows
from ucurve.models.sums import SumOfTerms
from ucurve.models.terms import Term, cuts_of
from ucurve.numerics.arrays import Floats, Ints, some_rows
from ucurve.responses.links import Log
from ucurve.summaries.rating import Banding, Rating, RatingTable

BANDS = 20
MOST_TABLES, MOST_CELLS = 300, 100_000
_ROWS_TO_CUT = 20_000


@dataclass(frozen=True)
class _Side:
    """A variable's ``banding``, each row's band, and the covariates' values for each band."""

    banding: Banding
    positions: Ints
    typical: dict[Covariate, Floats]


def check_rated(model: FittedModel, label: str) -> SumOfTerms:
    if not isinstance(model, SumOfTerms):
        raise AbsentError(
            f"A {label} model is not a sum of terms, so it has no rating table.",
            hint="Linear, additive and pairwise models have one.",
        )
    if len(model.link.outputs) > 1:
        raise AbsentError("A rating table is of one sum, and three or more classes have several.")
    return model


def rating(model: SumOfTerms, sample: Sample, table: Table | None, bands: int = BANDS) -> Rating:
    """A model's rating. A main table is measured from its first level or band of most exposure."""
    w, offset = sample.w * sample.mean_weight, sample.offset
    expected, actual = model.predict(sample.X, sample.design, offset), sample.y
    if expected.ndim > 1:
        expected, actual = expected[:, model.link.outputs[0]], actual == model.link.outputs[0]
    exposure = w * np.exp(offset) if offset is not None and isinstance(model.link, Log) else w
    by_row = np.array([np.ones(len(w)), exposure, w * actual, w * expected])

    base, errors, tables = float(model.base()[0]), np.zeros(len(w)), list[RatingTable]()
    rows = CovariateRows(sample.X, sample.design)
    for terms, sides in _tables(model.terms(sample.design), rows, sample, table, bands):
        bandings = tuple(side.banding for side in sides)
        shape = [len(banding) for banding in bandings]
        grid: dict[int | Covariate, Floats] = {}
        for side, band in zip(sides, np.indices(shape).reshape(len(shape), -1), strict=True):
            grid |= {covariate: x[band] for covariate, x in side.typical.items()}
        points = _sum(terms, CovariateRows.of(grid, sample.design))
        cells = np.ravel_multi_index(tuple(side.positions for side in sides), shape)
        totals = np.array([np.bincount(cells, column, len(points)) for column in by_row], float)
        error, largest = points[cells] - _sum(terms, rows), np.zeros(len(points))
        np.maximum.at(largest, cells, np.abs(error))
        reference = 0.0
        if len(sides) == 1:
            reference = points[0 if bandings[0].levels else totals[1].argmax()]
        name = ":".join(banding.name for banding in bandings)
        tables.append(RatingTable(name, bandings, points - reference, totals, largest))
        base, errors = base + float(reference), errors + error
    return Rating(base, by_row.sum(axis=1), float(np.abs(errors).max()), tuple(tables))


def _tables(
    terms: Sequence[Term], rows: CovariateRows, sample: Sample, table: Table | None, most: int
) -> list[tuple[list[Term], list[_Side]]]:
    """Each table's terms and sides. Terms of the same variables, as age and I(age^2), share one.

    A variable has the same bands in each of its tables, but a table of bins keeps those bins.
    """
    names = {c: _variable(c, rows.design, table) for term in terms for c in term.covariates}
    groups: dict[frozenset[str], list[Term]] = defaultdict(list)
    for term in terms:
        groups[frozenset(names[covariate] for covariate in term.covariates)].append(term)
    _check_size([1] * len(groups))

    def is_binned(group: list[Term]) -> bool:
        factors = [factor for term in group for factor in term.factors]
        return len(group[0].factors) > 1 and all(isinstance(f.basis, Bins) for f in factors)

    curves = [term for group in groups.values() if not is_binned(group) for term in group]

    @cache
    def side(name: str) -> _Side:
        covariates = [covariate for covariate in names if names[covariate] == name]
        if plain := [c for c in covariates if c.describe(rows.design).name == name]:
            x = rows.values(plain[0])
        else:
            assert table is not None
            x = table.numbers(name)[sample.table_rows]
        return _side(name, x, covariates, curves, rows, most)

    tables = []
    for group in groups.values():
        if is_binned(group):
            sides = [_binned_side(covariate, group, rows) for covariate in group[0].covariates]
        else:
            sides = [*map(side, dict.fromkeys(names[c] for c in group[0].covariates))]
        tables.append((group, sides))
    _check_size([prod(len(side.banding) for side in sides) for _, sides in tables])
    return tables


def _check_size(cells: Sequence[int]) -> None:
    if len(cells) > MOST_TABLES or sum(cells) > MOST_CELLS:
        raise AbsentError(
            f"A rating table may have {MOST_TABLES} terms and {MOST_CELLS:,} rows, and this model "
            "needs more.",
            hint="Fit a smaller one, or export it as SQL.",
        )


def _middles(banding: Banding, x: Floats, positions: Ints) -> Ints:
    """A row in the middle of each band's range; or any row, if the band has none."""
    low, high = np.full(len(banding), np.inf), np.full(len(banding), -np.inf)
    x = np.nan_to_num(x)
    np.minimum.at(low, positions, x)
    np.maximum.at(high, positions, x)
    distance, least = np.abs(2 * x - low[positions] - high[positions]), np.full(len(low), np.inf)
    np.minimum.at(least, positions, distance)
    nearest, rows = np.flatnonzero(distance == least[positions]), np.zeros(len(low), dtype=np.int64)
    rows[positions[nearest]] = nearest
    return rows


def _sum(terms: Sequence[Term], rows: CovariateRows) -> Floats:
    return np.asarray(sum(term.at(rows)[:, 0] for term in terms))


def _variable(covariate: Covariate, design: Design, table: Table | None) -> str:
    """The name to rate a covariate by: a transform of one numeric column goes by that column."""
    feature = covariate.describe(design)
    if table is None or feature.levels or len(feature.columns) > 1 or not feature.expression:
        return feature.name
    name = feature.columns[0]
    is_category = any(other.name == name and other.levels for other in design.features)
    return name if not is_category and table.column(name).dtype.is_numeric() else feature.name


def _binned_side(covariate: Covariate, terms: Sequence[Term], rows: CovariateRows) -> _Side:
    """A category's levels, or the bins that a number has in some terms."""
    feature, x = covariate.describe(rows.design), rows.values(covariate)
    if feature.levels:
        has_gaps = bool(covariate.part and feature.gaps)  # A gap in a date is no weekday.
        banding = Banding(feature.name, feature.levels + (MISSING,) * has_gaps)
        typical = np.r_[np.arange(len(feature.levels)), [np.nan] * has_gaps]
        x = np.nan_to_num(x, nan=len(feature.levels))
    else:
        cuts = tuple(cuts_of(covariate, terms).tolist())
        banding = Banding(feature.name, (), cuts, True, feature.gaps, feature.is_date)
        typical = np.r_[cuts, np.inf, [np.nan] * feature.gaps]
    return _Side(banding, banding.positions(x), {covariate: typical})


def _side(
    name: str,
    x: Floats,
    covariates: list[Covariate],
    terms: Sequence[Term],
    rows: CovariateRows,
    most: int,
) -> _Side:
    """A variable's levels, or the steps of its ``cut``, or else bands that follow its terms."""
    feature = covariates[0].describe(rows.design)
    terms = [term for term in terms if not set(covariates).isdisjoint(term.covariates)]
    factors = [f for term in terms for f in term.factors if Covariate.of(f) in covariates]
    if feature.levels:
        return _binned_side(Covariate.of(factors[0]), terms, rows)
    banding = Banding(name, gaps=bool(np.isnan(x).any()), is_date=feature.is_date)
    steps, *others = {f.basis for f in factors if not isinstance(f.basis, Gaps)} or [None]
    if isinstance(steps, Steps) and feature.name == name and not others:
        banding = replace(banding, cuts=tuple(steps.breaks[1:-1].tolist()), right=steps.right)
    else:  # The terms along this variable, with the others held at those of a few rows.
        few = some_rows(len(x), _ROWS_TO_CUT)
        is_alone = len(factors) == sum(len(t.factors) for t in terms)
        along: Changes = {covariate: rows.values(covariate)[few] for covariate in covariates}
        picks = some_rows(len(x), 1 if is_alone else 8)
        held = (CovariateRows(rows.X[[i]], rows.design) for i in picks)
        values = np.column_stack([_sum(terms, row.changed(along)) for row in held])
        cuts = [f.basis.cut for f in factors if isinstance(f.basis, Threshold)]
        cuts = cuts if feature.name == name else []
        if not cuts or not all(isinstance(f.basis, Threshold | Gaps) for f in factors):
            cuts += cuts_for(x[few], values, most)
        # Of cuts that part the rows alike, the model's own is first, and is kept.
        first = np.unique(np.searchsorted(np.sort(x), cuts, side="right"), return_index=True)[1]
        banding = replace(banding, cuts=tuple(cuts[k] for k in first))
    positions = banding.positions(x)
    middles = _middles(banding, x, positions)
    return _Side(banding, positions, {c: rows.values(c)[middles] for c in covariates})
