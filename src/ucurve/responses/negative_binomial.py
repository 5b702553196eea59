"""Counts that vary more than a Poisson's: the negative binomial, with variance μ + μ²/θ.

A fit estimates θ along with the mean. A deviance at a model's own θ would favour whichever model
claims most noise, so all are scored by the Poisson deviance, which depends on their means alone.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import digamma, gammaln, xlogy, zeta

from ucurve.errors import AbsentError
from ucurve.numerics.arrays import Flags, Floats
from ucurve.responses.distribution import KnownVariance, MeanLikelihood
from ucurve.responses.likelihood import Likelihood, LossAt
from ucurve.responses.links import Log
from ucurve.responses.poisson import Poisson
from ucurve.responses.presentation import Presentation

# At the greatest θ, counts are a Poisson's to all purposes.
_LOG_THETAS = np.log([1e-4, 1e6])
_MOST_STEPS, _LAST_STEP, _STIRLING = 60, 1e-5, 100


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Poisson):
    """Overdispersed counts. ``theta`` is that of a model's predictions, once it is known."""

    kind = "negative-binomial"
    is_profiled = True
    has_unit_dispersion = False
    support = "a whole number, 0 or more; for rates, give the counts and exposure="

    theta: float | None = None

    def __post_init__(self) -> None:
        if self.theta is not None and not 0 < self.theta < np.inf:
            raise ValueError("θ is out of range")

    def is_possible(self, y: Floats) -> Flags:
        return (y >= 0) & (np.abs(y - y.round()) < 1e-6)

    def likelihood(
        self, y: Floats, w: Floats, offset: Floats | None, totals: Floats | None = None
    ) -> Likelihood:
        return ThetaLikelihood(self, y, w, offset)

    def about(self, y: Floats, w: Floats, predicted: Floats) -> Self:
        """The response with the θ of these counts about these predictions."""
        likelihood = ThetaLikelihood(self, y, w, None)
        likelihood.at(np.log(self.inside(predicted)))
        return replace(self, theta=likelihood.theta)

    def range(self, mean: Floats, level: float, doubt: Floats) -> Floats:
        """The lowest and highest count of a range. ``doubt`` is the variance of the log mean."""
        from scipy.stats import nbinom  # Slow to import.

        # More doubt would pile the counts up at 0, and so narrow the range.
        theta = 1 / ((1 + 1 / _known(self.theta)) * np.exp(np.minimum(doubt, 2)) - 1)
        tails = np.array([[1 - level], [1 + level]]) / 2
        return np.asarray(nbinom.ppf(tails, theta, theta / (theta + mean)))

    @property
    def shown(self) -> Presentation:
        return _CountPresentation(**vars(super().shown), theta=self.theta)


@dataclass(frozen=True, kw_only=True)
class _CountPresentation(Presentation):
    theta: float | None

    def probabilities(self, predicted: Floats) -> Floats:
        """The chance of 0, and that of more."""
        theta = _known(self.theta)
        log_of_zero = -theta * np.log1p(predicted / theta)
        return np.column_stack([np.exp(log_of_zero), -np.expm1(log_of_zero)])

    def columns(self, predicted: Floats) -> dict[str, np.ndarray]:
        zero = {} if self.theta is None else {"p_zero": self.probabilities(predicted)[:, 0]}
        return super().columns(predicted) | zero


def _known(theta: float | None) -> float:
    if theta is None:
        raise AbsentError(
            "This model's θ comes from held-out rows, and it has none.",
            hint="Fit it with cross-validation.",
        )
    return theta


