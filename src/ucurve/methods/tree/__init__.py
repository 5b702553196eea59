"""The tree: one growth, and every pruning of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ucurve.data.encoding.flat import Flat
from ucurve.data.rows import Rows
from ucurve.engines.path import Path
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, check_between, check_choice, check_whole
from ucurve.methods.base import Knob, PreparedMethod, Tunable, thin
from ucurve.methods.tree import grow, prune
from ucurve.methods.tree.nodes import Nodes
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import EPSILON, TIE, Floats, Ints
from ucurve.numerics.losses import MISCLASSIFICATION
from ucurve.numerics.threads import parallel_map
from ucurve.responses.base import averaged


@dataclass(frozen=True, kw_only=True)
class Tree(Tunable):
    """A tree, pruned to minimise RSS + α·n·leaves.

    For counts, amounts and shares, the deviance takes the place of the RSS, and for a quantile
    the pinball loss.

    Args:
        grid: The values of α to try.
        min_split: The fewest rows that may be split; by default, twice ``min_leaf``.
        min_leaf: The fewest rows in a leaf; by default 5, or a third of a given ``min_split``.
        max_depth: The most splits on the way to a leaf.
        min_gain: The share of the root's RSS that a split must remove.
        criterion: For classes, what splits lower: "gini" or "entropy".
        prune: For classes, "loss" prunes by the loss that is scored, and "error" by the count of
            errors, as rpart does.
        smoothing: For classes, how many more rows join each leaf, shared evenly, so that no
            probability is 0. For counts, about how many more events join it.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Tree(max_depth=1))
        >>> model.nodes["variable"][0]
        's5'
    """

    kind = "tree"
    allowance = np.inf
    selects = True
    streamed = "none"
    knob = Knob("α", large_is_simple=True)
    df_unit = ("leaf", "leaves")

    min_split: int | None = None
    min_leaf: int | None = None
    max_depth: int | None = None
    min_gain: float = 0.0
    criterion: str = "gini"
    prune: str = "loss"
    smoothing: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, least in (("min_split", 2), ("min_leaf", 1), ("max_depth", 0)):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_whole(name, value, least))
        object.__setattr__(self, "min_gain", check_between("min_gain", self.min_gain, 0, 1))
        object.__setattr__(self, "smoothing", check_between("smoothing", self.smoothing, 0, 1e6))
        check_choice("criterion", self.criterion, ("gini", "entropy"))
        check_choice("way to prune", self.prune, ("loss", "error"))

    def prepare(self, space: Workspace) -> PreparedMethod:
        return PreparedTree(space, self)


class PreparedTree(PreparedMethod):
    """A tree's columns, each sorted once. Every training set takes its rows from that order."""

    def __init__(self, space: Workspace, settings: Tree) -> None:
        super().__init__(space)
        n, least = len(self.sample), round((settings.min_split or 15) / 3)
        self.quantile: float | None = getattr(self.sample.response, "quantile", None)
        if self.quantile is not None and settings.min_split is None:
            least = max(least, round(1 / min(self.quantile, 1 - self.quantile)))
        self.min_leaf = min(n, settings.min_leaf or least)
        self.min_split = min(n + 1, settings.min_split or 2 * self.min_leaf)
        self.max_depth = n if settings.max_depth is None else min(n, settings.max_depth)
        self.settings = settings
        self.y, self.w = self.sample.rates
        self.variance = None
        if self.quantile is None:
            response = averaged(self.sample.response)
            self.for_prior, self.variance = (
                response.tallies(self.y, self.w),
                response.split_variance,
            )
        self.is_weighted = bool((self.w != 1).any())
        layout = Flat(self.sample.design)
        self.flat, self.levels = layout.matrix(self.sample.X), layout.levels
        self.order, self.ranks = np.empty((2, len(self.levels), n), dtype=np.uint32)
        list(parallel_map(self._sort, range(len(self.levels))))
        if self.quantile is not None:
            self.order = np.vstack([self.order, np.argsort(self.y).astype(np.uint32)])

    def default_grid(self) -> Floats:
        """A value that leaves the root alone, then one between each two pruning breakpoints."""
        tree = self._whole
        breaks = np.unique(tree.link)[::-1]
        breaks = breaks[np.append(breaks[1:] < breaks[:-1] * (1 - TIE), True)]
        # No split can gain twice the variance, on any half of the rows or more.
        top = 2 * max(tree.risk[0] / tree.rows[0], breaks[0])
        return thin(np.append(top, np.sqrt(breaks[:-1]) * np.sqrt(breaks[1:])))

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        return TreePath(self, rows, knobs, self._whole if rows.is_everything else self._grow(rows))

    def is_limit(self, path: Path, position: int) -> bool:
        leaves = 1 if position == 0 else self._whole.leaves(np.zeros(1))[0]
        return bool(path.df[position] == leaves)

    @cached_property
    def _whole(self) -> Nodes:
        return self._grow(self.space.everything)

    def _sort(self, j: int) -> None:
        x = self.flat[:, j].copy()
        self.order[j] = order = np.argsort(x)
        x = x[order]
        self.ranks[j, order] = x if self.levels[j] else np.cumsum(np.append(False, x[1:] > x[:-1]))

    def _grow(self, rows: Rows) -> Nodes:
        n, response, mask = len(rows), self.sample.response, rows.mask
        lists = np.empty((len(self.order), n + 1), dtype=np.uint32)
        grow.restrict(self.order, mask, lists)
        leaves = n // self.min_leaf + 1
        shape, figures = np.zeros((2 * leaves, 6), dtype=np.int64), np.zeros((2 * leaves, 4))
        sides = np.empty(leaves * self.levels.max(), dtype=np.int8)
        counts = None if response.is_ordered else np.zeros((2 * leaves, *response.shape))
        rules = self.min_split, self.min_leaf, self.max_depth, self.settings.min_gain
        data = self.ranks, self.levels, self.y, self.w, self.is_weighted
        entropy = self.settings.criterion == "entropy"
        out = shape, figures, sides if len(sides) else None, counts
        size, used = grow.grow(lists, *data, *rules, *out, entropy, self.variance, self.quantile)
        column, right, sizes, below, above, sides_from = shape[:size].T.copy()
        value, risk, gain, weight = figures[:size].T.copy()
        if self.variance is not None:
            more, total = averaged(response).prior(mask @ self.for_prior, self.settings.smoothing)
            value = (weight * value + total) / (weight + more)
        if counts is not None:
            value, risk = self._classify(counts[:size], sizes)
        if counts is not None or self.quantile is not None:
            gain = np.where(column == grow.LEAF, 0, risk - np.roll(risk, -1) - risk[right])
            gain[np.abs(gain) < 1e-12 * np.abs(risk).max()] = 0
        link = np.empty(size)
        prune.weakest_links(column, right, gain / self.sample.w[mask].sum(), link)
        threshold, cut = _midpoints(self.flat[below, column], self.flat[above, column])
        sides_from[(column == grow.LEAF) | (self.levels[column] == 0)] = -1
        sides = sides[:used].copy()
        return Nodes(column, right, threshold, cut, sides_from, value, sizes, risk, link, sides)

    def _classify(self, counts: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """Each node's probabilities, and the loss that its own rows would have at their shares."""
        loss = MISCLASSIFICATION if self.settings.prune == "error" else self.space.loss
        if loss is None:
            raise InputError("The tree was pruned by your own loss, which a file does not hold.")
        shares, smoothing = counts / counts.sum(axis=1, keepdims=True), self.settings.smoothing
        node, truth = np.nonzero(counts)
        losses = loss.of(truth.astype(np.float64), shares[node, None])[:, 0]
        risk = np.bincount(node, counts[node, truth] * losses).astype(np.float64)
        if not np.isfinite(risk).all():
            raise InputError("The loss is not finite, so it can't prune a tree.")
        votes = shares * rows[:, None] + smoothing / counts.shape[1]
        return votes / (rows[:, None] + smoothing), risk


def _midpoints(below: Floats, above: Floats) -> tuple[Floats, Floats]:
    """Thresholds with below < threshold ≤ above, and cuts a little lower.

    A value on the threshold goes right, and must still do so once a change of units has rounded it.
    """
    middle = (below + above) / 2
    threshold = np.where(middle > below, middle, above)
    cut = threshold - np.maximum(TIE * (above - below), 2 * EPSILON * np.abs(threshold))
    return threshold, np.where(cut > below, cut, threshold)


class TreePath(Path):
    def __init__(self, prepared: PreparedTree, rows: Rows, knobs: Floats, tree: Nodes) -> None:
        super().__init__(prepared.sample, rows, knobs, df=tree.leaves(knobs))
        self.flat = prepared.flat
        self.tree = tree

    def without_offset(self, index: Ints) -> Floats:
        return self.tree.predict_pruned(self.flat[index], self.knobs)

    def without_offset_at(self, index: Ints, position: int) -> Floats:
        return self.tree.predict_pruned(self.flat[index], self.knobs[position : position + 1])[:, 0]

    def model(self, position: int) -> FittedModel:
        return self.tree.pruned(float(self.knobs[position]))
