"""A fitted model: what ``uc.fit`` and ``uc.load`` return."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from ucurve.assess.records import Ranking
from ucurve.assess.tune import move
from ucurve.data.encoding.features import Encoded
from ucurve.data.reading.options import ReadingOptions
from ucurve.data.reading.sources import Data, paths_of
from ucurve.errors import AbsentError, InputError, check_flag, check_level, check_whole
from ucurve.explain.contributions import explain
from ucurve.explain.effects import POINTS, averages
from ucurve.explain.margins import margins
from ucurve.numerics.arrays import Floats
from ucurve.numerics.cluster import Client, cluster
from ucurve.numerics.threads import threads
from ucurve.report import phrases, plain, tables, terminal
from ucurve.report.progress import progress_bar
from ucurve.report.text import clean, sections
from ucurve.storage.atomic import write_files
from ucurve.storage.model_file import read_model, write_model
from ucurve.workflow import hypotheses, inference
from ucurve.workflow.description import Description
from ucurve.workflow.evidence import HeldOutViews
from ucurve.workflow.exporting import Exporting
from ucurve.workflow.inputs import Column, codes_of, times_of, warn
from ucurve.workflow.model_bootstrap import Resampling, bootstrap_model
from ucurve.workflow.new_rows import NewRows, encoded
from ucurve.workflow.predicting import Predicting
from ucurve.workflow.resampled import Bootstrap
from ucurve.workflow.results import write_page
from ucurve.workflow.source import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Model(Predicting, Exporting, Description, HeldOutViews):
    """One model, fitted on all rows, and the curve that it was chosen from.

    :func:`fit` and :func:`load` return one. The examples of its methods go on from this one.

    Example:
        >>> homes = {"area": [50, 62, 70, 81, 90, 104, 110, 125, 133, 140]}
        >>> homes["price"] = [155, 180, 215, 240, 275, 310, 335, 370, 405, 415]
        >>> model, new = uc.fit(homes, "price"), {"area": [100]}
        >>> model
        <linear model of price, with 2 coefficients>
    """

    def effects(self, level: float = 0.95, *, points: int = 100) -> pl.DataFrame:
        """What each variable adds to the prediction, on the link's scale, with any band.

        It is the mean over the training rows with the variable set to ``x`` or to a ``level``, less
        the plain mean. A pairwise model's surfaces follow, with ``x2`` or ``level2``.

        Args:
            level: The bands' level.
            points: How many values of a number to show.

        Returns:
            A frame with the ``effect``, ``low`` and ``high`` at each place.

        Example:
            >>> model.effects(points=2)["x", "effect"].cast(int).rows()
            [(50, -138), (140, 129)]
        """
        fit, points = self._averaged(), check_whole("points", points, 2)
        if points != POINTS and self._source and fit.averages and fit.averages.effects:
            source = self._source_with(None)
            fit = replace(fit, averages=averages(fit.model, source.sample, source.table, points))
        if not (curves := fit.effects(points)):
            raise AbsentError(f"This {self.method} model has no main effects to show.")
        surfaces = fit.model.surfaces(fit.design, points)
        return tables.effects(fit, curves, surfaces, check_level(level))

    def explain(
        self,
        data: Data,
        *,
        exposure: Column = None,
        offset: Column = None,
        **reading: Unpack[ReadingOptions],
    ) -> pl.DataFrame:
        """Why each new row gets its prediction: a ``base``, and what each predictor or pair adds.

        They sum to ``prediction``, which is on the link's scale: a log, or log odds. A tree's are
        on the scale of its predictions. A k-NN model gives each row's neighbours instead.

        Args:
            data: The new rows.
            exposure: As in :meth:`predict`.
            offset: As in :meth:`predict`.
            **reading: How to read a file, as in :func:`compare`.

        Returns:
            A frame with a row for each new row; or for each of its classes or neighbours.

        Example:
            >>> model.explain(new).cast(int).row(0, named=True)
            {'base': 290, 'area': 10, 'prediction': 300}
        """
        fit, found, done = self._averaged(), [], 0
        with threads(None):
            for _, rows in encoded(fit, NewRows(data, reading, exposure, offset)):
                found.append(explain(fit, rows, done))
                done += len(rows.X)
        return pl.concat(found, how="diagonal").fill_null(0.0)

    @property
    def importance(self) -> pl.DataFrame:
        """Each predictor's ``gain``, largest first, and its ``share`` of all.

        It is the rise in held-out loss when the predictor is shuffled; or for a tree, the loss
        that its splits remove.
        """
        if (table := tables.importance(self._ranked())) is None:
            raise AbsentError("This model's file does not hold its importance.", "Fit it again.")
        return table

    @property
    def held_out(self) -> pl.DataFrame:
        """Each ``row`` of the training table, from 0, with its ``actual`` target and a prediction.

        That comes from a model that was fitted without the row.
        """
        if self._source is None or self._source.sample.stream:
            raise AbsentError(
                "A model that was loaded or streamed does not hold its rows' predictions.",
                hint="Fit it again, on a table in memory.",
            )
        if (found := self._held_out()) is None:
            raise AbsentError("No rows were held out for this model.", hint="Fit it with cv=10.")
        return tables.held_out(self._source.sample, found)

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
        return inference.coefficients(self._fit, check_level(level))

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
        return inference.diagnostics(self._fit, self._source_with(data, in_memory=True).sample)

    @property
    def covariance(self) -> pl.DataFrame:
        """That of the coefficients, with a row and a column for each."""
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
        """How the prediction moves with each variable, on average over the training rows.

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
        source = self._source_with(data, in_memory=True)
        assert source.table is not None
        return margins(self._fit, source.sample, source.table, check_level(level))

    def anova(self, other: "Model | None" = None, *, data: Data = None) -> pl.DataFrame:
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
        each = ((m._fit, m._source_with(data, in_memory=True).sample) for m in (self, other))
        return hypotheses.anova(*each)

    def at(
        self,
        knob: float | None = None,
        *,
        budget: float | None = None,
        penalty: float | None = None,
        data: Data = None,
    ) -> "Model":
        """The same method, fitted again at another flexibility. Give one of the first three.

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
        source = self._source_with(data)
        with threads(None):
            moved = move(self._fit, source.sample, source.loss, *wanted[0])
        warn(note for note in moved.notes if note not in self._fit.notes)
        return Model(moved, replace(source, held_out=None))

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
        seed: int = 0,
        jobs: int | None = None,
        client: Client | None = None,
        progress: bool = False,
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
            seed: Fixes the resamples.
            jobs: The number of threads.
            client: A Dask ``Client``, or a scheduler's address, whose workers share the work.
            progress: Whether to show a progress bar.

        Returns:
            A :class:`Bootstrap`, with the coefficients' uncertainty, how often each term is chosen,
            any bands, and the .632+ error.

        Example:
            >>> model.bootstrap(200).table["term"].to_list()
            ['(Intercept)', 'area']
        """
        source = self._source_with(data, in_memory=True)
        if source.loss is None:
            raise InputError("The model was tuned by your own loss, which a file does not hold.")
        table, rows = source.table, source.sample.table_rows
        assert table is not None
        by = [codes_of(table, *each, rows) for each in ((strata, "stratum"), (group, "group"))]
        groups = source.plan.groups if group is None and source.plan else by[1]
        if groups is None and self._fit.validation.grouped:
            raise InputError("The model's rows come in groups.", hint="Name them again, as group=.")
        times = times_of(table, time, rows) if time is not None else self._times(source)
        how = Resampling(
            replicates, check_level(level), interval, residuals, by[0], groups, block, times, seed
        )
        new = Encoded(source.sample.X[:0]) if at is None else self._encode(NewRows(at), every=True)
        with threads(jobs), cluster(client), progress_bar(1, shown=progress) as stage:
            return bootstrap_model(
                self._fit, source.sample, source.loss, new, how, stage("bootstrap")
            )

    def summary(self) -> str:
        """The model, its error and its curve, as text.

        Returns:
            The text.

        Example:
            >>> model.summary().splitlines()[0]
            'What matters most for price: area.'
        """
        return sections([terminal.of_fit(self._outlined()), terminal.of_notes(self.warnings)])

    def to_dict(self) -> dict[str, Any]:
        """What ``ucurve fit --json`` prints.

        Returns:
            Plain values that are valid JSON.

        Example:
            >>> model.to_dict()["rows"]
            10
        """
        return plain.of_fit(self._ranked())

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
                f"A {self.method} model is made of its training rows, so its file would hold them.",
                hint="Give keep_rows=True to allow that. The comparison's own save() writes the "
                "best model that holds none.",
            )
        write_files({Path(path).expanduser(): partial(write_model, self._complete())}, self._inputs)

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
        write_page(
            path, self._given(data)._page(keep_rows=keep_rows), self._inputs + paths_of(data)
        )

    def plot(
        self,
        kind: str | None = None,
        *,
        term: str | None = None,
        ax: "Axes | None" = None,
        data: Data = None,
        row: Data = None,
    ) -> "Axes":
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
        from ucurve.workflow import plots  # Matplotlib is slow to import.

        if kind == "waterfall" or (kind is None and row is not None):
            if row is None:
                raise InputError("A waterfall is of one row.", hint="Give it as row=.")
            return plots.waterfall(self._fit, self.explain(row), ax)
        model = self._given(data)
        model._evaluated()
        fit = model._ranked() if kind == "importance" else model._averaged()
        if kind == "residuals":
            model._source_with(None)
        return plots.plot(fit, kind, term, model._inspected, ax)

    def _given(self, data: Data) -> "Model":
        """The same model, with these as its training rows."""
        return (
            self if data is None else Model(self._fit, self._source_with(data).planned(self._fit))
        )

    @property
    def _would_disclose(self) -> bool:
        """Whether its file would hold training rows that the caller did not ask for."""
        return self._fit.model.holds_rows and self._source is not None and self._source.is_chosen

    def _page(
        self, command: str | None = None, ranking: Ranking | None = None, *, keep_rows: bool
    ) -> bytes:
        """A ``command`` of the shell made it, or else a call in Python."""
        from ucurve.report.page import render  # Matplotlib is slow to import.

        call = self._source.call if self._source else ""
        self._with_noise()
        fit, seen = self._outlined(), replace(self._inspected(), shows_rows=keep_rows)
        return render(fit, ranking, seen, command or call or "uc.load(...)").encode()

    def _repr_html_(self) -> str:
        from ucurve.report.page import snippet

        return snippet(self._outlined(), None)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no rows, as a model file holds none."""
        return Model, (self._complete(),)

    def __copy__(self) -> "Model":
        return Model(self._fit, self._source)

    def __deepcopy__(self, memo: Any) -> "Model":
        return self.__copy__()  # Its parts never change.

    def __repr__(self) -> str:
        return clean(f"<{self.method} model of {self.target}, {phrases.flexibility(self._fit)}>")

    def _times(self, source: Source) -> Floats | None:
        fit, table = self._fit, source.table
        if fit.validation.scheme != "time" or source.plan is not None:
            return None if source.plan is None else source.plan.times
        if table is not None and fit.recipe.time is not None and fit.recipe.time in table:
            return times_of(table, fit.recipe.time, source.sample.table_rows)
        raise InputError(
            "The model's rows are a series in time.", hint="Give their times as time=."
        )


def load(path: str | PathLike[str]) -> Model:
    """Read a model file, or the one in a folder that ``--out`` wrote.

    Args:
        path: The file, or the folder.

    Returns:
        The :class:`Model`. It has no training rows.

    Example:
        >>> uc.fit(example="diabetes").save("model.ucurve")
        >>> uc.load("model.ucurve").target
        'progression'
    """
    return Model(read_model(Path(path).expanduser()))
