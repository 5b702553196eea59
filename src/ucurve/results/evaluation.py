"""The result of ``model.evaluate``."""

from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from ucurve.assess.monitoring import Checkup, NewScore
from ucurve.errors import AbsentError
from ucurve.report import checkup, duel
from ucurve.report.flags import Spelling
from ucurve.responses.evidence import Classified
from ucurve.results.base import HeldOutViews
from ucurve.results.folder import write_page


class Evaluation(HeldOutViews):
    """A model's error on new rows, and whether they are like its training rows.

    :meth:`Model.evaluate` returns one. The examples of its methods go on from this one.

    Example:
        >>> model = uc.fit({"x": [1, 2, 3, 4], "y": [2, 4, 6, 8]}, "y", cv=None)
        >>> evaluation = model.evaluate({"x": [2, 3], "y": [5, 5]})
        >>> round(evaluation.error)
        1
    """

    def __init__(self, results: Checkup, inputs: tuple[Path, ...] = ()) -> None:
        self._checkup, self._inputs, self._notes = results, inputs, results.notes

    @property
    def error(self) -> float | None:
        """The mean loss on the new rows; ``None`` if they have no targets."""
        return self._checkup.score.estimate.error if self._checkup.score else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """A 95% interval for the model's loss on rows like these."""
        score = self._checkup.score
        return (score.estimate.low, score.estimate.high) if score else None

    @property
    def expected(self) -> float | None:
        """The loss that cross-validation promised; ``None`` if there was none."""
        return self._checkup.expected.error if self._checkup.expected else None

    @property
    def drift(self) -> pl.DataFrame | None:
        """The prediction and each ``column``, ``before`` and ``after``, and if it ``drifted``.

        Those are means, or the shares of the ``level`` that changed most. ``psi`` is the size of
        the change, and ``p`` its p-value. It is ``None`` if drift can't be checked.
        """
        return checkup.drift(self._checkup)

    @property
    def calibration(self) -> pl.DataFrame:
        """The mean prediction and the mean observed, in each tenth of the predictions."""
        return checkup.calibration(self._checkup, self._score())

    @property
    def against(self) -> dict[str, Any]:
        """A rival's ``error``, the ``diff`` from it, and ``lift``, ``moves`` and ``segments``."""
        if (against := self._checkup.against) is None:
            raise AbsentError("There was no rival.", hint="Give one as against=.")
        return duel.to_dict(against) | duel.tables(against)

    def _text(self, spelt: Spelling = str) -> str:
        return checkup.to_text(self._checkup)

    def to_dict(self) -> dict[str, Any]:
        """The evaluation as ``ucurve evaluate --json`` prints it.

        Returns:
            Plain values that are valid JSON.

        Example:
            >>> evaluation.to_dict()["rows"]
            2
        """
        return checkup.to_dict(self._checkup)

    def report(self, path: str | PathLike[str]) -> None:
        """Write the report, as one HTML file.

        Args:
            path: The file to write.

        Example:
            >>> evaluation.report("check.html")
        """
        write_page(path, self._page(), self._inputs)

    def _page(self, spelt: Spelling = str) -> bytes:
        from ucurve.report.page.checkup import render  # Matplotlib is slow to import.

        return render(self._checkup, spelt).encode()

    def _score(self) -> NewScore:
        if self._checkup.score is None:
            raise AbsentError("The rows had no targets, so only drift was checked.")
        return self._checkup.score

    def _evidence(self) -> Classified | None:
        return self._score().classified
