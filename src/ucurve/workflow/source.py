"""What a model was fitted from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from os import PathLike
from typing import Any

from ucurve.assess.held_out import HeldOut
from ucurve.assess.inspection import Inspection, inspect
from ucurve.assess.plan import Plan
from ucurve.assess.records import Fit
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.errors import InputError
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import threads


@dataclass(frozen=True)
class Source:
    """The rows, the splits and the call. A model file holds none of them."""

    sample: Sample
    loss: Loss | None
    plan: Plan | None
    table: Table | None = None
    held_out: HeldOut | None = None
    call: str = ""

    def inspect(self, fit: Fit) -> Inspection:
        if self.plan is None or self.loss is None:
            raise InputError("A model file does not hold the folds.", hint="Fit the model again.")
        with threads(None):
            return inspect(fit, self.sample, self.plan, self.loss, self.held_out)


def call_text(function: Callable[..., Any], shared: Mapping[str, Any], **own: Any) -> str:
    """A public call as Python, with the arguments that differ from their defaults."""

    def written(value: Any) -> str:
        if isinstance(value, str | PathLike):
            return repr(str(value))
        is_data = hasattr(value, "shape") or len(text := repr(value)) > 200
        return f"<{type(value).__name__}>" if is_data else text

    arguments = {**shared, **own}
    defaults = {name: each.default for name, each in signature(function).parameters.items()}
    given = {name: arguments[name] for name in defaults if name != "reading"} | arguments["reading"]
    shown = [
        f"{name}={written(value)}"
        for name, value in given.items()
        if written(value) != written(defaults.get(name))
    ]
    return f"uc.{function.__name__}({', '.join(shown)})"
