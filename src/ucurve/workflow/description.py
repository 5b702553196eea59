"""What a fitted model says of itself, with no need of any rows."""

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.errors import AbsentError, Note
from ucurve.report import tables, terminal
from ucurve.report.text import Summary
from ucurve.responses.classes import Classes
from ucurve.workflow import inference


class Description:
    _fit: Fit

    @property
    def method(self) -> str:
        """The method's name, such as "lasso"."""
        return self._fit.method.label

    @property
    def target(self) -> str:
        """What it predicts: a column's name, or the left side of its formula."""
        return self._fit.recipe.target

    @property
    def predictors(self) -> list[str]:
        """The columns that it was given. :meth:`predict` needs only those that it came to use."""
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
        """Each has a ``code``, a ``message`` and the ``columns`` that it is about."""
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
        """Each term's effective degrees of freedom, in an additive or a pairwise model."""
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

    def rules(self) -> str:
        """A tree as readable rules.

        Returns:
            The text, with a line for each node.

        Example:
            >>> print(uc.fit(homes, "price", "tree", grid=[0]).rules())
            all rows (10 rows)
            |  area < 97: price = 213.0 (5 rows)
            |  area >= 97: price = 367.0 (5 rows)
        """
        return Summary(terminal.rules(self.nodes, self._fit))

    def _table(self, name: str) -> pl.DataFrame:
        if (table := tables.findings(self._fit).get(name)) is None:
            raise AbsentError(f"A {self.method} model has no {name}.")
        return table

    def _classes(self) -> Classes:
        if (classes := self._fit.classes) is None:
            raise AbsentError(f"The target {self.target!r} is a number, so it has no classes.")
        return classes
