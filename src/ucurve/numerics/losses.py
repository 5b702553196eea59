"""Losses: what a prediction costs, row by row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats, Ints

LossFunction: TypeAlias = Callable[[np.ndarray, Floats], ArrayLike]

LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Loss:
    """A named function of the targets and of predictions with a row each and a column a knob.

    For classes, a target is its class's position, and a third axis holds each class's probability.
    """

    name: str
    of: Callable[[Floats, Floats], Floats]


def decide(probabilities: Floats, costs: Floats | None) -> Ints:
    """The Bayes decision: the class of least expected cost, and of those that tie, the first."""
    expected = -probabilities if costs is None else probabilities @ costs
    tie = 1e-12 * (1 if costs is None else np.abs(costs).max())
    return np.asarray(np.argmax(expected <= expected.min(axis=-1, keepdims=True) + tie, axis=-1))


def _squared(y: Floats, predicted: Floats) -> Floats:
    error = predicted - y[:, None]
    return np.square(error, out=error)


def _absolute(y: Floats, predicted: Floats) -> Floats:
    error = predicted - y[:, None]
    return np.abs(error, out=error)


def _of_truth(y: Floats, probabilities: Floats) -> Floats:
    return probabilities[np.arange(len(y)), :, y.astype(np.int64)]


def _log(y: Floats, probabilities: Floats) -> Floats:
    return -np.log(np.maximum(_of_truth(y, probabilities), LEAST_PROBABILITY))


def _brier(y: Floats, probabilities: Floats) -> Floats:
    """Σ (p − indicator)² over the classes; of two, for one alone, as is usual."""
    truth = _of_truth(y, probabilities)
    if probabilities.shape[2] == 2:
        return np.square(1 - truth)
    return np.asarray(np.einsum("ikc,ikc->ik", probabilities, probabilities) - 2 * truth + 1)


def _misclassification(y: Floats, probabilities: Floats) -> Floats:
    is_wrong = decide(probabilities, None) != y[:, None]
    return np.where(np.isnan(probabilities[..., 0]), np.nan, is_wrong)


def _cost(costs: Floats, y: Floats, probabilities: Floats) -> Floats:
    return costs[y.astype(np.int64)[:, None], decide(probabilities, costs)]


SQUARED, ABSOLUTE = Loss("squared", _squared), Loss("absolute", _absolute)
LOG, BRIER = Loss("log", _log), Loss("brier", _brier)
MISCLASSIFICATION = Loss("misclassification", _misclassification)


def cost_loss(costs: Floats) -> Loss:
    """The cost of the Bayes decision."""
    return Loss("cost", partial(_cost, costs))


def custom_loss(function: LossFunction) -> Loss:
    """The caller's own ``loss(y, predicted)``."""
    return Loss("custom", partial(_checked, function))


class LossError(InputError):
    """The caller's loss misbehaved, which is no fault of the method being scored."""


def _checked(function: LossFunction, y: Floats, predicted: Floats) -> Floats:
    """Call the function with one prediction for each target, however many knobs there are."""
    rows, knobs, *classes = predicted.shape
    targets = np.repeat(y.astype(np.int64) if classes else y, knobs)
    losses = np.asarray(function(targets, predicted.reshape(-1, *classes).copy()), dtype=np.float64)
    if losses.shape != targets.shape:
        raise LossError(
            f"The loss returned shape {losses.shape} for {len(targets)} predictions.",
            hint="Return one loss for each, as in lambda y, predicted: abs(y - predicted).",
        )
    return losses.reshape(rows, knobs)
