"""Predictions for rows that a model did not see, and what is kept of them."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.sample import Sample
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints
from ucurve.responses.evidence import Classified


@dataclass(frozen=True)
class HeldOut:
    """A prediction for each of some rows of the sample. With repeats, a row comes up again.

    Of a stream they are the rows at hand, and each fold's ``models`` can predict the rest. A
    comparison's page keeps its models too, which spares fitting them again for its importance.
    """

    index: Ints
    predicted: Floats
    models: tuple[FittedModel, ...] = ()

    def once(self) -> "HeldOut":
        """Each row's first prediction."""
        index, first = np.unique(self.index, return_index=True)
        return HeldOut(index, self.predicted[first])

    def evidence(self, sample: Sample) -> Classified | None:
        if (classes := sample.design.classes) is None:
            return None
        rows = self if np.bincount(self.index).max() == 1 else self.once()
        return Classified.of(sample.y[rows.index], sample.w[rows.index], rows.predicted, classes)
