"""A path of fitted linear models."""

from typing import Any

import numpy as np

from ucurve.data.rows import Rows
from ucurve.methods.base import Path
from ucurve.methods.linear.predictor import LinearPredictor
from ucurve.methods.linear.regression import Regression
from ucurve.methods.linear.training import Training
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.numerics.losses import SQUARED, Loss


def single_model(
    regression: Regression, mean: Floats, level: Any, slopes: Floats
) -> LinearPredictor:
    own = regression.design is not regression.sample.design
    return LinearPredictor(
        level=float(level),
        origin=regression.origin[:-1],
        slopes=slopes.copy(),
        centre=mean[:-1],
        terms=regression.design.terms if own else None,
    )


class LinearPath(Path):
    """Linear models from standardised coefficients ``beta``, with a column a knob."""

    def __init__(self, training: Training, knobs: Floats, beta: Floats, df: Floats) -> None:
        super().__init__(training.regression.sample, training.rows, knobs, df + training.intercept)
        self.regression = training.regression
        self.level, self.slopes = training.restore(beta)
        self.beta, self.mean = beta, training.mean

    def predict(self, index: Ints) -> Floats:
        return self.level + self.regression.shifted(index) @ self.slopes

    def predict_at(self, index: Ints, position: int) -> Floats:
        slopes = self.slopes[:, position].copy()
        parts = [self.regression.shifted(chunk) @ slopes for chunk in chunks(index, 512)]
        return np.asarray(self.level[position] + np.concatenate(parts))

    def model(self, position: int) -> LinearPredictor:
        return self.plain_model(position)

    def plain_model(self, position: int) -> LinearPredictor:
        return single_model(
            self.regression, self.mean, self.level[position], self.slopes[:, position]
        )

    def coefficients(self) -> Floats | None:
        if self.regression.design is not self.sample.design:
            return None
        intercepts = self.level - self.regression.origin[:-1] @ self.slopes
        return np.column_stack([intercepts, self.slopes.T])

    def mean_loss(self, rows: Rows, loss: Loss) -> Floats:
        streamed = self.regression.stream is not None
        if loss != SQUARED or (len(rows) <= len(self.slopes) and not streamed):
            return super().mean_loss(rows, loss)
        # Squared error is a quadratic form in the rows' moments.
        moments = self.regression.moments(rows)
        v = np.vstack([-self.slopes, np.ones(len(self.knobs))])
        level = self.level - self.regression.origin[-1]
        bias = moments.mean @ v - level
        error = np.einsum("jk,jk->k", v, moments.scatter @ v) / moments.weight + bias**2
        size = np.abs(moments.scatter.diagonal()) @ v**2 / moments.weight
        if (error > 1e-5 * size).all():  # A nearly exact fit cancels the form's digits away.
            return np.asarray(error)
        if not streamed:
            return super().mean_loss(rows, loss)
        residuals = self.regression.root(rows) @ np.vstack([-level, v])
        return np.asarray(np.square(residuals).sum(axis=0) / moments.weight)
