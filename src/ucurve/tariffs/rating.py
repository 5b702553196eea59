"""A rating table, made from a sum of terms and its training rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from math import prod

import numpy as np
from scipy.special import stdtrit

from ucurve.assess.records import Fit
from ucurve.data.bases.bins import Gaps, Steps
from ucurve.data.bases.lines import Threshold
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError
from ucurve.models.covariates import Covariate, CovariateRows
from ucurve.models.rating import Banding, Rating, RatingTable
from ucurve.models.sums import SumOfTerms
from ucurve.models.tariff import tariff_of
from ucurve.models.terms import Term, column_totals, cuts_of
from ucurve.numerics.arrays import Floats, some_rows
from ucurve.numerics.rounding import roundest
from ucurve.responses.links import Identity, Log, Logit, ScalarLink
from ucurve.responses.ordinal import Ordinal
from ucurve.responses.quantile import Quantile
from ucurve.tariffs.cuts import cuts_for
from ucurve.tariffs.variables import RatedVariable, Side, cells_of, grid_of, grouped_terms, total

BANDS = 20
MOST_TABLES, MOST_CELLS = 300, 100_000
_ROWS_TO_CUT, _HELD_ROWS = 20_000, 8
# A table of more cells has no intervals.
_CELLS_WITH_INTERVALS = 1_000


def check_rated(fit: Fit) -> SumOfTerms:
    if not isinstance(model := fit.model, SumOfTerms):
        raise AbsentError(
            f"A {fit.method.label} model is not a sum of terms, so it has no rating table.",
            hint="Linear, additive and pairwise models have one.",
        )
    if len(model.link.outputs) > 1:
        raise AbsentError("A rating table is of one sum, and three or more classes have several.")
    if isinstance(response := fit.design.response, Ordinal | Quantile):
        raise AbsentError(f"A rating table is of means or chances, and not of {response.noun}.")
    return model


def scalar_link(model: SumOfTerms) -> ScalarLink:
    """The link to a rated model's one number, without any ceiling."""
    if isinstance(model.link, Identity):
        return model.link
    return Log() if isinstance(model.link, Log) else Logit()


def outcomes_of(model: SumOfTerms, sample: Sample) -> tuple[Floats, Floats, Floats]:
    """Each row's target and prediction as one number, and its exposure, or else its weight."""
    w, offset = sample.w * sample.mean_weight, sample.offset
    expected, actual = model.predict(sample.X, sample.design, offset), sample.y
    if expected.ndim > 1:
        expected, actual = expected[:, model.link.outputs[0]], actual == model.link.outputs[0]
    if offset is None or sample.response.is_least_squares or not isinstance(model.link, Log):
        return actual * 1.0, expected, w
    return actual * 1.0, expected, w * np.exp(offset)


def rating(model: SumOfTerms, sample: Sample, table: Table | None, bands: int = BANDS) -> Rating:
    """A model's rating. A main table is measured from its first level or band of most exposure.

    A tariff's has its own bands and points.
    """
    (actual, expected, exposure), w = outcomes_of(model, sample), sample.w * sample.mean_weight
    by_row = np.array([np.ones(len(w)), exposure, w * actual, w * expected])
    rows, terms = CovariateRows(sample.X, sample.design), model.terms(sample.design)
    variables, groups = grouped_terms(terms, rows, table, sample.table_rows)

    def totals_of(sides: Sequence[Side]) -> Floats:
        cells, size = cells_of(sides), prod(len(side.banding) for side in sides)
        return np.array([np.bincount(cells, column, size) for column in by_row], dtype=np.float64)

    side = cache(lambda banding: Side.of(variables[banding.name], banding, rows))
    if (tariff := tariff_of(model)) is not None:
        given = tariff.rating.tables
        counted = (replace(t, totals=totals_of([*map(side, t.bands)])) for t in given)
        return Rating(tariff.rating.base, by_row.sum(axis=1), 0.0, tuple(counted))

    base, errors, tables = float(model.base()[0]), np.zeros(len(w)), list[RatingTable]()
    for bandings, group in zip(
        _bandings(variables, groups, rows, bands), groups.values(), strict=True
    ):
        sides = [*map(side, bandings)]
        totals, cells, grid = totals_of(sides), cells_of(sides), grid_of(sides, sample.design)
        points = total(group, grid, totals.shape[1])
        error, largest = points[cells] - total(group, rows, len(w)), np.zeros(len(points))
        np.maximum.at(largest, cells, np.abs(error))
        reference, levels = None, variables[bandings[0].name].levels
        if len(sides) == 1:
            reference = bandings[0].band_of[levels[0]] if levels else int(totals[1].argmax())
        shift = 0.0 if reference is None else float(points[reference])
        margins = _margins(model, group, grid, len(points), reference)
        made = RatingTable.of(bandings, points - shift)
        tables.append(replace(made, totals=totals, errors=largest, margins=margins))
        base, errors = base + shift, errors + error
    return Rating(base, by_row.sum(axis=1), float(np.abs(errors).max()), tuple(tables))


