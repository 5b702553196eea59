"""The least-squares engine."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ucurve.data.rows import Rows
from ucurve.engines.absorbed.ridge import absorbs
from ucurve.engines.base import Engine
from ucurve.engines.least_squares.absorbed import LeastSquaresRidge
from ucurve.engines.least_squares.lasso import (
    LASSO_UNSETTLED,
    elastic_net_df,
    least_penalty_for_none,
    sparse_path,
)
from ucurve.engines.least_squares.ridge import Spectrum, with_bands
from ucurve.engines.least_squares.smooth import Smoothness
from ucurve.engines.least_squares.subsets import LeastSquaresProblem
from ucurve.engines.least_squares.unpenalised import leverage_shortcut, refined, with_tests
from ucurve.engines.linear_path import LinearPath, Solutions
from ucurve.engines.path import GRID_SIZE, Path, Shortcut
from ucurve.engines.penalty import Blocks, Penalty
from ucurve.engines.reml import REML_UNSETTLED
from ucurve.engines.search.candidates import Candidates, SubsetProblem
from ucurve.engines.training import Reduction, TrainingSet
from ucurve.numerics import criteria
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.factor import WELL_CONDITIONED
from ucurve.numerics.losses import SQUARED, Loss
from ucurve.numerics.threads import Memo
from ucurve.responses.links import Identity


class LeastSquares(Engine):
    is_exact = True

    def path(self, training: TrainingSet, knobs: Floats, solutions: Solutions) -> LinearPath:
        return _MomentsPath(training, knobs, solutions)

    def unpenalised(self, training: TrainingSet, se: str) -> Solutions:
        factor, beta = self._reduce(training), np.zeros((training.width, 1))
        beta[factor.kept, 0] = factor.solve(factor.qty)
        solutions = _solutions(training, beta, np.array([float(len(factor.kept))]))
        complete = partial(with_tests, training, factor.kept, se)
        return replace(solutions, kept=factor.kept, complete=complete)

    def refit(self, training: TrainingSet, sets: list[Ints], *, symmetric: bool) -> Solutions:
        solutions = _solutions(training, *training.refit(sets))
        solutions.complete = lambda path, k: refined(training, sets[k], path, tested=False)[0]
        return solutions

    def ridge(self, training: TrainingSet, penalty: Penalty, knobs: Floats) -> Solutions:
        if absorbs(self.regression, penalty):
            ridge = LeastSquaresRidge(training, penalty.factors)
            return _solutions(training, *ridge.solve(knobs / training.n))
        spectrum = self._spectrum(training, penalty, knobs)
        solutions = _solutions(training, *spectrum.solve(knobs / training.n))
        if penalty.raw is not None and training is self.whole:
            solutions.complete = partial(with_bands, training, spectrum)
        return solutions

    def ridge_grid(self, penalty: Penalty) -> Floats:
        """Values of λ, from keeping 0.01% of the strongest component to 99.9% of the weakest."""
        if absorbs(self.regression, penalty):
            variances = LeastSquaresRidge(self.whole, penalty.factors).normal.extreme_variances()
        else:
            variances = self._whole_spectrum(penalty).variances
        variances = variances[np.isfinite(variances)]
        if not len(variances):
            return np.ones(1)
        # Bumps overlap so much that their weakest components are never worth fitting.
        least = 1e-3 * variances.min() if penalty.raw is None else 1e-5 * variances.max()
        return len(self.sample) * np.geomspace(1e4 * variances.max(), least, GRID_SIZE)

    def elastic_net(
        self, training: TrainingSet, penalty: Penalty, knobs: Floats, l1_ratio: float, *, df: bool
    ) -> Solutions:
        factors, penalties = penalty.factors, knobs / training.y_sd
        if l1_ratio == 0:
            spectrum = Spectrum.of(training, factors, float(penalties.min()))
            return _solutions(training, *spectrum.solve(penalties))
        beta, converged = sparse_path(training, factors, penalties, l1_ratio)
        l2 = np.minimum(penalties, 1e300) * (1 - l1_ratio) if df and l1_ratio < 1 else np.empty(0)
        solutions = _solutions(training, beta, elastic_net_df(training, beta, factors, l2))
        solutions.notes = [] if converged else [LASSO_UNSETTLED]
        return solutions

    def lasso_top(self, penalty: Penalty) -> float:
        return self.whole.y_sd * max(least_penalty_for_none(self.whole, penalty.factors), 1e-10)

    def smooth(self, training: TrainingSet, blocks: Blocks, multipliers: Floats) -> Solutions:
        beta, df = np.zeros((training.width, len(multipliers))), np.zeros(len(multipliers))
        columns, free = blocks.usable(training)
        if not len(columns):
            return _solutions(training, beta, df)
        smoothness = Smoothness(training, blocks, columns, free)
        for k, multiplier in enumerate(multipliers):
            beta[smoothness.columns, k] = smoothness.solve(multiplier)
            df[k] = smoothness.df(multiplier).sum() if self.wants_df(training) else np.nan
        solutions = _solutions(training, beta, df)
        solutions.notes = [] if smoothness.converged else [REML_UNSETTLED]
        solutions.complete = smoothness.complete
        return solutions

    def subset_problem(self, training: TrainingSet, candidates: Candidates) -> SubsetProblem:
        return LeastSquaresProblem(training, candidates)

    def criteria(self, path: Path, flexible: Path | None = None) -> dict[str, Floats]:
        training, df = self.training(path.rows), path.df
        n = training.n
        rss = n * path.training_loss(SQUARED)
        scores = {"gcv": criteria.gcv(rss, df, n)}
        if (noise := self._noise(training, flexible)) is not None:
            tss = n * training.y_sd**2
            scores["cp"] = criteria.mallows_cp(rss, df, n, noise)
            scores |= criteria.information(rss, df, self.space.weights(path.rows))
            scores["adj_r2"] = criteria.adjusted_r2(rss, df, n, tss, training.intercept)
        return scores

    def smooth_criteria(self, path: Path) -> dict[str, Floats]:
        rss = len(path.rows) * path.training_loss(SQUARED)
        return criteria.of_smoother(rss, path.df, self.space.weights(path.rows))

    def leave_one_out(self, path: Path, ridge: Penalty | None = None) -> Shortcut:
        training = self.training(path.rows)
        if ridge is not None and absorbs(self.regression, ridge):
            return LeastSquaresRidge(training, ridge.factors).leave_one_out(path.knobs / training.n)
        if ridge is not None:
            spectrum = self._spectrum(training, ridge, path.knobs)
            keep = spectrum.keep(path.knobs / training.n)
            return leverage_shortcut(training, spectrum.axes, spectrum.qty, keep)
        factor = self._reduce(training)
        keep = np.ones((len(factor.qty), 1))
        return leverage_shortcut(training, factor.axes(training.width), factor.qty, keep)

    def work(self, width: float = 0, hessians: float = 0, gradients: float = 0) -> float:
        """The work of the moments, which is the same whatever is done with them."""
        n, p = len(self.sample), self.design.width
        making = 0 if self.design.is_plain else 15 * n * p
        return making + (n * p + self.space.fits * p * min(n, p)) * min(n, p) / 10

    def search_work(self, trials: float, size: int, width: float) -> float:
        return self.fit_work(width, 0, 0) + self.space.fits * trials * (60 + size)

    def _reduce(self, training: TrainingSet) -> Reduction:
        if training is self.whole:
            return self.whole_factor
        return training.reduced(self.identified(training))

    def _noise(self, training: TrainingSet, flexible: Path | None) -> float | None:
        """The estimate of σ². None if the full model fits exactly, which criteria would reward."""
        n = training.n
        if flexible is not None:
            return float(n * flexible.training_loss(SQUARED)[-1] / (n - flexible.df[-1]))
        if len(training.live) + training.intercept >= n:
            return None
        full = self.whole_factor if training is self.whole else training.reduced(training.live)
        return n * training.y_sd**2 * full.rss / (n - len(full.kept) - training.intercept)

    def _whole_spectrum(self, penalty: Penalty) -> Spectrum:
        """The spectrum of all rows. Bumps' default grid never needs their weakest components."""
        least = 0 if penalty.raw is None else np.inf
        return self._spectra.get(
            penalty, lambda: Spectrum.of(self.whole, penalty.on(self.whole), least)
        )

    @cached_property
    def _spectra(self) -> Memo:
        return Memo()

    def _spectrum(self, training: TrainingSet, penalty: Penalty, knobs: Floats) -> Spectrum:
        least = float(knobs.min() / training.n)
        if training is self.whole:
            whole = self._whole_spectrum(penalty)
            if penalty.raw is None or least >= WELL_CONDITIONED * whole.variances.max(initial=0):
                return whole
        return Spectrum.of(training, penalty.on(training), least)


