"""Small pieces of SQL. They stay shallow, since SQLite's parser has a stack of 100."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, SupportsInt, TypeAlias

from sqlglot import exp

from ucurve.errors import InputError

Node: TypeAlias = Any
"""A SQLGlot expression."""

_FAN_OUT = 16
NULL = exp.Null()


def number(value: float) -> Node:
    """A literal with an exponent, which makes it a float where 0.1 would be a decimal."""
    if not math.isfinite(value):
        raise InputError("The model holds a number that is not finite, which SQL can't write.")
    digits = repr(abs(float(value)))
    size = exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)
    return exp.Neg(this=size) if value < 0 else size


def whole(value: SupportsInt) -> Node:
    return exp.Literal.number(int(value))


def text(value: str) -> Node:
    return exp.Literal.string(_checked(value))


def name(value: str) -> Node:
    return exp.Identifier(this=_checked(value), quoted=True)


def _checked(value: str) -> str:
    if "\0" in value:
        raise InputError(f"SQL can't hold the character NUL, which is in {value!r}.")
    return value


def cast(value: Node, kind: str) -> Node:
    return exp.Cast(this=value, to=exp.DataType.build(kind))


def binary(operator: Any, *operands: Node) -> Node:
    """The operands joined from left to right, in parentheses."""
    return exp.Paren(this=reduce(lambda a, b: operator(this=a, expression=b), operands))


def times(*factors: Node) -> Node:
    return factors[0] if len(factors) == 1 else binary(exp.Mul, *factors)


def minus(value: Node, constant: float) -> Node:
    return binary(exp.Sub, value, number(constant)) if constant else value


def over(top: Node, bottom: Node) -> Node:
    """A quotient of floats, which needs no dialect's cast."""
    return exp.Paren(this=exp.Div(this=top, expression=bottom, typed=True))


def total(terms: Iterable[Node]) -> Node:
    terms = list(terms) or [number(0)]
    while len(terms) > 1:
        step = 4 * _FAN_OUT
        terms = [binary(exp.Add, *terms[k : k + step]) for k in range(0, len(terms), step)]
    return terms[0]


def is_null(value: Node) -> Node:
    return exp.Is(this=value, expression=NULL)


def is_in(value: Node, options: Iterable[Node]) -> Node:
    return exp.In(this=value, expressions=list(options))


def or_else(value: Node, otherwise: Node) -> Node:
    return exp.Coalesce(this=value, expressions=[otherwise])


def case(branches: Iterable[tuple[Node, Node]], otherwise: Node = None, of: Node = None) -> Node:
    """The result of the first condition that holds, or of the value that equals ``of``."""
    ifs = [exp.If(this=condition, true=result) for condition, result in branches]
    return exp.Case(this=of, ifs=ifs, default=otherwise) if ifs else otherwise or NULL


def by_position(position: Node, results: Sequence[Node], otherwise: Node = None) -> Node:
    return case(((whole(k), result) for k, result in enumerate(results)), otherwise, of=position)


def by_band(x: Node, cuts: Sequence[float], results: Sequence[Node], *, right: bool) -> Node:
    """The result for the band between cuts that x is in, found in a few comparisons."""
    step, below = math.ceil(len(results) / _FAN_OUT), exp.LTE if right else exp.LT
    if step > 1:
        starts = range(0, len(results), step)
        results = [
            by_band(x, cuts[k : k + step - 1], results[k : k + step], right=right) for k in starts
        ]
        cuts = cuts[step - 1 :: step]
    conditions = (below(this=x, expression=number(cut)) for cut in cuts)
    return case(zip(conditions, results, strict=False), results[-1])


def clipped(x: Node, low: float, high: float) -> Node:
    """A value kept within limits. NULL stays NULL, as it would not under GREATEST."""
    ends = ((exp.LT, number(low)), (exp.GT, number(high)))
    return case(((beyond(this=x, expression=end), end) for beyond, end in ends), x)
