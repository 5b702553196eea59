"""What the target is: a number to estimate, or classes to tell apart."""

from typing import Any

import numpy as np
import polars as pl

from ucurve.data.encoding.classes import learn_classes, with_choices
from ucurve.data.encoding.features import LARGEST, check_size
from ucurve.data.reading import values
from ucurve.errors import InputError, Note, listing
from ucurve.numerics.arrays import Flags, Floats
from ucurve.responses.base import Response
from ucurve.responses.gaussian import Gaussian

TASKS = ("regression", "classification")

_FEW_VALUES = 10


class Target:
    """A target column."""

    def __init__(self, column: pl.Series, task: str | None) -> None:
        self.column, self.task = column, task
        self.is_text = values.is_text(column)
        if self.is_text and task == "regression":
            raise InputError(
                f"The target {column.name!r} holds text, such as "
                f"{listing(column.drop_nulls().unique(maintain_order=True), most=3)}.",
                hint="Regression needs numbers; leave out --task to predict classes.",
            )
        self.numbers = np.empty(0) if self.is_text else values.numbers(column)
        self.gaps: Flags = column.is_null().to_numpy() if self.is_text else np.isnan(self.numbers)

    def learn(self, kept: Flags, positive: Any, costs: Any) -> tuple[Floats, Response, list[Note]]:
        """The target of the kept rows, as numbers or the positions of classes, and its response."""
        name = self.column.name
        if not self.is_text:
            y = self.numbers[kept]
            check_size(y[:, None], [name], np.flatnonzero(kept))
            few = np.unique(y) if len(np.unique(y[:1000])) <= _FEW_VALUES else y
            if self.task == "regression" or (self.task is None and len(few) != 2):
                _check_varies(y, name)
                if positive is not None or costs is not None:
                    raise InputError(
                        f"--positive and --costs are for classes, and {name!r} is taken as a "
                        "number.",
                        hint="Add --task classification.",
                    )
                return y, Gaussian(), _maybe_classes(few, len(y), name) if self.task is None else []
        y, classes = learn_classes(self.column.filter(kept), self.is_text)
        return y, with_choices(classes, positive, costs), []


def _maybe_classes(distinct: Floats, rows: int, name: str) -> list[Note]:
    if len(distinct) > min(_FEW_VALUES, rows // 4) or (distinct % 1).any():
        return []
    message = (
        f"The target {name!r} has only {len(distinct)} values, all whole, and is taken as a "
        "number. "
        "If they stand for classes, use --task classification."
    )
    return [Note("maybe-classes", message, (name,))]


def _check_varies(y: Floats, name: str) -> None:
    if np.ptp(y) == 0:
        raise InputError(
            f"The target {name!r} is constant: it is {y[0]:g} in all {len(y):,} rows.",
            hint="There is nothing to predict; choose a column that varies.",
        )
    if np.ptp(y) < 1 / LARGEST:
        raise InputError(
            f"The target {name!r} varies by less than {1 / LARGEST:g}.", hint="Use smaller units."
        )
