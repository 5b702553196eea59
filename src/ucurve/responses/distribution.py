"""Responses whose prediction is one number, the mean: the families of generalised linear models.

A new one needs a ``kind``, a ``link``, and each abstract method. It has no log-likelihood or AIC
unless it is a :class:`KnownVariance`, or gives its own.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ucurve.errors import InputError
from ucurve.numerics.arrays import Flags, Floats
from ucurve.numerics.losses import ABSOLUTE, SQUARED, Loss
from ucurve.responses.base import Averaged, by_row
from ucurve.responses.likelihood import Likelihood, LossAt
from ucurve.responses.links import Link, Log, ScalarLink
from ucurve.responses.presentation import Presentation


@dataclass(frozen=True, eq=False)
class Distribution(Averaged):
    """A target with mean μ, and with variance φ·V(μ) over the row's weight.

    It lies between ``least`` and ``most``. Trees split by the deviance of μ^``variance_power``;
    below a finite ``most`` they add that of most − μ, which for a power of 1 is the binomial's.
    """

    task = "regression"
    noun = "numbers"

    link: ClassVar[ScalarLink]
    least: ClassVar[float] = -np.inf
    most: ClassVar[float] = np.inf
    # What a target must be, in words.
    support: ClassVar[str] = "a number"

    def __post_init__(self) -> None:
        for name in (name for name in ("kind", "link") if not hasattr(self, name)):
            raise TypeError(f"The response {type(self).__name__} must define its {name!r}.")

    @property
    @abstractmethod
    def variance_power(self) -> float: ...

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """V(μ)."""

    @abstractmethod
    def deviance(self, y: Floats, mean: Floats) -> Floats:
        """Each row's deviance at weight 1: twice the log-likelihood that it loses to μ = y."""

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """Half the deviance, give or take a function of y, and its first two derivatives in η.

        The second may be its expectation, as here, which makes Newton's method Fisher scoring.
        """
        mean = self.inside(self.link.inverse(eta))
        slope = self.link.slope(mean)
        gain = slope / self.variance(mean)
        return self.deviance(y, mean) / 2, (mean - y) * gain, slope * gain

    def weighted_losses(self, y: Floats, w: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """For each row of η: the weighted sum of the half deviances, and their weighted slopes."""
        cost, slope, _ = self.derivatives(y, eta)
        return np.dot(cost, w), slope * w

    def kurtosis(self, mean: Floats) -> Floats:
        """A count's excess kurtosis, near enough."""
        return 1 / self.variance(mean)

    def likelihood_constant(self, y: Floats, w: Floats) -> float:
        """The sum over rows that the log-likelihood needs beside the deviance."""
        return 0.0

    def log_likelihood(
        self, deviance: Floats, rows: float, weight: float, constant: float
    ) -> Floats:
        """The log-likelihood that ranks fits. By default it is a normal's, and is not reported."""
        return np.asarray(-rows / 2 * np.log(np.maximum(deviance, 1e-300) / weight))

    def is_possible(self, y: Floats) -> Flags:
        return (y >= self.least) & (y <= self.most)

    def learn(self, y: Floats) -> Self:
        """This response, with whatever it remembers of the training targets."""
        return self

    def least_dispersion(self, y: Floats, w: Floats) -> float:
        """The least dispersion of these targets. A model that shows less has fitted their noise."""
        return 0.0

    def inside(self, mean: Floats) -> Floats:
        """Means that are kept off the ends of the range, where the deviance is infinite."""
        return np.clip(mean, self.least + 1e-100, self.most - 1e-15)

    def likelihood(
        self, y: Floats, w: Floats, offset: Floats | None, totals: Floats | None = None
    ) -> Likelihood:
        return MeanLikelihood(self, y, w, offset, totals)

    def totals(self, y: Floats, w: Floats, offset: Floats | None) -> Floats:
        return np.append(_null_sums(self, y, w, offset), self.likelihood_constant(y, w))

    def check_offset(self, *, is_exposure: bool) -> None:
        super().check_offset(is_exposure=is_exposure and not isinstance(self.link, Log))

    def with_offset(self, predicted: Floats, offset: Floats) -> Floats:
        return self.link.shift(predicted, by_row(offset, predicted))

    def outcomes(self, y: Floats) -> Floats:
        return y[:, None]

    @property
    def split_variance(self) -> Floats | None:
        return np.array([self.variance_power, self.most], dtype=np.float64)

    def tallies(self, y: Floats, w: Floats) -> Floats:
        return np.column_stack([np.ones(len(y)), w, w * y, y <= self.least, y >= self.most])

    def prior(self, totals: Floats, smoothing: float) -> tuple[Floats, Floats]:
        """A prior of average rows, so many as the odds that a row has no events: about one event.

        So no mean is 0, whose deviance is infinite; and a target that is never 0 is left alone.
        """
        rows, weight, total, *ends = totals.T
        for end in ends:
            if np.any(end == rows):
                raise _no_events()
        prior = smoothing * sum(end / (rows - end) for end in ends) * weight / rows
        return prior, prior * total / weight

    def check_link(self, link: Link) -> None:
        if not isinstance(link, ScalarLink):
            raise ValueError("the model does not match its target")

    def losses(self) -> list[Loss]:
        return [Loss("deviance", self._deviances), SQUARED, ABSOLUTE]

    def prediction_interval(self, predicted: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest target whose Pearson residual is no larger than this."""
        margin = residual * np.sqrt(self.variance(predicted))
        return np.maximum(predicted - margin, self.least), np.minimum(predicted + margin, self.most)

    def within_support(self, ends: Floats) -> Floats:
        """The ends of a range, less whatever the training targets suggest that it can't hold."""
        return ends

    def residuals(self, y: Floats, w: Floats, predicted: Floats) -> Floats:
        """Pearson's residuals."""
        return (y - predicted) * np.sqrt(w / self.variance(self.inside(predicted)))

    def eventless(self, y: Floats) -> dict[str, Flags]:
        return {"no events": y <= self.least, "no failures": y >= self.most}

    @property
    def shown(self) -> Presentation:
        guide = "A ratio is the factor by which one more unit of its term multiplies the mean."
        return Presentation(
            label=self.kind,
            description=f"The target is taken as {self.noun}.",
            reading_guide=guide if isinstance(self.link, Log) else "",
            settings={"family": self.kind},
        )

    def _deviances(self, y: Floats, predicted: Floats) -> Floats:
        return np.maximum(self.deviance(y[:, None], self.inside(predicted)), 0)


@dataclass(frozen=True, eq=False)
class KnownVariance(Distribution):
    """A distribution with no dispersion to estimate, whose log-likelihood is exact."""

    has_unit_dispersion = has_likelihood = True

    @abstractmethod
    def likelihood_constant(self, y: Floats, w: Floats) -> float:
        """The log-likelihood of some rows at μ = y."""

    def log_likelihood(
        self, deviance: Floats, rows: float, weight: float, constant: float
    ) -> Floats:
        return constant - deviance / 2


def _null_sums(response: Distribution, y: Floats, w: Floats, offset: Floats | None) -> Floats:
    """The rows and their weight; Σw and Σwy without the offset; and Σw·offset if that must stay."""
    weight, unabsorbed = w.sum(), 0.0
    if offset is not None and response.absorbs_offset:
        y, w = response.without_offset(y, w, offset)
    elif offset is not None:
        unabsorbed = float(w @ offset)
    return np.array([len(y), weight, w.sum(), w @ y, unabsorbed])


class MeanLikelihood(Likelihood):
    """A distribution's likelihood, whose state is η with the offset.

    Its ``scale`` is the null model's mean working weight, so that its Hessian starts near 1.
    """

    def __init__(
        self,
        response: Distribution,
        y: Floats,
        w: Floats,
        offset: Floats | None,
        totals: Floats | None,
    ) -> None:
        self.response, self.y, self.weights, self.Q = response, y, w, np.ones((1, 1))
        self.offset, self._totals = np.zeros(len(y)) if offset is None else offset, totals
        self._has_offset = offset is not None
        sums = _null_sums(response, y, w, offset) if totals is None else totals[:-1]
        self._rows, self._weight, exposed, outcome, unabsorbed = sums.tolist()
        if not response.least < (mean := outcome / exposed) < response.most:
            raise _no_events()
        level = response.link(np.array([mean]))
        self._null = float(level[0]) - unabsorbed / self._weight
        self.total = self.divisor = exposed * float(self._fisher(level)[0])
        self.scale = self.total / self._weight
        self.w: Floats = w / self.total

    @property
    def least_dispersion(self) -> float:
        return self.response.least_dispersion(self.y, self.weights) / self.total

    @cached_property
    def _constant(self) -> float:
        """What the response's derivatives leave out of half the deviance."""
        response, eta = self.response, self._null + self.offset
        half = response.deviance(self.y, self._mean(eta)) / 2
        return float(self.w @ (half - response.derivatives(self.y, eta)[0]))

    def null(self) -> Floats:
        return np.array([self._null])

    def at(self, eta: Floats) -> LossAt:
        if self._has_offset:
            eta += self.offset
        losses, slopes = self.response.weighted_losses(self.y, self.w, eta[None])
        return LossAt(max(float(losses[0]) + self._constant, 0.0), slopes[0], eta)

    def at_each(self, eta: Floats) -> tuple[Floats, Floats]:
        eta += self.offset
        losses, slopes = self.response.weighted_losses(self.y, self.w, eta[:, 0])
        return losses + self._constant, slopes[:, None]

    def curvature(self, state: Floats, rows: slice) -> Floats:
        return self.w[rows] * self.response.derivatives(self.y[rows], state[rows])[2]

    def information(self, state: Floats, rows: slice) -> Floats:
        return self.w[rows] * self._fisher(state[rows])

    def working(self, eta: Floats) -> tuple[Floats, Floats]:
        mean = self._mean(eta + self.offset)
        slope = self.response.link.slope(mean)
        gain = self.w * slope / self.response.variance(mean)
        return gain * (mean - self.y), gain * slope

    def pearson(self, state: Floats) -> float:
        mean = self._mean(state)
        return float(self.weights @ ((self.y - mean) ** 2 / self.response.variance(mean)))

    def deviance(self, mean_loss: Floats) -> Floats:
        return np.asarray(self._weight * mean_loss)

    def log_likelihood(self, deviance: Floats) -> Floats:
        if self._totals is None:
            self._totals = self.response.totals(self.y, self.weights, None)
        return self.response.log_likelihood(deviance, self._rows, self._weight, self._totals[-1])

    def separating(self, columns: Floats) -> Flags:
        events, rest = columns[self.y > self.response.least], columns[self.y < self.response.most]
        above = events.min(axis=0) >= rest.max(axis=0)
        return np.asarray(above | (events.max(axis=0) <= rest.min(axis=0)))

    def outputs(self, theta: Floats, *, symmetric: bool) -> tuple[Link, Floats]:
        return self.response.link, theta

    def _mean(self, eta: Floats) -> Floats:
        return self.response.inside(self.response.link.inverse(eta))

    def _fisher(self, eta: Floats) -> Floats:
        mean = self._mean(eta)
        slope = self.response.link.slope(mean)
        return slope / self.response.variance(mean) * slope


def is_whole(values: Floats) -> bool:
    return bool(np.abs(values - values.round()).max() < 1e-6 * max(1, np.abs(values).max()))


def _no_events() -> InputError:
    return InputError(
        "The target is the same in all rows of a training set, so no rate can be estimated there.",
        hint="Cross-validation needs events in several folds; cv=None fits without it.",
    )
