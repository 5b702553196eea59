"""Predictions for rows that a model did not see, and what is kept of them."""

from dataclasses import dataclass

import numpy as np

from ucurve.assess.classified import Classified
from ucurve.data.sample import Sample
from ucurve.methods.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Evidence:
    """For classes, how they were ``classified``. For numbers, the sorted sizes of √w·residual."""

    classified: Classified | None = None
    residuals: Floats | None = None

    def __post_init__(self) -> None:
        if self.residuals is not None and (
            self.residuals.ndim != 1 or (np.diff(self.residuals) < 0).any()
        ):
            raise ValueError("the residuals are not in order")


@dataclass(frozen=True)
class HeldOut:
    """A prediction for each of some rows of the sample. With repeats, a row comes up again.

    Of a stream they are the rows at hand, and each fold's ``models`` can predict the rest.
    """

    index: Ints
    predicted: Floats
    models: tuple[FittedModel, ...] = ()

    def once(self) -> "HeldOut":
        """Each row's first prediction."""
        index, first = np.unique(self.index, return_index=True)
        return HeldOut(index, self.predicted[first])

    def evidence(self, sample: Sample) -> Evidence:
        rows = self if np.bincount(self.index).max() == 1 else self.once()
        y, w = sample.y[rows.index], sample.w[rows.index]
        if sample.classes is not None:
            return Evidence(classified=Classified.of(y, w, rows.predicted, sample.classes))
        return Evidence(
            residuals=np.sort(np.abs(y - rows.predicted) * np.sqrt(w * sample.mean_weight))
        )
