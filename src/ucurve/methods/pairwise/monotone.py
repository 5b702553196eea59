"""Corrections that keep a whole prediction monotone in some covariates.

The main effect is made monotone first. Each surface may then go the wrong way, as far as what is
left of the main effect's rise makes up for it. A term is refitted without its correction, so the
others adapt to it, and it can return once they have.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from ucurve.methods.pairwise.terms import CurveTerms, Surfaces
from ucurve.numerics.arrays import Floats, slices
from ucurve.numerics.kernel import kernel
from ucurve.numerics.mapped import release


def keep_monotone(
    signs: Mapping[int, int], curves: CurveTerms, surfaces: Surfaces | None, r: Floats
) -> None:
    """Renew the corrections of a lone linear predictor, and its residuals with them."""
    bins, fit, values = curves.binned.bins, curves.fits[0], curves.values()[0]
    values -= fit.correction
    rises, weights = {}, {}
    for j, sign in signs.items():
        span = bins.span(j)
        curve, weights[j] = values[span].copy(), fit.weight[span][:-1]
        rises[j] = isotonic(sign * curve[None, :-1], weights[j])[0]
        curve[:-1] = sign * rises[j]
        change = _renew(fit.correction[span], curve - values[span], fit.weight[span])
        _subtract(r, change, bins.codes, [j])
    if surfaces is None:
        return
    margins, pair_fit, cells = surfaces.margins, surfaces.fits[0], surfaces.values()[0]
    cells -= pair_fit.correction
    for p, pair in enumerate(surfaces.pairs.margins):
        raw = surfaces.table(cells, p)
        table, axes = raw.copy(), margins.axes[pair]
        # Each view has a monotone axis last. Isotonic fits with the same weights keep any order
        # between them, so the second does not undo the first.
        views = [(j, t[:, :-1]) for j, t in zip(axes, (table.T, table), strict=True) if j in signs]
        for j, view in views:
            view[:] = signs[j] * (isotonic(signs[j] * view + rises[j], weights[j]) - rises[j])
        for j, view in views:
            rises[j] = np.append(0, np.diff(signs[j] * view + rises[j]).min(axis=0).cumsum())
        if views:
            correction = surfaces.table(pair_fit.correction, p)
            weight = surfaces.table(pair_fit.weight, p)
            _subtract(r, _renew(correction, table - raw, weight), margins.codes, pair)


def _subtract(r: Floats, table: Floats, codes: np.ndarray, axes: Iterable[int]) -> None:
    for rows in slices(len(r)):
        r[rows] -= table[*(codes[j, rows] for j in axes)]
    release(codes)


def _renew(correction: Floats, new: Floats, weight: Floats) -> Floats:
    """Put a new correction, about its mean, in the old one's place. Returns the change."""
    change = new - np.vdot(weight, new) / weight.sum() - correction
    correction += change
    return np.asarray(change)


def isotonic(rows: Floats, weights: Floats) -> Floats:
    """The nearest rising sequence to each row, by weighted least squares."""
    rising = np.array(rows, order="C")
    _pool_adjacent_violators(rising, np.maximum(weights, 1e-300))
    return rising


@kernel
def _pool_adjacent_violators(rows: Floats, weights: Floats) -> None:
    means, totals, ends = np.zeros(len(weights)), np.zeros(len(weights)), np.zeros(len(weights))
    for row in rows:
        top = -1
        for b in range(len(row)):
            top += 1
            means[top], totals[top], ends[top] = row[b], weights[b], b
            while top and means[top - 1] > means[top]:
                top -= 1
                totals[top] += totals[top + 1]
                means[top] += (means[top + 1] - means[top]) * totals[top + 1] / totals[top]
                ends[top] = b
        block = 0
        for b in range(len(row)):
            block += ends[block] < b
            row[b] = means[block]
