"""Ward's clustering of bins in a row, where only neighbours may merge."""

import numpy as np

from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.kernel import inner_summing_kernel, summing_kernel

# A cut's key is the bits of its cost, with its place in the last few. Their minimum vectorises.
_PLACE, _NONE = 2**20 - 1, 2**63 - 1


def cut_gains(values: Floats, weights: Floats, runs: Ints) -> Floats:
    """The weighted squares that are lost when the cut after each bin goes, the cheapest first.

    Each bin is a row of ``values``, which are overwritten, as are their ``weights``. Bins merge
    only within ``runs``, each a start and a stop, and other cuts gain infinitely much. No cut
    gains less than one that went before it, so those that gain more than a price make a clustering.
    """
    gains, keys = np.full(len(values), np.inf), np.full(len(values), _NONE)
    first, costs = np.arange(len(values)), np.zeros(len(values))
    _merge(values, weights, runs, first, first + 1, costs, costs.view(np.int64), keys, gains)
    return gains


@summing_kernel
def _merge(
    values: Floats,
    weights: Floats,
    runs: Ints,
    first: Ints,
    after: Ints,
    costs: Floats,
    bits: Ints,
    keys: Ints,
    gains: Floats,
) -> None:
    """Merge each run into one cluster, and write the ``gains``. ``bits`` views the ``costs``.

    A cluster is held at its last bin, with its ``first`` bin and the last of the cluster ``after``.
    """
    for run in range(len(runs)):
        start, stop, least = runs[run, 0], runs[run, 1] - 1, 0.0
        live = keys[start:stop]
        for b in range(start, stop):
            costs[b] = _cost(values, weights, b, b + 1)
            keys[b] = bits[b] & ~_PLACE | (b - start)
        for _ in range(start, stop):
            lowest = _NONE
            for k in range(len(live)):
                lowest = min(lowest, live[k])
            a = start + (lowest & _PLACE)
            b, least = after[a], max(least, costs[a])
            gains[a], keys[a], first[b] = least, _NONE, first[a]
            for k in range(values.shape[1]):
                weights[b, k] += weights[a, k]
                values[b, k] += (values[a, k] - values[b, k]) * weights[a, k] / weights[b, k]
            before = first[b] - 1
            if before >= start:
                after[before] = b
            for cut in (before, b):
                if start <= cut < stop:
                    costs[cut] = _cost(values, weights, cut, after[cut])
                    keys[cut] = bits[cut] & ~_PLACE | (cut - start)


@inner_summing_kernel
def _cost(values: Floats, weights: Floats, a: int, b: int) -> float:
    cost = 0.0
    for k in range(values.shape[1]):
        share = weights[b, k] / (weights[a, k] + weights[b, k])
        cost += weights[a, k] * share * (values[a, k] - values[b, k]) ** 2
    return cost
