"""A quantile of a number, which the pinball loss is least at.

Paths minimise that loss with its corner rounded, as by a logistic kernel (He and others, 2023). The
bandwidth is fitted too, so that it follows the residuals' scale, and the loss stays convex.
"""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np
from scipy.special import entr

from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats, weighted_quantile
from ucurve.numerics.losses import Loss
from ucurve.responses.base import Response, by_row
from ucurve.responses.likelihood import Likelihood, LossAt
from ucurve.responses.links import Identity, Link, Log, ScalarLink
from ucurve.responses.presentation import Presentation

# On n rows, the rounded corner holds a share of about 6 / ⁴√n of them, up to 0.7.
_WINDOW, _WIDEST = 6.0, 0.7
# The bandwidth is at least this share of the target's spread, and this of the step between values.
_OF_SPREAD, _OF_STEP = 1e-3, 0.05
_MOST_STEPS, _LAST_STEP = 60, 1e-11


@dataclass(frozen=True, eq=False)
class Quantile(Response):
    """A number that this ``quantile`` of the targets lie below."""

    kind = "quantile"
    task = "regression"
    noun = "quantiles"
    is_profiled = True
    link: ClassVar[ScalarLink] = Identity()

    quantile: float = 0.5

    def __post_init__(self) -> None:
        share = self.quantile
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 < share < 1:
            meant = share / 100 if isinstance(share, Real) and 1 < share < 100 else 0.9
            raise InputError(
                f"A quantile lies between 0 and 1, unlike {share!r}.",
                hint=f"For the {Quantile(meant).name}, write quantile={meant:g}.",
            )
        object.__setattr__(self, "quantile", float(share))

    @property
    def name(self) -> str:
        """The quantile in words, such as "90th percentile"."""
        percent = f"{100 * self.quantile:.6g}"
        ending = {"1": "st", "2": "nd", "3": "rd"}.get(percent[-1], "th")
        ending = "th" if percent in ("11", "12", "13") else ending
        return "median" if self.quantile == 0.5 else f"{percent}{ending} percentile"

    def likelihood(
        self, y: Floats, w: Floats, offset: Floats | None, totals: Floats | None = None
    ) -> Likelihood:
        return SmoothedPinball(
            self.link(y) - (0 if offset is None else offset), w, self.quantile, self.link
        )

    def with_offset(self, predicted: Floats, offset: Floats) -> Floats:
        return predicted + by_row(offset, predicted)

    def check_link(self, link: Link) -> None:
        if not isinstance(link, Identity | Log):
            raise ValueError("the model does not match its target")

    def losses(self) -> list[Loss]:
        return [Loss("pinball", self.pinball)]

    def pinball(self, y: Floats, predicted: Floats) -> Floats:
        above = y[:, None] - predicted
        return above * (self.quantile - (above < 0))

    def residuals(self, y: Floats, w: Floats, predicted: Floats) -> Floats:
        return y - predicted

    @property
    def shown(self) -> Presentation:
        return _QuantilePresentation(
            name=self.name,
            label=f"quantile, for the {self.name}",
            description=f"The model predicts the target's {self.name}.",
            baseline=f"the {self.name}",
            leaf_loss="pinball",
            settings={"family": self.kind, "quantile": self.quantile},
        )


class LogQuantile(Quantile):
    """A quantile that is fitted to the target's log, whose quantile is the log of the target's."""

    link = Log()


@dataclass(frozen=True, kw_only=True)
class _QuantilePresentation(Presentation):
    name: str

    def quantity(self, subject: str, entry: int | None = None) -> str:
        return f"{self.name} of {subject}"

    def sum_name(self, target: str, link: Link | None, label: str | None = None) -> str:
        return self.quantity(target)


