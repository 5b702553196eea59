"""What counts and amounts share: a log link, and a variance that is a power of the mean."""

from dataclasses import dataclass

import numpy as np

from ucurve.numerics.arrays import Floats
from ucurve.responses.distribution import Distribution
from ucurve.responses.links import Log


@dataclass(frozen=True, eq=False)
class PowerVariance(Distribution):
    """V(μ) = μᵖ. Then a target y with exposure e is just the rate y/e, with weight e^(2−p)."""

    link = Log()
    least = 0.0
    support = "0 or more"
    absorbs_offset = True

    def variance(self, mean: Floats) -> Floats:
        return np.asarray(mean**self.variance_power)

    def without_offset(self, y: Floats, w: Floats, offset: Floats) -> tuple[Floats, Floats]:
        return y * np.exp(-offset), w * np.exp((2 - self.variance_power) * offset)
