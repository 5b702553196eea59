"""The compact model: a page of lines, each a number times a few conditions and hinges."""

from dataclasses import dataclass, field

import numpy as np

from ucurve.data.rows import Rows
from ucurve.engines.path import Path
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, check_between, check_choice, check_flag
from ucurve.methods import shape
from ucurve.methods.base import Knob, PreparedMethod, Tunable
from ucurve.methods.compact.axes import bin_rows, learn_axes
from ucurve.methods.compact.loss import TaughtLoss
from ucurve.methods.compact.path import MOST_LINES, PagePath, Student, pages
from ucurve.methods.compact.search import LineSearch
from ucurve.methods.pairwise.prepared import PreparedPairwise
from ucurve.models.covariates import CovariateRows
from ucurve.models.page import OddsScale, Page
from ucurve.numerics.arrays import Floats
from ucurve.responses.links import Identity

LINES = 20
_GRID = (0, 1, 2, 3, 5, 7, 10, 13, 16, 20, 30, 40, 60, 80, 120)


def grid_to(lines: int) -> list[int]:
    """The numbers of lines to try, on the way to so many."""
    return [*(size for size in _GRID if size < lines), lines]


@dataclass(frozen=True, kw_only=True)
class Compact(Tunable):
    """A model that fits on a page. Printing it gives the whole model.

    Args:
        grid: The limits on the number of lines to try. A line that gains too little is left out.
        link: For a gaussian target, ``"identity"`` for lines that add, or ``"log"`` for lines that
            multiply. By default, the better of them. Another family has its own link.
        monotone: For some numeric predictors, 1 if the prediction may only rise with it, or -1
            if it may only fall.
        points: For two classes, make a scorecard: each line is one condition, and whole points.
        base_score: Scale a scorecard so that this score has the ``base_odds``, and a higher score
            has less risk. Without it, points are small, and more of them mean more risk.
        base_odds: The odds against the positive class at the base score, as so many to 1.
        points_to_double: The points that double those odds.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Compact(grid=[3]))
        >>> len(model.lines)
        4
    """

    kind = "compact"
    knob = Knob("lines", large_is_simple=False, whole=True, most=MOST_LINES)
    untestable = "its lines were chosen on the same rows"
    streamed = "none"
    allowance = 20
    selects = True

    link: str | None = None
    monotone: dict[str, int] = field(default_factory=dict, hash=False)
    points: bool = False
    base_score: float | None = None
    base_odds: float = 50
    points_to_double: float = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.link is not None:
            check_choice("link", self.link, ["identity", "log"])
        object.__setattr__(self, "monotone", shape.directions(self.monotone))
        object.__setattr__(self, "points", check_flag("points", self.points))
        if self.base_score is None:
            if (self.base_odds, self.points_to_double) != (50, 20):
                raise InputError("A scorecard's scale needs a base_score, such as 600.")
            return
        if not self.points:
            raise InputError("base_score is for a scorecard.", hint="Add points=True.")
        check_between("base_score", self.base_score, -1e9, 1e9)
        check_between("base_odds", self.base_odds, 0, 1e9)
        check_between("points_to_double", self.points_to_double, 0, 1e6)

    @property
    def scale(self) -> OddsScale | None:
        if self.base_score is None:
            return None
        return OddsScale(*map(float, (self.base_score, self.base_odds, self.points_to_double)))

    def prepare(self, space: Workspace) -> PreparedMethod:
        return PreparedCompact(space, self)


class PreparedCompact(PreparedMethod):
    def __init__(self, space: Workspace, settings: Compact) -> None:
        super().__init__(space)
        sample, link = self.sample, settings.link
        response = sample.response
        if settings.points and not (response.shown.is_share and response.shape in ((), (2,))):
            raise InputError("A scorecard needs a target of two classes.")
        if link == "identity" and not isinstance(getattr(response, "link", None), Identity):
            raise InputError(f"The identity link is for numbers, and not for {response.noun}.")
        may_multiply = response.is_least_squares and sample.offset is None and sample.y.min() >= 0
        links = ["log" if link == "log" else None]
        if link is None and may_multiply and np.ptp(sample.y):
            links.append("log")
        self.settings = settings
        self.teachers = [PreparedPairwise(space, link, settings.monotone, ()) for link in links]

    def default_grid(self) -> Floats:
        return np.array(grid_to(LINES), dtype=np.float64)

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        first, settings = self.teachers[0], self.settings
        index, w = first.distinct(rows)
        likelihood = first.likelihood(index, w)
        if not likelihood.contrasts:  # Rows of one class leave nothing to fit.
            link = likelihood.outputs(np.zeros((1, 0, 1)), symmetric=True)[0]
            return PagePath(self.sample, rows, knobs, [Page(link, np.zeros(0), ())] * len(knobs))
        covariates = CovariateRows(np.asfortranarray(self.sample.X[index]), self.sample.design)
        axes = learn_axes(first.covariates, covariates, w)
        students = [
            Student(
                teacher, rows, covariates, axes, scorecard=settings.points, scale=settings.scale
            )
            for teacher in self.teachers
        ]
        return PagePath(self.sample, rows, knobs, list(pages(students, knobs.astype(int).tolist())))

    def work(self) -> float:
        return sum(teacher.work() for teacher in self.teachers)

    def is_light(self) -> bool:
        return self.sample.X.size < 30_000 and self.teachers[0].is_light()

    def is_limit(self, path: Path, position: int) -> bool:
        """Whether the path may end here: with no lines, or with a whole page of them."""
        return bool(path.knobs[position] >= LINES if position else path.knobs[0] == 0)


def compile_search(space: Workspace) -> None:
    """Compile the search's kernels, and not the teacher's, by a round with no teacher."""
    sample, teacher = space.sample, PreparedPairwise(space, None, {}, ())
    covariates = CovariateRows(np.asfortranarray(sample.X), sample.design)
    grid = bin_rows(learn_axes(teacher.covariates, covariates, sample.w), covariates, {})
    likelihood = teacher.likelihood(*teacher.distinct(space.everything))
    loss = TaughtLoss(likelihood, np.zeros((1, len(sample))), 0, is_quadratic=False)
    LineSearch(grid, loss, only_conditions=False).run([2])
