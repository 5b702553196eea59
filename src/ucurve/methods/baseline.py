"""The model to beat: predict the training mean, or the classes' shares."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.rows import Rows
from ucurve.methods.base import (
    FittedModel,
    Method,
    Path,
    PreparedMethod,
    Shortcut,
    Workspace,
    unseen_probability,
)
from ucurve.methods.linear.least_squares import least_squares_family
from ucurve.numerics.arrays import Floats, Ints, ratio


@dataclass(frozen=True, kw_only=True)
class Baseline(Method):
    """The weighted mean of the training targets. It is scored, but never chosen or saved."""

    kind = "baseline"

    def prepare(self, space: Workspace) -> PreparedMethod:
        stream = space.sample.stream
        return least_squares_family(space, stream.null) if stream else _PreparedBaseline(space)


class _PreparedBaseline(PreparedMethod):
    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        y, classes = self.sample.y, self.sample.classes
        self.outcomes = y[:, None] if classes is None else np.eye(len(classes))[y.astype(np.int64)]

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        return _BaselinePath(self, rows, knobs)

    def is_light(self) -> bool:
        return len(self.sample) < 100_000

    def leave_one_out(self, path: Path) -> Shortcut:
        y, w = self.outcomes, self.sample.w
        weight = w[path.rows.index].sum()
        assert isinstance(path, _BaselinePath)

        def predict(index: Ints) -> Floats:
            own = w[index, None]
            means = path.mean + ratio(own * (path.mean - y[index]), weight - own)
            return path.shaped(means, len(path.rows) - 1)

        return predict


class _BaselinePath(Path):
    def __init__(self, prepared: _PreparedBaseline, rows: Rows, knobs: Floats) -> None:
        super().__init__(prepared.sample, rows, knobs, df=np.ones(1))
        w = self.sample.w * rows.mask
        self.mean = w @ prepared.outcomes / w.sum()

    def predict(self, index: Ints) -> Floats:
        return self.shaped(np.tile(self.mean, (len(index), 1)), len(self.rows))

    def shaped(self, means: Floats, rows: int) -> Floats:
        if self.sample.classes is None:
            return means
        absent, unseen = means < 1e-14, unseen_probability(rows, means.shape[1])
        shares = np.where(absent, unseen, means * (1 - unseen * absent.sum(axis=1, keepdims=True)))
        return shares[:, None]

    def model(self, position: int) -> FittedModel:
        raise TypeError("The baseline is only scored.")
