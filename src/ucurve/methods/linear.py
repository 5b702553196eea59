"""The linear model, and what all methods that have a design do alike."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.engines.choice import engine_for
from ucurve.engines.path import Path, Shortcut
from ucurve.engines.standard_errors.choice import CLUSTERED, KINDS
from ucurve.engines.standard_errors.scores import SCORE_KINDS
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, check_choice, count, listing
from ucurve.methods.base import Method, PreparedMethod
from ucurve.methods.fixed_effects import PreparedFixedEffects
from ucurve.numerics.arrays import Floats
from ucurve.responses.distribution import Distribution


@dataclass(frozen=True, kw_only=True)
class Linear(Method):
    """Every term, with no penalty: least squares, logistic regression, or another GLM.

    A column that the earlier ones determine is dropped.

    Args:
        se: The kind of standard error. "auto" suits them to any ``group`` or ``time``, and to what
            the residuals plainly show. "classical" gives those of R's lm and glm. The others are
            "quasi", "hc1", "hc3", "cluster", "cr2" and "serial".

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Linear(se="hc3"))
        >>> round(model.df)
        11
    """

    kind = "linear"
    df_unit = ("coefficient", "coefficients")
    allowance = 10
    streamed = "all"
    absorbs = True

    se: str = "auto"

    def __post_init__(self) -> None:
        check_choice("kind of standard error", str(self.se).lower(), KINDS)
        object.__setattr__(self, "se", self.se.lower())

    def for_resamples(self) -> "Linear":
        return Linear(se="classical")

    def prepare(self, space: Workspace) -> PreparedMethod:
        response = space.sample.response
        if self.se == "quasi" and not isinstance(response, Distribution):
            raise InputError(f"There are no 'quasi' standard errors for {response.noun}.")
        if (
            not isinstance(response, Distribution)
            and response.is_profiled
            and self.se not in SCORE_KINDS
        ):
            raise InputError(
                f"There are no {self.se!r} standard errors for {response.noun}.",
                hint=f"Use one of {listing(SCORE_KINDS)}.",
            )
        if self.se in CLUSTERED and not space.is_grouped:
            raise InputError(
                "Clustered standard errors need several groups.",
                hint="Name the clusters' column in group=.",
            )
        if self.se == "cluster" and space.sample.stream:
            raise InputError("Streamed rows can't have those errors.", hint='Use se="cr2".')
        if self.se == "serial" and (space.times is None or not np.ptp(space.times)):
            raise InputError("Serial errors need several times.", hint="Name them in time=.")
        if space.sample.design.absorbed:
            return PreparedFixedEffects(space, self.se)
        if self.se == "cr2" and len(space.clusters) > 1:
            raise InputError("CR2 errors are for one column of groups.", hint='Use se="cluster".')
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
        fits = self.engine.fit_work(self.design.width + 1, hessians=14, gradients=18)
        return fits + self.engine.tests_work()

    def leave_one_out(self, path: Path) -> Shortcut | None:
        return self.engine.leave_one_out(path)
