"""What a first reading of a table shows to be meant: codes, row numbers and calendar effects."""

import re
from dataclasses import replace

import numpy as np

from ucurve.data import calendar
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.encoding.sentinels import CODES, codes_in, doubtful_code
from ucurve.data.formula.syntax import parse_formula
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.errors import InputError, Note, count, gathered
from ucurve.numerics.arrays import Floats
from ucurve.responses.distribution import is_whole

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|rowid|rownames?|rownum)|id[\W_].*"
    r"|(row|record|case|obs|serial)?[\W_]*(no|nr|num|number)\.?"
    r"|row|record|case|obs|observation|serial|index|idx|key|#|unnamed: 0)|.*[a-z](Id|ID)"
)
_TIME_NAME = re.compile(
    r"(?i)(.*[\W_])?(t|time|timestamp|date|day|week|month|quarter|year|yr|period)"
)
_COUNT_NAME = re.compile(r"(?i)n|(.*[\W_])?(count|freq|frequency|cases|number)s?")
# A cycle is a predictor if the dates span so many days, so that the first folds have seen it all.
_LEAST_SPAN = {"hour": 4, "weekday": 28, "month": 729}
_FEWEST_ROWS = 20


def corrected(recipe: Recipe, sample: Sample, table: Table) -> tuple[Recipe, list[Note]]:
    """The recipe that a sample should have been made by, and notes on the columns that it loses."""
    _check_target(sample, table)
    _check_weights(sample)
    numbers = _row_numbers(sample)
    recipe = replace(
        recipe,
        predictors=tuple(name for name in recipe.predictors if name not in numbers),
        na_values=_missing_codes(sample, table),
        calendar=_calendar(sample),
    )
    message = "Left out {}: it numbers the rows, and new rows won't share their order."
    return recipe, gathered("identifier", message, dict.fromkeys(numbers, ""))


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name))


def _missing_codes(sample: Sample, table: Table) -> dict[str, tuple[str, ...]]:
    columns: dict[str, Floats] = {}
    for feature, x in zip(sample.features, sample.X.T, strict=True):
        if feature.expression is not None and not feature.levels:
            names = (name for name in feature.columns if table.is_numeric(name))
            columns |= {name: table.numbers(name)[sample.kept] for name in names}
        elif not feature.is_date and (feature.low in CODES or feature.high in CODES):
            columns[feature.name] = x
    codes = {}
    for name, x in columns.items():
        if not table.has_no_codes(name) and (sentinels := codes_in(x)):
            codes[name] = tuple(f"{code:.12g}" for code in sentinels)
            rows = count(int(np.isin(x, sentinels).sum()), "row")
            table.doubts.add("missing-code", name, f"{' and '.join(codes[name])}, in {rows}")
    return codes


def _check_target(sample: Sample, table: Table) -> None:
    """Rows with no target would be lost, so a code there is for the caller to settle."""
    name, y = sample.recipe.target, sample.y
    if table.has_no_codes(name) or not {y.min(), y.max()} & CODES:
        return
    for code in codes_in(y):
        rows = count(int(np.sum(y == code)), "row")
        raise doubtful_code(name, code, f"in {rows}, far from its other values")


def _check_weights(sample: Sample) -> None:
    """A table of frequencies has whole weights, and a row for each outcome of each kind of case."""
    name, w = sample.recipe.weights, sample.w * sample.mean_weight
    is_trials = getattr(sample.response, "most", None) == 1
    if name is None or is_trials or w.max() < 1.5 or not is_whole(w) or not is_whole(sample.y):
        return
    is_named = _COUNT_NAME.fullmatch(name) and len(np.unique(sample.y)) <= _FEWEST_ROWS
    if is_named or _is_cross_table(np.nan_to_num(sample.X, nan=np.inf), sample.y):
        raise InputError(
            f"The weights {name!r} look like counts of cases.",
            hint=f'If a row stands for so many cases, give counts="{name}". If they are precision '
            "or survey weights, divide them by their mean.",
        )


def _is_cross_table(X: Floats, y: Floats) -> bool:
    if len(y) > 10_000 or len(np.unique(X, axis=0)) > 0.6 * len(y):
        return False
    return len(np.unique(y)) <= len(y) / 2 and len(np.unique(np.c_[X, y], axis=0)) == len(y)


def _row_numbers(sample: Sample) -> list[str]:
    """Whole numbers that never repeat, and are named as ids or count a table sorted by target."""
    n, formula, names = len(sample.y), sample.recipe.formula, []
    wanted = {sample.recipe.time, *(parse_formula(formula)[1].columns if formula else ())}
    for feature, x in zip(sample.features, sample.X.T, strict=True):
        is_number = not (feature.levels or feature.expression or feature.is_date or feature.low % 1)
        if not is_number or feature.high - feature.low < n - 1 or feature.name in wanted:
            continue
        if _ID_NAME.fullmatch(feature.name):
            is_row_number = not (x % 1).any() and len(np.unique(x)) == n
        else:
            is_counter = feature.high - feature.low < len(sample.kept) and (np.diff(x) >= 1).all()
            is_row_number = is_counter and not is_time_name(feature.name) and _is_sorted(sample)
        names += [feature.name] * bool(is_row_number)
    return names if n >= _FEWEST_ROWS and len(names) < len(sample.features) else []


def _is_sorted(sample: Sample) -> bool:
    """Whether rows are sorted by class, or by a target whose steps are too uneven for a trend."""
    steps = np.diff(sample.y)
    if sample.response.shape:
        return int(np.count_nonzero(steps)) < sample.response.shape[0]
    is_monotone = (steps >= 0).all() or (steps <= 0).all()
    return bool(is_monotone and np.abs(np.diff(steps)).mean() > 0.6 * np.abs(steps).mean())


def _calendar(sample: Sample) -> tuple[str, ...]:
    """The cycles of the time column that vary, and that no other predictor gives already."""
    recipe, columns = sample.recipe, dict(zip(sample.features, sample.X.T, strict=True))
    date = next((f for f in columns if f.name == recipe.time and f.is_date), None)
    if date is None or recipe.formula is not None:
        return ()
    categories, parts = [x for feature, x in columns.items() if 1 < len(feature.levels) <= 24], []
    for part, span in _LEAST_SPAN.items():
        values = calendar.part_of_days(columns[date], date.time_zone, part)
        # Monthly dates fall on all weekdays, which means nothing.
        step = np.median(np.diff(np.unique(columns[date]))) if date.high > date.low else np.inf
        is_seen = date.high - date.low >= span and step <= span / 20 and np.ptp(values) > 0
        if is_seen and not any(
            len(np.unique(32 * x + values)) == len(np.unique(x)) for x in categories
        ):
            parts.append(part)
    return tuple(parts)
