"""What ridge and the lasso family share: penalty factors, and a budget on the coefficients."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.engines.linear_path import LinearPath, Solutions
from ucurve.engines.path import Path
from ucurve.engines.penalty import Penalty
from ucurve.engines.training import TrainingSet
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, check_between, check_names
from ucurve.methods.base import Knob, Tunable
from ucurve.methods.linear import PreparedOnDesign
from ucurve.numerics.arrays import Floats, ratio


@dataclass(frozen=True, kw_only=True)
class Penalised(Tunable):
    """A method whose penalty on each term is λ times its factor, which is 1 by default.

    Args:
        grid: The values of λ to try. A larger one shrinks more.
        unpenalised: Terms that are never shrunk.
        penalty_factors: A factor for the penalty of some terms, by name.
    """

    knob = Knob("λ", large_is_simple=True)
    untestable = "the penalty shrinks the estimates, which biases them on purpose"

    unpenalised: Sequence[str] = ()
    penalty_factors: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.penalty_factors, Mapping):
            raise InputError('penalty_factors maps terms to numbers, as in {"age": 0.5}.')
        factors = {
            str(term): check_between(f"The penalty factor of {term!r}", factor, 0, 1e9)
            for term, factor in self.penalty_factors.items()
        }
        object.__setattr__(self, "penalty_factors", factors)
        object.__setattr__(self, "unpenalised", check_names("unpenalised", self.unpenalised))

    def penalty(self, design: Design) -> Penalty:
        factors = np.ones(design.width)
        for term, factor in (self.penalty_factors | dict.fromkeys(self.unpenalised, 0.0)).items():
            factors[design.spans[design.find(term, "to give its own penalty")]] = factor
        if not factors.any():
            raise InputError("No term is left to penalise.", hint="Use the method 'linear'.")
        return Penalty(factors)


class PreparedPenalised(PreparedOnDesign):
    """The deviance, with a penalty of λ times the budget, Σ factor·|β|ᵠ."""

    q: int

    def __init__(self, space: Workspace, design: Design, penalty: Penalty) -> None:
        super().__init__(space, design)
        self.penalty = penalty

    @abstractmethod
    def solve(self, training: TrainingSet, knobs: Floats) -> Solutions: ...

    def fit(self, rows: Rows, knobs: Floats) -> LinearPath:
        training = self.engine.training(rows)
        return self.engine.path(training, knobs, self.solve(training, knobs))

    def racing_grid(self) -> Floats:
        """The default grid, cut to about 30 if fits iterate, since each λ takes about as long."""
        grid = self.default_grid()
        return grid if self.engine.is_exact else grid[:: max(round(len(grid) / 30), 1)]

    @property
    def has_budget(self) -> bool:
        """Whether a budget has an unpenalised fit to be measured by. A likelihood may lack one."""
        return self.engine.is_exact

    def describe(self, path: Path) -> dict[str, Floats]:
        if not self.has_budget:
            return {}
        norm = self._norm(path)
        return {"budget": norm**self.q, "shrinkage": ratio(norm, self._norm(self._least_penalised))}

    def is_limit(self, path: Path, position: int) -> bool:
        """Whether going further would move the training loss by under 0.1%.

        An exact engine goes all the way, and another by a factor of ten.
        """
        knob, loss = path.knobs[position], self.sample.response.loss()
        if self.engine.is_exact:
            further = self._alone(np.inf) if position == 0 else self._least_penalised
        else:
            further = self._alone(knob * (10 if position == 0 else 0.1))
        here, there = path.training_loss(loss)[position], further.training_loss(loss)[0]
        return bool(here > 0.999 * there if position == 0 else knob == 0 or here < 1.001 * there)

    def knob_at(self, quantity: str, value: float) -> float:
        from scipy.optimize import brentq  # Slow to import, and seldom needed.

        if quantity != "budget" or not self.has_budget:
            return super().knob_at(quantity, value)
        norm = check_between("The budget", value, 0, np.inf) ** (1 / self.q)
        if norm >= self._norm(self._unpenalised)[0]:
            return 0.0
        if norm == 0:
            return np.inf

        def excess(penalty: float) -> float:
            return float(self._norm(self._alone(penalty))[0] - norm)

        # The norm falls as λ grows: bracket the crossing within a factor of 10.
        high = float(self.default_grid()[0])
        while excess(high) > 0:
            high *= 10
        for _ in range(30):
            if excess(high / 10) >= 0:
                return float(brentq(excess, high / 10, high, xtol=1e-15 * high))
            high /= 10
        return 0.0

    @cached_property
    def _unpenalised(self) -> LinearPath:
        """The limit as λ → 0: least squares, with the least norm if there is a choice."""
        return self._alone(0.0)

    @cached_property
    def _least_penalised(self) -> LinearPath:
        """The fit that shrinkage is measured from. Bumps are too collinear to go unpenalised."""
        if self.penalty.raw is None:
            return self._unpenalised
        return self._alone(self.default_grid()[-1] / 8)

    def _alone(self, penalty: float) -> LinearPath:
        return self.fit(self.space.everything, np.array([penalty]))

    def _norm(self, path: Path) -> Floats:
        """The coefficients' size as the penalty sees it: on unit columns, in y's units."""
        assert isinstance(path, LinearPath)
        budget = self.penalty.on(self.engine.whole) @ np.abs(path.solutions.beta) ** self.q
        return np.asarray(budget ** (1 / self.q))
