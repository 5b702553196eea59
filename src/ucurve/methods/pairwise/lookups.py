"""A fit's terms as its model keeps them: without the cells and terms that gain next to nothing."""

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from ucurve.methods.pairwise.backfit import Backfit
from ucurve.methods.pairwise.bins import Binned, sum_by
from ucurve.methods.pairwise.terms import Interaction
from ucurve.numerics.arrays import TIE, Floats, Ints, frozen
from ucurve.numerics.ward import cut_gains

# The shares of the deviance of so many rows that a term, a curve's bin and a cell must each gain.
_ROWS, _TERM_PRICE, _BIN_PRICE, _CELL_PRICE = 20_000, 1e-4, 3e-7, 2e-7
# The cells' price rises until the interactions have no more than this.
_MOST_CELLS = 30_000
# This share of the weight is spread as if the covariates were independent, for new rows' sake.
_SPREAD = 0.1


class Lookup(NamedTuple):
    """A table of ``values`` by linear predictor, and by the ``groups`` of each axis's bins."""

    axes: tuple[int, ...]
    groups: tuple[Ints, ...]
    values: Floats
    df: float


def pure_lookups(fit: Backfit, curves: Floats) -> list[Lookup]:
    """The fit's interactions in few cells. Their main effects are added to its ``curves``."""
    unit, tables = fit.deviance(_ROWS), []
    for term in fit.interactions:
        table = _Mergers(term, fit)
        if table.is_fixed or table.squares > _TERM_PRICE * unit:
            tables.append(table)
    price, outputs = _CELL_PRICE * unit, len(curves)
    free = [table for table in tables if not table.is_fixed]
    if sum(table.values.size for table in free) > _MOST_CELLS:
        while outputs * sum(table.cells(price) for table in free) > _MOST_CELLS:
            price *= 1.3
    merged = (table.merged(price) for table in tables)
    lookups = [_purified(*pair, fit.binned, curves) for pair in merged]
    # A table that is left with one bin for values on all axes but one was only a main effect.
    least = TIE * np.sqrt(unit / fit.w.sum())
    kept = zip(lookups, tables, strict=True)
    return [
        lookup if table.term.is_named else _coarsest_last(lookup)
        for lookup, table in kept
        if np.abs(lookup.values).max() > least
    ]


def _coarsest_last(lookup: Lookup) -> Lookup:
    """A triple reads as a surface for each bin of its last axis, so that one has the fewest."""
    shape = lookup.values.shape[1:]
    if len(shape) < 3:
        return lookup
    last = 2 - int(np.argmin(shape[::-1]))
    order = [*(k for k in range(3) if k != last), last]
    axes, groups = tuple(lookup.axes[k] for k in order), tuple(lookup.groups[k] for k in order)
    return Lookup(axes, groups, np.moveaxis(lookup.values, last + 1, -1), lookup.df)


def pruned_curves(fit: Backfit, curves: Floats) -> Floats:
    """Centred curves, with those that gain next to nothing set to zero."""
    squares = fit.binned.by_axis((_curve_weights(fit) * curves**2).sum(axis=0))
    squares[list(fit.signs)] = np.inf
    return np.where(fit.binned.by_bin(squares) > _TERM_PRICE * fit.deviance(_ROWS), curves, 0)


def merged_curves(fit: Backfit, curves: Floats) -> Floats:
    """Curves that have one value wherever a number's neighbouring bins were nearly alike."""
    binned, W = fit.binned, _curve_weights(fit)
    is_free = binned.by_axis(np.abs(curves).sum(axis=0)) > 0
    numbers = [j for j in np.flatnonzero(is_free) if binned.axes[j].varies and j not in fit.signs]
    starts = binned.bins.starts
    runs = np.column_stack([starts[:-1], starts[1:] - 1])[numbers]
    is_cut = cut_gains(curves.T.copy(), W.T.copy(), runs) > _BIN_PRICE * fit.deviance(_ROWS)
    first = np.flatnonzero(np.append(True, is_cut[:-1]))
    sizes = np.diff(first, append=len(is_cut))
    means = np.add.reduceat(W * curves, first, axis=1) / np.add.reduceat(W, first, axis=1)
    return np.where(sizes > 1, means, curves[:, first]).repeat(sizes, axis=1)


def _curve_weights(fit: Backfit) -> Floats:
    return np.maximum([part.weight for part in fit.curves.fits], 1e-100 * fit.dispersion)


