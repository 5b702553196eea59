"""Where to cut a curve into bands: at round numbers, and closest where it or the rows are dense."""

import math

import numpy as np

from ucurve.numerics.arrays import Floats

# How far a cut may move to find a round number, as a share of a band.
_LEEWAY = 0.25


def cuts_for(x: Floats, value: Floats, bands: int) -> tuple[float, ...]:
    """Cuts of x into at most so many bands, closed on the right, where the value varies little."""
    known = ~np.isnan(x)
    x, first, rows = np.unique(x[known], return_index=True, return_counts=True)
    changes = np.abs(np.diff(value[known][first], axis=0)).sum(axis=1)
    steps = np.flatnonzero(changes > 1e-12 * changes.sum())
    if len(steps) < bands:
        return tuple(roundest(x[k], x[k + 1]) for k in steps)
    # Two thirds of the cuts follow the curve, and the rest follow the rows.
    reach = np.cumsum(2 * changes / changes.sum() + rows[:-1] / rows[:-1].sum()) * bands / 3
    ends = np.searchsorted(reach, np.arange(1, bands)[:, None] + [-_LEEWAY, _LEEWAY])
    cuts = set()
    for low, high in ends:
        largest = low + changes[low : high + 1].argmax()
        if changes[largest] > _LEEWAY * changes.sum() / bands:  # A jump has its cut exactly.
            low = high = largest
        cuts.add(roundest(x[low], x[high + 1]))
    return tuple(sorted(cuts))


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is at least ``low`` and below ``high``."""
    if low <= 0 < high:
        return 0.0
    first = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(first, first - 16, -1):
        for step in (5 * 10.0**power, 10.0**power):
            cut = float(f"{math.ceil(low / step - 1e-9) * step:.15g}")
            if low <= cut < high:
                return cut
    return float(low)
