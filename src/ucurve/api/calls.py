"""A public call written out, so that a report can say how to repeat it."""

from collections.abc import Callable, Iterable
from inspect import signature
from os import PathLike
from typing import Any

from ucurve.api.specifications import formulas_of

# The arguments that may hold a value for each row.
_OF_ROWS = ("data", "target", "weights", "group", "time", "fold", "counts", "exposure", "offset")


def call_text(function: Callable[..., Any], **arguments: Any) -> str:
    """A public call as Python, with the arguments that differ from their defaults."""

    def written(name: str, value: Any) -> str:
        if isinstance(value, str | PathLike):
            return repr(str(value))
        is_rows = name in _OF_ROWS and isinstance(value, Iterable) and not formulas_of(value)
        is_data = is_rows or hasattr(value, "shape") or len(text := repr(value)) > 200
        return f"<{type(value).__name__}>" if is_data else text

    shown = [
        f"{name}={written(name, arguments[name])}"
        for name, parameter in signature(function).parameters.items()
        if written(name, arguments.get(name, parameter.default)) != written(name, parameter.default)
    ]
    return f"uc.{function.__name__}({', '.join(shown)})"
