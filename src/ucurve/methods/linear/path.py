"""Fitted linear models: a path of them, and one alone."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ucurve.data.design import INTERCEPT, Design
from ucurve.data.rows import Rows
from ucurve.methods.base import Path, Predictor
from ucurve.methods.linear.training import Training
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.numerics.losses import SQUARED, Loss


@dataclass(frozen=True, eq=False)
class LinearPredictor(Predictor):
    """level + (x − origin) · slopes, which keeps the digits that an intercept would cancel.

    ``dropped`` lists the columns that least squares could not tell from the others.
    """

    kind = "linear"

    level: float
    origin: Floats
    slopes: Floats
    dropped: Ints

    def predict(self, X: Floats, design: Design) -> Floats:
        predicted = np.empty(len(X))
        for index in chunks(np.arange(len(X))):
            predicted[index] = self.level + (design.matrix(X[index]) - self.origin) @ self.slopes
        return predicted

    def check(self, design: Design) -> None:
        width = len(design.names)
        if not self.origin.shape == self.slopes.shape == (width,):
            raise ValueError("the coefficients do not match the design")
        if not np.isfinite([self.level, *self.origin, *self.slopes]).all():
            raise ValueError("a coefficient is not finite")
        if self.dropped.ndim != 1 or not np.isin(self.dropped, range(width)).all():
            raise ValueError("a dropped column is not in the design")

    def tables(self, design: Design) -> dict[str, pl.DataFrame]:
        estimates = np.append(self.level - self.origin @ self.slopes, self.slopes)
        estimates[self.dropped + 1] = np.nan
        table = pl.DataFrame({"term": [INTERCEPT, *design.names], "estimate": estimates})
        return {"coefficients": table.fill_nan(None).slice(not design.intercept)}


class LinearPath(Path):
    """Linear models from standardised coefficients ``beta``, with a column a knob."""

    def __init__(self, training: Training, knobs: Floats, beta: Floats, df: Floats) -> None:
        super().__init__(training.regression.sample, training.rows, knobs, df + training.intercept)
        self.regression = training.regression
        self.level, self.slopes = training.restore(beta)
        self.dropped = np.empty(0, dtype=np.int64)
        # The coefficients' size as the penalties see it: on unit columns, in y's units.
        self.l1: Floats = np.abs(beta).sum(axis=0) * training.y_sd
        self.l2: Floats = np.linalg.norm(beta, axis=0) * training.y_sd

    def predict(self, index: Ints) -> Floats:
        return self.level + self.regression.shifted(index) @ self.slopes

    def predict_at(self, index: Ints, place: int) -> Floats:
        slopes = self.slopes[:, place].copy()
        parts = [self.regression.shifted(chunk) @ slopes for chunk in chunks(index, 512)]
        return np.asarray(self.level[place] + np.concatenate(parts))

    def predictor(self, place: int) -> Predictor:
        origin = self.regression.origin[:-1]
        return LinearPredictor(
            float(self.level[place]), origin, self.slopes[:, place].copy(), self.dropped
        )

    def coefficients(self) -> Floats:
        intercepts = self.level - self.regression.origin[:-1] @ self.slopes
        return np.column_stack([intercepts, self.slopes.T])

    def mean_loss(self, rows: Rows, loss: Loss) -> Floats:
        if loss != SQUARED or len(rows) <= len(self.slopes):
            return super().mean_loss(rows, loss)
        # Squared error is a quadratic form in the rows' moments.
        moments = self.regression.moments(rows)
        v = np.vstack([-self.slopes, np.ones(len(self.knobs))])
        bias = moments.mean @ v - (self.level - self.regression.origin[-1])
        error = np.einsum("jk,jk->k", v, moments.scatter @ v) / moments.weight + bias**2
        size = np.abs(moments.scatter.diagonal()) @ v**2 / moments.weight
        # A nearly exact fit cancels the form's digits away.
        return error if (error > 1e-5 * size).all() else super().mean_loss(rows, loss)
