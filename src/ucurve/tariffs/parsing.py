"""A rating, from the rows of a table that somebody edited or typed."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ucurve.data.encoding.features import MISSING, Feature
from ucurve.data.encoding.levels import spelling_of
from ucurve.errors import InputError, listing, suggest
from ucurve.export.table import SIDES
from ucurve.models.band_labels import describe
from ucurve.models.rating import OR, OTHER, Banding, Rating, RatingTable
from ucurve.tariffs.labels import Range, joined_up, range_of
from ucurve.tariffs.rating import check_size
from ucurve.tariffs.sheets import SheetRow

_BASES = ("(base)", "base", "(intercept)", "intercept")
# Points and a factor agree if they do so to the digits that a sheet shows.
_AGREE, _SAME = 1e-3, 1e-11


@dataclass(frozen=True)
class TableParser:
    """A reader of tables of these ``features``, or without any, of whatever the table names.

    Where a row says a thing twice, the cell that differs from the table ``before`` is the edit.
    """

    features: Mapping[str, Feature] | None
    before: Rating | None
    has_factors: bool

    def parse(self, rows: Sequence[SheetRow]) -> Rating:
        bases = [
            row for row in rows if row.text("term").lower() in _BASES and "level" not in row.cells
        ]
        if not bases:
            raise InputError(
                "The rating table has no base.", hint="Give it a row whose term is (base)."
            )
        if len(bases) > 1:
            raise bases[1].fault("the base is given twice.")
        by_term = defaultdict(list)
        for row in (row for row in rows if row is not bases[0]):
            by_term[self._variables(row)].append(row)
        check_size(list(map(len, by_term.values())))
        for first, second in product(by_term, repeat=2):
            if first < second and set(first) == set(second):
                raise by_term[second][0].fault(f"its term is {':'.join(first)!r} in another order.")
        base = self._points(bases[0], [self.before.base] if self.before else [])
        return Rating.of(base, [self._table(*term) for term in by_term.items()])

    def _variables(self, row: SheetRow) -> tuple[str, ...]:
        term = row.text("term")
        for table in self.before.tables if self.before else ():
            if table.name == term:
                return tuple(banding.name for banding in table.bands)
        is_interaction = {"level2", "low2", "high2"} & row.cells.keys()
        names = [name.strip() for name in term.split(":")] if is_interaction else [term]
        if not len(set(names)) == len(names) <= len(SIDES):
            raise row.fault(f"{term!r} must name one, two or three different variables.")
        if self.features is None:
            return tuple(names)
        known = {name.lower(): name for name in self.features} | {n: n for n in self.features}
        known = {
            f.columns[0]: n for n, f in self.features.items() if len(f.columns) == 1 and f.levels
        } | known
        for name in (name for name in names if name not in known and name.lower() not in known):
            raise row.fault(f"the model has no predictor {name!r}.", suggest(name, self.features))
        return tuple(known.get(name) or known[name.lower()] for name in names)

    def _table(self, names: tuple[str, ...], rows: list[SheetRow]) -> RatingTable:
        name = ":".join(names)
        old = next((t for t in (self.before.tables if self.before else ()) if t.name == name), None)
        sides = [
            self._side(variable, SIDES[k], rows, old.bands[k] if old else None)
            for k, variable in enumerate(names)
        ]
        bandings = [banding for banding, _ in sides]
        points = np.full([len(banding) for banding in bandings], np.nan)
        taken: dict[tuple[int, ...], SheetRow] = {}
        olds = points_by_labels(old) if old else {}
        for row, *bands in zip(rows, *(bands for _, bands in sides), strict=True):
            labels = tuple(row.text(f"level{side}") for side in SIDES[: len(names)])
            value = self._points(row, [olds[labels]] if labels in olds else [*olds.values()])
            for cell in product(*bands):
                if taken.setdefault(cell, row) is not row:
                    raise row.fault(f"in {name!r}, its band overlaps that of {taken[cell].place}.")
                points[cell] = value
        for cell in np.argwhere(np.isnan(points))[:1].tolist():
            gap = [describe(b)["level"][k] for b, k in zip(bandings, cell, strict=True)]
            nearest = min(taken, key=lambda other: np.abs(np.subtract(other, cell)).sum())
            raise taken[nearest].fault(
                f"{name!r} has a gap: no row covers {' and '.join(map(repr, gap))}."
            )
        return RatingTable.of(bandings, points)

    def _points(self, row: SheetRow, olds: Sequence[float]) -> float:
        """A row's points. If those or its factor are one of the ``olds``, the other was edited."""
        points, factor = row.number("points"), row.number("factor")
        if factor is not None and not self.has_factors:
            raise row.fault("this model adds its points, so it has no factors.")
        if factor is not None and not 0 < factor < math.inf:
            raise row.fault(f"the factor {factor:g} is not above 0 and finite.")
        if points is not None and not math.isfinite(points):
            raise row.fault("the points are not finite.")
        if factor is None or points is None:
            if points is None and factor is None:
                raise row.fault(f"it has no {'factor or ' * self.has_factors}points.")
            return math.log(factor or 1) if points is None else points
        logged = math.log(factor)
        is_old = [bool((np.abs(np.subtract(olds, x)) < _SAME).any()) for x in (points, logged)]
        if abs(points - logged) < _SAME:
            return points
        if is_old[0] != is_old[1]:
            return logged if is_old[0] else points
        if abs(points - logged) > _AGREE:
            raise row.fault(
                f"the factor {factor:g} contradicts the points {points:g}, whose factor is "
                f"{math.exp(min(points, 700)):.4g}.",
                hint="Change only one of them, or clear the other.",
            )
        return logged

    def _side(
        self, name: str, side: str, rows: Sequence[SheetRow], old: Banding | None
    ) -> tuple[Banding, list[list[int]]]:
        """A variable's bands in one table, and those that each row covers."""
        feature = self.features[name] if self.features is not None else None
        has_ends = any({f"low{side}", f"high{side}"} & row.cells.keys() for row in rows)
        if feature.levels if feature else not has_ends:
            return _levels(name, side, rows, feature)
        return _numbers(name, side, rows, feature, old)


