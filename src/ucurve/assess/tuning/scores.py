"""Held-out losses at every knob, and how they pool."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from ucurve.engines.path import Path
from ucurve.numerics.arrays import Floats, Ints, norm, ratio
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import parallel_map


@dataclass(frozen=True)
class Score:
    """The losses of some folds: their weight, weighted mean, and √Σ w (loss − mean)², by knob."""

    folds: int
    weight: float
    mean: Floats
    spread: Floats

    @classmethod
    def of(cls, losses: Floats, weights: Floats) -> Self:
        """The score of folds with these mean losses (a row a fold) and weights."""
        mean = weights @ losses / weights.sum()
        with np.errstate(invalid="ignore", over="ignore"):
            deviations = losses - mean
            deviations *= np.sqrt(weights)[:, None]
        return cls(len(losses), weights.sum(), mean, norm(deviations, axis=0))

    @classmethod
    def pool(cls, parts: Sequence[Self]) -> Self:
        means, weights = np.array([p.mean for p in parts]), np.array([p.weight for p in parts])
        between = cls.of(means, weights)
        spread = norm(np.array([score.spread for score in (between, *parts)]), axis=0)
        return cls(sum(part.folds for part in parts), between.weight, between.mean, spread)

    @property
    def se(self) -> Floats:
        """√(v / (K − 1)), with v the weighted variance of the K folds' means, as in cv.glmnet."""
        return self.spread * np.sqrt(ratio(1 / self.weight, self.folds - 1))


def score_by_unit(
    predict: Callable[[Ints], Floats], index: Ints, path: Path, loss: Loss, groups: Ints | None
) -> Score:
    """Score predictions with each row as a fold, or each group, a few thousand rows at a time."""
    starts = np.arange(len(index) + 1)
    if groups is not None:
        index = index[np.argsort(groups[index], kind="stable")]
        starts = np.flatnonzero(np.diff(groups[index], prepend=-1, append=-1))

    def score(units: tuple[int, int]) -> Score:
        bounds = starts[units[0] : units[1] + 1]
        rows = index[bounds[0] : bounds[-1]]
        losses, w = loss.of(path.sample.y[rows], predict(rows)), path.sample.w[rows]
        if groups is not None:
            totals = np.add.reduceat(losses * w[:, None], bounds[:-1] - bounds[0])
            w = np.add.reduceat(w, bounds[:-1] - bounds[0])
            losses = totals / w[:, None]
        return Score.of(losses, w)

    cuts = np.searchsorted(starts, np.append(np.arange(0, len(index), path.chunk), len(index)))
    return Score.pool(list(parallel_map(score, pairwise(np.unique(cuts).tolist()))))


def curve_columns(rounds: Sequence[Score]) -> dict[str, Floats]:
    """``cv`` and ``se``, and the ``spread`` of cv over repeats.

    Repeats reuse the same rows, so they do not shrink the standard error.
    """
    columns = {
        "cv": Score.pool(rounds).mean,
        "se": norm(np.array([score.se for score in rounds]), axis=0) / np.sqrt(len(rounds)),
    }
    if len(rounds) > 1:
        with np.errstate(invalid="ignore"):
            means = np.array([score.mean for score in rounds])
            columns["spread"] = norm(means - means.mean(axis=0), axis=0) / np.sqrt(len(rounds) - 1)
    return columns
