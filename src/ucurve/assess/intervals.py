"""Intervals for nested errors, and for differences between them.

Held-out losses share their training rows, so their plain standard error is too small. Nadeau and
Bengio (2003) multiply its square by 1 + rows tested / rows trained on: for 10 folds, by 1.45².
With more rows a model is steadier, and the plain error becomes right (Bayle and others, 2020). So
the correction fades to a third from 60 rows to 180.

Rows can't show how much the model itself varies with its training set, as it does when p > n. The
inner errors can: each is the cross-validated error without one fold, so together they are a
jackknife of it. Where their standard error is the larger, it is used.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from ucurve.assess.records import Estimate, Validation
from ucurve.numerics.arrays import Floats, Ints, norm

_NORMAL = float(ndtri(0.975))
_FEW_UNITS, _LEAST_SHARE = 60, 1 / 3


@dataclass(frozen=True)
class Mean:
    """A weighted mean of held-out losses, with its plain ``se`` from so many ``units``."""

    value: float
    se: float
    units: int
    is_rate: bool = False
    has_negatives: bool = False

    @classmethod
    def of(cls, values: Floats, w: Floats, unit: Ints) -> "Mean":
        """The mean of predictions' values, each with a weight and a unit: its row or its group."""
        with np.errstate(invalid="ignore"):
            mean, units = float(w @ values / w.sum()), int(np.count_nonzero(np.bincount(unit)))
        se = np.nan
        if units > 1 and np.isfinite(mean):
            pulls = np.bincount(unit, w * (values - mean)) / w.sum()
            se = float(norm(pulls) * np.sqrt(units / (units - 1)))
        return cls(mean, se, units, bool(np.isin(values, (0, 1)).all()), bool(values.min() < 0))

    def difference(self, tested: float) -> Estimate:
        """The mean and its 95% interval. ``tested`` is the ratio of test to training rows."""
        margin = self._factor(tested) * self.se
        return Estimate(self.value, self.value - margin, self.value + margin, self.se)

    def error(self, tested: float, least_se: float = 0.0) -> Estimate:
        """The mean and its 95% interval, on a scale that suits the losses' skew."""
        mean, se, factor = self.value, self.se, self._factor(tested)
        # A jackknife of a few folds is often the larger by chance, so it fades a little.
        if se > 0:
            factor = max(factor, _NORMAL * least_se / se * self._share**0.1)
        if self.is_rate and np.isfinite(se):
            # Wilson's interval, which has a width even if no row was wrong.
            trials = mean * (1 - mean) / se**2 if se > 1e-12 else self.units
            spread = factor**2 / trials
            half = float(np.sqrt(spread * max(mean * (1 - mean), 0) + spread**2 / 4))
            low, high = ((mean + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
            return Estimate(mean, min(max(low, 0.0), mean), max(min(high, 1.0), mean), se)
        if self.has_negatives or not mean > 0:
            return self.difference(tested)
        stretch = float(np.exp(min(factor * se / mean, 100)))  # A wild model's would overflow.
        return Estimate(mean, mean / stretch, mean * stretch, se)

    @property
    def _share(self) -> float:
        """The share of Nadeau and Bengio's correction that so many units need."""
        return float(np.clip(_FEW_UNITS / self.units, _LEAST_SHARE, 1))

    def _factor(self, tested: float) -> float:
        """Student's t allows for estimating se, and the correction adds its share of variance."""
        more = _NORMAL * np.sqrt(self._share * tested)
        return float(np.hypot(stdtrit(self.units - 1, 0.975), more))


def jackknife_se(inner: Floats, validation: Validation) -> float:
    """The jackknife standard error of the inner errors; 0 unless the splits partition the rows."""
    if validation.scheme not in ("k-fold", "loo", "given") or len(inner) < 3 * validation.repeats:
        return 0.0
    by_repeat = inner.reshape(validation.repeats, -1)
    deviations = (by_repeat - by_repeat.mean(axis=1, keepdims=True)).ravel()
    return float(norm(deviations) * np.sqrt((by_repeat.shape[1] - 1) / len(inner)))
