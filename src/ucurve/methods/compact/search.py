"""The search for a page's lines: in each round, propose many, and then exchange among them."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ucurve.methods.compact import scan
from ucurve.methods.compact.axes import Code
from ucurve.methods.compact.loss import NOVELTY, Pool, Solution, TaughtLoss
from ucurve.methods.compact.scan import AMONG, FALLING, RISING, UP_TO, BinnedAxes, ScanRules
from ucurve.numerics.arrays import Floats, Ints, Singles

# A line must take this many dispersions off the loss, and so must each of its cut-offs.
_LINE_PRICE, _CUT_PRICE = 1.0, 2.0
# A product of hinges is hard to read, so each further one counts as so many more cut-offs.
_HINGE_PRODUCT = 2.0
# With more rows than this, prices are a share of the loss, so that no line is there for a trifle.
_ENOUGH_ROWS = 5_000
# A line covers so many rows, and has the information of so many average rows at its greatest.
_LEAST_ROWS, _LEAST_INFORMATION = 10, 3.0
# A round scans so many pairs of a parent and an axis, and keeps so many new lines.
_SCANNED, _PROPOSED = 400, 60
# A pair that is passed over grows this much more urgent.
_AGEING = 1.5
_NO_FACTOR = (0, scan.NONE, *[-1] * scan.MOST_LEVELS)


class Candidate(NamedTuple):
    """A line without its coefficient. With no factors it is an intercept."""

    predictor: int
    factors: tuple[Code, ...]


class LineSearch:
    """A search in progress. ``lines`` begins with the intercepts, and ``fit`` is theirs.

    With ``only_conditions``, a line is one condition.
    """

    def __init__(self, grid: BinnedAxes, loss: TaughtLoss, *, only_conditions: bool) -> None:
        self.grid, self.loss, self.only_conditions = grid, loss, only_conditions
        self.lines, self.fit = [Candidate(k, ()) for k in loss.null.predictors.tolist()], loss.null
        self._seen: dict[Candidate, None] = {}
        self._urgency: dict[Candidate, Floats] = {}  # By the shape of a parent, and the axis.
        self._promise = np.zeros(len(grid.sizes))
        self._signs = {axis: sign for axis, sign in enumerate(grid.signs.tolist()) if sign}
        self._complexity = cache(self._count_cuts)

    def run(self, limits: Sequence[int]) -> None:
        """Do a round for each limit on the number of lines, unless it could change nothing."""
        stuck = -1
        for most in limits:
            size = len(self.lines) - len(self.loss.null.beta)
            if not len(self.grid.sizes) or (size <= most and (size < stuck or most == stuck)):
                continue
            lines, pool = self._pool(
                [c for k in self.loss.order.tolist() for c in self._proposed(k)]
            )
            for limit in (most, (size + most) // 2, size + 1)[: 3 if size < most else 1]:
                kept, fit = pool.best(limit)  # The quadratic model may mislead a long step.
                dearer = pool.prices[kept].sum() - pool.prices[: pool.size].sum()
                if is_taken := size > most or fit.loss + dearer < self.fit.loss:
                    break
            lines = [lines[k] for k in kept]
            stuck = -1 if is_taken and lines != self.lines else most
            if is_taken:
                self.lines, self.fit = lines, fit
                self._seen |= dict.fromkeys(lines)

    def subsets(self, sizes: Sequence[int]) -> list[list[Candidate]]:
        """The best lines of at most each size, from all that the search has held."""
        lines, pool = self._pool(list(self._seen)[-2 * _PROPOSED :])
        return [[lines[k] for k in pool.best(most)[0]] for most in sizes]

    @property
    def unit(self) -> float:
        return self.fit.dispersion * max(1, self.loss.rows / _ENOUGH_ROWS)

    def prices(self, lines: Sequence[Candidate]) -> Floats:
        cuts = np.array([self._complexity(line.factors) for line in lines])
        return np.asarray(self.unit * (_LINE_PRICE + _CUT_PRICE * cuts))

    def signs(self, lines: Sequence[Candidate]) -> Ints:
        """The sign that each line's coefficient must have, for the model to be monotone, or 0."""
        return np.array([sum(self._directions(line.factors)) for line in lines], dtype=np.int64)

    def _directions(self, factors: Sequence[Code]) -> set[int]:
        bound = (factor for factor in factors if factor[0] in self._signs)
        return {self._signs[f[0]] * (-1 if f[1] in (UP_TO, FALLING) else 1) for f in bound}

    def _count_cuts(self, factors: Sequence[Code]) -> float:
        hinges = sum(factor[1] in (RISING, FALLING) for factor in factors)
        return _HINGE_PRODUCT * max(hinges - 1, 0) + sum(
            scan.complexity(f[1], f[2], f[3], self.grid.sizes[f[0]], _listed([f])) for f in factors
        )

    def _pool(self, more: Sequence[Candidate]) -> tuple[list[Candidate], Pool]:
        # In a fixed order, so that rounding can't decide between lines that are the same here.
        new = sorted(c for c in set(more) - set(self.lines) if len(self._directions(c.factors)) < 2)
        lines, columns = self.lines + new, self._columns([line.factors for line in new])
        predictors = np.array([line.predictor for line in lines])
        return lines, Pool(
            self.loss, self.fit, columns, predictors, self.prices(lines), self.signs(lines)
        )

    def _columns(self, products: Sequence[tuple[Code, ...]]) -> Floats:
        padded = [factors + (_NO_FACTOR,) * (3 - len(factors)) for factors in products]
        codes = np.array(padded, dtype=np.int64).reshape(-1, 3, len(_NO_FACTOR))
        return scan.products(self.grid, codes)

    def _proposed(self, k: int) -> list[Candidate]:
        """New lines for a linear predictor: each line with a factor replaced, added or removed."""
        positions = [i for i, line in enumerate(self.lines) if line.predictor == k and line.factors]
        parents: dict[tuple[Code, ...], int] = {(): 0}
        swaps = []
        for i, (_, factors) in enumerate((self.lines[i] for i in positions), start=1):
            if len(factors) < 3 and not self.only_conditions:
                parents.setdefault(factors, len(parents))
            for f, factor in enumerate(factors):
                others = parents.setdefault(factors[:f] + factors[f + 1 :], len(parents))
                swaps.append((others, factor[0], i))
                self._promise[factor[0]] = np.inf
        stems, share = list(parents), min(self.loss.outputs, 3)
        gains, tasks, codes = self._scan(k, positions, stems, swaps, _SCANNED // share)
        gains -= self.prices([Candidate(k, stem) for stem in stems])[tasks[:, 0]]
        adds, moves = np.flatnonzero(tasks[:, 2] < 0), np.flatnonzero(tasks[:, 2] >= 0)
        adds = adds[np.argsort(-gains[adds], kind="stable")[: _PROPOSED // share]]
        best = np.append(adds[gains[adds] > 0], moves[gains[moves] > -np.inf])
        grown = zip(tasks[best, 0].tolist(), codes[best].tolist(), strict=True)
        products = [tuple(sorted((*stems[parent], _in_order(code)))) for parent, code in grown]
        return [Candidate(k, product) for product in products + stems[1:]]

    def _scan(
        self,
        k: int,
        positions: list[int],
        parents: list[tuple[Code, ...]],
        swaps: list[tuple[int, int, int]],
        most: int,
    ) -> tuple[Floats, Ints, Ints]:
        """Scan the swaps, every axis alone, and the pairs that are new or did best before.

        Returns the tasks' gains, the tasks, and their best factors.
        """
        shapes = [Candidate(k, tuple(factor[:2] for factor in parent)) for parent in parents]
        untried = 1e100 + 1e90 * np.minimum(self._promise, 1e9)
        urgency = np.array([self._urgency.get(shape, untried) for shape in shapes])
        urgency[0] = np.inf
        pairs = np.argsort(-urgency, axis=None, kind="stable")[: most + len(untried)]
        adds = np.column_stack([*np.divmod(pairs, len(untried)), np.full(len(pairs), -1)])
        tasks = np.vstack([adds, np.array(swaps, dtype=np.int64).reshape(-1, 3)])
        room = np.array([scan.MOST_LEVELS - _listed(parent) for parent in parents])
        tasks = np.column_stack([tasks, room[tasks[:, 0]]])[np.lexsort(tasks.T[::-1])]
        least = min(_LEAST_ROWS, self.loss.rows / 20)
        price = _CUT_PRICE * self.unit / self.fit.dispersion
        information = _LEAST_INFORMATION * float(self.fit.information[:, k, k].mean())
        rules = ScanRules(price, float(least), information, NOVELTY, not self.only_conditions)
        lanes, leaving = _lanes(self.fit, k, positions)
        gains, factors = scan.scan(self.grid, rules, self._columns(parents), lanes, tasks, leaving)
        gains, is_add = gains * self.fit.dispersion, tasks[:, 2] < 0
        urgency *= _AGEING
        urgency[tasks[is_add, 0], tasks[is_add, 1]] = 1 + np.maximum(gains[is_add], 0) / self.unit
        self._urgency.update(zip(shapes, urgency, strict=True))
        self._promise = np.maximum(self._promise, urgency[0])
        return gains, tasks, factors


def _lanes(fit: Solution, k: int, positions: list[int]) -> tuple[Singles, Floats]:
    """What a scan needs of one linear predictor: for each row, and for each line to leave."""
    B, w = np.vstack([np.ones(fit.eta.shape[1]), fit.columns[positions]]), fit.information[:, k, k]
    weighted, basis = B * w, slice(scan.BASIS, scan.BASIS + len(B))
    H = weighted @ B.T
    root = np.linalg.inv(np.linalg.cholesky(H + np.diag(1e-9 * H.diagonal() + 1e-300)))
    Q, along = root @ weighted, root @ (B @ -fit.slope[k])
    # Single precision has a narrow range, so the residuals are in units of their own spread.
    spread, width = np.sqrt(fit.dispersion), -(-basis.stop // scan.LANES) * scan.LANES
    lanes, leaving = np.zeros((len(w), width), dtype=np.float32), np.zeros((len(B), width))
    lanes[:, scan.SQUARES], lanes[:, basis] = w, Q.T
    lanes[:, scan.RESIDUAL] = (-fit.slope[k] - along @ Q) / spread
    lengths = np.linalg.norm(root, axis=0)
    leaving[:, basis] = (root / lengths).T
    leaving[:, scan.RESIDUAL] = (np.append(0, fit.beta[positions]) + along @ root) / (
        lengths * spread
    )
    return lanes, leaving


def _listed(factors: Sequence[Code]) -> int:
    """The number of levels that some factors name."""
    return sum(level >= 0 for factor in factors if factor[1] >= AMONG for level in factor[2:])


def _in_order(code: list[int]) -> Code:
    return tuple(code[:2] + sorted(code[2:], reverse=True) if code[1] >= AMONG else code)
