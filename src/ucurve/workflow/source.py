"""What a model was fitted from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

from ucurve.assess.held_out import HeldOut
from ucurve.assess.plan import Plan, Scheme, make_plan
from ucurve.assess.records import Fit
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.numerics.losses import Loss
from ucurve.workflow.specifications import formulas_of

# The arguments that may hold a value for each row.
_OF_ROWS = ("data", "target", "weights", "group", "time", "fold", "counts", "exposure", "offset")


@dataclass(frozen=True)
class Source:
    """The rows, the splits and the call. A model file holds none of them."""

    sample: Sample
    loss: Loss | None
    plan: Plan | None
    table: Table | None = None
    held_out: HeldOut | None = None
    call: str = ""
    inputs: tuple[Path, ...] = ()  # The files that no output may overwrite.
    is_chosen: bool = False  # Whether a comparison chose the method, so the caller may not know it.

    def planned(self, fit: Fit) -> "Source":
        """With a loaded model's folds drawn again, if its seed is all that they need."""
        if self.plan is not None and self.loss is not None:
            return self
        how = fit.validation
        is_known = self.loss is not None and how.scheme == "k-fold" and not how.grouped
        plan = make_plan(
            self.sample, Scheme(how.folds if is_known else None, seed=how.seed), nest=False
        )
        return replace(self, plan=plan, loss=self.loss or self.sample.response.loss())


def call_text(function: Callable[..., Any], shared: Mapping[str, Any], **own: Any) -> str:
    """A public call as Python, with the arguments that differ from their defaults."""

    def written(name: str, value: Any) -> str:
        if isinstance(value, str | PathLike):
            return repr(str(value))
        is_rows = name in _OF_ROWS and isinstance(value, Iterable) and not formulas_of(value)
        is_data = is_rows or hasattr(value, "shape") or len(text := repr(value)) > 200
        return f"<{type(value).__name__}>" if is_data else text

    arguments = {**shared, **own}
    defaults = {name: each.default for name, each in signature(function).parameters.items()}
    given = {name: arguments[name] for name in defaults if name != "reading"} | arguments["reading"]
    shown = [
        f"{name}={written(name, value)}"
        for name, value in given.items()
        if written(name, value) != written(name, defaults.get(name))
    ]
    return f"uc.{function.__name__}({', '.join(shown)})"
