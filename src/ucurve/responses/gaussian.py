"""A number with noise of constant variance: least squares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ucurve.errors import Note, count
from ucurve.numerics.arrays import Floats
from ucurve.numerics.losses import ABSOLUTE, SQUARED, Loss
from ucurve.responses.distribution import Distribution
from ucurve.responses.links import Identity


@dataclass(frozen=True, eq=False)
class Gaussian(Distribution):
    """It remembers if the target was ``never_negative``, to doubt a prediction that is."""

    kind = "gaussian"
    link = Identity()
    is_least_squares = True
    absorbs_offset = True
    largest_offset = 1e100

    never_negative: bool = False

    @property
    def variance_power(self) -> float:
        return 0.0

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return (y - mean) ** 2

    def without_offset(self, y: Floats, w: Floats, offset: Floats) -> tuple[Floats, Floats]:
        return y - offset, w

    @property
    def split_variance(self) -> None:
        """The RSS has a quicker scan of its own."""

    def noise(self, y: Floats, predicted: Floats) -> Floats:
        return y - predicted

    def losses(self) -> list[Loss]:
        return [SQUARED, ABSOLUTE]

    def learn(self, y: Floats) -> Self:
        return replace(self, never_negative=bool(y.min() >= 0))

    def within_support(self, ends: Floats) -> Floats:
        return np.maximum(ends, 0) if self.never_negative else ends

    def doubts_of_fit(
        self, y: Floats, w: Floats, predict: Callable[[], Floats], df: float
    ) -> list[Note]:
        return self.doubts_of_predictions(predict(), "training row") if self.never_negative else []

    def doubts_of_predictions(self, predicted: Floats, noun: str = "row") -> list[Note]:
        # Rounding may put an exact fit of zero just below it.
        below = predicted < -1e-9 * np.abs(predicted).max(initial=0)
        if not self.never_negative or not below.any():
            return []
        message = (
            f"The model predicts below zero, down to {predicted.min():,.4g}, for "
            f"{int(below.sum()):,} of {count(len(predicted), noun)}, though the target was never "
            'negative. A log link rules that out: use family="poisson" for counts, gamma for '
            "positive amounts, or tweedie for amounts with zeros."
        )
        return [Note("negative-prediction", message)]

    @property
    def label(self) -> str:
        return ""

    def leaf_columns(self, value: Floats, risk: Floats) -> dict[str, np.ndarray]:
        return {"prediction": value, "rss": risk}
