"""Round numbers."""

import math

import numpy as np

from ucurve.numerics.arrays import Floats


def roundest(low: Floats, high: Floats) -> Floats:
    """The number with the fewest digits that is at least each ``low``, and below its ``high``."""
    power, best = np.ceil(np.log10(high - low)) - 1, low
    # Only one multiple of a step as wide as the interval fits in it, so none can be rounder.
    for digit in (1, 5, 10):
        whole = np.ceil(low / (digit * 10**power) - 1e-9) * digit
        number = whole * 10 ** np.maximum(power, 0) / 10 ** np.maximum(-power, 0)
        best = np.where((low <= number) & (number < high), number, best)
    return best + 0.0


def roundest_dates(low: Floats, high: Floats) -> Floats:
    """The same for days from 1970: the start of a year, or else of a month, a day, and so on."""
    best, epoch = low, np.datetime64(0, "ms")
    before = epoch + np.round(low * 86_400e3).astype(np.int64) - 1
    for unit in "smhDMY":
        days = (before.astype(f"datetime64[{unit}]") + 1 - epoch) / np.timedelta64(1, "D")
        best = np.where((low <= days) & (days < high), days, best)
    return best


def significant(value: float, digits: int) -> float:
    """A number rounded to so many significant digits."""
    return float(f"{value:.{digits}g}")


def power_of_ten(value: float) -> float:
    """The greatest power of ten that is no more than a positive number."""
    return float(f"1e{math.floor(math.log10(value))}")
