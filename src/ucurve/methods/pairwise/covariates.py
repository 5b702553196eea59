"""What a pairwise model has curves in: the features, and the parts of their dates."""

from collections.abc import Collection, Sequence

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.sample import Sample
from ucurve.errors import InputError, suggest
from ucurve.models.covariates import Covariate

# A cycle can be told from the trend only if the dates span so many days.
_LEAST_SPAN = {"hour": 2, "weekday": 14, "day_of_year": 540}


def covariates_of(sample: Sample, without_parts: Collection[int]) -> list[Covariate]:
    """Each feature, in order, and then each part of a date that varies and has no feature."""
    design, names = sample.design, {feature.name for feature in sample.features}
    parts = [
        Covariate(j, part)
        for j, feature in enumerate(sample.features)
        for part, span in _LEAST_SPAN.items()
        if feature.is_date and j not in without_parts and feature.high - feature.low >= span
    ]

    def is_new(part: Covariate) -> bool:
        x = part.values(sample.X[:, part.feature], design)
        return part.describe(design).name not in names and bool(np.nanmin(x) < np.nanmax(x))

    return [*map(Covariate, range(len(sample.features))), *filter(is_new, parts)]


def find_pairs(
    pairs: Sequence[str | Sequence[str]],
    covariates: Sequence[Covariate],
    design: Design,
    order: int,
) -> list[tuple[int, ...]]:
    """The positions of the caller's interactions, and of a formula's up to this order."""
    names = {covariate.describe(design).name: j for j, covariate in enumerate(covariates)}

    def find(name: str) -> int:
        if name not in names:
            raise InputError(f"There is no predictor {name!r} to pair.", hint=suggest(name, names))
        return names[name]

    given = [[find(name) for name in pair] for pair in pairs]
    given += [[factor.feature for factor in term.factors] for term in design.terms]
    usable = (axes for axes in given[::-1] if 2 <= len(set(axes)) == len(axes) <= order)
    return list({frozenset(axes): tuple(axes) for axes in usable}.values())[::-1]