class SmoothedPinball(Likelihood):
    """The least over h of h·(mean of τz + log(1 + exp(−z)), less a constant), for z = (y − η) / h.

    There the mean entropy of expit(z) is that constant, so a fixed share of the rows lies in the
    corner. A row's state is its z, its slope and its curvature. η is in units of y's spread.
    """

    def __init__(self, y: Floats, w: Floats, quantile: float, link: Link) -> None:
        self.link = link
        sizes = np.abs(y - weighted_quantile(y, w, 0.5))
        self.unit = weighted_quantile(sizes, w, 0.5) or float(w @ sizes / w.sum()) or 1.0
        self.y, self.quantile, self.Q = y / self.unit, quantile, np.ones((1, 1))
        self.total, self.divisor = len(y), w.sum()
        self.w = w / self.divisor
        window = min(_WINDOW / len(y) ** 0.25, _WIDEST)
        self._entropy = window * float(entr([quantile, 1 - quantile]).sum())
        steps = np.diff(np.unique(self.y))
        self._least = max(_OF_SPREAD, _OF_STEP * min(steps.min(initial=1), 1))
        self.bandwidth = 0.3

    @property
    def least_dispersion(self) -> float:
        return 0.0

    def null(self) -> Floats:
        return np.array([weighted_quantile(self.y, self.w, self.quantile)])

    def at(self, eta: Floats) -> LossAt:
        residuals, low, high = self.y - eta, 0.0, np.inf
        h = self.bandwidth
        for _ in range(_MOST_STEPS):  # Newton's method on log entropy in log h, within a bracket.
            self.bandwidth, z = h, residuals / h
            sizes = np.abs(z)
            odds = np.exp(-np.minimum(sizes, 600))
            less, corner = odds / (1 + odds), np.log1p(odds)
            density = less * (1 - less)
            entropy = self.w @ (corner + sizes * less)
            excess, growth = np.log(entropy / self._entropy), self.w @ (z * z * density) / entropy
            low, high = (low, h) if excess > 0 else (h, high)
            h = max(h * np.exp(np.clip(-excess / (growth + 1e-9), -2, 2)), self._least)
            if abs(h / self.bandwidth - 1) < _LAST_STEP:
                break
            h = h if low < h < high else np.sqrt(low * high)
        h, slopes = self.bandwidth, np.where(z > 0, less, 1 - less) - self.quantile
        loss = h * (self.w @ (z * (self.quantile - (z < 0)) + corner) - self._entropy)
        return LossAt(float(loss), self.w * slopes, np.array([z, slopes, density / h]).T)

    def curvature(self, state: Floats, rows: slice) -> Floats:
        return np.asarray(self.w[rows] * state[rows, 2])

    def coupling(self, state: Floats) -> Floats | None:
        """The pull of the bandwidth, unless that is at its least."""
        pulls = self.w * state[:, 2] * state[:, 0]
        if self.bandwidth <= self._least or not (size := pulls @ state[:, 0]) > 0:
            return None
        return np.asarray(pulls[:, None] / np.sqrt(size) * (1 - 1e-3))

    def information(self, state: Floats, rows: slice) -> Floats:
        """The residuals' density at 0, taken to be the same in every row."""
        return np.asarray(self.w[rows] * (self.w @ state[:, 2]))

    def pearson(self, state: Floats) -> float:
        return float(self.total * (self.w @ state[:, 1] ** 2) / (self.w @ state[:, 2]))

    def deviance(self, mean_loss: Floats) -> Floats:
        return 2 * self.total * mean_loss

    def log_likelihood(self, deviance: Floats) -> Floats:
        """That of the asymmetric Laplace distribution, but for a constant."""
        return np.asarray(-self.total * np.log(np.maximum(deviance, 1e-300) / self.total))

    def recentring(self, eta: Floats, df: float) -> float:
        """The quantile of the residuals that rows would have if left out, by one Newton step.

        That undoes both the rounded corner, which pushes a fit outward, and overfit, which pulls it
        in.
        """
        _, slopes, curvatures = self.at(eta := eta / self.unit).state.T
        odds = min(df, self.total / 2) / (self.total - min(df, self.total / 2))
        left_out = self.y - eta - odds * slopes / (self.w @ curvatures)
        return self.unit * weighted_quantile(left_out, self.w, self.quantile)

    def outputs(self, theta: Floats, *, symmetric: bool) -> tuple[Link, Floats]:
        return self.link, theta * self.unit
