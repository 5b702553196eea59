"""Summaries of rows that come a batch at a time, in bounded memory."""

from dataclasses import dataclass, field

import numpy as np

from ucurve.assess.intervals import Mean
from ucurve.numerics.arrays import Floats, Ints

# Groups are merged at random into so many, which keeps their variance.
GROUPS = 2**17
_KEPT_ROWS, _KEPT_CELLS = 200_000, 20_000_000


@dataclass
class RunningMean:
    """A mean of rows' values. Each row has a precision weight, and stands for some cases."""

    cases: int = 0
    _origin: float = 0.0  # Values are summed about the first batch's mean, lest digits cancel.
    _sums: dict[str, Floats] = field(default_factory=dict)

    @property
    def weight(self) -> float:
        return float(self._sums["totals"][0])

    def add(self, values: Floats, w: Floats, counts: Ints, groups: Ints | None) -> None:
        total = w * counts
        if not self.cases:
            self._origin = float(np.average(values, weights=total))
        self.cases += int(counts.sum())
        d = values - self._origin
        sums = {
            "totals": np.array([total.sum(), total @ d]),
            "squares": np.array([total @ w, total @ (w * d), total @ (w * d * d)]),
            "oddities": np.array([(~np.isin(values, (0, 1))).sum(), (values < 0).sum()]),
        }
        if groups is not None:
            sums["groups"] = np.array([np.bincount(groups, e, GROUPS) for e in (total, total * d)])
        self._sums = {name: self._sums.get(name, 0) + part for name, part in sums.items()}

    def mean(self) -> Mean:
        weight, excess = self._sums["totals"]
        mean, units, squares = excess / weight, self.cases, self._sums["squares"]
        if (groups := self._sums.get("groups")) is not None:
            units = int(np.count_nonzero(groups[0]))
            scatter = np.square(groups[1] - mean * groups[0]).sum()
        else:
            scatter = max(squares[2] - 2 * mean * squares[1] + mean**2 * squares[0], 0)
        se = np.sqrt(scatter * units / (units - 1)) / weight if units > 1 else np.nan
        fractions, negatives = self._sums["oddities"]
        return Mean(float(self._origin + mean), float(se), units, not fractions, bool(negatives))


@dataclass
class Reservoir:
    """All rows that were added, or if they are many, some that were drawn at random."""

    _kept: Floats | None = None
    _rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def rows(self) -> Floats | None:
        return None if self._kept is None else self._kept[:, 1:]

    def add(self, *columns: Floats) -> None:
        rows = np.column_stack([self._rng.random(len(columns[0])), *columns])
        kept = rows if self._kept is None else np.vstack([self._kept, rows])
        if len(kept) > (most := min(_KEPT_ROWS, _KEPT_CELLS // kept.shape[1])):
            kept = kept[np.argpartition(kept[:, 0], most)[:most]]
        self._kept = kept
