"""A stream's training sets, and the parameters that their models are fitted in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ucurve.data.stream.stream import Block, Stream
from ucurve.engines.newton.problem import MaximumLikelihood, Problem
from ucurve.engines.newton.solver import Objective
from ucurve.engines.newton.streamed.sums import Cases, Reader, Sums
from ucurve.engines.newton.streamed.surrogate import Expansion, Surrogate
from ucurve.engines.training import TrainingSet
from ucurve.errors import InputError, listing
from ucurve.numerics.arrays import Flags, Floats, Ints, some_rows
from ucurve.responses.likelihood import Likelihood

# A level is rare if it has the rows for so few events. Rare rows take at most so many cells, and
# at most so great a share of all.
_FEW_EVENTS, _RARE_CELLS, _RARE_SHARE = 30, 2e7, 0.05
_PROBES = 1_000
# From so many rows on, passes are dear, and are spared where they would change little.
_MANY_ROWS = 1_000_000


class RowSource:
    """The rows of one design: those in the files, the ``sketch``, and the ``rare`` ones.

    Folds and knobs can differ much on rare rows, where no Hessian would serve them all. So those
    are held in memory, and each fit sees them as they are.
    """

    def __init__(self, whole: TrainingSet, stream: Stream) -> None:
        regression, sample = whole.regression, whole.regression.sample
        self.stream, self.whole = stream, StreamedProblem(whole, self)
        axes = self.whole.to_points @ self.whole.whitening(whole.live)[1]
        rank, ends = max(axes.shape[1], 1), sample.response.eventless(sample.y)
        strata = sample.response.strata(sample.y)
        shares = [1 - end.mean() for end in ends.values()]
        shares += [] if strata is None else list(np.bincount(strata) / len(strata))
        few = _FEW_EVENTS / max(min(shares, default=1), 1e-9)
        # Leverages sum to the rank, so at most few · rank of them are above 1 / few.
        few = min(few, _RARE_CELLS / rank**2, _RARE_SHARE * whole.n / rank)
        self.reader = Reader(
            regression.design,
            regression.origin[:-1],
            stream.labels,
            stream.totals(whole.rows),
            axes * np.sqrt(few / (whole.n * sample.mean_weight)),
        )
        index, w = np.arange(len(sample.y)), sample.w * sample.mean_weight
        self._at_hand = Block(stream.labels[0], index, sample.X, sample.y, w, sample.offset, None)
        self.rare: Cases | None = None
        self.is_large = whole.n >= _MANY_ROWS

    def sketch(self) -> Cases:
        return self.reader.cases(self._at_hand, self._at_hand.index)

    @cached_property
    def probes(self) -> Floats:
        """Some rows that show how far apart two points are: usual ones, and the least usual."""
        leverages = self.reader.leverages(sketch := self.sketch())
        Z = sketch.Z[leverages <= max(1, leverages.min())]
        unusual = np.r_[Z.argmin(axis=0), Z.argmax(axis=0)]
        return np.vstack([Z[some_rows(len(Z), _PROBES)], Z[np.unique(unusual)]])

    def sums(self, points: Floats, anchors: Floats, rows: float, purpose: str) -> Sums:
        """The sums at some points and anchors, from one pass. Hessians rest on so many ``rows``."""
        share = min(rows / self.whole.training.n, 1) if self.is_large else 1
        of_batch = partial(self.reader.sums, points, anchors, share, self.rare is None)
        sums = self.stream.total(of_batch, purpose)
        if self.rare is None:
            self.rare = Cases.joined(sums.rare)
            if not len(self.rare.y):  # Later passes need not look for any.
                self.reader = replace(self.reader, leverage=self.reader.leverage[:, :0])
        return sums


class StreamedProblem(Problem):
    def __init__(self, training: TrainingSet, source: RowSource) -> None:
        super().__init__(training)
        self.source = source
        response = training.regression.design.response
        if self.likelihood.contrasts < response.contrasts:
            weights = source.stream.totals(training.rows)[-response.shape[0] :]
            absent = listing(
                response.shown.actual(np.flatnonzero(weights == 0).astype(float)).tolist()
            )
            raise InputError(
                f"The class {absent} has so few rows that a streamed training set has none.",
                hint="Merge it with another class, or leave its rows out.",
            )

    def total(self, fit: MaximumLikelihood, of: Callable[[Objective], Floats]) -> Floats:
        of_batch = partial(self.source.reader.total, of, self.to_points @ fit.axes)
        return self.source.stream.total(of_batch, "for standard errors")

    def separate_alone(self, columns: Ints) -> Flags:
        """Whether each column alone separates the rows, as far as the sketch shows."""
        sketch, response = self.source.sketch(), self.training.regression.design.response
        likelihood = sketch.likelihood(response, self.source.reader.totals)
        return likelihood.separating(sketch.Z[:, columns + 1])


@dataclass(frozen=True, eq=False)
class Form:
    """Parameters that ``axes`` takes to a problem's θ, with each one's penalty ``factors``.

    For the elastic net, each class has a row of them, and only some are ``usable``.
    """

    problem: StreamedProblem
    axes: Floats
    factors: Floats
    usable: Flags | None = None

    @property
    def likelihood(self) -> Likelihood:
        return self._for_parameters(self.problem.likelihood)

    def null(self) -> Floats:
        theta: Floats = self.problem.null()[:, :1] * self.axes[0]
        return theta if self.usable is None else self.problem.likelihood.uncontrasted()[1] @ theta

    def point(self, theta: Floats) -> Floats:
        return np.asarray(self._contrasts @ theta @ self._to_points.T)

    def surrogate(self, expansion: Expansion) -> Surrogate:
        """The training set's loss: its rare rows, and an expansion for the others."""
        problem, centre = self.problem, expansion.centre.ravel()
        folds = problem.training.rows.chosen
        share = problem.source.whole.likelihood.divisor / problem.likelihood.divisor
        H, gradient = share * expansion.hessian(folds), share * (folds @ expansion.gradients)
        level = float(share * (folds @ expansion.losses) - (gradient - H @ centre / 2) @ centre)
        J, rare = np.kron(self._contrasts, self._to_points), self._rare
        return Surrogate(rare.Z, rare.likelihood, level, (gradient - H @ centre) @ J, J.T @ H @ J)

    def on_sketch(self) -> Surrogate:
        """The sketch's loss, with a prior of sd 2 on each effect's range: a level may be thin."""
        sketch = self.problem.source.sketch()
        response = self.problem.training.regression.design.response
        likelihood = self._for_parameters(response.likelihood(sketch.y, sketch.w, sketch.offset))
        J = np.kron(self._contrasts, self._to_points)
        total = len(sketch.y) * self.problem.likelihood.total / self.problem.training.n
        precision = np.resize(np.ptp(sketch.Z, axis=0) ** 2 / (4 * total), len(J))
        Z = np.asfortranarray(sketch.Z @ self._to_points)
        return Surrogate(Z, likelihood, 0, np.zeros(J.shape[1]), (J.T * precision) @ J)

    def forget_rows(self) -> None:
        """Drop this training set's copy of the rare rows, which it needs only to take its steps."""
        vars(self).pop("_rare", None)

    @cached_property
    def _rare(self) -> Objective:
        source, training = self.problem.source, self.problem.training
        assert source.rare is not None
        cases = source.rare[training.rows.chosen[source.rare.folds]]
        totals = source.stream.totals(training.rows)
        likelihood = cases.likelihood(training.regression.design.response, totals)
        Z = np.asfortranarray(cases.Z @ self._to_points)
        return Objective(Z, self._for_parameters(likelihood))

    @cached_property
    def _to_points(self) -> Floats:
        return self.problem.to_points @ self.axes

    @cached_property
    def _contrasts(self) -> Floats:
        """The map from the rows of θ to the linear predictors, of which two classes have one."""
        return Q if len(Q := self.likelihood.Q) > 2 else np.ones((1, 1))

    def _for_parameters(self, likelihood: Likelihood) -> Likelihood:
        return likelihood if self.usable is None else likelihood.uncontrasted()[0]
