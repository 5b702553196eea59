"""The logistic and Poisson losses of many rows, with an exp and a log that vectorise.

Without AVX-512, NumPy's and Numba's own take one number at a time. These are polynomials, good to
a few units in the last place.
"""

import math

import numpy as np

from ucurve.numerics.arrays import Floats
from ucurve.numerics.kernel import fused_kernel, inner_fused_kernel, summing_kernel

# log 2 in two parts. The first has so few digits that its multiples are exact.
_LOG_2, _REST_OF_LOG_2 = 0.6931471803691238, 1.9082149292705877e-10
# Added to a number, this rounds it to a whole k, and leaves the exponent of 2ᵏ in the last bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
# The series of exp(r), and of log((1 + s) / (1 − s)) / s in s², with the last term first.
_EXP = np.array([1 / math.factorial(k) for k in range(13, -1, -1)])
_LOG = 2 / np.arange(33, 0, -2)
_LEAST_LOG = -708.0


@fused_kernel
def logistic(logits: Floats, loss: Floats, chance: Floats, rest: Floats) -> None:
    """Write log(1 + eˣ) of each logit x, its ``chance`` p, and the ``rest``, 1 − p."""
    for i in range(len(logits)):
        x = logits[i]
        odds = _exp(_LEAST_LOG if abs(x) > -_LEAST_LOG else -abs(x))
        s, series, likely = odds / (2 + odds), 0.0, 1 / (1 + odds)
        for k in range(len(_LOG)):
            series = series * (s * s) + _LOG[k]
        loss[i] = s * series + (x if x > 0 else 0.0)
        chance[i], rest[i] = (likely, odds * likely) if x > 0 else (odds * likely, likely)


@summing_kernel
def poisson(y: Floats, w: Floats, eta: Floats, most: float, losses: Floats, slopes: Floats) -> None:
    """Write Σ w·(μ − y·η) and w·(μ − y), with η within ±``most``. Each model has a row of η."""
    for k in range(len(eta)):
        loss = 0.0
        for i in range(len(y)):
            x = most if eta[k, i] > most else -most if eta[k, i] < -most else eta[k, i]
            mean = _exp(x)
            loss += w[i] * (mean - y[i] * x)
            slopes[k, i] = w[i] * (mean - y[i])
        losses[k] = loss


@inner_fused_kernel
def _exp(x: float) -> float:
    """eˣ = 2ᵏ·eʳ, with |r| ≤ ½ log 2, for x within ±708."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k, series = rounded - _ROUNDER, 0.0
    r = x - k * _LOG_2 - k * _REST_OF_LOG_2
    for j in range(len(_EXP)):
        series = series * r + _EXP[j]
    return series * np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
