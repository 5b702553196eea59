"""Partial dependence: the mean prediction over some rows, with a variable or two set to a value."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import Feature
from ucurve.data.reading.sources import as_table
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.explain.effects import variables
from ucurve.models.axes import Covariate
from ucurve.models.lookup import LookupModel
from ucurve.models.terms import SumOfTerms
from ucurve.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Variable:
    """What can be set: its ``values`` in the rows, and the features that it ``moves``."""

    feature: Feature
    values: Floats
    moves: tuple[int, ...]


class Dependence(ABC):
    """Predictions are in the target's original units, and for one unit of any exposure."""

    variables: dict[str, Variable]

    def __init__(self, fit: Fit, sample: Sample, index: Ints) -> None:
        self.fit, self.model, self.design, self.X = fit, fit.model, fit.design, sample.X[index]
        self.w = sample.w[index] / sample.w[index].sum()
        offset = fit.design.offset
        self.offset = None if offset and offset.is_exposure else sample.offset_of(index)

    @staticmethod
    def of(fit: Fit, sample: Sample, table: Table | None, index: Ints) -> "Dependence":
        if isinstance(fit.model, LookupModel):
            return _OfLookups(fit, sample, index, fit.model)
        return _OfFeatures(fit, sample, index, table)

    def mean(self, setting: Mapping[str, float]) -> Floats:
        """With an entry for each class, or just one."""
        predicted = self._predict(setting)
        if self.offset is not None:
            predicted = self.design.response.with_offset(predicted, self.offset)
        predicted = self.design.response.floored(predicted)
        if (back := self.fit.smearing) is not None:
            X = self.X if back.uneven is None else self._rows(setting)
            predicted = back.mean(predicted, X, self.design)
        return np.atleast_1d(self.w @ predicted)

    def _rows(self, setting: Mapping[str, float]) -> Floats:
        """The encoded rows, with the features that are set."""
        X = self.X.copy()
        for j, feature in enumerate(self.design.features):
            X[:, j] = setting.get(feature.name, X[:, j])
        return X

    @abstractmethod
    def pairs(self) -> list[tuple[str, ...]]:
        """The variables that act together, by the size of what they add."""

    @abstractmethod
    def _predict(self, setting: Mapping[str, float]) -> Floats:
        """Without the offset."""


class _OfLookups(Dependence):
    """Each part of a date is a variable, so that a trend is seen apart from the weekdays."""

    def __init__(self, fit: Fit, sample: Sample, index: Ints, model: LookupModel) -> None:
        super().__init__(fit, sample, index)
        self.lookups, self.link = model.lookups, model.link
        self.eta = model.linear_predictor(self.X, self.design)
        self.names: dict[Covariate, str] = {}
        self.variables = {}
        for covariate in dict.fromkeys(c for lookup in model.lookups for c in lookup.covariates):
            own, values = covariate.describe(self.design), covariate.values(self.X, self.design)
            self.names[covariate] = own.name
            self.variables[own.name] = Variable(own, values, (covariate.feature,))
        self._bins = [
            [axis.bins(self.variables[self.names[axis.covariate]].values) for axis in lookup.axes]
            for lookup in model.lookups
        ]

    def pairs(self) -> list[tuple[str, ...]]:
        pairs = sorted((e for e in self.lookups if len(e.axes) == 2), key=lambda e: -e.spread.sum())
        return [tuple(self.names[covariate] for covariate in each.covariates) for each in pairs]

    def _predict(self, setting: Mapping[str, float]) -> Floats:
        eta = self.eta.copy()
        for lookup, before in zip(self.lookups, self._bins, strict=True):
            names = [self.names[axis.covariate] for axis in lookup.axes]
            if setting.keys() & names:
                after = [
                    axis.bins(np.array([setting[name]])) if name in setting else bins
                    for axis, name, bins in zip(lookup.axes, names, before, strict=True)
                ]
                by_output = np.moveaxis(lookup.values, 0, -1)
                eta += by_output[*after] - by_output[*before]
        return self.link.predict(eta)


class _OfFeatures(Dependence):
    """A column is set in every feature that is made from it."""

    def __init__(self, fit: Fit, sample: Sample, index: Ints, table: Table | None) -> None:
        super().__init__(fit, sample, index)
        features, used = self.design.features, self.model.features(self.design)
        self.variables, self.columns = {}, dict[str, Floats]()
        for name, own in variables(self.design).items():
            plain = next((j for j in own if features[j].name == name), None)
            if not used.intersection(own):
                continue
            if own == [plain]:
                self.variables[name] = Variable(features[own[0]], self.X[:, own[0]], tuple(own))
                continue
            names = {column for j in own for column in features[j].columns}
            if table is not None and all(map(table.is_numeric, names)):
                self.columns |= {n: table.numbers(n)[sample.table_rows[index]] for n in names}
                feature = Feature(name) if plain is None else features[plain]
                self.variables[name] = Variable(feature, self.columns[name], tuple(own))
        if isinstance(self.model, SumOfTerms):
            self.terms = self.model.terms(self.design)
            self.eta = self.model.linear_predictor(self.X, self.design)
            self._before: dict[int, Floats] = {}

    def pairs(self) -> list[tuple[str, ...]]:
        sizes: dict[tuple[str, ...], float] = {}
        for term in self.terms if isinstance(self.model, SumOfTerms) else ():
            if len(term.features) > 1 or len(self.design.features[term.features[0]].columns) > 1:
                names = tuple(
                    n for n, v in self.variables.items() if set(v.moves) & set(term.features)
                )
                sizes[names] = sizes.get(names, 0) + float(term.value(self.X).std())
        return sorted((names for names in sizes if len(names) == 2), key=lambda n: -sizes[n])

    def _rows(self, setting: Mapping[str, float]) -> Floats:
        X = self.X.copy()
        for j in {j for name in setting for j in self.variables[name].moves}:
            feature = self.design.features[j]
            if feature.name in setting:
                X[:, j] = setting[feature.name]
            else:
                fixed = {name: np.full(len(X), value) for name, value in setting.items()}
                X[:, j] = feature.encode(as_table(self.columns | fixed))
        return X

    def _predict(self, setting: Mapping[str, float]) -> Floats:
        X, moved = self._rows(setting), {j for name in setting for j in self.variables[name].moves}
        if not isinstance(self.model, SumOfTerms):
            return self.model.without_offset(X, self.design)
        eta, link = self.eta.copy(), self.model.link
        for k, term in enumerate(self.terms):  # Only the terms that move are worked out again.
            if moved.intersection(term.features):
                if k not in self._before:
                    self._before[k] = term.value(self.X)
                eta[:, link.outputs.index(term.output)] += term.value(X) - self._before[k]
        return link.predict(eta)
