"""Columns that are mostly the dummies of one category, and their cross-products.

No two dummies are on in one row, so their block of the cross-products is diagonal. With the few
dense rows and columns beside it, the matrix is an arrow. All work on it is linear in the levels.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ucurve.numerics.arrays import Floats, Ints

# With fewer dummies than this, dense algebra is as quick.
FEW_LEVELS = 50


@dataclass(frozen=True, eq=False)
class CodedColumns:
    """A matrix whose columns at ``others`` are ``dense``, and whose rest, at ``levels``, are coded.

    The column at ``levels[j]`` is ``scales[j]`` in the rows whose code is j, less ``means[j]`` in
    all rows. A row whose code comes after the last has no dummy.
    """

    dense: Floats
    codes: Ints
    scales: Floats
    means: Floats
    others: Ints
    levels: Ints

    dtype = np.dtype(np.float64)
    __array_ufunc__ = None  # So that NumPy leaves ``rows @ self`` to this class.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), len(self.others) + len(self.levels)

    def __matmul__(self, beta: Floats) -> Floats:
        effects = np.zeros((len(self.levels) + 1, *beta.shape[1:]))
        np.multiply(beta[self.levels].T, self.scales, out=effects[:-1].T)
        centred = np.flatnonzero(self.means)
        effects -= self.means[centred] @ beta[self.levels[centred]]
        product = effects[self.codes]
        product += self.dense @ beta[self.others]
        return product

    def __rmatmul__(self, row: Floats) -> Floats:
        sums = np.empty(self.shape[1])
        sums[self.others] = row @ self.dense
        sums[self.levels] = self._by_level(row) * self.scales - self.means * row.sum()
        return sums

    def take(self, columns: Ints) -> "CodedColumns | Floats":
        """Some columns, in this order: as a plain array, if few of them are dummies."""
        place = np.empty(self.shape[1], dtype=np.int64)
        place[self.others], place[self.levels] = (
            ~np.arange(len(self.others)),
            range(len(self.levels)),
        )
        is_level = place[columns] >= 0
        others, levels = ~place[columns[~is_level]], place[columns[is_level]]
        renumbered = np.full(len(self.levels) + 1, len(levels))
        renumbered[levels] = range(len(levels))
        some = CodedColumns(
            self.dense[:, others],
            renumbered[self.codes],
            self.scales[levels],
            self.means[levels],
            np.flatnonzero(~is_level),
            np.flatnonzero(is_level),
        )
        return some if len(levels) >= FEW_LEVELS else some @ np.eye(len(columns))

    def with_ones(self) -> "CodedColumns":
        """These columns, after one of ones."""
        dense, others = np.insert(self.dense, 0, 1, axis=1), np.append(0, self.others + 1)
        return replace(self, dense=dense, others=others, levels=self.levels + 1)

    def products(self, w: Floats) -> "Arrow":
        """The weighted cross-products. If dummies are centred, the first dense column is ones."""
        weighted = self.dense * w[:, None]
        border = (level_sums(self.codes, len(self.levels) + 1) @ weighted)[:-1]
        return Arrow(
            self._by_level(w) * self.scales**2,
            border * self.scales[:, None],
            self.dense.T @ weighted,
            self.means,
            self.others,
            self.levels,
        )

    def _by_level(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.codes, values, len(self.levels) + 1)[:-1], np.float64)


@dataclass(frozen=True, eq=False)
class Arrow:
    """The cross-products of coded columns. Its parts are those before the dummies are centred.

    Centring by the ``means`` only moves the intercept, so it is undone on the way in and out.
    """

    diagonal: Floats
    border: Floats
    corner: Floats
    means: Floats
    others: Ints
    levels: Ints

    def __len__(self) -> int:
        return len(self.others) + len(self.levels)

    def __matmul__(self, theta: Floats) -> Floats:
        levels, others = self.uncentred(theta)
        of_others = levels @ self.border + self.corner @ others
        of_levels = self.diagonal * levels + self.border @ others
        return self.joined(of_levels - self.means * of_others[:1].sum(), of_others)

    def __array__(self, *_: Any, **__: Any) -> Floats:
        assert not self.means.any()
        H = np.diag(self.joined(self.diagonal, self.corner.diagonal()))
        H[np.ix_(self.levels, self.others)] = self.border
        H[np.ix_(self.others, self.levels)] = self.border.T
        H[np.ix_(self.others, self.others)] = self.corner
        return H

    def plus(self, diagonal: Floats) -> "Arrow":
        """The matrix with more on its diagonal. The intercept must get next to nothing."""
        corner = self.corner + np.diag(diagonal[self.others])
        return replace(self, diagonal=self.diagonal + diagonal[self.levels], corner=corner)

    def complement(self, inverse: Floats) -> Floats:
        """What the levels leave of the corner, if their diagonal has this ``inverse``."""
        return np.asarray(self.corner - (self.border.T * inverse) @ self.border)

    def uncentred(self, theta: Floats) -> tuple[Floats, Floats]:
        """The coefficients of the levels and of the others, had the dummies not been centred."""
        levels, others = theta[self.levels], theta[self.others]
        others[:1] -= self.means @ levels
        return levels, others

    def centred(self, levels: Floats, others: Floats) -> Floats:
        """The coefficients from which :meth:`uncentred` gives these."""
        theta = self.joined(levels, others)
        theta[self.others[:1]] += self.means @ levels
        return theta

    def sums(self, c: Floats) -> tuple[Floats, Floats]:
        """A target's products with the levels and with the others, had there been no centring."""
        others = c[self.others]
        return c[self.levels] + np.multiply.outer(self.means, others[:1].sum(axis=0)), others

    def joined(self, levels: Floats, others: Floats) -> Floats:
        """The values for the levels and for the others, in the columns' order."""
        values = np.empty((len(self), *levels.shape[1:]))
        values[self.levels], values[self.others] = levels, others
        return values


def level_sums(codes: Ints, levels: int) -> csr_array:
    """The dummies, transposed: this times some rows is their sum at each level."""
    n = len(codes)
    return csr_array((np.ones(n), codes, np.arange(n + 1)), shape=(n, levels)).T.tocsr()


def lean(rows: Floats) -> Any:
    """A large matrix as a sparse one, if nearly all of each row is zero but for rounding.

    Its columns must be on one scale. Products with it then cost as little as the dummies' would.
    """
    if min(rows.shape) < 4 * FEW_LEVELS:
        return rows
    sizes = np.abs(rows)
    matters = sizes > 1e-13 * sizes.max(axis=1, keepdims=True)
    if 20 * np.count_nonzero(matters) > rows.size:
        return rows
    cells = np.divmod(np.flatnonzero(matters), rows.shape[1])
    return csr_array((rows[cells], cells), shape=rows.shape)


def squared(rows: Floats) -> Floats:
    """The cross-products of some columns that are on one scale."""
    products = (few := lean(rows)).T @ few
    return np.asarray(products if few is rows else products.toarray())
