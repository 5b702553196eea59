"""The best subset of every size: greedy starts, then proof, as far as the budget goes."""

from math import comb

import numpy as np

from ucurve.engines.least_squares import bound
from ucurve.engines.least_squares.bound import FIXED, FREE, MARGIN
from ucurve.engines.search import greedy
from ucurve.engines.search.candidates import Subsets
from ucurve.engines.search.sweep import ALIASED, CrossProducts
from ucurve.numerics.arrays import Flags, Floats, Ints, ratio
from ucurve.numerics.threads import parallel_map

# Work is cut into this many lanes however many threads there are, so results never vary.
_LANES = 8
_FIRST_SLICE, _LONGEST_SLICE = 4_000, 200_000

_SUBSETS_A_NODE = 40
_FEWEST_BOUNDED, _MOST_BOUNDED, _MOST_ENUMERATED = 12, 200, 4_000  # Columns.


class LeastSquaresProblem(CrossProducts):
    def best(self, sizes: Ints, budget: int) -> Subsets:
        return _best_subsets(self, sizes, budget)


def _best_subsets(problem: CrossProducts, sizes: Ints, budget: int) -> Subsets:
    training, forced = problem.training, problem.candidates.forced
    most, least = int(sizes.max()), int(sizes.min())
    tall = len(training.live) + training.intercept < training.n
    starts = [greedy.forward(greedy.start_at(problem.search(), forced), most, None)]
    floor = 0.0
    if tall:
        full = greedy.start_at(problem.search(), np.ones(len(forced), dtype=np.bool_))
        floor = full.misfit
        starts.append(greedy.backward(full, forced, None))

    search = _Proof(problem, most, floor)
    for start in starts:
        for size in range(search.base, most + 1):
            search.offer(*start[size])
    if tall and _FEWEST_BOUNDED < len(search.G) <= _MOST_BOUNDED:
        search.branch(max(least - search.base, 1), budget)
    if search.is_open.any() and len(search.G) > 1:
        search.enumerate(budget)
    for size in sizes[search.is_open[sizes - search.base]]:
        trial = greedy.start_at(problem.search(), search.chosen(size))
        greedy.swap(trial, forced)
        search.offer(trial.inside, trial.misfit)
    gaps = np.where(search.is_open, np.nan_to_num(1 - ratio(search.lower, search.best)), 0)
    return Subsets([search.chosen(size) for size in sizes], gaps[sizes - search.base])


