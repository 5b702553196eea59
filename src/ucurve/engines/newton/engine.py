"""The Newton engine."""

from dataclasses import replace
from functools import partial

import numpy as np

from ucurve.engines.absorbed.ridge import absorbs
from ucurve.engines.base import Engine
from ucurve.engines.linear_path import LinearPath, Solutions
from ucurve.engines.newton.absorbed import NewtonRidge
from ucurve.engines.newton.penalised import ElasticNetPath, ridge_path
from ucurve.engines.newton.problem import NewtonProblem
from ucurve.engines.newton.ratings import with_rating_tests
from ucurve.engines.newton.smooth import smooth_path
from ucurve.engines.newton.subsets import DevianceProblem
from ucurve.engines.newton.unpenalised import runaway_of, with_wald_tests
from ucurve.engines.path import GRID_SIZE, Path
from ucurve.engines.penalty import Blocks, Penalty
from ucurve.engines.search.candidates import Candidates, SubsetProblem
from ucurve.engines.training import TrainingSet
from ucurve.models.inference import Deviances
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats, Ints
from ucurve.responses.negative_binomial import KnownTheta, ThetaLikelihood
from ucurve.responses.ordinal import ProportionalOdds


class Newton(Engine):
    is_exact = False

    def unpenalised(self, training: TrainingSet, se: str) -> Solutions:
        problem = NewtonProblem(training)
        columns = self.identified(training)
        solutions = problem.unpenalised(problem.maximise(columns))
        if training is self.whole:
            solutions.complete = partial(_refitted_with_tests, training, columns, se)
        return solutions

    def refit(self, training: TrainingSet, sets: list[Ints], *, symmetric: bool) -> Solutions:
        return NewtonProblem(training).maximise_each(sets, symmetric=symmetric)

    def ridge(self, training: TrainingSet, penalty: Penalty, knobs: Floats) -> Solutions:
        if absorbs(self.regression, penalty):
            ridge = NewtonRidge(training, penalty.factors)
            return ridge.solve(knobs / training.n / ridge.likelihood.scale, self.wants_df(training))
        problem = NewtonProblem(training)
        penalties = knobs / training.n / problem.likelihood.scale
        return ridge_path(problem, penalty.on(training), penalties, self.wants_df(training))

    def ridge_grid(self, penalty: Penalty) -> Floats:
        """Values of λ, down by 10⁹ from one that all but removes the strongest direction."""
        factors = penalty.on(self.whole)[self.whole.live]
        top = 100 * max(float((1 / factors[factors > 0]).sum()), 1e-10)
        least = 1e-9 if penalty.raw is None else 1e-7
        scale = self.sample.likelihood_of(self.space.everything).scale
        return len(self.sample) * scale * np.geomspace(top, top * least, GRID_SIZE // 2)

    def elastic_net(
        self, training: TrainingSet, penalty: Penalty, knobs: Floats, l1_ratio: float, *, df: bool
    ) -> Solutions:
        problem = NewtonProblem(training)
        penalties = knobs / problem.likelihood.scale
        if l1_ratio == 0 or not problem.null().size:
            return ridge_path(problem, penalty.factors, penalties, df)
        return ElasticNetPath(problem, penalty.factors).solve(penalties, l1_ratio, df)

    def lasso_top(self, penalty: Penalty) -> float:
        problem = NewtonProblem(self.whole)
        return problem.likelihood.scale * ElasticNetPath(problem, penalty.factors).top

    def smooth(self, training: TrainingSet, blocks: Blocks, multipliers: Floats) -> Solutions:
        return smooth_path(NewtonProblem(training), blocks, multipliers, self.wants_df(training))

    def subset_problem(self, training: TrainingSet, candidates: Candidates) -> SubsetProblem:
        return DevianceProblem(NewtonProblem(training), candidates)

    def criteria(self, path: Path, flexible: Path | None = None) -> dict[str, Floats]:
        return likelihood_criteria(path, self.design.width + self.design.intercept)

    def wants_df(self, training: TrainingSet) -> bool:
        return training.rows.is_everything or self.space.criterion in ("aic", "bic")

    def work(self, width: float, hessians: float, gradients: float) -> float:
        n, m = len(self.sample), self.sample.response.contrasts
        hessian = 60_000 * m + n * width * m * (3 + width * m / 25) + (width * m) ** 3 / 50
        gradient = 70_000 * m + n * m * (25 + width)
        return self.space.fits * (hessians * hessian + gradients * gradient)

    def search_work(self, trials: float, size: int, width: float) -> float:
        """The work of a search. A race's tight budget allows for trials that near separation."""
        trials *= 4 if self.space.races else 1
        return self.fit_work(width, hessians=2 * trials, gradients=5 * trials)


def _refitted_with_tests(
    training: TrainingSet, columns: Ints, se: str, path: LinearPath, position: int
) -> LinearModel:
    """The model that is shown, with Wald tests. A path keeps no rows, so it is fitted again."""
    problem = NewtonProblem(training)
    fit, likelihood = problem.maximise(columns), problem.likelihood
    if isinstance(likelihood, ProportionalOdds):
        return with_rating_tests(problem, fit, runaway_of(training, fit), se, path)
    if isinstance(likelihood, ThetaLikelihood):
        fit.objective.at(fit.minimum.theta)
        known = training.with_response(KnownTheta(likelihood.theta))
        model = _refitted_with_tests(known, columns, se, path, position)
        assert isinstance(model.inference, Deviances)
        return replace(
            model, inference=replace(model.inference, theta=likelihood.theta, has_scale=True)
        )
    return with_wald_tests(
        problem, fit, problem.objective.at(problem.null()).loss, se, path, position
    )


def likelihood_criteria(path: Path, most_parameters: int) -> dict[str, Floats]:
    """The deviance; and AIC and BIC, unless they would reward an exact fit."""
    response, n = path.sample.response, len(path.rows)
    likelihood = path.sample.likelihood_of(path.rows)
    deviance = likelihood.deviance(path.training_loss(response.loss()))
    if most_parameters >= n:
        return {"deviance": deviance}
    misfit = -2 * likelihood.log_likelihood(deviance)
    if isinstance(likelihood, ThetaLikelihood):  # Its fits are scored by another deviance.
        misfit = -2 * likelihood.log_likelihood(
            likelihood.deviances(path.without_offset(path.rows.index))
        )
    df = path.df if response.has_unit_dispersion else path.df + 1
    return {"deviance": deviance, "aic": misfit + 2 * df, "bic": misfit + np.log(n) * df}
