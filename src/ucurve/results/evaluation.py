"""What ``model.evaluate`` returns."""

from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from ucurve.assess.monitoring import Checkup, NewScore
from ucurve.errors import AbsentError, Note
from ucurve.report import checkup, terminal
from ucurve.report.flags import Spelling
from ucurve.report.text import sections
from ucurve.responses.evidence import Classified
from ucurve.results.folder import write_page
from ucurve.results.held_out_views import HeldOutViews


class Evaluation(HeldOutViews):
    """How a model does on new rows, and whether they are like its training rows.

    :meth:`Model.evaluate` returns one. The examples of its methods go on from this one.

    Example:
        >>> model = uc.fit({"x": [1, 2, 3, 4], "y": [2, 4, 6, 8]}, "y", cv=None)
        >>> found = model.evaluate({"x": [2, 3], "y": [5, 5]})
        >>> round(found.error)
        1
    """

    def __init__(self, found: Checkup, inputs: tuple[Path, ...] = ()) -> None:
        self._found, self._inputs = found, inputs

    @property
    def error(self) -> float | None:
        """The mean loss on the new rows; ``None`` if they have no targets."""
        return self._found.score.estimate.error if self._found.score else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """A 95% interval for the model's loss on rows like these."""
        score = self._found.score
        return (score.estimate.low, score.estimate.high) if score else None

    @property
    def expected(self) -> float | None:
        """The loss that cross-validation promised; ``None`` if there was none."""
        return self._found.expected.error if self._found.expected else None

    @property
    def drift(self) -> pl.DataFrame | None:
        """For the prediction and each ``column``: ``before``, ``after``, and if it ``drifted``.

        Those are means, or the shares of the ``level`` that changed most. ``psi`` is the size of
        the change, and ``p`` its p-value. It is ``None`` if drift can't be checked.
        """
        return checkup.drift(self._found)

    @property
    def calibration(self) -> pl.DataFrame:
        """For each tenth of the predictions: their mean, and the mean that was observed."""
        return checkup.calibration(self._found, self._score())

    @property
    def warnings(self) -> list[Note]:
        """Each has a ``code``, such as "drift", a ``message`` and ``columns``."""
        return list(self._found.notes)

    def summary(self) -> str:
        """The verdict, its tables and the warnings, as text.

        Returns:
            The text.

        Example:
            >>> found.summary().split(",")[0]
            'On 2 new rows'
        """
        return sections([checkup.to_text(self._found), terminal.of_notes(self.warnings)])

    def to_dict(self) -> dict[str, Any]:
        """What ``ucurve evaluate --json`` prints.

        Returns:
            Plain values that are valid JSON.

        Example:
            >>> found.to_dict()["rows"]
            2
        """
        return checkup.to_dict(self._found)

    def report(self, path: str | PathLike[str]) -> None:
        """Write the report, as one HTML file.

        Args:
            path: The file to write.

        Example:
            >>> found.report("check.html")
        """
        write_page(path, self._page(), self._inputs)

    def __repr__(self) -> str:
        return str(self.summary())

    def _page(self, spelt: Spelling = str) -> bytes:
        from ucurve.report.page.checkup import render  # Matplotlib is slow to import.

        return render(self._found, spelt).encode()

    def _score(self) -> NewScore:
        if self._found.score is None:
            raise AbsentError("The rows had no targets, so only drift was checked.")
        return self._found.score

    def _evidence(self) -> Classified | None:
        return self._score().classified
