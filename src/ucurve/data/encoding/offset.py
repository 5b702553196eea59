"""The offset: a known part of each row's linear predictor, such as the log of its exposure."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from ucurve.data.encoding.columns import side_numbers
from ucurve.data.encoding.features import check_cells
from ucurve.data.formula.evaluate import check, evaluate
from ucurve.data.formula.syntax import Expression
from ucurve.data.reading import values
from ucurve.data.reading.table import Table
from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats, Ints
from ucurve.responses.base import Response

ROLES = ("exposure", "offset")


@dataclass(frozen=True)
class Offset:
    """The sum of a formula's ``terms``, of an offset, and of the log of an exposure.

    ``columns`` has those of the last two that there are: a column's name, or None for values.
    """

    terms: tuple[Expression, ...] = ()
    columns: dict[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.columns.keys() <= set(ROLES):
            raise ValueError("the offset has a part that is unknown")
        for term in self.terms:
            check(term)

    def needs(self, given: Collection[str] = ()) -> list[str]:
        """The offset's columns, but for the roles that are ``given`` otherwise."""
        named = (name for role, name in self.columns.items() if name and role not in given)
        return [*(name for term in self.terms for name in term.columns), *named]

    @property
    def is_exposure(self) -> bool:
        """Whether an exposure is the whole offset."""
        return not self.terms and list(self.columns) == ["exposure"]

    def describe(self) -> list[str]:
        parts = [f"the offset is {term}" for term in self.terms]
        return parts + [f"the {role} is {name or 'given'}" for role, name in self.columns.items()]

    def read(
        self, table: Table, given: Mapping[str, Any], rows: Ints, response: Response
    ) -> Floats:
        """The offset of these rows. An exposure or offset that is ``given`` replaces its column."""
        # On the scale of a log or of log odds, a larger offset is surely a mistake.
        total, most = np.zeros(len(rows)), 1e100 if response.is_least_squares else 115
        parts = [("offset", values.numbers(evaluate(t, table)), str(t)) for t in self.terms]
        for role, name in self.columns.items():
            parts.append((role, *_values(table, given.get(role, name), role)))
        for role, x, name in parts:
            if role == "exposure":
                valid = (x > np.exp(-most)) & (x < np.exp(most))
                hint = "An exposure must be above 0. Correct it, or leave such rows out."
            else:
                valid = np.abs(x) <= most
                hint = f"An offset is on the link's scale, as in log(n), and within ±{most:g}."
            check_cells(x, valid, rows, role, name, hint)
            total += np.log(x[rows]) if role == "exposure" else x[rows]
        return total


def _values(table: Table, given: Any, role: str) -> tuple[Floats, str]:
    if given is None:
        same = "1 gives rates" if role == "exposure" else "0 leaves it out"
        raise InputError(
            f"The model was fitted with values for its {role}, so these rows need theirs.",
            hint=f"Give them to predict, as {role}=; {role}={same}.",
        )
    if isinstance(given, Real):
        return np.full(table.height, float(given)), role
    return side_numbers(table, given, role)
