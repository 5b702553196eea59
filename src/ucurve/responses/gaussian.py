"""A number with noise of constant variance: least squares."""

from dataclasses import dataclass

import numpy as np

from ucurve.numerics.arrays import Floats
from ucurve.numerics.losses import ABSOLUTE, SQUARED, Loss
from ucurve.responses.distribution import Distribution
from ucurve.responses.links import Identity


@dataclass(frozen=True, eq=False)
class Gaussian(Distribution):
    kind = "gaussian"
    link = Identity()
    is_least_squares = True
    absorbs_offset = True
    standard_errors = ("classical", "hc3")

    @property
    def variance_power(self) -> float:
        return 0.0

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return (y - mean) ** 2

    def without_offset(self, y: Floats, w: Floats, offset: Floats) -> tuple[Floats, Floats]:
        return y - offset, w

    def losses(self) -> list[Loss]:
        return [SQUARED, ABSOLUTE]

    def leaf_columns(self, value: Floats, risk: Floats) -> dict[str, np.ndarray]:
        return {"prediction": value, "rss": risk}