@dataclass(frozen=True, eq=False)
class KnownTheta(KnownVariance):
    """The negative binomial at one θ, which a linear model's tests take as known, as in glm.nb."""

    kind = "negative-binomial at one theta"
    noun = "counts"
    link = Log()
    least = 0.0
    variance_power = 1.0

    theta: float

    def variance(self, mean: Floats) -> Floats:
        return mean + mean**2 / self.theta

    def kurtosis(self, mean: Floats) -> Floats:
        return super().kurtosis(mean) + 6 / self.theta

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        theta = self.theta
        return np.asarray(
            2 * (xlogy(y, y / mean) - (y + theta) * np.log1p((y - mean) / (mean + theta)))
        )

    def likelihood_constant(self, y: Floats, w: Floats) -> float:
        theta = self.theta
        rest = xlogy(y, y) - gammaln(y + 1) - (y + theta) * np.log1p(y / theta)
        return float(w @ (_log_rising(y, theta) + rest))


class ThetaLikelihood(MeanLikelihood):
    """The likelihood at the best θ for each η. A row's state is its mean, and θ / (θ + μ).

    The loss is measured from a Poisson's at μ = y, which no θ can beat.
    """

    def __init__(self, response: Poisson, y: Floats, w: Floats, offset: Floats | None) -> None:
        super().__init__(response, y, w, offset, None)
        self.theta, (self._counts, position) = 1.0, np.unique(y, return_inverse=True)
        self._shares, self._wy = np.bincount(position, self.w), self.w * y
        self._exact = float(self.w @ (xlogy(y, y) - y))

    def at(self, eta: Floats) -> LossAt:
        eta += self.offset
        mean = self._mean(eta)
        self.theta = theta = self._best_theta(mean)
        loss = self._exact - self._shares @ _log_rising(self._counts, theta)
        loss += (self._wy + theta * self.w) @ np.log1p(mean / theta) - self._wy @ np.log(mean)
        state = np.array([mean, theta / (theta + mean)]).T
        return LossAt(max(float(loss), 0.0), self.w * (mean - self.y) * state[:, 1], state)

    def _best_theta(self, mean: Floats) -> float:
        """Newton's method in log θ, from the last θ."""
        counts, at = self._counts, np.log(self.theta)
        for _ in range(_MOST_STEPS):
            theta = np.exp(at)
            inverse = 1 / (mean + theta)
            excess = (mean - self.y) * inverse
            slope = self._shares @ (digamma(counts + theta) - digamma(theta))
            slope += self.w @ (excess - np.log1p(mean / theta))
            bend = self._shares @ (zeta(2, counts + theta) - zeta(2, theta))
            bend = slope + theta * (bend + self.w @ ((mean / theta - excess) * inverse))
            step = np.clip(-slope / bend, -1.5, 1.5) if bend < 0 else np.sign(slope)
            at, before = np.clip(at + step, *_LOG_THETAS), at
            if abs(at - before) < _LAST_STEP:
                break
        return float(np.exp(at))

    def curvature(self, state: Floats, rows: slice) -> Floats:
        mean, share = state[rows].T
        return np.asarray(self.w[rows] * share * (mean * share + self.y[rows] * (1 - share)))

    def information(self, state: Floats, rows: slice) -> Floats:
        return np.asarray(self.w[rows] * state[rows].prod(axis=1))

    working = Likelihood.working

    def pearson(self, state: Floats) -> float:
        mean, share = state.T
        return float(self.weights @ ((self.y - mean) ** 2 * share / mean))

    def deviances(self, means: Floats) -> Floats:
        """Twice the log-likelihood that each column of means loses to a Poisson's at μ = y."""
        etas = np.log(self.response.inside(means.T))
        return np.array([2 * self.total * self.at(eta).loss for eta in etas])


def _log_rising(y: Floats, theta: float) -> Floats:
    """log Γ(y + θ) − log Γ(θ) − y log θ. At a large θ, Stirling's series keeps the digits."""
    if theta < _STIRLING:
        return np.asarray(gammaln(y + theta) - gammaln(theta) - y * np.log(theta))
    more, less = (1 / (12 * x) - 1 / (360 * x**3) + 1 / (1260 * x**5) for x in (y + theta, theta))
    return np.asarray((y + theta - 0.5) * np.log1p(y / theta) - y + more - less)
