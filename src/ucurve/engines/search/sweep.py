"""Least squares that columns enter and leave: the sweep operator, kept for the model's rows only.

With S the model's columns, the state is H = G_SS⁻¹, B = H·G_S·, and what S leaves unexplained: of
each column's product with y, and of the products within each candidate. A move costs O(|S|·p),
and needs one row of G at most, so it serves p > n too.
"""

from copy import deepcopy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ucurve.engines.category import Category
from ucurve.engines.search.candidates import Candidates, Search
from ucurve.engines.training import TrainingSet
from ucurve.numerics import criteria
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.arrow import level_sums
from ucurve.numerics.kernel import inner_kernel, kernel

# A column with less than this share of its variance outside the model adds nothing to it.
ALIASED = 1e-10


class CrossProducts:
    """A training set's cross-products, by candidate: its columns start at ``starts``, y is last.

    Given a matrix ``G``, they are those, of only some ``columns``.
    """

    def __init__(
        self,
        training: TrainingSet,
        candidates: Candidates,
        G: Floats | None = None,
        columns: Ints | slice = slice(None),
    ) -> None:
        self.training, self.candidates, self._G = training, candidates, G
        self.n, self.is_whole = training.n, training.rows.is_everything
        self.owner = candidates.owner[columns]
        self.starts = np.searchsorted(self.owner, np.arange(len(candidates) + 1))
        self.offsets = np.append(0, np.cumsum(np.diff(self.starts) ** 2))

    def row(self, column: int) -> Floats:
        return self.training.gram_row(column) if self._G is None else np.asarray(self._G[column])

    @cached_property
    def blocks(self) -> Floats:
        """The cross-products within each candidate, one after another."""
        training, G, blocks = self.training, self._G, np.zeros(self.offsets[-1])
        if G is None:
            blocks[self.offsets[self.owner[training.live]]] = 1
        for t in np.flatnonzero(np.diff(self.starts) > (G is None)):
            own = np.arange(self.starts[t], self.starts[t + 1])
            block = training.gram_of(own) if G is None else G[np.ix_(own, own)]
            blocks[self.offsets[t] : self.offsets[t + 1]] = block.ravel()
        return blocks

    def search(self) -> Search:
        if (category := self.training.regression.category) is None:
            return Sweep(self)
        owners = np.unique(self.owner[category.dummies])
        return CodedSweep(self, category, int(owners[0])) if len(owners) == 1 else Sweep(self)


class Swept(NamedTuple):
    """A search's state, as its kernels take it. ``active`` lists the model's columns."""

    B: Floats
    H: Floats
    active: Ints
    blocks: Floats
    with_y: Floats
    starts: Ints
    offsets: Ints


