"""The variables that an explanation can set to a value, and the changes that this makes."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from ucurve.data import calendar
from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import Feature
from ucurve.data.formula.evaluate import smooth_columns
from ucurve.data.reading.sources import as_table
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.models.covariates import Changes, Covariate
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats, Ints


def features_by_variable(design: Design) -> dict[str, list[int]]:
    """The features that each variable moves: those that are made from it, but for parts of dates.

    A category, or a feature that is only conditions and such parts, is a variable of its own.
    """
    moved, features = defaultdict(list), design.features
    for j, feature in enumerate(features):
        nodes = list(feature.expression.walk()) if feature.expression else []
        is_own = feature.levels or any(
            n.op == "text" or n.is_call("is.na", *calendar.PARTS) for n in nodes
        )
        names = (
            smooth_columns(feature.expression) if feature.expression and not feature.levels else []
        )
        for name in (names or [feature.name]) if is_own else feature.columns:
            moved[name].append(j)
    for j, feature in enumerate(features):
        nodes = list(feature.expression.walk()) if feature.expression else []
        if not any(node.is_call("is.na", *calendar.PARTS) for node in nodes):
            for name in feature.columns:
                if name in moved and j not in moved[name]:
                    moved[name].append(j)
    return moved


class SourceRows:
    """Some rows of the training table, for working features out again with a column changed."""

    def __init__(self, table: Table, rows: Ints) -> None:
        self.table, self.rows, self.column = table, rows, cache(self._column)

    def _column(self, name: str) -> Floats | pl.Series:
        column = self.table.column(name)
        return (
            self.table.numbers(name)[self.rows]
            if column.dtype.is_numeric()
            else column.gather(self.rows)
        )

    def changed(self, names: Collection[str], setting: Mapping[str, Any]) -> Table:
        """A table of some columns. One that is set has a value for each row, or one for all."""
        given = {name: np.atleast_1d(setting[name]) for name in names if name in setting}
        n = max(map(len, given.values())) if len(given) == len(names) else len(self.rows)
        return as_table(
            {
                name: np.resize(given[name], n) if name in given else self.column(name)
                for name in names
            }
        )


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
        self.design, self.X = sample.design, sample.X[index]
        self._source = None if table is None else SourceRows(table, sample.table_rows[index])
        features = self.design.features
        for name, moved in features_by_variable(self.design).items():
            plain = next((j for j in moved if features[j].name == name), None)
            covariates = tuple(map(Covariate, moved))
            if moved == [plain]:
                self[name] = FocalVariable(features[moved[0]], self.X[:, moved[0]], covariates)
                continue
            if plain is not None and (table is not None or features[plain].levels):
                shown = covariates if table is not None else (Covariate(plain),)
                self[name] = FocalVariable(features[plain], self.X[:, plain], shown, is_plain=False)
            elif table is not None and table.is_numeric(name):
                x = table.numbers(name)[sample.table_rows[index]]
                feature = Feature(name, low=float(np.nanmin(x)), high=float(np.nanmax(x)))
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
            assert self._source is not None
            cells = {name: cell_of(self[name].feature, x) for name, x in setting.items()}
            changes[covariate.feature] = feature.encode(
                self._source.changed(feature.columns, cells)
            )
        return changes


def cell_of(feature: Feature, x: float) -> Any:
    """What a table's column would hold, for an encoded value of its feature."""
    if feature.is_date:
        return np.datetime64(round(x * 86_400e3), "ms")
    if not feature.levels:
        return x
    return None if feature.gaps and x == len(feature.levels) - 1 else feature.levels[int(x)]
