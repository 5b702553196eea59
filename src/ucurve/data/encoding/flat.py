"""The columns for k-NN and trees, which take categories whole and find curves themselves."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.encoding.design import Design, fill_gaps
from ucurve.data.encoding.features import Feature
from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats, Ints, frozen


@dataclass(frozen=True)
class FlatColumn:
    """The product of the features at ``positions``, or the indicator of one's gaps."""

    name: str
    positions: tuple[int, ...]
    feature: Feature | None = None
    is_indicator: bool = False

    @property
    def levels(self) -> tuple[str, ...]:
        return self.feature.levels if self.feature else ()


class Flat:
    """Each feature of a design, then each product of plain numbers, then the gaps' indicators."""

    def __init__(self, design: Design) -> None:
        self.features = features = design.features
        alone, products = set[int](), []
        for term, name in zip(design.terms, design.term_names, strict=True):
            positions = tuple(factor.feature for factor in term.factors)
            plain = not any(f.basis or features[f.feature].is_categorical for f in term.factors)
            if plain and len(positions) > 1:
                products.append(FlatColumn(name, positions))
            else:
                alone.update(positions)
        self.columns = [FlatColumn(features[j].name, (j,), features[j]) for j in sorted(alone)]
        self.columns += products
        for j, feature in enumerate(features):
            if feature.needs_indicator:
                self.columns.append(FlatColumn(feature.name, (j,), is_indicator=True))
        if not self.columns:
            raise InputError("This method needs a predictor, and the formula has none.")
        self._is_plain = len(self.columns) == len(alone) == len(features)

    @property
    def levels(self) -> Ints:
        """The number of levels in each column, and 0 for a number."""
        return np.array([len(column.levels) for column in self.columns], dtype=np.int64)

    def matrix(self, X: Floats) -> Floats:
        filled = fill_gaps(X, self.features)
        if self._is_plain:
            return filled
        out = np.empty((len(X), len(self.columns)))
        for j, column in enumerate(self.columns):
            if column.is_indicator:
                out[:, j] = np.isnan(X[:, column.positions[0]])
            else:
                out[:, j] = filled[:, column.positions].prod(axis=1)
        return frozen(out)
