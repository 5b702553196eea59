"""Where to cut a curve into bands: at round numbers, and where the bands lose least."""

import numpy as np

from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.rounding import roundest, roundest_dates

# How far a cut may move to find a round number, as a share of a band.
_LEEWAY = 0.25
# A cut may be the roundest number in each of so many slices of the rows, or at one of the jumps.
_SLICES, _JUMPS = (4, 10, 25, 60, 120), 12


def cuts_for(x: Floats, value: Floats, bands: int) -> tuple[float, ...]:
    """Cuts of x into at most so many bands, closed on the right, that follow a value closely."""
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


def possible_cuts(x: Floats, value: Floats, *, is_date: bool) -> tuple[Floats, Ints]:
    """Some round cuts of x in order, closed on the right, and each one's rank in roundness."""
    known = ~np.isnan(x)
    x, first, rows = np.unique(x[known], return_index=True, return_counts=True)
    if len(x) < 2:
        return np.zeros(0), np.zeros(0, dtype=np.int64)
    shares, round_in = np.cumsum(rows) / rows.sum(), roundest_dates if is_date else roundest
    edges = [np.unique(shares.searchsorted(np.arange(k) / k)).tolist() for k in _SLICES]
    windows = [np.unique([*slices, len(x) - 1]) for slices in edges]
    changes = np.abs(np.diff(value[known][first], axis=0)).sum(axis=1)
    jumps = np.argsort(-changes, kind="stable")[:_JUMPS]
    cuts = [round_in(x[ends[:-1]], x[ends[1:]]) for ends in windows]
    cuts.append(round_in(x[jumps], x[jumps + 1]))
    ranks = np.repeat(np.arange(len(cuts)), list(map(len, cuts)))
    # Of cuts that part the rows alike, the roundest is first.
    kept = np.unique(x.searchsorted(every := np.concatenate(cuts), "right"), return_index=True)[1]
    return every[kept], ranks[kept]


def best_runs(
    sums: Floats, weights: Floats, shares: Floats, prices: Floats, most: int, least: float
) -> Ints:
    """Each piece's run, of at most so many that lose least and each have the ``least`` share.

    A piece has a weight, and a row of ``sums`` of weighted values. Each cut has a price. This is
    Fisher's (1958) dynamic program.
    """
    S, W, E = (np.insert(np.cumsum(x, axis=0), 0, 0, axis=0) for x in (sums, weights, shares))
    squares = (S**2).sum(axis=1)
    # What a run from each edge to each later one keeps of the squares, less the price of its start.
    kept = (squares[:, None] + squares - 2 * S @ S.T) / np.maximum(W - W[:, None], 1e-9 * W[-1])
    is_allowed = np.triu(E - E[:, None] >= min(least, E[-1]) * (1 - 1e-9), 1)
    kept = np.where(is_allowed, kept - np.r_[0, prices, 0][:, None], -np.inf)
    best, starts, totals = np.where(np.arange(len(W)), -np.inf, 0), [], []
    for _ in range(min(most, len(weights), int(1 / max(least, 1e-9)))):
        starts.append((trials := best[:, None] + kept).argmax(axis=0))
        totals.append((best := trials.max(axis=0))[-1])
    is_start, edge = np.zeros(len(weights), dtype=np.int64), len(weights)
    for start in starts[: int(np.argmax(totals)) + 1][::-1]:
        is_start[edge := start[edge]] = 1
    return np.asarray(is_start.cumsum() - 1)