def _solutions(training: TrainingSet, beta: Floats, df: Floats) -> Solutions:
    """Solutions from coefficients for the standardised y, and their df without the intercept."""
    return Solutions(Identity(), training.y_level, beta * training.y_sd, df + training.intercept)


class _MomentsPath(LinearPath):
    def mean_loss(self, rows: Rows, loss: Loss) -> Floats:
        streamed = self.regression.stream is not None
        has_codes = self.regression.category is not None
        if loss != SQUARED or has_codes or (len(rows) <= len(self.slopes) and not streamed):
            return super().mean_loss(rows, loss)
        # Squared error is a quadratic form in the rows' moments.
        moments = self.regression.moments(rows)
        v = np.vstack([-self.slopes, np.ones(len(self.knobs))])
        level = self.level - self.regression.origin[-1]
        bias = moments.mean @ v - level
        error = np.einsum("jk,jk->k", v, moments.scatter @ v) / moments.weight + bias**2
        size = np.abs(moments.scatter.diagonal()) @ v**2 / moments.weight
        if (error > 1e-5 * size).all():  # A nearly exact fit cancels the form's digits away.
            return np.asarray(error)
        if not streamed:
            return super().mean_loss(rows, loss)
        residuals = self.regression.root(rows) @ np.vstack([-level, v])
        return np.asarray(np.square(residuals).sum(axis=0) / moments.weight)
