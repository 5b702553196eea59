"""Successes out of so many trials. The target is their share, and the trials are its weight."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from ucurve.numerics.arrays import Floats
from ucurve.responses.distribution import Distribution, is_whole
from ucurve.responses.links import Logit


@dataclass(frozen=True, eq=False)
class Binomial(Distribution):
    kind = "binomial"
    noun = "shares"
    separation = "successes and failures are separated"
    link = Logit()
    least, most = 0.0, 1.0
    support = "a share from 0 to 1; for counts, write cbind(successes, failures) ~ ..."
    has_unit_dispersion = True

    @property
    def variance_power(self) -> float:
        return 1.0

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return np.asarray(2 * (_saturated(y) - y * np.log(mean) - (1 - y) * np.log1p(-mean)))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        mean = self.link.inverse(eta)
        return np.logaddexp(0, eta) - y * eta, mean - y, mean * self.link.inverse(-eta)

    def likelihood_constant(self, y: Floats, w: Floats) -> float:
        ways = gammaln(w + 1) - gammaln(w * y + 1) - gammaln(w * (1 - y) + 1)
        return float(ways.sum() + w @ _saturated(y))

    def log_likelihood(
        self, deviance: Floats, rows: float, weight: float, constant: float
    ) -> Floats:
        return constant - deviance / 2

    def least_dispersion(self, y: Floats, w: Floats) -> float:
        return 1.0 if is_whole(y * w) else 0.0

    def probabilities(self, predicted: Floats) -> Floats:
        return np.column_stack([1 - predicted, predicted])

    def reading_guide(self) -> str:
        return "The odds are of a success."


def _saturated(y: Floats) -> Floats:
    """The log-likelihood of a trial, at a probability of y."""
    return np.asarray(xlogy(y, y) + xlogy(1 - y, 1 - y))
