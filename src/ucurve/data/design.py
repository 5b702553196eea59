"""The columns that methods fit: a design matrix for linear ones, a flat one for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ucurve.data.features import UNSEEN, Feature
from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats, frozen

INTERCEPT = "(Intercept)"

# 16 GB of float64.
MOST_CELLS = 2_000_000_000


@dataclass(frozen=True)
class Term:
    """A feature's columns in the design matrix. They enter and leave a model together."""

    feature: int


@dataclass(frozen=True, eq=False)
class Design:
    """How features become the columns of a linear model.

    A number is one column, with its gaps filled by its mean and marked by a second column. A
    category is a dummy for each level but the first; an unseen level gets the dummies' means.
    """

    features: tuple[Feature, ...]
    terms: tuple[Term, ...]
    intercept: bool = True

    def __post_init__(self) -> None:
        if not all(0 <= term.feature < len(self.features) for term in self.terms):
            raise ValueError("a term names no feature")

    @cached_property
    def spans(self) -> list[range]:
        """Each term's columns."""
        ends = np.cumsum([len(self._labels(term)) for term in self.terms]).tolist()
        return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def names(self) -> list[str]:
        """Each column's name. Made-up ones never collide with a feature's."""
        real = {feature.name for feature in self.features}
        names: dict[str, None] = {}
        for term in self.terms:
            for label in self._labels(term):
                made_up = label != self.features[term.feature].name
                while label in names or label == INTERCEPT or (made_up and label in real):
                    label += "'"
                names[label] = None
        return list(names)

    @cached_property
    def filled(self) -> list[tuple[int, float]]:
        """Each column with gaps, and its fill. The next column is its indicator."""
        return [
            (span[0], feature.mean)
            for feature, span in self._main_effects()
            if feature.gaps and not feature.is_categorical
        ]

    @cached_property
    def dummies(self) -> list[range]:
        """The columns of each category."""
        return [span for feature, span in self._main_effects() if feature.is_categorical and span]

    def matrix(self, X: Floats) -> Floats:
        """The design matrix of encoded rows, without the intercept."""
        if not any(feature.is_categorical or feature.gaps for feature in self.features):
            return fill_gaps(X, self.features)
        if len(X) * len(self.names) > MOST_CELLS:
            raise InputError(
                f"{len(X):,} rows of {len(self.names):,} columns are more than the "
                f"{MOST_CELLS:,} cells that a linear model may have.",
                hint="Leave out the categories with the most levels, with --drop.",
            )
        out = np.empty((len(X), len(self.names)))
        for term, span in zip(self.terms, self.spans, strict=True):
            out[:, span.start : span.stop] = self._columns(term, X[:, term.feature])
        return frozen(out)

    def _main_effects(self) -> list[tuple[Feature, range]]:
        return [(self.features[t.feature], s) for t, s in zip(self.terms, self.spans, strict=True)]

    def _labels(self, term: Term) -> list[str]:
        feature = self.features[term.feature]
        if feature.is_categorical:
            return [f"{feature.name}[{level}]" for level in feature.levels[1:]]
        return [feature.name, f"{feature.name}[missing]"][: 1 + feature.gaps]

    def _columns(self, term: Term, x: Floats) -> Floats:
        feature = self.features[term.feature]
        if feature.is_categorical:
            dummies = np.asarray(x[:, None] == np.arange(len(feature.levels)), dtype=np.float64)
            dummies[x == UNSEEN] = feature.shares
            return dummies[:, 1:]
        gaps = np.isnan(x)
        return np.column_stack([np.where(gaps, feature.mean, x), gaps][: 1 + feature.gaps])


def fill_gaps(X: Floats, features: Sequence[Feature]) -> Floats:
    """Encoded rows with each gap filled by its feature's mean."""
    if not np.isnan(X.sum()):
        return X
    return frozen(np.where(np.isnan(X), [feature.mean for feature in features], X))


def flat_sources(features: Sequence[Feature]) -> list[int]:
    """The feature behind each column of :func:`flatten`."""
    gappy = [j for j, f in enumerate(features) if f.gaps and not f.is_categorical]
    return [*range(len(features)), *gappy]


def flatten(X: Floats, features: Sequence[Feature]) -> Floats:
    """For methods that take categories whole: gaps filled, and their indicators at the end."""
    filled = fill_gaps(X, features)
    if gappy := flat_sources(features)[len(features) :]:
        return frozen(np.column_stack([filled, np.isnan(X[:, gappy])]))
    return filled


def flat_levels(features: Sequence[Feature]) -> list[int]:
    """The number of levels in each column of :func:`flatten`, and 0 for a number."""
    return [len(features[j].levels) for j in flat_sources(features)]
