"""The smoothing spline, with a knot at every distinct x."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError
from ucurve.methods.base import Knob, PreparedMethod, Tunable
from ucurve.methods.smoother.iterated import PreparedIterated
from ucurve.methods.smoother.prepared import PreparedSmoother
from ucurve.numerics.arrays import Floats
from ucurve.responses.distribution import Distribution


@dataclass(frozen=True, kw_only=True)
class SmoothingSpline(Tunable):
    """Minimise RSS + λ∫g″² over all curves g of one predictor.

    Args:
        grid: The degrees of freedom to try.
        penalty: Or else the values of λ to try, in the predictor's own units.

    Example:
        >>> method = uc.SmoothingSpline(grid=[4])
        >>> round(uc.fit(example="diabetes", target="progression ~ bmi", method=method).df)
        4
    """

    kind = "smoothing-spline"
    streamed = "none"
    knob = Knob("df", large_is_simple=False, least=2)

    penalty: Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.penalty is not None:
            if self.grid is not None:
                raise InputError("Give degrees of freedom in grid, or λ in penalty, not both.")
            penalties = Knob("λ", large_is_simple=True).arrange(self.penalty)
            object.__setattr__(self, "penalty", tuple(penalties.tolist()))

    def prepare(self, space: Workspace) -> PreparedMethod:
        design, response = space.sample.design, space.sample.response
        if len(design.terms) != 1 or not design.is_number(design.terms[0]) or not design.intercept:
            raise InputError(
                "A smoothing spline takes one numeric predictor.",
                hint="For more, use the additive model.",
            )
        if not isinstance(response, Distribution):
            raise InputError(
                "A smoothing spline predicts numbers, by their mean.",
                hint=f"For {response.noun}, use the additive model.",
            )
        return (PreparedSmoother if response.is_least_squares else PreparedIterated)(space)

    def knobs(self, prepared: PreparedMethod) -> Floats:
        if self.penalty is None:
            return super().knobs(prepared)
        return np.unique([prepared.knob_at("penalty", penalty) for penalty in self.penalty])

    def fixed_at(self, knob: float) -> Tunable:
        return SmoothingSpline(grid=[knob])
