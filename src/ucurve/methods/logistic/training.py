"""One training set of a logistic model, and its fit by maximum likelihood."""

from dataclasses import dataclass

import numpy as np

from ucurve.methods.linear.training import Training
from ucurve.methods.logistic.likelihood import Likelihood, Solution, contrasts, newton
from ucurve.numerics.arrays import Flags, Floats, Ints

# Where classes are separated, the logit along each unit direction gets a prior of this precision.
_WEAK_PRIOR = 0.1


@dataclass(frozen=True)
class Estimate:
    """θ on all of Z's columns, and what is known of it.

    ``axes`` takes the whitened parameters of the ``solution`` to θ. If the classes are separated,
    the likelihood is ``flat`` along some of their directions, and θ comes from a weak prior.
    """

    theta: Floats
    rank: int
    kept: Ints
    axes: Floats
    solution: Solution
    likelihood: Likelihood
    flat: Floats

    @property
    def runaway(self) -> Flags:
        """The columns of Z that have no finite estimate."""
        return np.asarray(
            np.linalg.norm(self.axes @ self.flat, axis=1) > 1e-4 * np.linalg.norm(self.axes, axis=1)
        )


class ClassTraining:
    """Standardised rows after a column of ones, and the classes that are ``present`` in them."""

    def __init__(self, training: Training) -> None:
        self.training = training
        sample, index = training.regression.sample, training.rows.index
        self.present, y = np.unique(sample.y[index].astype(np.int64), return_inverse=True)
        w = sample.w[index] / sample.w[index].sum()
        Q = contrasts(len(self.present)) if len(self.present) > 1 else np.zeros((1, 0))
        self.likelihood = Likelihood(training.standardised(), y, w, Q)
        self.shares = np.bincount(y, w)

    def null(self, Q: Floats | None = None) -> Floats:
        """θ of the model with an intercept alone."""
        Q, logits = self.likelihood.Q if Q is None else Q, np.log(self.shares)
        theta = np.zeros((Q.shape[1], self.training.width + 1))
        if self.training.intercept:
            theta[:, 0] = (logits - logits[0]) @ Q
        return theta

    def with_ones(self, columns: Ints) -> Ints:
        """The columns of Z for these columns of the design, and for any intercept."""
        return np.append(0, columns + 1) if self.training.intercept else columns + 1

    def maximise(self, columns: Ints, start: Floats | None = None) -> Estimate:
        """Maximum likelihood on some columns of the design, less any that are redundant."""
        training, first = self.training, int(self.training.intercept)
        factor = training.least_squares(columns, by_rows=False)
        used, rank = self.with_ones(factor.kept), len(factor.kept) + first
        # On orthonormal columns, Newton's method is well conditioned and a prior is the same
        # however the model is coded.
        root, inverse = np.eye(rank), np.eye(rank)
        root[first:, first:] = factor.R
        inverse[first:, first:] = factor.solve(np.eye(rank - first))
        axes = np.zeros((training.width + 1, rank))
        axes[used] = inverse
        likelihood = self.likelihood.on((inverse.T @ self.likelihood.Z.T[used]).T)
        null = self.null()[:, used]
        flat = np.empty((rank, 0))
        if not null.size:
            solution = Solution(likelihood.at(null), np.empty((0, 0)), null, True)
            return Estimate(self.null(), rank, factor.kept, axes, solution, likelihood, flat)
        warm = None if start is None else start[:, used] @ root.T
        solution = newton(
            likelihood, null if warm is None else warm, 0, 1e-10, until_separated=True
        )
        if likelihood.separates(solution.point):
            flat = np.eye(rank)
        # Near a maximum the steps vanish. Toward infinity they stay long as the loss stops falling.
        elif np.abs(likelihood.Z @ solution.step.T).max() > 0.05:
            solution = newton(likelihood, solution.point.theta, 0, 1e-13)
            if np.abs(likelihood.Z @ solution.step.T).max() > 0.01:
                flat = _flat_directions(likelihood, solution)
        penalty = np.append(np.zeros(first), np.full(rank - first, _WEAK_PRIOR / training.n))
        if flat.size:
            solution = newton(likelihood, null if warm is None else warm, penalty)
        else:
            solution = newton(
                likelihood, solution.point.theta + solution.step, hessian=solution.hessian
            )
        theta = (solution.point.theta + solution.step) @ axes.T
        return Estimate(theta, rank, factor.kept, axes, solution, likelihood, flat)


def _flat_directions(likelihood: Likelihood, solution: Solution) -> Floats:
    """Where the likelihood has no curvature left, with a column for each class's part in each."""
    curvatures, directions = np.linalg.eigh(likelihood.hessian(solution.point))
    flat = directions[:, curvatures < max(1e-9, min(curvatures[0] * 2, 1e-7))]
    return np.hstack(np.split(flat, likelihood.Q.shape[1]))
