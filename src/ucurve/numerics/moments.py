"""Weighted cross-products of [X, y], and their square roots. Both add up over sets of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrcon

from ucurve.numerics.arrays import Floats, Ints, chunks, frozen
from ucurve.numerics.kernel import kernel
from ucurve.numerics.threads import parallel_map

_LANES = 8

# Cross-products whose reciprocal condition number is above this keep about twelve digits.
_HARMLESS = 1e-4

Reader = Callable[[Ints, Floats], Floats]
"""A function from rows and an origin to those rows of √w·[1, X − origin, y − origin]."""


@dataclass(frozen=True)
class Moments:
    """The total weight of some rows, their mean, and their scatter Σ w (z − mean)(z − mean)ᵀ.

    z is a row of [X, y] less an origin that all sets share, so large offsets cost no digits.
    """

    weight: float
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, read: Reader, rows: Ints, pivot: Floats, origin: Floats) -> Self:
        """The moments of the given rows. ``pivot`` is the heaviest of them.

        About it little cancels, and a column that is constant here has a scatter of exactly zero.
        """
        size = max(2048 if len(pivot) < 128 else 1024, len(pivot))

        def cross_products(lane: Ints) -> Floats:
            sums = np.zeros((len(pivot) + 1, len(pivot) + 1))
            for chunk in chunks(lane, size):
                block = read(chunk, pivot)
                sums += np.dot(block.T, block)  # Unlike @, it frees the GIL for a small result.
            return sums

        # Lanes go by the size alone, so that the number of threads changes no digit.
        lanes = min(_LANES, len(rows) // (2 * size)) if len(rows) * len(pivot) > 500_000 else 1
        sums = reduce(np.add, parallel_map(cross_products, np.array_split(rows, max(lanes, 1))))
        weight, totals = sums[0, 0], sums[0, 1:]
        scatter = sums[1:, 1:] - np.outer(totals, totals) / weight
        return cls(weight, (pivot - origin) + totals / weight, scatter)

    @classmethod
    def pool(cls, parts: Sequence[Self]) -> Self:
        """The moments of a union: the scatter within the parts plus that between their means."""
        if len(parts) == 1:
            return parts[0]
        weights = np.array([part.weight for part in parts])
        offsets = np.array([part.mean - parts[0].mean for part in parts])
        shift = weights @ offsets / weights.sum()
        between = (offsets - shift) * np.sqrt(weights)[:, None]
        scatter = between.T @ between
        for part in parts:
            scatter += part.scatter
        return cls(weights.sum(), parts[0].mean + shift, scatter)

    def root(self) -> Floats | None:
        """These rows' :func:`triangular_root`, at a tenth of its cost, if squaring did no harm."""
        if not (self.scatter.diagonal() > 0).all():
            return None
        length = np.sqrt(self.scatter.diagonal())
        R, failed = dpotrf(self.scatter / length / length[:, None])
        if failed or dtrcon(R)[0] ** 2 * len(R) < _HARMLESS:
            return None
        root = np.zeros((len(R) + 1, len(R) + 1))
        root[0], root[1:, 1:] = np.sqrt(self.weight) * np.append(1, self.mean), R * length
        return root


def triangular_root(read: Reader, rows: Ints, origin: Floats) -> Floats:
    """R in the QR of √w·[1, X − origin, y − origin]: the cross-products, without squaring."""
    root = np.empty((0, len(origin) + 1))
    for chunk in chunks(rows, max(2048, 16 * len(origin))):
        root = pool_roots([root, read(chunk, origin)])
    return root


def pool_roots(roots: Sequence[Floats]) -> Floats:
    """The triangular root of a union of sets of rows."""
    return np.asarray(np.linalg.qr(np.vstack(roots), mode="r"))


def weighted_rows(X: Floats, y: Floats, w: Floats, rows: Ints, origin: Floats) -> Floats:
    """The given rows of √w·[1, X − origin, y − origin]: without y, if it has no origin."""
    out = np.empty((len(rows), len(origin) + 1))
    _gather(frozen(X), frozen(y), frozen(w), rows, origin, out)
    return out


@kernel
def _gather(X: Floats, y: Floats, w: Floats, rows: Ints, origin: Floats, out: Floats) -> None:
    p = X.shape[1]
    for i in range(len(rows)):
        source, target, root = X[rows[i]], out[i, 1:], np.sqrt(w[rows[i]])
        out[i, 0] = root
        for j in range(p):
            target[j] = root * (source[j] - origin[j])
        if len(origin) > p:
            target[p] = root * (y[rows[i]] - origin[p])
