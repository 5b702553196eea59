"""A number with noise of constant variance: least squares."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ucurve.numerics.arrays import Floats
from ucurve.numerics.losses import ABSOLUTE, SQUARED, Loss
from ucurve.responses.distribution import Distribution
from ucurve.responses.links import Identity
from ucurve.responses.presentation import Presentation


@dataclass(frozen=True, eq=False)
class Gaussian(Distribution):
    """A normal target, perhaps ``never_negative``. If it ``is_floored``, no prediction is."""

    kind = "gaussian"
    link = Identity()
    variance_power = 0.0
    is_least_squares = True
    absorbs_offset = True
    split_variance = None  # The RSS has a quicker scan of its own.

    never_negative: bool = False
    is_floored: bool = False

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return (y - mean) ** 2

    def without_offset(self, y: Floats, w: Floats, offset: Floats) -> tuple[Floats, Floats]:
        return y - offset, w

    def losses(self) -> list[Loss]:
        return [SQUARED, ABSOLUTE]

    def learn(self, y: Floats) -> Self:
        return replace(self, never_negative=bool(y.min() >= 0))

    def floored(self, predicted: Floats) -> Floats:
        return np.maximum(predicted, 0) if self.is_floored else predicted

    def within_support(self, ends: Floats) -> Floats:
        return np.maximum(ends, 0) if self.never_negative else ends

    @property
    def shown(self) -> Presentation:
        return Presentation(leaf_loss="rss", settings={"family": self.kind})
