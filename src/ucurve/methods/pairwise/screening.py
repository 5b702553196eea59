"""A quick score for every pair, from a coarse table of the residuals (Lou and others, 2013)."""

import numpy as np
from numpy.typing import NDArray

from ucurve.methods.pairwise.bins import slices
from ucurve.methods.pairwise.priors import Margin
from ucurve.methods.pairwise.sweeps import Residuals
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.kernel import summing_kernel

_BINS = 9
# A cell of so many average rows counts half.
_PRIOR_ROWS = 8


class Screen:
    """Numbers in a few bins, and categories as they are."""

    def __init__(self, margins: list[Margin], codes: NDArray[np.uint8]) -> None:
        self.codes, self.sizes = codes.copy(), np.array([margin.axis.size for margin in margins])
        for j, margin in enumerate(margins):
            if margin.axis.cuts is not None and margin.axis.size > _BINS + 1:
                shares = margin.shares[:-1]
                ranks = (np.cumsum(shares) - shares / 2) / shares.sum()
                groups = slices((ranks + (np.arange(len(ranks)) + 0.5) / len(ranks)) / 2, _BINS)
                self.sizes[j] = groups[-1] + 2
                self.codes[j] = np.append(groups, groups[-1] + 1).astype(np.uint8).take(codes[j])

    def scores(self, pairs: Ints, residuals: list[Residuals]) -> Floats:
        """Roughly twice the log evidence for each pair, over all linear predictors."""
        found, dispersion = np.zeros((2, len(pairs))), residuals[0].dispersion
        for r, w, *_ in residuals:
            _score(self.codes, self.sizes, pairs, w * r, w, _PRIOR_ROWS * w.mean(), found)
        # The likelihood ratio for a variance that is so many times what noise would give.
        cells = np.maximum(found[1], 1e-300)
        times = np.maximum(found[0] / (dispersion * cells), 1e-300)
        return np.asarray(np.sign(times - 1) * cells * (times - 1 - np.log(times)))


@summing_kernel
def _score(
    codes: NDArray[np.uint8],
    sizes: Ints,
    pairs: Ints,
    g: Floats,
    w: Floats,
    prior: float,
    found: Floats,
) -> None:
    """Add each table's shrunken sum of squares, and its expectation for noise of variance 1."""
    for p in range(len(pairs)):
        a, b = pairs[p, 0], pairs[p, 1]
        first, second, width = codes[a], codes[b], np.uint64(sizes[b])
        sums = np.zeros((sizes[a] * sizes[b], 2))
        for i in range(len(g)):
            cell = first[i] * width + second[i]
            sums[cell, 0] += g[i]
            sums[cell, 1] += w[i]
        for cell in range(len(sums)):
            found[0, p] += sums[cell, 0] ** 2 / (sums[cell, 1] + prior)
            found[1, p] += sums[cell, 1] / (sums[cell, 1] + prior)
