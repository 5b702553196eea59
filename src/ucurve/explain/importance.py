"""Importance: how much the held-out loss rises when a predictor's values are shuffled."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ucurve.assess.records import Fit
from ucurve.assess.splits.plan import Plan, Scheme, make_plan
from ucurve.assess.splits.schemes import Split
from ucurve.assess.tuning.crossval import Study
from ucurve.data.sample import Sample
from ucurve.errors import InputError
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import parallel_map

_ROWS, _MOST_SPLITS = 2_000, 5


def importance(
    fit: Fit, sample: Sample, plan: Plan, loss: Loss, models: Sequence[FittedModel]
) -> dict[str, float]:
    """Each predictor's importance, largest first, from the models of a few folds.

    Unless the outer folds' ``models`` were kept, they are fitted again, at the model's knob.
    Without folds it is from the training rows.
    """
    kept = dict(zip((split.train for split in plan.nested or plan.splits), models, strict=False))
    if plan.validation.scheme == "loo":
        plan = make_plan(sample, Scheme(groups=plan.groups), nest=False)
    groups: dict[str, list[int]] = defaultdict(list)
    for j, feature in enumerate(sample.features):
        groups[feature.columns[0] if len(feature.columns) == 1 else feature.name].append(j)
    used = fit.model.features(fit.design)
    shuffled = {name: features for name, features in groups.items() if used.intersection(features)}

    def score(model: FittedModel, rows: Ints) -> tuple[Floats, Ints]:
        rng = np.random.default_rng(0)
        index = rng.permutation(rows)[:_ROWS]
        donors = sample.X[rng.choice(len(sample.y), len(index))]
        predict, y = model.counterfactual(sample.X[index], sample.design), sample.y[index]
        predictions = (
            sample.with_offset(predict({j: donors[:, j] for j in moved}), index)
            for moved in [[], *shuffled.values()]
        )
        totals = [sample.w[index] @ loss.of(y, predicted[:, None]) for predicted in predictions]
        return np.concatenate(totals), index

    def refitted(split: Split) -> tuple[Floats, Ints]:
        if split.train in kept:
            return score(kept[split.train], split.test.index)
        path = prepared.fit(split.train, np.array([fit.point["knob"]]))
        return score(path.plain_model(0), split.test.index)

    scores = []
    # A stream's refit may take a pass, and one row in so many hardly moves the model.
    if plan.splits and not sample.stream:
        space = Study.of(sample, replace(plan, nested=()), loss, "min").space
        splits = plan.splits[: int(np.clip(_ROWS // len(plan.splits[0].test), 1, _MOST_SPLITS))]
        with suppress(InputError):  # A knob that was set later may be too large for a fold.
            prepared = fit.method.for_resamples().prepare(space)
            scores = list(parallel_map(refitted, splits))
    totals, indices = zip(*(scores or [score(fit.model, plan.everything.at_hand)]), strict=True)
    index = np.concatenate(indices)
    base, *losses = np.sum(totals, axis=0) / sample.w[index].sum()
    rises = dict.fromkeys(groups, 0.0)
    rises |= {name: float(mean - base) for name, mean in zip(shuffled, losses, strict=True)}
    return dict(sorted(rises.items(), key=lambda item: -item[1]))
