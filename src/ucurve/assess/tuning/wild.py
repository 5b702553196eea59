"""A wild cell in a predictor, which can decide the knob from the one fold that holds it out."""

import numpy as np

from ucurve.assess.tuning.crossval import CrossValidation
from ucurve.errors import InputError

# A cell is wild if it is this many ranges beyond all the training rows of its fold.
_RANGES = 3


def check_not_decisive(folds: CrossValidation, position: int, baseline: float) -> None:
    """Refuse a knob that gives up most of what the predictors offer, to suit one wild cell."""
    splits, sample = folds.study.plan.splits, folds.study.sample
    if len(splits) < 2 or sample.stream is not None or folds.study.plan.times is not None:
        return
    losses = np.nan_to_num([folds.losses[split] for split in splits], nan=np.inf, posinf=np.inf)
    usual = np.median(losses, axis=0) if len(splits) > 2 else losses.min(axis=0)
    best = int(usual.argmin())
    if not 0 < (baseline - usual[best]) / 2 < usual[position] - usual[best]:
        return
    split = splits[int(losses[:, best].argmax())]
    if not folds.losses[split][best] <= 10 * abs(baseline):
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
