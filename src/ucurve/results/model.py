"""A fitted model: what ``uc.fit`` and ``uc.load`` return."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from ucurve.assess.records import Fit, Ranking
from ucurve.assess.tuning.tune import move
from ucurve.data.encoding.features import Encoded, outside_range
from ucurve.data.reading.sources import paths_of
from ucurve.errors import (
    AbsentError,
    InputError,
    check_flag,
    check_level,
    check_names,
    check_whole,
    warn,
)
from ucurve.explain.contributions import explain
from ucurve.explain.effects import POINTS, averages
from ucurve.explain.inspection import Inspection
from ucurve.explain.margins import margins
from ucurve.export.table import rating_frame
from ucurve.inference import diagnostics as inference
from ucurve.inference import hypotheses
from ucurve.inference.adjusted import adjusted_effect
from ucurve.models.page import page_of
from ucurve.models.tariff import tariff_of
from ucurve.numerics.arrays import Flags, Floats, frozen
from ucurve.numerics.threads import threads
from ucurve.options import (
    Column,
    Data,
    DecisionOptions,
    Names,
    NewRowOptions,
    PredictOptions,
    WorkOptions,
    with_defaults,
)
from ucurve.predict.decisions import smearing_of, with_decision
from ucurve.predict.evaluate import ScoringColumns, evaluate
from ucurve.predict.new_rows import NewRows, encoded, predictions
from ucurve.predict.ranges import Ranges
from ucurve.predict.reasons import reasons
from ucurve.report import lines, phrases, plain, tables, terminal
from ucurve.report.flags import Spelling
from ucurve.report.progress import working
from ucurve.report.rendering import render_here
from ucurve.report.text import Summary, clean
from ucurve.responses.evidence import Classified
from ucurve.responses.links import Identity
from ucurve.results import tariffs
from ucurve.results.base import HeldOutViews
from ucurve.results.bootstrap import Bootstrap
from ucurve.results.evaluation import Evaluation
from ucurve.results.folder import write_page
from ucurve.results.model_bootstrap import Resampling, bootstrap_model
from ucurve.results.source import Source
from ucurve.results.training import Training
from ucurve.signatures import with_options
from ucurve.storage.atomic import write_files
from ucurve.storage.model_file import write_model
from ucurve.summaries.smearing import Smearing
from ucurve.tariffs.bands import LEAST, TARIFF_BANDS
from ucurve.tariffs.product import product
from ucurve.tariffs.rating import BANDS, check_rated

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Model(HeldOutViews):
    """One model, fitted on all rows, and the curve that it was chosen from.

    :func:`fit` and :func:`load` return one. The examples of its methods go on from this one.

    Example:
        >>> homes = {"area": [50, 62, 70, 81, 90, 104, 110, 125, 133, 140]}
        >>> homes["price"] = [155, 180, 215, 240, 275, 310, 335, 370, 405, 415]
        >>> model, new = uc.fit(homes, "price"), {"area": [100]}
        >>> model
        <linear model of price, with 2 coefficients>
    """

    def __init__(self, fit: Fit, source: Source | None = None) -> None:
        self._training, self._notes = Training(fit, source), fit.notes

    @property
    def _fit(self) -> Fit:
        return self._training.fit

    @property
    def method(self) -> str:
        """The method's name, such as "lasso"."""
        return self._fit.method.label

    @property
    def target(self) -> str:
        """The target: a column's name, or the left side of the formula."""
        return self._fit.recipe.target

    @property
    def predictors(self) -> list[str]:
        """The columns that the model was given. :meth:`predict` needs only those it uses."""
        return self._fit.columns

    @property
    def classes(self) -> np.ndarray:
        """The target's classes, in the order of the columns of :meth:`predict_proba`."""
        if (classes := self._fit.design.classes) is None:
            raise AbsentError(f"The target {self.target!r} is a number, so it has no classes.")
        return classes.values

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
    def curve(self) -> pl.DataFrame:
        """A row for each knob, simplest first: knob, df, train, cv, se, and any criteria."""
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
            raise AbsentError(f"This {self.method} model is no subset search.")
        return list(self._fit.selection.terms)

    @property
    def terms(self) -> pl.DataFrame:
        """Each term's effective degrees of freedom, in an additive or a pairwise model."""
        return self._table("terms")

    @property
    def lines(self) -> pl.DataFrame:
        """A compact model's base and then each ``line``, with its ``points`` and share of ``rows``.

        Under a log link, the points are percentages. ``print(model)`` gives the whole page.
        """
        return self._table("lines")

    @property
    def risks(self) -> pl.DataFrame:
        """Each ``score`` of a scorecard, and its ``risk``."""
        return self._table("risks")

    @property
    def steps(self) -> pl.DataFrame:
        """A stepwise search's moves, and the AIC or BIC after each."""
        return self._table("steps")

    @property
    def coefficient_path(self) -> pl.DataFrame:
        """Each term's estimate at each knob."""
        if (table := tables.coefficient_path(self._fit)) is None:
            raise AbsentError(f"This {self.method} model has no coefficients.")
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

    @property
    def thresholds(self) -> pl.DataFrame:
        """A rating's thresholds; or of two classes, what each cut-off does on held-out rows."""
        return (
            self._table("thresholds")
            if self._fit.design.response.has_thresholds
            else super().thresholds
        )

    @property
    def proportionality(self) -> pl.DataFrame:
        """For a linear model of a rating, a test that each term acts alike at every threshold."""
        return self._table("proportionality")

    def _table(self, name: str) -> pl.DataFrame:
        if (table := tables.findings(self._fit).get(name)) is None:
            raise AbsentError(f"This {self.method} model has no {name}.")
        return table

    @with_options
    def predict(
        self, data: Data, *, original: bool = False, **options: Unpack[PredictOptions]
    ) -> np.ndarray:
        """Predictions for new rows, whose columns are matched by name.

        For classes it is the class of least expected cost: without costs, the most probable.

        Args:
            data: The new rows, in any form that :func:`compare` takes.
            original: If the target is a log or a square root of y, give the mean of y itself.

        Returns:
            An array with a number or a class for each row.

        Example:
            >>> model.predict(new).round()
            array([300.])
        """
        new = NewRows(data, with_defaults(PredictOptions, options))
        response = with_decision(self._fit, options).design.response
        return response.shown.decide(self._predict(new, self._smearing(original)))

    @with_options
    def predict_proba(self, data: Data, **options: Unpack[NewRowOptions]) -> Floats:
        """Each new row's probability of each of the :attr:`classes`, or of failure and success.

        For the negative binomial, the columns are the chance of 0 and that of more.

        Args:
            data: The new rows.

        Returns:
            An array with a row for each row, and a column for each class.

        Example:
            >>> sold = uc.fit(homes, ["no", "no", "yes", "no", "yes"] * 2, cv=None)
            >>> sold.predict_proba(homes).shape
            (10, 2)
        """
        predicted = self._predict(NewRows(data, with_defaults(NewRowOptions, options)))
        fit = self._fit if self._fit.design.classes else self._training.with_noise()
        return fit.design.response.shown.probabilities(predicted)

    @with_options
    def predict_interval(
        self,
        data: Data,
        level: float = 0.95,
        *,
        kind: str = "prediction",
        weights: Any = None,
        original: bool = False,
        **options: Unpack[NewRowOptions],
    ) -> pl.DataFrame:
        """Each row's ``prediction``, and an interval from ``low`` to ``high``.

        Args:
            data: The new rows.
            level: The chance that an interval holds what it is for.
            kind: ``"prediction"`` is for a new observation. Its width is ``"adaptive"`` if the
                noise is plainly uneven, and else ``"constant"``; either can be asked for.
                ``"confidence"`` is for the mean at that row.
            weights: A column, values or one number, in place of the rows' own weights or trials.
            original: As in :meth:`predict`.

        Returns:
            A frame with a row for each new row.

        Example:
            >>> model.predict_interval(new, 0.9).cast(int).row(0)
            (300, 290, 310)
        """
        ranges = Ranges(self._training.with_noise(), level, kind, self._smearing(original), weights)
        new = NewRows(data, with_defaults(NewRowOptions, options), (weights,))
        with threads(None):
            return pl.concat(frame for _, frame in ranges.batches(new))

    @with_options
    def evaluate(
        self,
        data: Data,
        target: Column = None,
        *,
        weights: Column = None,
        group: Column = None,
        against: Model | Column = None,
        **options: Unpack[PredictOptions],
    ) -> Evaluation:
        """Check the model on new rows: its error beside what was expected, and any drift.

        Without their targets, only drift is checked. A large file is read in batches.

        Args:
            data: The new rows.
            target: A column, or values, if the targets are not where they were in training.
            weights: A column, or values, if the precision weights are not where they were.
            group: A column, or values. The interval allows for likeness within a group.
            against: A rival to compare with on these rows: a model, or a column or values that
                are its predictions.

        Returns:
            An :class:`Evaluation`.

        Example:
            >>> round(model.evaluate({"area": [60, 120], "price": [190, 350]}).error)
            85
        """
        self._training.evaluated()
        fit = with_decision(self._training.profiled(), options)
        rival = against._fit if isinstance(against, Model) else against
        beside = target, weights, group, None if isinstance(against, Model) else against
        new = NewRows(data, with_defaults(PredictOptions, options), beside)
        loss = self._training.source.loss if self._training.source else None
        if loss is None:  # A file does not hold the caller's own function.
            loss = self._fit.design.response.loss(None if fit.loss == "custom" else fit.loss)
        with threads(None):
            checkup = evaluate(fit, new, ScoringColumns(target, weights, group), loss, rival)
        return Evaluation(checkup, self._training.inputs + paths_of(data))

    def derivative(self, data: Data, order: int = 1) -> Floats:
        """A smoothing spline's first or second derivative at new rows, on its link's scale.

        Args:
            data: The new rows.
            order: 1 for the slope, or 2 for the curvature.

        Returns:
            An array with a number for each row.

        Example:
            >>> uc.fit(homes, "price", "smoothing-spline", grid=[3]).derivative(new).round()
            array([3.])
        """
        order = check_whole("The order", order, 0, 2)
        X = self._encode(data, with_offset=False).X
        return self._fit.model.derivative(X, self._fit.design, order)

    def outside(self, data: Data) -> Flags:
        """Whether each new row has a number outside the range of the training rows.

        Args:
            data: The new rows.

        Returns:
            An array with a flag for each row.

        Example:
            >>> model.outside({"area": [100, 400]})
            array([False,  True])
        """
        X = self._encode(data, quiet=True, with_offset=False, every=True).X
        return np.asarray(outside_range(X, self._fit.design.features).any(axis=1))

    def _encode(self, data: Data, **how: bool) -> Encoded:
        batches = encoded(self._fit, NewRows(data), **how)
        X, offsets = zip(*(rows for _, rows in batches), strict=True)
        offset = None if offsets[0] is None else np.concatenate(offsets)
        return Encoded(X[0] if len(X) == 1 else frozen(np.concatenate(X)), offset)

    def _predict(self, new: NewRows, smearing: Smearing | None = None) -> Floats:
        with threads(None):
            batches = predictions(self._fit, new, self._training.profiled, smearing)
            return np.concatenate([predicted for _, predicted in batches])

    def _smearing(self, original: bool) -> Smearing | None:
        return smearing_of(self._training.smeared()) if check_flag("original", original) else None

    def effects(self, level: float = 0.95, *, points: int = 100) -> pl.DataFrame:
        """Each variable's effect on the prediction, on the link's scale, with any band.

        It is the mean over the training rows with the variable set to ``x`` or to a ``level``, less
        the plain mean. A pairwise model's surfaces follow, with ``x2`` or ``level2``, and for a
        triple ``x3`` or ``level3``.

        Args:
            level: The bands' level.
            points: How many values of a number to show.

        Returns:
            A frame with the ``effect``, ``low`` and ``high`` at each place.

        Example:
            >>> model.effects(points=2)["x", "effect"].cast(int).rows()
            [(50, -138), (140, 129)]
        """
        fit, points = self._training.with_bands(), check_whole("points", points, 2)
        if points != POINTS and self._training.source and fit.averages and fit.averages.effects:
            source = self._training.source_with(None)
            fit = replace(fit, averages=averages(fit.model, source.sample, source.table, points))
        if not (curves := fit.effects(points)):
            raise AbsentError(f"This {self.method} model has no main effects to show.")
        surfaces = fit.model.surfaces(fit.design, points)
        return tables.effects(fit, curves, surfaces, check_level(level))

    @with_options
    def explain(self, data: Data, **options: Unpack[NewRowOptions]) -> pl.DataFrame:
        """The parts of each new row's prediction: a ``base``, and each predictor's or pair's.

        They sum to ``prediction``, which is on the link's scale: a log, or log odds. A tree's are
        on the scale of its predictions. A k-NN model gives each row's neighbours instead.

        Args:
            data: The new rows.

        Returns:
            A frame with a row for each new row; or for each of its classes or neighbours.

        Example:
            >>> model.explain(new).cast(int).row(0, named=True)
            {'base': 290, 'area': 10, 'prediction': 300}
        """
        fit, frames, done = self._training.averaged(), [], 0
        with threads(None):
            for _, rows in encoded(fit, NewRows(data, with_defaults(NewRowOptions, options))):
                frames.append(explain(fit, rows, done))
                done += len(rows.X)
        return pl.concat(frames, how="diagonal").fill_null(0.0)

    @with_options
    def reasons(
        self, data: Data, top: int = 4, *, original: bool = False, **options: Unpack[PredictOptions]
    ) -> pl.DataFrame:
        """Each new row's ``prediction``, and its main reasons in words, from ``reason_1`` on.

        A reason is a part of :meth:`explain`, with how far the prediction is from what an average
        part would give. For classes, the reasons for the predicted class come first.

        Args:
            data: The new rows.
            top: The most reasons to give.
            original: Whether to undo the formula's log or square root of the target.

        Returns:
            A frame with a row for each new row.

        Example:
            >>> model.reasons(new)["reason_1"][0]
            'area = 100 raises price by 10.4'
        """
        top, smearing = check_whole("top", top, 1, 100), self._smearing(original)
        fit = with_decision(self._training.averaged(), options)
        with threads(None):
            batches = encoded(fit, NewRows(data, with_defaults(PredictOptions, options)))
            return pl.concat(reasons(fit, table, rows, top, smearing) for table, rows in batches)

    @property
    def importance(self) -> pl.DataFrame:
        """Each predictor's ``gain``, largest first, and its ``share`` of all.

        It is the rise in held-out loss when the predictor is shuffled; or for a tree, the loss
        that its splits remove.
        """
        if (table := tables.importance(self._training.ranked())) is None:
            raise AbsentError("This model's file does not hold its importance.", "Fit it again.")
        return table

    @property
    def held_out(self) -> pl.DataFrame:
        """Each ``row`` of the training table, from 0, with its ``actual`` target and a prediction.

        That comes from a model that was fitted without the row.
        """
        if self._training.source is None or self._training.source.sample.stream:
            raise AbsentError(
                "A model that was loaded or streamed does not hold its rows' predictions.",
                hint="Fit it again, on a table in memory.",
            )
        if (rows := self._training.held_out()) is None:
            raise AbsentError("No rows were held out for this model.", hint="Fit it with cv=10.")
        return tables.held_out(self._training.source.sample, rows)

    def confint(self, level: float = 0.95) -> pl.DataFrame:
        """:attr:`coefficients` with intervals at another level.

        Args:
            level: The intervals' level.

        Returns:
            A frame with a row for each coefficient.

        Example:
            >>> model.confint(0.99)["low"].round(1)[1]
            2.8
        """
        return inference.with_tests(self._fit)[0].coefficients(self._fit.design, check_level(level))

    def diagnostics(self, *, data: Data = None) -> pl.DataFrame:
        """Each training row's fit, residual, leverage, studentised residual and Cook's distance.

        Args:
            data: The training table, which a loaded model needs.

        Returns:
            A frame with a row for each training row.

        Example:
            >>> model.diagnostics()["leverage"].round(2)[0]
            0.35
        """
        inference.tested(self._fit)
        source = self._training.source_with(data, in_memory=True)
        return inference.diagnostics(self._fit, source.sample)

    @property
    def covariance(self) -> pl.DataFrame:
        """The covariance of the coefficients, with a row and a column for each."""
        return hypotheses.covariance(self._fit)

    def contrast(self, expression: str | Sequence[str], level: float = 0.95) -> pl.DataFrame:
        """A function of the coefficients, such as "educ - 2 * exper", with its test and interval.

        One that is not linear gets its standard error by the delta method. "a = b" tests a − b.

        Args:
            expression: The function, or a list of them.
            level: The intervals' level.

        Returns:
            A frame with a row for each function.

        Example:
            >>> model.contrast("10 * area")["estimate"].round()[0]
            30.0
        """
        return hypotheses.contrasts(self._fit, expression, check_level(level))

    def margins(self, level: float = 0.95, *, data: Data = None) -> pl.DataFrame:
        """Each variable's marginal effect on the prediction, averaged over the training rows.

        A number has its slope, through every term that uses it. A level has its difference from
        the reference. They are in the target's units, or for classes in probability.

        Args:
            level: The intervals' level.
            data: The training table, which a loaded model needs.

        Returns:
            A frame with a row for each number and level.

        Example:
            >>> model.margins()["estimate"].round(1)[0]
            3.0
        """
        source = self._training.source_with(data, in_memory=True)
        assert source.table is not None
        return margins(self._fit, source.sample, source.table, check_level(level))

    def adjusted_effect(self, name: str, level: float = 0.95, *, data: Data = None) -> pl.DataFrame:
        """One predictor's effect on the target, adjusted for the others by the model's own method.

        Its test is valid though the method selects or shrinks. It is a cause only if the other
        predictors hold all that drives both this one and the target.

        Args:
            name: A number, or a column of two values.
            level: The interval's level.
            data: The training table, which a loaded model needs.

        Returns:
            A frame of one row: the ``estimate``, ``se``, ``statistic``, ``p``, ``low`` and
            ``high``.

        Example:
            >>> uc.fit(example="diabetes", method="lasso").adjusted_effect("bmi")["p"][0] < 0.001
            True
        """
        source = self._training.source_with(data, in_memory=True).with_clusters(self._fit)
        assert source.plan is not None
        with threads(None):
            return adjusted_effect(self._fit, source.sample, source.plan, name, check_level(level))

    def anova(self, other: Model | None = None, *, data: Data = None) -> pl.DataFrame:
        """The test between this model and a smaller or larger one on the same rows.

        Without another, it gives a test of each term, given all the others.

        Args:
            other: A model whose terms include this one's, or are among them.
            data: The training table, which a loaded model needs.

        Returns:
            A frame of test statistics and p-values.

        Example:
            >>> model.anova()["p"][0] < 0.001
            True
        """
        if other is None:
            return hypotheses.term_tests(self._fit)
        samples = (m._training.source_with(data, in_memory=True).sample for m in (self, other))
        return hypotheses.anova(*zip((self._fit, other._fit), samples, strict=True))

    def at(
        self,
        knob: float | None = None,
        *,
        budget: float | None = None,
        penalty: float | None = None,
        data: Data = None,
    ) -> Model:
        """The method, fitted again at another flexibility. Give one of the first three.

        Args:
            knob: The knob's value.
            budget: Ridge's Σβ² or the lasso's Σ|β|.
            penalty: A smoothing spline's λ.
            data: What a loaded model was fitted on: the table, or (X, y) or (X, y, weights).

        Returns:
            A new :class:`Model`.

        Example:
            >>> uc.fit(homes, "price", "knn").at(3).knob
            3
        """
        given = {"knob": knob, "budget": budget, "penalty": penalty}
        wanted = [(name, value) for name, value in given.items() if value is not None]
        if len(wanted) != 1:
            raise InputError("Give one of a knob, a budget and a penalty.")
        source = self._training.source_with(data)
        with threads(None):
            moved = move(self._fit, source.sample, source.loss, *wanted[0])
        warn(note for note in moved.notes if note not in self._fit.notes)
        return Model(moved, replace(source, held_out=None))

    @with_options
    def bootstrap(
        self,
        replicates: int = 2000,
        *,
        level: float = 0.95,
        interval: str | None = None,
        at: Data = None,
        residuals: bool = False,
        strata: Column = None,
        group: Column = None,
        block: int | None = None,
        time: Column = None,
        data: Data = None,
        **options: Unpack[WorkOptions],
    ) -> Bootstrap:
        """Refit on resamples, choosing the knob and the terms again in each.

        Args:
            replicates: The number of resamples.
            level: The intervals' level.
            interval: "bca", "percentile", "basic" or "normal".
            at: Rows at which to give bands for the prediction.
            residuals: Whether to resample residuals in place of rows.
            strata: A column, or values, within which rows are drawn; by default, any classes.
            group: A column, or values, whose rows are drawn together; by default, the model's.
            block: The length of the runs of rows that are drawn.
            time: A column, or values. Runs in time order are drawn; by default, by the model's.
            data: The training table, which a loaded model needs.

        Returns:
            A :class:`Bootstrap`, with the coefficients' uncertainty, how often each term is chosen,
            any bands, and the .632+ error.

        Example:
            >>> model.bootstrap(200).table["term"].to_list()
            ['(Intercept)', 'area']
        """
        options = with_defaults(WorkOptions, options)
        source, fit = self._training.source_with(data, in_memory=True), self._fit
        level = check_level(level)
        how = Resampling(replicates, level, interval, residuals, block, options["seed"])
        how = how.within(fit, source, strata, group, time)
        new = Encoded(source.sample.X[:0]) if at is None else self._encode(at, every=True)
        with working(options, stages=1) as stage:
            return bootstrap_model(fit, source, new, how, stage("bootstrap"))

    @with_options
    def to_sql(
        self,
        table: str | Sequence[str] = "data",
        dialect: str = "duckdb",
        *,
        keep: Names = (),
        original: bool = False,
        **options: Unpack[DecisionOptions],
    ) -> str:
        """One SELECT that gives ``prediction``, and for classes ``p_CLASS``, for a table's rows.

        Args:
            table: Its name, or "schema.table"; or a list of those parts, if one holds a dot.
            dialect: "duckdb", "postgres", "sqlite", "mysql", "spark", "bigquery", "snowflake" or
                "tsql".
            keep: Columns to copy to the result, such as an id.
            original: As in :meth:`predict`.

        Returns:
            The query's text.

        Example:
            >>> model.to_sql("homes", "sqlite").split()[0]
            'SELECT'
        """
        from ucurve.export.sql.query import to_sql  # SQLGlot is slow to import.

        parts = table.split(".") if isinstance(table, str) else check_names("table", table)
        smearing, kept = self._smearing(original), list(dict.fromkeys(check_names("keep", keep)))
        fit = with_decision(self._fit, with_defaults(DecisionOptions, options))
        return to_sql(fit, parts, dialect, kept, smearing)

    def rating_table(self, *, bands: int = BANDS, data: Data = None) -> pl.DataFrame:
        """The base, and the ``points`` that each level or band adds to it on the link's scale.

        Under a log or logit link, each is also a ``factor``. Of the training rows in it, a band has
        the ``exposure``, the ``actual`` and ``expected`` totals, and the largest ``error`` that
        comes of standing in for a curve. The base's error is that of the whole table. Where
        the model has standard errors, a band has a 95% interval.

        Args:
            bands: The most bands that a curve is cut into.
            data: The training table. A loaded model needs it for another number of bands.

        Returns:
            A frame with a row for the base, and for each level or band.

        Example:
            >>> model.rating_table(bands=2)["level"].to_list()
            [None, 'up to 100', 'over 100']
        """
        link = check_rated(self._fit).link
        rates = tariffs.rating_of(self._training, bands, data)
        return rating_frame(rates, has_factors=not isinstance(link, Identity))

    def to_excel(self, path: str | PathLike[str], *, bands: int = BANDS, data: Data = None) -> None:
        """Write the :meth:`rating_table` as a workbook, with a calculator of live formulas.

        :func:`load` reads it back, with any edits. A compact model's workbook has its own lines
        in place of the table, so it is exact.

        Args:
            path: The .xlsx file to write.
            bands: As in :meth:`rating_table`.
            data: As in :meth:`rating_table`.

        Example:
            >>> model.to_excel("rates.xlsx")
        """
        tariffs.write_workbook(self._training, Path(path).expanduser(), bands, data)

    def banded(
        self, *, bands: Any = TARIFF_BANDS, least: float = LEAST, data: Data = None
    ) -> Model:
        """The model as a tariff, whose terms are its :meth:`rating_table`, exactly.

        The bands' values are fitted again. Its summary says what they cost, from held-out rows.

        Args:
            bands: The most bands of a number; or by column, that or your own cuts.
            least: The least share of the exposure in a band. Rarer levels are pooled.
            data: The training table, which a loaded model needs.

        Returns:
            A new :class:`Model`.

        Example:
            >>> model.banded(bands={"area": [100]}).predict(new).round()
            array([213.])
        """
        return Model(*tariffs.banded(self._training, bands, least, data))

    def with_table(self, table: Data) -> Model:
        """The tariff of a :meth:`rating_table` in which you changed, merged or deleted rows.

        Args:
            table: A frame, a workbook or a text file.

        Returns:
            A new :class:`Model`. It lists its :attr:`edits`, and claims no error if it has any.

        Example:
            >>> tariff = model.banded(bands={"area": [100]})
            >>> rates = tariff.rating_table().to_pandas()
            >>> rates.loc[2, "points"] = 150
            >>> tariff.with_table(rates).edits
            ['area, over 100: points 154 → 150']
        """
        return Model(*tariffs.with_table(self._training, table))

    @property
    def edits(self) -> list[str]:
        """What was changed in a tariff's table, in words."""
        return list(tariff.edits) if (tariff := tariff_of(self._fit.model)) else []

    @with_options
    def rebased(
        self, data: Data = None, target: Column = None, **options: Unpack[NewRowOptions]
    ) -> Model:
        """The tariff with its base moved, so that its total is the actual total.

        Args:
            data: The rows to match; by default, the training rows.
            target: A column, or values, if the targets are not where they were in training.

        Returns:
            A new :class:`Model`.

        Example:
            >>> model.banded().rebased({"area": [100], "price": [250]}).predict(new).round()
            array([250.])
        """
        given = with_defaults(NewRowOptions, options)
        return Model(*tariffs.rebased(self._training, data, target, given))

    def __mul__(self, other: Model) -> Model:
        """The product of two models with log links, such as a frequency and a severity."""
        if not isinstance(other, Model):
            return NotImplemented
        return Model(product([model._training.rated_if_able() for model in (self, other)]))

    def _text(self, spelt: Spelling = str) -> str:
        return terminal.of_fit(self._training.outlined(), spelt)

    def to_dict(self) -> dict[str, Any]:
        """The model as ``ucurve fit --json`` prints it.

        Returns:
            Plain values that are valid JSON.

        Example:
            >>> model.to_dict()["rows"]
            10
        """
        return plain.of_fit(self._training.ranked())

    def save(self, path: str | PathLike[str], *, keep_rows: bool = False) -> None:
        """Write the model file, which :func:`load` and ``ucurve predict`` read.

        Args:
            path: The file to write.
            keep_rows: Whether to save a model from a comparison that is made of its training rows,
                as k-NN and the smoothing spline are.

        Example:
            >>> model.save("model.ucurve")
        """
        if self._would_disclose and not check_flag("keep_rows", keep_rows):
            raise InputError(
                f"This {self.method} model is its training rows, so its file would hold them.",
                hint="Give keep_rows=True to allow that. The comparison's own save() writes the "
                "best model that holds none.",
            )
        write = partial(write_model, self._training.complete())
        write_files({Path(path).expanduser(): write}, self._training.inputs)

    def report(
        self, path: str | PathLike[str], *, data: Data = None, keep_rows: bool = False
    ) -> None:
        """Write the report, as one HTML file.

        Args:
            path: The file to write.
            data: The training table. Without it, a loaded model's report shows no rows.
            keep_rows: Whether to give the targets of the rows that were predicted worst.

        Example:
            >>> model.report("report.html")
        """
        page = self._given(data)._page(keep_rows=keep_rows)
        write_page(path, page, self._training.inputs + paths_of(data))

    def plot(
        self,
        kind: str | None = None,
        *,
        term: str | None = None,
        ax: Axes | None = None,
        data: Data = None,
        row: Data = None,
    ) -> Axes:
        """Draw one figure.

        Args:
            kind: "curve", "path", "effect", "tree", "importance", "residuals", "waterfall", "roc",
                "gains", "calibration" or "confusion". By default it is the U-curve, or for a model
                with no knob its first effect.
            term: The term or predictor of an effect.
            ax: The Matplotlib axes to draw on; by default, new ones.
            data: The training table, which a loaded model needs for residuals.
            row: The one row of a waterfall.

        Returns:
            The axes.

        Example:
            >>> model.plot("effect", term="area").get_xlabel()
            'area'
        """
        from ucurve.results import plots  # Matplotlib is slow to import.

        if kind == "waterfall" or (kind is None and row is not None):
            if row is None:
                raise InputError("A waterfall is of one row.", hint="Give it as row=.")
            return plots.waterfall(self._fit, self.explain(row), ax)
        return plots.plot(self._given(data)._training, kind, term, ax)

    def _given(self, data: Data) -> Model:
        """The model, with any ``data`` as its training rows."""
        if data is None:
            return self
        return Model(self._fit, self._training.source_with(data).planned(self._fit))

    @property
    def _would_disclose(self) -> bool:
        """Whether the model's file would hold training rows that the caller did not ask for."""
        source = self._training.source
        return self._fit.model.holds_rows and source is not None and source.is_chosen

    def _page(
        self, command: str | None = None, ranking: Ranking | None = None, *, keep_rows: bool
    ) -> bytes:
        """The HTML report, which cites the shell ``command`` or else the call in Python."""
        return render_here(*self._reported(command, ranking, keep_rows))().encode()

    def _reported(
        self, command: str | None, ranking: Ranking | None, keep_rows: bool
    ) -> tuple[Fit, Ranking | None, Inspection, str]:
        """What the HTML report is rendered from."""
        call = self._training.source.call if self._training.source else ""
        self._training.with_noise()
        fit = self._training.outlined()
        seen = replace(self._training.inspected(), shows_rows=keep_rows)
        return fit, ranking, seen, command or call or "uc.load(...)"

    def _repr_html_(self) -> str:
        from ucurve.report.page import snippet

        return snippet(self._training.outlined(), None)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no rows, as a model file holds none."""
        return Model, (self._training.complete(),)

    def __copy__(self) -> Model:
        return Model(self._fit, self._training.source)

    def __repr__(self) -> str:
        return clean(f"<{self.method} model of {self.target}, {phrases.flexibility(self._fit)}>")

    def __str__(self) -> str:
        """A page is the whole model. Any other is only named."""
        page = page_of(self._fit.model)
        return repr(self) if page is None else lines.text(page, self._fit.design, self.target)

    def _evidence(self) -> Classified | None:
        return self._training.evaluated().evidence
