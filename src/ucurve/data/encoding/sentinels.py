"""Numbers such as −999 that plainly stand for a missing value."""

from collections.abc import Sequence

import numpy as np

from ucurve.data.reading.table import Table
from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats

_NINES = [10**k - 1 for k in range(2, 11)]
_HIGH = {*_NINES, *(n - 1 for n in _NINES), *(n + 0.9 for n in _NINES), *(n + 0.99 for n in _NINES)}
CODES = {*_HIGH, *(-code for code in _HIGH), 888, 8888, -1, -9, -77, -88, -777, -888, -8888, -32768}
# A code of fewer digits may be chance, unless it comes up again.
_UNMISTAKABLE = 990

Range = tuple[str, float, float]
"""A column's name, and its least and greatest value."""


def codes_in(x: Floats) -> list[float]:
    """The usual codes that stand apart from the rest of a column."""
    is_usual = np.isin(x, list(CODES))
    rest = x[~is_usual & ~np.isnan(x)]
    if len(rest) <= len(x) / 20 or (distinct := len(np.unique(rest))) < 5:
        return []
    low, high, is_continuous = rest.min(), rest.max(), distinct > len(rest) / 2
    candidates = zip(*np.unique(x[is_usual], return_counts=True), strict=True)
    return [
        float(code)
        for code, rows in candidates
        if _is_code(code, rows, low, high)
        or (is_continuous and rows >= 5 and _is_code(code, 1, low, high, gap=0.05))
    ]


def check_new_codes(X: Floats, trained: Sequence[Range], table: Table) -> None:
    """Refuse a usual code in new rows that stands apart from its column's range in training."""
    ends = np.array([np.fmin.reduce(X), np.fmax.reduce(X)]) if len(X) else X
    for k, j in np.argwhere(np.isin(ends, list(CODES))):
        (name, low, high), rows = trained[j], np.flatnonzero(X[:, j] == (code := ends[k, j]))
        # A small number is too often a value that somebody wants to try.
        is_code = low < high and code != -1 and _is_code(code, len(rows), low, high)
        if is_code and not table.has_no_codes(name):
            where = f"in row {rows[0] + 1}, and in training went from {low:.10g} to {high:.10g}"
            raise doubtful_code(name, code, where)


def doubtful_code(name: str, code: float, where: str) -> InputError:
    return InputError(
        f"{name!r} is {code:.12g} {where}.",
        hint=f'If that stands for a missing value, give na_values="{code:.12g}". If it is a '
        'measurement, give na_values="".',
    )


def _is_code(code: float, rows: int, low: float, high: float, gap: float = 1.0) -> bool:
    """Whether a code is negative among amounts, or ``gap`` times their range away from them."""
    is_negative = code < 0 and low >= (5 if code == -1 else 0)
    is_apart = code != -1 and max(low - code, code - high) > gap * (high - low)
    return (is_negative or is_apart) and (rows > 1 or abs(code) > _UNMISTAKABLE)
