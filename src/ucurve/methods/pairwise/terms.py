"""The terms of a fit: their priors, and their coefficients for each linear predictor.

Each kind can ``weigh`` new working weights, and ``sweep`` one predictor, which returns its df.
"""

from collections.abc import Iterator

import numpy as np

from ucurve.methods.pairwise import sweeps
from ucurve.methods.pairwise.bins import Binned
from ucurve.methods.pairwise.priors import CurvePrior, LinePrior, Margins
from ucurve.methods.pairwise.sweeps import CurveFit, LineFit, Pairs, Residuals, SurfaceFit
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.mapped import in_turn

# The lines' columns are kept if they have no more cells.
_SMALL = 2**20
# A slope of so many standard errors stands out.
_STANDS_OUT = 3.0


class Lines:
    """Some numbers' straight lines, under one ridge: backfitting is slow on correlated ones."""

    def __init__(self, binned: Binned, w: Floats, axes: Ints, outputs: int) -> None:
        self.binned, self.prior = binned, LinePrior.of(binned, w, axes)
        self._kept = list(self._components()) if len(axes) * len(w) <= _SMALL else None
        components = self.prior.rotation.shape[1]
        self.fits = [
            LineFit(*map(np.zeros, (components, components, 1, 1))) for _ in range(outputs)
        ]

    def weigh(self, w: Floats) -> None:
        sums, squares = np.zeros((2, len(w), self.prior.rotation.shape[1]))
        for rows, Z, Z2 in self._kept or self._components():
            sums += w[:, rows] @ Z
            squares += w[:, rows] @ Z2
        information = np.maximum(squares - sums**2 / w.sum(axis=1, keepdims=True), 0)
        for fit, row in zip(self.fits, information, strict=True):
            fit.information[:] = row

    def sweep(self, k: int, residuals: Residuals) -> float:
        bins, prior, fit = self.binned.bins, self.prior, self.fits[k]
        totals, change = np.zeros(len(prior.axes)), np.zeros(len(residuals.r))
        for some in in_turn(bins.codes, 0, len(totals)):
            sweeps.sum_lines(bins, prior, residuals, totals, *some)
        step = sweeps.step_of_lines(gradient := totals @ prior.rotation, residuals, fit)
        for some in in_turn(bins.codes, 0, len(totals)):
            sweeps.add_lines(bins, prior, prior.rotation @ step, change, *some)
        sweeps.move_lines(step, gradient, change, residuals, fit)
        return float(fit.df[0])

    def parameters(self) -> list[Floats]:
        return [fit.coefficients for fit in self.fits]

    def slopes(self) -> Floats:
        """The slopes on the standardised scale, with a row for each linear predictor."""
        return np.array([self.prior.rotation @ fit.coefficients for fit in self.fits])

    def values(self) -> Floats:
        """Each bin's value, with a row for each linear predictor."""
        slopes = np.zeros((len(self.fits), len(self.binned.axes)))
        slopes[:, self.prior.axes] = self.slopes()
        return np.asarray(self.prior.values * self.binned.by_bin(slopes))

    def df(self) -> Floats:
        """Each axis's degrees of freedom, over all linear predictors."""
        df = np.zeros(len(self.binned.axes))
        for fit in self.fits:
            kept = 1 - 1 / (1 + fit.sizes * fit.information)
            df[self.prior.axes] += self.prior.rotation**2 @ kept * fit.df / max(kept.sum(), 1e-300)
        return df

    def parted(self, w: Floats, dispersion: float) -> list["Lines"]:
        """The lines that stand out, and the rest, so that a few don't spare all from shrinkage."""
        slopes, squares = self.slopes(), self.prior.rotation**2
        posterior = (fit.sizes / (1 + fit.sizes * fit.information) for fit in self.fits)
        variances = np.array([squares @ components for components in posterior])
        stands_out = (slopes**2 > _STANDS_OUT**2 * dispersion * variances).any(axis=0)
        if stands_out.all() or not stands_out.any():
            return [self]
        parts = []
        for chosen in (stands_out, ~stands_out):
            parts.append(part := Lines(self.binned, w, self.prior.axes[chosen], len(slopes)))
            for fit, row in zip(part.fits, slopes[:, chosen], strict=True):
                fit.coefficients[:] = row @ part.prior.rotation
        return parts

    def _components(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """Some rows, their values on the principal components, and the squares of those."""
        for rows, values in self.prior.chunks(self.binned):
            Z = values.T @ self.prior.rotation
            yield rows, Z, Z**2


class CurveTerms:
    """The smooth and the rough parts of the numbers' main effects, and the categories' effects."""

    def __init__(self, binned: Binned, outputs: int) -> None:
        self.binned, self.prior = binned, CurvePrior.of(binned)
        axes, (columns, bins) = len(binned.axes), self.prior.basis.shape
        shapes = bins, (axes, columns), (axes, columns), bins, bins, (axes, 2), (axes, 2)
        self.fits = [CurveFit(*map(np.zeros, shapes)) for _ in range(outputs)]

    def weigh(self, w: Floats) -> None:
        for fit, weights in zip(self.fits, w, strict=True):
            for some in in_turn(self.binned.bins.codes, 0, len(self.binned.axes)):
                sweeps.weigh_curves(self.binned.bins, self.prior, weights, fit, *some)

    def sweep(self, k: int, residuals: Residuals) -> float:
        given = self.binned.bins, self.prior, residuals, self.fits[k]
        ranges = in_turn(self.binned.bins.codes, 0, len(self.binned.axes), step=-1)
        return sum(sweeps.sweep_curves(*given, *some) for some in ranges)

    def parameters(self) -> list[Floats]:
        return [part for fit in self.fits for part in (fit.smooth, fit.rough, fit.correction)]

    def values(self) -> Floats:
        """Each bin's value, with a row for each linear predictor."""
        values = [sweeps.curve_values(self.binned.bins, self.prior, fit) for fit in self.fits]
        return np.array(values)

    def df(self) -> Floats:
        """Each axis's degrees of freedom, over all linear predictors."""
        return np.asarray(np.sum([fit.df for fit in self.fits], axis=(0, 2)))

    def sharpen(self) -> None:
        """Move half of each walk's variance to where it has moved, so that a step can be sharp."""
        steps, rough = self.prior.steps, np.array([fit.rough for fit in self.fits])
        moves = np.where(steps > 0, np.append(np.abs(np.diff(rough)).sum(axis=0), 0), 0)
        moves /= np.maximum(self.binned.by_bin(self.binned.by_axis(moves)), 1e-300)
        self.prior = self.prior._replace(steps=(steps + moves) / 2)


class Surfaces:
    """The surfaces of some ``pairs`` of margins, which start at zero."""

    def __init__(self, margins: Margins, pairs: Ints, outputs: int) -> None:
        sizes = (counts[pairs].prod(axis=1) for counts in (margins.bins, margins.columns))
        cells, coefficients = (np.append(0, np.cumsum(counts)) for counts in sizes)
        self.margins, self.pairs = margins, Pairs(pairs, cells, coefficients)
        shapes = cells[-1], coefficients[-1], coefficients[-1], cells[-1], len(pairs), len(pairs)
        self.fits = [SurfaceFit(*map(np.zeros, shapes)) for _ in range(outputs)]

    def __len__(self) -> int:
        return len(self.pairs.margins)

    def with_more(self, pairs: Ints, w: Floats) -> "Surfaces":
        more = Surfaces(self.margins, np.vstack([self.pairs.margins, pairs]), len(self.fits))
        for old, new in zip(self.fits, more.fits, strict=True):
            for source, target in zip(old, new, strict=True):
                target[: len(source)] = source
        more.weigh(w, start=len(self))
        return more

    def weigh(self, w: Floats, start: int = 0) -> None:
        for fit, weights in zip(self.fits, w, strict=True):
            for some in in_turn(self.margins.codes, start, len(self)):
                sweeps.weigh_surfaces(self.margins, self.pairs, weights, fit, *some)

    def sweep(self, k: int, residuals: Residuals) -> float:
        given = self.margins, self.pairs, residuals, self.fits[k]
        ranges = in_turn(self.margins.codes, 0, len(self), step=-1)
        return sum(sweeps.sweep_surfaces(*given, *some) for some in ranges)

    def evidence(self, k: int, residuals: Residuals) -> Floats:
        given = self.margins, self.pairs, residuals, self.fits[k]
        ranges = in_turn(self.margins.codes, 0, len(self))
        return np.hstack([[], *(sweeps.surface_evidence(*given, *some) for some in ranges)])

    def parameters(self) -> list[Floats]:
        return [part for fit in self.fits for part in (fit.coefficients, fit.correction)]

    def values(self) -> Floats:
        """Each cell's value, with a row for each linear predictor."""
        return np.array([sweeps.surface_values(self.margins, self.pairs, f) for f in self.fits])

    def table(self, cells: Floats, p: int) -> Floats:
        """A view of one pair's part of an array over all cells."""
        part = cells[self.pairs.cells[p] : self.pairs.cells[p + 1]]
        return part.reshape(self.margins.bins[self.pairs.margins[p]])

    def df(self) -> Floats:
        return np.asarray(np.sum([fit.df for fit in self.fits], axis=0))
