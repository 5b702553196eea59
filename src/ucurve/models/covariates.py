"""The arguments of terms: the features of encoded rows, and the parts of their dates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ucurve.data import calendar
from ucurve.data.bases.bins import Dummies
from ucurve.data.encoding.design import Design, Factor
from ucurve.data.encoding.features import Feature
from ucurve.numerics.arrays import Flags, Floats, Ints


@dataclass(frozen=True, slots=True)
class Covariate:
    """A ``feature``, or one ``part`` of a feature that is a date."""

    feature: int
    part: str = ""

    @classmethod
    def of(cls, factor: Factor) -> "Covariate":
        return cls(factor.feature, factor.part)

    def describe(self, design: Design) -> Feature:
        """The covariate's name, and its range or its levels."""
        feature = design.features[self.feature]
        if not self.part:
            return feature
        part = Feature(f"{self.part}({feature.name})", gaps=feature.gaps)
        if levels := calendar.NAMES.get(self.part):
            return replace(part, levels=levels, shares=(1 / len(levels),) * len(levels))
        low, high = calendar.RANGES[self.part]
        return replace(part, low=low, high=high)

    def grid(self, design: Design, points: int) -> Floats:
        """Values to show an effect at: every level, every day or hour, or so many even steps."""
        feature = self.describe(design)
        if feature.levels:
            return np.arange(len(feature.levels), dtype=np.float64)
        if self.part:
            return np.arange(feature.low, feature.high + 1)
        return np.linspace(feature.low, feature.high, points)

    def values(self, x: Floats, design: Design) -> Floats:
        """The covariate's numbers or level positions, from its feature's encoded column."""
        feature = design.features[self.feature]
        if not feature.gaps and not feature.is_categorical:
            x = np.where(np.isnan(x), feature.mean, x)
        if not self.part:
            return x
        x = calendar.part_of_days(x, feature.time_zone, self.part)
        return x - 1 if self.part in calendar.NAMES else x


Changes: TypeAlias = Mapping[int | Covariate, Floats]
"""New values, for each row or one for all: of a feature by its position, or of a covariate alone.

The parts of a date follow its feature, but stay as they were when only its covariate changes.
"""


def with_changes(X: Floats, changes: Changes) -> Floats:
    """A copy of encoded rows, with the changes to their features."""
    X = X.copy()
    for key, x in changes.items():
        if isinstance(key, int) or not key.part:
            X[:, key if isinstance(key, int) else key.feature] = x
    return X


class CovariateRows:
    """Encoded rows as terms read them. Terms that share a factor share the search for its bins.

    An array that it gives has an entry for each row, or just one if that holds for all rows.
    """

    def __init__(self, X: Floats, design: Design) -> None:
        self.X, self.design = X, design
        self._parts: dict[Covariate, Floats] = {}
        self._bins: dict[Factor, Ints] = {}

    @staticmethod
    def of(values: Changes, design: Design) -> "CovariateRows":
        """Rows of which only these covariates will be read."""
        return CovariateRows(np.zeros((1, len(design.features))), design).changed(values)

    def changed(self, changes: Changes, *, within_bins: bool = False) -> "CovariateRows":
        """These rows with some changes. ``within_bins``, no row leaves the bin that it is in."""
        return _ChangedRows(self, changes, within_bins)

    def values(self, covariate: Covariate) -> Floats:
        if not covariate.part:
            return covariate.values(self._column(covariate.feature), self.design)
        if covariate not in self._parts:
            self._parts[covariate] = covariate.values(self._column(covariate.feature), self.design)
        return self._parts[covariate]

    def gaps(self, covariate: Covariate) -> Flags:
        return np.isnan(self._column(covariate.feature))

    def encoded(self, factor: Factor) -> np.ndarray:
        """Positions among a factor's levels or bins, as a vector; or its columns, as a matrix."""
        if factor in self._bins:
            return self._bins[factor]
        feature, basis = self.design.features[factor.feature], factor.basis
        x = self.values(Covariate.of(factor))
        if basis is None and feature.levels:
            return x.astype(np.int64)
        if factor.fill is not None:
            x = np.where(self.gaps(Covariate.of(factor)), factor.fill, x)
        elif feature.gaps and not (isinstance(basis, Dummies) and basis.has_gap_bin):
            x = np.where(np.isnan(x), feature.mean, x)
        if isinstance(basis, Dummies):
            return self._bins.setdefault(factor, basis.positions(x))
        return x[:, None] if basis is None else basis.columns(x)

    def _column(self, feature: int) -> Floats:
        return self.X[:, feature]


class _ChangedRows(CovariateRows):
    def __init__(self, before: CovariateRows, changes: Changes, within_bins: bool) -> None:
        super().__init__(before.X, before.design)
        self.before, self.changes, self.within_bins = before, changes, within_bins

    def values(self, covariate: Covariate) -> Floats:
        return self.changes[covariate] if covariate in self.changes else super().values(covariate)

    def gaps(self, covariate: Covariate) -> Flags:
        changed = self.changes.get(covariate)
        return super().gaps(covariate) if changed is None else np.isnan(changed)

    def encoded(self, factor: Factor) -> np.ndarray:
        is_held = self.within_bins and isinstance(factor.basis, Dummies)
        if is_held or not moves(self.changes, factor):
            return self.before.encoded(factor)
        return super().encoded(factor)

    def _column(self, feature: int) -> Floats:
        return self.changes.get(feature, self.X[:, feature])


def moves(changes: Changes, factor: Factor) -> bool:
    """Whether some changes reach a factor."""
    return factor.feature in changes or Covariate.of(factor) in changes
