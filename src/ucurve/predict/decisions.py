"""Changes to predictions after the fit: another decision, or other units."""

from dataclasses import replace

import numpy as np

from ucurve.assess.records import Fit
from ucurve.data.encoding.classes import with_choices
from ucurve.errors import InputError, check_between
from ucurve.options import DecisionOptions
from ucurve.summaries.smearing import Smearing


def with_decision(fit: Fit, options: DecisionOptions) -> Fit:
    """The model, deciding by a threshold or by other costs."""
    threshold, costs = options.get("threshold"), options.get("costs")
    if threshold is None and costs is None:
        return fit
    if (classes := fit.design.classes) is None:
        raise InputError(
            f"A threshold or costs choose among classes, and {fit.recipe.target!r} is a number."
        )
    if threshold is not None and costs is not None:
        raise InputError("Give a threshold or costs, not both: costs imply their own threshold.")
    if threshold is None:
        classes = replace(classes, costs=with_choices(classes, None, costs).costs)
    elif len(classes) > 2:
        raise InputError(
            f"A threshold chooses between two classes, and this model has {len(classes)}.",
            hint="Give costs instead.",
        )
    else:
        classes = replace(classes, threshold=check_between("The threshold", threshold, 0, 1))
    return replace(fit, design=replace(fit.design, response=classes))


def smearing_of(fit: Fit) -> Smearing | None:
    """The way back to the target's own units, or None if the predictions are in them."""
    target = fit.recipe.left_side
    if fit.smearing or target is None or target.op == "column" or target.is_call("cbind"):
        return fit.smearing
    if not fit.design.response.is_least_squares or Smearing.of(target, np.zeros(1)) is None:
        raise InputError(
            f"Predictions of {fit.recipe.target} can't be taken back to the original units.",
            hint="That is possible for log, log2, log10, log1p and sqrt, with the gaussian family.",
        )
    raise InputError(
        "This model's file lacks the residuals that the original units need.", hint="Fit it again."
    )
