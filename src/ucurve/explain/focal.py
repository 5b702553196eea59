"""The variables that an explanation can set to a value, and the changes that this makes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ucurve.data import calendar
from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import Feature
from ucurve.data.reading.sources import as_table
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.models.covariates import Changes, Covariate
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats, Ints


def features_by_variable(design: Design) -> dict[str, list[int]]:
    """The features that each variable moves. A category or a part of a date is its own."""
    moved = defaultdict(list)
    for j, feature in enumerate(design.features):
        nodes = feature.expression.walk() if feature.expression else ()
        is_own = feature.levels or any(
            n.op == "text" or n.is_call("is.na", *calendar.PARTS) for n in nodes
        )
        for name in [feature.name] if is_own else feature.columns:
            moved[name].append(j)
    return moved


@dataclass(frozen=True, eq=False)
class FocalVariable:
    """A variable's description, its ``values`` in some rows, and the covariates that it moves."""

    feature: Feature
    values: Floats
    covariates: tuple[Covariate, ...]
    is_plain: bool = True  # Whether no transform is made of it.

    def moves(self, term: Term) -> bool:
        return not set(self.covariates).isdisjoint(term.covariates)


class FocalVariables(dict[str, FocalVariable]):
    """The variables of some training rows, by name. A column is set in all that is made from it.

    Each of the ``parts`` of a date is a variable too, so that a trend is seen apart from weekdays.
    A stream has no ``table``, so the columns within its transforms can't be set.
    """

    def __init__(
        self, sample: Sample, table: Table | None, index: Ints, parts: tuple[Covariate, ...] = ()
    ) -> None:
        self.design, self.X, self._columns = sample.design, sample.X[index], dict[str, Floats]()
        features = self.design.features
        for name, moved in features_by_variable(self.design).items():
            plain = next((j for j in moved if features[j].name == name), None)
            covariates = tuple(map(Covariate, moved))
            if moved == [plain]:
                self[name] = FocalVariable(features[moved[0]], self.X[:, moved[0]], covariates)
                continue
            sources = {column for j in moved for column in features[j].columns}
            if table is not None and all(map(table.is_numeric, sources)):
                self._columns |= {n: table.numbers(n)[sample.table_rows[index]] for n in sources}
                x = self._columns[name]
                transformed = Feature(name, low=float(np.nanmin(x)), high=float(np.nanmax(x)))
                feature = transformed if plain is None else features[plain]
                self[name] = FocalVariable(feature, x, covariates, is_plain=False)
        for part in parts:
            feature, x = part.describe(self.design), self.X[:, part.feature]
            self[feature.name] = FocalVariable(feature, part.values(x, self.design), (part,))

    def changes(self, setting: Mapping[str, float]) -> Changes:
        """The changes to the covariates from setting some variables, each to one value."""
        changes: dict[int | Covariate, Floats] = {}
        for covariate in dict.fromkeys(c for name in setting for c in self[name].covariates):
            feature = covariate.describe(self.design)
            if feature.name in setting:
                changes[covariate] = np.array([setting[feature.name]], dtype=np.float64)
                continue
            n = 1 if set(feature.columns) <= set(setting) else len(self.X)
            columns = {
                name: np.full(n, setting[name]) if name in setting else self._columns[name]
                for name in feature.columns
            }
            changes[covariate.feature] = feature.encode(as_table(columns))
        return changes
