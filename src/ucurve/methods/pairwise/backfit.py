"""Newton's method on a likelihood, where sweeps of backfitting take each step."""

from collections.abc import Mapping

import numpy as np

from ucurve.methods.pairwise.bins import Binned
from ucurve.methods.pairwise.monotone import keep_monotone
from ucurve.methods.pairwise.sweeps import Residuals
from ucurve.methods.pairwise.terms import Curves, Lines, Surfaces
from ucurve.numerics.arrays import Floats, Ints
from ucurve.responses.likelihood import Likelihood

# A row keeps this share of its weight under the null model, which bounds its working residual.
_LEAST_WEIGHT = 0.01
# A step is halved while the loss curves so many times more along it than was assumed.
_OVERSHOOT, _MOST_HALVINGS = 1.3, 12
_SWEEPS = 2


class Backfit:
    """A fit in progress. Arrays over the rows have a row for each linear predictor.

    ``eta`` leaves out the ``null`` model's. ``signs`` says which way each monotone axis goes.
    """

    def __init__(
        self,
        binned: Binned,
        w: Floats,
        likelihood: Likelihood,
        signs: Mapping[int, int],
        *,
        is_quadratic: bool,
    ) -> None:
        self.likelihood, self.signs, self.is_quadratic = likelihood, signs, is_quadratic
        self.null = likelihood.null()
        self.eta = np.zeros((len(self.null), len(w)))
        self.slope, self.w = self._derivatives(self.eta)
        self._information, self._least = self.w, _LEAST_WEIGHT * self.w
        self.curves, self._row_weights = Curves(binned, len(self.null)), w
        numbers = [j for j, axis in enumerate(binned.axes) if axis.varies and j not in signs]
        self.lines = [Lines(binned, w, np.array(numbers), len(self.null))] if numbers else []
        self.surfaces: Surfaces | None = None
        self._is_weighed = False
        # The more curves there are for each row, the more of them must be nothing.
        self._odds = 16 + 200 * len(binned.axes) / len(w)
        # So that an exact fit still has a dispersion to divide by.
        exact = 1e-14 * float(np.square(self.slope).sum() / self.w.sum()) + 1e-300
        self._least_dispersion = max(likelihood.least_dispersion, exact)

    @property
    def df(self) -> float:
        each = (fit.df.sum() for terms in self._terms() for fit in terms.fits)
        return float(self.likelihood.contrasts + sum(each))

    def main_effects(self) -> Floats:
        """Each bin's value, with a row for each linear predictor."""
        return sum((lines.values() for lines in self.lines), self.curves.values())

    def adapt(self) -> None:
        """Let the priors of the main effects learn from the fit so far."""
        dispersion = self.residuals()[0].dispersion
        self.lines = [
            part for own in self.lines for part in own.parted(self._row_weights, dispersion)
        ]
        self.curves.sharpen()
        self._is_weighed = False

    def residuals(self) -> list[Residuals]:
        """About their means, as the kernels want them."""
        r = -self.slope / self.w
        r += self.slope.sum(axis=1, keepdims=True) / self.w.sum(axis=1, keepdims=True)
        return self._with_dispersion(r)

    def add(self, surfaces: Surfaces, pairs: Ints) -> None:
        """Add some pairs to those that it has, or if it has none, to these ``surfaces``."""
        self.surfaces = (self.surfaces or surfaces).with_more(pairs, self.w)

    def settle(self, most_steps: int, tolerance: float) -> None:
        """Take steps until one changes the mean deviance by less than so much of the dispersion."""
        for _ in range(most_steps):
            if self._step() < tolerance:
                break

    def _step(self) -> float:
        """Returns the step's squared length for each row, over the dispersion."""
        if not self._is_weighed:
            self._is_weighed = self.is_quadratic
            self.w = np.maximum(self._information, self._least)
            for terms in self._terms():
                terms.weigh(self.w)
        parameters = [part for terms in self._terms() for part in terms.parameters()]
        before = [] if self.is_quadratic else [part.copy() for part in parameters]
        start = -self.slope / self.w
        r = start.copy()
        for _ in range(_SWEEPS):
            r -= np.vecdot(self.w, r)[:, None] / self.w.sum(axis=1, keepdims=True)
            for k, residuals in enumerate(found := self._with_dispersion(r)):
                for terms in self._terms():
                    terms.sweep(k, residuals)
            if self.signs:
                keep_monotone(self.signs, self.curves, self.surfaces, r[0])
        step = start - r
        length = float(np.vdot(self.w * step, step))
        if (share := self._advance(step, length)) < 1:
            for part, old in zip(parameters, before, strict=True):
                part += (1 - share) * (old - part)
        return length / (found[0].dispersion * len(r[0]))

    def _advance(self, step: Floats, length: float) -> float:
        """Move η along a step, as far as the loss is near its quadratic model. Returns how far."""
        for halvings in range(_MOST_HALVINGS):
            share = 0.5**halvings
            slope, self._information = self._derivatives(self.eta + share * step)
            if self.is_quadratic or np.vdot(slope - self.slope, step) <= _OVERSHOOT * length:
                break
        self.eta += share * step
        self.slope = slope
        return share

    def _terms(self) -> list[Lines | Curves | Surfaces]:
        return [*([self.surfaces] if self.surfaces else []), *self.lines, self.curves]

    def _derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        return self.likelihood.working(self.null[:, None] + eta)

    def _with_dispersion(self, r: Floats) -> list[Residuals]:
        """The dispersion is what the slopes' variance shows, so the family's need not be right."""
        used, slope = min(self.df / r.size, 0.75), self.w * r
        dispersion = float(np.vdot(slope, slope) / self.w.sum()) / (1 - used)
        dispersion, kept = max(dispersion, self._least_dispersion), max(1 - used, 0.5)
        return [
            Residuals(*each, dispersion, kept, self._odds) for each in zip(r, self.w, strict=True)
        ]
