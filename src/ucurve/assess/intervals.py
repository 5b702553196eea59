"""Intervals for nested errors, and for differences between them.

Held-out losses share their training rows, so their plain standard error is too small. Nadeau and
Bengio (2003) multiply its square by 1 + rows tested / rows trained on: for 10 folds, by 1.45².

Rows can't show how much the model itself varies with its training set, as it does when p > n. The
inner errors can: each is the cross-validated error without one fold, so together they are a
jackknife of it. Where their standard error is the larger, it is used.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from ucurve.assess.records import Estimate, Validation
from ucurve.numerics.arrays import Floats, Ints

_NORMAL = float(ndtri(0.975))


@dataclass(frozen=True)
class Tested:
    """The weight and the unit (a row, or its group) of each held-out prediction."""

    w: Floats
    unit: Ints
    widening: float

    @classmethod
    def of(cls, index: Ints, w: Floats, groups: Ints | None, training_rows: float) -> "Tested":
        widening = np.sqrt(1 + np.count_nonzero(np.bincount(index)) / training_rows)
        return cls(w[index], index if groups is None else groups[index], float(widening))

    def difference(self, losses: Floats) -> Estimate:
        """The weighted mean of values of any sign, with a 95% interval."""
        mean, se, factor = self._summary(losses)
        return Estimate(mean, mean - factor * se, mean + factor * se, se)

    def error(self, losses: Floats, least_se: float = 0.0) -> Estimate:
        """As :meth:`difference`, on a scale that suits the losses' skew."""
        mean, se, factor = self._summary(losses)
        if se > 0:
            factor = max(factor, _NORMAL * least_se / se)
        if np.isin(losses, (0, 1)).all() and np.isfinite(se):
            # A rate: Wilson's interval, which has a width even if no row was wrong.
            trials = mean * (1 - mean) / se**2 if se > 1e-12 else self._units
            spread = factor**2 / trials
            half = float(np.sqrt(spread * max(mean * (1 - mean), 0) + spread**2 / 4))
            low, high = ((mean + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
            return Estimate(mean, min(max(low, 0.0), mean), max(min(high, 1.0), mean), se)
        if losses.min() < 0 or not mean > 0:
            return self.difference(losses)
        stretch = float(np.exp(factor * se / mean))
        return Estimate(mean, mean / stretch, mean * stretch, se)

    @property
    def _units(self) -> int:
        return int(np.count_nonzero(np.bincount(self.unit)))

    def _summary(self, values: Floats) -> tuple[float, float, float]:
        """The mean, its plain standard error, and how many of those the interval reaches."""
        with np.errstate(invalid="ignore"):
            mean, units = float(self.w @ values / self.w.sum()), self._units
        if units < 2 or not np.isfinite(mean):
            return mean, np.nan, np.nan
        pulls = np.bincount(self.unit, self.w * (values - mean)) / self.w.sum()
        se = float(np.linalg.norm(pulls) * np.sqrt(units / (units - 1)))
        # Student's t allows for estimating se, and the correction adds its own share of variance.
        more = _NORMAL * np.sqrt(self.widening**2 - 1)
        return mean, se, float(np.hypot(stdtrit(units - 1, 0.975), more))


def jackknife_se(inner: Floats, validation: Validation) -> float:
    """From each outer split's inner error, if the splits are folds of one partition; else 0."""
    if validation.scheme not in ("k-fold", "loo", "given") or len(inner) < 3 * validation.repeats:
        return 0.0
    by_repeat = inner.reshape(validation.repeats, -1)
    return float(np.sqrt((by_repeat.shape[1] - 1) * by_repeat.var(axis=1).mean()))
