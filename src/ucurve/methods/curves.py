"""The linear model with every numeric predictor in a basis: polynomials, steps and splines."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ucurve.data.bases import splines
from ucurve.data.bases.basis import MOST_COLUMNS, MOST_DEGREE, Basis, Poly
from ucurve.data.bases.bins import Steps
from ucurve.data.rows import Rows
from ucurve.data.sample import Sample
from ucurve.engines.path import Path, Shortcut
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, Note, check_whole
from ucurve.methods.base import Knob, PreparedMethod, Tunable
from ucurve.methods.expansion import distinct_values, with_bases
from ucurve.methods.linear import PreparedLinear
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import Loss

# A default grid stops before the model has more columns than this.
_MOST_WIDTH = 300
# In a race it stops at this, after its first three knobs: for least squares, and for other fits.
_MOST_RACING_WIDTH = {True: 80, False: 25}
_RACING_KNOBS = 9


@dataclass(frozen=True, kw_only=True)
class Curves(Tunable):
    """A method that gives each predictor as much of a basis as its distinct values allow.

    A predictor with too few values for the smallest curve enters as a line.
    """

    df_unit = ("coefficient", "coefficients")
    untestable = "the same rows chose its flexibility; model.at(knob) tests a knob as if given"

    def prepare(self, space: Workspace) -> PreparedMethod:
        return PreparedCurves(space, self)

    @abstractmethod
    def basis(self, name: str, x: Floats, distinct: int, knob: int) -> tuple[Basis, str]:
        """The basis for a predictor's values, and the formula term that would give it."""

    @property
    def least_distinct(self) -> int:
        return 3

    def knob_range(self, predictors: int) -> range:
        return range(1, 21 if predictors <= 2 else 9)


@dataclass(frozen=True, kw_only=True)
class Polynomial(Curves):
    """A polynomial in each numeric predictor.

    Args:
        grid: The degrees to try.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Polynomial(grid=[2]))
        >>> round(model.df)
        20
    """

    kind = "polynomial"
    knob = Knob("degree", large_is_simple=False, whole=True, least=1, most=MOST_DEGREE)

    def basis(self, name: str, x: Floats, distinct: int, knob: int) -> tuple[Basis, str]:
        degree = min(knob, distinct - 1)
        return Poly.learn(x, degree), f"poly({name}, {degree})"

    def knob_range(self, predictors: int) -> range:
        return range(1, 11 if predictors <= 2 else 7)


@dataclass(frozen=True, kw_only=True)
class Step(Curves):
    """A level for each piece of equal width, in each numeric predictor.

    Args:
        grid: The numbers of pieces to try.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Step(grid=[3]))
        >>> round(model.df)
        20
    """

    kind = "step"
    knob = Knob("pieces", large_is_simple=False, whole=True, least=1, most=MOST_COLUMNS)

    def basis(self, name: str, x: Floats, distinct: int, knob: int) -> tuple[Basis, str]:
        return Steps.learn(x, knob), f"cut({name}, {knob})"


@dataclass(frozen=True, kw_only=True)
class Spline(Curves):
    """B-splines in each numeric predictor, with knots at quantiles.

    Args:
        grid: Each predictor's degrees of freedom to try.
        degree: The pieces' degree: 1 for lines, 3 for cubics.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Spline(grid=[2], degree=1))
        >>> round(model.df)
        20
    """

    kind = "spline"
    knob = Knob("df", large_is_simple=False, whole=True, least=1, most=MOST_COLUMNS)

    degree: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "degree", check_whole("degree", self.degree, 1, 10))

    def basis(self, name: str, x: Floats, distinct: int, knob: int) -> tuple[Basis, str]:
        df, degree = min(knob, distinct - 1), f", degree={self.degree}" if self.degree != 3 else ""
        return splines.b_spline(x, df, degree=self.degree), f"bs({name}, df={df}{degree})"

    @property
    def least_distinct(self) -> int:
        return max(self.degree + 1, 3)

    def knob_range(self, predictors: int) -> range:
        return range(self.degree, self.degree + (18 if predictors <= 2 else 6))


@dataclass(frozen=True, kw_only=True)
class NaturalSpline(Curves):
    """Cubic splines that go on as lines beyond the data.

    Args:
        grid: Each predictor's degrees of freedom to try.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.NaturalSpline(grid=[2]))
        >>> round(model.df)
        20
    """

    kind = "natural-spline"
    knob = Knob("df", large_is_simple=False, whole=True, least=1, most=MOST_COLUMNS)

    def basis(self, name: str, x: Floats, distinct: int, knob: int) -> tuple[Basis, str]:
        df = min(knob, distinct - 1)
        return splines.natural_spline(x, df), f"ns({name}, df={df})"


