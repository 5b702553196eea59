"""One fitted smoothing spline."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.encoding.design import Design, fill_gaps
from ucurve.methods.base import Effect, FittedModel
from ucurve.methods.smoother.filters import CURVATURE, PRECISION, PULL, SLOPE
from ucurve.methods.smoother.points import Points
from ucurve.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class SplineModel(FittedModel):
    """The knots, with Σw and Σw(y − level) at each, and q = range³ / λ.

    A new x is a knot of weight 0, so one pass gives its value, derivatives and variance alike.
    """

    kind = "smoothing-spline"

    knots: Floats
    W: Floats
    Wy: Floats
    level: float
    q: float
    sigma: float
    df_residual: float

    def predict(self, X: Floats, design: Design) -> Floats:
        return self.derivative(X, design, 0)

    def derivative(self, X: Floats, design: Design, order: int) -> Floats:
        return self._at(fill_gaps(X, design.features)[:, 0])[order]

    def band(self, X: Floats, design: Design) -> tuple[Floats, float]:
        return self._at(fill_gaps(X, design.features)[:, 0])[3], self.df_residual

    def effects(self, design: Design, points: int) -> list[Effect]:
        x = np.linspace(self.knots[0], self.knots[-1], points)
        fit, _, _, se = self._at(x)
        return [Effect(design.term_names[0], 0, x, fit - self.level, se, self.df_residual)]

    def beyond(self, design: Design) -> dict[int, str]:
        return {0: "the curve goes on as a straight line"}

    def check(self, design: Design) -> None:
        shape = (len(self.knots),)
        if not self.knots.shape == self.W.shape == self.Wy.shape == shape or len(self.knots) < 2:
            raise ValueError("the knots do not match their weights")
        if not np.isfinite([self.knots, self.W, self.Wy]).all() or not np.isfinite(self.level):
            raise ValueError("a knot is not finite")
        if (np.diff(self.knots) <= 0).any() or (self.W <= 0).any() or not 0 <= self.q < np.inf:
            raise ValueError("the knots are not in order")
        if len(design.features) != 1 or len(design.terms) != 1:
            raise ValueError("a smoothing spline has one predictor")

    def _at(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """g, g′, g″ and the standard error of g."""
        union, position = np.unique(np.append(x, self.knots), return_inverse=True)
        W, Wy = np.zeros((2, len(union)))
        W[position[len(x) :]], Wy[position[len(x) :]] = self.W, self.Wy
        span, new = float(np.ptp(self.knots)), position[: len(x)]
        state = Points(Points.gaps_of(union, span), W, Wy).states(np.array([self.q]), new)[..., 0]
        variance = 1 / (state[PRECISION] + W[new])
        inside = (x > self.knots[0]) & (x < self.knots[-1])
        return (
            self.level + (state[PULL] + Wy[new]) * variance,
            state[SLOPE] / span,
            np.where(inside, state[CURVATURE] / span**2, 0),
            self.sigma * np.sqrt(variance),
        )
