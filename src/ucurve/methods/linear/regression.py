"""A design matrix and its target, with the moments that every fold and linear method shares."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ucurve.data.design import Design
from ucurve.data.rows import Rows
from ucurve.methods.base import Workspace
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.columns import central_row
from ucurve.numerics.moments import Moments, pool_roots, triangular_root, weighted_rows
from ucurve.numerics.threads import Memo, parallel_map

Summary = TypeVar("Summary")

# With more blocks than this, as in leave-one-out, a set's moments come straight from its rows.
_MOST_BLOCKS = 64


class Regression:
    """The one place where linear methods read rows. All is relative to ``origin``, y's last."""

    def __init__(self, space: Workspace, design: Design) -> None:
        self.sample = space.sample
        self.design = design
        self.X = design.matrix(self.sample.X)
        self.origin = np.append(central_row(self.X), central_row(self.sample.y))
        if not design.intercept:
            self.origin[:] = 0
        # With more columns than rows, the rows are the smaller summary.
        self.is_wide = self.X.shape[1] >= len(self.X)
        self._blocks = Memo()

    @classmethod
    def shared(cls, space: Workspace, design: Design) -> "Regression":
        return space.shared.get(("regression", design), lambda: cls(space, design))

    def moments(self, rows: Rows) -> Moments:
        return Moments.pool(self._by_block(rows, Moments.of))

    def root(self, rows: Rows) -> Floats:
        """The triangular root of [1, X, y] on these rows."""
        roots = self._by_block(rows, triangular_root)
        return roots[0] if len(roots) == 1 else pool_roots(roots)

    def weighted_rows(self, index: Ints, origin: Floats) -> Floats:
        """√w·[1, X − origin, y − origin] on these rows."""
        return weighted_rows(self.X, self.sample.y, self.sample.w, index, origin)

    def shifted(self, index: Ints) -> Floats:
        """These rows of X − origin."""
        X = self.X[index]
        return np.subtract(X, self.origin[:-1], out=X)

    def _by_block(
        self, rows: Rows, summarise: Callable[[Floats, Floats, Floats, Ints, Floats], Summary]
    ) -> list[Summary]:
        def of(part: Rows) -> Summary:
            return summarise(self.X, self.sample.y, self.sample.w, part.index, self.origin)

        def of_block(part: Rows) -> Summary:
            return self._blocks.get((summarise, part), lambda: of(part))

        if len(rows.partition.sizes) > _MOST_BLOCKS:
            return [of(rows)]
        parts = [rows.partition.rows(block) for block in rows.blocks]
        known = all((summarise, part) in self._blocks for part in parts)
        return list(map(of_block, parts) if known else parallel_map(of_block, parts))
