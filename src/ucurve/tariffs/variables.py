"""The variables that a sum of terms is rated by, and their bands in some rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import MISSING
from ucurve.data.reading.table import Table
from ucurve.models.covariates import Changes, Covariate, CovariateRows
from ucurve.models.rating import Banding
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats, Ints, some_rows
from ucurve.tariffs.labels import range_of


@dataclass(frozen=True, eq=False)
class RatedVariable:
    """A variable, its values ``x`` in some rows, and the model's ``covariates`` that follow it.

    A category's values are positions among its ``levels``.
    """

    name: str
    x: Floats
    levels: tuple[str, ...]
    is_date: bool
    covariates: tuple[Covariate, ...]

    def banding(self, cuts: Iterable[float] = (), *, right: bool = True) -> Banding:
        """A band for each level, in their natural order; or the bands between some cuts."""
        if self.levels:
            return Banding(self.name, in_natural_order(self.levels))
        gaps = bool(np.isnan(self.x).any())
        return Banding(self.name, (), tuple(cuts), right, gaps, self.is_date)

    def along(self, terms: Sequence[Term], rows: CovariateRows, few: Ints, held: int) -> Floats:
        """What some terms add at a few rows' values, with all else held at each of so many rows."""
        terms = [term for term in terms if not set(self.covariates).isdisjoint(term.covariates)]
        is_alone = all(set(term.covariates) <= set(self.covariates) for term in terms)
        changes: Changes = {c: rows.values(c)[few] for c in self.covariates}
        picks = some_rows(len(self.x), 1 if is_alone else held)
        others = (CovariateRows(rows.X[[i]], rows.design) for i in picks)
        return np.column_stack([total(terms, row.changed(changes), len(few)) for row in others])


class Side(NamedTuple):
    """A variable's ``banding``, each row's band, and its covariates' values for each band."""

    banding: Banding
    positions: Ints
    typical: dict[Covariate, Floats]

    @classmethod
    def of(cls, variable: RatedVariable, banding: Banding, rows: CovariateRows) -> "Side":
        positions = banding.positions(variable.x, variable.levels)
        middles = _middles(len(banding), variable.x, positions)
        return cls(banding, positions, {c: rows.values(c)[middles] for c in variable.covariates})


def cells_of(sides: Sequence[Side]) -> Ints:
    """Each row's cell in the table of some sides."""
    shape = [len(side.banding) for side in sides]
    return np.asarray(np.ravel_multi_index([side.positions for side in sides], shape))


def grid_of(sides: Sequence[Side], design: Design) -> CovariateRows:
    """A typical row for each cell in the table of some sides."""
    grid: dict[int | Covariate, Floats] = {}
    bands = np.indices([len(side.banding) for side in sides]).reshape(len(sides), -1)
    for side, band in zip(sides, bands, strict=True):
        grid |= {covariate: x[band] for covariate, x in side.typical.items()}
    return CovariateRows.of(grid, design)


def total(terms: Iterable[Term], rows: CovariateRows, size: int) -> Floats:
    """The sum of some terms of one output, in so many rows."""
    return sum((term.at(rows)[:, 0] for term in terms), np.zeros(size))


def grouped_terms(
    terms: Sequence[Term], rows: CovariateRows, table: Table | None, table_rows: Ints
) -> tuple[dict[str, RatedVariable], dict[tuple[str, ...], list[Term]]]:
    """The variables of some terms, and the terms of each set of them: age has I(age^2) too."""
    names = {c: _name(c, rows.design, table) for term in terms for c in term.covariates}
    variables, groups, keys = {}, defaultdict(list), dict[frozenset[str], tuple[str, ...]]()
    for name in dict.fromkeys(names.values()):
        covariates = tuple(covariate for covariate in names if names[covariate] == name)
        plain = [c for c in covariates if c.describe(rows.design).name == name]
        if not plain:
            assert table is not None
            x = table.numbers(name)[table_rows]
            variables[name] = RatedVariable(name, x, (), False, covariates)
            continue
        feature, x = plain[0].describe(rows.design), rows.values(plain[0])
        levels = feature.levels
        if levels and plain[0].part and feature.gaps:  # A gap in a date is no weekday.
            x, levels = np.nan_to_num(x, nan=len(levels)), (*levels, MISSING)
        variables[name] = RatedVariable(name, x, levels, feature.is_date, covariates)
    for term in terms:
        key = tuple(dict.fromkeys(names[covariate] for covariate in term.covariates))
        groups[keys.setdefault(frozenset(key), key)].append(term)
    return variables, groups


def in_natural_order(levels: Sequence[str]) -> tuple[str, ...]:
    """Levels such as <25, 25-29 and >35 in the order of their numbers; any others as they are."""
    named = [level for level in levels if level != MISSING]
    if not are_ordered(named):
        return tuple(levels)
    named.sort(key=lambda level: (range_of(level) or ())[:2])
    return (*named, *(MISSING,) * (MISSING in levels))


def are_ordered(levels: Sequence[str]) -> bool:
    """Whether levels are ranges of numbers, and not only codes."""
    ranges = [range_of(level) for level in levels if level != MISSING]
    return all(ranges) and any(ends.low < ends.high for ends in ranges if ends)


def _name(covariate: Covariate, design: Design, table: Table | None) -> str:
    """The name to rate a covariate by: a transform of one numeric column goes by that column."""
    feature = covariate.describe(design)
    if table is None or feature.levels or len(feature.columns) > 1 or not feature.expression:
        return feature.name
    name = feature.columns[0]
    is_category = any(other.name == name and other.levels for other in design.features)
    return name if not is_category and table.column(name).dtype.is_numeric() else feature.name


def _middles(bands: int, x: Floats, positions: Ints) -> Ints:
    """A row in the middle of each band's range; or any row, if the band has none."""
    low, high = np.full(bands, np.inf), np.full(bands, -np.inf)
    with np.errstate(invalid="ignore"):
        np.fmin.at(low, positions, x)
        np.fmax.at(high, positions, x)
        distance = np.nan_to_num(np.abs(2 * x - low[positions] - high[positions]), nan=1e300)
    least, rows = np.full(bands, np.inf), np.zeros(bands, dtype=np.int64)
    np.minimum.at(least, positions, distance)
    nearest = np.flatnonzero(distance == least[positions])
    rows[positions[nearest]] = nearest
    return rows
