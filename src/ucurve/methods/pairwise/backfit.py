"""Newton's method on a likelihood, where sweeps of backfitting take each step."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ucurve.methods.pairwise.bins import Binned
from ucurve.methods.pairwise.monotone import keep_monotone
from ucurve.methods.pairwise.sweeps import Residuals, centre
from ucurve.methods.pairwise.terms import CurveTerms, Interaction, Lines
from ucurve.numerics.arrays import TIE, Floats, slices
from ucurve.responses.likelihood import Likelihood

# A row keeps this share of its weight under the null model, and enough to bound its working
# residual. A rare class's would be one over its share, and the first step would run away.
_LEAST_WEIGHT, _MOST_RESIDUAL = 0.001, 16.0
# Where events are rare or easy to predict, the deviance is about so many times the information.
_DEVIANCE_A_WEIGHT = 6.0
# A step is halved while the loss curves so many times more along it than was assumed.
_OVERSHOOT, _MOST_HALVINGS = 1.3, 12
_SWEEPS = 2
# Where classes are nearly separated, shrunken probabilities are too timid, and the residuals show
# less dispersion than the family's. It may then fall as the information has, to this share.
_UNDERDISPERSED = 0.5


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
        self.binned, self.row_weights, self.likelihood, self._parts = training
        self.signs, self._is_quadratic = signs, is_quadratic
        self._begin()

    def _begin(self) -> None:
        binned, w, likelihood = self.binned, self.row_weights, self.likelihood
        signs, is_quadratic = self.signs, self._is_quadratic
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
        if not is_quadratic:
            for rows in self._slices:
                self._bound(rows, self.w[:, rows])
        self.curves = CurveTerms(binned, len(self.null))
        numbers = [j for j, axis in enumerate(binned.axes) if axis.varies and j not in signs]
        self.lines = [Lines(binned, w, np.array(numbers), len(self.null))] if numbers else []
        self.interactions: list[Interaction] = []
        self._is_weighed = False
        # The more curves there are for each row, the more of them must be nothing.
        self._odds = 16 + 200 * len(binned.axes) / len(w)
        self.df = float(likelihood.contrasts)
        # So that an exact fit still has a dispersion to divide by.
        self._exact = 1e-14 * float(np.vdot(self.slope, self.slope) / self.w.sum()) + 1e-300
        self._least_dispersion = likelihood.least_dispersion
        self.dispersion = np.nan

    def unchanging(self) -> list[np.ndarray]:
        """The arrays over rows that a copy of the fit can share."""
        return [self.binned.bins.codes, self.row_weights, self._first_w]

    def main_effects(self) -> Floats:
        """Each bin's value, with a row for each linear predictor."""
        return sum((lines.values() for lines in self.lines), self.curves.values())

    def adapt(self) -> None:
        """Let the priors of the main effects learn from the fit so far."""
        w = self.row_weights
        self.lines = [part for lines in self.lines for part in lines.parted(w, self.dispersion)]
        self.curves.sharpen()
        self._is_weighed = False

    def residuals(self) -> list[Residuals]:
        return self._centred(self._working_residuals())

    def note_sharp_residuals(self) -> None:
        """Keep the residuals of a fit that has only boxes, where no curve has blurred the rest."""
        self.sharp_residuals = [res._replace(w=res.w.copy()) for res in self.residuals()]

    def deviance(self, most_rows: float = np.inf) -> float:
        """Roughly the deviance that is left, on the weights' scale, of at most so many rows."""
        rows = self.w.shape[1]
        most = np.inf if self._is_quadratic else _DEVIANCE_A_WEIGHT * float(self.w.sum())
        return min(self.dispersion * rows, most) * min(most_rows / rows, 1)

    def add(self, terms: Sequence[Interaction]) -> None:
        for term in self.interactions:
            term.reopen()
        for term in terms:
            term.weigh(self.w)
        self.interactions = [*self.interactions, *terms]

    def restart(self) -> None:
        """Go back to the null model, with the same terms."""
        terms = self.interactions
        self._begin()
        for term in terms:
            term.clear()
        self.add(terms)

    def settle(self, most_steps: int, tolerance: float, *, only_boxes: bool = False) -> None:
        """Take steps until one changes the deviance by less than this share of it."""
        # Boxes go first, as the plainest account of what they cover, and then the newest terms.
        boxes = [term for term in self.interactions if term.is_box]
        tables = [term for term in self.interactions[::-1] if not term.is_box]
        terms: list[Lines | CurveTerms | Interaction] = [*boxes]
        terms += [] if only_boxes else [*tables, *self.lines, self.curves]
        for _ in range(most_steps):
            if self._step(terms) < tolerance * self.deviance():
                break

    def _step(self, terms: Sequence[Lines | CurveTerms | Interaction]) -> float:
        """Take a Newton step in some terms. Returns its squared length."""
        for term in () if self._is_weighed else terms:
            term.weigh(self.w)
        self._is_weighed = self.curves in terms
        parameters = [] if self._is_quadratic else [p for term in terms for p in term.parameters()]
        before = [part.copy() for part in parameters]
        r = self._working_residuals()
        for _ in range(_SWEEPS):
            centred = enumerate(self._centred(r))
            df = sum(term.sweep(k, residuals) for k, residuals in centred for term in terms)
            self.df = self.likelihood.contrasts + df
            if self.signs:
                keep_monotone(self.signs, self.curves, self.interactions, r[0])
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
        return length

    def _advance(self, step: Floats, length: float) -> float:
        """Move η along a step, as far as the loss is near its quadratic model. Returns how far."""
        before = np.vdot(self.slope, step)
        for halvings in range(_MOST_HALVINGS):
            share = 0.5**halvings
            for rows, part in self._parts():
                eta = self.null[:, None] + self.eta[:, rows] + share * step[:, rows]
                self.slope[:, rows], w = part.working(eta)
                self._bound(rows, w)
            if np.vdot(self.slope, step) - before <= _OVERSHOOT * length:
                break
        self.eta += np.multiply(step, share, out=step)
        self._is_weighed = False
        return share

    def _working_residuals(self) -> Floats:
        r = self.slope / self.w
        return np.negative(r, out=r)

    def _bound(self, rows: slice, w: Floats) -> None:
        """Set some rows' working weights. Raising them shortens steps, but keeps the optimum."""
        w = np.maximum(w, _LEAST_WEIGHT * self._first_w[:, rows])
        np.maximum(w, np.abs(self.slope[:, rows]) / _MOST_RESIDUAL, out=self.w[:, rows])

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
        self.dispersion = max(variance / (1 - used), self._exact)
        if self._least_dispersion > self.dispersion:
            left = min(max(float(self.w.mean() / self._first_mean.mean()), _UNDERDISPERSED), 1)
            self.dispersion = max(self.dispersion, left * self._least_dispersion)
        shared = self.dispersion, max(1 - used, 0.5), self._odds
        return [Residuals(*r_and_w, *shared) for r_and_w in zip(r, self.w, strict=True)]
