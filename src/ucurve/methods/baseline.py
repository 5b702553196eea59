"""The model to beat: predict the training mean."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.rows import Rows
from ucurve.data.sample import Sample
from ucurve.methods.base import Family, Method, Path, Predictor, Shortcut, Workspace
from ucurve.numerics.arrays import Floats, Ints, ratio


@dataclass(frozen=True, kw_only=True)
class Baseline(Method):
    """The weighted mean of the training targets. It is scored, but never chosen or saved."""

    kind = "baseline"

    def prepare(self, space: Workspace) -> Family:
        return _BaselineFamily(space)


class _BaselineFamily(Family):
    def fit(self, rows: Rows, knobs: Floats) -> Path:
        return _BaselinePath(self.sample, rows, knobs)

    def leave_one_out(self, path: Path) -> Shortcut:
        y, w = self.sample.y, self.sample.w
        weight = w[path.rows.index].sum()

        def predict(index: Ints) -> Floats:
            mean, own = path.predict(index), w[index, None]
            return mean + ratio(own * (mean - y[index, None]), weight - own)

        return predict


class _BaselinePath(Path):
    def __init__(self, sample: Sample, rows: Rows, knobs: Floats) -> None:
        super().__init__(sample, rows, knobs, df=np.ones(1))
        index = rows.index
        self.mean = np.average(sample.y[index], weights=sample.w[index])

    def predict(self, index: Ints) -> Floats:
        return np.full((len(index), 1), self.mean)

    def predictor(self, place: int) -> Predictor:
        raise TypeError("The baseline is only scored.")
