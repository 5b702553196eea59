"""Smoothing by REML on a training set's moments, and then a solve for each multiplier."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from ucurve.engines.least_squares.ridge import posterior_bands
from ucurve.engines.linear_path import LinearPath
from ucurve.engines.penalty import Blocks
from ucurve.engines.reml import Reml, Ridged
from ucurve.engines.training import TrainingSet
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats, Ints


class Smoothness:
    """A training set's usable columns, their cross-products, and REML's penalty on each."""

    def __init__(self, training: TrainingSet, blocks: Blocks, columns: Ints, free: int) -> None:
        self.training, self.columns = training, columns
        self.G, self.c = training.gram_of(columns), training.gram_row(training.width)[columns]
        penalties = blocks.penalties(columns, training.sd)
        contrasts = blocks.discount(training.n - training.intercept - free, penalties)
        log_penalties, self.converged = Reml(self.G, self.c, penalties, contrasts).minimise()
        self.penalty = penalties.diagonal(log_penalties)
        self.constraints = blocks.constraints and blocks.constraints.on(columns, training.sd)

    def solve(self, multiplier: float) -> Floats:
        beta = (ridged := self.at(multiplier)[0]).solve(self.c)
        return beta if self.constraints is None else self.constraints.nearest(beta, ridged.R)

    def at(self, multiplier: float) -> tuple[Ridged, Floats]:
        penalty = np.where(self.penalty > 0, np.maximum(self.penalty * multiplier, 1e-11), 0)
        return Ridged(self.G, penalty), penalty

    def df(self, multiplier: float) -> Floats:
        """Each column's degrees of freedom: the diagonal of A⁻¹G."""
        ridged, penalty = self.at(multiplier)
        return 1 - penalty * ridged.inverse_diagonal()

    def complete(self, path: LinearPath, position: int) -> LinearModel:
        """The model with Wahba's (1983) covariance σ²A⁻¹/n, which allows for smoothing's bias."""
        training = self.training
        df, inverse = np.zeros(training.width), np.zeros((training.width, len(self.columns)))
        df[self.columns] = self.df(path.knobs[position])
        inverse[self.columns] = dtrtri(self.at(path.knobs[position])[0].R)[0]
        bands = posterior_bands(training, inverse, df.sum() + training.intercept, path, position)
        return path.plain_model(position).with_each(bands=[bands], column_df=[df])