def points_by_labels(table: RatingTable) -> dict[tuple[str, ...], float]:
    labels = product(*(describe(banding)["level"] for banding in table.bands))
    return dict(zip(labels, table.points.tolist(), strict=True))


def _levels(
    name: str, side: str, rows: Sequence[SheetRow], feature: Feature | None
) -> tuple[Banding, list[list[int]]]:
    levels = (*feature.levels, OTHER, *(MISSING,) * feature.gaps) if feature else ()
    known = {spelling_of(level).lower(): level for level in levels} | {s: s for s in levels}

    def find(label: str) -> str | None:
        return known.get(label) or known.get(spelling_of(label).lower()) if feature else label

    def members(row: SheetRow) -> tuple[str, ...]:
        if not (label := row.text(f"level{side}")):
            raise row.fault(f"it has no level of {name!r}.")
        ways = (
            [label.split(OR)]
            if feature is None
            else [[label], label.split(OR), label.split("|"), label.split(",")]
        )
        for parts in ways:
            if all(matches := [find(part) or find(part.strip()) or "" for part in parts]):
                return tuple(matches)
        raise row.fault(f"{name!r} has no level {label!r}.", suggest(label, levels))

    by_row = list(map(members, rows))
    # Levels share a band only if every row that names one names them all.
    signatures = defaultdict(list)
    for k, some in enumerate(dict.fromkeys(by_row)):
        for level in some:
            signatures[level].append(k)
    bands = {key: k for k, key in enumerate(dict.fromkeys(map(tuple, signatures.values())))}
    band_of = {level: bands[tuple(key)] for level, key in signatures.items()}
    if OTHER not in band_of and (absent := [s for s in levels if s not in (*band_of, OTHER)]):
        raise rows[-1].fault(
            f"{name!r} has a gap: no row covers {listing(absent)}.",
            hint=f'Add a row, list it as in "a{OR}b", or give the level {OTHER} for all the rest.',
        )
    groups = tuple(band_of.values()) if len(bands) < len(band_of) else ()
    banding = Banding(name, tuple(band_of), groups=groups)
    return banding, [sorted({band_of[level] for level in some}) for some in by_row]