class Sweep:
    """A search on a least-squares problem, from the model with no candidate."""

    def __init__(self, problem: CrossProducts) -> None:
        self.problem, training = problem, problem.training
        self.inside = np.zeros(len(problem.candidates), dtype=np.bool_)
        self.rank = 0
        self.intercepts = int(training.intercept)
        self.spare = 1 + self.intercepts  # σ counts too.
        most = min(len(training.live), len(problem.owner), training.n - training.intercept)
        self._swept = Swept(
            B=np.empty((most, len(problem.owner) + 1)),
            H=np.empty((most, most)),
            active=np.empty(most, dtype=np.int64),
            blocks=problem.blocks.copy(),
            with_y=problem.row(len(problem.owner)).copy(),
            starts=problem.starts,
            offsets=problem.offsets,
        )
        self._aliased: list[int] = []

    @property
    def misfit(self) -> float:
        return max(float(self._swept.with_y[-1]), 0.0)

    def deviance(self, misfit: Floats) -> Floats:
        training = self.problem.training
        # Below this an exact fit's RSS is rounding, which no term should be rewarded for.
        rss = np.clip(misfit, 1e-13, 1) * training.n * training.y_sd**2
        return -2 * criteria.log_likelihood(rss, training.regression.weights(training.rows))

    def enter(self, candidate: int) -> None:
        self.inside[candidate] = True
        for column in range(*self.problem.starts[candidate : candidate + 2]):
            self._admit(column)

    def leave(self, candidate: int) -> None:
        self.inside[candidate] = False
        start, stop = self.problem.starts[candidate : candidate + 2]
        self.rank = _remove(start, stop, self.rank, self._swept)
        waiting, self._aliased = self._aliased, []
        for column in waiting:
            if not start <= column < stop:
                self._admit(column)

    def try_each(self, allowed: Flags) -> tuple[Floats, Ints]:
        misfits, ranks = np.empty(len(allowed)), np.empty(len(allowed), dtype=np.int64)
        try_each(allowed, self.inside, misfits, ranks, self.rank, self._swept)
        if self._aliased:  # An aliased column may take over from one that explains it and leaves.
            explains = (np.abs(self._swept.B[: self.rank, self._aliased]) > 1e-8).any(axis=1)
            owners = np.unique(self.problem.owner[self._swept.active[: self.rank][explains]])
            for candidate in owners[allowed[owners]].tolist():
                trial = deepcopy(self, {id(self.problem): self.problem})
                trial.leave(candidate)
                misfits[candidate], ranks[candidate] = trial.misfit, trial.rank
        return misfits, ranks

    def _admit(self, column: int) -> None:
        row = self.problem.row(column)
        if self.rank < len(self._swept.active) and _add(column, row, self.rank, self._swept):
            self.rank += 1
        elif row[column]:
            self._aliased.append(column)


class CodedSweep:
    """A search among candidates of which one is a large ``category``.

    Two sweeps of the other columns go side by side: as they are, and within its levels.
    """

    def __init__(self, problem: CrossProducts, category: Category, candidate: int) -> None:
        training, self._category = problem.training, candidate
        (y, w), Z = training.outcomes(), training.coded
        rows, by_level = (
            np.column_stack([Z.dense[:, 1:], y]),
            level_sums(Z.codes, len(Z.levels) + 1),
        )
        shares = by_level @ w
        means = by_level @ (w[:, None] * rows) / np.maximum(shares, 1e-300)[:, None]
        self._levels = int(np.count_nonzero(shares)) - 1
        self._sweeps = [
            Sweep(CrossProducts(training, problem.candidates, (X.T * w) @ X, category.others))
            for X in (rows, rows - means[Z.codes])
        ]
        plain = self._sweeps[0]
        self.inside, self.spare, self.intercepts = plain.inside, plain.spare, plain.intercepts

    @property
    def misfit(self) -> float:
        return self._sweeps[self._is_in].misfit

    @property
    def rank(self) -> int:
        return self._sweeps[self._is_in].rank + self._is_in * self._levels

    def deviance(self, misfit: Floats) -> Floats:
        return self._sweeps[0].deviance(misfit)

    def enter(self, candidate: int) -> None:
        for sweep in self._sweeps:
            sweep.enter(candidate)

    def leave(self, candidate: int) -> None:
        for sweep in self._sweeps:
            sweep.leave(candidate)

    def try_each(self, allowed: Flags) -> tuple[Floats, Ints]:
        misfits, ranks = self._sweeps[self._is_in].try_each(allowed)
        ranks += self._is_in * self._levels
        if allowed[self._category]:
            other = self._sweeps[1 - self._is_in]
            misfits[self._category] = other.misfit
            ranks[self._category] = other.rank + (1 - self._is_in) * self._levels
        return misfits, ranks

    @property
    def _is_in(self) -> int:
        return int(self.inside[self._category])


