"""What a model and a comparison both show of their held-out predictions."""

from abc import ABC, abstractmethod

import polars as pl

from ucurve.errors import AbsentError
from ucurve.report import classification
from ucurve.responses.evidence import Classified


class HeldOutViews(ABC):
    """The tables of how rows that a model had not seen were classified."""

    @abstractmethod
    def _evidence(self) -> Classified | None: ...

    @property
    def metrics(self) -> dict[str, float]:
        """The held-out error rate, AUC, log loss, Brier score and any cost."""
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
        """For each class and tenth of the rows: the mean probability, and the share observed."""
        return classification.calibration(self._classified())

    @property
    def thresholds(self) -> pl.DataFrame:
        """On held-out rows, what each cut-off on the positive class's probability would do.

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
