"""Rows that shuffled folds would wrongly take as independent: copies, entities and series."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import polars as pl

from ucurve.checks.corrections import is_time_name
from ucurve.checks.leaks import Probe
from ucurve.data.reading import values
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.errors import Note, count, listing
from ucurve.numerics.arrays import Floats, Ints, numbered

CODES = ("duplicates", "entities", "time-order")
_OPT_OUT = 'cv="shuffled" takes all rows as independent.'
# Residuals are alike if they correlate so much, and by so many standard errors.
_ALIKE, _CLEAR = 0.15, 3.3
_FEWEST_ENTITIES, _FEWEST_TIMES, _MOST_COLUMNS = 20, 10, 200
# Rows of one pattern that are so many times more than is usual are a common case, and no copies.
_COMMON = 10


def copies(sample: Sample) -> tuple[Ints, Note] | None:
    """Each row's group of copies, if rows repeat more often than chance would have them."""
    columns = [sample.y, *([] if sample.offset is None else [sample.offset])]
    groups = _repeats([*columns, *_distinct_columns(sample)], max(3, len(sample) // 50))
    if groups is None:
        return None
    message = (
        f"{len(sample) - groups.max() - 1:,} of {count(len(sample), 'row')} are copies of others, "
        f"so each is held out with its copies. {_OPT_OUT}"
    )
    return groups, Note("duplicates", message)


def entities(sample: Sample, table: Table) -> tuple[Ints, Note] | None:
    """Each row's entity, if its predictors give it away and its rows have more in common."""
    n, rows = len(sample), _SomeRows(sample)
    for names, key, is_known in _keys(sample, table):
        first, second = _pairs(key[rows.index])
        if len(first) < _FEWEST_ENTITIES or not (is_known or rows.give_away(key, first, second)):
            continue
        groups = numbered(key)
        if _FEWEST_ENTITIES <= groups.max() + 1 <= 0.6 * n and rows.are_alike(first, second):
            message = (
                f"Rows with the same {listing(names) or 'predictors'} are alike, as those of one "
                f"customer or site would be, so each of the {groups.max() + 1:,} groups is held "
                f"out whole. The error is that on new groups. {_OPT_OUT}"
            )
            return groups, Note("entities", message, names)
    return None


def time_order(sample: Sample, table: Table) -> Note | None:
    """A note on the column that orders the rows in time, if neighbours are alike."""
    dates = {f.name for f in sample.features if f.is_date}
    numbers = {f.name for f in sample.features if not f.levels and is_time_name(f.name)}
    for name in [*sorted(dates), *sorted(numbers - dates), *_unused(sample, table)]:
        if name not in table or (column := table.times(name)) is None:
            continue
        if column.dtype not in (pl.Date, pl.Datetime) and not is_time_name(name):
            continue
        steps = np.diff(values.numbers(column)[sample.table_rows])
        rises, falls = np.sum(steps > 0), np.sum(steps < 0)
        # Several series of dates, one after another, go back where the next begins. A number that
        # goes back may be only a cycle, such as the day of the month.
        most_back = 0.1 if column.dtype.is_temporal() else 0
        is_series = min(rises, falls) <= most_back * (rises + falls)
        if np.isnan(steps).any() or rises + falls < _FEWEST_TIMES or not is_series:
            continue
        if likeness := neighbours_likeness(sample, [name]):
            message = (
                f"The rows are in the order of {name!r}, and neighbours are alike: their residuals "
                f"correlate {likeness:.2f}. So it is taken as time=, and each row is predicted "
                f"from earlier ones. {_OPT_OUT}"
            )
            return Note("time-order", message, (name,))
    return None


def neighbours_likeness(sample: Sample, without: list[str]) -> float:
    """The correlation of adjacent residuals, without some predictors; 0 if it is not clear."""
    probe = Probe.of(sample, without)
    if probe is None or probe.is_exact:
        return 0.0
    e = probe.residuals
    return _clear(float(e[1:] @ e[:-1] / (e @ e)), len(e))


class _SomeRows:
    """Enough rows, drawn at random, to hold pairs of one entity."""

    def __init__(self, sample: Sample) -> None:
        size = min(len(sample), max(4_000, int(20 * np.sqrt(len(sample)))))
        self.index = np.random.default_rng(0).choice(len(sample), size, replace=False)
        self.sample = sample
        self.X = np.nan_to_num(sample.X[self.index, :_MOST_COLUMNS], nan=np.inf)

    @cached_property
    def residuals(self) -> Floats | None:
        probe = Probe.of(self.sample, [])
        if probe is None or probe.is_exact:
            return None
        return probe.residuals_of(self.sample, self.index)

    def are_alike(self, first: Ints, second: Ints) -> bool:
        e = self.residuals
        if e is None:
            return False
        ranks = e.argsort().argsort() - (len(e) - 1) / 2  # Lest one pair of outliers decide.
        return bool(_clear(float(np.mean(ranks[first] * ranks[second]) / ranks.var()), len(first)))

    def give_away(self, key: Floats, first: Ints, second: Ints) -> bool:
        """Whether predictors that are fixed by the key, but are no curve in it, all but name it."""
        key = key[self.index]
        fixed = self.X[:, (self.X[first] == self.X[second]).all(axis=0)]
        if not fixed.size or (key == key[0]).all():
            return False
        once = fixed[np.unique(key, return_index=True)[1]]
        by_key = np.column_stack([np.unique(x, return_inverse=True)[1] for x in once.T])
        is_rough = np.square(np.diff(by_key, axis=0)).mean(axis=0) > by_key.var(axis=0) / 2
        by_key = by_key[:, is_rough]
        return bool(by_key.size) and len(np.unique(by_key, axis=0)) >= 0.8 * len(by_key)


def _keys(sample: Sample, table: Table) -> Iterator[tuple[tuple[str, ...], Floats, bool]]:
    """What might name an entity: its columns, its values, and whether the model surely knows it."""
    for name in _unused(sample, table):
        cells = table.given(name).values
        if cells.dtype.is_integer() or cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            codes = cells.cast(pl.String).rank("dense").cast(pl.Float64).to_numpy()
            yield (name,), codes[sample.table_rows], False
    columns = _distinct_columns(sample)
    if len(columns) > 1 and (groups := _repeats(columns, int(0.4 * len(sample)))) is not None:
        yield (), groups.astype(np.float64), True
    for feature, x in zip(sample.features[:_MOST_COLUMNS], sample.X.T, strict=False):
        if not feature.levels and feature.expression is None:
            yield (feature.name,), x, False


def _unused(sample: Sample, table: Table) -> list[str]:
    recipe, left = sample.recipe, sample.recipe.left_side
    used = {name for feature in sample.features for name in feature.columns}
    used |= {recipe.target, recipe.weights or "", *(left.columns if left else ())}
    return [name for name in table.names if name not in used][:_MOST_COLUMNS]


def _distinct_columns(sample: Sample) -> list[Floats]:
    """One feature of each column. Shuffled apart, age and its square would tell more rows apart."""
    named = zip(sample.features[::-1], sample.X.T[::-1], strict=True)
    return list({tuple(feature.columns): x for feature, x in named}.values())


def _repeats(columns: list[Floats], least: int) -> Ints | None:
    """Each row's pattern, if at ``least`` so many more rows repeat one than chance explains."""

    def repeated(some: Iterable[Floats]) -> int:
        key = np.sort(_hashed(some))
        return int((key[1:] == key[:-1]).sum())

    if repeated(columns[:2]) < least or (repeats := repeated(columns)) < least:
        return None
    groups = numbered(_hashed(columns))
    sizes = np.bincount(groups)
    usual = np.median(np.append(sizes[sizes > 1], [2] * 5))  # A lone pattern is not what is usual.
    is_common = (sizes > _COMMON * usual)[groups]
    groups = numbered(np.where(is_common, -1 - np.arange(len(groups)), groups))
    # Columns with few values repeat by chance, and do so when each is shuffled too.
    rng = np.random.default_rng(0)
    shuffled = [rng.permutation(column) for column in columns]
    is_beyond_chance = repeats >= least + 3 * repeated(shuffled)
    return groups if is_beyond_chance and len(groups) - groups.max() > least else None


def _hashed(columns: Iterable[Floats]) -> np.ndarray:
    key = np.zeros(1, dtype=np.uint64)
    for column in columns:
        mixed = (key ^ (key >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
        key = mixed + column.view(np.uint64)
    return key


def _pairs(key: Floats) -> tuple[Ints, Ints]:
    """Rows that have one key, each with the next."""
    if (np.diff(np.sort(key)) != 0).all():  # Most columns end here, at a tenth of the cost.
        return np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64)
    order = np.argsort(key, kind="stable")
    same = np.flatnonzero(key[order[1:]] == key[order[:-1]])
    return order[same], order[same + 1]


def _clear(correlation: float, pairs: int) -> float:
    return correlation if correlation > max(_ALIKE, _CLEAR / np.sqrt(pairs)) else 0.0
