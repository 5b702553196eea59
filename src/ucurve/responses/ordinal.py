"""An ordered rating, by proportional odds: P(y ≤ k) = expit(threshold k − η)."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from ucurve.errors import AbsentError, InputError
from ucurve.numerics.arrays import Floats, Ints
from ucurve.responses.classes import Classes, ClassPresentation
from ucurve.responses.likelihood import Likelihood, LossAt
from ucurve.responses.links import Link, Logit
from ucurve.responses.multinomial import unseen_probability
from ucurve.responses.presentation import Presentation

_MOST_STEPS, _CONVERGED, _TRUSTED, _LONGEST_STEP = 100, 1e-20, 1e-10, 10.0


@dataclass(frozen=True, eq=False)
class Ordinal(Classes):
    """Classes whose ``labels`` go from the lowest to the highest."""

    kind = "ordinal"
    noun = "ratings"
    is_profiled = has_thresholds = True

    @classmethod
    def of(cls, classes: Classes) -> Self:
        return cls(**{field.name: getattr(classes, field.name) for field in fields(classes)})

    @property
    def contrasts(self) -> int:
        return 1

    def likelihood(
        self, y: Floats, w: Floats, offset: Floats | None, totals: Floats | None = None
    ) -> Likelihood:
        return ProportionalOdds(y.astype(np.int64), w, len(self))

    def check_offset(self, *, is_exposure: bool) -> None:
        raise InputError("A rating takes no offset or exposure.", hint="Make it a predictor.")

    def check_link(self, link: Link) -> None:
        if not isinstance(link, Cumulative) or link.thresholds.shape != (len(self) - 1,):
            raise ValueError("the model does not match its target")

    @property
    def shown(self) -> Presentation:
        shown = _RatingPresentation(**vars(super().shown))
        return replace(
            shown,
            label=self.kind,
            description=f"The ratings are {' < '.join(self.labels)}.",
            reading_guide="The odds are of a higher rating, against any one rating or less.",
            settings={**shown.settings, "family": self.kind},
        )


@dataclass(frozen=True, kw_only=True)
class _RatingPresentation(ClassPresentation):
    def output_columns(self, outputs: Any) -> dict[str, Any]:
        return {}

    def effect_name(self, link: Link, output: int) -> str:
        return "log odds of higher"

    def sum_name(self, target: str, link: Link | None, label: str | None = None) -> str:
        return super().sum_name(target, link, label) if link is None else f"score of {target}"


@dataclass(frozen=True, eq=False)
class Cumulative(Link):
    """The link from one score to each rating's probability, by rising ``thresholds``."""

    kind = "cumulative"

    thresholds: Floats

    def __post_init__(self) -> None:
        if not np.isfinite(self.thresholds).all() or (np.diff(self.thresholds) < 0).any():
            raise ValueError("the thresholds are not in order")

    def predict(self, eta: Floats) -> Floats:
        """Each difference of two expits, as a product, which keeps a small one's digits."""
        edges = _edges(self.thresholds)
        widths = -np.expm1(-np.diff(edges))
        return np.asarray(expit(edges[1:] - eta) * expit(eta - edges[:-1]) * widths)

    def jacobian(self, eta: Floats) -> Floats:
        below = expit(_edges(self.thresholds) - eta)
        return -np.diff(below * (1 - below))[..., None]

    def interval(self, eta: Floats, se: Floats, margin: Floats) -> dict[str, Floats]:
        raise AbsentError("A rating has no interval; its probabilities say how sure the model is.")

    def ratios(self, estimates: Floats, tests: dict[str, Floats]) -> dict[str, Floats]:
        return Logit().ratios(estimates, tests)


def _edges(thresholds: Floats) -> Floats:
    return np.concatenate([[-np.inf], thresholds, [np.inf]])


class Tails(NamedTuple):
    """The loss at some thresholds, and each row's chances of ratings above its own, and below."""

    loss: float
    above: Floats
    below: Floats


