"""A design matrix and its target, with the moments that every fold and linear method shares."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.data.stream.stream import Block
from ucurve.engines.category import Category
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.numerics.arrow import CodedColumns
from ucurve.numerics.columns import central_row
from ucurve.numerics.memory import check_memory
from ucurve.numerics.moments import Moments, pool_roots, triangular_root, weighted_rows
from ucurve.numerics.threads import Memo, parallel_map

Summary = TypeVar("Summary")


# With more blocks than this, as in leave-one-out, a set's moments come straight from its rows.
_MOST_BLOCKS = 64

# A larger design matrix is never held: its rows are made again when they are needed.
_MOST_HELD = 4_000_000


class Chunk(NamedTuple):
    """Some rows: X − origin, y, and weights on the caller's scale. A stream's groups are hashes."""

    X: Floats | CodedColumns
    y: Floats
    w: Floats
    offset: Floats | None
    groups: Ints | None = None


class Regression:
    """The one place where linear methods read rows. All is relative to ``origin``, y's last."""

    def __init__(self, space: Workspace, design: Design, y: Floats, copies: int) -> None:
        """``copies`` counts the design matrices that the engine will hold."""
        self.sample = sample = space.sample
        self.y, self.groups, self.row_times = y, space.groups, space.times
        self.is_grouped, self.clusters = space.is_grouped, space.clusters
        self.design, self.weights, self.stream = design, space.weights, sample.stream
        # With more columns than rows, the rows are the smaller summary.
        self.is_wide = design.width >= len(sample)
        if self.is_wide and self.stream:
            raise InputError(
                f"Its {design.width:,} columns are too many to stream {len(sample):,} rows for.",
                hint="Use stream=False.",
            )
        self.category = Category.of(design, sample)
        n, p, blocks = len(sample), design.width, len(space.everything.partition.sizes)
        cells = 6 * n * p if self.is_wide else (min(blocks, _MOST_BLOCKS) + 10) * p * p
        self._dense_bytes = 8 * (cells + copies * n * p)
        if self.category is None:  # Otherwise a method may never need the dense design.
            self.check_memory()
        held = design.is_plain or self.is_wide or (n * p <= _MOST_HELD and not self.category)
        self._X = design.matrix(sample.X) if held else None
        few = np.arange(0, len(sample.y), max(1, len(sample.y) // 128))
        self.origin = np.append(central_row(self.rows(few)), central_row(y[few]))
        if not design.intercept:
            self.origin[:] = 0
        self._blocks = Memo()

    @property
    def absorbed(self) -> Category | None:
        """The large category, if the response is of a kind whose fits can eliminate it."""
        response = self.sample.response
        return self.category if response.contrasts == 1 and not response.has_thresholds else None

    def check_memory(self) -> None:
        check_memory(
            self._dense_bytes,
            f"A linear model of {self.design.width:,} columns on {len(self.sample):,} rows",
            hint="Leave out the categories with the most levels, with drop=.",
        )

    def moments(self, rows: Rows) -> Moments:
        if self.category is not None:
            self.check_memory()
            return self.category.moments(rows.index, self.y, self.sample.w, self.origin)
        if self.stream:
            parts = [self.stream.moments(self.design, self.origin, k) for k in rows.blocks]
            return Moments.pool(parts)
        return Moments.pool(self._by_block(rows, self._moments))

    def root(self, rows: Rows) -> Floats:
        """The triangular root of [1, X, y] on these rows."""
        self.check_memory()
        if self.stream:
            roots = [self.stream.root(self.design, self.origin, k) for k in rows.blocks]
        else:
            roots = self._by_block(rows, self._root)
        return roots[0] if len(roots) == 1 else pool_roots(roots)

    def total(self, of: Callable[[Chunk], Floats], purpose: str, size: int = 2048) -> Floats:
        """A function's sum over all rows, in chunks of this ``size``."""
        if self.stream:
            return self.stream.total(partial(_total, of, self.design, self.origin, size), purpose)
        parts = chunks(np.arange(len(self.y)), size)
        return np.asarray(sum(of(self.chunk(index)) for index in parts))

    def chunk(self, index: Ints) -> Chunk:
        w = self.sample.w[index] * self.sample.mean_weight
        X = self.category.columns(index, self.origin) if self.category else self.shifted(index)
        return Chunk(X, self.y[index], w, self.sample.offset_of(index))

    def rows(self, index: Ints) -> Floats:
        """The design matrix X on these rows."""
        return self.design.matrix(self.sample.X[index]) if self._X is None else self._X[index]

    def pivot(self, index: Ints) -> Floats:
        """[X, y] in the heaviest of these rows."""
        row = index[[self.sample.w[index].argmax()]]
        return np.append(self.rows(row), self.y[row])

    def shifted(self, index: Ints) -> Floats:
        """X − origin on these rows."""
        X = self.rows(index)
        return np.subtract(X, self.origin[:-1], out=X if X.flags.writeable else None)

    def times(self, index: Ints, slopes: Floats) -> Floats:
        """X − origin on these rows, times some columns of slopes."""
        if self.category is not None:
            return self.category.columns(index, self.origin) @ slopes
        if self._X is not None and self.is_wide:  # A sparse path uses few of so many columns.
            used = np.flatnonzero(slopes.any(axis=1))
            if 3 * len(used) < len(slopes):
                return np.asarray((self._X[np.ix_(index, used)] - self.origin[used]) @ slopes[used])
        return self.shifted(index) @ slopes

    def weighted_rows(self, index: Ints, origin: Floats) -> Floats:
        """√w·[1, X − origin, y − origin] on these rows."""
        y, w = self.y, self.sample.w
        if self._X is None:
            X = self.rows(index)
            return weighted_rows(X, y[index], w[index], np.arange(len(index)), origin)
        return weighted_rows(self._X, y, w, index, origin)

    def _moments(self, index: Ints) -> Moments:
        return Moments.of(self.weighted_rows, index, self.pivot(index), self.origin)

    def _root(self, index: Ints) -> Floats:
        return triangular_root(self.weighted_rows, index, self.origin)

    def _by_block(self, rows: Rows, summarise: Callable[[Ints], Summary]) -> list[Summary]:
        if len(rows.partition.sizes) > _MOST_BLOCKS:
            return [summarise(rows.index)]
        keys = [(summarise.__name__, rows.partition, block) for block in rows.blocks]

        def of_block(key: tuple[str, object, int]) -> Summary:
            return self._blocks.get(key, lambda: summarise(rows.partition.rows(key[2]).index))

        worth = len(rows) * len(self.origin) ** 2 > 1e7 and keys[-1] not in self._blocks
        return list(parallel_map(of_block, keys, worth=worth))


def _total(
    of: Callable[[Chunk], Floats],
    design: Design,
    origin: Floats,
    size: int,
    blocks: Sequence[Block],
) -> Floats:
    def chunk(index: Ints) -> Chunk:
        X, groups = design.matrix(batch.X[index]) - origin[:-1], batch.groups
        return Chunk(X, *batch.outcomes(index), None if groups is None else groups[index])

    batch = blocks[0]
    return np.asarray(sum(of(chunk(index)) for index in chunks(np.arange(len(batch.y)), size)))
