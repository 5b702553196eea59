"""A fitted model: what ``uc.fit`` and ``uc.load`` return."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ucurve.assess.held_out import Evidence
from ucurve.assess.plan import Plan
from ucurve.assess.records import Fit
from ucurve.assess.tune import fresh_evidence, move
from ucurve.data.classes import Classes
from ucurve.data.features import encode, extrapolation, outside_range
from ucurve.data.sample import Sample
from ucurve.data.table import Data, as_table
from ucurve.errors import AbsentError, InputError, Note, check_level, check_whole
from ucurve.numerics.arrays import Flags, Floats
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import threads
from ucurve.report import phrases, plain, tables, terminal
from ucurve.report.text import Summary, clean, sections
from ucurve.storage.atomic import write_files
from ucurve.storage.model_file import read_model, write_model
from ucurve.workflow import inference
from ucurve.workflow.evidence import HeldOutViews
from ucurve.workflow.inputs import loss_for, read_again, warn


@dataclass(frozen=True)
class Source:
    """What a model was fitted from. A model file holds none of it."""

    sample: Sample
    loss: Loss | None
    plan: Plan | None


class Model(HeldOutViews):
    """One model on a method's path, fitted on all rows, and the curve that it was chosen from."""

    def __init__(self, fit: Fit, source: Source | None = None) -> None:
        self._fit = fit
        self._source = source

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
    def classes(self) -> np.ndarray:
        """The target's classes, in the order of the columns of :meth:`predict_proba`."""
        return self._classes().values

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
        return inference.statistics(self._fit)

    @property
    def vif(self) -> pl.DataFrame:
        """Each column's variance inflation factor."""
        inference.tested(self._fit)
        return self._table("vif")

    @property
    def selected(self) -> list[str]:
        """The terms that a subset search chose."""
        if self._fit.selection is None:
            raise AbsentError(f"A {self.method} model is no subset search.")
        return list(self._fit.selection.terms)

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

    def predict(self, data: Data) -> np.ndarray:
        """Predictions for new rows, whose columns are matched by name.

        For classes it is the class of least expected cost: without costs, the most probable.
        """
        predicted, classes = self._predict(data), self._fit.design.classes
        return predicted if classes is None else classes.values[classes.decide(predicted)]

    def predict_proba(self, data: Data) -> Floats:
        """Each new row's probability of each of the :attr:`classes`."""
        self._classes()
        return self._predict(data)

    def predict_interval(
        self, data: Data, level: float = 0.95, *, kind: str = "prediction", weights: Any = 1
    ) -> pl.DataFrame:
        """Each row's prediction, and an interval from low to high.

        It holds a new observation of these ``weights`` with chance ``level``, or, with
        ``kind="confidence"``, the mean at that row.
        """
        X = self._encode(data)
        with threads(None):
            return inference.intervals(self._complete(), X, level, kind, weights)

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
        return inference.coefficients(self._fit, check_level(level))

    def diagnostics(self, *, data: Data = None) -> pl.DataFrame:
        """Each training row's fit, residual, leverage, studentised residual and Cook's distance."""
        inference.tested(self._fit)
        return inference.diagnostics(self._fit, self._source_with(data).sample)

    def anova(self, other: "Model", *, data: Data = None) -> pl.DataFrame:
        """The F test between this model and a smaller or larger one on the same rows."""
        return inference.anova(*((m._fit, m._source_with(data).sample) for m in (self, other)))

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
        source = self._source_with(data)
        with threads(None):
            moved = move(self._fit, source.sample, source.loss, *wanted[0])
        warn(note for note in moved.notes if note not in self._fit.notes)
        return Model(moved, source)

    def summary(self) -> str:
        """The model, its error and its curve, as text."""
        return sections([terminal.of_fit(self._fit), terminal.of_notes(self.warnings)])

    def to_dict(self) -> dict[str, Any]:
        """What ``ucurve fit --json`` prints."""
        return plain.of_fit(self._fit)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which :func:`load` and ``ucurve predict`` read."""
        write_files({Path(path).expanduser(): lambda file: write_model(self._complete(), file)})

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
        if (table := tables.findings(self._fit).get(name)) is None:
            raise AbsentError(f"A {self.method} model has no {name}.")
        return table

    def _classes(self) -> Classes:
        if self._fit.design.classes is None:
            raise AbsentError(f"The target {self.target!r} is a number, so it has no classes.")
        return self._fit.design.classes

    def _predict(self, data: Data) -> Floats:
        X = self._encode(data)
        with threads(None):
            return self._fit.predictor.predict(X, self._fit.design)

    def _evidence(self) -> tuple[Evidence | None, Classes | None]:
        return self._complete().evidence, self._fit.design.classes

    def _complete(self) -> Fit:
        """A model from :meth:`at` is cross-validated only once that is needed."""
        if self._fit.evidence is None and self._source and self._source.plan:
            source = self._source_with(None)
            assert source.plan is not None
            assert source.loss is not None
            with threads(None):
                evidence = fresh_evidence(self._fit, source.sample, source.plan, source.loss)
            self._fit = replace(self._fit, evidence=evidence)
        return self._fit

    def _source_with(self, data: Data) -> Source:
        fit, source = self._fit, self._source
        if data is not None:
            sample = read_again(fit.recipe, fit.design, data)
            loss = None if fit.loss == "custom" else loss_for(fit.design, fit.loss)
            source = (
                Source(sample, loss, None) if source is None else replace(source, sample=sample)
            )
        if source is None:
            raise InputError(
                "A model file does not hold its training rows.", hint="Give them as data=."
            )
        if source.sample.fingerprint() != fit.fingerprint:
            raise InputError(
                "These are not the rows that the model was fitted on, or they have changed since.",
                hint="Give the same table, in the same order and with the same weights, as data=.",
            )
        return source


def load(path: str | PathLike[str]) -> Model:
    """Read a model file, or the one in a folder that ``--out`` wrote."""
    return Model(read_model(Path(path).expanduser()))
