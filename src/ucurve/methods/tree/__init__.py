"""The regression tree: one growth, and every pruning of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ucurve.data.flat import Flat
from ucurve.data.rows import Rows
from ucurve.errors import check_between, check_whole
from ucurve.methods.base import Family, Knob, Path, Predictor, Tunable, Workspace, thin
from ucurve.methods.tree import grow, prune
from ucurve.methods.tree.nodes import Nodes
from ucurve.numerics.arrays import EPSILON, TIE, Floats, Ints
from ucurve.numerics.threads import parallel_map


@dataclass(frozen=True, kw_only=True)
class Tree(Tunable):
    """A regression tree, pruned to minimise RSS + α·n·leaves. ``grid`` holds values of α.

    A node is split if it has ``min_split`` rows, lies above ``max_depth``, leaves ``min_leaf`` rows
    on each side and removes the share ``min_gain`` of the root's RSS. ``min_leaf`` defaults to 5,
    or to a third of a given ``min_split``, and ``min_split`` to twice ``min_leaf``.
    """

    kind = "tree"
    knob = Knob("α", large_is_simple=True)
    df_unit = ("leaf", "leaves")

    min_split: int | None = None
    min_leaf: int | None = None
    max_depth: int | None = None
    min_gain: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, least in (("min_split", 2), ("min_leaf", 1), ("max_depth", 0)):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_whole(name, value, least))
        object.__setattr__(self, "min_gain", check_between("min_gain", self.min_gain, 0, 1))

    def prepare(self, space: Workspace) -> Family:
        return TreeFamily(space, self)


class TreeFamily(Family):
    """Each column is sorted once, and every training set takes its rows from that order."""

    def __init__(self, space: Workspace, settings: Tree) -> None:
        super().__init__(space)
        n = len(self.sample)
        self.min_leaf = min(n, settings.min_leaf or round((settings.min_split or 15) / 3))
        self.min_split = min(n + 1, settings.min_split or 2 * self.min_leaf)
        self.max_depth = n if settings.max_depth is None else min(n, settings.max_depth)
        self.min_gain = settings.min_gain
        layout = Flat(self.sample.design)
        self.flat, self.levels = layout.matrix(self.sample.X), layout.levels
        self.order, self.ranks = np.empty((2, len(self.levels), n), dtype=np.uint32)
        list(parallel_map(self._sort, range(len(self.levels))))

    def default_grid(self) -> Floats:
        """A value that leaves the root alone, then one between each two pruning breakpoints."""
        tree = self._whole
        breaks = np.unique(tree.link)[::-1]
        breaks = breaks[np.append(breaks[1:] < breaks[:-1] * (1 - TIE), True)]
        # No split can gain twice the variance, on any half of the rows or more.
        grid = np.append(
            2 * tree.risk[0] / tree.rows[0], np.sqrt(breaks[:-1]) * np.sqrt(breaks[1:])
        )
        return thin(grid)

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        return TreePath(self, rows, knobs, self._whole if rows.is_everything else self._grow(rows))

    def is_limit(self, path: Path, place: int) -> bool:
        return bool(path.df[place] == (1 if place == 0 else self._whole.leaves(np.zeros(1))[0]))

    @cached_property
    def _whole(self) -> Nodes:
        return self._grow(self.space.everything)

    def _sort(self, j: int) -> None:
        x = self.flat[:, j].copy()
        self.order[j] = order = np.argsort(x)
        x = x[order]
        self.ranks[j, order] = x if self.levels[j] else np.cumsum(np.append(False, x[1:] > x[:-1]))

    def _grow(self, rows: Rows) -> Nodes:
        n, sample, mask = len(rows), self.sample, rows.mask
        lists = np.empty((len(self.levels), n + 1), dtype=np.uint32)
        grow.restrict(self.order, mask, lists)
        leaves = n // self.min_leaf + 1
        shape, figures = np.zeros((2 * leaves, 6), dtype=np.int64), np.zeros((2 * leaves, 3))
        sides = np.empty(leaves * self.levels.max(), dtype=np.int8)
        size, used = grow.grow(
            *(lists, self.ranks, self.levels, sample.y, sample.w, sample.is_weighted),
            *(self.min_split, self.min_leaf, self.max_depth, self.min_gain),
            *(shape, figures, sides),
        )
        column, right, sizes, below, above, sides_from = shape[:size].T.copy()
        value, risk, gain = figures[:size].T.copy()
        link = np.empty(size)
        prune.weakest_links(column, right, gain / sample.w[mask].sum(), link)
        threshold, cut = _midpoints(self.flat[below, column], self.flat[above, column])
        sides_from[(column == grow.LEAF) | (self.levels[column] == 0)] = -1
        return Nodes(
            column, right, threshold, cut, sides_from, value, sizes, risk, link, sides[:used].copy()
        )


def _midpoints(below: Floats, above: Floats) -> tuple[Floats, Floats]:
    """Thresholds with below < threshold ≤ above, and cuts a little lower.

    A value on the threshold goes right, and must still do so once a change of units has rounded it.
    """
    middle = (below + above) / 2
    threshold = np.where(middle > below, middle, above)
    cut = threshold - np.maximum(TIE * (above - below), 2 * EPSILON * np.abs(threshold))
    return threshold, np.where(cut > below, cut, threshold)


class TreePath(Path):
    def __init__(self, family: TreeFamily, rows: Rows, knobs: Floats, tree: Nodes) -> None:
        super().__init__(family.sample, rows, knobs, df=tree.leaves(knobs))
        self.flat = family.flat
        self.tree = tree

    def predict(self, index: Ints) -> Floats:
        return self.tree.predict_pruned(self.flat[index], self.knobs)

    def predictor(self, place: int) -> Predictor:
        return self.tree.pruned(float(self.knobs[place]))
