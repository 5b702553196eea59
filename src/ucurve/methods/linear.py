"""The linear model, and what all methods that have a design do alike."""

from dataclasses import dataclass

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.engines.choice import engine_for
from ucurve.engines.path import Path, Shortcut
from ucurve.engines.sandwich import ROBUST
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, check_choice, count, listing
from ucurve.methods.base import Method, PreparedMethod
from ucurve.numerics.arrays import Floats

_ERRORS = ("classical", "quasi", *ROBUST)


@dataclass(frozen=True, kw_only=True)
class Linear(Method):
    """Every term, with no penalty: least squares, logistic regression, or another GLM.

    A column that the earlier ones determine is dropped.

    Args:
        se: The kind of standard error. "hc1" and "hc3" hold whatever the noise's variance is,
            "cluster" also allows for likeness within each ``group``, and "quasi" for overdispersed
            counts or shares.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Linear(se="hc3"))
        >>> round(model.df)
        11
    """

    kind = "linear"
    df_unit = ("coefficient", "coefficients")
    allowance = 10
    streamed = "all"

    se: str = "classical"

    def __post_init__(self) -> None:
        check_choice("kind of standard error", str(self.se).lower(), _ERRORS)
        object.__setattr__(self, "se", self.se.lower())

    def for_resamples(self) -> "Linear":
        return Linear()

    def prepare(self, space: Workspace) -> PreparedMethod:
        response = space.sample.response
        if self.se not in response.standard_errors:
            raise InputError(
                f"There are no {self.se!r} standard errors for {response.noun}.",
                hint=f"Choose from {listing(response.standard_errors)}.",
            )
        if self.se == "cluster" and (space.groups is None or not space.groups.any()):
            raise InputError(
                "Clustered standard errors need several groups, and rows that are not streamed.",
                hint="Name the clusters' column in group=.",
            )
        return PreparedLinear(space, space.sample.design, self.se)


class PreparedOnDesign(PreparedMethod):
    """A method that hands a design to its response's engine."""

    def __init__(self, space: Workspace, design: Design) -> None:
        super().__init__(space)
        self.design, self.engine = design, engine_for(space, design)

    def is_light(self) -> bool:
        return self.engine.is_light()

    def criteria(self, path: Path) -> dict[str, Floats]:
        return self.engine.criteria(path)


class PreparedLinear(PreparedOnDesign):
    def __init__(self, space: Workspace, design: Design, se: str = "classical") -> None:
        super().__init__(space, design)
        self.se = se

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        training = self.engine.training(rows)
        return self.engine.path(training, knobs, self.engine.unpenalised(training, self.se))

    def objection(self) -> str | None:
        if (width := self.design.width + self.design.intercept) < self.space.fewest:
            return None
        return (
            f"It has {count(width, 'coefficient')} and as few as "
            f"{count(self.space.fewest, 'training row')}, which it would fit exactly."
        )

    def work(self) -> float:
        return self.engine.work(self.design.width + 1, hessians=14, gradients=18)

    def leave_one_out(self, path: Path) -> Shortcut | None:
        return self.engine.leave_one_out(path)
