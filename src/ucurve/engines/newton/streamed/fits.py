"""One model's steps toward its minimum, one for each pass."""

import numpy as np

from ucurve.engines.newton.problem import MaximumLikelihood, flat_directions
from ucurve.engines.newton.proximal import SparseSolver
from ucurve.engines.newton.solver import TRUSTED, Minimum, Objective, newton
from ucurve.engines.newton.streamed.problem import Form, StreamedProblem
from ucurve.engines.newton.streamed.surrogate import Expansion, Surrogate
from ucurve.numerics.arrays import Floats, Ints

# Steps are measured in η. Past the first a Hessian is stale, and past the second a step is damped.
_NEAR, _FAR = 0.05, 2.0
# A step that is more than this share of the last one shows a poor Hessian.
_SLOW = 0.1
# The least error in η that is left in a model.
_TOLERANCE = 3e-8
# More may be left in a fold's model, which is only scored: the more rows, the flatter a test set's
# loss is. These are for each row, of few and of very many; and then the most that is ever left.
_OF_FOLD, _OF_WHOLE = (1e-11, 2e-10, 1e-3), (0, 2e-12, 1e-5)


class StreamedFit:
    """A minimiser of loss + Σ factor·(l1·|θ| + l2·θ²/2), ending on its own Hessian if ``exact``."""

    def __init__(self, form: Form, l1: float, l2: float, *, exact: bool = False) -> None:
        self.form, self.l1, self.l2, self.exact = form, l1, l2, exact
        self.theta = self._before = form.null()
        self.expansion: Expansion | None = None
        # Of its last step: the largest change in η, their root mean square, and the error left.
        self.reach = self.size = self._error = np.inf
        self.is_slow = self.converged = False
        self._value = np.inf
        training = form.problem.training
        *per_row, most = _OF_WHOLE if training.rows.is_everything else _OF_FOLD
        allowed = per_row[form.problem.source.is_large] * training.n
        self._tolerance = float(np.clip(allowed, _TOLERANCE, most))
        self.rate = 1.0  # Its last step, as a share of the one before.

    @property
    def point(self) -> Floats:
        return self.form.point(self.theta)

    @property
    def wants_hessian(self) -> bool:
        return self.reach > _NEAR or self.is_slow

    @property
    def wants_own_hessian(self) -> bool:
        return self.exact and self._error < 30 * self._tolerance

    def minimum(self, objective: Objective, start: Floats) -> Floats:
        form = self.form
        if not start.size:  # No intercept, and no columns.
            return start
        if form.usable is None:
            return newton(objective, start, self.l2 * form.factors, 1e-16).theta
        return SparseSolver(objective, form.factors, form.usable, start).solve(self.l1, self.l2)

    def surrogate(self) -> Surrogate:
        assert self.expansion is not None
        return self.form.surrogate(self.expansion)

    def follow(self, leader: "StreamedFit", start: Floats) -> None:
        """Take a first step, from the expansion about another training set's model.

        If that step is short, and the leader's showed its Hessian to be good, it is the last.
        """
        self.expansion = leader.expansion
        self.theta = self.minimum(self.surrogate(), start)
        self._measure()
        self._error = self.size * (leader.rate + self.size)
        self.converged = self._error < self._tolerance

    def allow(self, error: float) -> None:
        """Let the fit end with this much error in η, if that is more than it was allowed."""
        self._tolerance = max(self._tolerance, error)
        self.converged |= self._error < self._tolerance

    def step(self, expansion: Expansion) -> None:
        """Take a step, from the expansion about its own point."""
        self.expansion, theta, may_end = expansion, self.theta, self.wants_own_hessian >= self.exact
        objective = self.surrogate()
        penalty = (self.l1 * np.abs(theta) + self.l2 * theta**2 / 2) @ self.form.factors
        if (value := objective.at(theta).loss + penalty.sum()) > self._value + TRUSTED:
            self.theta, self.is_slow = (theta + self._before) / 2, True
            return
        self._before, self._value, before = theta, value, self.size
        self.theta = self.minimum(objective, theta)
        self._measure()
        # The safe step of Sun and Tran-Dinh (2019), exact for a Poisson mean.
        if self.reach > _FAR:
            self.theta = theta + (self.theta - theta) * np.log1p(self.reach) / self.reach
        self.rate = rate = self.size / max(before, 1e-300) if before < np.inf else 1
        self.is_slow = rate > _SLOW and before < _NEAR
        self._error = self.size * np.clip(3 * rate, 0.02, 1)
        self.converged = may_end and self._error < self._tolerance
        if self.converged and self.l1:  # A term that is about to enter has not.
            self.theta[(np.abs(self.theta) < _TOLERANCE) & (self.form.factors > 0)] = 0

    def _measure(self) -> None:
        assert self.expansion is not None
        change = (self.point - self.expansion.centre) @ self.form.problem.source.probes.T
        self.reach, self.size = np.abs(change).max(), np.sqrt(np.mean(change**2))


class UnpenalisedFit(StreamedFit):
    """Maximum likelihood, with the weak prior until it can see whether there is a maximum."""

    def __init__(self, problem: StreamedProblem, columns: Ints) -> None:
        self.factor, axes = problem.whitening(np.intersect1d(columns, problem.training.live))
        super().__init__(Form(problem, axes, problem.weak_prior(axes.shape[1])), 0, 1)
        self._is_decided = not self.theta.size

    def step(self, expansion: Expansion) -> None:
        super().step(expansion)
        if self._is_decided or self.reach > _NEAR:
            return
        # Toward infinity, Newton's step without the prior is about 1, however far it has come.
        objective = self.surrogate()
        step = newton(objective, self.theta, tolerance=np.inf).step
        common = self.form.point(step) @ self.form.problem.source.probes.T
        if max(np.abs(common).max(), np.abs(objective.Z @ step.T).max(initial=0)) < 0.3:
            self.l2, self._value = 0, np.inf
            self.theta = self.minimum(objective, self.theta)
            self.converged &= np.abs(common).max() < self._tolerance
        self._is_decided = True

    def estimate(self) -> MaximumLikelihood:
        objective, axes, rank = self.surrogate(), self.form.axes, self.theta.shape[1]
        point, flat = objective.at(self.theta), np.empty((rank, 0))
        # Where the rows in the files are separated, the prior leaves them a little curvature.
        left = 30 * self.form.factors.max(initial=0)
        if self.l2 and rank:
            far = newton(objective, self.theta, 0, 1e-13).point
            flat = flat_directions(objective, far, left)
        minimum = Minimum(point, objective.hessian(point), 0 * self.theta, self.converged)
        theta, kept, error = self.theta @ axes.T, self.factor.kept, np.clip(3 * left, 1e-4, 0.05)
        return MaximumLikelihood(theta, rank, kept, axes, minimum, objective, flat, error)
