"""The additive model of classes: REML on each Newton step's quadratic model, until both settle."""

from dataclasses import replace

import numpy as np

from ucurve.data.rows import Rows
from ucurve.methods.additive.family import NOT_CONVERGED, AdditiveFamily, usable_columns
from ucurve.methods.additive.reml import Penalties, Reml
from ucurve.methods.base import Path
from ucurve.methods.logistic.likelihood import Likelihood, newton
from ucurve.methods.logistic.path import LogisticFamily, LogisticPath, separating_terms
from ucurve.methods.logistic.penalised import ridged_df
from ucurve.methods.logistic.predictor import LogisticPredictor
from ucurve.methods.logistic.training import ClassTraining
from ucurve.numerics.arrays import Floats, Ints

_MOST_ROUNDS = 30

# However well a term separates the classes, its standardised coefficients keep this prior
# precision.
_LEAST_PRECISION = 1e-3


class LogisticAdditive(LogisticFamily, AdditiveFamily):
    def fit(self, rows: Rows, knobs: Floats) -> Path:
        return LogisticAdditivePath(self, rows, knobs)

    def work(self) -> float:
        assert self.design.classes is not None
        size = self.design.width * (len(self.design.classes) - 1)
        return self.newton_work(self.design.width, 20, 60) + self.space.fits * 3 * size**3

    def smoothness(self, data: ClassTraining) -> tuple[Ints, Likelihood, Floats, Floats, bool]:
        """Z's usable columns, their likelihood, θ, their penalties, and whether those settled."""
        training = data.training
        columns = usable_columns(training, self.layout)[0]
        used, first = data.with_ones(columns), int(training.intercept)
        likelihood, theta = data.likelihood.on(data.likelihood.Z[:, used]), data.null()[:, used]
        if not len(columns) or not theta.size:
            return used, likelihood, theta, np.zeros(len(used)), True
        own = self.layout.penalties(columns, training.sd)
        own = Penalties(
            np.append([-1] * first, own.block).astype(int), np.append([1] * first, own.weight)
        )
        tiled = Penalties(np.tile(own.block, len(theta)), np.tile(own.weight, len(theta)))
        floor = np.append([0] * first, np.full(len(columns), _LEAST_PRECISION / training.n))
        n, found, point = self.layout.discount(training.n, own), None, likelihood.at(theta)
        for _ in range(_MOST_ROUNDS):
            H = likelihood.hessian(point)
            c = H @ point.theta.ravel() - point.gradient.ravel()
            G = H + np.diag(np.resize(floor, len(H)))
            found, _ = Reml(G, c, tiled, n, known_scale=True).minimise(found)
            penalty = floor + own.diagonal(found)
            before, point = point, newton(likelihood, point.theta, penalty, 1e-8, H).point
            if abs(point.loss - before.loss) * training.n < 0.01:
                return used, likelihood, point.theta, penalty, True
        return used, likelihood, point.theta, penalty, False


class LogisticAdditivePath(LogisticPath):
    def __init__(self, prepared: LogisticAdditive, rows: Rows, knobs: Floats) -> None:
        self.prepared, data = prepared, prepared.class_training(rows)
        self.used, likelihood, start, self.penalty, converged = prepared.smoothness(data)
        self.theta, df = np.zeros((len(knobs), *data.null().shape)), np.full(len(knobs), np.nan)
        hessian = None
        for k, multiplier in enumerate(knobs if start.size else ()):
            solution = newton(likelihood, start, self.penalty * multiplier, 1e-16, hessian)
            start, hessian = solution.point.theta + solution.step, solution.hessian
            self.theta[k][:, self.used] = start
            if rows.is_everything or prepared.space.criterion:
                H = likelihood.hessian(likelihood.at(start))
                df[k] = ridged_df(H, self.penalty * multiplier).sum()
        super().__init__(data, knobs, self.theta, df, symmetric=True)
        self.notes += [NOT_CONVERGED] * (not converged)
        live = data.training.live
        if len(free := live[prepared.layout.is_free(live)]):
            blamed = separating_terms(data, [data.maximise(free)])
            self.separated = dict.fromkeys(range(len(knobs)), blamed[0]) if blamed else {}

    def model(self, position: int) -> LogisticPredictor:
        data, penalty = self.prepared.class_training(self.rows), self.penalty * self.knobs[position]
        H = data.likelihood.hessian(data.likelihood.at(self.theta[position]), self.used)
        axes = np.eye(data.training.width + 1)[:, self.used]
        df = axes @ ridged_df(H, penalty).reshape(-1, len(self.used)).sum(axis=0)
        model = super().model(position)
        model = replace(
            model, logits=tuple(replace(logit, column_df=df[1:]) for logit in model.logits)
        )
        return self.with_bands(model, data, axes, H + np.diag(np.resize(penalty, len(H))))
