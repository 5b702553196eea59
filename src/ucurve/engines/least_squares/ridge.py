"""Ridge regression: every λ from one eigendecomposition."""

from dataclasses import dataclass

import numpy as np

from ucurve.engines.linear_path import LinearPath
from ucurve.engines.training import TrainingSet
from ucurve.models.inference import Bands
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats
from ucurve.numerics.factor import REDUNDANT, WELL_CONDITIONED
from ucurve.numerics.losses import SQUARED


@dataclass(frozen=True)
class Spectrum:
    """The principal components of Z: their variances, and y's coordinates ``qty`` on them.

    Z · ``axes`` has orthonormal columns. Unpenalised ones have an infinite variance.
    """

    variances: Floats
    axes: Floats
    qty: Floats

    @classmethod
    def of(cls, training: TrainingSet, factors: Floats, least_penalty: float) -> "Spectrum":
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
        least_safe = max(WELL_CONDITIONED * variances[-1], 1e6 * noise)
        if max(variances[0], 0) + least_penalty < least_safe:
            return cls._by_svd(training, factors)
        variances, vectors = variances[variances > noise], vectors[:, variances > noise]
        axes = np.zeros((training.width, len(variances)))
        axes[live] = Z.T @ (vectors / variances) if wide else vectors / variances**0.5
        axes[live] *= scales[:, None]
        qty = training.root()[:, -1] @ vectors if wide else training.gram()[-1, :-1] @ axes
        return cls(variances, axes, qty)

    @classmethod
    def _by_svd(cls, training: TrainingSet, factors: Floats) -> "Spectrum":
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


def with_bands(
    training: TrainingSet, spectrum: Spectrum, path: LinearPath, position: int
) -> LinearModel:
    """A curve's model, with the posterior bands that come of taking the penalty as a prior."""
    root = spectrum.axes * np.sqrt(spectrum.keep(path.knobs / training.n)[:, position])
    bands = posterior_bands(training, root, path.df[position], path, position)
    return path.plain_model(position).with_each(bands=[bands])


def posterior_bands(
    training: TrainingSet, root: Floats, df: float, path: LinearPath, position: int
) -> Bands:
    """Bands from a root of the slopes' covariance over σ²/n, and the residuals at this df."""
    spare = max(training.n - df, 1e-3)
    scale = np.sqrt(path.training_loss(SQUARED)[position] / spare)
    return Bands(training.covariance_root(root) * scale, float(spare))
