"""A scikit-learn splitter, on a table of which some rows may have been left out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ucurve.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class TableSplitter:
    """A splitter for these ``rows`` of so many. ``groups`` are numbered in their labels' order."""

    splitter: Any
    rows: Ints
    height: int
    groups: Ints | None

    def split(self, X: Floats, y: Floats) -> Iterator[tuple[Ints, Ints]]:
        """Splits that were fixed beforehand count the rows of the whole table."""
        splits = self.splitter.split(X, y, self.groups)
        is_listed = isinstance(getattr(self.splitter, "cv", None), list)
        if not is_listed and len(getattr(self.splitter, "test_fold", ())) != self.height:
            yield from splits
            return
        position = np.full(self.height, -1)
        position[self.rows] = np.arange(len(self.rows))
        for train, test in splits:
            train, test = position[np.asarray(train)], position[np.asarray(test)]
            yield train[train >= 0], test[test >= 0]
