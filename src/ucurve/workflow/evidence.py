"""What a model and a comparison both show of their held-out predictions."""

from abc import ABC, abstractmethod

import polars as pl

from ucurve.assess.classified import Classified
from ucurve.assess.held_out import Evidence
from ucurve.data.encoding.classes import Classes
from ucurve.errors import AbsentError
from ucurve.report import classification


class HeldOutViews(ABC):
    @abstractmethod
    def _evidence(self) -> tuple[Evidence | None, Classes | None]: ...

    @property
    def metrics(self) -> dict[str, float]:
        """The held-out error rate, AUC, log loss, Brier score and any cost."""
        classified, classes = self._classified()
        return classified.metrics(classes)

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

    def _classified(self) -> tuple[Classified, Classes]:
        evidence, classes = self._evidence()
        if classes is None:
            raise AbsentError("The target is a number, so nothing was classified.")
        if evidence is None or evidence.classified is None:
            raise AbsentError("No rows were held out for this model.", hint="Fit it with cv=10.")
        return evidence.classified, classes
