"""A tariff's main tables, fitted so that each band's expected total is its actual one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ucurve.numerics.arrays import Floats, Ints
from ucurve.responses.links import Identity, ScalarLink

_MOST_STEPS, _TOLERANCE = 60, 1e-10


class Outcomes(NamedTuple):
    """Some rows' targets and weights, and the part of η that is ``known``."""

    y: Floats
    w: Floats
    known: Floats
    link: ScalarLink


class Balance(NamedTuple):
    """A ``base``, each table's ``points``, and their standard errors."""

    base: float
    points: list[Floats]
    errors: list[Floats]


def balanced(
    rows: Outcomes, bands: Sequence[Ints], references: Sequence[int], start: float
) -> Balance:
    """Solve Σ w·(y − μ) = 0 in every band (Bailey, 1963), by Newton's method.

    ``bands`` has each row's band in each table, and a table's reference band has no points.
    """
    (y, w, known, link), n = rows, len(rows.y)
    starts = np.cumsum(
        [1, *(max(int(b.max()), r) + 1 for b, r in zip(bands, references, strict=True))]
    )
    columns = np.column_stack([np.zeros(n, dtype=np.int64), *map(np.add, bands, starts)])
    Z = sparse.csr_array((np.ones(columns.size), columns.ravel(), np.arange(n + 1) * len(starts)))
    is_free = np.ones(starts[-1], dtype=np.bool_)
    is_free[starts[:-1] + np.array(references, dtype=np.int64)] = False
    Z, theta = Z[:, is_free], np.zeros(np.count_nonzero(is_free))
    theta[0] = start

    def moments(weights: Floats) -> Floats:
        return np.asarray((Z.T @ (Z * weights[:, None])).toarray())

    for _ in range(_MOST_STEPS):
        mean = link.inverse(known + Z @ theta)
        inverse = np.linalg.pinv(moments(w * link.slope(mean)), 1e-12, hermitian=True)
        step = inverse @ (Z.T @ (w * (y - mean)))
        size = np.abs(step).max()
        theta += step if isinstance(link, Identity) else step / max(size, 1)
        if size <= _TOLERANCE * np.abs(theta).max():
            break
    points, variances = np.zeros((2, starts[-1]))
    points[is_free] = theta
    variances[is_free] = ((inverse @ moments((w * (y - mean)) ** 2)) * inverse).sum(axis=1)
    errors = np.sqrt(np.maximum(variances, 0) * n / max(n - len(theta), 1))
    return Balance(points[0], np.split(points, starts)[1:-1], np.split(errors, starts)[1:-1])
