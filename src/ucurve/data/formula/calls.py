"""Calls such as ``ns(age, df=4)``: their arguments, and the basis that each asks for."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ucurve.data.bases import splines
from ucurve.data.bases.basis import Basis, BasisFunction, Custom, Poly
from ucurve.data.bases.bins import Steps
from ucurve.data.formula.syntax import Expression
from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats

# Each takes the observed values, and then the call's other arguments.
BASES: dict[str, Callable[..., Basis]] = {
    "poly": Poly.learn,
    "cut": Steps.learn,
    "bs": splines.b_spline,
    "ns": splines.natural_spline,
    "s": splines.smooth,
}


def basis_of(
    call: Expression, custom: Mapping[str, BasisFunction]
) -> tuple[Expression, Callable[[Floats], Basis]]:
    """The call's first argument, and how to learn its basis from that argument's values."""
    if not call.args or call.args[0].op == "=":
        raise InputError(f"{call} must start with a column.")
    rest = call.args[1:]
    args = [_literal(node, call) for node in rest if node.op != "="]
    named = {
        node.name.lower().replace(".", "_"): _literal(node.args[0], call)
        for node in rest
        if node.op == "="
    }
    if call.name not in custom:
        signature = inspect.signature(BASES[call.name])
        try:
            signature.bind(None, *args, **named)
        except TypeError as error:
            takes = ", ".join(list(signature.parameters)[1:])
            raise InputError(
                f"Can't read {call}: {error}.", hint=f"After the column it takes {takes}."
            ) from error

    def learn(x: Floats) -> Basis:
        try:
            if call.name in custom:
                return Custom.learn(x, custom[call.name], args, named)
            return BASES[call.name](x, *args, **named)
        except InputError as error:
            raise InputError(f"In {call}: {error.message}", hint=error.hint) from error

    return call.args[0], learn


def _literal(node: Expression, call: Expression) -> Any:
    if node.op == "number":
        return int(node.number) if node.number.is_integer() else node.number
    if node.op == "neg" and node.args[0].op == "number":
        return -_literal(node.args[0], call)
    if node.op == "text":
        return node.name
    if node.op == "column" and node.name in ("T", "F"):
        return int(node.name == "T")
    if node.is_call("c"):
        return [_literal(item, call) for item in node.args]
    raise InputError(
        f"Can't read {node.source!r} in {call}.",
        hint="A setting is a number, TRUE, FALSE, text in quotes, or a list such as c(25, 40, 60).",
    )