def check_size(cells: Sequence[int]) -> None:
    if len(cells) > MOST_TABLES or sum(cells) > MOST_CELLS:
        raise AbsentError(
            f"A rating table may have {MOST_TABLES} terms and {MOST_CELLS:,} rows, and this model "
            "needs more.",
            hint="Give fewer bands, fit a smaller model, or export it as SQL.",
        )


def _margins(
    model: SumOfTerms, terms: Sequence[Term], grid: CovariateRows, cells: int, reference: int | None
) -> Floats | None:
    """The half-widths of the 95% intervals of a main table's points, if the model has errors."""
    if reference is None or cells > _CELLS_WITH_INTERVALS:
        return None
    weights = np.eye(cells) - np.eye(cells)[:, [reference]]
    columns = {term.factors: column_totals(term.factors, grid, weights) for term in terms}
    if (errors := model.errors(model.gradients_of(0, columns), grid.design)) is None:
        return None
    return np.where(weights.any(axis=0), stdtrit(errors[1], 0.975) * errors[0], 0)


def _bandings(
    variables: dict[str, RatedVariable],
    groups: dict[tuple[str, ...], list[Term]],
    rows: CovariateRows,
    most: int,
) -> list[list[Banding]]:
    """Each table's bands. A variable has the same in all, but a table of few bins keeps those."""
    check_size([1] * len(groups))

    def is_binned(names: tuple[str, ...]) -> bool:
        return len(names) > 1 and all(term.is_binned for term in groups[names])

    curves = [term for names in groups if not is_binned(names) for term in groups[names]]
    usual = cache(lambda name: _following(variables[name], curves, rows, most))
    values = cache(lambda name: np.unique(variables[name].x[~np.isnan(variables[name].x)]))

    def in_table(variable: RatedVariable, terms: list[Term]) -> Banding:
        cuts, x = cuts_of(variable.covariates[0], terms), values(variable.name)
        if len(cuts) >= most:
            return _following(variable, terms, rows, most)
        above = np.unique(x.searchsorted(cuts, side="right"))
        above = above[(above > 0) & (above < len(x))]
        return variable.banding(roundest(x[above - 1], x[above]).tolist())

    bandings = [
        [in_table(variables[name], terms) if is_binned(names) else usual(name) for name in names]
        for names, terms in groups.items()
    ]
    check_size([prod(map(len, sides)) for sides in bandings])
    return bandings


def _following(
    variable: RatedVariable, terms: Sequence[Term], rows: CovariateRows, most: int
) -> Banding:
    """A variable's levels, or the steps of its ``cut``, or else bands that follow its terms."""
    if variable.levels:
        return variable.banding()
    factors = [f for term in terms for f in term.factors if Covariate.of(f) in variable.covariates]
    is_plain = variable.covariates[0].describe(rows.design).name == variable.name
    steps, *others = {f.basis for f in factors if not isinstance(f.basis, Gaps)} or [None]
    if isinstance(steps, Steps) and is_plain and not others:
        return variable.banding(steps.breaks[1:-1].tolist(), right=steps.right)
    cuts = [f.basis.cut for f in factors if isinstance(f.basis, Threshold) and is_plain]
    if not cuts or not all(isinstance(f.basis, Threshold | Gaps) for f in factors):
        few = some_rows(len(variable.x), _ROWS_TO_CUT)
        cuts += cuts_for(variable.x[few], variable.along(terms, rows, few, _HELD_ROWS), most)
    # Of cuts that part the rows alike, the model's own is first, and is kept.
    parted = np.searchsorted(np.sort(variable.x), cuts, side="right")
    return variable.banding(cuts[k] for k in np.unique(parted, return_index=True)[1])