class PreparedCurves(PreparedMethod):
    """A linear model for each knob. Folds share its basis and its moments."""

    def __init__(self, space: Workspace, settings: Curves) -> None:
        super().__init__(space)
        self.settings = settings
        distinct = [distinct_values(space, term) for term in self.sample.design.terms]
        self.distinct = [count for count in distinct if count >= settings.least_distinct]
        if not self.distinct:
            raise InputError(
                f"It needs a numeric predictor with {settings.least_distinct} or more values."
            )

    def default_grid(self) -> Floats:
        return self._grid

    def racing_grid(self) -> Floats:
        """The knobs to race. Each is a separate fit, so the later ones are further apart.

        The widest are left out, since the additive model does what they would.
        """
        most = _MOST_RACING_WIDTH[self.sample.response.is_least_squares]
        wide = [k for k, knob in enumerate(self._grid) if self._width(int(knob)) > most]
        grid = self._grid[: max(min(wide, default=len(self._grid)), 3)]
        ranks = np.geomspace(1, len(grid), _RACING_KNOBS).round().astype(int)
        return np.asarray(grid[np.unique(ranks) - 1])

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        if self.sample.stream and rows.is_everything:
            self.sample.stream.expect([self.at(knob).design for knob in knobs])
        paths = [self.at(knob).fit(rows, knobs[k : k + 1]) for k, knob in enumerate(knobs)]
        return CurvesPath(self.sample, rows, knobs, paths)

    def at(self, knob: float) -> PreparedLinear:
        return self.space.shared.get((self, knob), lambda: self._prepare(int(knob)))

    def objection(self) -> str | None:
        first = self.settings.grid[0] if self.settings.grid else self._grid[0]
        if self._width(int(first)) < self.space.fewest:
            return None
        return f"Even its simplest model has too many coefficients for {self.space.fewest:,} rows."

    def work(self) -> float:
        return sum(self.at(knob).work() for knob in self.settings.knobs(self))

    def is_light(self) -> bool:
        return self.at(self.settings.knobs(self)[-1]).is_light()

    def leave_one_out(self, path: Path) -> Shortcut | None:
        assert isinstance(path, CurvesPath)
        at_knobs = (self.at(one.knobs[0]).leave_one_out(one) for one in path.paths)
        shortcuts = [shortcut for shortcut in at_knobs if shortcut is not None]
        if len(shortcuts) < len(path.paths):
            return None
        return lambda index: np.concatenate([shortcut(index) for shortcut in shortcuts], axis=1)

    def criteria(self, path: Path) -> dict[str, Floats]:
        assert isinstance(path, CurvesPath)
        at_knobs = [self.at(one.knobs[0]).criteria(one) for one in path.paths]
        columns = {
            name: np.concatenate([criteria.get(name, [np.nan]) for criteria in at_knobs])
            for name in at_knobs[0]
        }
        if "cp" in columns:  # σ² comes from the most flexible model. 1 − adjusted R² is each one's.
            n, noise = len(path.rows), 1 - columns["adj_r2"]
            columns["cp"] = noise * (n - path.df) / (noise[-1] or np.nan) - n + 2 * path.df
        return columns

    def is_limit(self, path: Path, position: int) -> bool:
        knob = path.knobs[position]
        return bool(knob == self.settings.knob_range(1)[0] or knob >= max(self.distinct) - 1)

    @cached_property
    def _grid(self) -> Floats:
        first, *rest = self.settings.knob_range(len(self.distinct))
        most = min(_MOST_WIDTH, self.space.fewest // 2)
        fitting = [k for k in rest if k < max(self.distinct) and self._width(k) <= most]
        return np.array([first, *fitting], dtype=np.float64)

    def _width(self, knob: int) -> int:
        """The most coefficients that the model can have."""
        return 1 + self.sample.design.width + sum(min(knob, n - 1) - 1 for n in self.distinct)

    def _prepare(self, knob: int) -> PreparedLinear:
        basis = partial(self.settings.basis, knob=knob)
        design = with_bases(self.space, self.settings.least_distinct, basis)
        return PreparedLinear(self.space, design)


class CurvesPath(Path):
    def __init__(self, sample: Sample, rows: Rows, knobs: Floats, paths: list[Path]) -> None:
        super().__init__(sample, rows, knobs, np.concatenate([path.df for path in paths]))
        self.paths = paths
        self.notes += [note for path in paths for note in path.notes]
        self.separated = {k: path.separated[0] for k, path in enumerate(paths) if path.separated}

    def without_offset(self, index: Ints) -> Floats:
        return np.concatenate([path.without_offset(index) for path in self.paths], axis=1)

    def without_offset_at(self, index: Ints, position: int) -> Floats:
        return self.paths[position].without_offset_at(index, 0)

    def mean_loss(self, rows: Rows, loss: Loss) -> Floats:
        return np.concatenate([path.mean_loss(rows, loss) for path in self.paths])

    def notes_at(self, position: int) -> list[Note]:
        return self.paths[position].notes_at(0)

    def plain_model(self, position: int) -> FittedModel:
        return self.paths[position].plain_model(0)

    def model(self, position: int) -> FittedModel:
        model = self.paths[position].model(0)
        return model if len(self.paths) == 1 else model.untested()
