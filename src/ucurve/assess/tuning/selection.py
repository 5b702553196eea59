"""Choosing a position on a curve."""

import numpy as np

from ucurve.errors import InputError
from ucurve.numerics.arrays import TIE, Floats
from ucurve.numerics.criteria import CRITERIA

RULES = ("min", "1se", *CRITERIA)


def choose(errors: Floats, se: Floats | None = None) -> int:
    """The first position, so the simplest, with the least error, or within its ``se`` of that."""
    known = np.isfinite(errors)
    if not known.any():
        raise InputError("The loss is not finite at any knob, so nothing can be chosen.")
    errors = np.where(known, errors, np.inf)
    least = errors.min()
    # Errors of exact fits are all rounding: the simplest model's gives them a scale.
    bar = least + TIE * abs(least) + 1e-20 * abs(errors[known][0])
    best = int(np.argmax(errors <= bar))
    if se is None or not np.isfinite(se[best]):
        return best
    return int(np.argmax(errors <= bar + se[best]))


def choose_by(rule: str, columns: dict[str, Floats]) -> int:
    """Apply one of the ``RULES`` to the columns of a curve."""
    if rule in ("min", "1se"):
        return choose(columns["cv"], columns["se"] if rule == "1se" else None)
    if rule not in columns or np.isnan(columns[rule]).all():
        raise InputError(
            f"Can't select by {rule}: it is undefined here. Criteria need a method whose degrees "
            "of freedom are known, and all but gcv need more rows than coefficients.",
            hint='Select by cross-validation, with select="min" or "1se".',
        )
    return choose(-columns[rule] if rule == "adj_r2" else columns[rule])
