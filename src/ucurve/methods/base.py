"""What every method provides.

A :class:`Method` is settings. Bound to a sample it is a :class:`PreparedMethod`, which holds what
folds share. Fitted on some rows that gives a :class:`Path`, with a model at each knob. Any one of
those is a :class:`FittedModel`: plain arrays, which are what gets saved.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self, TypeAlias

import numpy as np
import polars as pl

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError, InputError, Note
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.numerics.criteria import Weights
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import Memo

# A default grid has at most this many values.
GRID_SIZE = 100

Shortcut: TypeAlias = Callable[[Ints], Floats]
"""Rows to their leave-one-out predictions at every knob, with NaN where only a refit will do."""


def unseen_probability(rows: int, classes: int) -> float:
    """For a class that the training rows lack: its part of one more row, shared by all classes."""
    return 1 / (classes * (rows + 1))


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
            end = "or more" if self.most == np.inf else f"to {self.most:g}"
            raise InputError(
                f"{self.symbol} can't be {grid[~valid][0]:g}.",
                hint=f"It must be a {'whole ' * self.whole}number, {self.least:g} {end}.",
            )
        return grid[::-1].copy() if self.large_is_simple else grid


@dataclass(frozen=True)
class Workspace:
    """A sample, and whatever the methods that are fitted to it together can share.

    ``everything`` is all rows, by the blocks that the folds use. ``fewest`` counts the rows of the
    smallest training set, which limits some grids, and ``fits`` the training sets. ``criterion``
    names what will choose the knob, if cross-validation on folds will not.
    """

    sample: Sample
    everything: Rows
    fewest: int
    fits: int = 1
    criterion: str | None = None
    loss: Loss | None = None
    shared: Memo = field(default_factory=Memo)

    @classmethod
    def whole(cls, sample: Sample, loss: Loss | None = None) -> "Workspace":
        """For fits on all rows alone."""
        stream = sample.stream
        rows = Rows.everything(len(sample)) if stream is None else stream.partition.without()
        return cls(sample, rows, len(sample), loss=loss)

    def weights(self, rows: Rows) -> Weights:
        """What likelihoods and pooled losses need of some rows' weights."""
        sample, partition = self.sample, rows.partition

        def by_block() -> Floats:
            if sample.stream is not None:
                return sample.stream.weights
            each = sample.w, np.log(sample.w)
            return np.array([np.bincount(partition.block_of_row, part) for part in each])

        once = len(partition.sizes) == len(sample)  # Each row that is left out has its own.
        sums = by_block() if once else self.shared.get(partition, by_block)
        return Weights(len(rows), *(sums @ rows.chosen).tolist())


@dataclass(frozen=True)
class Effect:
    """What a term adds to the prediction at each ``x``, or at each level, about its mean."""

    term: str
    feature: int
    x: Floats
    effect: Floats
    se: Floats
    df: float
    of_class: int | None = None


@dataclass(frozen=True)
class Move:
    """A step of a stepwise search, and the parameters and criterion of the model after it."""

    enters: bool
    term: str
    df: int
    score: float


@dataclass(frozen=True)
class Selection:
    """The terms that a search chose, and any ``moves`` by which it came to them."""

    terms: tuple[str, ...]
    moves: tuple[Move, ...] | None = None


@dataclass(frozen=True, eq=False)
class FittedModel(ABC):
    """One fitted model. Its fields are its saved form, under the name ``kind``."""

    kind: ClassVar[str]

    @abstractmethod
    def predict(self, X: Floats, design: Design) -> Floats:
        """Predictions for encoded rows: a number each, or a probability for each class."""

    @abstractmethod
    def check(self, design: Design) -> None:
        """Raise ``ValueError`` unless the arrays fit together, so that no kernel reads astray."""

    @classmethod
    def predict_each(cls, models: Sequence[Self], X: Floats, design: Design) -> Floats:
        """Several models' predictions of a number, a column each."""
        return np.column_stack([model.predict(X, design) for model in models])

    def tables(self, design: Design) -> dict[str, pl.DataFrame]:
        """What the model says of the predictors, by the name of the property that shows it."""
        return {}

    def untested(self) -> "FittedModel":
        """The model without its tests, which a choice among models has made invalid."""
        return self

    def estimates(self, design: Design) -> Floats:
        """The ``estimate`` column of its coefficients."""
        return np.empty(0)

    def uses(self, design: Design) -> tuple[str, ...]:
        """The terms that its predictions depend on."""
        return tuple(design.term_names)

    def statistics(self) -> dict[str, float]:
        """Figures of the whole fit, such as σ and R², where inference is valid."""
        return {}

    def band(self, X: Floats, design: Design) -> tuple[Floats, float] | None:
        """The standard error of the fitted mean at each row, and its degrees of freedom."""
        return None

    def effects(self, design: Design, points: int) -> list[Effect]:
        """The curve of each main effect, if the model is a sum of terms."""
        return []

    def beyond(self, design: Design) -> dict[int, str]:
        """For each feature that it curves in, what it does outside the training range."""
        return {}

    def derivative(self, X: Floats, design: Design, order: int) -> Floats:
        raise AbsentError("Only a smoothing spline has derivatives.")