class ProportionalOdds(Likelihood):
    """The likelihood at the best thresholds for each η, among the ratings that are ``present``.

    A row's loss is −log(1 − above) − log(1 − below) − log(1 − exp(−gap)), for the gap between its
    two thresholds. Its state is the first two's curvatures. Weights count as if their mean were 1.
    """

    def __init__(self, y: Ints, w: Floats, classes: int) -> None:
        self.present, self.y = np.unique(y, return_inverse=True)
        if len(self.present) < 2:
            raise InputError("A training set has only one rating.", hint="Use fewer folds.")
        self.total, self.divisor, self.classes, self.Q = len(y), w.sum(), classes, np.ones((1, 1))
        self.w = w / self.divisor
        self.shares = np.bincount(self.y, self.w)
        self.thresholds = self._null = np.asarray(logit(self.shares.cumsum()[:-1]))
        self._centre = 0.0

    @property
    def least_dispersion(self) -> float:
        return 1 / self.total

    def null(self) -> Floats:
        return np.zeros(1)

    def at(self, eta: Floats) -> LossAt:
        centre = float(self.w @ eta)
        thresholds = self.thresholds + (centre - self._centre)
        here = self.tails(thresholds, eta)
        for _ in range(_MOST_STEPS):
            state = np.array([here.above * (1 - here.above), here.below * (1 - here.below)]).T
            gradient = self._gradient(thresholds, here)
            step = -np.linalg.solve(self.hessian(thresholds, state), gradient)
            if (promised := -gradient @ step) < _CONVERGED:
                break
            step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
            bar = here.loss + _TRUSTED * (promised < _TRUSTED)
            while (here := self.tails(thresholds + step, eta)).loss > bar:
                step /= 2
            thresholds = thresholds + step
        self.thresholds, self._centre = thresholds, centre
        return LossAt(here.loss, self.w * (here.above - here.below), state)

    def tails(self, thresholds: Floats, eta: Floats) -> Tails:
        if not ((gaps := np.diff(thresholds)) > 0).all():
            return Tails(np.inf, eta, eta)
        edges = _edges(thresholds)
        logits = np.array([eta - edges[self.y + 1], edges[self.y] - eta])
        odds = np.exp(-np.abs(logits))
        loss = (np.log1p(odds) + np.maximum(logits, 0)).sum(axis=0) @ self.w
        loss -= self.shares[1:-1] @ np.log(-np.expm1(-gaps))
        return Tails(float(loss), *(np.where(logits > 0, 1, odds) / (1 + odds)))

    def _by_threshold(self, of_upper: Floats, of_lower: Floats) -> Floats:
        """Each threshold's weighted sum, over the rows just below it and those just above."""
        upper, lower = (np.bincount(self.y, self.w * x) for x in (of_upper, of_lower))
        return np.asarray(upper[:-1] + lower[1:])

    def _gradient(self, thresholds: Floats, at: Tails) -> Floats:
        apart = self.shares[1:-1] * gap_slopes(thresholds)
        return self._by_threshold(-at.above, at.below) + np.diff(apart, prepend=0, append=0)

    def hessian(self, thresholds: Floats, state: Floats) -> Floats:
        """The loss's second derivatives in the thresholds."""
        slopes, differences = gap_slopes(thresholds), np.diff(np.eye(len(thresholds)), axis=0)
        of_gaps = differences.T * (self.shares[1:-1] * slopes * (1 + slopes)) @ differences
        return np.asarray(np.diag(self._by_threshold(*state.T) + 1e-14) + of_gaps)

    def curvature(self, state: Floats, rows: slice) -> Floats:
        return np.asarray(self.w[rows] * state[rows].sum(axis=1))

    def coupling(self, state: Floats) -> Floats:
        """The pull of the thresholds' spacing. Their common shift is left to the intercept."""
        H = self.hessian(self.thresholds, state)
        variances, axes = np.linalg.eigh(np.linalg.inv(H) - 1 / H.sum())
        root = np.pad(axes * np.sqrt(np.maximum(variances, 0)), ((1, 1), (0, 0)))
        pulls = state[:, :1] * root[self.y + 1] + state[:, 1:] * root[self.y]
        return np.asarray(self.w[:, None] * pulls)

    def deviance(self, mean_loss: Floats) -> Floats:
        return 2 * self.total * mean_loss

    def log_likelihood(self, deviance: Floats) -> Floats:
        return -deviance / 2

    def outputs(self, theta: Floats, *, symmetric: bool) -> tuple[Link, Floats]:
        return self._link(self._null), theta

    def relinked(self, link: Link, eta: Floats) -> Link:
        self.at(eta)
        return self._link(self.thresholds)

    def _link(self, thresholds: Floats) -> Cumulative:
        """The link of all ratings. One that these rows lack gets a small chance."""
        unseen = unseen_probability(int(self.total), self.classes)
        ends = self._null[[0, -1]] - logit([unseen, 1 - unseen])
        wider = np.r_[thresholds[0] - abs(ends[0]), thresholds, thresholds[-1] + abs(ends[1])]
        position = self.present.searchsorted(np.arange(self.classes - 1), side="right")
        repeats = np.arange(len(position)) - position.searchsorted(position)
        return Cumulative(np.sort(wider[position] + 4 * unseen * repeats))


def gap_slopes(thresholds: Floats) -> Floats:
    """How fast a row's log-likelihood grows with the gap between its thresholds."""
    return 1 / np.expm1(np.minimum(np.diff(thresholds), 700))
