"""Ridge on local bumps: the curved model for many predictors that each matter a little."""

from dataclasses import dataclass

from ucurve.data.bases import splines
from ucurve.data.bases.basis import Basis
from ucurve.errors import InputError
from ucurve.methods.base import PreparedMethod, Tunable, Workspace
from ucurve.methods.expansion import distinct_values, with_bases, with_every_level
from ucurve.methods.linear.penalised import Penalised, Penalty
from ucurve.methods.linear.ridge import ridge_family
from ucurve.numerics.arrays import Floats

_LEAST_DISTINCT = 3
_MOST_PREDICTORS = 2_000


@dataclass(frozen=True, kw_only=True)
class SplineRidge(Tunable):
    """Minimise RSS + λ‖β‖² over B-spline bumps of three widths, and every level's dummy.

    These are not standardised, so a stretch or a level with few rows keeps a small effect, and
    narrow bumps cost more than wide ones. ``grid`` holds values of λ.
    """

    kind = "spline-ridge"
    knob = Penalised.knob
    untestable = Penalised.untestable

    def prepare(self, space: Workspace) -> PreparedMethod:
        def bumps(name: str, x: Floats, distinct: int) -> tuple[Basis, str]:
            return splines.bumps(x), f"bumps({name})"

        terms = space.sample.design.terms
        if len(terms) > _MOST_PREDICTORS:
            raise InputError(f"It takes at most {_MOST_PREDICTORS:,} predictors.")
        if not any(distinct_values(space, term) >= _LEAST_DISTINCT for term in terms):
            raise InputError(f"It needs a numeric predictor with {_LEAST_DISTINCT} or more values.")
        design = with_every_level(with_bases(space, _LEAST_DISTINCT, bumps))
        return ridge_family(space, design, Penalty.in_units(design))
