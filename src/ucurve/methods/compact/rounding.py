"""A fit's coefficients as the few digits that are printed.

They are rounded one at a time, and the rest move to make up for each (Babai, 1986).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ucurve.data.bases.lines import Hinge
from ucurve.data.encoding.design import Factor
from ucurve.models.page import OddsScale
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.rounding import power_of_ten, significant
from ucurve.responses.links import Identity, Link, Log

# A digit is left off if that costs less than this share of the loss; and for whole points, all do.
_DIGIT, _WHOLE = 5e-5, 1e-3
# Rounding a start moves every mean or odds by at most this share. Rare events' loss would hide it.
_LEVEL = 0.005
_FEWEST_POINTS, _MOST_POINTS = 3, 10


class Estimates(NamedTuple):
    """Coefficients with the intercepts last, and the signs that they must keep.

    The ``covariance`` is scaled so that a step δ costs δᵀV⁻¹δ as a share of the loss.
    """

    beta: Floats
    covariance: Floats
    signs: Ints


def _in_turn(
    estimates: Estimates, rounded: Callable[[int, float, float], float], stop: int
) -> tuple[Floats, float]:
    """The coefficients once the first are ``rounded(position, value, variance)``, and the cost."""
    beta, V, cost = estimates.beta.copy(), estimates.covariance.copy(), 0.0
    for j in range(stop):
        variance = max(V[j, j], 1e-300)
        value = rounded(j, 0.0 if beta[j] * estimates.signs[j] < 0 else beta[j], variance)
        cost += (value - beta[j]) ** 2 / variance
        beta += V[j] * ((value - beta[j]) / variance)
        V -= np.outer(V[j], V[j] / variance)
        beta[j] = value
    return beta, cost


def few_digits(estimates: Estimates, lines: int, link: Link) -> list[float]:
    """The lines' points to two or three digits, and then the starts, to as few as they need."""
    printed: list[float] = []
    is_log, most = isinstance(link, Log), math.inf if isinstance(link, Identity) else _LEVEL

    def rounded(j: int, value: float, variance: float) -> float:
        for digits in range(2, 4 if j < lines else 16):
            if not is_log:
                back = points = significant(value, digits)
            elif j < lines:
                points = max(significant(100 * math.expm1(min(value, 20)), digits), -99.9)
                back = math.log1p(points / 100)
            else:
                back = math.log(points := significant(math.exp(np.clip(value, -700, 700)), digits))
            if (back - value) ** 2 <= _DIGIT * variance and (j < lines or abs(back - value) < most):
                break
        printed.append(points)
        return back

    _in_turn(estimates, rounded, len(estimates.beta))
    return printed


def whole_points(estimates: Estimates, scale: OddsScale | None) -> tuple[list[float], OddsScale]:
    """A scorecard's points and then its start, on the given scale or on one of few points."""
    lines = len(estimates.beta) - 1

    def in_steps(step: float) -> tuple[Floats, float]:
        return _in_turn(estimates, lambda j, value, _: round(value / step) * step, lines)

    if scale is None:
        largest = np.abs(estimates.beta[:-1]).max() if lines else math.log(2)
        sizes = np.arange(_FEWEST_POINTS, _MOST_POINTS + 0.1, 0.25)
        doubles = [significant(math.log(2) * size / largest, 2) for size in sizes]
        costs = np.array([in_steps(math.log(2) / double)[1] for double in doubles])
        double = doubles[int(np.argmax(costs <= max(_WHOLE, costs.min())))]
        points = in_steps(math.log(2) / double)[0] * double / math.log(2)
        return [*points[:-1].round(), 0.0], OddsScale(round(-float(points[-1]), 1), 1.0, -double)
    points = in_steps(scale.slope)[0] / scale.slope
    points[-1] += scale.score + math.log(scale.odds) / scale.slope
    return points.round().tolist(), scale


def in_units(
    factors: Sequence[Factor], beta: float, *, is_amount: bool
) -> tuple[list[Factor], float]:
    """A line's factors, counted in tens, hundreds and so on, and the product of those units.

    An amount is for each one, unless that is too small to read.
    """
    hinges = [factor.basis for factor in factors if isinstance(factor.basis, Hinge)]
    if not hinges or (is_amount and abs(beta) >= 0.01):
        return list(factors), 1.0
    units = [power_of_ten(hinge.span / 2) for hinge in hinges]
    if not is_amount and (step := abs(beta) * math.prod(units)) > 1:  # Percentages stay modest.
        units[0] = power_of_ten(units[0] / step)
    scaled = zip(factors, hinges, units, strict=False)  # The hinges come first.
    counted = [replace(factor, basis=replace(hinge, unit=unit)) for factor, hinge, unit in scaled]
    return [*counted, *factors[len(hinges) :]], math.prod(units)