class _Proof:
    """The best sets so far and lower bounds, by the number of candidates beyond the forced ones."""

    def __init__(self, problem: CrossProducts, most: int, floor: float) -> None:
        self.forced = problem.candidates.forced
        self.base = int(self.forced.sum())
        self.best = np.full(most - self.base + 1, np.inf)
        self.lower = np.full(len(self.best), floor)
        self.lower[0] = np.inf
        self.free, self.G, self.starts = _reduce(problem)
        self.sets = np.zeros((len(self.best), len(self.free)), dtype=np.bool_)
        self._offered: dict[int, tuple[float, Flags]] = {}

    @property
    def is_open(self) -> Flags:
        return np.asarray(self.lower < self.best - 2 * MARGIN)

    def offer(self, inside: Flags, misfit: float) -> None:
        for size in range(int(inside.sum()) - self.base, len(self.best)):
            if misfit >= self.best[size] - MARGIN:
                break
            self.best[size], self._offered[size] = misfit, (misfit, inside.copy())

    def chosen(self, size: int) -> Flags:
        """The best set of this size. If fewer candidates fit as well, the first others fill it."""
        misfit, inside = self._offered[size - self.base]
        if self.best[size - self.base] < misfit:
            inside = self.forced.copy()
            inside[self.free] = self.sets[size - self.base]
        return np.asarray(inside | (np.cumsum(~inside) <= size - inside.sum()))

    def branch(self, least: int, budget: int) -> None:
        """Branch and bound in rounds. Lanes share their finds between rounds, never within one."""
        count, most = len(self.free), len(self.best) - 1
        least = min(least, count)
        tasks, bounds = np.full((1, count), FREE, dtype=np.int8), np.zeros(1)
        share = _FIRST_SLICE

        def run(lane: int) -> tuple[Floats, Flags, bound.States, Floats, int]:
            assigned = len(bounds[lane::_LANES])
            stack = np.empty((assigned + count * count + 2 * count + 8, count), dtype=np.int8)
            limits, best, sets = np.empty(len(stack)), self.best.copy(), self.sets.copy()
            stack[:assigned], limits[:assigned] = tasks[lane::_LANES], bounds[lane::_LANES]
            waiting, nodes = bound.explore(
                self.G, self.starts, stack, limits, assigned, least, most, best, sets, share
            )
            return best, sets, stack[:waiting], limits[:waiting], nodes

        while len(tasks) and budget > 0 and 0 < least <= most:
            lanes = range(min(_LANES, len(tasks)))
            share = min(share, -(-budget // len(lanes)))
            bests, sets, stacks, limits, nodes = zip(*parallel_map(run, lanes), strict=True)
            self._merge(bests, sets)
            tasks, bounds = np.concatenate(stacks), np.concatenate(limits)
            # The stack's top gets the tasks with the least to decide, which end soonest.
            order = np.argsort(-(tasks == FREE).sum(axis=1), kind="stable")
            tasks, bounds = tasks[order], bounds[order]
            budget, share = budget - max(sum(nodes), 1), min(2 * share, _LONGEST_SLICE)
        fixed, whole = (tasks == FIXED).sum(axis=1), (tasks != bound.OUT).sum(axis=1)
        for size in range(max(least, 1), most + 1):
            covering = bounds[(fixed <= size) & (size <= whole)]
            self.lower[size] = max(self.lower[size], covering.min(initial=np.inf))

    def enumerate(self, budget: int) -> None:
        """Try every subset of the small sizes that the budget covers."""
        count, most = len(self.free), 0
        grouped = (np.diff(self.starts) > 1).mean()  # A group costs a row of the factor.
        price = (1 + grouped * len(self.G)) / _SUBSETS_A_NODE
        last = min(int(np.flatnonzero(self.is_open).max()), count)
        subsets = 0
        while most < last and (subsets + comb(count, most + 1)) * price <= max(budget, count):
            most += 1
            subsets += comb(count, most)
        if not self.is_open[: most + 1].any():
            return
        lanes = min(count, max(_LANES, int(subsets * price) // _LONGEST_SLICE))

        def run(lane: int) -> tuple[Floats, Flags]:
            best, sets = self.best.copy(), self.sets.copy()
            firsts = np.arange(lane, count, lanes)
            bound.enumerate_small(self.G, self.starts, firsts, most, best, sets)
            return best, sets

        self._merge(*zip(*parallel_map(run, range(lanes)), strict=True))
        self.lower[: len(self.lower) if most == count else most + 1] = np.inf

    def _merge(self, bests: tuple[Floats, ...], sets: tuple[Flags, ...]) -> None:
        for best, lane_sets in zip(bests, sets, strict=True):
            better = best < self.best - MARGIN
            self.best[better], self.sets[better] = best[better], lane_sets[better]


def _reduce(problem: CrossProducts) -> tuple[Ints, Floats, Ints]:
    """The candidates worth searching, and their cross-products once the forced ones are fitted.

    It leaves out a column that its own candidate's earlier ones determine, and a copy of a column.
    """
    training, candidates = problem.training, problem.candidates
    if len(training.live) > _MOST_ENUMERATED:
        return np.empty(0, dtype=np.int64), np.ones((1, 1)), np.zeros(1, dtype=np.int64)
    G = training.gram().copy()
    for j in np.flatnonzero(candidates.forced[candidates.owner]).tolist():
        if G[j, j] > ALIASED:
            G -= np.outer(G[j], G[j] / G[j, j])
    keep = G.diagonal()[:-1] > ALIASED
    for t in np.flatnonzero(np.diff(problem.starts) > 1):
        span = slice(*problem.starts[t : t + 2])
        block = G[span, span].copy()
        for j in range(len(block)):
            keep[span][j] = block[j, j] > ALIASED
            if keep[span][j]:
                block -= np.outer(block[j], block[j] / block[j, j])
    single = np.flatnonzero(keep & (np.bincount(candidates.owner, keep)[candidates.owner] == 1))
    sd = np.sqrt(G.diagonal()[single])
    copies = np.abs(G[np.ix_(single, single)]) > np.outer(sd * (1 - 1e-13), sd)
    keep[single[copies.argmax(axis=0) < np.arange(len(single))] if len(single) else []] = False
    free, starts = np.unique(candidates.owner[keep], return_index=True)
    columns = np.append(np.flatnonzero(keep), len(G) - 1)
    return free, G[np.ix_(columns, columns)], np.append(starts, len(columns) - 1)
