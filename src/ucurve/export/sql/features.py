"""A formula's expressions, and a model's features, in SQL."""

from collections.abc import Collection, Sequence

import numpy as np
from sqlglot import exp

from ucurve.data import calendar
from ucurve.data.encoding.features import UNSEEN, Feature
from ucurve.data.encoding.offset import Offset
from ucurve.data.formula.evaluate import gives_text, is_condition
from ucurve.data.formula.syntax import Expression
from ucurve.errors import InputError
from ucurve.export.sql.columns import Columns
from ucurve.export.sql.levels import of_column, of_text, spellings
from ucurve.export.sql.nodes import (
    Node,
    binary,
    by_band,
    case,
    cast,
    is_null,
    number,
    over,
    text,
    total,
    whole,
)

_ARITHMETIC = {"+": exp.Add, "*": exp.Mul}
_COMPARISONS = {"==": exp.EQ, "!=": exp.NEQ, "<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE}
_LOGARITHMS = {"log": 1.0, "log1p": 1.0, "log2": float(np.log(2)), "log10": float(np.log(10))}
_PLAIN = {"abs": exp.Abs, "sin": exp.Sin, "cos": exp.Cos, "I": exp.Paren}
# Below this, exp is as good as 0, and PostgreSQL would fail the query on an underflow.
_LEAST_EXPONENT, _GREATEST_EXPONENT = -300, 700


def encoded(feature: Feature, columns: Columns) -> Node:
    """A number, NULL for a gap; or a position among the levels, ``UNSEEN`` for any other."""
    node = feature.expression or Expression("column", name=feature.name)
    if not feature.levels:
        return value(node, columns)
    positions = [*map(whole, range(len(feature.levels)))]
    position = _matched(feature, columns, positions, whole(UNSEEN))
    if not feature.cuts:
        return position
    dialect, name = columns.dialect, feature.name
    x = dialect.write(dialect.by_value, x=columns.raw(name), s=columns.stripped(name))
    bands = positions[: len(feature.cuts) + 1]
    return case([(is_null(x), position)], by_band(x, feature.cuts, bands, right=True))


def level_name(feature: Feature, columns: Columns, wanted: Collection[int]) -> Node:
    """A category's level if it is one of those wanted, or else empty text."""
    names = [text(level) if k in wanted else None for k, level in enumerate(feature.levels)]
    name, dialect = _matched(feature, columns, names, text("")), columns.dialect
    return dialect.write(dialect.as_text, x=name) if "COLLATE" in dialect.as_text else name


def _matched(feature: Feature, columns: Columns, results: Sequence[Node], other: Node) -> Node:
    """The result for a row's level, or the ``other`` if it has none."""
    named = feature.levels[: len(feature.levels) - feature.gaps]
    node = feature.expression or Expression("column", name=feature.name)
    if node.op == "column":
        is_gap, result = (
            columns.is_gap(node.name, named),
            of_column(node.name, named, results, other, columns),
        )
    elif gives_text(node) or is_condition(node) or node.is_call("ifelse", *calendar.NAMES):
        label = _label(node, columns, named)
        is_gap, result = is_null(label), of_text(label, spellings(named).items(), results, other)
    else:
        x = value(node, columns)
        by_value = (
            (number(float(level)), results[k]) for k, level in enumerate(named) if results[k]
        )
        is_gap, result = is_null(x), case(by_value, other, of=x)
    return case([(is_gap, (results[-1] if feature.gaps else None) or other)], result)


def undefined(feature: Feature, columns: Columns) -> Node | None:
    """Whether a transform has no value though its columns have, as for the log of 0.

    So it is with a date whose holidays the query does not hold.
    """
    node = feature.expression
    for call in (part for part in (node.walk() if node else ()) if part.is_call("holiday")):
        return columns.lacks_holidays(call.args[0].name, call.args[1].name)
    if node is None or feature.levels or not any(map(_may_fail, node.walk())):
        return None
    gaps = (is_null(_present(column, columns)) for column in node.columns)
    known = (exp.Not(this=exp.Paren(this=gap)) for gap in gaps)
    return binary(exp.And, is_null(value(node, columns)), *known)


def offset_of(offset: Offset, columns: Columns) -> Node:
    parts = [value(term, columns) for term in offset.terms]
    for role, column in offset.columns.items():
        if column is None:
            raise InputError(
                f"The model's {role} was given as values, so a query has no column for it.",
                hint=f"Fit it with a column's name as the {role}.",
            )
        x = columns.number(column)
        parts.append(_log(x) if role == "exposure" else x)
    return total(parts)


def value(node: Expression, columns: Columns) -> Node:
    """An expression as a float: 1 or 0 for a condition, and NULL if missing or undefined."""
    if node.op == "number":
        return number(node.number)
    if node.op == "column":
        return columns.number(node.name)
    if node.is_call(*calendar.PARTS):
        return cast(columns.part(node.args[0].name, node.name), "DOUBLE")
    if node.is_call("is.na"):
        inner = node.args[0]
        x = _present(inner.name, columns) if inner.op == "column" else _label(inner, columns, ())
        return case([(is_null(x), number(1))], number(0))
    if node.op in ("==", "!=") and any(map(gives_text, node.args)):
        words = [part.name for part in node.walk() if part.op == "text"]
        sides = (_label(argument, columns, words) for argument in node.args)
        return _truth(binary(_COMPARISONS[node.op], *sides))
    inputs = [value(argument, columns) for argument in node.args]
    return _function(node.name, inputs) if node.op == "call" else _operator(node, inputs)


def _operator(node: Expression, inputs: list[Node]) -> Node:
    x, y = inputs[0], inputs[-1]
    if node.op in _ARITHMETIC:
        return binary(_ARITHMETIC[node.op], *inputs)
    if node.op in _COMPARISONS:
        return _truth(binary(_COMPARISONS[node.op], x, y))
    if node.op == "neg":
        return binary(exp.Sub, number(0), x)
    if node.op == "!":
        return _truth(binary(exp.EQ, x, number(0)))
    if node.op in ("&", "|"):  # By arithmetic, so that a gap on either side leaves a gap.
        both = binary(exp.Mul if node.op == "&" else exp.Add, exp.Abs(this=x), exp.Abs(this=y))
        return _truth(binary(exp.NEQ, both, number(0)))
    if node.op == "/":
        return over(x, exp.Nullif(this=y, expression=number(0)))
    power = exp.Pow(this=x, expression=y)
    if not _may_fail(node):
        return power
    zero, is_whole = number(0), binary(exp.EQ, y, exp.Floor(this=y))
    at_zero = binary(exp.And, binary(exp.EQ, x, zero), binary(exp.GTE, y, zero))
    below = binary(exp.And, binary(exp.LT, x, zero), is_whole)
    return case([(binary(exp.Or, binary(exp.GT, x, zero), at_zero, below), power)])


def _function(function: str, inputs: list[Node]) -> Node:
    x = inputs[0]
    if function == "ifelse":
        return _choice(*inputs)
    if function == "scale":
        return over(binary(exp.Sub, x, inputs[1]), inputs[2])
    if function == "sqrt":
        return case([(binary(exp.GTE, x, number(0)), exp.Sqrt(this=x))])
    if function == "exp":
        is_tiny = binary(exp.LT, x, number(_LEAST_EXPONENT))
        is_finite = binary(exp.LT, x, number(_GREATEST_EXPONENT))
        return case([(is_tiny, number(0)), (is_finite, exp.Exp(this=x))])
    if function in _LOGARITHMS:
        logarithm = _log(total([x, number(1)]) if function == "log1p" else x)
        divisor = _LOGARITHMS[function]
        return logarithm if divisor == 1 else over(logarithm, number(divisor))
    return _PLAIN[function](this=x)


def _label(node: Expression, columns: Columns, levels: Sequence[str]) -> Node:
    if node.op == "column":
        return columns.label(node.name, levels)
    if node.op == "text":
        return text(node.name)
    if node.is_call("holiday"):
        return columns.holiday(node.args[0].name, node.args[1].name)
    if node.is_call(*calendar.NAMES):
        return columns.part_label(node.args[0].name, node.name)
    if node.is_call("ifelse"):
        condition, *results = node.args
        return _choice(value(condition, columns), *(_label(r, columns, levels) for r in results))
    if is_condition(node):
        return _choice(value(node, columns), text("true"), text("false"))
    return columns.dialect.write(columns.dialect.as_text, x=value(node, columns))


def _present(column: str, columns: Columns) -> Node:
    kind = columns.recipe.kinds.get(column)
    return columns.label(column, kind.words) if kind else columns.number(column)


def _may_fail(node: Expression) -> bool:
    if node.op == "^":
        exponent = node.args[1]
        return exponent.op != "number" or not exponent.number.is_integer()
    return node.op == "/" or node.is_call("sqrt", "exp", *_LOGARITHMS)


def _log(x: Node) -> Node:
    return case([(binary(exp.GT, x, number(0)), exp.Ln(this=x))])


def _truth(condition: Node) -> Node:
    return case([(condition, number(1)), (exp.Not(this=condition), number(0))])


def _choice(condition: Node, yes: Node, no: Node) -> Node:
    zero = number(0)
    return case([(binary(exp.NEQ, condition, zero), yes), (binary(exp.EQ, condition, zero), no)])
