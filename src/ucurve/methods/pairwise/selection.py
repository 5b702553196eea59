"""The choice of pairs: all are screened, and the best are ranked by their evidence."""

from collections.abc import Sequence

import numpy as np

from ucurve.methods.pairwise.backfit import Backfit
from ucurve.methods.pairwise.bins import Binned, grouped
from ucurve.methods.pairwise.priors import MARGIN_BINS, Margin, Margins
from ucurve.methods.pairwise.screening import Screen
from ucurve.methods.pairwise.terms import Surfaces
from ucurve.numerics.arrays import Floats, Ints

# Only the covariates with the largest main effects are paired, and only into tables of this size.
MOST_PAIRED, _MOST_CELLS = 100, 20_000
# So many of the best pairs are screened again, whenever the model's pairs have grown so many times.
_RESCREENED, _GROWTH = 300, 4


class PairCandidates:
    """The pairs that a fit of main effects may go on to add, after those that are ``named``."""

    def __init__(self, fit: Backfit, named: Sequence[tuple[int, int]]) -> None:
        binned, outputs = fit.curves.binned, len(fit.null)
        curves = fit.main_effects()
        variances = binned.by_axis((curves**2).sum(axis=0) * binned.shares)
        wanted = np.array(named, dtype=np.int64).reshape(-1, 2)
        axes = np.union1d(np.argsort(-variances)[:MOST_PAIRED], wanted)
        self.margins = [_margin(binned, j, curves, is_monotone=j in fit.signs) for j in axes]
        codes = grouped(binned.bins.codes, axes, [margin.groups for margin in self.margins])
        self.flat = flat = Margins.of(axes, self.margins, codes)
        self.none = Surfaces(flat, wanted[:0], outputs)

        is_usable = np.outer(flat.columns, flat.columns) > 0
        is_open = np.triu(is_usable & (np.outer(flat.bins, flat.bins) <= _MOST_CELLS), 1)
        wanted = np.searchsorted(axes, wanted)
        is_open[*wanted.T] = is_open[*wanted.T[::-1]] = False
        self.named, self.left = wanted[is_usable[*wanted.T]], np.argwhere(is_open).copy()
        self._screen, self._screened_at = Screen(self.margins), -1

    def choose(self, fit: Backfit, number: int) -> Ints:
        """Take so many of the pairs that are left, the best first."""
        residuals, used = fit.residuals(), len(fit.surfaces or ())
        if used > _GROWTH * self._screened_at and len(self.left) > 2 * number + 6:
            scores = self._screen.scores(self.flat.codes, self.left, residuals)
            order = np.argsort(-scores, kind="stable")[: max(_RESCREENED, 8 * number)]
            self.left, self._screened_at = self.left[order], used
        short = Surfaces(self.flat, self.left[: 2 * number + 6].copy(), len(residuals))
        short.weigh(fit.w)
        evidence = np.sum([short.evidence(k, res) for k, res in enumerate(residuals)], axis=0)
        best = np.argsort(-evidence, kind="stable")[:number]
        chosen, self.left = self.left[best], np.delete(self.left, best, axis=0)
        return chosen


def _margin(binned: Binned, j: int, curves: Floats, *, is_monotone: bool) -> Margin:
    """Axis j's margin. A monotone one keeps its bins, so its steps meet the main effect's."""
    axis, span = binned.axes[j], binned.bins.span(j)
    if axis.cuts is None:
        return Margin.of_category(axis, binned.shares[span], binned.bins.sums(j))
    most = axis.size if is_monotone else MARGIN_BINS
    return Margin.of_number(axis, binned.shares[span], binned.places[span], curves[:, span], most)
