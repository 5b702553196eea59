"""The shapes that each curve's prior expects, before the evidence sets its size.

A number's curve is a line, plus a smooth part, plus a random walk that can follow steps. A category
has an independent effect for each level.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from ucurve.methods.pairwise.bins import Binned
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.mapped import release

# A smooth part is a sum of cosines, whose sizes fall off as a cubic spline's do. Its places keep
# away from the ends of their period, where every cosine is flat.
_WAVES = np.arange(1, 15)
_AMPLITUDES, _PADDING = 5 / (_WAVES**2 + 4), 0.15

# The cells of a chunk of the lines' columns.
_CHUNK = 2**20


class LinePrior(NamedTuple):
    """The prior of the lines on some ``axes``. ``values`` has each bin's standardised mean.

    ``rotation`` leads from their principal components to their slopes.
    """

    axes: Ints
    values: Floats
    rotation: Floats

    @classmethod
    def of(cls, binned: Binned, w: Floats, axes: Ints) -> "LinePrior":
        prior = cls(axes, binned.standardised, np.zeros((0, 0)))
        weighted = (Z * np.sqrt(w[rows]) for rows, Z in prior.chunks(binned))
        if len(axes) <= len(w):
            variances, rotation = np.linalg.eigh(sum(Z @ Z.T for Z in weighted))
        else:
            Z = np.hstack(list(weighted))
            variances, vectors = np.linalg.eigh(Z.T @ Z)
            rotation = Z @ vectors / np.sqrt(np.maximum(variances, 1e-300))
        release(w)
        keep = variances > 1e-10 * variances[-1]
        return prior._replace(rotation=np.ascontiguousarray(rotation[:, keep]))

    def chunks(self, binned: Binned) -> Iterator[tuple[slice, Floats]]:
        """Some rows, and their standardised values, with a row for each line."""
        codes, starts = binned.bins
        size = max(_CHUNK // max(len(self.axes), 1), 1)
        for start in range(0, codes.shape[1], size):
            rows = slice(start, start + size)
            yield rows, self.values.take(codes[self.axes, rows] + starts[self.axes, None])
            release(codes)


class CurvePrior(NamedTuple):
    """The curves' prior. The smooth ``basis`` has a row for each coefficient and a column a bin.

    ``steps`` has the relative variance of the walk's step from each bin to the next.
    """

    is_category: Flags
    basis: Floats
    steps: Floats

    @classmethod
    def of(cls, binned: Binned) -> "CurvePrior":
        starts, shares = binned.bins.starts, binned.shares
        is_category = np.array([axis.cuts is None for axis in binned.axes])
        gaps, steps = starts[1:] - 1, np.append(np.diff(binned.places), 0)
        steps[gaps] = steps[gaps - 1] = 0
        # A curve is smooth in the number itself; or, the heavier its tails, the more in its rank.
        kurtosis = binned.by_axis(shares * binned.standardised**4)
        by_value = binned.by_bin(0.8 * (3 / np.maximum(kurtosis, 3)) ** 2)
        places = by_value * binned.means + (1 - by_value) * binned.places
        angles = np.pi * (_PADDING + (1 - 2 * _PADDING) * places)
        # Row k is cos(k·angle).
        basis = np.array(chebvander(np.cos(angles), len(_WAVES)).T, np.float64, order="C")
        basis[1:] *= _AMPLITUDES[:, None]
        basis[0], basis[:, gaps], basis[0, gaps] = 0, 0, 1  # Row 0 marks the gaps.
        basis -= binned.by_bin(binned.by_axis(basis * shares))
        spans = [binned.bins.span(j) for j in np.flatnonzero(~is_category).tolist()]
        grams = [(basis[:, span] * shares[span]) @ basis[:, span].T for span in spans]
        for span, rotation in zip(spans, np.linalg.eigh(grams)[1] if spans else (), strict=True):
            basis[:, span] = rotation.T @ basis[:, span]
        return cls(is_category, basis, steps)
