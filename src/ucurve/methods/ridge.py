"""Ridge: on the predictors as they are, or on local bumps of each."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.bases import splines
from ucurve.data.bases.basis import Basis
from ucurve.engines.linear_path import Solutions
from ucurve.engines.path import Path, Shortcut
from ucurve.engines.penalty import Penalty
from ucurve.engines.training import TrainingSet
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError
from ucurve.methods.base import PreparedMethod, Tunable, with_inherited_help
from ucurve.methods.expansion import distinct_values, with_bases, with_every_level
from ucurve.methods.penalised import Penalised, PreparedPenalised
from ucurve.numerics.arrays import Floats

_LEAST_DISTINCT = 3
_MOST_PREDICTORS = 2_000


@with_inherited_help
@dataclass(frozen=True, kw_only=True)
class Ridge(Penalised):
    """Shrink every coefficient: minimise RSS + λ‖β‖² on standardised predictors.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Ridge(grid=[100]))
        >>> round(model.df)
        8
    """

    kind = "ridge"
    allowance = np.inf
    streamed = "all"

    def prepare(self, space: Workspace) -> PreparedMethod:
        return PreparedRidge(space, space.sample.design, self.penalty(space.sample.design))


@dataclass(frozen=True, kw_only=True)
class SplineRidge(Tunable):
    """Minimise RSS + λ‖β‖² over B-spline bumps of three widths, and every level's dummy.

    These are not standardised, so a stretch or a level with few rows keeps a small effect, and
    narrow bumps cost more than wide ones.

    Args:
        grid: The values of λ to try. A larger one shrinks more.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.SplineRidge(grid=[10]))
        >>> round(model.df)
        16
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
        return PreparedRidge(space, design, Penalty.in_units(design))


class PreparedRidge(PreparedPenalised):
    q = 2

    def default_grid(self) -> Floats:
        return self.engine.ridge_grid(self.penalty)

    def solve(self, training: TrainingSet, knobs: Floats) -> Solutions:
        return self.engine.ridge(training, self.penalty, knobs)

    def work(self) -> float:
        return self.engine.ridge_work(self.penalty)

    def criteria(self, path: Path) -> dict[str, Floats]:
        has_full_model = self.penalty.raw is None or not self.has_budget
        if has_full_model or self.design.width + 1 >= len(path.rows):
            return super().criteria(path)
        full_model = self._least_penalised if path.rows.is_everything else path
        return self.engine.criteria(path, full_model)

    def leave_one_out(self, path: Path) -> Shortcut | None:
        return self.engine.leave_one_out(path, self.penalty)
