"""From a sum of terms and its training rows to a rating table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ucurve.data.bases.basis import Steps
from ucurve.data.encoding.design import Design
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError
from ucurve.export.banding import cuts_for
from ucurve.models.base import FittedModel
from ucurve.models.linear import LinearModel
from ucurve.models.lookup import LookupModel
from ucurve.models.rating import Banding, Rating, RatingTable
from ucurve.models.terms import FittedTerm, SumOfTerms
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.responses.links import Log

BANDS = 20
MOST_TABLES, MOST_CELLS = 300, 100_000
_ROWS_TO_CUT = 20_000


@dataclass(frozen=True)
class _Banded:
    """Terms by their ``bands``: each band's ``points``, and each row's band and true ``value``."""

    bands: tuple[Banding, ...]
    points: Floats
    positions: Sequence[Ints]
    value: Floats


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
    """Each main table is measured from its first level, or from its band of most exposure."""
    w, offset = sample.w * sample.mean_weight, sample.offset
    has_exposure = offset is not None and isinstance(model.link, Log)
    expected, actual = model.predict(sample.X, sample.design, offset), sample.y
    if expected.ndim > 1:
        expected, actual = expected[:, model.link.outputs[0]], actual == model.link.outputs[0]
    exposure = w * np.exp(offset) if has_exposure and offset is not None else w
    by_row = np.array([np.ones(len(w)), exposure, w * actual, w * expected])

    base, errors, tables = float(model.base()[0]), np.zeros(len(w)), list[RatingTable]()
    if isinstance(model, LookupModel):
        parts = _of_lookups(model, sample, bands)
    else:
        parts = _of_terms(model, sample, table, bands)
    for part in parts:
        cells = np.ravel_multi_index(tuple(part.positions), [len(each) for each in part.bands])
        totals = np.array([np.bincount(cells, each, len(part.points)) for each in by_row], float)
        error, largest = part.points[cells] - part.value, np.zeros(len(part.points))
        np.maximum.at(largest, cells, np.abs(error))
        reference = 0.0
        if len(part.bands) == 1:
            reference = part.points[0 if part.bands[0].levels else totals[1].argmax()]
        name = ":".join(each.name for each in part.bands)
        tables.append(RatingTable(name, part.bands, part.points - reference, totals, largest))
        base, errors = base + float(reference), errors + error
    return Rating(base, by_row.sum(axis=1), float(np.abs(errors).max()), tuple(tables))


def _check_size(cells: Sequence[int]) -> None:
    if len(cells) > MOST_TABLES or sum(cells) > MOST_CELLS:
        raise AbsentError(
            f"A rating table may have {MOST_TABLES} terms and {MOST_CELLS:,} rows, and this model "
            "needs more.",
            hint="Fit a smaller one, or export it as SQL.",
        )


def _middles(banding: Banding, x: Floats, positions: Ints) -> Ints:
    """For each band, a row in the middle of its range; or any row, if it has none."""
    low, high = np.full(len(banding), np.inf), np.full(len(banding), -np.inf)
    x = np.nan_to_num(x)
    np.minimum.at(low, positions, x)
    np.maximum.at(high, positions, x)
    distance, least = np.abs(2 * x - low[positions] - high[positions]), np.full(len(low), np.inf)
    np.minimum.at(least, positions, distance)
    nearest, rows = np.flatnonzero(distance == least[positions]), np.zeros(len(low), dtype=np.int64)
    rows[positions[nearest]] = nearest
    return rows


def _few(rows: int) -> slice:
    return slice(None, None, 1 + rows // _ROWS_TO_CUT)


def _of_lookups(model: LookupModel, sample: Sample, most: int) -> Iterator[_Banded]:
    """A pair keeps its own bins, which are few. A curve's are merged."""
    design = sample.design
    _check_size(
        [
            prod(len(a.covariate.describe(design).levels) or min(a.size, most) for a in each.axes)
            for each in model.lookups
        ]
    )
    for lookup in model.lookups:
        columns = [each.values(sample.X, design) for each in lookup.covariates]
        value, bands, positions, grid = lookup.at(*columns)[0], [], [], []
        for axis, x in zip(lookup.axes, columns, strict=True):
            own = axis.covariate.describe(design)
            # A gap in a date is no weekday.
            levels = own.levels + ("(missing)",) * bool(
                axis.covariate.part and own.levels and own.gaps
            )
            banding = Banding(own.name, levels, gaps=own.gaps, is_date=own.is_date)
            at = np.arange(len(levels), dtype=np.float64)
            at[len(own.levels) :] = np.nan
            if levels:
                x = np.nan_to_num(x, nan=len(own.levels))
            elif len(columns) > 1:
                assert axis.cuts is not None
                banding = replace(banding, cuts=tuple(axis.cuts.tolist()))
                at = np.r_[axis.cuts, np.inf, [np.nan] * own.gaps]
            else:
                few = _few(len(x))
                banding = replace(banding, cuts=cuts_for(x[few], value[few, None], most))
                at = x[_middles(banding, x, banding.positions(x))]
            bands.append(banding)
            positions.append(banding.positions(x))
            grid.append(at)
        points = lookup.at(*np.meshgrid(*grid, indexing="ij"))[0].ravel()
        yield _Banded(tuple(bands), points, positions, value)


