"""The value of an expression on each row of a table."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from ucurve.data import calendar
from ucurve.data.formula.syntax import COMPARISONS, Expression
from ucurve.data.reading import values
from ucurve.data.reading.table import Table
from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats

FUNCTIONS: dict[str, Callable[[Floats], Any]] = {
    "I": np.positive,
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "sqrt", "exp")},
    **{name: getattr(np, name) for name in ("abs", "sin", "cos")},
}
_OPERATORS: dict[str, Any] = {
    **{"+": np.add, "*": np.multiply, "/": np.divide, "^": np.power},
    **{"&": np.logical_and, "|": np.logical_or, "==": np.equal, "!=": np.not_equal},
    **{"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal},
}
_PREFIXES = {"neg": np.negative, "!": np.logical_not}


def check(expression: Expression, others: tuple[str, ...] = ()) -> None:
    """Refuse what is not arithmetic. ``others`` are the functions that make whole terms."""
    for node in expression.walk():
        op, arity = node.op, len(node.args)
        if op == "call" and node.name in others:
            raise InputError(f"{node} makes a whole term, so it can't stand inside {expression}.")
        if op == "call" and node.name not in (*FUNCTIONS, *calendar.PARTS):
            raise InputError(
                f"A formula has no function {node.name!r}.",
                hint=f"It knows {', '.join([*FUNCTIONS, *calendar.PARTS, *others])}.",
            )
        if op == "call" and (arity != 1 or node.args[0].op == "="):
            raise InputError(f"{node.name}() takes one argument, unlike {node}.")
        if node.is_call(*calendar.PARTS) and node.args[0].op != "column":
            raise InputError(f"{node.name}() takes a column of dates, unlike {node}.")
        leaf, prefix = op in ("column", "number", "text"), op in ("call", *_PREFIXES)
        if not (arity == 0 if leaf else arity == 1 if prefix else op in _OPERATORS and arity > 1):
            raise InputError(f"{node.source!r} has no meaning as a number, in {expression}.")


def evaluate(expression: Expression, table: Table, *, as_labels: bool = False) -> pl.Series:
    """A column as it is, a condition as booleans, and all else as floats.

    As labels, weekdays and months have their names.
    A row with a gap in any input is missing. One whose result is undefined is infinite, so that it
    is refused if it is used.
    """
    if expression.op == "column":
        return table.cells(expression.name) if as_labels else table.column(expression.name)
    if as_labels and expression.is_call(*calendar.NAMES):
        names = pl.Series(str(expression), calendar.NAMES[expression.name])
        positions = pl.Series(_part_of_dates(expression, table) - 1).cast(pl.Int64, strict=False)
        return names.cast(pl.Enum(names)).gather(positions)
    gaps = np.zeros(table.height, dtype=np.bool_)

    def value(node: Expression) -> Any:
        if node.op == "number":
            return np.full(table.height, node.number)
        if node.op == "column" or node.is_call(*calendar.PARTS):
            x = table.numbers(node.name) if node.op == "column" else _part_of_dates(node, table)
            gaps[np.isnan(x)] = True
            return x
        if node.op == "text":
            raise InputError(
                f"Text can only be compared by == or !=, unlike {node} in {expression}."
            )
        if node.op in ("==", "!=") and any(side.op == "text" for side in node.args):
            same = label(node.args[0]) == label(node.args[1])
            gaps[same.is_null().to_numpy()] = True
            return (same.fill_null(False).to_numpy() == (node.op == "==")).astype(np.float64)
        inputs = [value(argument) for argument in node.args]
        if node.op in _OPERATORS:
            result = reduce(_OPERATORS[node.op], inputs)
        else:
            result = (FUNCTIONS[node.name] if node.op == "call" else _PREFIXES[node.op])(inputs[0])
        return np.where(np.isnan(inputs).any(axis=0), np.nan, result)

    def label(node: Expression) -> pl.Series:
        if node.op == "text":
            return values.labels(pl.repeat(node.name, table.height, eager=True))
        return values.labels(evaluate(node, table, as_labels=True))

    with np.errstate(all="ignore"):
        result = value(expression)
    undefined = np.isnan(result) & ~gaps
    column = pl.Series(str(expression), np.where(gaps, np.nan, np.where(undefined, np.inf, result)))
    is_condition = _is_condition(expression) and not undefined.any()
    return column.fill_nan(None).cast(pl.Boolean) if is_condition else column


def _part_of_dates(call: Expression, table: Table) -> Floats:
    dates = table.column(name := call.args[0].name)
    if values.is_text(dates):
        dates = values.read_text(dates, table.spelling)
    if dates.null_count() == len(dates):
        return np.full(len(dates), np.nan)
    is_time_of_day = dates.dtype == pl.Time and call.name == "hour"
    if dates.dtype not in (pl.Date, pl.Datetime) and not is_time_of_day:
        raise InputError(
            f"{call} needs dates, and the column {name!r} holds none.",
            hint="Write them as 2024-12-31, or say how they are written with --date-format.",
        )
    return calendar.part_of(dates, call.name)


def _is_condition(node: Expression) -> bool:
    return _is_condition(node.args[0]) if node.is_call("I") else node.op in (*COMPARISONS, *"&|!")
