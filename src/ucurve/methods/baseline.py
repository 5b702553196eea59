"""The model to beat: the same prediction for every row, but for its offset."""

from dataclasses import dataclass, replace

import numpy as np

from ucurve.data.reading.kinds import DATES
from ucurve.data.rows import Rows
from ucurve.engines.newton.streamed.engine import StreamedNewton
from ucurve.engines.path import Path, Shortcut
from ucurve.engines.workspace import Workspace
from ucurve.methods.base import Method, PreparedMethod
from ucurve.methods.linear import PreparedLinear, PreparedOnDesign
from ucurve.methods.seasonal import PreparedSeasonal
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints, ratio
from ucurve.responses.base import Averaged, absorbs_offset, averaged
from ucurve.responses.distribution import Distribution


@dataclass(frozen=True, kw_only=True)
class Baseline(Method):
    """The weighted mean of the training targets. It is scored, but never chosen or saved."""

    kind = "baseline"

    def prepare(self, space: Workspace) -> PreparedMethod:
        sample = space.sample
        if (stream := sample.stream) is not None:
            is_usable = sample.design.intercept and stream.has_moments(sample.design)
            if sample.response.is_least_squares or not is_usable:
                return PreparedLinear(space, stream.null)
            return _StreamedBaseline(space, sample.design)
        has_means = isinstance(sample.response, Averaged)
        if not has_means or (sample.offset is not None and not absorbs_offset(sample.response)):
            return PreparedLinear(
                space, replace(sample.design, terms=(), intercept=True, absorbed=())
            )
        return _PreparedBaseline(space)


def seasonal(space: Workspace) -> PreparedSeasonal | None:
    """The seasonal baseline, if the target has a mean, and its times are dates with seasons."""
    sample = space.sample
    kind = sample.recipe.kinds.get(sample.recipe.time or "")
    has_rates = sample.offset is None or absorbs_offset(sample.response)
    if not (
        kind and kind.holds == DATES and has_rates and isinstance(sample.response, Distribution)
    ):
        return None
    return prepared if len((prepared := PreparedSeasonal(space)).default_grid()) else None


class _StreamedBaseline(PreparedOnDesign):
    """The null model on the sample's design, so that its pass also shows where the lasso starts."""

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        assert isinstance(self.engine, StreamedNewton)
        training = self.engine.training(rows)
        return self.engine.path(training, knobs, self.engine.null(training))


class _PreparedBaseline(PreparedMethod):
    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        y, self.w = self.sample.rates
        self.outcomes = averaged(self.sample.response).outcomes(y)

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        return _BaselinePath(self, rows, knobs)

    def is_light(self) -> bool:
        return len(self.sample) < 100_000

    def leave_one_out(self, path: Path) -> Shortcut:
        assert isinstance(path, _BaselinePath)
        sample, weight = self.sample, self.w[path.rows.index].sum()

        def predict(index: Ints) -> Floats:
            w = self.w[index, None]
            means = path.mean + ratio(w * (path.mean - self.outcomes[index]), weight - w)
            predicted = averaged(sample.response).from_means(means[:, None], len(path.rows) - 1)
            return sample.with_offset(predicted, index)

        return predict


class _BaselinePath(Path):
    def __init__(self, prepared: _PreparedBaseline, rows: Rows, knobs: Floats) -> None:
        super().__init__(prepared.sample, rows, knobs, df=np.ones(1))
        w = prepared.w * rows.mask
        self.mean = w @ prepared.outcomes / w.sum()

    def without_offset(self, index: Ints) -> Floats:
        means = np.tile(self.mean, (len(index), 1, 1))
        return averaged(self.sample.response).from_means(means, len(self.rows))

    def model(self, position: int) -> FittedModel:
        raise TypeError("The baseline is only scored.")
