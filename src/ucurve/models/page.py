"""A model that fits on a page: a base and some lines, held as the numbers that are printed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ucurve.data.bases.bins import Gaps
from ucurve.data.bases.lines import Hinge, LevelSet, Threshold
from ucurve.data.encoding.design import Design, Factor
from ucurve.models.base import FittedModel
from ucurve.models.covariates import CovariateRows
from ucurve.models.sums import SumOfTerms
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats, slices
from ucurve.responses.links import Log


@dataclass(frozen=True)
class Line:
    """``points`` times some factors, in one of the model's linear predictors.

    Over the training rows, the factors' product has this ``mean``, and is not zero in a ``share``.
    """

    factors: tuple[Factor, ...]
    points: float
    predictor: int
    mean: float
    share: float


@dataclass(frozen=True)
class OddsScale:
    """A scorecard's scale. At this ``score`` the ``odds`` against the positive class are so many
    to 1, and each ``double`` more points doubles them."""

    score: float
    odds: float
    double: float

    def __post_init__(self) -> None:
        if not (0 < self.odds < math.inf and self.double and math.isfinite(self.score)):
            raise ValueError("a scorecard has no scale")

    @property
    def slope(self) -> float:
        """The log odds of one point."""
        return -math.log(2) / self.double

    def log_odds(self, score: Floats) -> Floats:
        return (score - self.score) * self.slope - math.log(self.odds)


@dataclass(frozen=True, eq=False)
class Page(SumOfTerms):
    """A ``start`` for each linear predictor, and the ``lines`` that add to it.

    Under a log link the start is an amount, and points are percentages that multiply it. A
    scorecard's start and points are on its ``scale``.
    """

    kind = "page"
    new_level = "They are none of the levels that the page names."
    new_gap = "The page says what they count as."

    start: Floats
    lines: tuple[Line, ...]
    scale: OddsScale | None = None

    @cached_property
    def intercepts(self) -> Floats:
        if self.scale is not None:
            return self.scale.log_odds(self.start)
        return np.log(self.start) if isinstance(self.link, Log) else self.start

    @cached_property
    def slopes(self) -> Floats:
        """The lines' coefficients, with a row for each linear predictor."""
        points = np.array([line.points for line in self.lines])
        if self.scale is not None:
            points *= self.scale.slope
        elif isinstance(self.link, Log):
            points = np.log1p(points / 100)
        predictors = np.arange(len(self.start))[:, None]
        return np.asarray(points * (predictors == [line.predictor for line in self.lines]))

    def base(self) -> Floats:
        return np.asarray(self.intercepts + self.slopes @ [line.mean for line in self.lines])

    def terms(self, design: Design) -> Sequence[Term]:
        return self._terms

    @cached_property
    def _terms(self) -> list[Term]:
        terms = []
        for line, slopes in zip(self.lines, self.slopes.T, strict=True):
            shape = (1,) * len(line.factors)
            terms.append(Term(line.factors, slopes.reshape(-1, *shape), np.full(shape, line.mean)))
        return terms

    def linear_predictor(self, X: Floats, design: Design) -> Floats:
        eta = np.tile(self.intercepts, (len(X), 1))
        for some in slices(len(X)):
            rows = CovariateRows(X[some], design)
            for line, slopes in zip(self.lines, self.slopes.T, strict=True):
                eta[some] += np.outer(product(line.factors, rows), slopes)
        return eta

    def check(self, design: Design) -> None:
        design.response.check_link(self.link)
        with np.errstate(all="ignore"):
            if self.start.shape != (len(self.link.outputs),) or not np.isfinite(self.base()).all():
                raise ValueError("the page's numbers do not suit its link")
        for line, term in zip(self.lines, self._terms, strict=True):
            term.check(design, len(self.start))
            kinds = Hinge | Threshold | LevelSet | Gaps
            is_plain = all(isinstance(f.basis, kinds) and not f.full for f in line.factors)
            if not is_plain or not 0 <= line.predictor < len(self.start):
                raise ValueError("a line is not one that a page can have")


def product(factors: Sequence[Factor], rows: CovariateRows) -> Floats:
    """A line's product of factors in some rows."""
    return math.prod((rows.encoded(factor).ravel() for factor in factors), start=np.ones(1))


def page_of(model: FittedModel) -> Page | None:
    """The model as a page of lines, if it is one."""
    return model if isinstance(model, Page) else None
