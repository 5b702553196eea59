"""Which of a pairwise model's curves carry on beyond their data, and how steeply.

A curve carries on if it is plainly a line. Else each end is tested forward: a line through the
middle half of the range must predict the last quarter much better than a level would.
"""

import numpy as np

from ucurve.methods.pairwise.bins import Binned
from ucurve.numerics.arrays import Floats, ratio

# A line leaves at most this share of a straight curve's variance, and of a level's error ahead.
_STRAIGHT, _AHEAD = 0.05, 0.5
_FEWEST_BINS = 3
# A bin on a window's edge is inside it, whatever the units of its numbers.
_ROUNDING = 1e-6
# Toward each end: the whole range, its middle half, its last half and its last quarter.
_LOWS, _HIGHS = np.reshape([[0, 0.25, 0.5, 0.75], [1, 0.75, 1, 1]], (2, 4, 1, 1, 1))
_SIGNS = np.reshape([-1, 1], (2, 1, 1))


class Trends:
    """The windows of a training set's axes. Arrays go by window, end, linear predictor and bin."""

    def __init__(self, binned: Binned) -> None:
        self.binned, shares = binned, np.where(binned.places > 0, binned.shares, 0)
        u = np.array([1 - binned.means, binned.means])[:, None]
        w = shares * (u > _LOWS - _ROUNDING) * (u < _HIGHS + _ROUNDING)
        self.w = np.nan_to_num(ratio(w, binned.by_bin(binned.by_axis(w))))
        x = u - binned.by_bin(binned.by_axis(self.w * u))
        is_enough = binned.by_axis(np.sign(w)) >= _FEWEST_BINS
        self.pulls = self.w * x
        self.spreads = binned.by_axis(self.pulls * x) * is_enough
        # How far each bin is past the middle half's mean and its end; and the last quarter's rows.
        self.past_mean, self.past_end = x[1], u - 0.75
        self.ahead = shares * (u > 0.75 + _ROUNDING)

    def slopes(self, curves: Floats) -> Floats:
        """The slopes by linear predictor, axis and end, in the axis's units. Most are 0."""
        by_axis, by_bin = self.binned.by_axis, self.binned.by_bin
        y = curves - by_bin(by_axis(self.w * curves))
        products = by_axis(self.pulls * y)
        whole, middle, half, quarter = ratio(products, self.spreads)
        left = 1 - ratio(whole * products[0], by_axis(self.w[0] * y[0] ** 2))
        missed = y[1] - (line := by_bin(middle)) * self.past_mean
        rise = missed + line * self.past_end
        goes_on = by_axis(self.ahead * missed**2) < _AHEAD * by_axis(self.ahead * rise**2)
        # The gentler of the last half's and the last quarter's, in case the curve is flattening.
        gentler = half * np.fmin(np.maximum(ratio(quarter * half, half**2), 0), 1)
        ends = _SIGNS * np.where(goes_on, gentler, np.where(left < _STRAIGHT, whole, 0))
        return np.nan_to_num(ratio(ends.transpose(1, 2, 0), np.diff(self.binned.ranges)))
