"""What a fitted model says against the response that it was given."""

import numpy as np

from ucurve.data.sample import Sample
from ucurve.errors import Note
from ucurve.models.base import FittedModel
from ucurve.models.linear import LinearModel
from ucurve.models.terms import SumOfTerms
from ucurve.numerics.arrays import Floats

GUIDANCE = ("overdispersion", "negative-prediction")
_MOST_ROWS = 10_000
_ENOUGH_CLUSTERS = 30


def guidance(model: FittedModel, sample: Sample, df: float) -> list[Note]:
    """From its predictions for the training rows, or for some that are evenly spread."""
    response = sample.response
    # Means of targets stay in their range, and a dispersion that was estimated is allowed for.
    in_range = not isinstance(model, SumOfTerms) and not response.has_unit_dispersion
    is_robust = isinstance(model, LinearModel) and getattr(model.inference, "is_robust", False)
    if in_range or is_robust or "dispersion" in model.statistics():
        return []
    index = np.arange(0, len(sample.y), -(-len(sample.y) // _MOST_ROWS))

    def predict() -> Floats:
        return model.predict(sample.X[index], sample.design, sample.offset_of(index))

    w = sample.w[index] * sample.mean_weight
    return response.doubts_of_fit(sample.y[index], w, predict, df * len(index) / len(sample))


def unclustered(model: FittedModel, is_grouped: bool) -> list[Note]:
    inference = model.inference if isinstance(model, LinearModel) else None
    if not is_grouped or inference is None or inference.clusters >= _ENOUGH_CLUSTERS:
        return []
    if inference.clusters:
        message = (
            f"There are only {inference.clusters} groups. Clustered standard errors need about "
            f"{_ENOUGH_CLUSTERS} or more, and with fewer they can be far too small."
        )
        return [Note("few-clusters", message)]
    message = (
        "The rows come in groups, but the standard errors and stars take them as independent, so "
        'they are probably too confident. uc.Linear(se="cluster") allows for '
        "the groups."
    )
    return [Note("unclustered", message)]
