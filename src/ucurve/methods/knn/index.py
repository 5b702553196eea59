"""Distances between rows, and a set of points arranged for searching."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ucurve.data.encoding.flat import FlatColumn
from ucurve.methods.knn import scan
from ucurve.numerics.arrays import TIE, Codes, Flags, Floats, Ints, Singles, chunks, frozen
from ucurve.numerics.columns import central_row, varies
from ucurve.numerics.threads import parallel_map

_BLOCK = 192  # A multiple of 64.

# Neighbours that are held at once while predicting.
_MOST_NEIGHBOURS = 4_000_000

# So few distances are sorted in far less time than the search takes to compile.
_FEW_PAIRS = 500_000


@dataclass(frozen=True, eq=False)
class Metric:
    """The squared distance Σⱼ min(((a − b)·scaleⱼ)², capⱼ). Only a category has a finite cap."""

    scales: Floats
    caps: Floats

    @classmethod
    def learn(cls, flat: Floats, w: Floats, columns: Sequence[FlatColumn], scale: bool) -> "Metric":
        """The metric of these rows. Standardised, each column adds 2 to the mean squared distance.

        Two rows differ in a category with chance 1 − Σ share², so a mismatch costs 2 over that.
        For two levels that is the standardised dummy. Unscaled, a mismatch costs 1.
        """
        origin = central_row(flat)
        centred = flat - origin
        mean = w @ centred / w.sum()
        centred -= mean
        sd = np.sqrt(w @ np.square(centred, out=centred) / w.sum())
        live = varies(sd, origin + mean)
        categorical = np.array([bool(column.levels) for column in columns])
        if scale:
            shares = [column.feature.shares if column.feature else () for column in columns]
            chance = np.array([1 - np.square(levels).sum() for levels in shares])
            spread = np.where(categorical, np.sqrt(np.maximum(chance, 0) / 2), sd)
            live &= spread > 0
        else:  # One factor for all changes no neighbour, and keeps float32 in range.
            spread = np.full(len(sd), 2.0 ** np.ceil(np.log2(sd.max(initial=1e-300))))
        scales = np.divide(1, spread, out=np.zeros_like(sd), where=live)
        return cls(scales, np.where(categorical, scales**2, np.inf))

    def squares(self, a: Floats, b: Floats) -> Floats:
        """The squared distances between points, whose last axis is their columns."""
        total = np.zeros(np.broadcast_shapes(a.shape, b.shape)[:-1])
        with np.errstate(over="ignore", invalid="ignore"):
            for j, (scale, cap) in enumerate(zip(self.scales, self.caps, strict=True)):
                total += np.fmin(((a[..., j] - b[..., j]) * scale) ** 2, cap)
        return np.minimum(total, 1e300, out=total)


@dataclass(frozen=True)
class Votes:
    """Each point's ``tallies``: its training rows' number and Σw, then Σwy or each class's Σw.

    Classes are joined by ``smoothing`` rows, and numbers by a prior's weight and Σwy.
    """

    tallies: Floats
    smoothing: float
    prior_weight: float = 0.0
    prior_total: float = 0.0

    def blank(self, rows: int, ks: Ints) -> Floats:
        classes = self.tallies.shape[1] - 2
        return np.empty((rows, len(ks), classes) if classes > 1 else (rows, len(ks)))


def is_short(predicted: Floats) -> Flags:
    """Whether each row's list of neighbours ran out before the largest k."""
    return np.isnan(predicted[:, 0] if predicted.ndim == 2 else predicted[:, 0, 0])


@dataclass(frozen=True)
class Neighbours:
    """Lists of nearest points, with a mark on each that closes a run of tied distances."""

    nearest: Codes
    closes: Flags

    def average(self, lists: Ints, votes: Votes, left_out: Floats, ks: Ints) -> Floats:
        """The mean of each list's k nearest training rows and all that tie; NaN if it is short."""
        out = votes.blank(len(lists), ks)
        given = self.nearest, self.closes, lists, votes.tallies
        if out.ndim == 2:
            prior = np.array([0, votes.prior_weight, votes.prior_total])
            scan.average(*given, left_out - prior, ks, out)
        else:
            scan.vote(*given, left_out, ks, votes.smoothing, out)
        return out


