"""The value of an expression on each row of a table."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from ucurve.data import calendar
from ucurve.data.formula.syntax import COMPARISONS, Expression
from ucurve.data.holidays import holidays_of
from ucurve.data.reading import values
from ucurve.data.reading.table import Table
from ucurve.errors import InputError
from ucurve.numerics.arrays import Flags, Floats
from ucurve.numerics.forks import check_polars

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
_OFFSET = r":\d\d[.\d ]*[-+][0:]*[1-9]"
_PREFIXES = {"neg": np.negative, "!": np.logical_not}


def check(expression: Expression, others: tuple[str, ...] = ()) -> None:
    """Refuse what is not arithmetic. ``others`` are the functions that make whole terms."""
    for node in expression.walk():
        op, arity = node.op, len(node.args)
        if op == "call" and node.name in others:
            raise InputError(f"{node} makes a whole term, so it can't stand inside {expression}.")
        known = (*FUNCTIONS, "scale", "ifelse", "is.na", "holiday", *calendar.PARTS)
        if op == "call" and node.name not in known:
            raise InputError(
                f"A formula has no function {node.name!r}.",
                hint=f"It knows {', '.join([*known, *others])}.",
            )
        if node.is_call("holiday"):
            if [argument.op for argument in node.args] != ["column", "text"]:
                raise InputError(f"Can't read {node}.", hint='Write holiday(day, "US").')
            continue
        is_learnt = node.is_call("scale") and arity == 3 and not node.args[1].source
        wanted = 3 if is_learnt or node.is_call("ifelse") else 1
        if op == "call" and (arity != wanted or any(arg.op == "=" for arg in node.args)):
            takes = "three arguments" if wanted == 3 else "one argument"
            raise InputError(f"{node.name}() takes {takes}, unlike {node}.")
        if node.is_call(*calendar.PARTS) and node.args[0].op != "column":
            raise InputError(f"{node.name}() takes a column of dates, unlike {node}.")
        leaf, prefix = op in ("column", "number", "text"), op in _PREFIXES
        is_sound = arity == 0 if leaf else arity == 1 if prefix else op in _OPERATORS and arity > 1
        if op != "call" and not is_sound:
            raise InputError(f"{node.source!r} has no meaning as a number, in {expression}.")


def evaluate(expression: Expression, table: Table, *, as_labels: bool = False) -> pl.Series:
    """An expression's value: a column as it is, a condition as booleans, and all else as floats.

    As labels, weekdays and months have their names.
    A row with a gap in any input is missing. One whose result is undefined is infinite, so that it
    is refused if it is used.
    """
    if expression.op == "column":
        return table.cells(expression.name) if as_labels else table.quantities(expression.name)
    if as_labels and expression.is_call(*calendar.NAMES):
        names = pl.Series(str(expression), calendar.NAMES[expression.name])
        positions = pl.Series(_part_of_dates(expression, table) - 1).cast(pl.Int64, strict=False)
        return names.cast(pl.Enum(names)).gather(positions)
    if gives_text(expression) or (as_labels and expression.is_call("ifelse")):
        return _labels(expression, table).alias(str(expression))
    with np.errstate(all="ignore"):
        result, gaps = _value(expression, table)
    undefined = np.isnan(result) & ~gaps
    result = np.where(gaps, np.nan, np.where(undefined, np.inf, result))
    if is_condition(expression) and not undefined.any():
        return pl.Series(str(expression), result, nan_to_null=True).cast(pl.Boolean)
    return pl.Series(str(expression), result)


def gives_text(node: Expression) -> bool:
    is_choice = node.is_call("ifelse") and any(map(gives_text, node.args[1:]))
    return node.op == "text" or node.is_call("holiday") or is_choice


def smooth_columns(node: Expression) -> list[str]:
    """The columns that an expression has a slope in: those outside its conditions and dates."""
    if is_condition(node) or gives_text(node) or node.is_call(*calendar.PARTS):
        return []
    arguments = node.args[node.is_call("ifelse") :]
    names = (
        [node.name] if node.op == "column" else [n for a in arguments for n in smooth_columns(a)]
    )
    return list(dict.fromkeys(names))


def with_scales(node: Expression, table: Table) -> Expression:
    """The expression with each scale(x) as scale(x, mean, sd), so that new rows scale alike."""
    node = replace(node, args=tuple(with_scales(argument, table) for argument in node.args))
    if not node.is_call("scale") or len(node.args) > 1:
        return node
    x = values.numbers(evaluate(node.args[0], table))
    x = x[np.isfinite(x) & ~table.ignored]
    if len(x) < 2 or not np.ptp(x):
        raise InputError(f"{node} needs a column that varies.")
    figures = (Expression("number", number=float(figure)) for figure in (x.mean(), x.std(ddof=1)))
    return replace(node, args=(node.args[0], *figures))


def _value(node: Expression, table: Table) -> tuple[Floats, Flags]:
    """A node's numbers, with NaN where undefined; and the rows where an input is missing."""
    if node.op == "number":
        return np.full(table.height, node.number), np.zeros(table.height, dtype=np.bool_)
    if node.op == "column" or node.is_call(*calendar.PARTS):
        x = table.numbers(node.name) if node.op == "column" else _part_of_dates(node, table)
        return x, np.isnan(x)
    if node.op == "text" or node.is_call("holiday"):
        raise InputError(f"Text such as {node} can only be compared by == or !=.")
    if node.op in ("==", "!=") and any(map(gives_text, node.args)):
        same = _labels(node.args[0], table) == _labels(node.args[1], table)
        is_true = same.fill_null(False).to_numpy() == (node.op == "==")
        return is_true.astype(np.float64), same.is_null().to_numpy()
    if node.is_call("is.na"):
        gaps = values.gaps(evaluate(node.args[0], table, as_labels=True))
        return gaps.astype(np.float64), np.zeros(table.height, dtype=np.bool_)
    if node.is_call("scale") and len(node.args) == 1:
        node = with_scales(node, table)
    inputs, missing = zip(*(_value(argument, table) for argument in node.args), strict=True)
    if node.is_call("ifelse"):  # Only the branch that is taken matters.
        chosen, gaps = (np.where(inputs[0] != 0, *parts[1:]) for parts in (inputs, missing))
        return np.where(np.isnan(inputs[0]), np.nan, chosen), gaps | missing[0]
    if node.is_call("scale"):
        result = (inputs[0] - inputs[1]) / inputs[2]
    elif node.op in _OPERATORS:
        result = reduce(_OPERATORS[node.op], inputs)
    else:
        result = (FUNCTIONS[node.name] if node.op == "call" else _PREFIXES[node.op])(inputs[0])
    return np.where(np.isnan(inputs).any(axis=0), np.nan, result), np.any(missing, axis=0)


