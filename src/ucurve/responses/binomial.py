"""Successes out of so many trials. The target is their share, and the trials are its weight."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, xlogy

from ucurve.numerics.arrays import Floats
from ucurve.responses.distribution import KnownVariance, is_whole
from ucurve.responses.links import Logit
from ucurve.responses.presentation import Presentation


@dataclass(frozen=True, eq=False)
class Binomial(KnownVariance):
    kind = "binomial"
    noun = "shares"
    link = Logit()
    least, most = 0.0, 1.0
    variance_power = 1.0
    support = "a share from 0 to 1; for counts, write cbind(successes, failures) ~ ..."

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

    def least_dispersion(self, y: Floats, w: Floats) -> float:
        return 1.0 if is_whole(y * w) else 0.0

    @property
    def shown(self) -> Presentation:
        separation, guide = "successes and failures are separated", "The odds are of a success."
        return replace(super().shown, separation=separation, reading_guide=guide, is_share=True)


def _saturated(y: Floats) -> Floats:
    """The log-likelihood of a trial, at a probability of y."""
    return np.asarray(xlogy(y, y) + xlogy(1 - y, 1 - y))
