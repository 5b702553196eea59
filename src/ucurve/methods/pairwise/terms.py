"""The terms of a fit: their priors, and their coefficients for each linear predictor.

Each kind can ``weigh`` new working weights, and ``sweep`` one predictor, which returns its df.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import prod

import numpy as np

from ucurve.methods.pairwise import sweeps
from ucurve.methods.pairwise.bins import BinCodes, Binned, Cells, sum_by
from ucurve.methods.pairwise.margins import Margin
from ucurve.methods.pairwise.priors import CurvePrior, LinePrior
from ucurve.methods.pairwise.sweeps import Bases, CurveFit, LineFit, Residuals, TableFit, TablePrior
from ucurve.numerics.arrays import Floats, Ints, frozen
from ucurve.numerics.mapped import in_turn

# The lines' columns are kept if they have no more cells.
_SMALL = 2**20
# A slope of so many standard errors stands out.
_STANDS_OUT = 3.0
# An interaction keeps each row's cell, unless there are more rows than this.
_KEPT_CELLS = 100_000
# Beside a pass over so many rows, it costs little to choose a candidate's roughness at each rating.
_MANY_ROWS = 4_000
_ONE, _ONES = np.ones((1, 1)), np.ones((1, 1, 1))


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
        smooth = self.binned.by_bin(np.array([fit.smooth.T for fit in self.fits]))
        rest = [fit.rough + fit.correction for fit in self.fits]
        return np.asarray(np.einsum("okb,kb->ob", smooth, self.prior.basis) + rest)

    def df(self) -> Floats:
        """Each axis's degrees of freedom, over all linear predictors."""
        return np.asarray(np.sum([fit.df for fit in self.fits], axis=(0, 2)))

    def sharpen(self) -> None:
        """Move half of each walk's variance to where it has moved, so that a step can be sharp."""
        steps, rough = self.prior.steps, np.array([fit.rough for fit in self.fits])
        moves = np.where(steps > 0, np.append(np.abs(np.diff(rough)).sum(axis=0), 0), 0)
        moves /= np.maximum(self.binned.by_bin(self.binned.by_axis(moves)), 1e-300)
        self.prior = self.prior._replace(steps=(steps + moves) / 2)


class Interaction:
    """The table of a pair or a triple, which starts at zero. Its prior is its margins' product.

    A box has margins that are conditions, and so one coefficient.
    """

    def __init__(self, bins: BinCodes, margins: Sequence[Margin], outputs: int) -> None:
        self.margins, self._bins = tuple(margins), bins
        self.axes = tuple(margin.axis for margin in margins)
        self.groups = tuple(margin.groups for margin in margins)
        self.shape = tuple(len(margin.basis) for margin in margins)
        self.prior = TablePrior(
            _padded(margin.basis for margin in margins),
            _padded(margin.transposed for margin in margins),
            _padded(margin.variances for margin in margins),
            _padded((margin.kernels for margin in margins), _ONES),
            prod(margin.redundancy for margin in margins),
        )
        cells, columns = prod(self.shape), prod(len(margin.spectrum) for margin in margins)
        shapes = cells, columns, columns, cells, 2
        self.fits = [TableFit(np.zeros(3, int), *map(np.zeros, shapes)) for _ in range(outputs)]
        self._is_open, self._cells = [True] * outputs, None
        if bins.codes.shape[1] <= _KEPT_CELLS:
            self._cells = self.cells()
        self.is_box = self.is_named = False

    def cells(self) -> Cells:
        """Each row's position in the flat table."""
        return self._bins.cells(self.axes, self.groups) if self._cells is None else self._cells

    def weigh(self, w: Floats) -> None:
        squares, cells = _padded(margin.squares for margin in self.margins), self.cells()
        for fit, weights in zip(self.fits, frozen(w), strict=True):
            sum_by(cells, weights, fit.weight)
            fit.information[:] = sweeps.contract(fit.weight, squares)

    def clear(self) -> None:
        for part in (*self.parameters(), *(fit.state for fit in self.fits)):
            part[:] = 0
        self.reopen()

    def reopen(self) -> None:
        """Let the next sweep choose the roughness again."""
        self._is_open = [True] * len(self.fits)

    def evidence(self, k: int, residuals: Residuals) -> float:
        """Twice the log evidence for the term at its best prior, if it were added alone."""
        return self._sweep(k, residuals, moves=False)

    def sweep(self, k: int, residuals: Residuals) -> float:
        self._sweep(k, residuals, moves=True)
        return float(self.fits[k].state[1])

    def _sweep(self, k: int, residuals: Residuals, *, moves: bool) -> float:
        is_open = self._is_open[k]
        self._is_open[k] = not moves and len(residuals.r) > _MANY_ROWS
        return sweeps.sweep_table(self.cells(), self.prior, residuals, self.fits[k], is_open, moves)

    def parameters(self) -> list[Floats]:
        return [part for fit in self.fits for part in (fit.coefficients, fit.correction)]

    def values(self) -> Floats:
        """The table, with a first axis for the linear predictors."""
        transposes = self.prior.transposes
        tables = [sweeps.contract(f.coefficients, transposes) + f.correction for f in self.fits]
        return np.reshape(tables, (-1, *self.shape))

    def df(self) -> float:
        return float(sum(fit.state[1] for fit in self.fits))


def _padded(matrices: Iterable[Floats], last: Floats = _ONE) -> Bases:
    first, second, third, *_ = *matrices, last
    return first, second, third
