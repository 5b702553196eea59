"""What ridge and the lasso share: a budget on the coefficients, and its inverse."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from ucurve.data.rows import Rows
from ucurve.errors import check_between
from ucurve.methods.base import Knob, Path
from ucurve.methods.linear.family import LinearFamily
from ucurve.methods.linear.path import LinearPath
from ucurve.numerics.arrays import Floats, ratio
from ucurve.numerics.losses import SQUARED

PENALTY = Knob("λ", large_is_simple=True)


class PenalisedFamily(LinearFamily):
    """Least squares with a penalty of λ times the budget, ‖β‖ᵠ in the q-norm."""

    q: int

    @abstractmethod
    def fit(self, rows: Rows, knobs: Floats) -> LinearPath: ...

    def describe(self, path: Path) -> dict[str, Floats]:
        norm = self._norm(path)
        return {"budget": norm**self.q, "shrinkage": ratio(norm, self._norm(self._unpenalised))}

    def is_limit(self, path: Path, place: int) -> bool:
        """Whether the fit there is as good as the mean alone, or least squares, to within 0.1%."""
        error = path.mean_loss(path.rows, SQUARED)[place]
        if place == 0:
            return bool(error > 0.999 * self.whole.y_sd**2)
        least = self._unpenalised.mean_loss(path.rows, SQUARED)[0]
        return bool(path.knobs[place] == 0 or error < 1.001 * least)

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

    def _alone(self, penalty: float) -> LinearPath:
        return self.fit(self.space.everything, np.array([penalty]))

    def _norm(self, path: Path) -> Floats:
        assert isinstance(path, LinearPath)
        return path.l1 if self.q == 1 else path.l2
