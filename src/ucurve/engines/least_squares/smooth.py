"""Smoothing by REML on a training set's moments, and then a solve for each multiplier."""

import numpy as np

from ucurve.engines.least_squares.ridge import posterior_bands
from ucurve.engines.linear_path import LinearPath
from ucurve.engines.penalty import Blocks
from ucurve.engines.reml import Reml
from ucurve.engines.training import TrainingSet
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.ridged import Ridged, ridged, ridged_df


class Smoothness:
    """The ``columns`` that REML keeps of a training set's, their equations, and their penalties."""

    def __init__(self, training: TrainingSet, blocks: Blocks, columns: Ints, free: int) -> None:
        self.training, self.columns = training, columns
        self.G, self.c = training.equations(columns)
        self._first = len(self.c) - len(columns)
        penalties = blocks.penalties(columns, training.sd)
        contrasts = blocks.discount(training.n - training.intercept - free, penalties)
        problem = Reml(self.G, self.c, penalties.after(self._first), contrasts)
        log_penalties, self.converged = problem.minimise()
        self.penalty = penalties.diagonal(log_penalties)
        self.constraints = blocks.constraints and blocks.constraints.on(columns, training.sd)
        if self.constraints is not None:  # They need a triangular factor.
            self.G, self.c, self._first = training.gram_of(columns), self.c[self._first :], 0
        elif not (kept := penalties.remaining(log_penalties)).all():
            self.columns, self.penalty = columns[kept], self.penalty[kept]
            self.G, self.c = training.equations(self.columns)

    def solve(self, multiplier: float) -> Floats:
        beta = (factor := ridged(self.G, self._at(multiplier))).solve(self.c)[self._first :]
        if self.constraints is None:
            return beta
        assert isinstance(factor, Ridged)
        return self.constraints.nearest(beta, factor.R)

    def df(self, multiplier: float) -> Floats:
        """Each column's degrees of freedom."""
        return ridged_df(self.G, self._at(multiplier))[self._first :]

    def complete(self, path: LinearPath, position: int) -> LinearModel:
        """The model with Wahba's (1983) covariance σ²A⁻¹/n, which allows for smoothing's bias."""
        training, multiplier = self.training, path.knobs[position]
        df, inverse = np.zeros(training.width), np.zeros((training.width, len(self.c)))
        df[self.columns] = self.df(multiplier)
        inverse[self.columns] = ridged(self.G, self._at(multiplier)).inverse_root[self._first :]
        bands = posterior_bands(training, inverse, df.sum() + training.intercept, path, position)
        return path.plain_model(position).with_each(bands=[bands], column_df=[df])

    def _at(self, multiplier: float) -> Floats:
        penalty = np.where(self.penalty > 0, np.maximum(self.penalty * multiplier, 1e-11), 0)
        return np.pad(penalty, (self._first, 0))