class Path(ABC):
    """The models at some knobs, simplest first, all fitted on ``rows``."""

    def __init__(self, sample: Sample, rows: Rows, knobs: Floats, df: Floats) -> None:
        self.sample = sample
        self.rows = rows
        self.knobs = knobs
        self.df = df
        self.notes: list[Note] = []
        self.sets: list[Selection] | None = None
        self.extra: dict[str, Floats] = {}  # More columns for the curve.
        self.separated: dict[
            int, tuple[str, ...]
        ] = {}  # The terms that separate classes, by position.
        self.chunk = 2048  # The rows to predict at a time.

    @abstractmethod
    def predict(self, index: Ints) -> Floats:
        """Predictions for rows of the sample: a row each, and a column a knob."""

    @abstractmethod
    def model(self, position: int) -> FittedModel:
        """The model at one position on the path."""

    def plain_model(self, position: int) -> FittedModel:
        """Just enough of :meth:`predictor` to predict with."""
        return self.model(position)

    def predict_at(self, index: Ints, position: int) -> Floats:
        """Predictions at one knob."""
        return np.concatenate([self.predict(chunk)[:, position].copy() for chunk in chunks(index)])

    def mean_loss(self, rows: Rows, loss: Loss) -> Floats:
        """The weighted mean loss on some rows, at each knob."""
        y, w, index = self.sample.y, self.sample.w, rows.index
        total = sum(
            w[chunk] @ loss.of(y[chunk], self.predict(chunk)) for chunk in chunks(index, self.chunk)
        )
        return np.asarray(total / w[index].sum())

    def loocv(self, loss: Loss) -> Floats | None:
        """The leave-one-out error at each knob, if fitting found it on the way."""
        return None

    def notes_at(self, position: int) -> list[Note]:
        """Warnings that matter only if this position is chosen."""
        return []

    def coefficients(self) -> Floats | None:
        """The intercept and each design column's coefficient, a row a knob, if there are such."""
        return None

    def selection(self, position: int) -> Selection | None:
        return None if self.sets is None else self.sets[position]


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
        """Those of GCV, Cp, AIC, BIC and adjusted R² that are defined for the path."""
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
    """A method's settings. Its fields are its saved form, under the name ``kind``."""

    kind: ClassVar[str]
    knob: ClassVar[Knob | None] = None
    df_unit: ClassVar[tuple[str, str]] = ("degree of freedom", "degrees of freedom")
    # Why its coefficients have no standard errors or p-values.
    untestable: ClassVar[str] = ""
    # How many budgets of work a comparison allows it.
    allowance: ClassVar[float] = 1
    # Whether a numeric target's moments are all that it needs, so that the rows may be a stream.
    streams: ClassVar[bool] = True
    # Whether its models leave terms out.
    selects: ClassVar[bool] = False

    def __post_init__(self) -> None:  # noqa: B027
        """Check the settings, and put them in their saved form."""

    @property
    def label(self) -> str:
        return self.kind

    @abstractmethod
    def prepare(self, space: Workspace) -> PreparedMethod:
        """Bind the method to a sample."""

    def on(self, space: Workspace) -> PreparedMethod:
        """As :meth:`prepare`, for a sample that may be a stream."""
        if space.sample.stream is not None and not self.streams:
            raise InputError(
                "Such a fit needs all rows in memory, and these are streamed.",
                hint="--sample N runs on N rows drawn at random.",
            )
        return self.prepare(space)

    def knobs(self, prepared: PreparedMethod) -> Floats:
        """The knobs to fit, simplest first."""
        return prepared.default_grid()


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
        return prepared.default_grid() if self.grid is None else np.array(self.grid)

    def fixed_at(self, knob: float) -> "Tunable":
        return replace(self, grid=[knob])