def _labels(node: Expression, table: Table) -> pl.Series:
    check_polars()
    if node.op == "text":
        return values.labels(pl.repeat(node.name, table.height, eager=True))
    if node.is_call("holiday"):
        if (dates := _dates(node, table)) is None:
            return pl.repeat(None, table.height, dtype=pl.String, eager=True)
        return holidays_of(dates, node.args[1].name)
    if not node.is_call("ifelse"):
        return values.labels(evaluate(node, table, as_labels=True))
    condition = values.numbers(evaluate(node.args[0], table))
    yes, no = (_labels(branch, table) for branch in node.args[1:])
    return yes.zip_with(pl.Series(condition != 0), no).set(pl.Series(~np.isfinite(condition)), None)


def _part_of_dates(call: Expression, table: Table) -> Floats:
    dates = table.quantities(call.args[0].name, as_dates=True)
    if dates.dtype in (pl.Time, pl.Duration) and call.name == "hour":
        return np.floor((24 * values.numbers(dates)).round(9)) % 24
    known = _dates(call, table)
    return np.full(table.height, np.nan) if known is None else calendar.part_of(known, call.name)


def _dates(call: Expression, table: Table) -> pl.Series | None:
    """The dates that a call takes, unless all are missing."""
    dates = table.quantities(name := call.args[0].name, as_dates=True)
    if dates.null_count() == len(dates):
        return None
    if dates.dtype not in (pl.Date, pl.Datetime):
        raise InputError(
            f"{call} needs dates, and the column {name!r} holds none.",
            hint="Write them as 2024-12-31, or say how they are written with date_format=.",
        )
    written, is_utc = table.cells(name), dates.dtype == pl.Datetime("us", "UTC")
    has_offsets = is_utc and written.dtype == pl.String and written.str.contains(_OFFSET).any()
    if has_offsets and table.expected is None:
        table.doubts.add("utc", name)
    return dates


def is_condition(node: Expression) -> bool:
    if node.is_call("I"):
        return is_condition(node.args[0])
    return node.op in (*COMPARISONS, *"&|!") or node.is_call("is.na")
