"""The likelihood of classes, and the link from logits to their probabilities.

Of two classes, the contrasts are Q = (0, 1)ᵀ. Of more, Q's orthonormal columns sum to zero, so that
no class is special; or it is the identity, for a penalty on each class's own coefficients.
"""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit, log_softmax, softmax

from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.kernel import kernel
from ucurve.responses.exponentials import logistic
from ucurve.responses.likelihood import Likelihood, LossAt
from ucurve.responses.links import Link, Logit


def unseen_probability(rows: int, classes: int) -> float:
    """The probability of a class that training lacks: its part of one more row, shared by all."""
    return 1 / (classes * (rows + 1))


@dataclass(frozen=True, eq=False)
class Softmax(Link):
    """The link of classes. The ``modelled`` ones have a logit each, and any other's is 0.

    Classes that were ``absent`` from the training rows get the probability ``unseen``.
    """

    kind = "softmax"

    classes: int
    modelled: Ints
    absent: tuple[int, ...] = ()
    unseen: float = 0.0

    @property
    def outputs(self) -> tuple[int, ...]:
        return tuple(self.modelled.tolist())

    def predict(self, eta: Floats) -> Floats:
        P = np.zeros((*eta.shape[:-1], self.classes))
        if self.classes == 2 and not self.absent:
            c = self.modelled[0]
            P[..., c], P[..., 1 - c] = expit(eta[..., 0]), expit(-eta[..., 0])
            return P
        P[..., self.modelled], P[..., list(self.absent)] = eta, -np.inf
        P = softmax(P, axis=-1) if P.size else P
        if self.absent:
            P *= 1 - self.unseen * len(self.absent)
            P[..., list(self.absent)] = self.unseen
        return P

    def jacobian(self, eta: Floats) -> Floats:
        P = self.predict(eta)
        return P[:, :, None] * (np.eye(self.classes)[:, self.modelled] - P[:, None, self.modelled])

    def interval(self, eta: Floats, se: Floats, margin: Floats) -> dict[str, Floats]:
        return Logit().interval(eta, se, margin)

    def ratios(self, estimates: Floats, tests: dict[str, Floats]) -> dict[str, Floats]:
        return Logit().ratios(estimates, tests)


