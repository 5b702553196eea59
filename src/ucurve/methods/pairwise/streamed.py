"""The pairwise model of a stream. It takes one pass, and then works from temporary files.

Bins are learnt from the sketch. A fit holds a few numbers for each row, and reads the rows' bins
a column at a time.
"""

import threading
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property

import numpy as np

from ucurve.data.rows import Rows
from ucurve.engines.path import Path
from ucurve.methods.pairwise.backfit import BinnedRows
from ucurve.methods.pairwise.bins import BinCodes, Binned
from ucurve.methods.pairwise.path import PairwisePath
from ucurve.methods.pairwise.prepared import PreparedPairwise
from ucurve.methods.pairwise.stored import StoredRows
from ucurve.numerics.arrays import Floats, Ints, slices
from ucurve.numerics.losses import Loss
from ucurve.numerics.mapped import mapped, release
from ucurve.numerics.memory import check_memory
from ucurve.responses.likelihood import Likelihood

_BYTES_A_ROW = 48
# Fits that each take more than this go one at a time.
_LARGE, _ONE_AT_A_TIME = 4e8, threading.Lock()


class StreamedPairwise(PreparedPairwise):
    def fit(self, rows: Rows, knobs: Floats) -> Path:
        contrasts = self.response.contrasts
        needed = _BYTES_A_ROW * len(self.sample) * (contrasts + (contrasts > 1))
        hint = "sample=N fits it on N rows drawn at random."
        check_memory(needed, f"A pairwise model of {len(self.sample):,} rows", hint)
        with _ONE_AT_A_TIME if needed > _LARGE else nullcontext():
            return super().fit(rows, knobs)

    def path(self, rows: Rows, knobs: Floats, binned: Binned) -> PairwisePath:
        path = _StoredPath(self.sample, rows, knobs, binned, self.values)
        path.stored = self._stored
        return path

    def training(self, rows: Rows) -> BinnedRows:
        stored, n, index = self._stored, len(rows), self._at_hand(rows)
        binned = self.binned(index, self.sample.w[index])
        outputs = range(2 + (self.sample.offset is not None))
        tables = enumerate(stored.tables(binned.axes))
        pieces = (table.take(run.codes[j]) for j, table in tables for run in stored.runs(rows))
        bins = BinCodes(mapped(pieces, (len(binned.axes), n), np.uint16), binned.bins.starts)
        pieces = (run.outcomes[k] for k in outputs for run in stored.runs(rows))
        outcomes = mapped(pieces, (len(outputs), n), np.float64)

        def by_slice() -> Iterator[tuple[slice, tuple[Floats, Floats, Floats | None]]]:
            for some in slices(n):
                y, w, *offset = outcomes[:, some]
                yield some, (y, w, offset[0] if offset else None)
                release(outcomes)

        def parts() -> Iterator[tuple[slice, Likelihood]]:
            for some, columns in by_slice():
                yield some, self.response.likelihood(*columns, totals).uncontrasted()[0]

        weights = np.concatenate([bins.sums(j, outcomes[1]) for j in range(len(binned.axes))])
        shares = weights / outcomes[1].sum()
        totals = np.sum([self.response.totals(*columns) for _, columns in by_slice()], axis=0)
        likelihood = self.likelihood(rows.at_hand, self.sample.w[rows.at_hand], totals)
        return BinnedRows(replace(binned, bins=bins, shares=shares), outcomes[1], likelihood, parts)

    @cached_property
    def _stored(self) -> StoredRows:
        def store() -> StoredRows:
            assert self.sample.stream is not None
            sets = dict.fromkeys([self.space.everything, *self.space.training_sets])
            indices = map(self._at_hand, sets)
            axes = [self.binned(index, self.sample.w[index]).axes for index in indices]
            return StoredRows(self.sample.stream, axes)

        return self.space.shared.get((StoredRows, *self.signs), store)

    def _at_hand(self, rows: Rows) -> Ints:
        """The sketch's part of these rows, and the columns' extremes, which are in no fold."""
        return np.union1d(rows.at_hand, np.flatnonzero(rows.partition.block_of_row < 0))


class _StoredPath(PairwisePath):
    stored: StoredRows

    def mean_loss(self, rows: Rows, loss: Loss) -> Floats:
        tables, total, weight = self.stored.tables(self.binned.axes), np.zeros(len(self.knobs)), 0.0
        for run in self.stored.runs(rows):
            for start in range(0, run.codes.shape[1], self.chunk):
                some = slice(start, start + self.chunk)
                fine = run.codes[:, some]
                codes = np.array([table.take(row) for table, row in zip(tables, fine, strict=True)])
                predicted = self.of_bins(BinCodes(codes, self.binned.bins.starts))
                y, w, *offset = run.outcomes[:, some]
                if offset:
                    predicted = self.sample.response.with_offset(predicted, offset[0])
                total, weight = total + w @ loss.of(y, predicted), weight + w.sum()
        return (total + self._loss_from_trends(rows.at_hand, loss)) / weight

    def _loss_from_trends(self, index: Ints, loss: Loss) -> Floats:
        """The loss that trends add to that of the bins. Only the sketch goes beyond a range."""
        index = index[self.encode(index)[1].any(axis=(1, 2))]
        if not len(index):
            return np.zeros(len(self.knobs))
        y, level = self.sample.y[index], self.of_bins(self.encode(index)[0])
        if (offset := self.sample.offset_of(index)) is not None:
            level = self.sample.response.with_offset(level, offset)
        w = self.sample.w[index] * self.sample.mean_weight
        return w @ (loss.of(y, self.predict(index)) - loss.of(y, level))
