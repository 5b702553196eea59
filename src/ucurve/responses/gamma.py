"""Positive amounts, whose standard deviation is in proportion to their mean."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from ucurve.numerics.arrays import Flags, Floats
from ucurve.responses.links import LARGEST_LOG
from ucurve.responses.power import PowerVariance


@dataclass(frozen=True, eq=False)
class Gamma(PowerVariance):
    kind = "gamma"
    noun = "amounts"
    variance_power = 2.0
    has_likelihood = True
    support = 'above 0; family="tweedie" takes zeros too'

    def is_possible(self, y: Floats) -> Flags:
        return y > 0

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        share = y / mean
        return np.asarray(2 * (share - 1 - np.log(share)))

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        share = y / self.link.inverse(eta)
        return share + np.maximum(eta, -LARGEST_LOG), 1 - share, share

    def likelihood_constant(self, y: Floats, w: Floats) -> float:
        return float(w @ np.log(y))

    def log_likelihood(
        self, deviance: Floats, rows: float, weight: float, constant: float
    ) -> Floats:
        """The log-likelihood with weights of mean 1 and, as in R, a shape of 1 / mean deviance."""
        shape = weight / np.maximum(deviance, 1e-15 * weight)
        per_row = shape * np.log(shape) - shape - gammaln(shape) - 0.5
        return np.asarray(rows * (per_row - constant / weight))
