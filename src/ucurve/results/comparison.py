"""The result of ``uc.compare``."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import polars as pl

from ucurve.assess.records import Entry, Fit, Ranking
from ucurve.errors import AbsentError, InputError, Note, check_flag, warn
from ucurve.report import plain, tables, terminal
from ucurve.report.flags import Spelling
from ucurve.report.phrases import in_units, measure
from ucurve.report.rendering import Render, render_here
from ucurve.responses.evidence import Classified
from ucurve.results.base import HeldOutViews
from ucurve.results.folder import save_results, write_page
from ucurve.results.model import Model
from ucurve.results.source import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Models(dict[str, Model]):
    """The finished methods' models. One that was ``left`` out for time is fitted on request."""

    def __init__(
        self, finished: dict[str, Model], left: set[str], fit: Callable[[str], Model]
    ) -> None:
        super().__init__(finished)
        self._left, self._fit = left, fit

    def __missing__(self, label: str) -> Model:
        if label not in self._left:
            raise KeyError(label)
        return self._fit(label)


class Comparison(HeldOutViews):
    """Several methods tuned on the same folds, and the error to expect of the winner.

    :func:`compare` returns one. The examples of its methods go on from this one.

    Example:
        >>> result = uc.compare(example="diabetes", methods=["linear", "tree"])
        >>> result.leaderboard["method"].to_list()
        ['linear', 'tree']
    """

    def __init__(
        self,
        ranking: Ranking,
        sources: Mapping[str, Source] | None = None,
        finish: Callable[[str], Fit] | None = None,
    ) -> None:
        self._ranking, self._finish, self._late = ranking, finish, dict[str, Model]()
        self._sources, self._notes = dict(sources or {}), ranking.notes
        for entry in ranking.scored if sources else ():
            source = self._sources[entry.label]
            self._sources[entry.label] = replace(source, held_out=entry.held_out)
        self._models = {
            entry.label: Model(entry.fit, self._sources.get(entry.label))
            for entry in ranking.scored
        }

    @property
    def leaderboard(self) -> pl.DataFrame:
        """Each method's knob, df, cv, and nested error with an interval, the winner first.

        ``diff`` is its error less the winner's, with an interval. It is ``tied`` if that reaches 0,
        and its error is within the winner's interval. ``same_as`` names any method above it that
        gave the same model.
        """
        return tables.leaderboard(self._ranking)

    @property
    def best(self) -> Model:
        """The winner, fitted on all rows."""
        return self._models[self._ranking.winner.label]

    @property
    def page(self) -> Model:
        """The best compact model of at most ``lines`` lines. Print it to see all of it."""
        if (page := self._ranking.page) is None:
            hint = self.skipped.get("compact", "Ask for one with lines=20.")
            raise AbsentError("This comparison has no page.", hint=hint)
        return self._models[page.label]

    @property
    def simplest(self) -> Model:
        """The model with the least df, among those that the data can't tell from the winner."""
        return self._models[self._ranking.simplest.label]

    @property
    def models(self) -> dict[str, Model]:
        """Each finished method's chosen model, by its label.

        One that was stopped, or skipped for the budget, is fitted when you ask for it by name. The
        page is under "compact".
        """
        left = {skip.label for skip in self._ranking.skipped if skip.is_stopped or skip.over_budget}
        finished = {entry.label: self._models[entry.label] for entry in self._ranking.entries}
        return _Models(finished, left | set(self._models), self._late_model)

    @property
    def held_out(self) -> pl.DataFrame:
        """Each row's prediction by the method and knob that were chosen without it."""
        return self.best.held_out

    @property
    def error(self) -> float:
        """The loss to expect of the winner on new rows. It allows for the whole search."""
        return self._ranking.estimate.error

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% interval for :attr:`error`."""
        return self._ranking.estimate.low, self._ranking.estimate.high

    @property
    def baseline(self) -> float:
        """The loss of ignoring the predictors, on the same folds."""
        return self._ranking.baseline.error

    @property
    def skipped(self) -> dict[str, str]:
        """The methods that are not on the leaderboard, and why."""
        return {skipped.label: skipped.reason for skipped in self._ranking.skipped}

    @property
    def stopped(self) -> dict[str, str]:
        """The :attr:`skipped` methods that fell behind in the race, and by how much."""
        return {skip.label: skip.reason for skip in self._ranking.skipped if skip.is_stopped}

    def _text(self, spelt: Spelling = str) -> str:
        return terminal.of_ranking(self._outlined(), spelt)

    def to_dict(self) -> dict[str, Any]:
        """The comparison as ``ucurve compare --json`` prints it.

        Returns:
            Plain values that are valid JSON.

        Example:
            >>> result.to_dict()["winner"]["method"]
            'linear'
        """
        return plain.of_ranking(self._with_winner(self.best._training.ranked()))

    def save(self, folder: str | PathLike[str], *, keep_rows: bool = False) -> None:
        """Write the winner as ``model.ucurve``, with ``result.json`` and ``report.html``.

        Any :attr:`page` goes beside it, as ``page.ucurve`` and ``page.txt``.

        k-NN and the smoothing spline are made of their training rows. If one of them wins, the
        file has the best of the other models, and a warning says which.

        Args:
            folder: The folder to write in.
            keep_rows: Whether the model and the report may hold training rows.

        Example:
            >>> result.save("out")
        """
        warn(self._save(folder, None, keep_rows=check_flag("keep_rows", keep_rows)))

    def report(self, path: str | PathLike[str], *, keep_rows: bool = False) -> None:
        """Write the report, as one HTML file.

        Args:
            path: The file to write.
            keep_rows: Whether to give the targets of the rows that were predicted worst.

        Example:
            >>> result.report("report.html")
        """
        page = self.best._page(None, self._outlined(), keep_rows=keep_rows)
        write_page(path, page, self.best._training.inputs)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the leaderboard's intervals. Each of the :attr:`models` has plots of its own.

        Args:
            ax: The Matplotlib axes to draw on; by default, new ones.

        Returns:
            The axes.

        Example:
            >>> result.plot().get_xlabel()
            'mean squared error, with 95% interval'
        """
        from ucurve.report.figures import choice, style

        size = 5.5, 1.4 + 0.22 * len(self._models)
        return style.on_axes(lambda ax: choice.leaderboard(self._ranking, ax), ax, size)

    def _with_winner(self, fit: Fit) -> Ranking:
        winner = self._ranking.winner
        return self._ranking.with_entries(lambda e: replace(e, fit=fit) if e is winner else e)

    def _late_model(self, label: str) -> Model:
        if label in self._models:
            return self._models[label]
        if label not in self._late:
            if self._finish is None:
                raise InputError(
                    f"{label!r} was not finished, and a pickle does not hold the rows."
                )
            self._late[label] = Model(self._finish(label), self._sources[label])
        return self._late[label]

    def _save(
        self,
        folder: str | PathLike[str],
        command: str | None,
        render: Render = render_here,
        *,
        keep_rows: bool,
    ) -> list[Note]:
        """Save the results, and return a note if the saved model is not the winner."""
        entries, winner = self._ranking.entries, self._ranking.winner
        saved = next(e for e in entries if keep_rows or not self._models[e.label]._would_disclose)
        errors = (in_units(entry.estimate.error, entry.fit.loss) for entry in (saved, winner))
        message = (
            f"The saved model is {saved.label}, whose {measure(saved.fit.loss)} is {next(errors)}. "
            f"The winner, {winner.label}, has {next(errors)}, but is made of the training rows. "
            "keep_rows=True saves it with them."
        )
        notes, ranking = [Note("saved", message)] * (saved is not winner), self._outlined()
        ranking = replace(ranking, notes=(*notes, *ranking.notes))
        page = render(*self.best._reported(command, ranking, keep_rows))
        result = self.to_dict() | {"saved": saved.label}
        fit = self._models[saved.label]._training.complete()
        compact = self.page._training.complete() if ranking.page else None
        save_results(folder, fit, result, page().encode(), self.best._training.inputs, compact)
        return notes

    def _outlined(self) -> Ranking:
        return self._with_winner(self.best._training.outlined())

    def _repr_html_(self) -> str:
        from ucurve.report.page import snippet

        return snippet(self.best._training.outlined(), self._outlined())

    def _evidence(self) -> Classified | None:
        return self.best._evidence()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no rows, as a model file holds none."""
        self.best._training.complete()

        def portable(entry: Entry) -> Entry:
            return replace(entry, fit=self._models[entry.label]._training.portable(), held_out=None)

        return Comparison, (self._ranking.with_entries(portable),)

    def __copy__(self) -> "Comparison":
        return Comparison(self._ranking, self._sources, self._finish)
