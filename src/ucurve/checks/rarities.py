"""Notes on levels and classes that are too rare for the folds."""

import numpy as np

from ucurve.assess.splits.plan import Plan
from ucurve.data.sample import Sample
from ucurve.errors import Note, count, gathered, listing
from ucurve.numerics.arrays import Floats


def rarities(sample: Sample, plan: Plan) -> list[Note]:
    classes, rare = sample.design.classes, {}
    notes = [] if classes is None else _rare_classes(classes.labels, sample, plan)
    if sample.stream:  # Its sketch shows the classes' shares, but not what a fold lacks.
        return notes
    for j, feature in enumerate(sample.features):
        if feature.levels and (lacking := _lacking(sample.X[:, j], plan)):
            rare[feature.name] = listing([feature.levels[k] for k in lacking], most=3)
    message = (
        "Some training sets lack a level of {}. Held-out rows with such a level are still scored, "
        "and get the average effect."
    )
    return gathered("rare-level", message, rare) + notes


def _rare_classes(labels: tuple[str, ...], sample: Sample, plan: Plan) -> list[Note]:
    target, notes, codes, w = (sample.recipe.target,), [], sample.y.astype(np.int64), sample.w
    rows, shares = np.bincount(codes), np.bincount(codes, w) / w.sum()
    if shares[rarest := shares.argmin()] < 0.2 / len(labels):
        message = (
            f"The class {labels[rarest]!r} is {shares[rarest]:.1%} of the rows, so accuracy "
            f"will flatter: always predicting {labels[shares.argmax()]!r} is right "
            f"{shares.max():.1%} of the time. Look at its recall and the AUC, or say what a "
            "miss costs with costs=."
        )
        notes.append(Note("imbalance", message, target))
    if sample.stream:
        return notes
    if absent := _lacking(sample.y, plan):
        message = (
            f"Some training sets lack the class {listing([labels[c] for c in absent])}. There "
            "it gets a small fixed probability, and its rows are still scored."
        )
        notes.append(Note("rare-class", message, target))
    elif rows.min() < plan.validation.folds <= 20:
        message = (
            f"The class {labels[rows.argmin()]!r} has {count(int(rows.min()), 'row')}, fewer "
            "than the folds, so what is said of it is largely chance."
        )
        notes.append(Note("rare-class", message, target))
    return notes


def _lacking(positions: Floats, plan: Plan) -> list[int]:
    """The values that some test set has and its training set has not."""
    codes = positions.astype(np.int64)
    totals = np.bincount(codes)
    lacking = (totals == 1) & plan.leaves_rows_out
    for split in plan.splits:
        train = np.bincount(codes[split.train.mask], minlength=len(totals))
        test = np.bincount(codes[split.test.mask], minlength=len(totals))
        lacking |= (train == 0) & (test > 0)
    return list(np.flatnonzero(lacking).tolist())
