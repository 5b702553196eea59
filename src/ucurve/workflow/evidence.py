"""What a model and a comparison both show of their held-out predictions."""

from abc import ABC, abstractmethod

import polars as pl

from ucurve.assess.records import Fit
from ucurve.errors import AbsentError
from ucurve.report import classification
from ucurve.responses.classes import Classes
from ucurve.responses.evidence import Classified


class HeldOutViews(ABC):
    @abstractmethod
    def _evaluated(self) -> Fit:
        """The model, with what is known of its held-out predictions."""

    @property
    def metrics(self) -> dict[str, float]:
        """The held-out error rate, AUC, log loss, Brier score and any cost."""
        classified, classes = self._classified()
        return classified.metrics(classes.positive, classes.costs)

    @property
    def confusion(self) -> pl.DataFrame:
        """Held-out rows by their true class (a row) and their predicted one (a column)."""
        return classification.confusion(*self._classified())

    @property
    def per_class(self) -> pl.DataFrame:
        """Each class's held-out recall, precision and AUC."""
        return classification.per_class(*self._classified())

    @property
    def calibration(self) -> pl.DataFrame:
        """For each class and tenth of the rows: the mean probability, and the share observed."""
        return classification.calibration(*self._classified())

    @property
    def thresholds(self) -> pl.DataFrame:
        """On held-out rows, what each cut-off on the positive class's probability would do.

        It has the share of rows ``flagged``, ``precision``, ``recall``, ``lift`` and the mean
        ``cost``, which without costs is the error rate.
        """
        return classification.thresholds(*self._classified())

    def _classified(self) -> tuple[Classified, Classes]:
        fit = self._evaluated()
        if fit.classified is not None:
            return fit.classified
        if fit.classes is not None:
            raise AbsentError("No rows were held out for this model.", hint="Fit it with cv=10.")
        raise AbsentError("The target is a number, so nothing was classified.")
