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


def end_slopes(binned: Binned, curves: Floats) -> Floats:
    """The trends' slopes by linear predictor, axis and end, in the axis's units. Most are 0."""
    shares = np.where(binned.places > 0, binned.shares, 0)

    def line(u: Floats, low: float, high: float) -> tuple[Floats, Floats, Floats]:
        """A window's least-squares slope, its value at ``high``, and the share that it leaves."""
        w = shares * (u > low - _ROUNDING) * (u < high + _ROUNDING)
        w = np.nan_to_num(ratio(w, binned.by_bin(binned.by_axis(w))))
        middle, level = binned.by_axis(w * u), binned.by_axis(w * curves)
        x, y = u - binned.by_bin(middle), curves - binned.by_bin(level)
        is_enough = binned.by_axis(np.sign(w)) >= _FEWEST_BINS
        products = binned.by_axis(w * x * y)
        slope = ratio(products, binned.by_axis(w * x * x) * is_enough)
        left = 1 - ratio(slope * products, binned.by_axis(w * y * y))
        return slope, level + slope * (high - middle), left

    whole, _, left = line(binned.means, 0, 1)
    ends = []
    for sign, u in ((-1, 1 - binned.means), (1, binned.means)):
        slope, start, _ = line(u, 0.25, 0.75)
        w, rise = shares * (u > 0.75 + _ROUNDING), curves - binned.by_bin(start)
        missed = binned.by_axis(w * (rise - binned.by_bin(slope) * (u - 0.75)) ** 2)
        goes_on = missed < _AHEAD * binned.by_axis(w * rise**2)
        # The gentler of the last half's and the last quarter's, in case the curve is flattening.
        half, quarter = line(u, 0.5, 1)[0], line(u, 0.75, 1)[0]
        gentler = half * np.clip(np.nan_to_num(ratio(quarter * half, half**2), nan=1), 0, 1)
        straight = np.where(left < _STRAIGHT, whole, 0)
        ends.append(np.where(goes_on, sign * gentler, straight))
    return np.nan_to_num(ratio(np.stack(ends, axis=-1), np.diff(binned.ranges)))
