"""Logistic regression by maximum likelihood, with Wald inference."""

from dataclasses import replace

import numpy as np

from ucurve.data.rows import Rows
from ucurve.errors import Note
from ucurve.methods.base import Path
from ucurve.methods.linear.family import redundancy_notes, saturation
from ucurve.methods.logistic.path import LogisticFamily, LogisticPath, separating_terms
from ucurve.methods.logistic.predictor import Deviances, LogisticPredictor
from ucurve.methods.logistic.training import Estimate
from ucurve.numerics.arrays import Floats

NOT_CONVERGED = Note("not-converged", "A logistic fit did not converge, so it is approximate.")


class MaximumLikelihoodFamily(LogisticFamily):
    def fit(self, rows: Rows, knobs: Floats) -> Path:
        return MaximumLikelihoodPath(self, rows, knobs)

    def objection(self) -> str | None:
        return saturation(self.design, self.space.fewest)

    def work(self) -> float:
        return self.newton_work(self.design.width + 1, hessians=14, gradients=18)


class MaximumLikelihoodPath(LogisticPath):
    def __init__(self, prepared: MaximumLikelihoodFamily, rows: Rows, knobs: Floats) -> None:
        self.prepared, data = prepared, prepared.class_training(rows)
        estimate = data.maximise(data.training.live)
        super().__init__(
            data,
            knobs,
            estimate.theta[None],
            np.array([estimate.rank * float(len(estimate.theta))]),
        )
        self.separated = separating_terms(data, [estimate])
        self.notes += [NOT_CONVERGED] * (not estimate.solution.converged)
        self.kept = estimate.kept

    def notes_at(self, position: int) -> list[Note]:
        return redundancy_notes(self.prepared.design, self.kept, len(self.sample))

    def model(self, position: int) -> LogisticPredictor:
        model = super().model(position)
        if not self.rows.is_everything:
            return model
        # A path keeps no rows, so the one model that is shown is fitted again.
        data = self.prepared.class_training(self.rows)
        estimate = data.maximise(data.training.live)
        dropped = np.setdiff1d(np.arange(data.training.width), self.kept)
        model = replace(
            model, logits=tuple(replace(logit, dropped=dropped) for logit in model.logits)
        )
        point = estimate.likelihood.at(estimate.solution.point.theta + estimate.solution.step)
        model = self.with_bands(model, data, estimate.axes, estimate.likelihood.hessian(point))
        n, m = len(self.rows), len(estimate.theta)
        deviances = Deviances(
            rows=n,
            parameters=m * estimate.rank,
            null_parameters=m * data.training.intercept,
            deviance=2 * n * point.loss,
            null_deviance=2 * n * data.likelihood.at(data.null()).loss,
            runaway=self._runaway(estimate),
        )
        return replace(model, deviances=deviances)

    def _runaway(self, estimate: Estimate) -> np.ndarray:
        """The intercept is the logit where every column is 0, not at their means as in Z."""
        if not estimate.runaway.any():
            return estimate.runaway
        training = self.prepared.whole
        at_zero = np.append(
            1,
            -(self.mean + self.regression.origin)[:-1] / np.where(training.sd > 0, training.sd, 1),
        )
        along = at_zero @ estimate.axes
        free = np.linalg.norm(along @ estimate.flat) > 1e-4 * np.linalg.norm(along)
        return np.append(free, estimate.runaway[1:])
