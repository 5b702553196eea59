"""Paths under an absolute-value penalty, from the moments or, if p > n, from screened columns."""

from dataclasses import dataclass

import numpy as np

from ucurve.methods.linear.descent import TOLERANCE, descend
from ucurve.methods.linear.training import Training
from ucurve.numerics.arrays import Floats

# So many penalties are solved on one working set, and then checked by one matrix product.
_BATCH = 5


@dataclass(frozen=True)
class SparsePath:
    """Standardised coefficients with a column a penalty, and whether all of them converged."""

    beta: Floats
    converged: bool


def correlations(training: Training) -> Floats:
    """Zᵀy. The largest in size is the least penalty that keeps every coefficient at zero."""
    if training.regression.is_wide:
        return np.asarray(training.root()[:, -1] @ training.root()[:, :-1])
    return training.gram()[-1, :-1].copy()


def sparse_path(training: Training, l1: Floats) -> SparsePath:
    """Minimise ‖y − Zβ‖²/2n + l1·‖β‖₁ for each of some falling penalties."""
    top = float(np.abs(correlations(training)).max(initial=0))
    steps, wanted = _with_warm_starts(np.minimum(l1, top), top)
    factors, l2 = np.ones(training.width), np.zeros(len(steps))
    solver = _from_columns if training.regression.is_wide else _from_moments
    beta, failures = solver(training, factors, steps, l2)
    return SparsePath(beta[wanted].T, converged=not failures)


def _with_warm_starts(l1: Floats, top: float) -> tuple[Floats, np.ndarray]:
    """Add penalties wherever the path would leap. Returns all, and the places of those asked for.

    Zero is approached from above too, so that it gives the least-squares fit of least ‖β‖₁.
    """
    steps, wanted, last = [], [], top
    for penalty in l1:
        while (last := last * (0.8 if last > 1e-3 * top else 0.2)) > max(penalty, 1e-8 * top):
            steps.append(last)
        wanted.append(len(steps))
        steps.append(last := penalty)
    return np.array(steps), np.array(wanted)


def _from_moments(
    training: Training, factors: Floats, l1: Floats, l2: Floats
) -> tuple[Floats, int]:
    gram, out = training.gram(), np.empty((len(l1), training.width))
    start = np.zeros(training.width)
    return out, descend(gram[:-1, :-1].copy(), gram[-1, :-1].copy(), factors, l1, l2, start, out)


def _from_columns(
    training: Training, factors: Floats, l1: Floats, l2: Floats
) -> tuple[Floats, int]:
    """Solve on the few columns likeliest to matter, and check the KKT conditions on the rest."""
    Z, y = training.root()[:, :-1], training.root()[:, -1]
    out = np.zeros((len(l1), training.width))
    beta, gradient = np.zeros(training.width), correlations(training)
    working = factors == 0
    done = failures = 0
    while done < len(l1):
        batch = slice(done, done + _BATCH)
        working |= beta != 0
        pull = np.where(working, -1, np.abs(gradient) / np.where(working, 1, factors))
        newcomers = min(50 + int(np.count_nonzero(beta)) // 2, len(pull))
        working[np.argpartition(pull, -newcomers)[-newcomers:]] = True
        columns = np.flatnonzero(working)

        part = Z[:, columns]
        found = np.empty((len(l1[batch]), len(columns)))
        failed = descend(
            part.T @ part, y @ part, factors[columns], l1[batch], l2[batch], beta[columns], found
        )
        gradients = (y - found @ part.T) @ Z
        slack = TOLERANCE * (1 + np.abs(found).sum(axis=1, keepdims=True))
        wrong = ((np.abs(gradients) > l1[batch, None] * factors + slack) & ~working).any(axis=1)
        right = int(wrong.argmax()) if wrong.any() else len(found)
        out[done : done + right, columns] = found[:right]
        done += right
        # Go on from the first wrong solution, whose gradient points at what it lacks.
        last = min(right, len(found) - 1)
        beta[columns], gradient = found[last], gradients[last]
        if right:
            failures += failed
            working = factors == 0
    return out, failures
