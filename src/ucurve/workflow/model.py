"""A fitted model: what ``uc.fit`` and ``uc.load`` return."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.assess.tune import move
from ucurve.data.features import encode, extrapolation, outside_range
from ucurve.data.sample import Sample
from ucurve.data.table import Data, as_table
from ucurve.errors import AbsentError, InputError, Note, check_level, check_whole
from ucurve.numerics.arrays import Flags, Floats
from ucurve.numerics.losses import LOSSES, Loss
from ucurve.numerics.threads import threads
from ucurve.report import phrases, plain, tables, terminal
from ucurve.report.text import Summary, clean, sections
from ucurve.storage.atomic import write_files
from ucurve.storage.model_file import read_model, write_model
from ucurve.workflow import inference
from ucurve.workflow.inputs import read_again, warn


class Model:
    """One model on a method's path, fitted on all rows, and the curve that it was chosen from."""

    def __init__(self, fit: Fit, sample: Sample | None = None, loss: Loss | None = None) -> None:
        self._fit = fit
        self._sample = sample
        self._loss = loss or LOSSES.get(fit.loss)

    @property
    def method(self) -> str:
        return self._fit.method.kind

    @property
    def target(self) -> str:
        return self._fit.recipe.target

    @property
    def predictors(self) -> list[str]:
        """The columns that :meth:`predict` needs."""
        return self._fit.columns

    @property
    def knob(self) -> float | None:
        """The chosen k, λ or α; ``None`` for a method without a knob."""
        return self._fit.knob

    @property
    def df(self) -> float:
        """Degrees of freedom, counting the intercept: n/k for k-NN, and a tree's leaves."""
        return self._fit.point["df"]

    @property
    def figures(self) -> dict[str, float]:
        """This model's own row of the curve. Off the grid it has no ``cv``."""
        return dict(self._fit.point)

    @property
    def warnings(self) -> list[Note]:
        return list(self._fit.notes)

    @property
    def curve(self) -> pl.DataFrame:
        """A row a knob, simplest first: knob, df, train, cv, se, and any criteria."""
        return tables.curve(self._fit)

    @property
    def fold_errors(self) -> pl.DataFrame:
        """The held-out error of each fold at each knob."""
        if (table := tables.fold_errors(self._fit)) is not None:
            return table
        if self._fit.validation.scheme == "none":
            raise AbsentError("The model was not cross-validated.")
        raise AbsentError("The errors of so many single rows are not kept.", hint="Use cv=10.")

    @property
    def coefficients(self) -> pl.DataFrame:
        """Each column's estimate in the data's units, intercept first; null if it was dropped.

        Where inference is valid it also has se, statistic, p, and the 95% interval low to high.
        """
        return self._table("coefficients")

    @property
    def statistics(self) -> dict[str, float]:
        """σ, R², adjusted R², the F test, log-likelihood, AIC and BIC, where they are valid."""
        inference.tested(self._fit)
        return self._fit.predictor.statistics()

    @property
    def vif(self) -> pl.DataFrame:
        """Each column's variance inflation factor."""
        inference.tested(self._fit)
        return self._table("vif")

    @property
    def selected(self) -> list[str]:
        """The terms that a subset search chose."""
        return self._table("selected")["term"].to_list()

    @property
    def terms(self) -> pl.DataFrame:
        """Each term's effective degrees of freedom, in an additive model."""
        return self._table("terms")

    @property
    def steps(self) -> pl.DataFrame:
        """A stepwise search's moves, and the AIC or BIC after each."""
        return self._table("steps")

    @property
    def coefficient_path(self) -> pl.DataFrame:
        """Each term's estimate at each knob."""
        if (table := tables.coefficient_path(self._fit)) is None:
            raise AbsentError(f"A {self.method} model has no coefficients.")
        return table

    @property
    def nodes(self) -> pl.DataFrame:
        """A tree's nodes, depth first."""
        return self._table("nodes")

    @property
    def importance(self) -> pl.DataFrame:
        """The RSS that a tree's splits on each predictor remove."""
        return self._table("importance")

    def rules(self) -> str:
        """A tree as readable rules."""
        return Summary(terminal.rules(self.nodes, self.target))

    def predict(self, data: Data) -> Floats:
        """Predictions for new rows. A table's columns are matched by name."""
        X = self._encode(data)
        with threads(None):
            return self._fit.predictor.predict(X, self._fit.design)

    def predict_interval(
        self, data: Data, level: float = 0.95, *, kind: str = "prediction", weights: Any = 1
    ) -> pl.DataFrame:
        """Each row's prediction, and an interval from low to high.

        It holds a new observation of these ``weights`` with chance ``level``, or, with
        ``kind="confidence"``, the mean at that row.
        """
        X = self._encode(data)
        with threads(None):
            return inference.intervals(self._fit, X, level, kind, weights)

    def derivative(self, data: Data, order: int = 1) -> Floats:
        """A smoothing spline's first or second derivative at new rows."""
        order = check_whole("The order", order, 0, 2)
        return self._fit.predictor.derivative(self._encode(data), self._fit.design, order)

    def outside(self, data: Data) -> Flags:
        """Whether each new row has a number outside the range of the training rows."""
        return np.asarray(
            outside_range(self._encode(data, quiet=True), self._fit.design.features).any(axis=1)
        )

    def effects(self, level: float = 0.95, *, points: int = 100) -> pl.DataFrame:
        """Each main effect's curve about its mean, with a pointwise band if the model has one."""
        effects = self._fit.predictor.effects(self._fit.design, check_whole("points", points, 2))
        if not effects:
            raise AbsentError(f"This {self.method} model has no main effects to show.")
        return tables.effects(self._fit, effects, check_level(level))

    def confint(self, level: float = 0.95) -> pl.DataFrame:
        """:attr:`coefficients` with intervals at another level."""
        return inference.tested(self._fit)[0].coefficients(self._fit.design, check_level(level))

    def diagnostics(self, *, data: Data = None) -> pl.DataFrame:
        """Each training row's fit, residual, leverage, studentised residual and Cook's distance."""
        inference.tested(self._fit)
        return inference.diagnostics(self._fit, self._training_sample(data))

    def anova(self, other: "Model", *, data: Data = None) -> pl.DataFrame:
        """The F test between this model and a smaller or larger one on the same rows."""
        return inference.anova(*((m._fit, m._training_sample(data)) for m in (self, other)))

    def at(
        self,
        knob: float | None = None,
        *,
        budget: float | None = None,
        penalty: float | None = None,
        data: Data = None,
    ) -> "Model":
        """The model at another knob, or where ridge's Σβ² or the lasso's Σ|β| equals ``budget``.

        A smoothing spline also takes its λ as ``penalty``. A loaded model needs its training
        ``data``: the table, or a tuple (X, y) or (X, y, weights).
        """
        given = {"knob": knob, "budget": budget, "penalty": penalty}
        wanted = [(name, value) for name, value in given.items() if value is not None]
        if len(wanted) != 1:
            raise InputError("Give one of a knob, a budget and a penalty.")
        sample = self._training_sample(data)
        with threads(None):
            moved = move(self._fit, sample, self._loss, *wanted[0])
        warn(note for note in moved.notes if note not in self._fit.notes)
        return Model(moved, sample, self._loss)

    def summary(self) -> str:
        """The model, its error and its curve, as text."""
        return sections([terminal.of_fit(self._fit), terminal.of_notes(self.warnings)])

    def to_dict(self) -> dict[str, Any]:
        """What ``ucurve fit --json`` prints."""
        return plain.of_fit(self._fit)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which :func:`load` and ``ucurve predict`` read."""
        write_files({Path(path).expanduser(): lambda file: write_model(self._fit, file)})

    def __repr__(self) -> str:
        return clean(f"<{self.method} model of {self.target}, {phrases.flexibility(self._fit)}>")

    def _encode(self, data: Data, *, quiet: bool = False) -> Floats:
        table = as_table(data)
        table.provide(self._fit.columns)
        X, notes = encode(table, self._fit.design.features)
        if not quiet:
            rules = self._fit.predictor.beyond(self._fit.design)
            warn(notes + extrapolation(X, self._fit.design.features, rules))
        return X

    def _table(self, name: str) -> pl.DataFrame:
        if (table := self._fit.predictor.tables(self._fit.design).get(name)) is None:
            raise AbsentError(f"A {self.method} model has no {name}.")
        return table

    def _training_sample(self, data: Data) -> Sample:
        if data is None and self._sample is None:
            raise InputError(
                "A model file does not hold its training rows.", hint="Give them as data=."
            )
        sample = self._sample if data is None else read_again(self._fit.recipe, data)
        assert sample is not None
        if sample.fingerprint() != self._fit.fingerprint:
            raise InputError(
                "These are not the rows that the model was fitted on, or they have changed since.",
                hint="Give the same table, in the same order and with the same weights, as data=.",
            )
        return sample


def load(path: str | PathLike[str]) -> Model:
    """Read a model file, or the one in a folder that ``--out`` wrote."""
    return Model(read_model(Path(path).expanduser()))
