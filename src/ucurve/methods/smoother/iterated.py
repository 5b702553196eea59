"""The smoothing spline of a likelihood: Newton steps, each a weighted smoothing spline.

A knob is the degrees of freedom that its λ gives at the null model's working weights, on all rows.
"""

from dataclasses import replace

import numpy as np

from ucurve.data.rows import Rows
from ucurve.engines.newton.engine import likelihood_criteria
from ucurve.engines.newton.problem import NEWTON_UNSETTLED
from ucurve.engines.path import Path, Shortcut
from ucurve.errors import InputError
from ucurve.methods.smoother.filters import PRECISION, PULL
from ucurve.methods.smoother.points import Points
from ucurve.methods.smoother.prepared import PreparedSmoother
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints, ratio
from ucurve.responses.likelihood import Likelihood

_MOST_STEPS = 60
# No step moves η further, and after one this short the next would be lost in rounding.
_LONGEST_STEP, _LAST_STEP = 2.0, 1e-6


class PreparedIterated(PreparedSmoother):
    def fit(self, rows: Rows, knobs: Floats) -> Path:
        return IteratedPath(self, rows, knobs)

    def work(self) -> float:
        return self.space.fits * 200 * (100_000 + 400 * len(self.knots) + 40 * len(self.sample))

    def leave_one_out(self, path: Path) -> Shortcut | None:
        return None

    def _optimum(self, log_q: Floats) -> Floats:
        """No extra q, since least squares' optimum says nothing of a deviance."""
        return np.empty(0)

    def criteria(self, path: Path) -> dict[str, Floats]:
        return likelihood_criteria(path, most_parameters=0)


class IteratedPath(Path):
    def __init__(self, prepared: PreparedIterated, rows: Rows, knobs: Floats) -> None:
        super().__init__(prepared.sample, rows, knobs, np.empty(len(knobs)))
        self.prepared, self.q = prepared, prepared.precisions(knobs)
        self.eta = np.empty((len(prepared.knots), len(knobs)))
        likelihood, point = self._training()
        self.link = likelihood.outputs(np.empty(0), symmetric=False)[0]
        eta, every = np.full(len(self.eta), likelihood.null()[0]), np.arange(len(self.eta))
        for k in range(len(knobs)):
            for _ in range(_MOST_STEPS):
                working = self._working(likelihood, point, eta)
                state = working.states(self.q[k : k + 1], every)[..., 0]
                variance = 1 / (state[PRECISION] + working.W)
                step = (state[PULL] + working.Wy) * variance - eta
                longest = np.abs(step[point]).max()
                eta = eta + step * (_LONGEST_STEP / max(longest, _LONGEST_STEP))
                if longest < _LAST_STEP:
                    break
            else:
                self.notes = [NEWTON_UNSETTLED]
            self.eta[:, k], self.df[k] = eta, working.W @ variance

    def without_offset(self, index: Ints) -> Floats:
        return self.link.predict(self.eta[self.prepared.point_of_row[index], :, None])

    def model(self, position: int) -> FittedModel:
        (likelihood, point), eta, n = self._training(), self.eta[:, position], len(self.rows)
        level, working = float(eta[point].mean()), self._working(likelihood, point, eta)
        spare = float(n - self.df[position])
        dispersion = ratio(likelihood.pearson(likelihood.at(eta[point]).state), spare)
        centred = replace(working, Wy=working.Wy - level * working.W)
        sigma = float(np.sqrt(dispersion * n / likelihood.total))
        return self.prepared.model(self.link, centred, level, self.q[position], sigma, spare)

    def _training(self) -> tuple[Likelihood, Ints]:
        index = self.rows.index
        return self.sample.likelihood(index), self.prepared.point_of_row[index]

    def _working(self, likelihood: Likelihood, point: Ints, eta: Floats) -> Points:
        """The least-squares problem of Newton's step, with weights of about 1 a row."""
        _, slope, state = likelihood.at(eta[point])
        curvature = likelihood.curvature(state, slice(None))
        W = np.bincount(point, len(point) * curvature, len(eta)).astype(np.float64)
        pull = np.bincount(point, len(point) * slope, len(eta))
        if np.count_nonzero(W) < 2:
            raise InputError("A training set has only one value of the predictor.")
        return Points(self.prepared.gaps, W, W * eta - pull)