@kernel
def _add(column: int, row: Floats, rank: int, swept: Swept) -> bool:
    """Bring in a column, given its row of G, unless the model explains it already."""
    B, H, active = swept.B, swept.H, swept.active
    new = B[rank]
    for j in range(len(new)):
        new[j] = row[j]
    for i in range(rank):
        _subtract(new, row[active[i]], B[i], len(new))
    rest = new[column]
    if rest <= ALIASED:
        return False
    for j in range(len(new)):
        new[j] /= rest
    for i in range(rank):
        H[i, rank] = H[rank, i] = -B[i, column] / rest
    for i in range(rank):
        b = B[i, column]
        _subtract(H[i], b, H[rank], rank)
        _subtract(B[i], b, new, len(new))
    H[rank, rank], active[rank] = 1 / rest, column
    _explain(rest, new, swept)
    return True


@kernel
def _remove(start: int, stop: int, rank: int, swept: Swept) -> int:
    """Take out a range of columns. Returns the new rank."""
    B, H, active = swept.B, swept.H, swept.active
    for k in range(rank - 1, -1, -1):
        if not start <= active[k] < stop:
            continue
        _explain(-1 / H[k, k], B[k], swept)
        for i in range(rank):
            if i != k:
                share = H[i, k] / H[k, k]
                _subtract(B[i], share, B[k], B.shape[1])
                _subtract(H[i], share, H[k], rank)
        rank -= 1
        for j in range(B.shape[1]):
            B[k, j] = B[rank, j]
        for i in range(rank):
            H[k, i] = H[i, k] = H[rank, i]
        H[k, k], active[k] = H[rank, rank], active[rank]
    return rank


@kernel
def try_each(
    allowed: Flags, inside: Flags, misfits: Floats, ranks: Ints, rank: int, swept: Swept
) -> None:
    B, H, active, blocks, with_y, starts, offsets = swept
    widest, position = 1, np.full(B.shape[1], -1)
    for t in range(len(allowed)):
        widest = max(widest, starts[t + 1] - starts[t])
    for i in range(rank):
        position[active[i]] = i
    A, rss = np.empty((widest, widest + 1)), with_y[-1]
    for t in range(len(allowed)):
        misfits[t], ranks[t] = np.inf, rank
        if not allowed[t]:
            continue
        first, width = starts[t], starts[t + 1] - starts[t]
        # Entering gains cᵀ·block⁻¹·c, and leaving costs βᵀ·H⁻¹·β.
        for a in range(width):
            i = position[first + a]
            for b in range(a, width):
                if inside[t]:
                    A[a, b] = H[i, position[first + b]] if min(i, position[first + b]) >= 0 else 0.0
                else:
                    A[a, b] = blocks[offsets[t] + a * width + b]
            A[a, width] = B[i, -1] if inside[t] and i >= 0 else with_y[first + a]
        total, block_rank = _quadratic_form(A, width)
        if inside[t]:
            misfits[t], ranks[t] = rss + total, rank - block_rank
        else:
            misfits[t], ranks[t] = max(rss - total, 0.0), rank + block_rank


@inner_kernel
def _quadratic_form(A: Floats, size: int) -> tuple[float, int]:
    """vᵀM⁻v and the rank of M, from the upper triangle of A = [M, v], which is overwritten."""
    total, rank = 0.0, 0
    for a in range(size):
        if A[a, a] > ALIASED:
            total, rank = total + A[a, size] ** 2 / A[a, a], rank + 1
            for b in range(a + 1, size):
                share = A[a, b] / A[a, a]
                for c in range(b, size + 1):
                    A[b, c] -= share * A[a, c]
    return total, rank


@inner_kernel
def _explain(size: float, v: Floats, swept: Swept) -> None:
    """Take size·vvᵀ off what is unexplained."""
    _, _, _, blocks, with_y, starts, offsets = swept
    _subtract(with_y, size * v[-1], v, len(v))
    for t in range(len(starts) - 1):
        cell = offsets[t]
        for a in range(starts[t], starts[t + 1]):
            for b in range(starts[t], starts[t + 1]):
                blocks[cell] -= size * v[a] * v[b]
                cell += 1


@inner_kernel
def _subtract(total: Floats, times: float, x: Floats, size: int) -> None:
    for i in range(size):
        total[i] -= times * x[i]
