"""Paths under an absolute-value penalty, from the moments or, if p > n, from screened columns."""

from typing import NamedTuple

import numpy as np

from ucurve.engines.coded_descent import descend_any
from ucurve.engines.descent import TOLERANCE, descend
from ucurve.engines.penalty import LEAST_SHARE, with_warm_starts
from ucurve.engines.training import TrainingSet
from ucurve.errors import Note
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.ridged import ridged_df

LASSO_UNSETTLED = Note(
    "not-converged",
    "The solver did not converge at some values of λ, so the fits there are approximate. "
    "Nearly collinear columns and a tiny λ are the usual cause.",
)

# So many penalties are solved on one working set, and then checked by one matrix product.
_BATCH = 12
_SINGLE = float(np.finfo(np.float32).eps)


def least_penalty_for_none(training: TrainingSet, factors: Floats) -> float:
    """The least l1 that keeps every penalised coefficient at zero."""
    free = training.live[factors[training.live] == 0]
    beta = training.refit([free])[0][:, 0] if len(free) else np.zeros(training.width)
    if training.regression.category is None:
        pull = training.gram_row(training.width)[:-1]
        pull = pull - sum(beta[j] * training.gram_row(j)[:-1] for j in free)
    else:
        (y, w), Z = training.outcomes(), training.coded
        pull = ((w * (y - Z @ np.append(0, beta))) @ Z)[1:]
    return float((np.abs(pull) / np.where(factors > 0, factors, np.inf)).max(initial=0))


def sparse_path(
    training: TrainingSet, factors: Floats, penalties: Floats, l1_ratio: float
) -> tuple[Floats, bool]:
    """Minimise ‖y − Zβ‖²/2n + λ Σ f (a|β| + (1 − a)β²/2) for each of some falling λ.

    Returns the coefficients, with a column a penalty, and whether all of them converged.
    """
    top = least_penalty_for_none(training, factors) / l1_ratio * 1.001
    # Many fits of so many columns are exact, and at λ = 0 nothing would choose the shortest.
    least = LEAST_SHARE * top if len(training.live) >= training.n else 0
    steps, wanted = with_warm_starts(np.clip(penalties, least, top), top)
    solver = _from_columns if training.regression.is_wide else _from_equations
    beta, failures = solver(training, factors, steps * l1_ratio, steps * (1 - l1_ratio))
    return beta[wanted].T, not failures


def elastic_net_df(training: TrainingSet, beta: Floats, factors: Floats, l2: Floats) -> Floats:
    """The trace of (G + Λ)⁻¹G on the active columns, for each l2 (Zou and Hastie, 2005)."""
    df: Floats = np.count_nonzero(beta, axis=0).astype(np.float64)
    for k, penalty in enumerate(l2):
        active = np.flatnonzero(beta[:, k])
        if (diagonal := penalty * factors[active]).any():
            G = training.equations(active)[0]
            first = len(G) - len(active)
            df[k] = ridged_df(G, np.pad(diagonal, (first, 0)))[first:].sum()
    return df


def _from_equations(
    training: TrainingSet, factors: Floats, l1: Floats, l2: Floats
) -> tuple[Floats, int]:
    live, beta = training.live, np.zeros((len(l1), training.width))
    G, c = training.equations(live)
    first, out = len(c) - len(live), np.empty((len(l1), len(c)))
    failures = descend_any(G, c, np.pad(factors[live], (first, 0)), l1, l2, np.zeros(len(c)), out)
    beta[:, live] = out[:, first:]
    return beta, failures


def _from_columns(
    training: TrainingSet, factors: Floats, l1: Floats, l2: Floats
) -> tuple[Floats, int]:
    """Solve on the few columns likeliest to matter, and check the KKT conditions on the rest."""
    Z, y = training.root()[:, :-1], training.root()[:, -1]
    rough, out = Z.astype(np.float32), np.zeros((len(l1), training.width))
    beta, gradient = np.zeros(training.width), training.gram_row(training.width)[:-1]
    working, held = factors == 0, _WorkingSet(np.empty(0, np.int64), Z.T[:0], np.empty((0, 0)))
    done, failures, right = 0, 0, _BATCH
    while done < len(l1):
        # Work past the first wrong solution is wasted, so try fewer if few were right last time.
        batch = slice(done, done + min(2 * right + 1, _BATCH))
        working |= beta != 0
        pull = np.where(working, -1, np.abs(gradient) / np.where(working, 1, factors))
        newcomers = min(200 + int(np.count_nonzero(beta)) // 3, len(pull))
        working[np.argpartition(pull, -newcomers)[-newcomers:]] = True
        columns, part, G = held = _working_set(Z, working, held)

        betas = np.empty((len(l1[batch]), len(columns)))
        failed = descend(G, part @ y, factors[columns], l1[batch], l2[batch], beta[columns], betas)
        # Single precision clears nearly all of the other columns, and double decides the rest.
        residuals, limits = y - betas @ part, l1[batch, None] * factors
        gradients = residuals.astype(np.float32) @ rough
        error = _SINGLE * len(y) * np.linalg.norm(residuals, axis=1, keepdims=True)
        is_near, right = (np.abs(gradients) > limits - error) & ~working, 0
        slack = TOLERANCE * (1 + np.abs(betas).sum(axis=1))
        for k, near in enumerate(map(np.flatnonzero, is_near)):
            if (np.abs(residuals[k] @ Z[:, near]) > limits[k, near] + slack[k]).any():
                break
            right += 1
        out[done : done + right, columns] = betas[:right]
        done += right
        # Go on from the first wrong solution, whose gradient points at what it lacks.
        last = min(right, len(betas) - 1)
        beta[columns], gradient = betas[last], gradients[last]
        if right:
            failures += failed
            working = factors == 0
    return out, failures


class _WorkingSet(NamedTuple):
    """Some ``columns`` of Z, their values with a row for each, and their cross-products."""

    columns: Ints
    values: Floats
    gram: Floats


def _working_set(Z: Floats, wanted: Flags, last: _WorkingSet) -> _WorkingSet:
    """The wanted columns. Most were in the ``last`` set, and are not read or multiplied again."""
    stay, is_new = np.flatnonzero(wanted[last.columns]), wanted.copy()
    is_new[last.columns] = False
    columns, k = np.append(last.columns[stay], np.flatnonzero(is_new)), len(stay)
    values = np.concatenate([last.values[stay], Z.T[is_new]])
    gram = np.empty((len(columns), len(columns)))
    gram[:k, :k] = last.gram.take(stay, 0).take(stay, 1)
    gram[k:, :k], gram[k:, k:] = values[k:] @ values[:k].T, values[k:] @ values[k:].T
    gram[:k, k:] = gram[k:, :k].T
    return _WorkingSet(columns, values, gram)
