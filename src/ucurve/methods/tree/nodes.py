"""A tree as flat arrays, and what it says as rules."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import Feature
from ucurve.data.encoding.flat import Flat
from ucurve.methods.tree import prune
from ucurve.methods.tree.grow import LEAF, LEFT_SIDE, RIGHT_SIDE
from ucurve.models.base import Contributions, FittedModel
from ucurve.numerics.arrays import TIE, Floats, Ints, frozen


@dataclass(frozen=True, eq=False)
class Nodes(FittedModel):
    """A tree's nodes, depth first, so that a node's left child is the next one.

    A number goes left if it is below ``cut``, which is ``threshold`` less a rounding margin. A
    category's levels go by ``sides[sides_from:]``. From α = ``link`` on, the node is a leaf. Its
    ``value`` is a mean, or a probability for each class.
    """

    kind = "tree"
    is_quick = True

    column: Ints
    right: Ints
    threshold: Floats
    cut: Floats
    sides_from: Ints
    value: Floats
    rows: Ints
    risk: Floats
    link: Floats
    sides: NDArray[np.int8]

    def without_offset(self, X: Floats, design: Design) -> Floats:
        return self.predict_pruned(Flat(design).matrix(X), np.array([-1.0]))[:, 0]

    def predict_pruned(self, flat: Floats, alphas: Floats) -> Floats:
        """Predictions with a column for each of the falling ``alphas``."""
        return self.value.take(self._reached(flat, alphas), axis=0)

    def _reached(self, flat: Floats, alphas: Floats) -> Ints:
        """The leaf of each row, in the tree pruned at each α."""
        out = np.empty((len(flat), len(alphas)), dtype=np.int64)
        prune.descend(
            *(frozen(flat), self.column, self.right, self.cut, self.sides_from, self.sides),
            *(self.link, alphas * (1 + TIE), out),
        )
        return out

    def uses(self, design: Design) -> tuple[str, ...]:
        columns = Flat(design).columns
        return tuple(dict.fromkeys(columns[j].name for j in self.column[self.column != LEAF]))

    def features(self, design: Design) -> set[int]:
        columns = Flat(design).columns
        return {j for k in set(self.column[self.column != LEAF]) for j in columns[k].positions}

    def contributions(self, X: Floats, design: Design) -> Contributions:
        """Each split on a row's way down is credited with the change that it makes to the mean."""
        flat, value = Flat(design), self.value.reshape(len(self.value), -1)
        credits = Contributions(tuple(range(value.shape[1])), value[0], len(X))
        leaves = self._reached(flat.matrix(X), np.array([-1.0]))[:, 0]
        parents = np.flatnonzero(self.column != LEAF)
        parent = np.zeros(len(value), dtype=np.int64)
        parent[parents + 1] = parent[self.right[parents]] = parents
        for k in np.unique(self.column[parents]):
            steps = (value - value[parent]) * (self.column[parent] == k)[:, None]
            total, node = np.zeros_like(value), np.arange(len(value))
            while node.any():
                total, node = total + steps[node], parent[node]
            credits.of(flat.columns[k].positions)[:] += total[leaves].T
        return credits

    def leaves(self, alphas: Floats) -> Floats:
        """The number of leaves at each α."""
        links = np.sort(self.link)
        cut = np.searchsorted(links, alphas * (1 + TIE), side="right")
        return np.asarray(1 + len(links) - cut, dtype=np.float64)

    def pruned(self, alpha: float) -> "Nodes":
        """The smallest subtree that minimises RSS + α·n·leaves."""
        splits = self.link > alpha * (1 + TIE)
        parents = np.flatnonzero(splits)
        kept = np.sort(np.concatenate([[0], parents + 1, self.right[parents]]))
        arrays = {f.name: getattr(self, f.name)[kept] for f in fields(self) if f.name != "sides"}
        tree, splits = replace(self, **arrays), splits[kept]
        return replace(
            tree,
            column=np.where(splits, tree.column, LEAF),
            right=np.where(splits, np.searchsorted(kept, tree.right), 0),
            sides_from=np.where(splits, tree.sides_from, -1),
            link=np.where(splits, tree.link, 0),
        )

    def check(self, design: Design) -> None:
        n, levels = len(self.column), Flat(design).levels
        vectors = (f.name for f in fields(self) if f.name not in ("sides", "value"))
        shapes = {getattr(self, name).shape for name in vectors}
        value = (n, *design.response.shape)
        if not n or shapes != {(n,)} or self.value.shape != value or self.sides.ndim != 1:
            raise ValueError("the tree's arrays differ in length")
        numbers = self.value, self.cut, self.link, self.risk
        if not all(np.isfinite(part).all() for part in numbers):
            raise ValueError("a node is not finite")
        if not ((self.column >= LEAF) & (self.column < len(levels))).all():
            raise ValueError("a split names no feature")
        parents = np.flatnonzero(self.column != LEAF)
        children = np.sort(np.append(parents + 1, self.right[parents]))
        if not np.array_equal(children, np.arange(1, n)) or (self.right[parents] <= parents).any():
            raise ValueError("the nodes do not form a tree")
        width, start = levels[self.column[parents]], self.sides_from[parents]
        is_inside = (start >= 0) & (start <= len(self.sides) - width)
        if not np.where(width > 0, is_inside, start < 0).all():
            raise ValueError("a split's levels do not match its feature")

    def tables(self, design: Design) -> dict[str, pl.DataFrame]:
        return {"nodes": self._table(design), "importance": self._importance(design)}

    def _table(self, design: Design) -> pl.DataFrame:
        """A row a node, with the condition that leads to it and the split that it makes."""
        n, columns = len(self.column), Flat(design).columns
        depth, rule = [0] * n, ["all rows"] * n
        parent: list[int | None] = [None] * n
        variable: list[str | None] = [None] * n
        threshold: list[float | None] = [None] * n
        for node in np.flatnonzero(self.column != LEAF).tolist():
            column = columns[self.column[node]]
            name = variable[node] = column.name
            if column.levels:
                sides = self.sides[self.sides_from[node] :][: len(column.levels)]
                rules = [
                    _membership(name, [column.levels[k] for k in np.flatnonzero(sides == side)])
                    for side in (LEFT_SIDE, RIGHT_SIDE)
                ]
            elif column.is_indicator:
                rules = [f"{name} is known", f"{name} is missing"]
            else:
                at = threshold[node] = float(self.threshold[node])
                feature = column.feature
                shown = _moment(at, feature) if feature and feature.is_date else f"{at:.15g}"
                rules = [f"{name} < {shown}", f"{name} >= {shown}"]
                if feature and feature.gaps:
                    rules[int(feature.mean >= self.cut[node])] += " or missing"
            for child, text in zip((node + 1, self.right[node]), rules, strict=True):
                parent[child], depth[child], rule[child] = node, depth[node] + 1, text
        return pl.DataFrame(
            {
                "node": np.arange(n),
                "parent": pl.Series(parent, dtype=pl.Int64),
                "depth": depth,
                "rule": rule,
                "rows": self.rows,
                **design.response.shown.leaf_columns(self.value, self.risk),
                "leaf": self.column == LEAF,
                "variable": pl.Series(variable, dtype=pl.String),
                "threshold": pl.Series(threshold, dtype=pl.Float64),
                "alpha": np.where(self.column == LEAF, np.nan, self.link),
            }
        ).fill_nan(None)

    def _importance(self, design: Design) -> pl.DataFrame:
        """The RSS, or loss, that each feature's splits remove, and its share of the total."""
        parents = np.flatnonzero(self.column != LEAF)
        gains = self.risk[parents] - self.risk[parents + 1] - self.risk[self.right[parents]]
        names = [column.name for column in Flat(design).columns]
        positions = {name: position for position, name in enumerate(dict.fromkeys(names))}
        sources = np.array([positions[name] for name in names])
        totals = np.bincount(sources[self.column[parents]], gains, len(positions))
        gain, share = totals.astype(np.float64), totals / (totals.sum() or 1)
        table = {"variable": list(positions), "gain": gain, "share": share}
        return pl.DataFrame(table).sort("gain", descending=True, maintain_order=True)


def _membership(name: str, levels: list[str]) -> str:
    return f"{name} is {levels[0]}" if len(levels) == 1 else f"{name} in {{{', '.join(levels)}}}"


def _moment(days: float, feature: Feature) -> str:
    """A threshold as a time. One at noon parts two whole days just as the next midnight does."""
    if not (feature.low % 1 or feature.high % 1 or 2 * days % 1 or feature.time_zone):
        return str(np.datetime64(math.ceil(days), "D"))
    moment = pl.Series([round(days * 86_400e6)]).cast(pl.Datetime("us", feature.time_zone))
    return str(moment.dt.to_string("%Y-%m-%d %H:%M:%S%.f")[0])
