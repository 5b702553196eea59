"""Which columns of a table a sample is made of."""

from dataclasses import dataclass, field, replace
from typing import Any

from ucurve.data.encoding.target import TASKS
from ucurve.data.formula.terms import Formula
from ucurve.data.reading.table import Table
from ucurve.errors import check_choice


@dataclass(frozen=True)
class Recipe:
    """Which columns of a table a sample is made of. It is saved, to make the sample again.

    With a ``formula``, the ``predictors`` are the columns that it names or that its dot stands for.
    They include those of the ``exposure`` and the ``offset``, which new rows need too.
    ``decimal`` and ``date_format`` settle what a new file leaves open.
    """

    target: str
    predictors: tuple[str, ...]
    categorical: tuple[str, ...]
    weights: str | None
    missing: str
    task: str | None = None
    formula: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    bases: dict[str, Any] = field(default_factory=dict)
    exposure: str | None = None
    offset: str | None = None
    counts: str | None = None

    def __post_init__(self) -> None:
        check_choice("rule for missing values", self.missing, ("impute", "drop"))
        if self.task is not None:
            check_choice("task", self.task, TASKS)

    def parse(self) -> Formula:
        plain = [name for name in self.predictors if name not in (self.exposure, self.offset)]
        if self.formula is None:
            return Formula.additive(plain)
        return Formula.parse(self.formula, plain, self.bases)

    def spelt_like(self, table: Table) -> "Recipe":
        """With the decimal mark and the date format that a table has shown."""
        spelling = table.spelling
        return replace(
            self,
            decimal=spelling.decimal or spelling.shown_decimal,
            date_format=spelling.date_format or spelling.usual_date_format,
        )

    def prime(self, table: Table) -> Table:
        """Let more rows be spelt like the first ones, unless they show otherwise."""
        table.spelling.usual_decimal = self.decimal
        table.spelling.usual_date_format = self.date_format
        return table
