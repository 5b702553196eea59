"""The Newton engine for a stream. Asked for one training set's fit, it makes those of all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ucurve.data.rows import Rows
from ucurve.engines.linear_path import LinearPath, Solutions
from ucurve.engines.newton.engine import Newton
from ucurve.engines.newton.penalised import (
    elastic_net_df,
    free_and_penalised,
    least_l1,
    usable_parameters,
)
from ucurve.engines.newton.problem import solutions_of
from ucurve.engines.newton.streamed.descent import descend
from ucurve.engines.newton.streamed.fits import StreamedFit, UnpenalisedFit
from ucurve.engines.newton.streamed.problem import Form, RowSource, StreamedProblem
from ucurve.engines.newton.unpenalised import with_wald_tests
from ucurve.engines.penalty import Penalty
from ucurve.engines.training import TrainingSet
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import Loss

_NO_COLUMNS = np.empty(0, dtype=np.int64)


@dataclass(kw_only=True)
class _Scored(Solutions):
    """Solutions with each knob's loss in each fold, as its part of the mean loss of all rows."""

    losses: Floats


class StreamedNewton(Newton):
    def unpenalised(self, training: TrainingSet, se: str) -> Solutions:
        fit = self._maxima(self.identified(self.whole))[training.rows]
        solutions = self._scored([fit], fit.form.problem.unpenalised(fit.estimate()))
        if training is self.whole:
            solutions.complete = partial(self._with_tests, fit, se)
        return solutions

    def null(self, training: TrainingSet) -> Solutions:
        fit = self._maxima(_NO_COLUMNS)[training.rows]
        return self._scored([fit], fit.form.problem.unpenalised(fit.estimate()))

    def ridge(self, training: TrainingSet, penalty: Penalty, knobs: Floats) -> Solutions:
        return self._penalised(training, penalty, knobs, 0, per_row=True)

    def elastic_net(
        self, training: TrainingSet, penalty: Penalty, knobs: Floats, l1_ratio: float, *, df: bool
    ) -> Solutions:
        return self._penalised(training, penalty, knobs, l1_ratio, per_row=False)

    def lasso_top(self, penalty: Penalty) -> float:
        fit = self._maxima(np.flatnonzero(penalty.factors == 0))[self.space.everything]
        problem, form = fit.form.problem, self._form(fit.form.problem, penalty, 1)
        theta = problem.likelihood.uncontrasted()[1] @ fit.estimate().theta
        assert fit.expansion is not None
        gradient = form.surrogate(fit.expansion).at(theta).gradient
        return problem.likelihood.scale * least_l1(gradient, penalty.factors)

    def path(self, training: TrainingSet, knobs: Floats, solutions: Solutions) -> LinearPath:
        return _StreamedPath(training, knobs, solutions)

    def work(self, width: float, hessians: float, gradients: float) -> float:
        """The work of fits that share their Hessians, and take their steps as matrix products."""
        return super().work(width, hessians / 20, gradients / 4)

    def is_light(self) -> bool:
        return True

    @cached_property
    def _source(self) -> RowSource:
        stream = self.sample.stream
        assert stream is not None
        key = RowSource, self.design
        return self.space.shared.get(key, lambda: RowSource(self.whole, stream))

    @cached_property
    def _problems(self) -> list[StreamedProblem]:
        """Each training set's problem, with that of all rows first."""
        source = self._source
        sets = (rows for rows in self.space.training_sets if not rows.is_everything)
        return [source.whole, *(StreamedProblem(self.training(rows), source) for rows in sets)]

    def _maxima(self, columns: Ints) -> dict[Rows, UnpenalisedFit]:
        """Each training set's maximum likelihood on some columns."""

        def maximise() -> dict[Rows, UnpenalisedFit]:
            whole, *folds = (UnpenalisedFit(problem, columns) for problem in self._problems)
            name = "maximum likelihood" if len(columns) else "the baseline"
            descend(self._source, [whole], [[fold] for fold in folds], name)
            return {fit.form.problem.training.rows: fit for fit in (whole, *folds)}

        return self.space.shared.get((UnpenalisedFit, self.design, columns.tobytes()), maximise)

    def _with_tests(self, fit: UnpenalisedFit, se: str, path: LinearPath, at: int) -> LinearModel:
        null = self._maxima(_NO_COLUMNS)[self.space.everything].estimate().minimum.point.loss
        return with_wald_tests(fit.form.problem, fit.estimate(), null, se, path, at)

    @cached_property
    def _fits(self) -> dict[tuple[Rows, float], StreamedFit]:
        """The penalised fits so far. An engine serves one method, and so one penalty."""
        return {}

    def _penalised(
        self, training: TrainingSet, penalty: Penalty, knobs: Floats, ratio: float, *, per_row: bool
    ) -> Solutions:
        def path_of(problem: StreamedProblem, knobs: Floats) -> list[StreamedFit]:
            form, rows = self._form(problem, penalty, ratio), problem.training.rows
            sizes = knobs / problem.likelihood.scale / (len(rows) if per_row else 1)
            sizes = sizes.clip(1e-12, 1e30)
            exact = ratio < 1 and rows.is_everything and not self._source.is_large
            path = [StreamedFit(form, ratio * s, (1 - ratio) * s, exact=exact) for s in sizes]
            self._fits.update({(rows, knob): fit for knob, fit in zip(knobs, path, strict=True)})
            return path

        if any((training.rows, knob) not in self._fits for knob in knobs):
            # A knob at the grid's edge will be judged by the fit that is ten times farther out.
            beyond = [knobs[-1] * 0.1, knobs[0] * 10] if len(knobs) > 1 else []
            whole = path_of(self._problems[0], np.append(knobs, beyond))
            folds = [path_of(problem, knobs) for problem in self._problems[1:]]
            descend(self._source, whole, folds, "a path of penalties")
        fits = [self._fits[training.rows, knob] for knob in knobs]
        form, wants_df = fits[0].form, self.wants_df(training)
        theta = np.array([fit.theta @ form.axes.T for fit in fits])
        df = [_df(fit) if wants_df or ratio == 1 else np.nan for fit in fits]
        converged = all(fit.converged for fit in fits)
        solutions = solutions_of(form.likelihood, theta, df, converged, symmetric=True)
        form.forget_rows()
        return self._scored(fits, solutions)

    def _form(self, problem: StreamedProblem, penalty: Penalty, l1_ratio: float) -> Form:
        factors, axes = np.append(0, penalty.factors), np.eye(self.design.width + 1)
        if l1_ratio > 0:
            outputs = len(problem.likelihood.uncontrasted()[1])
            return Form(problem, axes, factors, usable_parameters(problem, factors, outputs))
        free, penalised = free_and_penalised(problem, penalty.factors)
        used = np.append(free, penalised + 1)
        return Form(problem, axes[:, used], factors[used])

    def _scored(self, fits: Sequence[StreamedFit], solutions: Solutions) -> _Scored:
        source, points = self._source, np.array([fit.point for fit in fits])
        assert source.rare is not None
        losses = source.reader.losses(source.rare, points)
        for by_fold, fit, point in zip(losses, fits, points, strict=True):
            assert fit.expansion is not None
            by_fold += fit.expansion.losses_at(point)
        return _Scored(**vars(solutions), losses=source.whole.likelihood.mean_loss(losses))


def _df(fit: StreamedFit) -> float:
    form = fit.form
    active = np.ones(fit.theta.shape, dtype=np.bool_)
    if form.usable is not None:
        active = form.usable & ((fit.theta != 0) | (form.factors == 0))
    if not fit.l2:
        return float(active.sum())
    return elastic_net_df(fit.surrogate(), fit.theta, active, fit.l2 * form.factors)


class _StreamedPath(LinearPath):
    def mean_loss(self, rows: Rows, loss: Loss) -> Floats:
        assert isinstance(self.solutions, _Scored)
        weights = self.regression.weights
        share = weights(rows).total / weights(rows.partition.without()).total
        return np.asarray(self.solutions.losses @ rows.chosen / share)
