"""The additive model: a penalised spline for each number, with its smoothness chosen by REML."""

from dataclasses import dataclass

from ucurve.data.bases.basis import MOST_COLUMNS
from ucurve.data.bases.splines import SMOOTH_KNOTS
from ucurve.errors import InputError, check_flag, check_whole
from ucurve.methods.additive.family import AdditiveFamily
from ucurve.methods.additive.layout import Layout, planned_width
from ucurve.methods.base import Knob, PreparedMethod, Tunable, Workspace

_MOST_WIDTH = 4_000


@dataclass(frozen=True, kw_only=True)
class Additive(Tunable):
    """A sum of smooth curves of ``k`` knots. ``grid`` holds multipliers of REML's penalties.

    With ``shrink``, lines and categories are penalised too, so a term can vanish. Without it they
    are free, as in mgcv's default.
    """

    kind = "additive"
    knob = Knob("multiplier", large_is_simple=True, least=1e-9, most=1e9)
    untestable = "its penalties shrink the estimates; see the bands of model.effects()"

    k: int = SMOOTH_KNOTS
    shrink: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "k", check_whole("k", self.k, 3, MOST_COLUMNS))
        object.__setattr__(self, "shrink", check_flag("shrink", self.shrink))

    def prepare(self, space: Workspace) -> PreparedMethod:
        if (width := planned_width(space, self.k)) > _MOST_WIDTH:
            raise InputError(
                f"An additive model of these predictors has {width:,} columns; the limit is "
                f"{_MOST_WIDTH:,}.",
                hint="Use fewer predictors, or fewer knots k.",
            )
        # It builds on this package's other modules.
        from ucurve.methods.logistic.additive import LogisticAdditive

        prepared = AdditiveFamily if space.sample.classes is None else LogisticAdditive
        return prepared(space, Layout(space, self.k, self.shrink))
