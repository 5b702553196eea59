"""Ridge regression: every λ from one eigendecomposition."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.methods.base import GRID_SIZE, Path, PreparedMethod, Shortcut, Workspace
from ucurve.methods.linear.family import leverage_shortcut
from ucurve.methods.linear.path import LinearPath
from ucurve.methods.linear.penalised import Penalised, PenalisedFamily, Penalty
from ucurve.methods.linear.predictor import Bands, LinearPredictor
from ucurve.methods.linear.training import Training
from ucurve.methods.logistic.penalised import LogisticRidge
from ucurve.numerics.arrays import Floats
from ucurve.numerics.factor import REDUNDANT, WELL_CONDITIONED
from ucurve.numerics.losses import SQUARED


@dataclass(frozen=True, kw_only=True)
class Ridge(Penalised):
    """Minimise RSS + λ‖β‖² on standardised predictors. ``grid`` holds values of λ."""

    kind = "ridge"
    allowance = np.inf

    def prepare(self, space: Workspace) -> PreparedMethod:
        return ridge_family(space, space.sample.design, self.penalty(space.sample.design))


def ridge_family(space: Workspace, design: Design, penalty: Penalty) -> PreparedMethod:
    return (RidgeFamily if design.classes is None else LogisticRidge)(space, design, penalty)


@dataclass(frozen=True)
class Spectrum:
    """The principal components of Z: their variances, and y's coordinates ``qty`` on them.

    Z · ``axes`` has orthonormal columns. Unpenalised ones have an infinite variance.
    """

    variances: Floats
    axes: Floats
    qty: Floats

    @classmethod
    def of(cls, training: Training, factors: Floats, least_penalty: float) -> "Spectrum":
        """Decompose the cross-products if the penalty keeps that accurate, and else the root."""
        live, wide = training.live, training.regression.is_wide
        if not len(live):
            return cls(np.empty(0), np.empty((training.width, 0)), np.empty(0))
        if not factors.all():
            return cls._by_svd(training, factors)
        scales = factors[live] ** -0.5
        if wide:
            plain = len(live) == training.width and (scales == 1).all()
            Z = training.root()[:, :-1] if plain else training.root()[:, live] * scales
            variances, vectors = np.linalg.eigh(Z @ Z.T)
        else:
            variances, vectors = np.linalg.eigh(training.gram_of(live) * np.outer(scales, scales))
        # Centring takes one dimension from the rows, which is no sign of poor conditioning.
        centred = int(wide and training.intercept)
        variances, vectors = variances[centred:], vectors[:, centred:]
        noise = max(1e-14 * variances[-1], float(np.square(training.rounding[live] * scales).sum()))
        if max(variances[0], 0) + least_penalty < max(
            WELL_CONDITIONED * variances[-1], 1e6 * noise
        ):
            return cls._by_svd(training, factors)
        variances, vectors = variances[variances > noise], vectors[:, variances > noise]
        axes = np.zeros((training.width, len(variances)))
        axes[live] = scales[:, None] * (
            Z.T @ (vectors / variances) if wide else vectors / variances**0.5
        )
        qty = training.root()[:, -1] @ vectors if wide else training.gram()[-1, :-1] @ axes
        return cls(variances, axes, qty)

    @classmethod
    def _by_svd(cls, training: Training, factors: Floats) -> "Spectrum":
        """Fit the unpenalised columns, and decompose what they leave of the others, rescaled."""
        root, live = training.root(), training.live
        free = training.least_squares(live[factors[live] == 0], by_rows=True).axes(training.width)
        live, basis = live[factors[live] > 0], root[:, :-1] @ free
        explained, scales = basis.T @ root[:, live], factors[live] ** -0.5
        rest = (root[:, live] - basis @ explained) * scales
        left, singular, right = np.linalg.svd(rest, full_matrices=False)
        right *= scales
        real = singular > np.abs(right) @ np.maximum(REDUNDANT / 4, training.rounding[live])
        axes = np.zeros((training.width, real.sum()))
        axes[live] = right[real].T / singular[real]
        axes -= free @ (explained @ axes[live])
        return cls(
            np.append(np.full(free.shape[1], np.inf), singular[real] ** 2),
            np.hstack([free, axes]),
            root[:, -1] @ np.hstack([basis, left[:, real]]),
        )

    def keep(self, penalties: Floats) -> Floats:
        """The share d / (d + λ) of each component that each penalty keeps."""
        free = np.isinf(self.variances)[:, None]
        return 1 / (1 + np.where(free, 0, penalties) / self.variances[:, None])

    def solve(self, penalties: Floats) -> tuple[Floats, Floats]:
        """The coefficients and degrees of freedom under penalties on the mean square's scale."""
        keep = self.keep(penalties)
        return self.axes @ (keep * self.qty[:, None]), keep.sum(axis=0)


