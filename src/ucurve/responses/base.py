"""What every response provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ucurve.errors import AbsentError, InputError, Note, check_choice
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.losses import Loss, LossFunction, custom_loss
from ucurve.responses.evidence import Classified
from ucurve.responses.likelihood import Likelihood
from ucurve.responses.links import Link

_LOSS_ALIASES = {
    "log-loss": "log",
    "logloss": "log",
    "error": "misclassification",
    "expected-cost": "cost",
}


@dataclass(frozen=True, eq=False)
class Response(ABC):
    """What the target is. Its fields are saved with a model, under the name ``kind``."""

    kind: ClassVar[str]
    task: ClassVar[str]
    # Whether its deviance is squared error, so that moments are all that a fit needs.
    is_least_squares: ClassVar[bool] = False
    # Whether a larger target is more of something.
    is_ordered: ClassVar[bool] = True
    # Whether the variance is known from the mean, and has no factor to estimate.
    has_unit_dispersion: ClassVar[bool] = False
    # Whether its log-likelihood is exact, and not just good for comparing models.
    has_likelihood: ClassVar[bool] = True
    # Whether :meth:`without_offset` is possible.
    absorbs_offset: ClassVar[bool] = False
    # An offset beyond ± this is surely not on the link's scale.
    largest_offset: ClassVar[float] = 115
    # The words for its targets, for what the baseline predicts, and for a fit with no maximum.
    noun: ClassVar[str]
    baseline: ClassVar[str]
    separation: ClassVar[str]

    @property
    def shape(self) -> tuple[int, ...]:
        """That of one row's prediction."""
        return ()

    @property
    def contrasts(self) -> int:
        """The number of linear predictors that a model needs."""
        return 1

    # Fitting

    @abstractmethod
    def likelihood(
        self, y: Floats, w: Floats, offset: Floats | None, totals: Floats | None = None
    ) -> Likelihood:
        """Of a training set, or of some rows of the one that has these :meth:`totals`.

        Weights are on the caller's scale.
        """

    @abstractmethod
    def totals(self, y: Floats, w: Floats, offset: Floats | None) -> Floats:
        """All that a likelihood needs of its training set as a whole. They add over rows."""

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

    def without_offset(self, y: Floats, w: Floats, offset: Floats) -> tuple[Floats, Floats]:
        """Targets and weights that have the same deviance with no offset."""
        raise InputError(
            f"This method can't take an offset for {self.noun}.",
            hint="Linear models and the additive model can.",
        )

    @abstractmethod
    def outcomes(self, y: Floats) -> Floats:
        """The columns whose means, over a leaf or a neighbourhood, are its prediction."""

    def from_means(self, means: Floats, rows: int) -> Floats:
        """The null model's predictions, from means of the :meth:`outcomes` over so many rows."""
        return means[..., 0]

    def tallies(self, y: Floats, w: Floats) -> Floats:
        """A row each, whose sums over a training set are all that :meth:`prior` needs."""
        return np.empty((len(y), 0))

    def prior(self, totals: Floats, smoothing: float) -> tuple[Floats, Floats]:
        """The weight, and the weighted sum of targets, that join each leaf or neighbourhood."""
        return np.zeros(totals.shape[:-1]), np.zeros(totals.shape[:-1])

    @property
    def split_variance(self) -> Floats | None:
        """The power and the upper bound of the variance by whose deviance a tree splits, if any."""
        return None

    @property
    def family(self) -> Any:
        """What to give as ``family=``, to get this response again."""
        return None

    def noise(self, y: Floats, predicted: Floats) -> Floats:
        """Residuals that could as well have come with any other prediction."""
        raise InputError(
            f"{self.noun.capitalize()} have no residuals to resample.",
            hint="Resample their rows, which is the default.",
        )

    def strata(self, y: Floats) -> Ints | None:
        """What folds and resamples should keep in proportion."""
        return None

    def as_number(self, y: Floats) -> Floats:
        """The target as something that least squares can probe."""
        return y

    @abstractmethod
    def check_link(self, link: Link) -> None:
        """Raise ``ValueError`` unless a saved model's link gives predictions of this kind."""

    # Scoring

    @abstractmethod
    def losses(self) -> list[Loss]:
        """Those that it can be scored by, the default first."""

    def loss(self, given: str | LossFunction | None = None) -> Loss:
        """The loss of this name, or the caller's own ``loss(y, predicted)``."""
        if given is None:
            return self.losses()[0]
        if callable(given):
            return custom_loss(given)
        known, name = {loss.name: loss for loss in self.losses()}, loss_key(given)
        check_choice(f"loss for {self.noun} called", name, known)
        return known[name]

    def evidence(self, y: Floats, w: Floats, predicted: Floats) -> Classified | None:
        """How held-out rows were classified, if they are of classes. ``w`` has mean 1."""
        return None

    def floored(self, predicted: Floats) -> Floats:
        """Predictions, raised to the least that the target can be."""
        return predicted

    def residuals(self, y: Floats, w: Floats, predicted: Floats) -> Floats | None:
        """Those to plot, which have an even spread if the model is right."""
        return None

    # Guidance

    def eventless(self, y: Floats) -> dict[str, Flags]:
        """The rows at each end of the range, which no finite η fits, by what they lack."""
        return {}

    def doubts_of_folds(
        self, y: Floats, w: Floats, name: str, lacking: Callable[[], list[int]], folds: int
    ) -> list[Note]:
        """Notes on targets that are too rare. Some training sets are ``lacking`` some strata."""
        return []

    # Showing

    @property
    def label(self) -> str:
        """The family's name, if a reader could not take it for granted."""
        return ""

    def probabilities(self, predicted: Floats) -> Floats:
        raise AbsentError(f"The model predicts {self.noun}, so it has no classes or probabilities.")

    def decide(self, predicted: Floats) -> np.ndarray:
        """Predictions as the caller wants them."""
        return predicted

    def columns(self, predicted: Floats) -> dict[str, np.ndarray]:
        """Predictions as the columns of a table."""
        return {"prediction": predicted}

    def of_interest(self, predicted: Floats) -> Floats:
        """Each prediction as one number."""
        return predicted

    @abstractmethod
    def leaf_columns(self, value: Floats, risk: Floats) -> dict[str, np.ndarray]:
        """A tree's predictions and training losses as the columns of a table."""

    def output_columns(self, outputs: Any) -> dict[str, Any]:
        """The column that says which linear predictor a table's rows are of, if one is needed."""
        return {}

    @abstractmethod
    def effect_name(self, output: int) -> str:
        """What a term of this linear predictor adds to."""

    def reading_guide(self) -> str:
        """A sentence on how to read the coefficients, if one is needed."""
        return ""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Its part of a result's JSON."""


def loss_key(name: object) -> str:
    """A loss's own name, from any that it goes by."""
    name = str(name).lower().replace("_", "-")
    return _LOSS_ALIASES.get(name, name)


def by_row(values: Floats, like: Floats) -> Floats:
    """A value for each row, shaped to go with an array whose first axis is the rows."""
    return values.reshape(-1, *[1] * (like.ndim - 1))
