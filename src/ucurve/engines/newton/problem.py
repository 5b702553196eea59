"""One training set as Newton's method sees it, and its fit by maximum likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dtrtri
from scipy.sparse import csc_array, eye_array, hstack

from ucurve.engines.elimination import Elimination
from ucurve.engines.linear_path import Solutions
from ucurve.engines.newton.solver import CodedObjective, Minimum, Objective, Point, newton
from ucurve.engines.training import TrainingSet
from ucurve.errors import Note
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.arrow import Arrow, CodedColumns
from ucurve.numerics.factor import CholeskyFactor, cholesky
from ucurve.responses.likelihood import Likelihood

NEWTON_UNSETTLED = Note("not-converged", "A fit did not converge, so it is approximate.")

# Where the likelihood has no maximum, η along each unit direction gets a prior of this precision.
_WEAK_PRIOR = 0.1
_NEARLY_FLAT = 1e-7


@dataclass(frozen=True)
class MaximumLikelihood:
    """θ on all of Z's columns, and what is known of it.

    ``axes`` takes the whitened parameters of the ``minimum`` to θ. Under separation the likelihood
    is ``flat`` along some of their directions, and θ comes from a weak prior. Either may be sparse.
    """

    theta: Floats
    rank: int
    kept: Ints
    axes: Any
    minimum: Minimum
    objective: Objective
    flat: Any
    # How far those directions may be off.
    flat_error: float = 1e-4

    @property
    def runaway(self) -> Flags:
        """The columns of Z that have no finite estimate."""
        return self.is_free(self.axes)

    def is_free(self, combinations: Floats) -> Flags:
        """Whether each combination of the whitened parameters has a part that is flat."""
        flat, whole = ((x * x).sum(axis=1) for x in (combinations @ self.flat, combinations))
        return np.asarray(flat > self.flat_error**2 * whole)


class Problem(ABC):
    """A training set and its likelihood. Z is a column of ones and the standardised columns."""

    def __init__(self, training: TrainingSet) -> None:
        self.training = training
        self.likelihood = training.regression.sample.likelihood_of(training.rows)
        self._null = self.likelihood.null()

    @cached_property
    def to_points(self) -> Floats:
        """The matrix that takes θ to the coefficients of [1, X − origin]."""
        identity = np.eye(self.training.width + 1)
        return np.vstack(self.training.in_design_units(identity[1:], identity[0]))

    @abstractmethod
    def total(self, fit: MaximumLikelihood, of: Callable[[Objective], Floats]) -> Floats:
        """A function's sum over the rows, which come in parts, in a fit's own parameters."""

    def null(self) -> Floats:
        """θ of the model with an intercept alone."""
        theta = np.zeros((len(self._null), self.training.width + 1))
        if self.training.intercept:
            theta[:, 0] = self._null
        return theta

    def with_ones(self, columns: Ints) -> Ints:
        """The columns of Z for these columns of the design, and for any intercept."""
        return np.append(0, columns + 1) if self.training.intercept else columns + 1

    def covariance_roots(self, axes: Any, inverse: Floats, *, symmetric: bool) -> list[Floats]:
        """Each linear predictor's covariance root, from that of what ``axes`` takes to θ."""
        parts = np.split(inverse, len(self._null))
        theta = np.stack([axes @ part for part in parts]).transpose(2, 0, 1)
        roots = self.likelihood.outputs(theta, symmetric=symmetric)[1].transpose(1, 2, 0)
        return [self.training.root_in_design_units(root.copy()) for root in roots]

    def whitening(self, columns: Ints) -> tuple[CholeskyFactor, Floats]:
        """Some columns' factor; and the axes that take parameters on orthonormal columns to θ.

        On those, Newton's method is well conditioned, and a prior is the same however the model
        is coded.
        """
        factor = self.training.least_squares(columns, by_rows=False)
        return factor, self._axes(factor)

    def _axes(self, factor: CholeskyFactor) -> Floats:
        first = int(self.training.intercept)
        inverse = np.eye(first + len(factor.kept))
        inverse[first:, first:] = factor.solve(np.eye(len(factor.kept)))
        axes = np.zeros((self.training.width + 1, len(inverse)))
        axes[self.with_ones(factor.kept)] = inverse
        return axes

    def weak_prior(self, rank: int) -> Floats:
        """The penalty on each whitened parameter, for a likelihood that has no maximum."""
        return (np.arange(rank) >= self.training.intercept) * _WEAK_PRIOR / self.training.n

    def unpenalised(self, fit: MaximumLikelihood) -> Solutions:
        df, converged = [fit.rank * len(fit.theta)], fit.minimum.converged
        solutions = solutions_of(self.likelihood, fit.theta[None], df, converged, symmetric=False)
        solutions.kept = fit.kept
        if blamed := self.separating_terms(fit):
            solutions.separated = {0: blamed}
        return solutions

    def separating_terms(self, fit: MaximumLikelihood) -> tuple[str, ...]:
        """The terms to blame if there is no maximum: those that do it alone, or all that help."""
        design, columns = self.training.regression.design, np.flatnonzero(fit.runaway[1:])
        if not len(columns):
            return ()
        # Where only some rows are separated, every flagged column has a part in it.
        if len(columns) == len(fit.kept) and (alone := self.separate_alone(columns)).any():
            columns = columns[alone]
        owner = np.repeat(np.arange(len(design.terms)), [len(span) for span in design.spans])
        return tuple(design.term_names[t] for t in np.unique(owner[columns]))

    @abstractmethod
    def separate_alone(self, columns: Ints) -> Flags: ...


