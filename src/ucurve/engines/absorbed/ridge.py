"""Ridge on a design that is mostly one category, in time and memory linear in its levels."""

import numpy as np

from ucurve.engines.absorbed.equations import Equations
from ucurve.engines.penalty import Penalty
from ucurve.engines.regression import Regression
from ucurve.engines.training import TrainingSet
from ucurve.numerics.arrays import Floats, Ints

# The reference level is a level like the rest, but this penalty holds its coefficient at zero.
_HELD = 1e100


def absorbs(regression: Regression, penalty: Penalty) -> bool:
    """Whether ridge can eliminate the levels: one linear predictor, and all columns penalised."""
    plain = penalty.raw is None and bool(penalty.factors.all())
    return plain and regression.category is not None and regression.sample.response.contrasts == 1


class AbsorbedRidge:
    """A training set as [1, its other columns standardised], and codes for the levels that it has.

    θ holds the coefficients of those columns, and then those of the levels' own dummies,
    with the reference level's last.
    """

    def __init__(self, training: TrainingSet, factors: Floats) -> None:
        category, index = training.regression.category, training.rows.index
        assert category is not None
        self.training, live = training, np.isin(np.arange(training.width), training.live)
        self.others = category.others[live[category.others]]
        self.dummies = category.dummies[present := live[category.dummies]]
        reference = present.sum()
        renumbered = np.append(np.where(present, present.cumsum() - 1, reference), reference)
        self.codes = renumbered[category.codes[index]]
        self.Z = training.standardise(category.X[index], category.others)[:, live[category.others]]
        on_dummies = factors[self.dummies] * training.sd[self.dummies] ** 2
        self.factors = np.concatenate([[0], factors[self.others], on_dummies, [_HELD]])

    def equations(self, w: Floats) -> Equations:
        return Equations(self.Z, self.codes, w, self.factors)

    def fitted(self, theta: Floats, rows: Ints | slice = slice(None)) -> Floats:
        dense, levels = np.split(theta, [1 + len(self.others)])
        return np.asarray(dense[0] + self.Z[rows] @ dense[1:] + levels[self.codes[rows]])

    def standardised(self, thetas: Floats) -> Floats:
        """The coefficients of [1, Z], the whole design standardised, for the θ in each row."""
        training = self.training
        dense, levels = np.split(thetas[:, :-1], [1 + len(self.others)], axis=1)
        shares = (training.mean + training.regression.origin)[self.dummies]
        beta = np.zeros((len(thetas), 1 + training.width))
        beta[:, 0] = dense[:, 0] + levels @ shares
        beta[:, 1 + self.others] = dense[:, 1:]
        beta[:, 1 + self.dummies] = levels * training.sd[self.dummies]
        return beta
