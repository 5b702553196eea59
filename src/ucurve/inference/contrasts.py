"""Functions of a model's coefficients, written as text."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np

from ucurve.data.formula.syntax import Expression, parse_expression
from ucurve.errors import InputError, suggest
from ucurve.models.estimates import Estimates
from ucurve.numerics.arrays import Floats

_STEP = 1e-100
_OPERATIONS = {"+": np.add, "*": np.multiply, "/": np.divide, "^": np.power}
_FUNCTIONS = {"exp": np.exp, "log": np.log, "sqrt": np.sqrt}


def contrast(text: str, estimates: Estimates) -> tuple[float, Floats]:
    """The value and gradient of an expression. "a = b" stands for a − b."""
    try:
        sides = list(map(parse_expression, re.split("==?", _numbered(text, estimates.names))))
    except InputError:
        hint = suggest(text, estimates.names)
        raise InputError(f"Can't read the contrast {text!r}.", hint=hint) from None
    if len(sides) > 2:
        raise InputError(f"The contrast {text!r} has more than one =.", hint="Give a list of them.")
    used = sorted({_position(name, estimates) for side in sides for name in side.columns})
    if not used:
        raise InputError(f"The contrast {text!r} names no coefficient.")
    # A step along the imaginary axis gives a derivative with no rounding (Squire and Trapp, 1998).
    stepped = estimates.values[used, None] + 1j * _STEP * np.eye(len(used))
    at = {f"\0{k}": row for k, row in zip(used, stepped, strict=True)}
    with np.errstate(all="ignore"):
        value = reduce(np.subtract, (_value(side, at) for side in sides))
    if not np.isfinite(value).all() or (np.abs(value.imag) > _STEP**0.5).any():
        raise InputError(f"The contrast {text!r} is not defined at these estimates.")
    gradient = np.zeros(len(estimates.values))
    gradient[used] = value.imag / _STEP
    return float(value.real[0]), gradient


def _numbered(text: str, names: Sequence[str]) -> str:
    """The text with each coefficient's position in place of its name, whatever signs that has."""
    positions = {name: k for k, name in enumerate(names)}
    any_name = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"`({any_name})`|(?<![\w.])({any_name})(?![\w.(\[])"
    return re.sub(pattern, lambda match: f"`\0{positions[match[1] or match[2]]}`", text)


def _position(name: str, estimates: Estimates) -> int:
    if not name.startswith("\0"):
        raise InputError(f"There is no coefficient {name!r}.", hint=suggest(name, estimates.names))
    if not estimates.known[k := int(name[1:])]:
        raise InputError(f"The coefficient {estimates.names[k]!r} has no estimate.")
    return k


def _value(node: Expression, at: dict[str, np.ndarray]) -> np.ndarray:
    if node.op in ("column", "number"):
        return at[node.name] if node.op == "column" else np.array(node.number, dtype=complex)
    inputs = [_value(argument, at) for argument in node.args]
    if node.op in _OPERATIONS:
        return reduce(_OPERATIONS[node.op], inputs)
    if node.op == "neg":
        return -inputs[0]
    if node.is_call(*_FUNCTIONS) and len(inputs) == 1:
        return np.asarray(_FUNCTIONS[node.name](inputs[0]))
    raise InputError(
        "A contrast takes coefficients' names, numbers, + - * / ^, exp, log and sqrt.",
        hint="Spell each name as model.coefficients does.",
    )
