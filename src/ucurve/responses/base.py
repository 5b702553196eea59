"""What every response provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ucurve.errors import InputError, check_choice
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.losses import Loss, LossFunction, custom_loss
from ucurve.responses.likelihood import Likelihood
from ucurve.responses.links import Link
from ucurve.responses.presentation import Presentation


@dataclass(frozen=True, eq=False)
class Response(ABC):
    """What the target is. Its fields are saved with a model, under the name ``kind``."""

    kind: ClassVar[str]
    task: ClassVar[str]
    # The word for its targets, such as "counts".
    noun: ClassVar[str]
    # Whether its deviance is squared error, so that moments are all that a fit needs.
    is_least_squares: ClassVar[bool] = False
    # Whether a larger target is more of something.
    is_ordered: ClassVar[bool] = True
    # Whether the variance is known from the mean, and has no factor to estimate.
    has_unit_dispersion: ClassVar[bool] = False
    # Whether its log-likelihood is exact, and not just good for comparing models.
    has_likelihood: ClassVar[bool] = False
    # Whether its likelihood has parameters beside η, which are fitted to all rows at once.
    is_profiled: ClassVar[bool] = False
    # Whether those are thresholds, which belong to the link and stand in for the intercept.
    has_thresholds: ClassVar[bool] = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row's prediction."""
        return ()

    @property
    def contrasts(self) -> int:
        """The number of linear predictors that a model needs."""
        return 1

    @property
    @abstractmethod
    def shown(self) -> Presentation:
        """How the predictions are named and tabulated."""

    @abstractmethod
    def likelihood(
        self, y: Floats, w: Floats, offset: Floats | None, totals: Floats | None = None
    ) -> Likelihood:
        """The likelihood of a training set, or of some rows of one that has these :meth:`totals`.

        Weights are on the caller's scale.
        """

    def totals(self, y: Floats, w: Floats, offset: Floats | None) -> Floats:
        """All that a likelihood needs of its training set as a whole. They add over rows."""
        raise NotImplementedError

    @abstractmethod
    def with_offset(self, predicted: Floats, offset: Floats) -> Floats:
        """Predictions whose η is greater by an offset for each row, which is the first axis."""

    def check_offset(self, *, is_exposure: bool) -> None:
        """Refuse an offset, or an exposure, that has no meaning here."""
        if is_exposure:
            raise InputError(
                f"An exposure multiplies the mean, so it needs a log link, which {self.noun} lack.",
                hint='Add family="poisson", gamma or tweedie.',
            )

    @abstractmethod
    def check_link(self, link: Link) -> None:
        """Raise ``ValueError`` unless a saved model's link gives predictions of this kind."""

    @abstractmethod
    def losses(self) -> list[Loss]:
        """The losses that predictions can be scored by, the default first."""

    def loss(self, given: str | LossFunction | None = None) -> Loss:
        """The loss of this name, or the caller's own ``loss(y, predicted)``."""
        if given is None:
            return self.losses()[0]
        if callable(given):
            return custom_loss(given)
        known, name = {loss.name: loss for loss in self.losses()}, str(given).lower()
        check_choice(f"loss for {self.noun} called", name, known)
        return known[name]

    def floored(self, predicted: Floats) -> Floats:
        """Predictions, raised to the least that the target can be."""
        return predicted

    def residuals(self, y: Floats, w: Floats, predicted: Floats) -> Floats | None:
        """Residuals that have an even spread if the model is right, where there are such."""
        return None

    def strata(self, y: Floats) -> Ints | None:
        """What folds and resamples should keep in proportion."""
        return None

    def as_number(self, y: Floats) -> Floats:
        """The target as something that least squares can probe."""
        return y

    def eventless(self, y: Floats) -> dict[str, Flags]:
        """The rows at each end of the range, which no finite η fits, by what they lack."""
        return {}


@dataclass(frozen=True, eq=False)
class Averaged(Response):
    """A response whose best prediction for some rows is their mean. k-NN and trees need one."""

    # Whether :meth:`without_offset` is possible.
    absorbs_offset: ClassVar[bool] = False

    @abstractmethod
    def outcomes(self, y: Floats) -> Floats:
        """The columns whose means, over a leaf or a neighbourhood, are its prediction."""

    def without_offset(self, y: Floats, w: Floats, offset: Floats) -> tuple[Floats, Floats]:
        """Targets and weights that have the same deviance with no offset."""
        raise InputError(
            f"This method can't take an offset for {self.noun}.",
            hint="Linear models and the additive model can.",
        )

    def from_means(self, means: Floats, rows: int) -> Floats:
        """The null model's predictions, from means of the :meth:`outcomes` over so many rows."""
        return means[..., 0]

    def tallies(self, y: Floats, w: Floats) -> Floats:
        """Columns whose sums over a training set are all that :meth:`prior` needs."""
        return np.empty((len(y), 0))

    def prior(self, totals: Floats, smoothing: float) -> tuple[Floats, Floats]:
        """The weight, and the weighted sum of targets, that join each leaf or neighbourhood."""
        return np.zeros(totals.shape[:-1]), np.zeros(totals.shape[:-1])

    @property
    def split_variance(self) -> Floats | None:
        """The power and the upper bound of the variance by whose deviance a tree splits, if any."""
        return None


def averaged(response: Response) -> Averaged:
    """The response, checked to suit a method that predicts by taking means."""
    if not isinstance(response, Averaged):
        raise InputError(f"This method predicts means, which do not suit {response.noun}.")
    return response


def absorbs_offset(response: Response) -> bool:
    """Whether an offset can be taken into the response's targets and weights."""
    return isinstance(response, Averaged) and response.absorbs_offset


def by_row(values: Floats, like: Floats) -> Floats:
    """A value for each row, shaped to go with an array whose first axis is the rows."""
    return values.reshape(-1, *[1] * (like.ndim - 1))
