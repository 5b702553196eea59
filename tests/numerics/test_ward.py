"""Ward's merging of neighbours, against a slow and obvious twin."""

import numpy as np
import pytest

from ucurve.numerics.ward import cut_gains


def plainly(values, weights):
    def squares(cuts):
        pieces = zip(np.split(values, cuts), np.split(weights, cuts), strict=True)
        return sum((w * (v - np.average(v, axis=0, weights=w)) ** 2).sum() for v, w in pieces)

    cuts, gains, least = list(range(1, len(values))), np.full(len(values), np.inf), 0
    while cuts:
        cost, cut = min((squares([c for c in cuts if c != k]) - squares(cuts), k) for k in cuts)
        gains[cut - 1] = least = max(least, cost)
        cuts.remove(cut)
    return gains


def test_each_cut_gains_what_the_cheapest_merges_in_turn_would_lose():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(25, 3)), rng.uniform(0.1, 2, (25, 3))
    gains = cut_gains(values.copy(), weights.copy(), np.array([[0, 12], [14, 25]]))
    first, last = plainly(values[:12], weights[:12]), plainly(values[14:], weights[14:])
    assert gains == pytest.approx([*first, np.inf, np.inf, *last])