class _Mergers:
    """The ways to merge a term's neighbouring bins. Levels go in the order of their effects' sizes.

    A term that is named, or must stay monotone, ``is_fixed``.
    """

    def __init__(self, term: Interaction, fit: Backfit) -> None:
        self.term, self.values, self.shares = term, term.values(), np.zeros(term.shape)
        self.is_fixed = term.is_named or bool(fit.signs.keys() & term.axes)
        sum_by(term.cells(), frozen(fit.row_weights), self.shares.reshape(-1))
        self.shares /= self.shares.sum()
        spread = reduce(np.multiply.outer, _margins(self.shares)).ravel() * _SPREAD + 1e-100
        W = np.array([part.weight + spread * part.weight.sum() for part in term.fits])
        self.W = W.reshape(self.values.shape)
        self.squares = float(np.vdot(self.W, self.values**2))
        self._is_category = [fit.binned.axes[j].cuts is None for j in term.axes]

    @cached_property
    def _sides(self) -> list[tuple[Ints, Floats]]:
        """For each axis, the order of all its bins but the last, and the gain of each cut."""
        sides = []
        for k, size in enumerate(self.term.shape):
            values, W = (x.swapaxes(0, k + 1).reshape(size, -1) for x in (self.values, self.W))
            order = np.arange(size - 1)
            if self._is_category[k]:
                order = np.argsort((W * values**2).sum(axis=1)[:-1] / W.sum(axis=1)[:-1])
            gains = cut_gains(values[order], W[order], np.array([[0, size - 1]]))
            sides.append((order, gains[:-1]))
        return sides

    @cached_property
    def _tradeoff(self) -> tuple[Floats, Floats]:
        """The loss and the cells, for each number of merges along each axis. Losses nearly add."""
        losses = (np.concatenate(([0], np.sort(gains).cumsum())) for _, gains in self._sides)
        bins = (np.arange(size - 1, 0, -1.0) for size in self.term.shape)
        return reduce(np.add.outer, losses), reduce(np.multiply.outer, bins)

    def _merges(self, price: float) -> tuple[np.intp, ...]:
        losses, cells = self._tradeoff
        return np.unravel_index((losses + price * len(self.W) * cells).argmin(), cells.shape)

    def cells(self, price: float) -> float:
        return float(self._tradeoff[1][self._merges(price)])

    def merged(self, price: float) -> tuple[Lookup, Floats]:
        """The best table at this price for a cell, and its cells' shares of the rows."""
        term = self.term
        if self.is_fixed:
            return Lookup(term.axes, term.groups, self.values, term.df()), self.shares
        cells, groups, shape = np.zeros((), dtype=np.int64), [], []
        for (order, gains), merges, fine in zip(
            self._sides, self._merges(price), term.groups, strict=True
        ):
            is_cut = gains > (np.sort(gains)[merges - 1] if merges else -1)
            coarse = np.zeros(len(order) + 1, dtype=np.int64)
            coarse[order[1:]], coarse[-1] = is_cut.cumsum(), np.count_nonzero(is_cut) + 1
            cells = np.add.outer(cells * (coarse[-1] + 1), coarse)
            groups.append(coarse[fine])
            shape.append(coarse[-1] + 1)

        def summed(table: Floats) -> Floats:
            return np.bincount(cells.ravel(), table.ravel()).reshape(shape)

        values = [summed(W * v) / summed(W) for W, v in zip(self.W, self.values, strict=True)]
        return Lookup(term.axes, tuple(groups), np.array(values), term.df()), summed(self.shares)


def _margins(shares: Floats) -> Iterator[Floats]:
    axes = range(shares.ndim)
    return (shares.sum(axis=tuple(j for j in axes if j != k)) for k in axes)


def _purified(lookup: Lookup, shares: Floats, binned: Binned, curves: Floats) -> Lookup:
    """Move a table's mean over the rows, at each bin of each axis, into that axis's curve."""
    for k, (j, margin) in enumerate(zip(lookup.axes, _margins(shares), strict=True)):
        view = lookup.values.transpose(*(a for a in range(shares.ndim + 1) if a != k + 1), k + 1)
        if not margin[-1]:  # A gap or a level that the rows lacked gets the average.
            view[..., -1] = view @ margin
        others = shares.sum(axis=k).ravel()
        means = others @ view.reshape(len(view), len(others), -1)
        view -= means.reshape(len(view), *[1] * (shares.ndim - 1), -1)
        curves[:, binned.bins.span(j)] += means[:, lookup.groups[k]]
    return lookup
