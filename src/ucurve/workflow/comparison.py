"""What ``uc.compare`` returns."""

from os import PathLike
from typing import Any

import polars as pl

from ucurve.assess.held_out import Evidence
from ucurve.assess.records import Contest
from ucurve.data.classes import Classes
from ucurve.errors import Note
from ucurve.report import plain, tables, terminal
from ucurve.report.text import sections
from ucurve.workflow.evidence import HeldOutViews
from ucurve.workflow.model import Model, Source
from ucurve.workflow.results import save_results


class Comparison(HeldOutViews):
    """Several methods tuned on the same folds, and the error to expect of the winner."""

    def __init__(self, contest: Contest, source: Source) -> None:
        self._contest = contest
        self._models = {entry.label: Model(entry.fit, source) for entry in contest.entries}

    @property
    def leaderboard(self) -> pl.DataFrame:
        """A row a method, the winner first: its knob, df, cv, and nested error with an interval.

        ``diff`` is its error less the winner's, with an interval; it is ``tied`` if that reaches 0.
        """
        return tables.leaderboard(self._contest)

    @property
    def best(self) -> Model:
        """The winner, fitted on all rows."""
        return self._models[self._contest.winner.label]

    @property
    def simplest(self) -> Model:
        """Of the models that the data can't tell from the winner, the one with the least df."""
        return self._models[self._contest.simplest.label]

    @property
    def models(self) -> dict[str, Model]:
        """Every method's chosen model, by its label."""
        return dict(self._models)

    @property
    def error(self) -> float:
        """The loss to expect of the winner on new rows. It allows for the whole search."""
        return self._contest.estimate.error

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% interval for :attr:`error`."""
        return self._contest.estimate.low, self._contest.estimate.high

    @property
    def baseline(self) -> float:
        """The loss of ignoring the predictors, on the same folds."""
        return self._contest.baseline.error

    @property
    def skipped(self) -> dict[str, str]:
        """The methods that did not run, and why."""
        return {skipped.label: skipped.reason for skipped in self._contest.skipped}

    @property
    def warnings(self) -> list[Note]:
        return list(self._contest.notes)

    def summary(self) -> str:
        """The verdict, the leaderboard and the warnings, as text."""
        return sections([terminal.of_contest(self._contest), terminal.of_notes(self.warnings)])

    def to_dict(self) -> dict[str, Any]:
        """What ``ucurve compare --json`` prints."""
        return plain.of_contest(self._contest)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the winner as ``model.ucurve``, and :meth:`to_dict` as ``result.json``."""
        save_results(folder, self._contest.winner.fit, self.to_dict())

    def _evidence(self) -> tuple[Evidence | None, Classes | None]:
        return self.best._evidence()

    def __repr__(self) -> str:
        return str(self.summary())
