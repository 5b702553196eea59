"""Amounts that are often exactly zero: sums of a Poisson number of gamma amounts."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats
from ucurve.responses.links import LARGEST_LOG
from ucurve.responses.power import PowerVariance
from ucurve.responses.presentation import Presentation


@dataclass(frozen=True, eq=False)
class Tweedie(PowerVariance):
    kind = "tweedie"
    noun = "amounts"

    power: float = 1.5

    def __post_init__(self) -> None:
        if not isinstance(self.power, Real) or not 1 < self.power < 2:
            raise InputError(
                f"The power must lie between 1 and 2, as 1.5 does, not be {self.power!r}.",
                hint='For a power of 1 use family="poisson", and for 2 family="gamma".',
            )
        object.__setattr__(self, "power", float(self.power))

    @property
    def variance_power(self) -> float:
        return self.power

    @property
    def shown(self) -> Presentation:
        label = f"tweedie with power {self.power:g}"
        settings = {"family": self.kind, "power": self.power}
        return replace(super().shown, label=label, settings=settings)

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        a, b = self.power - 1, 2 - self.power
        return np.asarray(2 * (mean**-a * (y / a + mean / b) - y**b / (a * b)))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        a, b = self.power - 1, 2 - self.power
        eta = np.clip(eta, -LARGEST_LOG, LARGEST_LOG)
        falling, rising = y * np.exp(-a * eta), np.exp(b * eta)
        return falling / a + rising / b, rising - falling, a * falling + b * rising
