"""What ridge and the lasso family share: penalty factors, and a budget on the coefficients."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.errors import InputError, check_between, check_names
from ucurve.methods.base import Knob, Path, Tunable, Workspace
from ucurve.methods.linear.family import LinearFamily
from ucurve.methods.linear.path import LinearPath
from ucurve.methods.linear.training import Training
from ucurve.numerics.arrays import Flags, Floats, ratio
from ucurve.numerics.losses import SQUARED


@dataclass(frozen=True)
class Penalty:
    """Each column's penalty factor. It is on the standardised coefficient, unless ``raw``."""

    factors: Floats
    raw: Flags | None = None

    @classmethod
    def in_units(cls, design: Design) -> "Penalty":
        """A squared penalty on the coefficients of bases and dummies as they are."""
        raw = np.zeros(design.width, dtype=np.bool_)
        for term, span in zip(design.terms, design.spans, strict=True):
            raw[span.start : span.stop] = len(term.factors) == 1 and not design.is_number(term)
        # Any other column counts as much as the difference between two even levels.
        return cls(np.where(raw, 1.0, 2.0), raw)

    def on(self, training: Training) -> Floats:
        """The factors on a training set's standardised coefficients."""
        if self.raw is None:
            return self.factors
        return self.factors / np.where(self.raw, np.maximum(training.sd, 1e-100) ** 2, 1)


@dataclass(frozen=True, kw_only=True)
class Penalised(Tunable):
    """A method whose penalty on each term is λ times its factor: 1, unless it is named here."""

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


class PenalisedFamily(LinearFamily):
    """Least squares with a penalty of λ times the budget, Σ factor·|β|ᵠ."""

    q: int

    def __init__(self, space: Workspace, design: Design, penalty: Penalty) -> None:
        super().__init__(space, design)
        self.penalty = penalty

    @abstractmethod
    def fit(self, rows: Rows, knobs: Floats) -> LinearPath: ...

    def describe(self, path: Path) -> dict[str, Floats]:
        norm = self._norm(path)
        return {"budget": norm**self.q, "shrinkage": ratio(norm, self._norm(self._least_penalised))}

    def is_limit(self, path: Path, position: int) -> bool:
        """Whether the fit there is that of an infinite penalty, or of none, to within 0.1%."""
        error = path.mean_loss(path.rows, SQUARED)[position]
        if position == 0:
            return bool(error > 0.999 * self._alone(np.inf).mean_loss(path.rows, SQUARED)[0])
        least = self._least_penalised.mean_loss(path.rows, SQUARED)[0]
        return bool(path.knobs[position] == 0 or error < 1.001 * least)

    def knob_at(self, quantity: str, value: float) -> float:
        from scipy.optimize import brentq  # Slow to import, and seldom needed.

        if quantity != "budget":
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
        """The fit that shrinkage is measured from."""
        return self._unpenalised

    def _alone(self, penalty: float) -> LinearPath:
        return self.fit(self.space.everything, np.array([penalty]))

    def _norm(self, path: Path) -> Floats:
        """The coefficients' size as the penalty sees it: on unit columns, in y's units."""
        assert isinstance(path, LinearPath)
        budget = self.penalty.on(self.whole) @ np.abs(path.beta) ** self.q
        return np.asarray(budget ** (1 / self.q) * self.whole.y_sd)
