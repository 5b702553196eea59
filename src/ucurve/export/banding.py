"""Where to cut a curve into bands: at round numbers, and closest where it or the rows are dense."""

import numpy as np

from ucurve.numerics.arrays import Floats
from ucurve.numerics.rounding import roundest

# How far a cut may move to find a round number, as a share of a band.
_LEEWAY = 0.25


def cuts_for(x: Floats, value: Floats, bands: int) -> tuple[float, ...]:
    """Cuts of x into at most so many bands, closed on the right, where the value varies little."""
    known = ~np.isnan(x)
    x, first, rows = np.unique(x[known], return_index=True, return_counts=True)
    changes = np.abs(np.diff(value[known][first], axis=0)).sum(axis=1)
    steps = np.flatnonzero(changes > 1e-12 * changes.sum())
    if len(steps) < bands:
        return tuple(roundest(x[steps], x[steps + 1]).tolist())
    # Two thirds of the cuts follow the curve, and the rest follow the rows.
    reach = np.cumsum(2 * changes / changes.sum() + rows[:-1] / rows[:-1].sum()) * bands / 3
    ends = np.searchsorted(reach, np.arange(1, bands)[:, None] + [-_LEEWAY, _LEEWAY])
    for k, (low, high) in enumerate(ends):
        largest = low + changes[low : high + 1].argmax()
        if changes[largest] > _LEEWAY * changes.sum() / bands:  # A jump has its cut exactly.
            ends[k] = largest
    return tuple(np.unique(roundest(x[ends[:, 0]], x[ends[:, 1] + 1])).tolist())
