"""Notes on levels and classes that are too rare for the folds."""

from functools import partial

import numpy as np

from ucurve.assess.plan import Plan
from ucurve.data.sample import Sample
from ucurve.errors import Note, gathered, listing
from ucurve.numerics.arrays import Floats


def rarities(sample: Sample, plan: Plan) -> list[Note]:
    name, rare = sample.recipe.target, {}
    if sample.stream:  # Its sketch shows the classes' shares, but not what a fold lacks.
        return sample.response.doubts_of_folds(sample.y, sample.w, name, list, folds=0)
    for j, feature in enumerate(sample.features):
        if feature.levels and (lacking := _lacking(sample.X[:, j], plan)):
            rare[feature.name] = listing([feature.levels[k] for k in lacking], most=3)
    message = (
        "Some training sets lack a level of {}. Held-out rows with such a level are still scored, "
        "and get the average effect."
    )
    notes = gathered("rare-level", message, rare)
    lacks, folds = partial(_lacking, sample.y, plan), plan.validation.folds
    return notes + sample.response.doubts_of_folds(sample.y, sample.w, name, lacks, folds)


def _lacking(positions: Floats, plan: Plan) -> list[int]:
    """The values that some test set has and its training set has not."""
    codes = positions.astype(np.int64)
    totals = np.bincount(codes)
    lacking = (totals == 1) & plan.leaves_rows_out
    for split in plan.splits:
        train, test = (
            np.bincount(codes[rows.mask], minlength=len(totals))
            for rows in (split.train, split.test)
        )
        lacking |= (train == 0) & (test > 0)
    return list(np.flatnonzero(lacking).tolist())
