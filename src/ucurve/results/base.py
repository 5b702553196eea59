"""The parts that results share: their warnings, and the views of held-out predictions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import polars as pl

from ucurve.errors import AbsentError, Note
from ucurve.report import classification, terminal
from ucurve.report.flags import Spelling
from ucurve.report.text import sections
from ucurve.responses.evidence import Classified


class Result(ABC):
    """A result with warnings, which prints as its summary."""

    _notes: Sequence[Note] = ()

    @property
    def warnings(self) -> list[Note]:
        """The warnings, each with a ``code``, a ``message`` and the ``columns`` it is about."""
        return list(self._notes)

    def summary(self) -> str:
        """The verdict, its tables and the warnings, as text.

        Returns:
            The text.

        Example:
            >>> uc.fit(example="diabetes", target="progression ~ bmi").summary().splitlines()[0]
            'What matters most for progression: bmi.'
        """
        return sections([self._text(), terminal.of_notes(self.warnings)])

    @abstractmethod
    def _text(self, spelt: Spelling = str) -> str:
        """The summary without its warnings. ``spelt`` rewrites the options that it names."""

    def __deepcopy__(self, memo: Any) -> Self:
        return copy(self)  # Its parts never change.

    def __repr__(self) -> str:
        return str(self.summary())


class HeldOutViews(Result):
    """The tables of how rows that a model had not seen were classified."""

    @abstractmethod
    def _evidence(self) -> Classified | None: ...

    @property
    def metrics(self) -> dict[str, float]:
        """The held-out error rate, AUC, log loss, Brier score, any cost, and Gini and KS."""
        return self._classified().metrics()

    @property
    def confusion(self) -> pl.DataFrame:
        """Held-out rows by their true class (a row) and their predicted one (a column)."""
        return classification.confusion(self._classified())

    @property
    def per_class(self) -> pl.DataFrame:
        """Each class's held-out recall, precision and AUC."""
        return classification.per_class(self._classified())

    @property
    def calibration(self) -> pl.DataFrame:
        """The mean probability and the share observed, for each class and tenth of the rows."""
        return classification.calibration(self._classified())

    @property
    def thresholds(self) -> pl.DataFrame:
        """The effect on held-out rows of each cut-off on the positive class's probability.

        It has the share of rows ``flagged``, ``precision``, ``recall``, ``lift`` and the mean
        ``cost``, which without costs is the error rate.
        """
        return classification.thresholds(self._classified())

    def _classified(self) -> Classified:
        if (classified := self._evidence()) is None:
            raise AbsentError(
                "Nothing was classified: the target is a number, or no rows were held out.",
                hint="For classes, fit it with cv=10.",
            )
        return classified
