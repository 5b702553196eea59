"""Partial dependence: the mean prediction over some rows, with a few variables set to a value."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from ucurve.assess.records import Fit
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.explain.focal import FocalVariables
from ucurve.models.covariates import CovariateRows, with_changes
from ucurve.numerics.arrays import Floats, Ints


class Dependence:
    """A model's mean predictions, in the target's original units and per unit of any exposure."""

    def __init__(self, fit: Fit, sample: Sample, table: Table | None, index: Ints) -> None:
        self.fit, self.terms = fit, fit.model.terms(fit.design)
        parts = dict.fromkeys(c for term in self.terms for c in term.covariates if c.part)
        self.focal = FocalVariables(sample, table, index, tuple(parts))
        used = fit.model.features(fit.design)
        self.variables = {
            name: variable
            for name, variable in self.focal.items()
            if any(covariate.feature in used for covariate in variable.covariates)
        }
        self.w, offset = sample.w[index] / sample.w[index].sum(), fit.design.offset
        self.offset = None if offset and offset.is_exposure else sample.offset_of(index)
        self._predict = fit.model.counterfactual(self.focal.X, fit.design)

    def mean(self, setting: Mapping[str, float]) -> Floats:
        """The mean prediction with some variables set, with an entry for each class or just one."""
        design, changes, X = self.fit.design, self.focal.changes(setting), self.focal.X
        predicted = self._predict(changes)
        if self.offset is not None:
            predicted = design.response.with_offset(predicted, self.offset)
        predicted = design.response.floored(predicted)
        if (back := self.fit.smearing) is not None:
            predicted = back.mean(predicted, with_changes(X, changes) if back.uneven else X, design)
        return np.atleast_1d(self.w @ predicted)

    def interactions(self) -> list[tuple[str, ...]]:
        """The sets of variables that act together, by the size of what they add."""
        rows, features = CovariateRows(self.focal.X, self.fit.design), self.fit.design.features
        sizes: dict[tuple[str, ...], float] = defaultdict(float)
        for term in self.terms:
            if len(term.factors) > 1 or len(features[term.features[0]].columns) > 1:
                names = tuple(name for name, v in self.variables.items() if v.moves(term))
                sizes[names] += float(term.at(rows).std(axis=0).sum())
        return sorted((names for names in sizes if len(names) > 1), key=lambda n: -sizes[n])
