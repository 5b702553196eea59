"""Sets of rows, named by the blocks of a partition so that folds can share work."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ucurve.numerics.arrays import Flags, Ints


class Partition:
    """The rows of a sample, divided into blocks 0, 1, ...

    A stream's blocks have ``sizes`` beyond the rows at hand, of which some are in none: −1.
    """

    def __init__(self, block_of_row: Ints, sizes: Ints | None = None) -> None:
        self.block_of_row = block_of_row
        self.is_streamed = sizes is not None
        self.sizes = np.bincount(block_of_row) if sizes is None else sizes

    def rows(self, *blocks: int) -> "Rows":
        """The rows of these blocks."""
        return Rows(self, (self._marks(blocks) & (self.sizes > 0)).tobytes())

    def without(self, *blocks: int) -> "Rows":
        """The rows of all other blocks."""
        return Rows(self, (~self._marks(blocks) & (self.sizes > 0)).tobytes())

    def _marks(self, blocks: Iterable[int]) -> Flags:
        marks = np.zeros(len(self.sizes), dtype=np.bool_)
        marks[[block for block in blocks if block < len(marks)]] = True
        return marks


@dataclass(frozen=True)
class Rows:
    """Some blocks of a partition. Equal sets are equal and hash alike, so none is fitted twice."""

    partition: Partition
    marks: bytes

    @classmethod
    def everything(cls, n: int) -> "Rows":
        return Partition(np.zeros(n, dtype=np.int64)).rows(0)

    def __len__(self) -> int:
        return self._size

    @cached_property
    def _size(self) -> int:
        return int(self.partition.sizes @ self.chosen)

    @property
    def chosen(self) -> Flags:
        """Whether each block is in the set."""
        return np.frombuffer(self.marks, dtype=np.bool_)

    @property
    def blocks(self) -> list[int]:
        return list(np.flatnonzero(self.chosen).tolist())

    @property
    def is_everything(self) -> bool:
        return len(self) == int(self.partition.sizes.sum())

    @property
    def mask(self) -> Flags:
        assert not self.partition.is_streamed, "a stream's rows are not in memory"
        return self.chosen[self.partition.block_of_row]

    @property
    def index(self) -> Ints:
        return np.flatnonzero(self.mask)

    @property
    def at_hand(self) -> Ints:
        """The rows that are in memory: all, or of a stream a uniform sample."""
        return np.flatnonzero(np.append(self.chosen, False)[self.partition.block_of_row])
