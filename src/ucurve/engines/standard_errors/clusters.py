"""The sum of the scores' cross-products within clusters, one way or two."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ucurve.numerics.arrays import Floats, Ints

_LARGE = 100


def cluster_products(scores: Floats, clusters: Sequence[Ints]) -> tuple[Floats, tuple[int, ...]]:
    """The products times G / (G − 1) for the fewer clusters, and the number of them each way.

    Two ways count rows that share both twice, so those come off (Cameron, Gelbach and Miller,
    2011).
    """

    def products(groups: Ints) -> Floats:
        sums = np.array([np.bincount(groups, column) for column in scores.T]).reshape(
            len(scores.T), -1
        )
        return np.asarray(sums @ sums.T)

    total = sum(map(products, clusters))
    if len(clusters) == 2:
        first, second = clusters
        cells = first * (second.max() + 1) + second
        is_sparse = cells.max() > 10 * len(cells)
        total -= products(np.unique(cells, return_inverse=True)[1] if is_sparse else cells)
    sizes = tuple(int(np.count_nonzero(np.bincount(groups))) for groups in clusters)
    return np.asarray(total * min(sizes) / max(min(sizes) - 1, 1)), sizes


def root_of(covariance: Floats) -> Floats:
    """R with RRᵀ = a covariance, which few clusters leave singular."""
    if len(covariance) > _LARGE:  # Cholesky's is far quicker, and keeps a large category's zeros.
        with suppress(np.linalg.LinAlgError):
            return np.asarray(np.linalg.cholesky(covariance), dtype=np.float64)
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes * np.sqrt(np.maximum(variances, 0)))
