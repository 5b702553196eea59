"""Newton's method on a likelihood, where sweeps of backfitting take each step."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ucurve.methods.pairwise.bins import Binned
from ucurve.methods.pairwise.monotone import keep_monotone
from ucurve.methods.pairwise.sweeps import Residuals, centre
from ucurve.methods.pairwise.terms import CurveTerms, Lines, Surfaces
from ucurve.numerics.arrays import TIE, Floats, Ints, slices
from ucurve.responses.likelihood import Likelihood

# A row keeps this share of its weight under the null model, which bounds its working residual.
_LEAST_WEIGHT = 0.01
# A step is halved while the loss curves so many times more along it than was assumed.
_OVERSHOOT, _MOST_HALVINGS = 1.3, 12
_SWEEPS = 2


class BinnedRows(NamedTuple):
    """A training set's bins, weights and likelihood, whose rows come in some ``parts``."""

    binned: Binned
    w: Floats
    likelihood: Likelihood
    parts: Callable[[], Iterable[tuple[slice, Likelihood]]]


class Backfit:
    """A fit in progress. Arrays over the rows have a row for each linear predictor.

    ``eta`` leaves out the ``null`` model's. ``signs`` says which way each monotone axis goes.
    If the loss ``is_quadratic``, the working weights ``w`` never change, and no step overshoots.
    """

    def __init__(
        self, training: BinnedRows, signs: Mapping[int, int], *, is_quadratic: bool
    ) -> None:
        binned, w, likelihood, self._parts = training
        self.likelihood, self.signs, self._is_quadratic = likelihood, signs, is_quadratic
        self.null, self._slices = likelihood.null(), slices(len(w))
        self.eta, self.slope, self.w = np.zeros((3, len(self.null), len(w)))
        for rows, part in self._parts():
            eta = self.null[:, None] + self.eta[:, rows]
            self.slope[:, rows], self.w[:, rows] = part.working(eta)
        self._is_uneven = np.ptp(self.w[0]) > TIE * self.w[0].max()
        self._first_w = np.broadcast_to(self.w[:, :1].copy(), self.w.shape)
        if self._is_uneven:
            self._first_w = self.w if is_quadratic else self.w.copy()
        self._first_mean = self.w.mean(axis=1, keepdims=True)
        self.curves, self._row_weights = CurveTerms(binned, len(self.null)), w
        numbers = [j for j, axis in enumerate(binned.axes) if axis.varies and j not in signs]
        self.lines = [Lines(binned, w, np.array(numbers), len(self.null))] if numbers else []
        self.surfaces: Surfaces | None = None
        self._is_weighed = False
        # The more curves there are for each row, the more of them must be nothing.
        self._odds = 16 + 200 * len(binned.axes) / len(w)
        self.df = float(likelihood.contrasts)
        # So that an exact fit still has a dispersion to divide by.
        exact = 1e-14 * float(np.vdot(self.slope, self.slope) / self.w.sum()) + 1e-300
        self._least_dispersion = max(likelihood.least_dispersion, exact)
        self.dispersion = np.nan

    def unchanging(self) -> list[np.ndarray]:
        """The arrays over rows that a copy of the fit can share."""
        return [self.curves.binned.bins.codes, self._row_weights, self._first_w]

    def main_effects(self) -> Floats:
        """Each bin's value, with a row for each linear predictor."""
        return sum((lines.values() for lines in self.lines), self.curves.values())

    def adapt(self) -> None:
        """Let the priors of the main effects learn from the fit so far."""
        w = self._row_weights
        self.lines = [part for lines in self.lines for part in lines.parted(w, self.dispersion)]
        self.curves.sharpen()
        self._is_weighed = False

    def residuals(self) -> list[Residuals]:
        return self._centred(self._working_residuals())

    def add(self, surfaces: Surfaces, pairs: Ints) -> None:
        """Add some pairs to the fit's surfaces, or if it has none, to these ``surfaces``."""
        self.surfaces = (self.surfaces or surfaces).with_more(pairs, self.w)

    def settle(self, most_steps: int, tolerance: float) -> None:
        """Take steps until one changes the mean deviance by less than so much of the dispersion."""
        for _ in range(most_steps):
            if self._step() < tolerance:
                break

    def _step(self) -> float:
        """Take a Newton step. Returns its squared length for each row, over the dispersion."""
        terms = self._terms()
        for term in () if self._is_weighed else terms:
            term.weigh(self.w)
        self._is_weighed = True
        parameters = [] if self._is_quadratic else [p for term in terms for p in term.parameters()]
        before = [part.copy() for part in parameters]
        r = self._working_residuals()
        for _ in range(_SWEEPS):
            centred = enumerate(self._centred(r))
            df = sum(term.sweep(k, residuals) for k, residuals in centred for term in terms)
            self.df = self.likelihood.contrasts + df
            if self.signs:
                keep_monotone(self.signs, self.curves, self.surfaces, r[0])
        step, length = r, 0.0
        for rows in self._slices:
            step[:, rows] = -self.slope[:, rows] / self.w[:, rows] - r[:, rows]
            change = self.w[:, rows] * step[:, rows]
            length += float(np.vdot(change, step[:, rows]))
            if self._is_quadratic:
                self.slope[:, rows] += change
        if self._is_quadratic:
            self.eta += step
        elif (share := self._advance(step, length)) < 1:
            for part, old in zip(parameters, before, strict=True):
                part += (1 - share) * (old - part)
        return length / (self.dispersion * len(r[0]))

    def _advance(self, step: Floats, length: float) -> float:
        """Move η along a step, as far as the loss is near its quadratic model. Returns how far."""
        before = np.vdot(self.slope, step)
        for halvings in range(_MOST_HALVINGS):
            share = 0.5**halvings
            for rows, part in self._parts():
                eta = self.null[:, None] + self.eta[:, rows] + share * step[:, rows]
                self.slope[:, rows], w = part.working(eta)
                np.maximum(w, _LEAST_WEIGHT * self._first_w[:, rows], out=self.w[:, rows])
            if np.vdot(self.slope, step) - before <= _OVERSHOOT * length:
                break
        self.eta += np.multiply(step, share, out=step)
        self._is_weighed = False
        return share

    def _working_residuals(self) -> Floats:
        r = self.slope / self.w
        return np.negative(r, out=r)

    def _terms(self) -> list[Lines | CurveTerms | Surfaces]:
        return [*([self.surfaces] if self.surfaces else []), *self.lines, self.curves]

    def _centred(self, r: Floats) -> list[Residuals]:
        """Centre r in place, as the sweeps want it, and estimate the dispersion.

        That is the slopes' variance over their information, so the family's need not be right.
        """
        squares, weight = map(sum, zip(*map(centre, r, self.w), strict=True))
        variance, used = squares / weight, min(self.df / r.size, 0.75)
        if self._is_uneven:  # The heaviest rows can be fitted exactly, so count all alike.
            squares = weight = 0
            for rows in self._slices:
                even = self.w[:, rows] / (self._first_w[:, rows] / self._first_mean)
                squares += np.vdot(even * self.w[:, rows], r[:, rows] ** 2)
                weight += even.sum()
            variance = max(variance, squares / weight)
        self.dispersion = max(variance / (1 - used), self._least_dispersion)
        shared = self.dispersion, max(1 - used, 0.5), self._odds
        return [Residuals(*r_and_w, *shared) for r_and_w in zip(r, self.w, strict=True)]