class Index:
    """Distinct points, in blocks of near ones. They come ordered by :func:`distinct_points`."""

    def __init__(self, points: Floats, metric: Metric) -> None:
        self.points = frozen(points)
        self.metric = Metric(frozen(metric.scales), frozen(metric.caps))
        self._origin = central_row(points)
        n_blocks = -(-len(points) // _BLOCK)
        padded = np.minimum(np.arange(n_blocks * _BLOCK), len(points) - 1)
        rough = self._rough(points)[padded].reshape(n_blocks, _BLOCK, -1)
        self._blocks = rough.transpose(0, 2, 1).copy()
        self._low, self._high = self._blocks.min(axis=2).T.copy(), self._blocks.max(axis=2).T.copy()

    def search(self, queries: Floats, length: int) -> Neighbours:
        """The ``length`` nearest points to each query."""
        if len(queries) * len(self.points) <= _FEW_PAIRS and len(self.points) ** 2 <= _FEW_PAIRS:
            return self._sort_all(queries, length)
        shape = len(queries), min(length, len(self.points))
        neighbours = Neighbours(np.empty(shape, dtype=np.uint32), np.empty(shape, dtype=np.bool_))

        def search_from(start: int) -> None:
            part = slice(start, start + 512)
            scan.search(
                *(self.points, self.metric.scales, self.metric.caps),
                *(self._blocks, self._low, self._high),
                *(frozen(queries[part]), self._rough(queries[part])),
                *(neighbours.nearest[part], neighbours.closes[part]),
            )

        list(parallel_map(search_from, range(0, len(queries), 512)))
        return neighbours

    def average(self, queries: Floats, votes: Votes, left_out: Floats, ks: Ints) -> Floats:
        """k-NN predictions for each of the falling ``ks``, searching wider while ties run on."""
        out = votes.blank(len(queries), ks)
        pending, length = np.arange(len(queries)), int(ks[0]) + 8
        while len(pending):
            for part in chunks(pending, max(1, _MOST_NEIGHBOURS // length)):
                neighbours = self.search(queries[part], length)
                out[part] = neighbours.average(np.arange(len(part)), votes, left_out[part], ks)
            if length >= len(self.points):
                break
            pending, length = pending[is_short(out)[pending]], 4 * length
        return out

    def _sort_all(self, queries: Floats, length: int) -> Neighbours:
        squares = self.metric.squares(queries[:, None], self.points)
        order = squares.argsort(axis=1, kind="stable")[:, :length]
        squares = np.take_along_axis(squares, order, axis=1)
        closes = np.full(order.shape, length >= len(self.points))  # Else more may tie beyond.
        closes[:, :-1] = squares[:, 1:] > squares[:, :-1] * (1 + TIE)
        return Neighbours(order.astype(np.uint32), closes)

    def _rough(self, points: Floats) -> Singles:
        scaled = (points - self._origin) * self.metric.scales
        return np.clip(scaled, -1e15, 1e15).astype(np.float32)


def distinct_points(flat: Floats, metric: Metric) -> tuple[Floats, Ints]:
    """The distinct rows, ordered as the leaves of a k-d tree, and which of them each row is."""
    flat = flat + 0.0  # −0 becomes 0, so equal rows have equal bytes.
    as_bytes = flat.view(np.dtype((np.void, flat.itemsize * flat.shape[1]))).ravel()
    _, first, point_of_row = np.unique(as_bytes, return_index=True, return_inverse=True)
    order = np.arange(len(first))
    pending = [order]
    while pending:
        part = pending.pop()
        if len(part) > _BLOCK:
            few = flat[first[part[:: max(1, len(part) // _BLOCK)]]]
            spread = np.minimum((few.std(axis=0) * metric.scales) ** 2, metric.caps)
            half = -(-len(part) // (2 * _BLOCK)) * _BLOCK
            part[:] = part[np.argpartition(flat[first[part], spread.argmax()], half)]
            pending += [part[:half], part[half:]]
    return flat[first[order]], np.argsort(order)[point_of_row]
