"""The baseline of a series in time: the same day of the last season that has been seen."""

import numpy as np

from ucurve.data.rows import Rows
from ucurve.engines.path import Path
from ucurve.engines.workspace import Workspace
from ucurve.methods.base import PreparedMethod
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints

# Each season in days. A year of 52 weeks keeps the weekday.
SEASONS = {"day": 1.0, "week": 7.0, "year": 364.0, "calendar year": 365.25}
# Outside least squares, the mean has this share in a prediction, lest one be 0.
_OF_MEAN = 0.05


class PreparedSeasonal(PreparedMethod):
    """Predicts a row by the mean target a whole number of seasons before. The knob is a season."""

    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        assert space.times is not None
        self.times = space.times
        self.step = float(np.median(np.diff(np.unique(self.times))))

    def default_grid(self) -> Floats:
        """The seasons that the times are fine enough for, and that half of them cover."""
        days = np.array(list(SEASONS.values()))
        return days[(days >= 2 * self.step) & (days <= np.ptp(self.times) / 2)]

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        return _SeasonalPath(self, rows, knobs)

    def is_light(self) -> bool:
        return True


class _SeasonalPath(Path):
    def __init__(self, prepared: PreparedSeasonal, rows: Rows, knobs: Floats) -> None:
        super().__init__(prepared.sample, rows, knobs, np.ones(len(knobs)))
        y, w = (part[rows.index] for part in self.sample.rates)
        self.times, self.step, self.mean = prepared.times, prepared.step, w @ y / w.sum()
        self.seen, moment = np.unique(self.times[rows.index], return_inverse=True)
        self.means = np.bincount(moment, w * y) / np.bincount(moment, w)
        if not self.sample.response.is_least_squares:
            self.means += _OF_MEAN * (self.mean - self.means)

    def without_offset(self, index: Ints) -> Floats:
        times, seen = self.times[index, None], self.seen
        seasons = np.ceil((times - seen[-1] - self.step / 2) / self.knobs)
        wanted = times - seasons * self.knobs
        nearest = np.searchsorted((seen[1:] + seen[:-1]) / 2, wanted)
        is_seen = np.abs(seen[nearest] - wanted) <= self.step / 2
        return np.asarray(np.where(is_seen, self.means[nearest], self.mean))

    def model(self, position: int) -> FittedModel:
        raise TypeError("The baseline is only scored.")
