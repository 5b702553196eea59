"""A training set's targets, as Newton's method sees them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ucurve.numerics.arrays import Flags, Floats
from ucurve.responses.links import Link


class LossAt(NamedTuple):
    """The loss at some η, its derivative in each row's η, and the ``state`` for its curvature."""

    loss: float
    slope: Floats
    state: Floats


class Likelihood(ABC):
    """A loss in the rows' linear predictors: their deviance over 2·``total``.

    Parameters θ have a row for each column of the contrasts ``Q``, and η = Qθz. With one such row
    η is one number a row, θz.

    The loss is half the mean deviance over ``scale``, which frees tolerances of the target's units.
    It is a weighted sum over the rows, divided by ``divisor``. If the rows are only a part of a
    training set, the loss is their part of that set's.
    """

    Q: Floats
    total: float
    divisor: float
    scale: float = 1.0
    # It is −1 if a lone η falls as the prediction of interest rises.
    direction: int = 1
    # A model's η is so many times this one.
    unit: float = 1.0

    @property
    def contrasts(self) -> int:
        """The linear predictors that are free of each other."""
        return len(self.Q.T)

    @property
    @abstractmethod
    def least_dispersion(self) -> float:
        """The least that the slopes' variance can be, for each unit of their information."""

    @abstractmethod
    def null(self) -> Floats:
        """θ of the model with an intercept alone. With an offset it may only be near."""

    @abstractmethod
    def at(self, eta: Floats) -> LossAt:
        """The loss at ``eta``, which may be overwritten."""

    def at_each(self, eta: Floats) -> tuple[Floats, Floats]:
        """Many models' losses and slopes, for a stream. η is by model, linear predictor and row."""
        raise NotImplementedError

    @abstractmethod
    def curvature(self, state: Floats, rows: slice) -> Floats:
        """The loss's second derivative in each of these rows: a number, or a matrix."""

    def coupling(self, state: Floats) -> Floats | None:
        """U, if the loss is minimised over other parameters, which takes UUᵀ off its Hessian."""
        return None

    def information(self, state: Floats, rows: slice) -> Floats:
        """The curvature's expectation, which standard errors come from."""
        return self.curvature(state, rows)

    def working(self, eta: Floats) -> tuple[Floats, Floats]:
        """The slopes and the diagonal of the information. Each has a row for each of η's."""
        loss = self.at(eta[0])
        return loss.slope[None], self.information(loss.state, slice(None))[None]

    def pearson(self, state: Floats) -> float:
        """Pearson's χ², where the response can be more or less dispersed than it assumes."""
        return np.nan

    @abstractmethod
    def deviance(self, mean_loss: Floats) -> Floats:
        """The deviance, from these rows' mean of the response's default loss."""

    def mean_loss(self, loss: Floats) -> Floats:
        """The mean of the response's default loss, from this loss."""
        return np.asarray(2 * self.total * loss / self.deviance(np.ones(1)))

    @abstractmethod
    def log_likelihood(self, deviance: Floats) -> Floats: ...

    def is_separated(self, loss: float, state: Floats) -> bool:
        """Whether this fit already shows that the loss has no minimum."""
        return False

    def separating(self, columns: Floats) -> Flags:
        """Whether each column's coefficient would run to infinity, even in a model of it alone."""
        return np.zeros(columns.shape[1], dtype=np.bool_)

    def recentring(self, eta: Floats, df: float) -> float:
        """What to add to a model's η in these rows, once its terms are fitted with so many df."""
        return 0.0

    def relinked(self, link: Link, eta: Floats) -> Link:
        """A model's link, with any parameters of its own fitted to the model's η in these rows."""
        return link

    def uncontrasted(self) -> tuple["Likelihood", Floats]:
        """This likelihood with parameters for each output, for a lasso; and the map from θ."""
        return self, np.eye(self.Q.shape[1])

    @abstractmethod
    def outputs(self, theta: Floats, *, symmetric: bool) -> tuple[Link, Floats]:
        """A model's link, and its linear predictors' coefficients from θ (·, contrast, column).

        If ``symmetric``, none of three or more classes is the reference.
        """
