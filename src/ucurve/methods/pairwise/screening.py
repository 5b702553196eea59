"""A quick score for pairs or triples, from coarse tables of residuals (Lou and others, 2013)."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ucurve.methods.pairwise.bins import grouped
from ucurve.methods.pairwise.margins import Margins
from ucurve.methods.pairwise.sweeps import Residuals
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.kernel import summing_kernel
from ucurve.numerics.mapped import in_turn

# A cell of so many average rows counts half.
_PRIOR_ROWS = 8
# So many of the best sets are screened again, whenever the model's terms have grown so many times.
_RESCREENED, _GROWTH = 200, 4


class Shortlist:
    """Sets of axes that a fit may add, best first. In its tables a number has so many ``bins``."""

    def __init__(self, bins: int, taken: Iterable[tuple[int, ...]]) -> None:
        self.bins, self.sets = bins, list[tuple[int, ...]]()
        self._seen, self._screened_at = {tuple(sorted(axes)) for axes in taken}, 0

    def is_due(self, terms: int) -> bool:
        """Whether a model of so many terms has outgrown the last screening."""
        return terms >= _GROWTH * self._screened_at

    def screen(
        self,
        more: Iterable[tuple[int, ...]],
        margins: Margins,
        residuals: list[Residuals],
        terms: int,
    ) -> None:
        """Put the sets in order again, with any of some ``more`` that were never listed."""
        sets = self.sets + sorted(new := set(more) - self._seen)
        self._seen, self._screened_at = self._seen | new, max(terms, 1)
        if sets:
            order = np.argsort(-self._scores(np.array(sets), margins, residuals), kind="stable")
            self.sets = [sets[k] for k in order[: max(_RESCREENED, 4 * terms)]]

    def _scores(self, sets: Ints, margins: Margins, residuals: list[Residuals]) -> Floats:
        """Roughly twice the log evidence for each set, over all linear predictors."""
        axes = np.unique(sets)
        groups = [margins.groups(j, self.bins) for j in axes.tolist()]
        codes, sets = grouped(margins.binned.bins.codes, axes, groups), axes.searchsorted(sets)
        sizes = np.array([group[-1] + 1 for group in groups])
        work = np.empty(codes.shape[1], np.uint32), np.empty((sizes[sets].prod(axis=1).max(), 2))
        totals, dispersion = np.zeros((2, len(sets))), residuals[0].dispersion
        for r, w, *_ in residuals:
            given = sizes, sets, w * r, w, _PRIOR_ROWS * w.mean()
            for some in in_turn(codes, 0, len(sets)):
                _score(codes, *given, *work, totals, *some)
        # The likelihood ratio for a variance that is so many times what noise would give.
        cells = np.maximum(totals[1], 1e-300)
        times = np.maximum(totals[0] / (dispersion * cells), 1e-300)
        return np.asarray(np.sign(times - 1) * cells * (times - 1 - np.log(times)))


@summing_kernel
def _score(
    codes: NDArray[np.uint8],
    sizes: Ints,
    sets: Ints,
    g: Floats,
    w: Floats,
    prior: float,
    cells: NDArray[np.uint32],
    sums: Floats,
    totals: Floats,
    start: int,
    stop: int,
) -> None:
    """Add each table's shrunken sum of squares, and its expectation for noise of variance 1.

    ``cells`` and ``sums`` are room to work in: making them here would be slow to compile.
    """
    for p in range(start, stop):
        cells[:], count = 0, 1
        for j in sets[p]:
            column, size = codes[j], np.uint32(sizes[j])
            for i in range(len(g)):
                cells[i] = cells[i] * size + column[i]
            count *= sizes[j]
        for cell in range(count):
            sums[cell, 0] = sums[cell, 1] = 0
        for i in range(len(g)):
            sums[cells[i], 0] += g[i]
            sums[cells[i], 1] += w[i]
        for cell in range(count):
            totals[0, p] += sums[cell, 0] ** 2 / (sums[cell, 1] + prior)
            totals[1, p] += sums[cell, 1] / (sums[cell, 1] + prior)
