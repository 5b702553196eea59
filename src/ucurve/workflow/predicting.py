"""What a model does with new rows."""

from typing import Any, Unpack

import numpy as np
import polars as pl

from ucurve.assess.smearing import Smearing
from ucurve.data.encoding.features import Encoded, outside_range
from ucurve.data.reading.options import ReadingOptions
from ucurve.data.reading.sources import Data, paths_of
from ucurve.errors import check_flag, check_whole
from ucurve.numerics.arrays import Flags, Floats, frozen
from ucurve.numerics.threads import threads
from ucurve.workflow.decisions import smearing_of, with_decision
from ucurve.workflow.evaluate import Labels, evaluate
from ucurve.workflow.evaluation import Evaluation
from ucurve.workflow.inputs import Column
from ucurve.workflow.new_rows import NewRows, encoded, predictions
from ucurve.workflow.ranges import Ranges
from ucurve.workflow.with_rows import FitWithRows


class Predicting(FitWithRows):
    def predict(
        self,
        data: Data,
        *,
        exposure: Column = None,
        offset: Column = None,
        threshold: float | None = None,
        costs: Any = None,
        original: bool = False,
        **reading: Unpack[ReadingOptions],
    ) -> np.ndarray:
        """Predictions for new rows, whose columns are matched by name.

        For classes it is the class of least expected cost: without costs, the most probable.

        Args:
            data: The new rows, in any form that :func:`compare` takes.
            exposure: A column, values or one number, in place of the rows' own: 1 gives rates.
            offset: The same, for the offset.
            threshold: Of two classes, predict the positive one from this probability up.
            costs: Decide by these costs, in the form that :func:`compare` takes.
            original: If the target is a log or a square root of y, give the mean of y itself.
            **reading: How to read a file, as in :func:`compare`.

        Returns:
            An array with a number or a class for each row.

        Example:
            >>> model.predict(new).round()
            array([300.])
        """
        response = with_decision(self._fit, threshold, costs).design.response
        new = NewRows(data, reading, exposure, offset)
        return response.decide(self._predict(new, self._smearing(original)))

    def predict_proba(
        self, data: Data, *, offset: Column = None, **reading: Unpack[ReadingOptions]
    ) -> Floats:
        """Each new row's probability of each of the :attr:`classes`, or of failure and success.

        Args:
            data: The new rows.
            offset: As in :meth:`predict`.
            **reading: How to read a file, as in :func:`compare`.

        Returns:
            An array with a row for each row, and a column for each class.

        Example:
            >>> sold = uc.fit(homes, ["no", "no", "yes", "no", "yes"] * 2, cv=None)
            >>> sold.predict_proba(homes).shape
            (10, 2)
        """
        predicted = self._predict(NewRows(data, reading, offset=offset))
        return self._fit.design.response.probabilities(predicted)

    def predict_interval(
        self,
        data: Data,
        level: float = 0.95,
        *,
        kind: str = "prediction",
        weights: Any = None,
        exposure: Column = None,
        offset: Column = None,
        original: bool = False,
        **reading: Unpack[ReadingOptions],
    ) -> pl.DataFrame:
        """Each row's ``prediction``, and an interval from ``low`` to ``high``.

        Args:
            data: The new rows.
            level: The chance that an interval holds what it is for.
            kind: ``"prediction"`` is for a new observation. Its width is ``"adaptive"`` if the
                noise is plainly uneven, and else ``"constant"``; either can be asked for.
                ``"confidence"`` is for the mean at that row.
            weights: A column, values or one number, in place of the rows' own weights or trials.
            exposure: As in :meth:`predict`.
            offset: As in :meth:`predict`.
            original: As in :meth:`predict`.
            **reading: How to read a file, as in :func:`compare`.

        Returns:
            A frame with a row for each new row.

        Example:
            >>> model.predict_interval(new, 0.9).cast(int).row(0)
            (300, 290, 310)
        """
        ranges = Ranges(self._with_noise(), level, kind, self._smearing(original), weights)
        new = NewRows(data, reading, exposure, offset, (weights,))
        with threads(None):
            return pl.concat(frame for _, frame in ranges.batches(new))

    def evaluate(
        self,
        data: Data,
        target: Column = None,
        *,
        weights: Column = None,
        group: Column = None,
        exposure: Column = None,
        offset: Column = None,
        threshold: float | None = None,
        costs: Any = None,
        **reading: Unpack[ReadingOptions],
    ) -> Evaluation:
        """Check the model on new rows: its error beside what was expected, and any drift.

        Without their targets, only drift is checked. A large file is read in batches.

        Args:
            data: The new rows.
            target: A column, or values, if the targets are not where they were in training.
            weights: The same, for precision weights.
            group: A column, or values. The interval allows for likeness within a group.
            exposure: As in :meth:`predict`.
            offset: As in :meth:`predict`.
            threshold: As in :meth:`predict`.
            costs: As in :meth:`predict`.
            **reading: How to read a file, as in :func:`compare`.

        Returns:
            An :class:`Evaluation`.

        Example:
            >>> round(model.evaluate({"area": [60, 120], "price": [190, 350]}).error)
            85
        """
        self._evaluated()
        fit = with_decision(self._profiled(), threshold, costs)
        new = NewRows(data, reading, exposure, offset, (target, weights, group))
        loss = self._source.loss if self._source else None
        if loss is None:  # A file does not hold the caller's own function.
            loss = self._fit.design.response.loss(None if fit.loss == "custom" else fit.loss)
        with threads(None):
            found = evaluate(fit, new, Labels(target, weights, group), loss)
        return Evaluation(found, self._inputs + paths_of(data))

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
        X = self._encode(NewRows(data), with_offset=False).X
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
        X = self._encode(NewRows(data), quiet=True, with_offset=False, every=True).X
        return np.asarray(outside_range(X, self._fit.design.features).any(axis=1))

    def _encode(self, new: NewRows, **how: bool) -> Encoded:
        batches = encoded(self._fit, new, **how)
        X, offsets = zip(*(rows for _, rows in batches), strict=True)
        offset = None if offsets[0] is None else np.concatenate(offsets)
        return Encoded(X[0] if len(X) == 1 else frozen(np.concatenate(X)), offset)

    def _predict(self, new: NewRows, smearing: Smearing | None = None) -> Floats:
        with threads(None):
            batches = predictions(self._fit, new, self._profiled, smearing)
            return np.concatenate([predicted for _, predicted in batches])

    def _smearing(self, original: bool) -> Smearing | None:
        return smearing_of(self._smeared()) if check_flag("original", original) else None
