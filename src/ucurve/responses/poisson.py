"""Counts of events."""

import math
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
        by_model = frozen(eta.reshape(math.prod(eta.shape[:-1]), len(y)))
        out = np.empty((3, *by_model.shape))
        poisson(frozen(y), by_model, LARGEST_LOG, *out)
        loss, slope, mean = out.reshape(3, *eta.shape)
        return loss, slope, mean

    def likelihood_constant(self, y: Floats, w: Floats) -> float:
        return float(w @ (xlogy(y, y) - y - gammaln(y + 1)))
