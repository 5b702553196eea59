"""Counts of events."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from ucurve.numerics.arrays import Floats, frozen
from ucurve.responses.distribution import KnownVariance
from ucurve.responses.exponentials import poisson
from ucurve.responses.links import LARGEST_LOG
from ucurve.responses.power import PowerVariance


@dataclass(frozen=True, eq=False)
class Poisson(KnownVariance, PowerVariance):
    kind = "poisson"
    noun = "counts"
    variance_power = 1.0

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return np.asarray(2 * (xlogy(y, y) - y - y * np.log(mean) + mean))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        eta = eta.clip(-LARGEST_LOG, LARGEST_LOG)
        mean = np.exp(eta)
        return mean - y * eta, mean - y, mean

    def weighted_losses(self, y: Floats, w: Floats, eta: Floats) -> tuple[Floats, Floats]:
        losses, slopes = np.empty(len(eta)), np.empty(eta.shape)
        poisson(frozen(y), frozen(w), frozen(eta), LARGEST_LOG, losses, slopes)
        return losses, slopes

    def likelihood_constant(self, y: Floats, w: Floats) -> float:
        return float(w @ (xlogy(y, y) - y - gammaln(y + 1)))
