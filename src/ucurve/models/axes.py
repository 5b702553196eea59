"""Axes: how a predictor, or a part of a date, is sorted into bins."""

from dataclasses import dataclass, replace

import numpy as np

from ucurve.data import calendar
from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import Feature
from ucurve.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Covariate:
    """A ``feature``, or one ``part`` of a feature that is a date."""

    feature: int
    part: str = ""

    def describe(self, design: Design) -> Feature:
        """Its name, and its range or its levels."""
        feature = design.features[self.feature]
        if not self.part:
            return feature
        own = Feature(f"{self.part}({feature.name})", gaps=feature.gaps)
        if levels := calendar.NAMES.get(self.part):
            return replace(own, levels=levels, shares=(1 / len(levels),) * len(levels))
        low, high = calendar.RANGES[self.part]
        return replace(own, low=low, high=high)

    def grid(self, design: Design, points: int) -> Floats:
        """Values to show its effect at: every level, every day or hour, or so many even steps."""
        own = self.describe(design)
        if own.levels:
            return np.arange(len(own.levels), dtype=np.float64)
        return (
            np.arange(own.low, own.high + 1)
            if self.part
            else np.linspace(own.low, own.high, points)
        )

    def values(self, X: Floats, design: Design) -> Floats:
        """Of encoded rows: numbers, or positions among its levels."""
        feature, x = design.features[self.feature], X[:, self.feature]
        if not feature.gaps and not feature.is_categorical:
            x = np.where(np.isnan(x), feature.mean, x)
        if not self.part:
            return x
        x = calendar.part_of_days(x, feature.time_zone, self.part)
        return x - 1 if self.part in calendar.NAMES else x


@dataclass(frozen=True, eq=False)
class Axis:
    """A covariate's bins. The last one is for gaps, and for levels that have no other.

    Of a number, bin k holds the values above ``cuts[k − 1]`` and up to ``cuts[k]``. Of a category,
    ``groups`` gives each level's bin.
    """

    covariate: Covariate
    size: int
    cuts: Floats | None = None
    groups: Ints | None = None

    @property
    def varies(self) -> bool:
        """Whether it is of a number, and has two bins or more for its values."""
        return self.cuts is not None and len(self.cuts) > 0

    def bins(self, x: Floats) -> Ints:
        """The bin of each of the covariate's values."""
        last = self.size - 1
        if self.cuts is not None:
            return np.where(np.isnan(x), last, np.searchsorted(self.cuts, x))
        assert self.groups is not None
        return np.append(self.groups, last)[np.where(x >= 0, x, -1).astype(np.int64)]

    def check(self, design: Design) -> None:
        covariate = self.covariate
        if not 0 <= covariate.feature < len(design.features):
            raise ValueError("an axis names no feature")
        if covariate.part not in ("", "weekday", *calendar.RANGES):
            raise ValueError("an axis names no part of a date")
        cuts, groups, levels = self.cuts, self.groups, covariate.describe(design).levels
        if not levels:
            if cuts is None or cuts.shape != (self.size - 2,) or not (np.diff(cuts) > 0).all():
                raise ValueError("an axis's cuts are not in order")
        elif cuts is not None or groups is None or groups.shape != (len(levels),):
            raise ValueError("an axis does not match its levels")
        elif groups.min() < 0 or groups.max() >= self.size:
            raise ValueError("a level has no bin")
