"""Paths under an absolute-value penalty, from the moments or, if p > n, from screened columns."""

import numpy as np

from ucurve.methods.base import GRID_SIZE
from ucurve.methods.linear.descent import TOLERANCE, descend
from ucurve.methods.linear.training import Training
from ucurve.numerics.arrays import Floats

# So many penalties are solved on one working set, and then checked by one matrix product.
_BATCH = 10


def lasso_grid(top: float, l1_ratio: float, wide: bool) -> Floats:
    """From the least λ that selects nothing, down by 10⁴, or by 100 if p ≥ n."""
    top = max(top, 1e-10) * (1 + 1e-9)  # Rounding must not let a term in.
    return np.geomspace(top / max(l1_ratio, 1e-3), top / (100 if wide else 1e4), GRID_SIZE)


def least_penalty_for_none(training: Training, factors: Floats) -> float:
    """The least l1 that keeps every penalised coefficient at zero."""
    pull = training.gram_row(training.width)[:-1]
    if len(free := training.live[factors[training.live] == 0]):
        beta = training.refit([free])[0][:, 0]
        pull = pull - sum(beta[j] * training.gram_row(j)[:-1] for j in free)
    return float((np.abs(pull) / np.where(factors > 0, factors, np.inf)).max(initial=0))


def sparse_path(
    training: Training, factors: Floats, penalties: Floats, l1_ratio: float
) -> tuple[Floats, bool]:
    """Minimise ‖y − Zβ‖²/2n + λ Σ f (a|β| + (1 − a)β²/2) for each of some falling λ.

    Returns the coefficients, with a column a penalty, and whether all of them converged.
    """
    top = least_penalty_for_none(training, factors) / l1_ratio * 1.001
    steps, wanted = with_warm_starts(np.minimum(penalties, top), top)
    solver = _from_columns if training.regression.is_wide else _from_moments
    beta, failures = solver(training, factors, steps * l1_ratio, steps * (1 - l1_ratio))
    return beta[wanted].T, not failures


def with_warm_starts(l1: Floats, top: float) -> tuple[Floats, np.ndarray]:
    """Add penalties wherever the path would leap. Returns all, and where those asked for are.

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
    beta, gradient = np.zeros(training.width), training.gram_row(training.width)[:-1]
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
