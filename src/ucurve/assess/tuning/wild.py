"""A wild cell in a predictor, which can decide the knob from the one fold that holds it out."""

import numpy as np

from ucurve.assess.tuning.crossval import CrossValidation
from ucurve.errors import InputError

# A cell is wild if it is this many ranges beyond all the training rows of its fold.
_RANGES = 2
# It decides if its fold has so many times the loss of no predictors, and that costs the other folds
# this share of what the predictors gain.
_EXPLODED, _GIVEN_UP = 3, 0.1


def check_not_decisive(folds: CrossValidation, position: int, baseline: float) -> None:
    """Refuse a knob that gives up much of what the predictors offer, to suit one wild cell."""
    splits, sample = folds.study.plan.splits, folds.study.sample
    if len(splits) < 2 or sample.stream is not None or folds.study.plan.times is not None:
        return
    losses = np.nan_to_num([folds.losses[split] for split in splits], nan=np.inf, posinf=np.inf)
    split = splits[worst := int(losses[:, -1].argmax())]
    usual = np.delete(losses, worst, axis=0).mean(axis=0)
    best = int(usual.argmin())
    # A curve that runs wild beyond its data rightly loses, so only a path from nothing counts.
    starts_empty = losses[:, 0].mean() > 0.9 * baseline
    is_given_up = usual[position] - usual[best] > _GIVEN_UP * (usual[0] - usual[best]) > 0
    if starts_empty and is_given_up and losses[worst, best] > _EXPLODED * losses[worst, 0]:
        seen, rows = sample.X[split.train.index], split.test.index
        low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
        beyond = np.maximum(sample.X[rows] - high, low - sample.X[rows])
        is_number = np.array([not feature.levels for feature in sample.features]) & (high > low)
        for i, j in np.argwhere(is_number & (beyond > _RANGES * (high - low)))[:1]:
            raise InputError(
                f"{sample.features[j].name!r} is {sample.X[rows[i], j]:,g} in row "
                f"{sample.row_numbers[rows[i]] + 1}, and {low[j]:,.3g} to {high[j]:,.3g} in most "
                "others. That one cell would decide how flexible the model is.",
                hint="If it is a slip, correct it, or name it in na_values=. If it is real, take "
                'the column\'s log, or use "pairwise" or "tree".',
            )