class NewtonProblem(Problem):
    """A problem whose rows are in memory."""

    def __init__(self, training: TrainingSet) -> None:
        super().__init__(training)
        sample = training.regression.sample
        self.is_coded = training.regression.absorbed is not None and len(self._null) == 1
        if sample.offset is not None and training.intercept and self._null.size:
            ones = Objective(np.ones((training.n, 1)), self.likelihood)
            self._null = newton(ones, self._null[:, None]).theta[:, 0]

    @cached_property
    def dense(self) -> Objective:
        """The loss on all of Z's columns, with any large category's dummies spelled out."""
        return Objective(self.training.standardised(), self.likelihood)

    @cached_property
    def objective(self) -> Objective:
        """The loss on all of Z's columns."""
        return CodedObjective(self.training.coded, self.likelihood) if self.is_coded else self.dense

    def on(self, used: Ints) -> Objective:
        """The loss on some of Z's columns."""
        Z = self.training.coded.take(used) if self.is_coded else self.dense.Z[:, used]
        if isinstance(Z, CodedColumns):
            return CodedObjective(Z, self.likelihood)
        return Objective(np.asfortranarray(Z), self.likelihood)

    def total(self, fit: MaximumLikelihood, of: Callable[[Objective], Floats]) -> Floats:
        return of(fit.objective)

    def separate_alone(self, columns: Ints) -> Flags:
        return self.likelihood.separating(self.dense.Z[:, columns + 1])

    def maximise(self, columns: Ints, start: Floats | None = None) -> MaximumLikelihood:
        """Maximum likelihood on some columns of the design, less any that are redundant."""
        start = self.null() if start is None else start
        kept, axes, objective, start = self._whitened(columns, start)
        rank = axes.shape[1]
        flat: Any = np.empty((rank, 0))
        if not start.size:
            minimum = Minimum(objective.at(start), np.empty((0, 0)), start, True)
            return MaximumLikelihood(self.null(), rank, kept, axes, minimum, objective, flat)
        minimum = newton(objective, start, 0, 1e-10, until_separated=True)
        if objective.is_separated(minimum.point):
            flat = eye_array(rank)
        # Near a maximum the steps vanish. Toward infinity they stay long as the loss stops falling.
        elif np.abs(objective.Z @ minimum.step.T).max() > 0.05:
            minimum = newton(objective, minimum.point.theta, 0, 1e-13)
            if np.abs(objective.Z @ minimum.step.T).max() > 0.01:
                flat = flat_directions(objective, minimum.point)
        if flat.size:
            minimum = self._under_prior(objective, start)
        else:
            minimum = newton(objective, minimum.theta, hessian=minimum.hessian)
        theta = minimum.theta @ axes.T
        return MaximumLikelihood(theta, rank, kept, axes, minimum, objective, flat)

    def _whitened(self, columns: Ints, theta: Floats) -> tuple[Ints, Any, Objective, Floats]:
        """The columns that are kept, their orthonormal axes, the loss on those, and θ on them."""
        training, first = self.training, int(self.training.intercept)
        factor = (
            training.reduced(columns)
            if self.is_coded
            else training.least_squares(columns, by_rows=False)
        )
        if isinstance(factor, Elimination):
            objective = CodedObjective(factor.whitened(), self.likelihood)
            along = (training.outcomes()[1] * (training.coded @ theta[0])) @ objective.Z
            return factor.kept, factor.to_theta(training.width), objective, along[None]
        axes, used = self._axes(factor), self.with_ones(factor.kept)
        root, plain = np.eye(axes.shape[1]), self.on(used)
        root[first:, first:] = factor.R
        return factor.kept, axes, plain.on((axes[used].T @ plain.Z.T).T), theta[:, used] @ root.T

    def _under_prior(self, objective: Objective, start: Floats) -> Minimum:
        """The minimum under the weak prior, which leaves the mean of η alone."""
        if not isinstance(objective, CodedObjective):
            return newton(objective, start, self.weak_prior(start.shape[1]))
        # The levels' axes span the constant, so a free one is put beside them.
        with_ones = replace(objective, Z=objective.Z.with_ones())
        minimum = newton(with_ones, np.insert(start, 0, 0, 1), self.weak_prior(start.size + 1))
        constant = self.training.outcomes()[1] @ objective.Z
        theta = minimum.theta[:, 1:] + minimum.theta[0, 0] * constant
        return replace(minimum, point=objective.at(theta), step=0 * theta)

    def maximise_each(self, sets: Sequence[Ints], *, symmetric: bool) -> Solutions:
        """Maximum likelihood on each set of columns, from the previous fit if the set has grown."""
        theta, df, separated, converged = [], [], {}, True
        fit = None
        for k, columns in enumerate(sets):
            grows = fit is not None and np.isin(sets[k - 1], columns).all()
            if fit is None or not grows:
                fit = self.maximise(columns)
            elif len(columns) > len(sets[k - 1]):
                fit = self.maximise(columns, fit.theta)
            theta.append(fit.theta)
            df.append(fit.rank * len(fit.theta))
            converged &= fit.minimum.converged
            if blamed := self.separating_terms(fit):
                separated[k] = blamed
        fits = solutions_of(self.likelihood, np.array(theta), df, converged, symmetric=symmetric)
        return replace(fits, separated=separated)


