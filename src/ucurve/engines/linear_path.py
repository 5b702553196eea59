"""What an engine finds, and the path of linear models that it makes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.engines.path import Path, Separated
from ucurve.engines.training import TrainingSet
from ucurve.errors import Note, count, listing
from ucurve.models.linear import LinearModel, LinearPredictor
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.responses.links import Link

Completion: TypeAlias = Callable[["LinearPath", int], LinearModel]
"""Makes the model at a position for showing: with whatever is known of its uncertainty."""


@dataclass
class Solutions:
    """Coefficients on a training set's standardised columns, on the scale of the ``link``.

    ``beta`` has a column for each linear predictor of each knob, and ``level`` holds their values
    at the columns' means. A fit of every column says which it ``kept``.
    """

    link: Link
    level: Floats
    beta: Floats
    df: Floats
    notes: list[Note] = field(default_factory=list)
    separated: Separated = field(default_factory=dict)
    kept: Ints | None = None
    complete: Completion | None = None

    def by_knob(self) -> Floats:
        """``beta`` by column, knob and linear predictor."""
        return self.beta.reshape(len(self.beta), len(self.df), len(self.link.outputs))

    def supports(self) -> list[Ints]:
        """The columns that each knob uses."""
        return [np.flatnonzero(beta.any(axis=1)) for beta in self.by_knob().transpose(1, 0, 2)]

    def blend(self, other: "Solutions", share: float) -> "Solutions":
        """A mix of these coefficients, in this ``share``, and another's, whose df it takes."""
        beta = self.by_knob()
        if beta.shape[2] > 1:  # Adding to every class's logit changes nothing.
            beta = beta - beta.mean(axis=2, keepdims=True)
        return replace(
            other,
            level=share * self.level + (1 - share) * other.level,
            beta=share * beta.reshape(self.beta.shape) + (1 - share) * other.beta,
            notes=self.notes + other.notes,
            complete=None,
        )


class LinearPath(Path):
    """A path of linear models. It keeps no rows, so that many paths can be held."""

    def __init__(self, training: TrainingSet, knobs: Floats, solutions: Solutions) -> None:
        super().__init__(training.regression.sample, training.rows, knobs, solutions.df)
        self.regression, self.mean, self.solutions = training.regression, training.mean, solutions
        self.level, self.slopes = training.in_design_units(solutions.beta, solutions.level)
        self.notes, self.separated = list(solutions.notes), solutions.separated
        self._outputs, self.links = len(solutions.link.outputs), [solutions.link] * len(knobs)
        if self.sample.response.has_thresholds:
            self._fit_thresholds()

    def _fit_thresholds(self) -> None:
        """Give each model its own thresholds, in place of its intercept."""
        index, likelihood = self.rows.index, self.sample.likelihood_of(self.rows)
        self.level = self.regression.origin[:-1] @ self.slopes
        etas = np.vstack([self.regression.times(some, self.slopes) for some in chunks(index)])
        self.links = list(map(likelihood.relinked, self.links, (self.level + etas).T))
        self.df = self.df + (self.sample.response.shape[0] - 2)

    def without_offset(self, index: Ints) -> Floats:
        eta = self.level + self.regression.times(index, self.slopes)
        if self.sample.response.has_thresholds:
            return np.stack([link.predict(eta[:, [k]]) for k, link in enumerate(self.links)], 1)
        return self.solutions.link.predict(eta.reshape(len(index), len(self.knobs), self._outputs))

    def without_offset_at(self, index: Ints, position: int) -> Floats:
        outputs = slice(position * self._outputs, (position + 1) * self._outputs)
        slopes = self.slopes[:, outputs].copy()
        parts = [self.regression.times(chunk, slopes) for chunk in chunks(index, 512)]
        return self.links[position].predict(self.level[outputs] + np.concatenate(parts))

    def model(self, position: int) -> LinearModel:
        complete = self.solutions.complete
        return self.plain_model(position) if complete is None else complete(self, position)

    def plain_model(self, position: int) -> LinearModel:
        outputs = range(position * self._outputs, (position + 1) * self._outputs)
        model = self.model_of([(self.level[k], self.slopes[:, k]) for k in outputs])
        return replace(model, link=self.links[position])

    def model_of(self, coefficients: Sequence[tuple[Any, Floats]]) -> LinearModel:
        """The model with this level and these slopes for each linear predictor."""
        design, origin = self.regression.design, self.regression.origin[:-1]
        predictors = tuple(
            LinearPredictor(float(level), origin, slopes.copy(), self.mean[:-1])
            for level, slopes in coefficients
        )
        terms = None if design is self.sample.design else design.terms
        return LinearModel(self.solutions.link, predictors, terms)

    def coefficients(self) -> Floats | None:
        if self.regression.design is not self.sample.design:
            return None
        intercepts = self.level - self.regression.origin[:-1] @ self.slopes
        table = np.column_stack([intercepts, self.slopes.T])
        return table.reshape(len(self.knobs), self._outputs, 1 + len(self.slopes))

    def notes_at(self, position: int) -> list[Note]:
        kept = self.solutions.kept
        return [] if kept is None else _redundancy(self.regression.design, kept, len(self.sample))


def _redundancy(design: Design, kept: Ints, rows: int) -> list[Note]:
    notes = []
    if names := tuple(design.names[j] for j in np.setdiff1d(np.arange(design.width), kept)):
        message = (
            f"The linear fit dropped {count(len(names), 'redundant column')}, constant or "
            f"determined by others: {listing(names)}."
        )
        notes.append(Note("collinear", message, names))
    if len(kept) + design.intercept >= rows:
        message = (
            f"The model has a coefficient for each of the {rows:,} rows, so it fits them exactly "
            "and will predict badly. Ridge and the lasso suit such data."
        )
        notes.append(Note("saturated", message))
    return notes
