"""The sides of an interaction's table: coarser bins than a curve's, and a prior on them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ucurve.methods.pairwise.bins import Binned, even_runs
from ucurve.numerics.arrays import TIE, Flags, Floats, Ints

# A category keeps so many levels for each bin that a number would get, up to a limit.
_LEVELS_A_BIN, _MOST_LEVELS = 8, 254
# A number's prior variances are raised to one of these powers: usual, smoother and rougher.
_ROUGHNESS = np.array([1.1, 2.0, 0.6])


@dataclass(frozen=True, eq=False)
class Margin:
    """The ``groups`` of an ``axis``'s bins. The last group is for gaps and unseen levels.

    Its ``basis`` has a row for each group, and columns whose coefficients have the prior
    variances in ``spectrum``, or else are rougher. A category has ``redundancy`` columns for each
    dimension.
    """

    axis: int
    groups: Ints
    basis: Floats
    spectrum: Floats
    redundancy: float = 1.0

    @cached_property
    def variances(self) -> Floats:
        """The prior variances, with a row for each roughness. Equal ones have only one row."""
        return np.asarray(self.spectrum ** _ROUGHNESS[: None if np.ptp(self.spectrum) else 1, None])

    @cached_property
    def kernels(self) -> Floats:
        """The squares of the groups' prior covariances, for each roughness."""
        return np.asarray((self.basis * self.variances[:, None] @ self.transposed) ** 2)

    @cached_property
    def transposed(self) -> Floats:
        return self.basis.T.copy()

    @cached_property
    def squares(self) -> Floats:
        return self.basis**2


class Margins:
    """A training set's margins, at any fineness. Their columns average zero.

    Bins are narrowest where the main effects, a row an output, change most. A ``monotone`` axis
    keeps all its bins, so that its steps meet the main effect's.
    """

    def __init__(self, binned: Binned, main_effects: Floats, monotone: Collection[int]) -> None:
        self.binned, self._monotone = binned, monotone
        self._moves = np.append(0, np.abs(np.diff(main_effects)).sum(axis=0))  # Into each bin.
        self._moves[binned.bins.starts[:-1]] = 0
        self._moves[self._moves < TIE * np.abs(main_effects).max()] = 0  # Rounding is no move.
        self._groups: dict[tuple[int, int], Ints] = {}
        self._margins: dict[tuple[int, int], Margin] = {}

    def groups(self, j: int, most: int) -> Ints:
        """The group of each of an axis's bins, where a number has at most so many for values."""
        axis = self.binned.axes[j]
        most = min(most if axis.cuts is not None else most * _LEVELS_A_BIN, axis.size)
        if (j, most) not in self._groups:
            if axis.cuts is None:
                groups = _commonest(self.binned.bins.sums(j), most)
            else:
                places = self._places(j)
                groups = even_runs(places, len(places) if j in self._monotone else most)
                groups = np.append(groups, groups[-1] + 1)
            self._groups[j, most] = groups
        return self._groups[j, most]

    def size(self, j: int, most: int) -> int:
        return int(self.groups(j, most)[-1]) + 1

    def of(self, j: int, most: int) -> Margin:
        key = j, self.size(j, most)
        if key not in self._margins:
            groups = self.groups(j, most)
            shares = self.binned.shares[self.binned.bins.span(j)]
            shares = np.bincount(groups, shares).astype(np.float64)
            if self.binned.axes[j].cuts is None:
                self._margins[key] = Margin(j, groups, *_independent(shares))
            else:
                places = np.bincount(groups[:-1], self._places(j)) / np.bincount(groups[:-1])
                self._margins[key] = Margin(j, groups, *_correlated(places, shares))
        return self._margins[key]

    def of_condition(self, j: int, is_met: Flags) -> Margin:
        """A margin of one column, which is 1 in the bins that meet a condition."""
        is_seen = self.binned.shares[self.binned.bins.span(j)] > 0
        is_seen[-1] = False
        groups = np.where(is_seen, is_met != is_met[0], 2)
        basis = np.array([[is_met[0]], [not is_met[0]], [0]], dtype=np.float64)
        return Margin(j, groups, basis, np.ones(1))

    def _places(self, j: int) -> Floats:
        span = self.binned.bins.span(j)
        places, travelled = self.binned.places[span][:-1], self._moves[span][:-1].cumsum()
        return (places + travelled / travelled[-1]) / 2 if travelled[-1] > 0 else places


def _commonest(counts: Floats, most: int) -> Ints:
    """A group for each of the commonest levels that have two rows, and one for the other levels."""
    most = min(most, _MOST_LEVELS)
    least = np.sort(counts)[-most - 1] if len(counts) > most else 0
    is_kept, is_seen = counts > max(least, 1), counts > 0
    is_kept[-1] = is_seen[-1] = False
    groups = np.where(is_kept, np.cumsum(is_kept) - 1, is_kept.sum())
    return np.where(is_seen, groups, groups[is_seen].max(initial=-1) + 1)


def _independent(shares: Floats) -> tuple[Floats, Floats, float]:
    """The basis, variances and redundancy of an effect for each level."""
    levels = len(shares) - 1 if len(shares) > 2 else 0
    basis = np.eye(len(shares), levels)
    basis[:-1] -= shares[:levels] / max(shares[:-1].sum(), 1e-300)
    return basis, np.ones(levels), levels / max(levels - 1, 1)


def _correlated(places: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The principal components of an Ornstein–Uhlenbeck process. Gaps are independent of it."""
    apart, covariance = np.abs(places[:, None] - places), np.diag(np.full(len(shares), 1.5))
    covariance[:-1, :-1] = np.exp(-2 * apart)
    covariance -= shares @ covariance
    covariance -= (covariance @ shares)[:, None]
    root = np.sqrt(shares)
    variances, vectors = np.linalg.eigh(root[:, None] * covariance * root)
    keep = variances > max(1e-7 * variances[-1], 1e-14)
    scale = np.divide(1, root, out=np.zeros(len(root)), where=root > 0)
    return np.ascontiguousarray(scale[:, None] * vectors[:, keep]), variances[keep]
