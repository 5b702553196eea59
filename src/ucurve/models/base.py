"""The interface of every fitted model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl
from scipy.special import stdtrit

from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import Feature
from ucurve.errors import AbsentError
from ucurve.models.covariates import Changes, Covariate, with_changes
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats


@dataclass(frozen=True)
class Effect:
    """A term's effect on one linear predictor at each ``x``, or at each level, about its mean.

    If it is that of a whole ``variable``, x is that column's, and may stand for some ``bands``.
    Correcting any bias would ``shift`` it.
    """

    term: str
    covariate: Covariate
    x: Floats
    effect: Floats
    se: Floats
    df: Floats
    output: int = 0
    variable: Feature | None = None
    bands: tuple[str, ...] = ()
    shift: Floats | None = None

    def describe(self, design: Design) -> Feature:
        return self.variable or self.covariate.describe(design)

    def with_band(self, other: "Effect") -> "Effect":
        """The effect with the band that it has on another grid."""
        parts = other.se, other.df, 0 * other.x if other.shift is None else other.shift
        se, df, shift = (np.interp(self.x, other.x, values) for values in parts)
        return replace(self, se=se, df=df, shift=shift)

    def reach(self, level: float) -> Floats:
        """How far the band goes below the effect at each x, and how far above."""
        margin = stdtrit(self.df, (1 + level) / 2) * self.se
        shift = 0 if self.shift is None else self.shift
        return np.maximum([margin - shift, margin + shift], 0)


@dataclass(frozen=True)
class Surface:
    """A pair's addition to its main effects, by ``x`` (a row each) and ``x2`` (a column each).

    A triple has a surface for each band of its third covariate, at a value ``x3`` in that band.
    """

    term: str
    covariates: tuple[Covariate, ...]
    x: Floats
    x2: Floats
    effect: Floats
    output: int = 0
    x3: float | None = None


@dataclass
class Contributions:
    """A ``base`` for each of some ``outputs``, and what each set of features adds in each row."""

    outputs: tuple[int, ...]
    base: Floats
    rows: int
    parts: dict[tuple[int, ...], Floats] = field(default_factory=dict)

    def of(self, features: Iterable[int]) -> Floats:
        """Some features' part, with a row for each output: zero until added to in place."""
        if (key := tuple(sorted(set(features)))) not in self.parts:
            self.parts[key] = np.zeros((len(self.outputs), self.rows))
        return self.parts[key]


@dataclass(frozen=True, eq=False)
class FittedModel(ABC):
    """One fitted model. It is saved under the name ``kind``."""

    kind: ClassVar[str]
    # Whether a prediction takes no longer for there having been more training rows.
    is_quick: ClassVar[bool] = False
    # Whether it is made of its training rows, which a file of it would give away.
    holds_rows: ClassVar[bool] = False
    # What it does with levels and gaps that the training rows did not have.
    new_level: ClassVar[str] = "They get the average effect."
    new_gap: ClassVar[str] = "The training mean stands in for them."

    @abstractmethod
    def without_offset(self, X: Floats, design: Design) -> Floats:
        """Predictions for encoded rows whose offset is zero."""

    @abstractmethod
    def check(self, design: Design) -> None:
        """Raise ``ValueError`` unless the arrays fit together, so that no kernel reads astray."""

    def predict(self, X: Floats, design: Design, offset: Floats | None) -> Floats:
        """Predictions for encoded rows: a number each, or a probability for each class."""
        predicted = self.without_offset(X, design)
        return predicted if offset is None else design.response.with_offset(predicted, offset)

    @classmethod
    def predict_each(cls, models: Sequence[Self], X: Floats, design: Design) -> Floats:
        """Several models' predictions of a number with no offset, a column each."""
        return np.column_stack([model.without_offset(X, design) for model in models])

    def counterfactual(self, X: Floats, design: Design) -> Callable[[Changes], Floats]:
        """A function from changes in some rows to their predictions, without the offset."""
        return lambda changes: self.without_offset(with_changes(X, changes), design)

    def terms(self, design: Design) -> Sequence[Term]:
        """The terms, if the model is a sum of them."""
        return ()

    def tables(self, design: Design) -> dict[str, pl.DataFrame]:
        """The model's tables about the predictors, by the name of the property that shows each."""
        return {}

    def untested(self) -> "FittedModel":
        """The model without its tests, which a choice among models has made invalid."""
        return self

    def estimates(self, design: Design) -> Floats:
        """The ``estimate`` column of the coefficients."""
        return np.empty(0)

    def uses(self, design: Design) -> tuple[str, ...]:
        """The terms that the predictions depend on."""
        return tuple(design.term_names)

    def features(self, design: Design) -> set[int]:
        """The positions of the features that the predictions depend on."""
        return set(range(len(design.features)))

    def statistics(self) -> dict[str, float]:
        """Figures of the whole fit, such as σ and R², where inference is valid."""
        return {}

    def confidence(
        self, X: Floats, design: Design, offset: Floats | None, level: float
    ) -> dict[str, Floats] | None:
        """The columns of an interval for the mean at each row, if the model has one."""
        return None

    def effects(self, design: Design, points: int) -> list[Effect]:
        """The curve of each main effect, if the model is a sum of terms."""
        return []

    def contributions(self, X: Floats, design: Design) -> Contributions:
        raise AbsentError("This model's predictions can't be taken apart.")

    def neighbours(self, X: Floats, design: Design) -> pl.DataFrame | None:
        """The training points that each row's prediction is made of, if it is made so."""
        return None

    def surfaces(self, design: Design, points: int) -> list[Surface]:
        """The surface of each pair, on a grid with a quarter of so many points a side."""
        return []

    def beyond(self, design: Design) -> dict[int, str]:
        """The model's behaviour outside the training range, for each feature it curves in."""
        return {}

    def derivative(self, X: Floats, design: Design, order: int) -> Floats:
        raise AbsentError("Only a smoothing spline has derivatives.")
