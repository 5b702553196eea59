"""The method of a model that was made from other models or from a table, and not fitted."""

from dataclasses import dataclass

from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError
from ucurve.methods.base import Method, PreparedMethod


@dataclass(frozen=True, kw_only=True)
class Tabled(Method):
    """A tariff, or the ``product`` of two models."""

    kind = "tabled"
    df_unit = ("number", "numbers")
    untestable = "it was not fitted as a whole; see model.rating_table()"
    is_fitted = False

    name: str = "tariff"

    @property
    def label(self) -> str:
        return self.name

    def prepare(self, space: Workspace) -> PreparedMethod:
        raise InputError(
            f"A {self.name} can't be fitted again.", hint="Use the model that it was made from."
        )
