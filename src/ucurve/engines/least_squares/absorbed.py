"""Ridge regression on a design that is mostly one category."""

import numpy as np

from ucurve.engines.absorbed.ridge import AbsorbedRidge
from ucurve.engines.path import Shortcut
from ucurve.engines.training import TrainingSet
from ucurve.numerics.arrays import Floats, Ints


class LeastSquaresRidge(AbsorbedRidge):
    """Absorbed ridge for the standardised y, with penalties on the mean square's scale."""

    def __init__(self, training: TrainingSet, factors: Floats) -> None:
        super().__init__(training, factors)
        self.y, w = training.outcomes()
        self.normal = self.equations(w)
        self.sums = self.normal.sums(self.normal.w * self.y)

    def solve(self, penalties: Floats) -> tuple[Floats, Floats]:
        """The slopes, with a column a penalty, and their degrees of freedom."""
        fits = [(at.solve(*self.sums), at.df() - 1) for at in map(self.normal.at, penalties)]
        thetas, df = map(np.array, zip(*fits, strict=True))
        return self.standardised(thetas)[:, 1:].T, df

    def leave_one_out(self, penalties: Floats) -> Shortcut:
        training, regression = self.training, self.training.regression
        fits = [(at, at.solve(*self.sums)) for at in map(self.normal.at, penalties)]

        def predict(index: Ints) -> Floats:
            rows = np.searchsorted(training.rows.index, index)
            residuals = np.array([self.y[rows] - self.fitted(theta, rows) for _, theta in fits])
            free = 1 - np.array([at.leverages(rows) for at, _ in fits])
            free[free < 1e-7] = np.nan  # At leverage 1 the formula is 0/0.
            predicted = regression.y[index] - training.y_sd * residuals / free
            return regression.sample.with_offset(predicted.T, index)

        return predict