class RidgeFamily(PenalisedFamily):
    q = 2

    def default_grid(self) -> Floats:
        """From keeping 0.01% of the strongest component to keeping 99.9% of the weakest."""
        variances = self._whole_spectrum.variances
        variances = variances[np.isfinite(variances)]
        if not len(variances):
            return np.ones(1)
        # Bumps overlap so much that their weakest components are never worth fitting.
        least = 1e-3 * variances.min() if self.penalty.raw is None else 1e-5 * variances.max()
        return len(self.sample) * np.geomspace(1e4 * variances.max(), least, GRID_SIZE)

    def fit(self, rows: Rows, knobs: Floats) -> LinearPath:
        training = self.training(rows)
        penalties = knobs / training.n
        spectrum = self._spectrum(training, penalties)
        if self.penalty.raw is not None and rows.is_everything:
            return _BandedPath(training, knobs, spectrum)
        return LinearPath(training, knobs, *spectrum.solve(penalties))

    def noise(self, training: Training, path: Path) -> float | None:
        if self.penalty.raw is None or training.width + 1 >= training.n:
            return super().noise(training, path)
        least = self._least_penalised if training is self.whole else path
        rss = training.n * least.mean_loss(path.rows, SQUARED)[-1]
        return float(rss / (training.n - least.df[-1]))

    def leave_one_out(self, path: Path) -> Shortcut:
        training = self.training(path.rows)
        penalties = path.knobs / training.n
        spectrum = self._spectrum(training, penalties)
        return leverage_shortcut(training, spectrum.axes, spectrum.qty, spectrum.keep(penalties))

    @cached_property
    def _whole_spectrum(self) -> Spectrum:
        """Bumps are collinear, and their default grid never needs the weakest components."""
        least = 0 if self.penalty.raw is None else np.inf
        return Spectrum.of(self.whole, self.penalty.on(self.whole), least)

    @cached_property
    def _least_penalised(self) -> LinearPath:
        if self.penalty.raw is None:
            return self._unpenalised
        return self._alone(self.default_grid()[-1] / 8)

    def _spectrum(self, training: Training, penalties: Floats) -> Spectrum:
        if training is self.whole:
            strongest = self._whole_spectrum.variances.max(initial=0)
            if self.penalty.raw is None or penalties.min() >= WELL_CONDITIONED * strongest:
                return self._whole_spectrum
        return Spectrum.of(training, self.penalty.on(training), float(penalties.min()))


class _BandedPath(LinearPath):
    """For curves: the penalty is a prior, and its posterior gives bands."""

    def __init__(self, training: Training, knobs: Floats, spectrum: Spectrum) -> None:
        super().__init__(training, knobs, *spectrum.solve(knobs / training.n))
        self.training, self.spectrum = training, spectrum

    def model(self, position: int) -> LinearPredictor:
        training, spare = self.training, max(self.training.n - self.df[position], 1e-3)
        root = self.spectrum.axes * np.sqrt(
            self.spectrum.keep(self.knobs / training.n)[:, position]
        )
        scale = np.sqrt(self.mean_loss(self.rows, SQUARED)[position] / spare)
        bands = Bands(training.covariance_root(root) * scale, float(spare))
        return replace(super().model(position), bands=bands)
