"""Racing: a dear method is stopped once a few inner folds show it behind a finished one.

Each outer training set holds its own race, on its own inner folds, so its test rows have no say in
which methods it chooses among. The race on all rows pools the same folds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ucurve.assess.intervals import Mean
from ucurve.assess.splits.schemes import Split
from ucurve.assess.tuning.crossval import CrossValidation, race_rows
from ucurve.numerics.arrays import Floats


@dataclass(frozen=True)
class Leader:
    """The best finished method on some rows: its error there, and its losses by inner split."""

    label: str
    error: float
    by_row: Mapping[Split, Floats]


@dataclass(frozen=True)
class Race:
    """The outer splits whose race a method ``survived``, and why it was stopped on all rows."""

    survived: frozenset[int]
    reason: str | None = None


def race(folds: CrossValidation, overall: Leader, leaders: Sequence[Leader]) -> Race:
    """Stop a method that is a standard error behind after one inner fold, or behind after half."""
    study = folds.study
    orders = [_in_rounds(i, outer.inner) for i, outer in enumerate(study.plan.nested)]
    running, reason = set(range(len(orders))), None
    for is_first in (True, False):
        seen = [order[: 1 if is_first else (len(order) + 1) // 2] for order in orders]
        wanted = [s for i, splits in enumerate(seen) if i in running or not reason for s in splits]
        folds.run(set(wanted))
        errors = 1 if is_first else 0
        running = {i for i in running if not _lag(folds, leaders[i], seen[i], errors)}
        if not reason and (lag := _lag(folds, overall, wanted, errors)):
            reason = (
                f"After {len(seen[0])} of {len(orders[0])} inner folds, its error was {lag} above "
                f"that of {overall.label}."
            )
    return Race(frozenset(running), reason)


def _in_rounds(i: int, inner: Sequence[Split]) -> list[Split]:
    """Inner splits in round-robin order: folds i and j reach the fit without both in one round."""
    rounds = [(i + k + (k >= i)) % (len(inner) + 1) for k in range(len(inner))]
    return [inner[k] for k in np.argsort(rounds).tolist()]


def _lag(folds: CrossValidation, leader: Leader, splits: Sequence[Split], errors: float) -> str:
    """How far a method is behind on these splits, in words, if by over so many standard errors."""
    ours = np.concatenate([folds.by_row[split] for split in splits])
    theirs = np.concatenate([leader.by_row[split] for split in splits])
    if not np.isfinite(theirs).all():
        return ""
    if not np.isfinite(ours).all():
        return "infinitely far"
    index = np.concatenate([race_rows(split) for split in splits])
    w, groups = folds.study.sample.w[index], folds.study.plan.groups
    lag = Mean.of(ours - theirs, w, index if groups is None else groups[index])
    if not lag.value > errors * lag.se:
        return ""
    share = lag.value / abs(np.average(theirs, weights=w) or np.nan)
    return f"{share:,.{0 if share >= 0.1 else 1}%}" if share >= 0.0005 else "a little"
