"""Least squares on coded columns, with the levels eliminated."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import block_array, csr_array, diags_array

from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.arrow import CodedColumns, level_sums
from ucurve.numerics.factor import by_qr


class Elimination:
    """A least-squares problem on [1, Z], reduced as a Cholesky factor would reduce it.

    Its orthonormal axes are the indicator of each level, with the rows that have no dummy as the
    last, and then what the other columns leave within the levels. ``qty`` holds y's coordinates on
    them. Of the ``columns`` that Z stands for, a dummy is ``kept`` before any other.
    """

    def __init__(
        self, Z: CodedColumns, y: Floats, w: Floats, columns: Ints, rounding: Floats
    ) -> None:
        """Z is centred and has no column of ones, and the weights sum to 1."""
        # If every row has a dummy, the intercept and the rest determine the last.
        self._levels = count = len(Z.levels) - int(Z.codes.max() < len(Z.levels))
        self._Z, self._codes = Z, np.minimum(Z.codes, count)
        self._shares = np.bincount(self._codes, w).astype(np.float64)
        rows = np.column_stack([Z.dense, y])
        self._means = level_sums(self._codes, count + 1) @ (w[:, None] * rows)
        self._means /= self._shares[:, None]
        within = np.sqrt(w)[:, None] * (rows - self._means[self._codes])
        self._rest = by_qr(within, np.arange(len(Z.others)), rounding[columns[Z.others]])
        self.kept = columns[np.append(Z.levels[:count], Z.others[self._rest.kept])]
        self.qty = np.append(np.sqrt(self._shares) * self._means[:, -1], self._rest.qty)
        self.rss = self._rest.rss

    def solve(self, right: Floats) -> Floats:
        """The kept columns' coefficients, from coordinates on the axes."""
        return np.asarray(self._to_theta[1:] @ right)

    def to_theta(self, width: int) -> csr_array:
        """The matrix that takes coordinates to the intercept and all ``width`` coefficients."""
        places, rank = np.append(0, self.kept + 1), len(self.qty)
        spread = csr_array((np.ones(rank), (places, np.arange(rank))), shape=(width + 1, rank))
        return csr_array(spread @ self._to_theta)

    def axes(self, width: int) -> Floats:
        """Z times this is the orthonormal axes, each less its mean."""
        return np.asarray(self.to_theta(width)[1:].toarray())

    def whitened(self) -> CodedColumns:
        """The axes' values in each row."""
        used, count = self._rest.kept, self._levels + 1
        within = self._Z.dense[:, used] - self._means[:, used][self._codes]
        dense, places = within @ self._rest.solve(np.eye(len(used))), np.arange(len(self.qty))
        scales = self._shares**-0.5
        return CodedColumns(dense, self._codes, scales, 0 * scales, places[count:], places[:count])

    @cached_property
    def _to_theta(self) -> Any:
        """A dummy's coefficient is its level's less the last's, at the same other values."""
        used, count, root = self._rest.kept, self._levels, np.sqrt(self._shares)
        inverse, scales = self._rest.solve(np.eye(len(used))), self._Z.scales[:count, None]
        shifts = (self._means[-1, used] - self._means[:-1, used]) @ inverse
        own = diags_array(1 / (root[:-1] * scales[:, 0]))
        blocks: list[list[Any]] = [
            [root[None, :-1], root[None, -1:], None],
            [own, -1 / (root[-1] * scales), shifts / scales],
            [None, None, inverse],
        ]
        return block_array(blocks, format="csr")
