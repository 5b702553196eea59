"""The loss that a page's lines are fitted under, and its minimum on some columns."""

from dataclasses import dataclass

import numpy as np

from ucurve.methods.compact.exchange import exchange
from ucurve.numerics.arrays import Floats, Ints
from ucurve.responses.likelihood import Likelihood

# The share of the target that the teacher's prediction replaces.
TEACHER_SHARE = 0.6
# A line needs this share of its squares outside the model, or it would mostly cancel other lines.
NOVELTY = 1e-3
_MOST_HALVINGS, _MOST_STEP = 8, 8.0


@dataclass(frozen=True)
class Solution:
    """Some ``columns`` as rows, the linear predictor that each is in, and their coefficients.

    Arrays over the rows have a row for each linear predictor, and ``information`` a matrix for each
    row. Without a teacher, ``noise`` would be the squared slope, and ``dispersion`` what one
    useless column takes off the loss.
    """

    columns: Floats
    predictors: Ints
    beta: Floats
    eta: Floats
    loss: float
    slope: Floats
    information: Floats
    noise: Floats
    dispersion: float


class TaughtLoss:
    """The deviance from a blend of the target and a teacher's prediction, which has less noise.

    Under a canonical link, that is the target's own deviance less a line whose slope is a share of
    its slope at the teacher's η. The same formula serves any other likelihood.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        teacher: Floats,
        least_dispersion: float,
        *,
        is_quadratic: bool,
    ) -> None:
        self.likelihood, self.teacher, self.is_quadratic = likelihood, teacher, is_quadratic
        self.outputs, self.rows = teacher.shape
        self._tilt, self._least_dispersion = TEACHER_SHARE * self._at(teacher)[1], 0.0
        # Three or more classes go in an order that their names can't change. The first starts at 0.
        self.order, null = np.argsort(teacher.var(axis=1), kind="stable"), likelihood.null()
        predictors = self.order[self.outputs > 1 :]
        beta = null[predictors] - null[self.order[0]] if self.outputs > 1 else null
        self.null = self.at(np.ones((len(beta), self.rows)), predictors, beta)
        # So that an exact fit still has a dispersion.
        self._least_dispersion = max(least_dispersion, 1e-10 * self.null.dispersion)

    def at(self, columns: Floats, predictors: Ints, beta: Floats) -> Solution:
        eta = self._eta(columns, predictors, beta)
        loss, slope, state = self._at(eta)
        information = self.likelihood.information(state, slice(None))
        information = information.reshape(self.rows, self.outputs, self.outputs)
        dispersion = np.vdot(slope, slope) / np.einsum("nkk", information).sum()
        dispersion = max(float(dispersion), self._least_dispersion, 1e-300)
        loss = 2 * (loss - float(np.vdot(self._tilt, eta - self.teacher)))
        slopes = slope - self._tilt, information, slope**2
        return Solution(columns, predictors, beta, eta, loss, *slopes, dispersion)

    def hessian(self, at: Solution, columns: Floats, predictors: Ints) -> Floats:
        """Half the loss's second derivatives in the coefficients of some columns."""
        if self.outputs == 1:
            w = at.information[:, 0, 0]
            if np.ptp(w) == 0:
                return np.asarray(columns @ columns.T * w[0])
            weighted = columns * np.sqrt(w)
            return np.asarray(weighted @ weighted.T)
        H = np.empty((len(columns), len(columns)))
        for k in np.unique(predictors):
            weighted = columns * at.information[:, k].T[predictors]
            H[predictors == k] = columns[predictors == k] @ weighted.T
        return H

    def gradient(self, at: Solution, columns: Floats, predictors: Ints) -> Floats:
        return np.asarray((columns @ at.slope.T)[np.arange(len(columns)), predictors])

    def settle(self, at: Solution, steps: int) -> Solution:
        """Take some steps of Newton's method, from the null model if that is the better start."""
        columns, predictors = at.columns, at.predictors
        if not at.loss <= self.null.loss:
            beta = np.pad(self.null.beta, (0, len(columns) - len(self.null.beta)))
            at, steps = self.at(columns, predictors, beta), steps + 8
        for _ in range(steps):
            gradient = self.gradient(at, columns, predictors)
            step = inverse(self.hessian(at, columns, predictors)) @ gradient
            if step @ gradient < 0.05 * at.dispersion:
                break
            if not self.is_quadratic:  # A rare class's first step would be one over its share.
                step /= max(np.abs(self._eta(columns, predictors, step)).max() / _MOST_STEP, 1)
            trials = (
                self.at(columns, predictors, at.beta - step / 2**k) for k in range(_MOST_HALVINGS)
            )
            at = next((trial for trial in trials if trial.loss < at.loss), at)
        return at

    def _eta(self, columns: Floats, predictors: Ints, beta: Floats) -> Floats:
        return np.asarray(((predictors == np.arange(self.outputs)[:, None]) * beta) @ columns)

    def _at(self, eta: Floats) -> tuple[float, Floats, Floats]:
        loss, slope, state = self.likelihood.at(eta[0].copy() if len(eta) == 1 else eta.T.copy())
        return loss, slope.reshape(self.rows, -1).T, state


class Pool:
    """A solution's columns and some more, under the loss's quadratic model at that solution.

    Each column has a price, and a sign that its coefficient must have, or 0.
    """

    def __init__(
        self,
        loss: TaughtLoss,
        at: Solution,
        more: Floats,
        predictors: Ints,
        prices: Floats,
        signs: Ints,
    ) -> None:
        self.loss, self.size, self.signs = loss, len(at.beta), signs
        self.columns, self.predictors = np.vstack([at.columns, more]), predictors
        H = loss.hessian(at, self.columns, predictors)
        self.null = np.pad(loss.null.beta, (0, len(H) - len(loss.null.beta)))
        # The target is η less the null model's, plus the working residual.
        beta, gradient = (
            at.beta - self.null[: self.size],
            loss.gradient(at, self.columns, predictors),
        )
        self.scales = 1 / np.sqrt(H.diagonal() + 1e-300)
        products = (H[:, : self.size] @ beta - gradient) * self.scales
        # Where the target is noisier than usual, a useless column gains more, so it must pay more.
        noise = np.array(
            [column**2 @ at.noise[k] for column, k in zip(self.columns, predictors, strict=True)]
        )
        noise *= self.scales**2
        self.prices = prices * np.maximum(noise / at.dispersion, 1)
        self.products = np.zeros((len(H) + 1, len(H) + 1))
        self.products[:-1, :-1] = H * self.scales * self.scales[:, None]
        self.products[-1, :-1] = self.products[:-1, -1] = products

    def best(self, most: int) -> tuple[Ints, Solution]:
        """The positions of the intercepts and of at most so many more columns, and their fit."""
        swept, inside = self.products.copy(), np.arange(len(self.prices)) < self.size
        exchange(swept, inside, len(self.loss.null.beta), self.prices, self.signs, most, NOVELTY)
        kept = np.flatnonzero(inside)
        beta = (self.null + swept[-1, :-1] * self.scales)[kept]
        fit = self.loss.at(self.columns[kept], self.predictors[kept], beta)
        return kept, fit if self.loss.is_quadratic else self.loss.settle(fit, 2)


def inverse(H: Floats) -> Floats:
    """The inverse of a Hessian, whose columns may be of any size, and nearly dependent."""
    scales = 1 / np.sqrt(H.diagonal() + 1e-300)
    scales = np.outer(scales, scales)
    return np.asarray(np.linalg.inv(H * scales + 1e-10 * np.eye(len(H))) * scales)
