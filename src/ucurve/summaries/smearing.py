"""Predictions of a transformed target, such as log(y), taken back to y.

The inverse of a mean log is too low for the mean of y. Duan's (1983) smearing estimate averages
the inverse over the residuals. Where their size plainly varies, it does so within bins.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from ucurve.data.encoding.design import Design
from ucurve.data.formula.evaluate import evaluate
from ucurve.data.formula.syntax import Expression
from ucurve.data.reading.sources import as_table
from ucurve.numerics.arrays import Floats
from ucurve.responses.links import Log
from ucurve.summaries.unevenness import NoiseCurve, bins_of

_ROWS_A_BIN, _MOST_BINS = 150, 12
_RATES = {"log": 1.0, "log1p": 1.0, "log2": float(np.log(2)), "log10": float(np.log(10))}


@dataclass(frozen=True)
class Smearing:
    """The target is z = f(``scale``·y + ``shift``), for a log or a square root f.

    f⁻¹(z) is exp(``rate``·z), or at a rate of 0, z². Given a prediction μ, its mean is
    f⁻¹(μ + ``lift``) + ``variance``. Under ``uneven`` noise, that curve gives a log's lift, or a
    square root's variance.
    """

    name: str
    rate: float
    scale: float
    shift: float
    lift: float
    variance: float
    uneven: NoiseCurve | None = None

    @classmethod
    def of(cls, target: Expression, residuals: Floats) -> "Smearing | None":
        """The smearing of a target that is a log or a square root; else None."""
        while target.is_call("I"):
            target = target.args[0]
        if not target.is_call("sqrt", *_RATES):
            return None
        name, scale, shift = _affine(target.args[0])
        if target.name == "sqrt":
            return cls(name, 0.0, scale, shift, float(residuals.mean()), float(residuals.var()))
        rate = _RATES[target.name]
        return cls(name, rate, scale, shift + (target.name == "log1p"), _lift(residuals, rate), 0.0)

    def along(self, residuals: Floats, x: Floats, feature: int | None) -> "Smearing":
        """A copy for noise that varies with x, which is a ``feature`` or else the prediction."""
        residuals, x = residuals[~np.isnan(x)], x[~np.isnan(x)]
        bins = bins_of(x, int(np.clip(len(x) // _ROWS_A_BIN, 2, _MOST_BINS)))
        parts = [residuals[bins == k] for k in range(bins.max() + 1)]
        values = [_lift(part, self.rate) if self.rate else part.var() for part in parts]
        knots = np.bincount(bins, x) / np.bincount(bins)
        even = self.lift if self.rate else self.variance
        return replace(self, uneven=NoiseCurve(knots, np.array(values), feature, even))

    def quantile(self, z: Floats) -> Floats:
        """The y that has this z."""
        if self.rate:
            return (Log().inverse(self.rate * z) - self.shift) / self.scale
        return np.asarray((np.maximum(z, 0) ** 2 - self.shift) / self.scale)

    def mean(self, predicted: Floats, X: Floats, design: Design) -> Floats:
        """The mean y of some encoded rows, from their predictions of z."""
        lift: Floats | float = self.lift
        variance: Floats | float = self.variance
        if self.uneven is not None:
            values = self.uneven.at(predicted, X, design)
            lift, variance = (values, variance) if self.rate else (lift, values)
        return self.quantile(predicted + lift) + variance / self.scale


def _lift(residuals: Floats, rate: float) -> float:
    return float((logsumexp(rate * residuals) - np.log(len(residuals))) / rate)


def _constant(node: Expression) -> float:
    return float(evaluate(node, as_table(np.zeros((1, 1))))[0])


def _affine(node: Expression) -> tuple[str, float, float]:
    """y, a and b, where the expression is a·y + b for as bare a y as can be found."""
    if node.is_call("I"):
        return _affine(node.args[0])
    if node.op == "neg":
        y, a, b = _affine(node.args[0])
        return y, -a, -b
    varying = [arg for arg in node.args if arg.columns]
    numbers = [_constant(arg) for arg in node.args if not arg.columns]
    is_undone = node.op in ("+", "*") or (node.op == "/" and not node.args[1].columns)
    if not is_undone or len(varying) != 1 or (node.op in "*/" and not all(numbers)):
        return str(node), 1.0, 0.0
    y, a, b = _affine(varying[0])
    if node.op == "+":
        return y, a, b + sum(numbers)
    factor = numbers[0] if node.op == "*" else 1 / numbers[0]
    return y, a * factor, b * factor
