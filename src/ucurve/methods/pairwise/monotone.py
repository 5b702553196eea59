"""Corrections that keep a whole prediction monotone in some covariates.

The main effect is made monotone first. Each interaction may then go the wrong way, as far as what
is left of the main effect's rise makes up for it. A term is refitted without its correction, so the
others adapt to it, and it can return once they have.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from ucurve.methods.pairwise.bins import add_by
from ucurve.methods.pairwise.terms import CurveTerms, Interaction
from ucurve.numerics.arrays import Floats
from ucurve.numerics.kernel import kernel
from ucurve.numerics.mapped import release


def keep_monotone(
    signs: Mapping[int, int], curves: CurveTerms, interactions: Iterable[Interaction], r: Floats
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
        add_by(bins.codes[j], -change, r)
        release(bins.codes)
    for term in (term for term in interactions if signs.keys() & term.axes):
        correction, weight = term.fits[0].correction, term.fits[0].weight
        raw = term.values()[0] - correction.reshape(term.shape)
        table = raw.copy()
        # Each view has a monotone axis last. Isotonic fits with the same weights keep any order
        # between them, so a later one does not undo an earlier.
        views = {j: np.moveaxis(table, k, -1)[..., :-1] for k, j in enumerate(term.axes)}
        views = {j: view for j, view in views.items() if j in signs}
        for j, view in views.items():
            view[:] = signs[j] * (isotonic(signs[j] * view + rises[j], weights[j]) - rises[j])
        for j, view in views.items():
            steps = np.diff(signs[j] * view + rises[j])
            rises[j] = np.append(0, steps.min(axis=tuple(range(table.ndim - 1))).cumsum())
        add_by(term.cells(), -_renew(correction, (table - raw).ravel(), weight), r)


def _renew(correction: Floats, new: Floats, weight: Floats) -> Floats:
    """Put a new correction, about its mean, in the old one's place. Returns the change."""
    change = new - np.vdot(weight, new) / weight.sum() - correction
    correction += change
    return np.asarray(change)


def isotonic(rows: Floats, weights: Floats) -> Floats:
    """The nearest rising sequences along the last axis, by weighted least squares."""
    rising = np.array(rows, order="C")
    _pool_adjacent_violators(rising.reshape(-1, len(weights)), np.maximum(weights, 1e-300))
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
