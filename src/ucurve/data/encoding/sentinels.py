"""Numbers such as −999 that probably stand for a missing value."""

from collections.abc import Iterable, Sequence

import numpy as np

from ucurve.errors import Note, gathered
from ucurve.numerics.arrays import Floats

_NINES = [10**k - 1 for k in range(2, 11)]
_HIGH = {*_NINES, *(n - 1 for n in _NINES), *(n + 0.9 for n in _NINES), *(n + 0.99 for n in _NINES)}
_CODES = {*_HIGH, *(-code for code in _HIGH), 888, 8888, -9, -77, -88, -777, -888, -8888, -32768}

_MESSAGE = (
    "A code for a missing value may have been taken as a number in {}. If so, name it in "
    "na_values=."
)

Range = tuple[str, float, float]
"""A column's name, and its least and greatest value."""


def missing_codes(columns: Iterable[tuple[Range, Floats]]) -> list[Note]:
    """On those whose least or greatest value is a usual code, and stands apart from the rest."""
    found = {}
    for (name, low, high), x in columns:
        if not (codes := [end for end in (low, high) if end in _CODES]):
            continue
        rest = x[~np.isin(x, list(_CODES)) & ~np.isnan(x)]
        if len(rest) > len(x) / 20 and len(np.unique(rest)) > 1:
            for code in (code for code in codes if _stands_apart(code, rest.min(), rest.max())):
                found[name] = f"{code:.12g} in {np.count_nonzero(x == code):,} of the rows"
    return gathered("missing-code", _MESSAGE, found)


def new_missing_codes(X: Floats, trained: Sequence[Range]) -> list[Note]:
    """The same for new rows, beside each column's range in training."""
    found = {}
    ends = np.array([np.fmin.reduce(X), np.fmax.reduce(X)]) if len(X) else X
    for k, j in np.argwhere(np.isin(ends, list(_CODES))):
        name, low, high = trained[j]
        if low < high and _stands_apart(code := ends[k, j], low, high):
            found[name] = f"{code:.12g} in row {(X[:, j] == code).argmax() + 1}"
    return gathered("missing-code", _MESSAGE, found)


def _stands_apart(code: float, low: float, high: float) -> bool:
    return code < 0 <= low or max(low - code, code - high) > high - low
