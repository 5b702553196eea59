"""One fitted smoothing spline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ucurve.data.bases.splines import Piecewise
from ucurve.data.encoding.design import Design, Factor, fill_gaps
from ucurve.methods.smoother.filters import CURVATURE, PRECISION, PULL, SLOPE
from ucurve.methods.smoother.points import Points
from ucurve.models.sums import SumOfTerms
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats
from ucurve.responses.links import ScalarLink


@dataclass(frozen=True, eq=False)
class SplineModel(SumOfTerms):
    """The knots, with Σw and Σw(y − level) at each, and q = range³ / λ.

    A new x is a knot of weight 0, so one pass gives its value, derivatives and variance alike.
    """

    kind = "smoothing-spline"
    holds_rows = True

    knots: Floats
    W: Floats
    Wy: Floats
    level: float
    q: float
    sigma: float
    df_residual: float

    def base(self) -> Floats:
        return np.array([self.level])

    def terms(self, design: Design) -> list[Term]:
        return [Term((Factor(0, self._curve, design.term_names[0]),), np.ones((1, 1)))]

    @cached_property
    def _curve(self) -> Piecewise:
        """The curve less its level, as a cubic for each piece."""
        value, slope, curvature, _ = self._at(self.knots)
        value, span = value - self.level, np.ptp(self.knots)
        table = np.zeros((len(self.knots) + 1, 4, 1))
        table[:, 0, 0], table[:, 1, 0] = np.r_[value[0], value], np.r_[slope[0], slope] * span
        table[1:, 2, 0] = curvature * span**2 / 2
        table[1:-1, 3, 0] = np.diff(curvature) / np.diff(self.knots) * span**3 / 6
        return Piecewise(self.knots, table)

    def derivative(self, X: Floats, design: Design, order: int) -> Floats:
        return self._at(fill_gaps(X, design.features)[:, 0])[order]

    def curve_errors(
        self, terms: Sequence[Term], k: int, x: Floats, design: Design
    ) -> tuple[Floats, Floats]:
        return self._at(x)[3], np.full(len(x), self.df_residual)

    def band(self, X: Floats, design: Design) -> tuple[Floats, float]:
        return self._at(fill_gaps(X, design.features)[:, 0])[3], self.df_residual

    def check(self, design: Design) -> None:
        design.response.check_link(self.link)
        if not isinstance(self.link, ScalarLink):
            raise ValueError("the model does not match its target")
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
