"""Which columns of a table a sample is made of."""

from dataclasses import dataclass, field, replace
from typing import Any

from ucurve.data.formula.syntax import Expression
from ucurve.data.formula.terms import Formula
from ucurve.data.reading.kinds import ColumnKind
from ucurve.data.reading.table import Table
from ucurve.errors import check_choice

TASKS = ("regression", "classification")


@dataclass(frozen=True)
class Recipe:
    """Which columns of a table a sample is made of. It is saved, to make the sample again.

    With a ``formula``, the ``predictors`` are the columns that it names or that its dot stands for.
    They include those of the ``exposure`` and the ``offset``, which new rows need too.
    ``decimal`` and ``date_format`` settle what a new file leaves open, and ``kinds`` says what its
    columns should hold. ``width`` is that of an array, 0 for a table, or None if unknown.
    The labels of ``verbatim`` columns are kept as written. ``calendar`` names the parts of the
    ``time`` that are predictors too. ``groups`` names the columns that errors are clustered by.
    ``holidays`` has the place whose holidays each of some columns of dates brings.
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
    time: str | None = None
    levels: str | None = None
    na_values: dict[str, tuple[str, ...]] = field(default_factory=dict)
    kinds: dict[str, ColumnKind] = field(default_factory=dict)
    width: int | None = None
    verbatim: tuple[str, ...] = ()
    calendar: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    holidays: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("rule for missing values", self.missing, ("impute", "drop"))
        if self.task is not None:
            check_choice("task", self.task, TASKS)
        if self.levels is not None:
            check_choice("order of levels", self.levels, ("sorted", "declared"))

    def parse(self) -> Formula:
        plain = [name for name in self.predictors if name not in (self.exposure, self.offset)]
        if self.formula is None:
            cycles = ((part, self.time or "") for part in self.calendar)
            return Formula.additive(
                plain, [*cycles, *(("holiday", *x) for x in self.holidays.items())]
            )
        return Formula.parse(self.formula, plain, self.bases)

    @property
    def left_side(self) -> Expression | None:
        """The target as any formula writes it."""
        return None if self.formula is None else self.parse().response

    def spelt_like(self, table: Table) -> "Recipe":
        """This recipe, with what reading a table has shown of its columns."""
        spelling = table.spelling
        return replace(
            self,
            decimal=spelling.decimal or spelling.shown_decimal,
            date_format=spelling.date_format or spelling.usual_date_format,
            na_values=table.na_values,
            kinds=table.kinds(),
            width=0 if table.named else len(table.names),
        )

    def prime(self, table: Table) -> Table:
        """Let more rows be spelt like the first ones, unless they show otherwise."""
        table.spelling.usual_decimal = self.decimal
        table.spelling.usual_date_format = self.date_format
        table.expected = self.kinds
        table.add_missing(self.na_values)
        return table
