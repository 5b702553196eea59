"""A rival's predictions for the rows that a model is evaluated on."""

from dataclasses import dataclass, field, replace

import numpy as np

from ucurve.assess.duel import Duel, Movement, Paired
from ucurve.assess.records import Fit
from ucurve.assess.running import Reservoir, RunningMean
from ucurve.data.encoding.columns import side_numbers
from ucurve.data.encoding.features import Encoded, check_cells
from ucurve.data.reading.table import Table
from ucurve.errors import InputError, Note
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import Loss
from ucurve.options import Column
from ucurve.predict.new_rows import NewRows, batches, takes_any_exposure
from ucurve.responses.links import Log


@dataclass(frozen=True)
class Labelled:
    """The ``rows`` of a batch that have a target, with what scoring them needs."""

    rows: Ints
    y: Floats
    w: Floats
    counts: Ints
    groups: Ints | None


@dataclass
class Rival:
    """Another model or a column of predictions, and running sums of how it compares with a fit."""

    given: Fit | Column
    fit: Fit
    loss: Loss
    new: NewRows
    _losses: RunningMean = field(default_factory=RunningMean)
    _differences: RunningMean = field(default_factory=RunningMean)
    _kept: Reservoir = field(default_factory=Reservoir)
    _has_offset: bool = False

    def __post_init__(self) -> None:
        self._used = sorted(self.fit.model.features(self.fit.design))
        self._is_one_number = len(self.fit.design.response.shown.entries) == 1
        if not isinstance(other := self.given, Fit):
            if not self._is_one_number:
                raise InputError("Of three or more classes, the rival must be a model.")
            return
        labels = [
            fit.design.classes and set(fit.design.classes.labels) for fit in (self.fit, other)
        ]
        if labels[0] != labels[1]:
            raise InputError("The two models do not predict the same classes, or both a number.")
        sides = [fit.recipe.left_side for fit in (self.fit, other)]
        is_transformed = any(s and s.op != "column" and not s.is_call("cbind") for s in sides)
        if is_transformed and self.fit.recipe.target != other.recipe.target:
            raise InputError(
                f"One model predicts {self.fit.recipe.target}, the other {other.recipe.target}.",
                hint="Give the rival's predictions as a column, on this model's scale.",
            )

    def add(
        self, table: Table, rows: Encoded, predicted: Floats, labelled: Labelled | None
    ) -> list[Note]:
        """Add a batch, and return the notes that the rival has on it."""
        theirs, notes = self._predict(table, rows.offset)
        self._has_offset = rows.offset is not None
        w, y = np.ones(len(predicted)), np.full(len(predicted), np.nan)
        index, shown = np.arange(len(predicted)), self.fit.design.response.shown
        if labelled is not None:
            index, weights = labelled.rows, (labelled.w, labelled.counts, labelled.groups)
            losses = self.loss.of(labelled.y, np.stack([predicted[index], theirs[index]], axis=1))
            self._losses.add(losses[:, 1], *weights)
            self._differences.add(losses[:, 0] - losses[:, 1], *weights)
            w, y = labelled.w * labelled.counts, one_number(self.fit, labelled.y)
        if self._is_one_number:
            exposure = w
            if rows.offset is not None and self._is_log():
                exposure = w * np.exp(rows.offset[index])
            pair = (w * shown.of_interest(side[index]) for side in (predicted, theirs))
            self._kept.add(exposure, *pair, w * y, rows.X[index][:, self._used])
        return notes

    def duel(self) -> Duel:
        name = self.given if isinstance(self.given, str) else "the rival"
        unit = "exposure" if self._has_offset and self._is_log() else "rows"
        movement, features = None, [self.fit.design.features[j] for j in self._used]
        if (kept := self._kept.rows) is not None:
            movement = Movement.of(Paired(*kept[:, :4].T), kept[:, 4:], features)
        if not self._losses.cases:
            return Duel(name, unit, None, None, movement)
        error, difference = self._losses.mean().error(0), self._differences.mean().difference(0)
        return Duel(name, unit, error, difference, movement)

    def _is_log(self) -> bool:
        return isinstance(getattr(self.fit.design.response, "link", None), Log)

    def _predict(self, table: Table, offset: Floats | None) -> tuple[Floats, list[Note]]:
        other, classes = self.given, self.fit.design.classes
        if not isinstance(other, Fit):
            return self._read(table), []
        options = self.new.given if other.design.offset else {}
        if takes_any_exposure(other) and offset is not None and self._is_log():
            options = {"exposure": np.exp(offset)}
        _, (X, offset), _, notes, _ = next(batches(other, NewRows(table.afresh(), options)))
        response, predicted = other.design.response, other.model.without_offset(X, other.design)
        predicted = predicted if offset is None else response.with_offset(predicted, offset)
        if classes and other.design.classes:
            predicted = predicted[:, [*map(other.design.classes.labels.index, classes.labels)]]
        return response.floored(predicted), [
            replace(note, message=f"For the rival: {note.message}") for note in notes
        ]

    def _read(self, table: Table) -> Floats:
        """A column of predictions. For two classes, they are the positive one's probabilities."""
        (x, name), shown = side_numbers(table, self.given, "rival"), self.fit.design.response.shown
        is_valid, hint = np.isfinite(x), "Each row needs the rival's prediction."
        if shown.is_share:
            is_valid, hint = (x >= 0) & (x <= 1), "Give each row's probability, from 0 to 1."
        elif self.loss.name == "deviance":
            is_valid, hint = is_valid & (x > 0), "This deviance needs predictions above 0."
        check_cells(x, is_valid, np.arange(len(x)), "rival", name, hint)
        if self.fit.design.classes is None:
            return x
        return np.column_stack([x, 1 - x] if 0 in shown.entries else [1 - x, x])


def one_number(fit: Fit, y: Floats) -> Floats:
    """Targets as numbers: of two classes, whether each is the positive one."""
    classes = fit.design.classes
    return y if classes is None else np.isin(y, list(classes.shown.entries)).astype(np.float64)
