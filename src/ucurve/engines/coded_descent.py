"""The elastic net on an arrow, with the levels eliminated.

Given the other coefficients, each level's is a soft threshold. What is left for the others is
convex, and quadratic for as long as no level changes sign. So each step is a small lasso, and one
that changes no sign ends the search.
"""

import numpy as np

from ucurve.engines.descent import descend
from ucurve.numerics.arrays import Floats
from ucurve.numerics.arrow import Arrow

_MOST_STEPS, _MOST_HALVINGS = 200, 80
# If the active levels determine a column, this gives it some curvature.
_DAMPING = 1e-11


def descend_any(
    G: Floats | Arrow, c: Floats, factors: Floats, l1: Floats, l2: Floats, beta: Floats, out: Floats
) -> int:
    """Do as :func:`descend` does, for cross-products of either kind."""
    if not isinstance(G, Arrow):
        return descend(G, c, factors, l1, l2, beta, out)
    others, failures = G.uncentred(beta)[1], 0
    for k in range(len(l1)):
        profile = _Profile(G, c, factors, l1[k], l2[k])
        others, converged = profile.minimise(others)
        out[k], failures = G.centred(profile.levels(others), others), failures + (not converged)
    return failures


class _Profile:
    """The objective in the other coefficients alone, with each level's at its best."""

    def __init__(self, G: Arrow, c: Floats, factors: Floats, l1: float, l2: float) -> None:
        self.G, (self.of_levels, self.of_others) = G, G.sums(c)
        self.factors, self.l1, self.l2 = factors[G.others], l1, l2
        self.thresholds = l1 * factors[G.levels]
        self.inverse = 1 / (G.diagonal + l2 * factors[G.levels])

    def levels(self, others: Floats) -> Floats:
        pull = self.of_levels - self.G.border @ others
        return (
            pull - np.minimum(np.maximum(pull, -self.thresholds), self.thresholds)
        ) * self.inverse

    def minimise(self, others: Floats) -> tuple[Floats, bool]:
        G, levels, moved = self.G, self.levels(others), np.empty((1, len(others)))
        l1, l2, is_free = np.array([self.l1]), np.array([self.l2]), self.thresholds == 0
        for _ in range(_MOST_STEPS):
            H = G.complement(self.inverse * ((levels != 0) | is_free))
            H.flat[:: len(H) + 1] += _DAMPING
            gradient = G.corner @ others + levels @ G.border - self.of_others
            descend(H, H @ others - gradient, self.factors, l1, l2, others.copy(), moved)
            after, step = self.levels(moved[0]), moved[0] - others
            if ((np.sign(after) == np.sign(levels)) | is_free).all() or np.abs(step).max() < 1e-12:
                return moved[0], True
            before = others
            others, levels = self._search(others, levels, step, after)
            if others is before:  # What is left of the slope is rounding.
                return others, True
        return others, False

    def _search(
        self, start: Floats, levels: Floats, step: Floats, after: Floats
    ) -> tuple[Floats, Floats]:
        """The point along a step, halved until the objective does not rise, and its levels."""
        for _ in range(_MOST_HALVINGS):
            if self._rise(start, levels, step, after) <= 0:
                return start + step, after
            step = step / 2
            after = self.levels(start + step)
        return start, levels

    def _rise(self, start: Floats, levels: Floats, step: Floats, after: Floats) -> float:
        """The objective's change over a step, in a form in which little cancels."""
        middle, end = start + step / 2, start + step
        own = step @ (self.G.corner @ middle - self.of_others + self.l2 * self.factors * middle)
        own += self.l1 * self.factors @ (np.abs(end) - np.abs(start))
        return float(own - (after - levels) @ ((after + levels) / self.inverse) / 2)
