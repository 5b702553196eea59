"""A sum of terms in bands, with its main tables fitted again."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np
from scipy.special import ndtri

from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.models.covariates import CovariateRows
from ucurve.models.rating import Banding, Rating, RatingTable
from ucurve.models.sums import SumOfTerms
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats, Ints, some_rows
from ucurve.responses.links import Identity, Log, Logit, ScalarLink
from ucurve.tariffs.balance import Balance, Outcomes, balanced
from ucurve.tariffs.bands import Weighed, Wishes, banding_of
from ucurve.tariffs.rating import check_size, outcomes_of, scalar_link
from ucurve.tariffs.variables import Side, cells_of, grid_of, grouped_terms, total

_ROWS_TO_CUT, _HELD_ROWS = 5_000, 12


def banded_rating(
    model: SumOfTerms,
    sample: Sample,
    table: Table | None,
    table_rows: Ints,
    wishes: Wishes,
    signs: Mapping[str, int],
) -> Rating:
    """A model in bands. ``signs`` has the direction of each variable that must be monotone.

    A cell of an interaction has the model's own mean there, which keeps its shrinkage.
    """
    rows, terms = CovariateRows(sample.X, sample.design), model.terms(sample.design)
    link, offset = scalar_link(model), sample.offset
    variables, groups = grouped_terms(terms, rows, table, table_rows)
    (y, mean, exposure), w = outcomes_of(model, sample), sample.w
    if offset is not None and sample.response.is_least_squares:  # It is added after the link.
        y, mean, offset = y - offset, mean - offset, None
    slope = np.maximum(link.slope(mean), 1e-300)
    dispersion = float(w @ (y - mean) ** 2 / slope.mean() / len(y))
    weighed = Weighed(exposure / exposure.sum(), w * slope, dispersion)
    few, sides, signs = some_rows(len(y), _ROWS_TO_CUT), dict[str, Side](), dict(signs)
    for name, variable in variables.items():
        effect = variable.along(terms, rows, few, _HELD_ROWS)
        sides[name] = Side.of(variable, banding_of(variable, few, effect, weighed, wishes), rows)
        if not variable.levels and not wishes.has_cuts(name) and effect.shape[1] == 1:
            signs.setdefault(name, _direction(variable.x[few], effect[:, 0]))

    # A variable that is left with one band drops out of its tables.
    kept = [name for name, side in sides.items() if len(side.banding) > 1]
    check_size([prod(len(sides[name].banding) for name in names) for names in groups])
    interactions: dict[tuple[str, ...], Floats] = defaultdict(float)  # type: ignore[arg-type]
    for names, group in groups.items():
        if len(left := tuple(name for name in names if name in kept)) > 1:
            left = next((key for key in interactions if set(key) == set(left)), left)
            ordered = [sides[name] for name in (*left, *(n for n in names if n not in left))]
            means = _cell_means(group, ordered, rows, weighed.information)
            interactions[left] += means.reshape(means.shape[: len(left)])
    known = np.zeros(len(y)) if offset is None else offset.copy()
    for names, points in interactions.items():
        _keep_monotone(points, [sides[name].banding for name in names], signs)
        known += points.ravel()[cells_of([sides[name] for name in names])]

    mains = [sides[name] for name in kept]
    outcomes = Outcomes(_with_events(y, mean, mains, link), w, known, link)
    start = float(link(np.array([np.average(mean, weights=w)]))[0] - np.average(known, weights=w))
    balance, ties = _in_order(outcomes, mains, weighed.shares, signs, start)
    tables, eta = [], known
    for side, tie, points, errors in zip(mains, ties, *balance[1:], strict=True):
        banding, eta = side.banding, eta + points[tie][side.positions]
        is_free = not wishes.has_cuts(banding.name) and all(
            banding.name not in k for k in interactions
        )
        if is_free and tie.max() + 1 < len(tie):  # Bands that share their points become one.
            banding, tie = _merged(banding, tie), np.arange(tie.max() + 1)
        if len(banding) > 1:
            made = RatingTable.of([banding], points[tie])
            tables.append(replace(made, margins=ndtri(0.975) * errors[tie]))
    tables += [RatingTable.of([sides[n].banding for n in k], v) for k, v in interactions.items()]
    return Rating.of(balanced(Outcomes(y, w, eta, link), [], [], balance.base).base, tables)


def _direction(x: Floats, effect: Floats) -> int:
    """1 if a curve only rises, −1 if it only falls, and otherwise 0."""
    steps = np.diff(effect[np.argsort(x)[: np.count_nonzero(~np.isnan(x))]])
    return int((steps >= 0).all()) - int((steps <= 0).all())


def _cell_means(
    terms: Sequence[Term], sides: Sequence[Side], rows: CovariateRows, w: Floats
) -> Floats:
    """The mean of some terms in each cell. An empty one has their value at a typical row."""
    cells, shape, prior = cells_of(sides), [len(side.banding) for side in sides], 1e-9 * w.mean()
    typical = total(terms, grid_of(sides, rows.design), prod(shape))
    sums = np.bincount(cells, w * total(terms, rows, len(w)), prod(shape)) + prior * typical
    return np.asarray(sums / (np.bincount(cells, w, prod(shape)) + prior)).reshape(shape)


def _keep_monotone(points: Floats, bandings: Sequence[Banding], signs: Mapping[str, int]) -> None:
    """Add to an interaction the least main effect that makes it monotone by itself."""
    for k, banding in enumerate(bandings):
        if (sign := signs.get(banding.name)) and banding.cuts:
            view = np.moveaxis(points, k, -1)[..., : len(banding.cuts) + 1]
            least = (sign * np.diff(view)).min(axis=tuple(range(points.ndim - 1)))
            view[..., 1:] -= sign * least.cumsum()


def _with_events(y: Floats, mean: Floats, sides: Sequence[Side], link: ScalarLink) -> Floats:
    """The targets, but half way to the predictions in any band whose points would be infinite."""
    is_extreme = np.zeros(len(y), dtype=np.bool_)
    bounds = {Identity: [], Log: [0], Logit: [0, 1]}[type(link)]
    for side, bound in ((side, bound) for side in sides for bound in bounds):
        is_extreme |= (np.bincount(side.positions, y != bound) == 0)[side.positions]
    return np.where(is_extreme, (y + mean) / 2, y)


def _in_order(
    rows: Outcomes, sides: Sequence[Side], shares: Floats, signs: Mapping[str, int], start: float
) -> tuple[Balance, list[Ints]]:
    """The balanced points, and each band's position among them. Bands out of order are tied."""
    ties = [_tied_where_empty(side) for side in sides]
    while True:
        bands = [tie[side.positions] for side, tie in zip(sides, ties, strict=True)]
        references = [int(np.bincount(band, shares).argmax()) for band in bands]
        balance, is_ordered = balanced(rows, bands, references, start), True
        for side, tie, points in zip(sides, ties, balance.points, strict=True):
            steps = np.diff(points[tie[: len(side.banding.cuts) + 1]])
            if (steps := signs.get(side.banding.name, 0) * steps).min(initial=0) < 0:
                tie[steps.argmin() + 1 :] -= 1
                is_ordered = False
        if is_ordered:
            return balance, ties


def _tied_where_empty(side: Side) -> Ints:
    """Each band's position among those that have rows. An empty one goes with the one before."""
    has_rows = np.bincount(side.positions, minlength=len(side.banding)) > 0
    return np.asarray(np.maximum(has_rows.cumsum() - 1, 0))


def _merged(banding: Banding, tie: Ints) -> Banding:
    if banding.levels:
        return replace(banding, groups=tuple(tie[list(banding.band_of.values())].tolist()))
    cuts = np.array(banding.cuts)[np.diff(tie[: len(banding.cuts) + 1]) > 0]
    gap_band = banding.gap_band if banding.gap_band is None else int(tie[banding.gap_band])
    return replace(banding, cuts=tuple(cuts.tolist()), gap_band=gap_band)
