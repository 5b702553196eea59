"""Links: how a model's linear predictors η become its predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit

from ucurve.numerics.arrays import Floats

# Under a log link, means stay within 10^±100, so that a wild model's loss is still a number.
LARGEST_LOG = 230.0


@dataclass(frozen=True, eq=False)
class Link(ABC):
    kind: ClassVar[str]

    @property
    def outputs(self) -> tuple[int, ...]:
        """The entry of a prediction that each linear predictor stands for."""
        return (0,)

    @abstractmethod
    def predict(self, eta: Floats) -> Floats:
        """Predictions from η, whose last axis has an entry for each linear predictor."""

    @abstractmethod
    def jacobian(self, eta: Floats) -> Floats:
        """The derivatives of some rows' predictions: by row, entry, and linear predictor."""

    @abstractmethod
    def interval(self, eta: Floats, se: Floats, margin: Floats) -> dict[str, Floats]:
        """The columns of a confidence interval η ± margin, for one linear predictor."""

    def ratios(self, estimates: Floats, tests: dict[str, Floats]) -> dict[str, Floats]:
        """Coefficients as the factors that they stand for, with intervals if there are tests."""
        return {}


@dataclass(frozen=True, eq=False)
class ScalarLink(Link):
    """η = g(μ), for a prediction that is one number."""

    # What a term's value is called, on this scale.
    effect: ClassVar[str]

    @abstractmethod
    def __call__(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def inverse(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def slope(self, mean: Floats) -> Floats:
        """dμ/dη."""

    def shift(self, mean: Floats, offset: Floats) -> Floats:
        """The mean whose η is greater by an offset."""
        return self.inverse(self(mean) + offset)

    def predict(self, eta: Floats) -> Floats:
        return self.inverse(eta[..., 0])

    def jacobian(self, eta: Floats) -> Floats:
        return self.slope(self.predict(eta))[:, None, None]

    def interval(self, eta: Floats, se: Floats, margin: Floats) -> dict[str, Floats]:
        ends = {"prediction": eta, "low": eta - margin, "high": eta + margin}
        return {name: self.inverse(end) for name, end in ends.items()} | {self.kind: eta, "se": se}


@dataclass(frozen=True, eq=False)
class Identity(ScalarLink):
    kind = "identity"
    effect = "effect"

    def __call__(self, mean: Floats) -> Floats:
        return mean

    def inverse(self, eta: Floats) -> Floats:
        return eta

    def slope(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def interval(self, eta: Floats, se: Floats, margin: Floats) -> dict[str, Floats]:
        return {"prediction": eta, "low": eta - margin, "high": eta + margin, "se": se}


@dataclass(frozen=True, eq=False)
class Log(ScalarLink):
    kind = "log"
    effect = "log ratio"

    def __call__(self, mean: Floats) -> Floats:
        return np.log(mean)

    def inverse(self, eta: Floats) -> Floats:
        return np.exp(np.clip(eta, -LARGEST_LOG, LARGEST_LOG))

    def slope(self, mean: Floats) -> Floats:
        return mean

    def shift(self, mean: Floats, offset: Floats) -> Floats:
        return mean * np.exp(offset)

    def ratios(self, estimates: Floats, tests: dict[str, Floats]) -> dict[str, Floats]:
        ends = {f"ratio_{end}": tests[end] for end in ("low", "high") if end in tests}
        with np.errstate(over="ignore"):
            return {name: np.exp(logs) for name, logs in ({"ratio": estimates} | ends).items()}


@dataclass(frozen=True, eq=False)
class CappedLog(Log):
    """A log link with no mean above exp(``ceiling``), which bounds a wild squared error."""

    kind = "capped-log"

    ceiling: float

    def inverse(self, eta: Floats) -> Floats:
        return super().inverse(np.minimum(eta, self.ceiling))


@dataclass(frozen=True, eq=False)
class Logit(ScalarLink):
    kind = "logit"
    effect = "log odds"

    def __call__(self, mean: Floats) -> Floats:
        return np.asarray(logit(mean))

    def inverse(self, eta: Floats) -> Floats:
        return np.asarray(expit(eta))

    def slope(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def ratios(self, estimates: Floats, tests: dict[str, Floats]) -> dict[str, Floats]:
        if not tests:
            return {}
        with np.errstate(over="ignore"):
            return {
                "odds_ratio": np.exp(estimates),
                "odds_low": np.exp(tests["low"]),
                "odds_high": np.exp(tests["high"]),
            }
