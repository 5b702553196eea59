"""Rows pooled at their distinct x, and the smoother run over them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ucurve.methods.smoother import filters
from ucurve.methods.smoother.filters import ERRORS, LANES
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.threads import parallel_map


class Tallies(NamedTuple):
    """Rows in order of x, to be scored by block: those of point i run from ``starts[i]``."""

    starts: Ints
    y: Floats
    w: Floats
    block: Ints
    trains: Flags

    @classmethod
    def none(cls, points: int) -> "Tallies":
        nothing, starts = np.empty(0), np.zeros(points + 1, dtype=np.int64)
        return cls(starts, nothing, nothing, starts[:0], np.empty(0, dtype=np.bool_))


@dataclass(frozen=True)
class Points:
    """Distinct x as the ``gaps`` between them, with Σw and Σwy of the training rows at each."""

    gaps: Floats
    W: Floats
    Wy: Floats

    @staticmethod
    def gaps_of(x: Floats, span: float) -> Floats:
        return np.minimum(np.diff(x, prepend=x[0], append=x[-1]) / span, 1e30)

    def sums(self, q: Floats, tallies: Tallies) -> Floats:
        """df, leave-one-out and each block's squared errors, with a column for each q."""
        return np.hstack([sums for sums, _ in self._run(q, tallies, np.empty(0, dtype=np.int64))])

    def states(self, q: Floats, points: Ints) -> Floats:
        """PRECISION, PULL, SLOPE and CURVATURE (the first axis) at these points, for each q."""
        distinct, back = np.unique(points, return_inverse=True)
        parts = [out for _, out in self._run(q, Tallies.none(len(self.W)), distinct)]
        return np.asarray(np.concatenate(parts, axis=2)[back].transpose(1, 0, 2))

    def _run(self, q: Floats, tallies: Tallies, points: Ints) -> list[tuple[Floats, Floats]]:
        slot = np.full(len(self.W), -1)
        slot[points] = np.arange(len(points))

        def run(start: int) -> tuple[Floats, Floats]:
            batch = q[start : start + LANES]
            sums = np.zeros((ERRORS + len(tallies.trains), LANES))
            out = np.empty((len(points), 4, len(batch)))
            lanes = np.resize(batch, LANES)
            filters.smooth(self.gaps, self.W, self.Wy, lanes, *tallies, sums, slot, out)
            return sums[:, : len(batch)], out

        return list(parallel_map(run, range(0, len(q), LANES)))