def _numbers(
    name: str, side: str, rows: Sequence[SheetRow], feature: Feature | None, old: Banding | None
) -> tuple[Banding, list[list[int]]]:
    olds = {label: (low, high) for label, low, high in describe(old).iter_rows()} if old else {}
    given = [_range(row, side, olds, right=old.right if old else True) for row in rows]
    distinct = sorted({ends for ends, _ in given if ends})
    if not distinct:
        raise rows[0].fault(f"{name!r} has no band for its numbers.")
    joined = dict(zip(distinct, joined_up(distinct), strict=True))
    ends = sorted({end for r in joined.values() for end in r[:2]})
    lowest, highest = (feature.low, feature.high) if feature and old else (ends[0], ends[-1])
    # The outer bands go on for ever, unless they stop short of the training rows.
    cuts = ends[ends[0] <= lowest : len(ends) - (ends[-1] >= highest)]
    right = closed_on_the_right(list(joined.values()))
    covered = [
        [*range(int(np.searchsorted(cuts, r.low, "right")), int(np.searchsorted(cuts, r.high)) + 1)]
        if (r := ends_ and joined[ends_])
        else []
        for ends_, _ in given
    ]
    with_gaps = {
        tuple(bands) for bands, (_, has_gaps) in zip(covered, given, strict=True) if has_gaps
    }
    if feature and feature.gaps and not with_gaps:
        hint = f'Add a row for {MISSING}, or end a band\'s level with "{OR}{MISSING}".'
        raise rows[-1].fault(f"{name!r} has a gap: no row covers missing values.", hint)
    shared = next(iter(with_gaps)) if len(with_gaps) == 1 else ()
    gap_band = shared[0] if len(shared) == 1 else None
    for bands, (_, has_gaps) in zip(covered, given, strict=True):
        bands += [len(cuts) + 1] * (has_gaps and gap_band is None)
    is_date = feature.is_date if feature else any(_is_dated(row, side) for row in rows)
    return Banding(name, (), tuple(cuts), right, bool(with_gaps), is_date, (), gap_band), covered


def closed_on_the_right(ranges: Sequence[Range]) -> bool:
    """Whether a value on a cut is in the band below. That is so unless the labels say otherwise."""
    return all(ends.has_high for ends in ranges if math.isfinite(ends.high))


def _is_dated(row: SheetRow, side: str) -> bool:
    return any(hasattr(row.cells.get(f"{end}{side}"), "year") for end in ("low", "high"))


def _range(
    row: SheetRow, side: str, olds: Mapping[str, tuple[float, float]], *, right: bool
) -> tuple[Range | None, bool]:
    """A row's range, from its ends or its label, and whether it covers gaps."""
    label, low, high = row.text(f"level{side}"), row.number(f"low{side}"), row.number(f"high{side}")
    words = [part.strip() for part in label.split("|") if part.strip()]
    has_gaps = any(word.lower() in (MISSING, "missing") for word in words)
    words = [word for word in words if word.lower() not in (MISSING, "missing")]
    spelt = range_of(words[0]) if len(words) == 1 else None
    if low is None and high is None and not (label in olds and olds[label][0] is not None):
        if spelt is None and (words or not has_gaps):
            raise row.fault(
                f"{label!r} is no band of numbers.", "Write it as 25-29, or fill in low and high."
            )
        return spelt, has_gaps
    given = -math.inf if low is None else low, math.inf if high is None else high
    ends = Range(*given, not right, right)
    if spelt and label not in olds:
        is_same = np.allclose(spelt[:2], given, rtol=_SAME, atol=0)
        if is_same or given in olds.values():
            ends = spelt
        elif not np.allclose(spelt[:2], given, rtol=0, atol=1):  # 25-29 is over 24, up to 29.
            raise row.fault(
                f"the level {label!r} contradicts its low and high.", "Clear one of them."
            )
    if ends.low > ends.high or (ends.low == ends.high and ends is not spelt):
        raise row.fault(f"its band ends at {ends.high:g}, which is not above its start.")
    return ends, has_gaps
