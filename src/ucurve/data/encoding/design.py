"""The design matrix: the columns that linear methods fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from ucurve.data.bases.basis import Basis
from ucurve.data.bases.bins import Dummies, Gaps, Steps
from ucurve.data.encoding.features import UNSEEN, Feature
from ucurve.data.encoding.offset import Offset
from ucurve.data.formula.terms import FactorSpec, Formula
from ucurve.errors import InputError, suggest
from ucurve.numerics.arrays import Floats, Ints, frozen
from ucurve.responses.base import Response
from ucurve.responses.classes import Classes
from ucurve.responses.gaussian import Gaussian

INTERCEPT = "(Intercept)"

MOST_COLUMNS = 100_000


@dataclass(frozen=True, slots=True)
class Factor:
    """A feature, or a ``part`` of a date, in a term: as it is, or in a ``basis`` with a ``label``.

    Levels and bins have a dummy for each but the first, unless they are coded in ``full``. A gap
    counts as any ``fill``, in place of the mean.
    """

    feature: int
    basis: Basis | None = None
    label: str = ""
    full: bool = False
    part: str = ""
    fill: float | None = None


@dataclass(frozen=True, slots=True)
class DesignTerm:
    """The products of its factors' columns. They enter and leave a model together.

    The first main effect of a number with gaps is ``marked``: their indicator is its last column.
    """

    factors: tuple[Factor, ...]
    marked: bool = False


@dataclass(frozen=True, eq=False)
class Design:
    """How features become columns, the ``response`` that they predict, and any ``offset``.

    A gap takes the mean, and an unseen level the dummies' means. The features that are ``absorbed``
    are fixed effects, which have no columns and stand in for the intercept.
    """

    features: tuple[Feature, ...]
    terms: tuple[DesignTerm, ...]
    intercept: bool = True
    response: Response = field(default_factory=Gaussian)
    offset: Offset | None = None
    absorbed: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        for term in self.terms:
            named = [0 <= factor.feature < len(self.features) for factor in term.factors]
            if not named or not all(named):
                raise ValueError("a term names no feature")
        if self.width > MOST_COLUMNS:
            raise InputError(
                f"The model has {self.width:,} columns; the limit is {MOST_COLUMNS:,}.",
                hint="Leave out some interactions, or the categories with the most levels.",
            )

    @classmethod
    def learn(
        cls, formula: Formula, features: Mapping[int, Feature], X: Floats, response: Response
    ) -> "Design":
        """A formula's design on some rows. ``features`` holds the variables that can be used."""
        position = {variable: j for j, variable in enumerate(features)}
        products = [parts for parts in formula.terms if all(p.variable in position for p in parts)]
        bases: dict[FactorSpec, Basis] = {}
        for part in dict.fromkeys(part for parts in products for part in parts if part.learn):
            if features[part.variable].is_categorical:
                raise InputError(f"{part.label} needs numbers, but its column is a category.")
            x = X[:, position[part.variable]]
            assert part.learn is not None
            bases[part] = part.learn(x[~np.isnan(x)])

        terms, margins, marked = [], set(), set()
        has_constant, is_crossed = formula.intercept, any(len(parts) > 1 for parts in products)
        for parts in products:
            factors, levelled = [], []
            for part in parts:
                basis, full = bases.get(part), False
                if features[part.variable].is_categorical or isinstance(basis, Steps):
                    # R's rule: a level is the reference only if the rest of the term came before.
                    rest = frozenset(parts) - {part}
                    full = rest not in margins if rest else not has_constant
                    has_constant |= not rest
                    levelled.append(part)
                factors.append(Factor(position[part.variable], basis, part.label, full))
            feature = features[variable := parts[0].variable]
            mark = len(parts) == 1 and feature.needs_indicator and variable not in marked
            if mark:
                marked.add(variable)
            terms.append(DesignTerm(tuple(factors), mark))
            if is_crossed:
                margins.add(whole := frozenset(parts))
                margins.update(whole - {part} for part in levelled)
        absorbed = tuple(j for v, j in position.items() if formula.variables[v].is_absorbed)
        if absorbed and response.is_profiled:
            raise InputError(
                f"The {response.kind} family takes no fixed effects.",
                hint="Add them as categories: y ~ x + C(firm).",
            )
        if response.has_thresholds and not formula.intercept:
            raise InputError("A rating's thresholds are its intercept.", "Leave out 0 + or - 1.")
        intercept = formula.intercept and not absorbed
        return cls(tuple(features.values()), tuple(terms), intercept, response, None, absorbed)

    @property
    def classes(self) -> Classes | None:
        """The response, if it is classes, for what is asked of classes alone."""
        return self.response if isinstance(self.response, Classes) else None

    @property
    def shows_intercept(self) -> bool:
        """Whether the intercept is a coefficient to show. A rating has thresholds in its place."""
        return self.intercept and not self.response.has_thresholds

    @property
    def fixed_effects(self) -> list[str]:
        return [str(self.features[j].expression) for j in self.absorbed]

    @property
    def width(self) -> int:
        return self.spans[-1].stop if self.terms else 0

    @cached_property
    def spans(self) -> list[range]:
        """Each term's columns."""
        spans, start = [], 0
        for term in self.terms:
            stop = start + prod(map(self.factor_width, term.factors)) + term.marked
            spans.append(range(start, stop))
            start = stop
        return spans

    @cached_property
    def positions(self) -> dict[tuple[Factor, ...], Ints]:
        """The columns of each product of factors, with an axis for each factor."""
        positions = {}
        for term, span in zip(self.terms, self.spans, strict=True):
            columns = np.arange(span.start, span.stop - term.marked)
            shape = [self.factor_width(factor) for factor in term.factors]
            positions[term.factors] = columns.reshape(shape, order="F")
            if term.marked:
                positions[Factor(term.factors[0].feature, Gaps()),] = np.array([span.stop - 1])
        return positions

    @cached_property
    def term_names(self) -> list[str]:
        return [":".join(map(self._name, term.factors)) for term in self.terms]

    @cached_property
    def names(self) -> list[str]:
        """Each column's name. Made-up ones never collide with a feature's."""
        real = {feature.name for feature in self.features}
        names: dict[str, None] = {}
        for term in self.terms:
            feature_name = self.features[term.factors[0].feature].name
            for label in self._labels(term):
                made_up = label != feature_name
                while label in names or label == INTERCEPT or (made_up and label in real):
                    label += "'"
                names[label] = None
        return list(names)

    @cached_property
    def filled(self) -> list[tuple[int, float]]:
        """Each plain column with gaps, and its fill. The next column is its indicator."""
        return [
            (span[0], self.features[term.factors[0].feature].mean)
            for term, span in zip(self.terms, self.spans, strict=True)
            if term.marked and term.factors[0].basis is None
        ]

    @cached_property
    def dummies(self) -> list[range]:
        """The columns of each category's main effect."""
        return [
            span[: len(span) - term.marked]
            for term, span in zip(self.terms, self.spans, strict=True)
            if len(term.factors) == 1
            and self._has_levels(term.factors[0])
            and len(span) > term.marked
        ]

    @cached_property
    def is_plain(self) -> bool:
        """Whether the columns are just the features, in order."""
        return len(self.terms) == len(self.features) and all(
            self.is_number(term) and not term.marked and term.factors[0].feature == j
            for j, term in enumerate(self.terms)
        )

    def is_number(self, term: DesignTerm) -> bool:
        """Whether a term is one numeric feature, as it is."""
        first = term.factors[0]
        plain = first.basis is None and not self.features[first.feature].is_categorical
        return plain and len(term.factors) == 1

    def is_category(self, term: DesignTerm) -> bool:
        """Whether a term is one categorical feature."""
        return len(term.factors) == 1 and self.features[term.factors[0].feature].is_categorical

    def find(self, name: str, role: str) -> int:
        """The position of a term, by its name: spaces and the order of its factors aside."""
        if name in self.term_names:
            return self.term_names.index(name)
        spellings = [_spelling(known) for known in self.term_names]
        if _spelling(name) not in spellings:
            hint = suggest(name, self.term_names)
            raise InputError(f"There is no term {name!r} {role}.", hint=hint)
        return spellings.index(_spelling(name))

    def matrix(self, X: Floats) -> Floats:
        """The design matrix of encoded rows, without the intercept."""
        if self.is_plain:
            return fill_gaps(X, self.features)
        out = np.empty((len(X), self.width))
        for term, span in zip(self.terms, self.spans, strict=True):
            out[:, span.start : span.stop - term.marked] = self.columns(term, X)
            if term.marked:
                out[:, span.stop - 1] = np.isnan(X[:, term.factors[0].feature])
        return frozen(out)

    def columns(self, term: DesignTerm, X: Floats) -> Floats:
        """A term's columns but for its indicator. The first factor's vary fastest, as in R."""
        columns = self._factor_columns(term.factors[0], X)
        for factor in term.factors[1:]:
            more = self._factor_columns(factor, X)
            width = more.shape[1] * columns.shape[1]
            columns = (more[:, :, None] * columns[:, None, :]).reshape(len(X), width)
        return columns

    def _has_levels(self, factor: Factor) -> bool:
        return isinstance(factor.basis, Dummies) or self.features[factor.feature].is_categorical

    def has_reference(self, factor: Factor) -> bool:
        """Whether a factor's first level has no column."""
        return self._has_levels(factor) and not factor.full

    def factor_width(self, factor: Factor) -> int:
        levels = self.features[factor.feature].levels
        width = factor.basis.width if factor.basis else len(levels) or 1
        return width - self.has_reference(factor)

    def _name(self, factor: Factor) -> str:
        return factor.label or self.features[factor.feature].name

    def _labels(self, term: DesignTerm) -> list[str]:
        by_factor = []
        for factor in term.factors:
            levels = [f"[{level}]" for level in self.features[factor.feature].levels] or [""]
            ends = (factor.basis.labels if factor.basis else levels)[self.has_reference(factor) :]
            by_factor.append([self._name(factor) + end for end in ends])
        indicator = f"{self.features[term.factors[0].feature].name}[missing]"
        labels = [":".join(parts[::-1]) for parts in product(*by_factor[::-1])]
        return labels + [indicator] * term.marked

    def _factor_columns(self, factor: Factor, X: Floats) -> Floats:
        feature, x = self.features[factor.feature], X[:, factor.feature]
        if feature.is_categorical:
            columns = np.asarray(x[:, None] == np.arange(len(feature.levels)), dtype=np.float64)
            columns[x == UNSEEN] = feature.shares
        else:
            x = np.where(np.isnan(x), feature.mean, x)
            columns = factor.basis.columns(x) if factor.basis else x[:, None]
        return columns[:, self.has_reference(factor) :]


def _spelling(name: str) -> list[str]:
    return sorted("".join(str(name).split()).replace("`", "").split(":"))


def fill_gaps(X: Floats, features: Sequence[Feature]) -> Floats:
    """Encoded rows with each gap filled by its feature's mean."""
    if not np.isnan(X.sum()):
        return X
    return frozen(np.where(np.isnan(X), [feature.mean for feature in features], X))