def solutions_of(
    likelihood: Likelihood, theta: Floats, df: ArrayLike, converged: bool, *, symmetric: bool
) -> Solutions:
    """Solutions from θ by knob, contrast and column, in a likelihood's contrasts."""
    link, by_output = likelihood.outputs(theta, symmetric=symmetric)
    beta = by_output.reshape(-1, theta.shape[2]).T
    notes = [] if converged else [NEWTON_UNSETTLED]
    return Solutions(link, beta[0], beta[1:], np.asarray(df, dtype=np.float64), notes)


def inverse_root(information: Floats) -> Floats:
    """R with RRᵀ = information⁻¹."""
    size = information.diagonal().max()
    factor = cholesky(information / size, np.zeros(len(information)))
    return np.asarray(dtrtri(factor)[0] / np.sqrt(size))


def flat_directions(objective: Objective, point: Point, least: float = 1e-9) -> Any:
    """The directions with no curvature left: a column for each contrast's part in each."""
    if isinstance(H := objective.hessian(point), Arrow):
        return _flat_in_arrow(H)
    curvatures, directions = np.linalg.eigh(H)
    flat = directions[:, curvatures < max(least, min(curvatures[0] * 2, _NEARLY_FLAT))]
    return np.hstack(np.split(flat, len(point.theta)))


def _flat_in_arrow(H: Arrow) -> Any:
    """The levels that have no curvature, and the directions with none once the rest are fitted."""
    is_flat = H.diagonal < _NEARLY_FLAT
    inverse = np.where(is_flat, 0, 1 / np.maximum(H.diagonal, _NEARLY_FLAT))
    curvatures, directions = np.linalg.eigh(H.complement(inverse))
    others = directions[:, curvatures < _NEARLY_FLAT]
    joint = H.joined(-inverse[:, None] * (H.border @ others), others)
    alone = eye_array(len(H), format="csc")[:, H.levels[is_flat]]
    return hstack([alone, csc_array(joint / np.linalg.norm(joint, axis=0))], format="csr")
