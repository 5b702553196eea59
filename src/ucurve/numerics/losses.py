"""Losses: what a prediction costs, row by row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ucurve.errors import InputError, check_choice
from ucurve.numerics.arrays import Floats

LossFunction: TypeAlias = Callable[[Floats, Floats], ArrayLike]


@dataclass(frozen=True)
class Loss:
    """A named function of the targets and of predictions with a row each and a column a knob.

    Whatever else a prediction has (a probability for each class) goes on further axes.
    """

    name: str
    of: Callable[[Floats, Floats], Floats]


def _squared(y: Floats, predicted: Floats) -> Floats:
    error = predicted - y[:, None]
    return np.square(error, out=error)


def _absolute(y: Floats, predicted: Floats) -> Floats:
    error = predicted - y[:, None]
    return np.abs(error, out=error)


SQUARED = Loss("squared", _squared)
LOSSES = {loss.name: loss for loss in (SQUARED, Loss("absolute", _absolute))}


def resolve_loss(loss: str | LossFunction | None) -> Loss:
    """The loss of this name, or the caller's own ``loss(y, predicted)``."""
    if loss is None:
        return SQUARED
    if callable(loss):
        return Loss("custom", partial(_checked, loss))
    check_choice("loss", loss, LOSSES)
    return LOSSES[loss]


class LossError(InputError):
    """The caller's loss misbehaved, which is no fault of the method being scored."""


def _checked(function: LossFunction, y: Floats, predicted: Floats) -> Floats:
    """Call the function on two vectors of one length, however many knobs there are."""
    losses = np.asarray(
        function(np.repeat(y, predicted.shape[1]), predicted.flatten()), dtype=np.float64
    )
    if losses.shape != (predicted.size,):
        raise LossError(
            f"The loss returned shape {losses.shape} for {predicted.size} predictions.",
            hint="Return one loss for each, as in lambda y, predicted: abs(y - predicted).",
        )
    return losses.reshape(predicted.shape)
