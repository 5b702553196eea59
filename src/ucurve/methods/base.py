"""What every method provides.

A :class:`Method` is settings. Bound to a sample it is a :class:`PreparedMethod`, which holds what
folds share. Fitted on some rows that gives a :class:`Path`, with a model at each knob. Any one of
those is a :class:`FittedModel`: plain arrays, which are what gets saved.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, TypeVar

import numpy as np

from ucurve.data.rows import Rows
from ucurve.engines.path import GRID_SIZE, Path, Shortcut
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats
from ucurve.signatures import describe, described

MethodClass = TypeVar("MethodClass", bound=type)


def with_inherited_help(method: MethodClass) -> MethodClass:
    """Add to a method's docstring the arguments that its first base class describes."""
    describe(method, described(method.__bases__[0]))
    return method


def thin(grid: Floats, size: int = GRID_SIZE) -> Floats:
    """At most ``size`` values: all of the first ones, and then ever fewer up to the last."""
    if len(grid) <= size:
        return grid
    leaps = np.geomspace(1, len(grid) - size + 1, size).round().astype(np.int64)
    return np.asarray(grid[np.arange(size) - 1 + leaps])


@dataclass(frozen=True)
class Knob:
    """The setting that a method's flexibility varies with."""

    symbol: str
    large_is_simple: bool
    whole: bool = False
    least: float = 0
    most: float = np.inf

    def arrange(self, values: Sequence[float] | Floats | float) -> Floats:
        """Valid values, without repeats, simplest first."""
        try:
            grid = np.unique(np.array(values, dtype=np.float64, ndmin=1))
        except (TypeError, ValueError) as error:
            raise InputError(f"Values of {self.symbol} must be numbers, not {values!r}.") from error
        if not len(grid):
            raise InputError(f"The grid of {self.symbol} is empty.")
        valid = (grid >= self.least) & (grid <= self.most)
        if self.whole:
            valid &= (grid == np.round(grid)) & (grid < 2**53)
        if not valid.all():
            what = "whole number" if self.whole else "number"
            end = "or more" if self.most == np.inf else f"to {self.most:g}"
            raise InputError(
                f"{self.symbol} can't be {grid[~valid][0]:g}.",
                hint=f"It must be a {what}, {self.least:g} {end}.",
            )
        return grid[::-1].copy() if self.large_is_simple else grid


class PreparedMethod(ABC):
    """A method prepared on a sample. Its methods are called from several threads at once."""

    def __init__(self, space: Workspace) -> None:
        self.space = space
        self.sample = space.sample

    @abstractmethod
    def fit(self, rows: Rows, knobs: Floats) -> Path:
        """The path on these rows alone."""

    def default_grid(self) -> Floats:
        """Knobs from the simplest model to the most flexible. A method without a knob has NaN."""
        return np.array([np.nan])

    def racing_grid(self) -> Floats:
        """The part of the default grid that is worth its work in a race."""
        return self.default_grid()

    def objection(self) -> str | None:
        """Why a comparison is better off without this method, though it could be fitted."""
        return None

    def work(self) -> float:
        """Roughly the nanoseconds that all fits would take on one core, from the sizes alone."""
        return 0.0

    def is_light(self) -> bool:
        """Whether a fit is mostly small steps of Python, for which threads would only queue."""
        return False

    def leave_one_out(self, path: Path) -> Shortcut | None:
        """An exact way to leave out each of the path's rows without refitting, if there is one."""
        return None

    def criteria(self, path: Path) -> dict[str, Floats]:
        """The path's GCV, Cp, AIC, BIC and adjusted R², where they are defined."""
        return {}

    def describe(self, path: Path) -> dict[str, Floats]:
        """More columns for the curve of the path on all rows."""
        return path.extra

    def is_limit(self, path: Path, position: int) -> bool:
        """Whether, at this end of the path on all rows, a wider grid would hold nothing new."""
        return False

    def knob_at(self, quantity: str, value: float) -> float:
        """The knob at which a column of the curve, such as ``budget``, has this value."""
        raise InputError(f"This method has no {quantity}.", hint="Give its knob instead.")


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A method's settings. They are saved with a model, under the name ``kind``."""

    kind: ClassVar[str]
    knob: ClassVar[Knob | None] = None
    df_unit: ClassVar[tuple[str, str]] = ("degree of freedom", "degrees of freedom")
    # Why its coefficients have no standard errors or p-values.
    untestable: ClassVar[str] = ""
    # How many budgets of work a comparison allows it. A race runs those with more first.
    allowance: ClassVar[float] = 1
    # The targets for which its rows may stay in their files.
    streamed: ClassVar[Literal["none", "least squares", "all"]] = "least squares"
    # Whether its models leave terms out.
    selects: ClassVar[bool] = False
    # Whether it takes fixed effects.
    absorbs: ClassVar[bool] = False
    # Whether its models come from rows, and so can be fitted again.
    is_fitted: ClassVar[bool] = True

    def __post_init__(self) -> None:  # noqa: B027
        """Check the settings, and put them in their saved form."""

    @property
    def label(self) -> str:
        return self.kind

    @abstractmethod
    def prepare(self, space: Workspace) -> PreparedMethod:
        """Bind the method to a sample."""

    def for_resamples(self) -> "Method":
        """This method, without the work that only its standard errors need."""
        return self

    def streams(self, *, by_moments: bool) -> bool:
        """Whether the method takes a stream, for least squares or for another response."""
        return self.streamed == "all" or (by_moments and self.streamed == "least squares")

    def allowance_on(self, space: Workspace) -> float:
        return self.allowance

    def on(self, space: Workspace) -> PreparedMethod:
        """Bind the method to a sample, refusing a stream that it can't fit."""
        response = space.sample.response
        if space.sample.design.absorbed and not self.absorbs:
            raise InputError(
                "Only the linear method takes fixed effects.",
                hint="For another, add them as categories: y ~ x + C(firm).",
            )
        if space.sample.stream and not self.streams(by_moments=response.is_least_squares):
            which = "" if self.streamed == "none" else f" for {response.noun}"
            raise InputError(
                f"Such a method can't stream{which}, so it was not fitted.",
                hint="sample=N fits every method on N rows drawn at random.",
            )
        return self.prepare(space)

    def knobs(self, prepared: PreparedMethod) -> Floats:
        """The knobs to fit, simplest first."""
        return prepared.racing_grid() if prepared.space.short_grids else prepared.default_grid()


@dataclass(frozen=True, kw_only=True)
class Tunable(Method):
    """A method with a knob, and perhaps the caller's own grid for it."""

    knob: ClassVar[Knob]
    grid: Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.grid is not None:
            object.__setattr__(self, "grid", tuple(self.knob.arrange(self.grid).tolist()))

    def knobs(self, prepared: PreparedMethod) -> Floats:
        return super().knobs(prepared) if self.grid is None else np.array(self.grid)

    def fixed_at(self, knob: float) -> "Tunable":
        return replace(self, grid=[knob])
