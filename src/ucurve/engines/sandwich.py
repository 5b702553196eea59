"""Covariances that rest on the rows' own scores, and so hold when the model's variance is wrong.

Each is B·M·B, with B the inverse of the information, and M the scores' cross-products.
"""

import numpy as np

from ucurve.engines.category import level_sums
from ucurve.numerics.arrays import Floats, Ints

ROBUST = ("hc1", "hc3", "cluster")


def cluster_sums(scores: Floats, groups: Ints, clusters: int) -> Floats:
    return np.asarray(level_sums(groups, clusters) @ scores)


def small_sample_factor(se: str, rows: int, parameters: int, clusters: int) -> float:
    """As in Stata's regress, and in R's vcovHC and vcovCL with type HC1."""
    if se == "hc3":
        return 1.0
    spare = max(rows - parameters, 1)
    return rows / spare if se == "hc1" else clusters / (clusters - 1) * (rows - 1) / spare


def root_of(meat: Floats) -> Floats:
    """R with RRᵀ = M, which few clusters leave singular. A leverage of 1 makes it NaN."""
    if np.isnan(meat).any():
        return np.full(meat.shape, np.nan)
    variances, axes = np.linalg.eigh(meat)
    return np.asarray(axes * np.sqrt(np.maximum(variances, 0)))
