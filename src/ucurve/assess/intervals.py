"""The interval around a nested error."""

import numpy as np
from scipy.special import stdtrit

from ucurve.assess.records import Estimate
from ucurve.numerics.arrays import Floats, Ints

# Held-out losses share their training rows, so their plain standard error is too small.
WIDENING = 1.45


def estimate(losses: Floats, w: Floats, unit: Ints) -> Estimate:
    """The weighted mean of held-out losses, with a 95% interval. Units are rows or groups."""
    error = float(w @ losses / w.sum())
    units = len(np.unique(unit))
    if units < 2 or not np.isfinite(error):
        return Estimate(error, np.nan, np.nan)
    pulls = np.bincount(unit, w * (losses - error)) / w.sum()
    se = np.linalg.norm(pulls) * np.sqrt(units / (units - 1))
    margin = float(WIDENING * stdtrit(units - 1, 0.975) * se)
    if losses.min() < 0 or error == 0:
        return Estimate(error, error - margin, error + margin)
    # Losses are skewed, and their mean is nearer to normal on the log scale.
    return Estimate(
        error, error * float(np.exp(-margin / error)), error * float(np.exp(margin / error))
    )
