"""The path: every model on a grid of knobs, fitted on one set of rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ucurve.data.rows import Rows
from ucurve.data.sample import Sample
from ucurve.errors import Note
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import parallel_map

# A default grid has at most this many values.
GRID_SIZE = 100

Separated: TypeAlias = dict[int, tuple[str, ...]]
"""The terms to blame at each position whose likelihood has no maximum."""

Shortcut: TypeAlias = Callable[[Ints], Floats]
"""Takes rows to their leave-one-out predictions at every knob: NaN where only a refit will do."""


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
        self.separated: Separated = {}
        self.chunk = 2048  # The rows to predict at a time.
        self._training_losses: dict[Loss, Floats] = {}

    @abstractmethod
    def without_offset(self, index: Ints) -> Floats:
        """Predictions at every knob, as if the rows' offsets were zero."""

    @abstractmethod
    def model(self, position: int) -> FittedModel:
        """The model at one position on the path."""

    def plain_model(self, position: int) -> FittedModel:
        """The model at one position, with just enough to predict with."""
        return self.model(position)

    def without_offset_at(self, index: Ints, position: int) -> Floats:
        parts = (self.without_offset(chunk)[:, position].copy() for chunk in chunks(index))
        return np.concatenate(list(parts))

    def predict(self, index: Ints) -> Floats:
        """Predictions for rows of the sample: a row each, and a column a knob."""
        return self.sample.with_offset(self.without_offset(index), index)

    def predict_at(self, index: Ints, position: int) -> Floats:
        """Predictions at one knob."""
        return self.sample.with_offset(self.without_offset_at(index, position), index)

    def mean_loss(self, rows: Rows, loss: Loss) -> Floats:
        """The weighted mean loss on some rows, at each knob."""
        y, w, index = self.sample.y, self.sample.w, rows.index

        def total(chunk: Ints) -> Floats:
            return w[chunk] @ loss.of(y[chunk], self.predict(chunk))

        # The first goes alone: it may start shared work that has threads of its own.
        parts = list(chunks(index, self.chunk))
        totals = *map(total, parts[:1]), *parallel_map(total, parts[1:], worth=len(parts) > 4)
        return np.asarray(sum(totals) / w[index].sum())

    def training_loss(self, loss: Loss) -> Floats:
        if loss not in self._training_losses:
            self._training_losses[loss] = self.mean_loss(self.rows, loss)
        return self._training_losses[loss]

    def loocv(self, loss: Loss) -> Floats | None:
        """The leave-one-out error at each knob, if fitting found it on the way."""
        return None

    def notes_at(self, position: int) -> list[Note]:
        """Warnings that matter only if this position is chosen."""
        return []

    def coefficients(self) -> Floats | None:
        """The intercept and each column's coefficient, by knob and linear predictor, if any."""
        return None

    def selection(self, position: int) -> Selection | None:
        return None if self.sets is None else self.sets[position]