class Multinomial(Likelihood):
    """The likelihood of the classes that are ``present``. Weights count as if their mean were 1.

    Of two classes, the ``positive`` one gets the logit, and any offset. The ``totals`` are the
    training set's rows, its Σw·offset, and each class's weight.
    """

    def __init__(
        self, y: Floats, w: Floats, offset: Floats | None, totals: Floats, positive: int | None
    ) -> None:
        self.total, self.classes, self.divisor = totals[0], len(totals) - 2, totals[2:].sum()
        self.present = np.flatnonzero(totals[2:])
        self.y, self.w = self.present.searchsorted(y.astype(np.int64)), w / self.divisor
        self.Q = _contrasts(len(self.present))
        self.reference = int(len(self.present) == self.classes == 2 and positive == 0)
        self.direction = -1 if self.reference else 1
        self.offset = offset if offset is None or not self.reference else -offset
        self._logits = np.log(totals[2:][self.present])
        self._typical_offset = self.direction * totals[1] / self.divisor

    @property
    def contrasts(self) -> int:
        return len(self.present) - 1

    @property
    def least_dispersion(self) -> float:
        return 1 / self.total

    def null(self) -> Floats:
        return np.asarray((self._logits - self._logits[0]) @ self.Q - self._typical_offset)

    def at(self, eta: Floats) -> LossAt:
        if eta.ndim == 2:
            slope = np.empty_like(eta)
            return LossAt(_softmax(self.y, self.w, eta, slope), slope, eta)
        by_row = self._binary(eta)
        return LossAt(float(np.dot(self.w, by_row[0])), by_row[1] * self._signed_w, by_row[1:].T)

    def at_each(self, eta: Floats) -> tuple[Floats, Floats]:
        if eta.shape[1] > 1:
            is_true, logs = self.y == np.arange(eta.shape[1])[:, None], log_softmax(eta, axis=1)
            return -(logs * is_true).sum(axis=1) @ self.w, (np.exp(logs) - is_true) * self.w
        losses, wrong, _ = self._binary(eta)
        return np.dot(losses[:, 0], self.w), np.multiply(wrong, self._signed_w, out=eta)

    def _binary(self, eta: Floats) -> Floats:
        """Of two classes: each row's loss, and the chances of the wrong class and of the right."""
        if self.offset is not None:
            eta += self.offset
        eta *= self._signs
        by_row = np.empty((3, eta.size))
        logistic(eta.reshape(-1), *by_row)
        return by_row.reshape(3, *eta.shape)

    @cached_property
    def _signs(self) -> Floats:
        return np.where(self.y, -1.0, 1.0)

    @cached_property
    def _signed_w(self) -> Floats:
        return np.asarray(self._signs * self.w)

    def curvature(self, state: Floats, rows: slice) -> Floats:
        """w·Qᵀ(diag p − ppᵀ)Q."""
        P, w = state[rows], self.w[rows]
        if len(self.Q) == 2:
            return np.asarray(w * P[:, 0] * P[:, 1])
        H, (classes, contrasts) = _covariances(P, w), self.Q.shape
        if contrasts == classes:  # Each class has its own linear predictor.
            return H
        half = (H.reshape(-1, classes) @ self.Q).reshape(-1, classes, contrasts)
        return (half.swapaxes(1, 2).reshape(-1, classes) @ self.Q).reshape(-1, contrasts, contrasts)

    def working(self, eta: Floats) -> tuple[Floats, Floats]:
        """The slopes and the information's diagonal. η has a row for each of 3 or more classes."""
        if len(eta) == 1:
            return super().working(eta)
        P = softmax(eta, axis=0)
        return self.w * (P - (self.y == np.arange(len(P))[:, None])), self.w * P * (1 - P)

    def deviance(self, mean_loss: Floats) -> Floats:
        return 2 * self.total * mean_loss

    def log_likelihood(self, deviance: Floats) -> Floats:
        return -deviance / 2

    def is_separated(self, loss: float, state: Floats) -> bool:
        """Whether every row's own class is the likely one. An offset could do that alone."""
        if loss >= 0.7 or self.offset is not None:
            return False
        right = state[:, 1] if len(self.Q) == 2 else state[np.arange(len(self.y)), self.y]
        return bool(right.min() > 0.5 + 1e-6)

    def separating(self, columns: Floats) -> Flags:
        alone = np.zeros(columns.shape[1], dtype=np.bool_)
        for is_class in (self.y == c for c in range(len(self.present))):
            inside, outside = columns[is_class], columns[~is_class]
            alone |= inside.min(axis=0) >= outside.max(axis=0)
            alone |= inside.max(axis=0) <= outside.min(axis=0)
        return alone

    def uncontrasted(self) -> tuple[Likelihood, Floats]:
        if len(self.Q) <= 2:
            return super().uncontrasted()
        other = copy(self)
        other.Q = np.eye(len(self.Q))
        return other, self.Q - self.Q[0]

    def outputs(self, theta: Floats, *, symmetric: bool) -> tuple[Link, Floats]:
        Q, modelled = self.Q, np.arange(len(self.Q))
        if symmetric and len(Q) > 2:
            logits = Q @ theta
            logits[:, :, 0] -= logits[:, :, 0].mean(axis=1, keepdims=True)
        else:
            modelled = modelled[modelled != self.reference]
            logits = (Q - Q[self.reference])[modelled] @ theta
        absent = tuple(sorted(set(range(self.classes)) - set(self.present.tolist())))
        unseen = unseen_probability(int(self.total), self.classes) if absent else 0.0
        return Softmax(self.classes, self.present[modelled], absent, unseen), logits


def _contrasts(classes: int) -> Floats:
    if classes <= 2:
        return np.eye(classes)[:, 1:]
    return np.asarray(helmert(classes).T, dtype=float)


@kernel
def _softmax(y: Ints, w: Floats, P: Floats, residuals: Floats) -> float:
    """Turn logits into probabilities, and write w·(p − indicator). Returns the loss."""
    loss = 0.0
    for i in range(len(P)):
        top, total = P[i, 0], 0.0
        for c in range(P.shape[1]):
            top = max(top, P[i, c])
        true_logit = P[i, y[i]] - top
        for c in range(P.shape[1]):
            P[i, c] = np.exp(P[i, c] - top)
            total += P[i, c]
        for c in range(P.shape[1]):
            P[i, c] /= total
            residuals[i, c] = w[i] * (P[i, c] - (c == y[i]))
        loss += w[i] * (np.log(total) - true_logit)
    return loss


@kernel
def _covariances(P: Floats, w: Floats) -> Floats:
    """Each row's w·(diag p − ppᵀ). The diagonal is a sum, since 1 − p would lose its digits."""
    H = np.empty((len(P), P.shape[1], P.shape[1]))
    for i in range(len(P)):
        for a in range(P.shape[1]):
            others = 0.0
            for b in range(P.shape[1]):
                H[i, a, b] = -w[i] * P[i, a] * P[i, b]
                others += P[i, b] * (a != b)
            H[i, a, a] = w[i] * P[i, a] * others
    return H
