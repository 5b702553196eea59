"""The cubic smoothing spline as two information filters, for several penalties at once.

Minimising Σ w (y − g)² + λ∫g″² is finding the posterior mean of an integrated Wiener process of
intensity q = 1/λ, under a flat prior on its start (Wahba, 1978). One filter gathers what the points
to the left say of the state (g, g′), and its mirror image what those to the right say.

The information matrix J = [[a, −b], [−b, c]] is kept with its determinant, and the information
vector e with adj(J)·e. Then a, b, c and the determinant are sums of positive terms, and nothing is
ever divided by a gap, so points may be as close as they like.
"""

import numpy as np

from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.kernel import inner_kernel, inner_summing_kernel, summing_kernel

LANES = 16

# A filter is one array, with a run of lanes for each of these.
_A, _B, _C, _DET, _E0, _E1, _U0, _U1, _Q = range(0, 9 * LANES, LANES)
_SIZE = 9 * LANES

# Left filters are stored for a stretch of points at a time, which stays in the cache.
_STRETCH = 128

# The rows of `sums`. From ERRORS on there is one for each block.
DF, LOOCV, ERRORS = range(3)
# What the other points say of g at a point, as a precision and that times the mean; g′; and g″.
PRECISION, PULL, SLOPE, CURVATURE = range(4)


@summing_kernel
def smooth(
    gaps: Floats,
    W: Floats,
    Wy: Floats,
    q: Floats,
    starts: Ints,
    y: Floats,
    w: Floats,
    block: Ints,
    trains: Flags,
    sums: Floats,
    slot: Ints,
    out: Floats,
) -> None:
    """Smooth points with training weights ``W``. ``gaps[i]`` lies before point i; the ends' are 0.

    The rows of point i run from ``starts[i]``; their weighted squared errors are added to ``sums``
    by block. A point whose ``slot`` is not negative has its state written to ``out[slot]``.
    """
    n = len(W)
    stretches = -(-n // _STRETCH)
    saved, lefts = np.empty((stretches, _SIZE)), np.empty((_STRETCH, _SIZE))
    left, right, combined = np.zeros(_SIZE), np.zeros(_SIZE), np.empty(4 * LANES)
    for k in range(LANES):
        left[_Q + k] = right[_Q + k] = q[k]
    for i in range((stretches - 1) * _STRETCH + 1):
        if i % _STRETCH == 0:
            _copy(left, saved[i // _STRETCH])
        _advance(left, W[i], Wy[i], gaps[i + 1])
    for stretch in range(stretches - 1, -1, -1):
        first, stop = stretch * _STRETCH, min((stretch + 1) * _STRETCH, n)
        _copy(saved[stretch], left)
        for i in range(first, stop):
            _copy(left, lefts[i - first])
            _advance(left, W[i], Wy[i], gaps[i + 1])
        for i in range(stop - 1, first - 1, -1):
            _combine(lefts[i - first], right, W[i], Wy[i], combined)
            for k in range(LANES):
                sums[DF, k] += W[i] * combined[3 * LANES + k]
            for row in range(starts[i], starts[i + 1]):
                target, weight, errors = y[row], w[row], sums[ERRORS + block[row]]
                for k in range(LANES):
                    errors[k] += weight * (target - combined[2 * LANES + k]) ** 2
                if trains[block[row]]:
                    others, their_sum = W[i] - weight, Wy[i] - weight * target
                    for k in range(LANES):
                        left_out = (combined[LANES + k] + their_sum) / (combined[k] + others)
                        sums[LOOCV, k] += weight * (target - left_out) ** 2
            if slot[i] >= 0:
                _write(lefts[i - first], right, combined, out[slot[i]])
            _advance(right, W[i], Wy[i], gaps[i])


@inner_summing_kernel
def _advance(s: Floats, W: float, Wy: float, h: float) -> None:
    """Take in a point, and move on by h: J becomes (M⁻¹ + Q)⁻¹, with M the moved J."""
    for k in range(LANES):
        a, b, c, e1, qh = s[_A + k] + W, s[_B + k], s[_C + k], s[_E1 + k], s[_Q + k] * h
        det, e0 = s[_DET + k] + W * c, s[_E0 + k] + Wy
        u1 = s[_U1 + k] + b * Wy + W * e1
        u0 = s[_U0 + k] + c * Wy + h * u1
        noise, half, third = det * qh, h / 2, h * h / 3
        shrink = 1 / (1 + qh * (c + h * b + third * (a + noise / 4)))
        s[_A + k] = (a + noise) * shrink
        s[_B + k] = (b + h * a + noise * half) * shrink
        s[_C + k] = (c + h * (2 * b + h * a) + noise * third) * shrink
        s[_DET + k] = det * shrink
        s[_E0 + k] = (e0 + qh * (u0 - half * u1)) * shrink
        s[_E1 + k] = (e1 - h * e0 + qh * (third * u1 - half * u0)) * shrink
        s[_U0 + k], s[_U1 + k] = u0 * shrink, u1 * shrink


@inner_summing_kernel
def _combine(s: Floats, t: Floats, W: float, Wy: float, combined: Floats) -> None:
    """Write the other points' precision and pull at a point, and then its fit and variance."""
    for k in range(LANES):
        per_c = 1 / (s[_C + k] + t[_C + k])
        det = s[_DET + k] + t[_DET + k] + 2 * s[_B + k] * t[_B + k]
        det += s[_A + k] * t[_C + k] + t[_A + k] * s[_C + k]
        pull = s[_U0 + k] + s[_C + k] * t[_E0 + k] - s[_B + k] * t[_E1 + k]
        pull += t[_U0 + k] + t[_C + k] * s[_E0 + k] - t[_B + k] * s[_E1 + k]
        variance = 1 / (det * per_c + W)
        combined[k], combined[LANES + k] = det * per_c, pull * per_c
        combined[2 * LANES + k], combined[3 * LANES + k] = (pull * per_c + Wy) * variance, variance


@inner_kernel
def _write(s: Floats, t: Floats, combined: Floats, out: Floats) -> None:
    for k in range(out.shape[1]):
        g = combined[2 * LANES + k]
        slope = s[_E1 + k] - t[_E1 + k] + (s[_B + k] - t[_B + k]) * g
        slope /= s[_C + k] + t[_C + k]
        out[PRECISION, k], out[PULL, k], out[SLOPE, k] = combined[k], combined[LANES + k], slope
        # λg″ is the derivative, in g′, of the cost on the left.
        out[CURVATURE, k] = s[_Q + k] * (s[_C + k] * slope - s[_B + k] * g - s[_E1 + k])


@inner_kernel
def _copy(source: Floats, target: Floats) -> None:
    for k in range(_SIZE):
        target[k] = source[k]
