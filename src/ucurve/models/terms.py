"""The form of every model but k-NN and trees: a sum of terms on its link's scale."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ucurve.data.encoding.design import Design
from ucurve.models.axes import Covariate
from ucurve.models.base import Contributions, Effect, FittedModel
from ucurve.numerics.arrays import Floats
from ucurve.responses.links import Link

_CHUNK = 8192


@dataclass(frozen=True)
class FittedTerm:
    """A function of some ``features`` of encoded rows, centred on the training rows.

    It adds to the linear predictor of one ``output``. ``se`` gives its standard error, on ``df``
    degrees of freedom, and ``mean_root`` a root of the variance of its weighted mean over some
    rows. A term that only marks a feature's gaps has no curve.
    """

    name: str
    features: tuple[int, ...]
    value: Callable[[Floats], Floats]
    se: Callable[[Floats], Floats] | None = None
    df: float = np.nan
    output: int = 0
    marks_gaps: bool = False
    mean_root: Callable[[Floats, Floats], Floats] | None = None


@dataclass(frozen=True, eq=False)
class SumOfTerms(FittedModel):
    """η = base + Σ terms + offset, for each linear predictor that the ``link`` takes."""

    is_quick = True

    link: Link

    @abstractmethod
    def base(self) -> Floats:
        """Each linear predictor's value where all terms are zero."""

    @abstractmethod
    def terms(self, design: Design) -> list[FittedTerm]:
        """The terms that are not zero everywhere."""

    def linear_predictor(self, X: Floats, design: Design) -> Floats:
        """η without the offset: a row each, and a column for each linear predictor."""
        eta = np.tile(self.base(), (len(X), 1))
        for term in self.terms(design):
            eta[:, self.link.outputs.index(term.output)] += term.value(X)
        return eta

    def band(self, X: Floats, design: Design) -> tuple[Floats, float] | None:
        """Of a lone linear predictor: its standard error at each row, and the df of that."""
        return None

    def without_offset(self, X: Floats, design: Design) -> Floats:
        return self.link.predict(self.linear_predictor(X, design))

    def confidence(
        self, X: Floats, design: Design, offset: Floats | None, level: float
    ) -> dict[str, Floats] | None:
        if (band := self.band(X, design)) is None:
            return None
        eta, (se, df) = self.linear_predictor(X, design)[:, 0], band
        eta = eta if offset is None else eta + offset
        return self.link.interval(eta, se, stdtrit(df, (1 + level) / 2) * se)

    def contributions(self, X: Floats, design: Design) -> Contributions:
        found, terms = Contributions(self.link.outputs, self.base(), len(X)), self.terms(design)
        for start in range(0, max(len(X), 1), _CHUNK):
            rows = slice(start, start + _CHUNK)
            by_column = np.asfortranarray(X[rows])
            for term in terms:
                part = found.of(term.features)[found.outputs.index(term.output)]
                part[rows] += term.value(by_column)
        return found

    def effects(self, design: Design, points: int) -> list[Effect]:
        effects = []
        for term in self.terms(design):
            if len(term.features) > 1 or term.marks_gaps:
                continue
            x = (covariate := Covariate(term.features[0])).grid(design, points)
            rows = np.broadcast_to(x[:, None], (len(x), len(design.features)))
            se = np.full(len(x), np.nan) if term.se is None else term.se(rows)
            found = term.value(rows)
            effects.append(Effect(term.name, covariate, x, found, se, term.df, term.output))
        return effects
