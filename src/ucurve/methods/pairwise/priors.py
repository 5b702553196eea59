"""The shapes that each term's prior expects, before the evidence sets its size.

A number's curve is a line, plus a smooth part, plus a random walk that can follow steps. A category
has an independent effect for each level. A surface's prior is the product of its two margins'.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray

from ucurve.methods.pairwise.bins import Axis, Binned, even_runs
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.mapped import release

# A smooth part is a sum of cosines, whose sizes fall off as a cubic spline's do. Its places keep
# away from the ends of their period, where every cosine is flat.
_WAVES = np.arange(1, 15)
_AMPLITUDES, _PADDING = 5 / (_WAVES**2 + 4), 0.15

MARGIN_BINS, _MARGIN_COLUMNS, _MARGIN_LEVELS = 32, 24, 255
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


class Margin(NamedTuple):
    """One side of a surface: a coarser ``axis``, which ``groups`` the bins of a curve's.

    Its ``basis`` has a row for each bin, and columns with a mean of zero, so that a surface adds
    nothing to either main effect. A category's has ``redundancy`` columns for each dimension.
    """

    axis: Axis
    groups: Ints
    shares: Floats
    places: Floats
    basis: Floats
    redundancy: float = 1.0

    @classmethod
    def of_category(cls, axis: Axis, shares: Floats, counts: Floats) -> "Margin":
        """A category's margin. A level of one row, or beyond the commonest, has no interactions."""
        least = np.sort(counts)[-_MARGIN_LEVELS - 1] if len(counts) > _MARGIN_LEVELS else 0
        kept = counts > max(least, 1)
        kept[-1], levels = False, int(kept[:-1].sum())
        groups = np.where(kept, np.cumsum(kept) - 1, levels)
        shares, basis = _sums(groups, shares), np.eye(levels + 1, levels)
        basis[:-1] -= shares[:-1] / max(shares[:-1].sum(), 1e-300)
        coarse = Axis(levels + 1, groups=groups[:-1], covariate=axis.covariate)
        if levels < 2:
            return cls(coarse, groups, shares, np.empty(0), basis[:, :0])
        return cls(coarse, groups, shares, np.empty(0), basis, levels / (levels - 1))

    @classmethod
    def of_number(
        cls, axis: Axis, shares: Floats, places: Floats, curve: Floats, most: int
    ) -> "Margin":
        """A number's margin, stretched where its ``curve``, a row an output, changes most."""
        assert axis.cuts is not None
        travelled = np.append(0, np.abs(np.diff(curve[:, :-1])).sum(axis=0).cumsum())
        places = places[:-1]
        if travelled[-1] > 0:
            places = (places + travelled / travelled[-1]) / 2
        groups = even_runs(places, most)
        cuts, size = axis.cuts[np.diff(groups) > 0], int(groups[-1]) + 2
        places = np.bincount(groups, places) / np.bincount(groups)
        groups = np.append(groups, size - 1)
        shares, apart = _sums(groups, shares), np.abs(places[:, None] - places)
        # A smooth part and a rough one, as in a curve. Gaps are independent of the rest.
        covariance = np.diag(np.full(size, 1.5))
        covariance[:-1, :-1] = np.exp(-5 * apart**2) + np.exp(-2 * apart) / 2
        coarse = Axis(size, cuts, covariate=axis.covariate)
        return cls(coarse, groups, shares, places, _principal_basis(covariance, shares))


def _sums(groups: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(groups, values), dtype=np.float64)


def _principal_basis(covariance: Floats, shares: Floats) -> Floats:
    """A basis B of centred, orthogonal columns, such that BBᵀ is near the covariance."""
    covariance = covariance - shares @ covariance
    covariance -= (covariance @ shares)[:, None]
    root = np.sqrt(shares)
    variances, vectors = np.linalg.eigh(root[:, None] * covariance * root)
    keep = np.flatnonzero(variances > max(1e-6 * variances[-1], 1e-14))[-_MARGIN_COLUMNS:]
    scale = np.divide(1, root, out=np.zeros(len(root)), where=root > 0)
    return np.asarray(scale[:, None] * vectors[:, keep] * np.sqrt(variances[keep]))


class Margins(NamedTuple):
    """The margins of some ``axes``: each row's bin on each, and their bases end to end."""

    axes: Ints
    codes: NDArray[np.uint8]
    bins: Ints
    columns: Ints
    starts: Ints
    bases: Floats
    squares: Floats
    redundancy: Floats

    @classmethod
    def of(cls, axes: Ints, margins: Sequence[Margin], codes: NDArray[np.uint8]) -> "Margins":
        bins, columns = np.array([margin.basis.shape for margin in margins]).T.copy()
        bases = np.concatenate([margin.basis.ravel() for margin in margins])
        redundancy = np.array([margin.redundancy for margin in margins])
        starts = np.append(0, np.cumsum(bins * columns))
        return cls(axes, codes, bins, columns, starts, bases, bases**2, redundancy)
