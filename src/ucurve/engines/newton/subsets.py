"""Subset searches on a likelihood. Every trial is a fit, started from its neighbour's."""

from typing import Any

import numpy as np

from ucurve.engines.newton.problem import NewtonProblem
from ucurve.engines.newton.solver import newton
from ucurve.engines.search import greedy
from ucurve.engines.search.candidates import Candidates, Subsets
from ucurve.engines.search.sweep import CrossProducts
from ucurve.numerics.arrays import Flags, Floats, Ints, ratio

# Under separation the deviance has no minimum, and fits stop this near its limit.
_TOLERANCE = 1e-11
_MARGIN = 1e-9


class DevianceProblem:
    def __init__(self, data: NewtonProblem, candidates: Candidates) -> None:
        self.data, self.candidates = data, candidates
        self.n, self.is_whole = data.training.n, data.training.rows.is_everything
        self.linear = CrossProducts(data.training, candidates)
        self.null = data.objective.at(data.null()).loss or 1.0
        self._known: dict[bytes, tuple[float, Floats]] = {}

    def search(self) -> "DevianceSearch":
        return DevianceSearch(self)

    def fit(self, inside: Flags, near: Floats) -> tuple[float, Floats]:
        """A set's share of the null deviance, and its θ."""
        if (key := inside.tobytes()) not in self._known:
            data, live = self.data, self.data.training.live
            used = data.with_ones(live[inside[self.candidates.owner[live]]])
            theta, loss = data.null(), self.null
            if theta[:, used].size:
                objective = data.on(used)
                # A neighbour that has run off to infinity is a worse start than none.
                start = (near if np.abs(near - theta).max() < 5 else theta)[:, used]
                point = newton(objective, start, 1e-14, _TOLERANCE, until_separated=True).point
                theta[:, used] = point.theta
                loss = 0.0 if objective.is_separated(point) else point.loss
            self._known[key] = round(loss / self.null, 9), theta
        return self._known[key]

    def best(self, sizes: Ints, budget: int) -> Subsets:
        """Branch and bound, as for least squares. A fit costs as many nodes as it takes time."""
        training, forced, most = self.data.training, self.candidates.forced, int(sizes.max())
        base, everything = int(forced.sum()), np.ones(len(forced), dtype=np.bool_)
        best = greedy.forward(greedy.start_at(self.search(), forced), most, None)
        lower = np.where(np.arange(most + 1) <= base + 1, np.inf, 0)
        if len(training.live) + training.intercept < self.n:
            full = greedy.start_at(self.search(), everything)
            for size, (inside, misfit) in greedy.backward(full, forced, None).items():
                if size <= most and misfit < best[size][1] - _MARGIN:
                    best[size] = inside, misfit
            fits = budget // (300 + self.n * training.width // 20)
            lower = np.maximum(lower, self._branch(best, int(sizes.min()), most, fits))
        misfits = np.array([best[size][1] for size in sizes])
        gaps = np.where(lower[sizes] < misfits - 2 * _MARGIN, 1 - ratio(lower[sizes], misfits), 0)
        return Subsets([best[size][0] for size in sizes], gaps)

    def _branch(
        self, best: dict[int, tuple[Flags, float]], least: int, most: int, fits: int
    ) -> Floats:
        """Improve on the best sets. Returns a bound, by size, on those that were not reached."""
        forced = self.candidates.forced
        whole = np.ones(len(forced), dtype=np.bool_)
        root = whole, np.flatnonzero(~forced), *self.fit(whole, self.data.null())
        stack: list[tuple[Any, ...]] = [root]
        while stack and fits > 0:
            inside, free, misfit, theta = stack.pop()
            size = int(inside.sum())
            open_sizes = range(max(size - len(free), least), min(size - 1, most) + 1)
            if not any(misfit < best[s][1] - _MARGIN for s in open_sizes):
                continue
            sets = [inside & (np.arange(len(inside)) != term) for term in free]
            trials, fits = [self.fit(subset, theta) for subset in sets], fits - len(free)
            order = np.argsort([-trial[0] for trial in trials], kind="stable")
            for position, k in enumerate(order.tolist()):
                if size - 1 in best and trials[k][0] < best[size - 1][1] - _MARGIN:
                    best[size - 1] = sets[k], trials[k][0]
                stack.append((sets[k], free[order[position + 1 :]], *trials[k]))
        lower = np.full(most + 1, np.inf)
        for inside, free, misfit, _ in stack:
            covered = lower[int(inside.sum()) - len(free) : int(inside.sum())]
            np.minimum(covered, misfit, out=covered)
        return lower


class DevianceSearch:
    """A search by deviance. Ranks depend on the columns alone, so least squares keeps them."""

    def __init__(self, problem: DevianceProblem) -> None:
        self.problem, self._linear = problem, problem.linear.search()
        self._theta = problem.data.null()
        self._contrasts = len(self._theta)
        self.inside = self._linear.inside
        training = problem.data.training
        self.intercepts = self._contrasts * training.intercept
        self.spare = self.intercepts + (not training.regression.sample.response.has_unit_dispersion)

    @property
    def misfit(self) -> float:
        misfit, self._theta = self.problem.fit(self.inside, self._theta)
        return misfit

    @property
    def rank(self) -> int:
        return self._contrasts * self._linear.rank

    def deviance(self, misfit: Floats) -> Floats:
        likelihood = self.problem.data.likelihood
        deviance = 2 * likelihood.total * self.problem.null * np.clip(misfit, 1e-13, 1e6)
        return -2 * likelihood.log_likelihood(deviance)

    def enter(self, candidate: int) -> None:
        self._linear.enter(candidate)

    def leave(self, candidate: int) -> None:
        self._linear.leave(candidate)

    def try_each(self, allowed: Flags) -> tuple[Floats, Ints]:
        misfits, now = np.full(len(allowed), np.inf), self.misfit
        ranks = self._linear.try_each(allowed)[1]
        for candidate in np.flatnonzero(allowed):
            other = self.inside ^ (np.arange(len(allowed)) == candidate)
            same = ranks[candidate] == self._linear.rank
            misfits[candidate] = now if same else self.problem.fit(other, self._theta)[0]
        return misfits, self._contrasts * ranks
