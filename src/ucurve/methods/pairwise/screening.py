"""A quick score for every pair, from a coarse table of the residuals (Lou and others, 2013)."""

import numpy as np
from numpy.typing import NDArray

from ucurve.methods.pairwise.bins import even_runs, grouped
from ucurve.methods.pairwise.priors import Margin
from ucurve.methods.pairwise.sweeps import Residuals
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.kernel import summing_kernel
from ucurve.numerics.mapped import in_turn

_BINS = 9
# A cell of so many average rows counts half.
_PRIOR_ROWS = 8


class Screen:
    """Numbers in a few bins, and categories as they are: the ``groups`` of each margin's bins."""

    def __init__(self, margins: list[Margin]) -> None:
        self.groups = [_groups(margin) for margin in margins]
        self.sizes = np.array([int(groups[-1]) + 1 for groups in self.groups])

    def scores(self, codes: NDArray[np.uint8], pairs: Ints, residuals: list[Residuals]) -> Floats:
        """Roughly twice the log evidence for each pair, over all linear predictors."""
        codes, dispersion = grouped(codes, range(len(codes)), self.groups), residuals[0].dispersion
        totals = np.zeros((2, len(pairs)))
        for r, w, *_ in residuals:
            given = codes, self.sizes, pairs, w * r, w, _PRIOR_ROWS * w.mean(), totals
            for some in in_turn(codes, 0, len(pairs)):
                _score(*given, *some)
        # The likelihood ratio for a variance that is so many times what noise would give.
        cells = np.maximum(totals[1], 1e-300)
        times = np.maximum(totals[0] / (dispersion * cells), 1e-300)
        return np.asarray(np.sign(times - 1) * cells * (times - 1 - np.log(times)))


def _groups(margin: Margin) -> Ints:
    if margin.axis.cuts is None or margin.axis.size <= _BINS + 1:
        return np.arange(margin.axis.size)
    groups = even_runs(margin.places, _BINS)
    return np.append(groups, groups[-1] + 1)


@summing_kernel
def _score(
    codes: NDArray[np.uint8],
    sizes: Ints,
    pairs: Ints,
    g: Floats,
    w: Floats,
    prior: float,
    totals: Floats,
    start: int,
    stop: int,
) -> None:
    """Add each table's shrunken sum of squares, and its expectation for noise of variance 1."""
    for p in range(start, stop):
        a, b = pairs[p, 0], pairs[p, 1]
        first, second, width = codes[a], codes[b], np.uint64(sizes[b])
        sums = np.zeros((sizes[a] * sizes[b], 2))
        for i in range(len(g)):
            cell = first[i] * width + second[i]
            sums[cell, 0] += g[i]
            sums[cell, 1] += w[i]
        for cell in range(len(sums)):
            totals[0, p] += sums[cell, 0] ** 2 / (sums[cell, 1] + prior)
            totals[1, p] += sums[cell, 1] / (sums[cell, 1] + prior)