def _of_terms(
    model: SumOfTerms, sample: Sample, table: Table | None, most: int
) -> Iterator[_Banded]:
    """Terms of the same variables make one table, as age and I(age^2) do."""
    X, design = sample.X, sample.design
    design = model.own_design(design) if isinstance(model, LinearModel) else design
    names = [_variable(design, j, table) for j in range(len(design.features))]
    groups: dict[tuple[str, ...], list[FittedTerm]] = defaultdict(list)
    for term in model.terms(sample.design):
        groups[tuple(dict.fromkeys(names[j] for j in sorted(term.features)))].append(term)
    _check_size([1] * len(groups))

    bandings, positions, middles, features = {}, {}, {}, {}
    for name in dict.fromkeys(name for key in groups for name in key):
        features[name] = own = [j for j, each in enumerate(names) if each == name]
        plain = next((j for j in own if design.features[j].name == name), None)
        if plain is None:
            assert table is not None
            x = table.numbers(name)[sample.table_rows]
        else:
            x = X[:, plain]
        terms = [term for key, each in groups.items() if name in key for term in each]
        bandings[name] = _banding(name, x, own, terms, X, design, most)
        positions[name] = bandings[name].positions(x)
        middles[name] = _middles(bandings[name], x, positions[name])
    _check_size([prod(len(bandings[name]) for name in key) for key in groups])

    for key, terms in groups.items():
        cells = np.indices([len(bandings[name]) for name in key]).reshape(len(key), -1)
        grid = np.zeros((cells.shape[1], X.shape[1]))
        for name, band in zip(key, cells, strict=True):
            grid[:, features[name]] = X[middles[name]][:, features[name]][band]
        bands = tuple(bandings[name] for name in key)
        yield _Banded(bands, _sum(terms, grid), [positions[name] for name in key], _sum(terms, X))


def _sum(terms: Sequence[FittedTerm], X: Floats) -> Floats:
    parts = (X[index[0] : index[-1] + 1] for index in chunks(np.arange(len(X))))
    return np.concatenate([np.sum([term.value(part) for term in terms], axis=0) for part in parts])


def _variable(design: Design, j: int, table: Table | None) -> str:
    """A transform of one column of plain numbers is rated by that column."""
    feature = design.features[j]
    if table is None or feature.levels or len(feature.columns) > 1 or not feature.expression:
        return feature.name
    name = feature.columns[0]
    is_category = any(each.name == name and each.levels for each in design.features)
    return name if not is_category and table.column(name).dtype.is_numeric() else feature.name


def _banding(
    name: str,
    x: Floats,
    own: list[int],
    terms: list[FittedTerm],
    X: Floats,
    design: Design,
    most: int,
) -> Banding:
    feature = design.features[own[0]]
    banding = Banding(name, feature.levels, gaps=bool(np.isnan(x).any()), is_date=feature.is_date)
    if feature.levels:
        return banding
    bases = [f.basis for term in design.terms for f in term.factors if f.feature in own]
    steps = bases[0]
    if isinstance(steps, Steps) and feature.name == name and all(b is steps for b in bases):
        return replace(banding, cuts=tuple(steps.breaks[1:-1].tolist()), right=steps.right)
    # The terms along this variable, with the others held at those of a few rows.
    few, values = _few(len(x)), []
    is_alone = all(set(term.features) <= set(own) for term in terms)
    for row in np.linspace(0, len(X) - 1, 1 if is_alone else 8).astype(np.int64):
        rows = X[few] if is_alone else np.tile(X[row], (len(x[few]), 1))
        if not is_alone:
            rows[:, own] = X[few][:, own]
        values.append(_sum(terms, rows))
    return replace(banding, cuts=cuts_for(x[few], np.column_stack(values), most))
