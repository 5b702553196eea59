"""Ridge on a likelihood, for a design that is mostly one category."""

import numpy as np

from ucurve.engines.absorbed.equations import Equations
from ucurve.engines.absorbed.ridge import AbsorbedRidge
from ucurve.engines.linear_path import Solutions
from ucurve.engines.newton.problem import solutions_of
from ucurve.engines.newton.solver import TRUSTED
from ucurve.engines.training import TrainingSet
from ucurve.numerics.arrays import Floats

_MOST_STEPS = 100


class NewtonRidge(AbsorbedRidge):
    def __init__(self, training: TrainingSet, factors: Floats) -> None:
        super().__init__(training, factors)
        self.likelihood = training.regression.sample.likelihood(training.rows.index)
        self.converged = True

    def solve(self, penalties: Floats, wants_df: bool) -> Solutions:
        """Minimise loss + penalty·Σ factor·θ²/2, for each of the falling penalties."""
        thetas, df = [np.zeros(len(self.factors))], []
        thetas[0][0] = self.likelihood.null()[0]
        for penalty in np.clip(penalties, 1e-12, 1e30):
            thetas.append(self._minimise(thetas[-1], penalty))
            df.append(self._linearised(thetas[-1])[0].at(penalty).df() if wants_df else np.nan)
        theta = self.standardised(np.array(thetas[1:]))[:, None]
        return solutions_of(self.likelihood, theta, df, self.converged, symmetric=True)

    def _linearised(self, theta: Floats) -> tuple[Equations, Floats]:
        """A Newton step's weighted least squares, and its weights times its working targets."""
        eta = self.fitted(theta)
        _, slope, state = self.likelihood.at(eta.copy())
        w = self.likelihood.curvature(state, slice(None))
        return self.equations(w), w * eta - slope

    def _minimise(self, theta: Floats, penalty: float) -> Floats:
        def value(theta: Floats) -> float:
            size = float(self.factors @ theta**2)
            return self.likelihood.at(self.fitted(theta)).loss + penalty * size / 2

        for _ in range(_MOST_STEPS):
            equations, pull = self._linearised(theta)
            step = equations.at(penalty).solve(*equations.sums(pull)) - theta
            if equations.w @ self.fitted(step) ** 2 + penalty * self.factors @ step**2 < TRUSTED:
                return theta + step
            before = value(theta)
            while value(theta + step) > before + TRUSTED:
                step /= 2
            theta = theta + step
        self.converged = False
        return theta
