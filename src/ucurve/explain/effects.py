"""A variable's effect: the mean prediction with that variable set to a value, less the plain mean.

It is on the link's scale. A variable with one term and no interaction has that term as its effect,
and needs no rows; this module is for the rest.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ucurve.data import calendar
from ucurve.data.bases.basis import Steps
from ucurve.data.encoding.design import Design, Term
from ucurve.data.encoding.features import Feature
from ucurve.data.reading.sources import as_table
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.models.averages import Averages, MainPart
from ucurve.models.axes import Covariate
from ucurve.models.base import Effect, FittedModel
from ucurve.models.linear import LinearModel
from ucurve.models.terms import FittedTerm, SumOfTerms
from ucurve.numerics.arrays import Floats

POINTS = 100
_MOST_ROWS = 20_000


def variables(design: Design) -> dict[str, list[int]]:
    """The features that each variable moves. A category or a part of a date is its own."""
    found = defaultdict(list)
    for j, feature in enumerate(design.features):
        nodes = feature.expression.walk() if feature.expression else ()
        is_own = feature.levels or any(
            n.op == "text" or n.is_call("is.na", *calendar.PARTS) for n in nodes
        )
        for name in [feature.name] if is_own else feature.columns:
            found[name].append(j)
    return found


def needing_rows(model: FittedModel, design: Design) -> dict[str, list[int]]:
    """The variables that are transformed, banded, in an interaction or in several terms."""
    if not isinstance(model, SumOfTerms):
        return {}
    uses: dict[int, list[Term]] = defaultdict(list)
    for term in model.own_design(design).terms if isinstance(model, LinearModel) else ():
        for factor in term.factors:
            uses[factor.feature].append(term)

    def is_simple(name: str, j: int) -> bool:
        factors = [factor for term in uses[j] for factor in term.factors]
        is_banded = any(isinstance(factor.basis, Steps) for factor in factors)
        return design.features[j].name == name and len(factors) < 2 and not is_banded

    each = variables(design).items()
    return {name: own for name, own in each if len(own) > 1 or not is_simple(name, own[0])}


def averages(
    model: FittedModel, sample: Sample, table: Table | None, points: int = POINTS
) -> Averages:
    """Over all rows, or of very many, over some that are evenly spread."""
    if not isinstance(model, SumOfTerms) or not (wanted := needing_rows(model, sample.design)):
        return Averages()
    index = np.arange(0, len(sample.y), -(-len(sample.y) // _MOST_ROWS))
    design = model.own_design(sample.design) if isinstance(model, LinearModel) else sample.design
    if table is None:  # A stream keeps no columns, so its transforms stay variables of their own.
        wanted = {
            name: own
            for name, own in wanted.items()
            if [design.features[j].name for j in own] == [name]
        }
    names = {
        name
        for own in wanted.values()
        for j in own
        if not design.features[j].levels and design.features[j].expression
        for name in design.features[j].columns
    }
    columns = (
        {}
        if table is None
        else {n: table.numbers(n)[sample.table_rows[index]] for n in names if table.is_numeric(n)}
    )
    rows = _Rows(design, sample.X[index], sample.w[index] / sample.w[index].sum(), columns)
    terms = model.terms(sample.design)
    effects = [e for name, own in wanted.items() for e in rows.effects(name, own, terms, points)]
    mains = tuple(_mains(model, rows)) if isinstance(model, LinearModel) else ()
    return Averages(
        tuple(effects), tuple(sorted({j for own in wanted.values() for j in own})), mains
    )


@dataclass(frozen=True)
class _Rows:
    """Encoded rows, their weights, which sum to 1, and the ``columns`` of their transforms."""

    design: Design
    X: Floats
    w: Floats
    columns: dict[str, Floats]

    def effects(
        self, name: str, own: list[int], terms: list[FittedTerm], points: int
    ) -> Iterator[Effect]:
        # The mark of a gap is left out, as it is from the effect of a lone term.
        terms = [term for term in terms if set(term.features) & set(own) and not term.marks_gaps]
        if not terms:
            return
        variable, x, bands = self._grid(name, own, points)
        features = {j for term in terms for j in term.features}
        is_alone = features <= set(own) and all(
            len(self.design.features[j].columns) == 1 for j in own
        )
        first = replace(
            self, X=self.X[:1], w=np.ones(1), columns={n: c[:1] for n, c in self.columns.items()}
        )
        rows = first if is_alone else self
        for output in dict.fromkeys(term.output for term in terms):
            mine = [term for term in terms if term.output == output]
            with np.errstate(invalid="ignore"):  # log(a − b) may be undefined at some values of a.
                means = np.array([rows.mean(mine, rows.at(name, own, t)) for t in x])
            means = np.where(np.isfinite(means), means - self.mean(mine, self.X), np.nan)
            se = np.linalg.norm(means[:, 1:], axis=1) if mine[0].mean_root else np.nan * x
            label = mine[0].name if bands and len(mine) == 1 else name
            yield Effect(
                label,
                Covariate(own[0]),
                x,
                means[:, 0].copy(),
                se,
                mine[0].df,
                output,
                variable,
                bands,
            )

    def mean(self, terms: list[FittedTerm], X: Floats) -> Floats:
        """That of the terms' sum, and then any root of its variance."""
        each = (
            np.append(self.w @ t.value(X), t.mean_root(X, self.w) if t.mean_root else [])
            for t in terms
        )
        return np.asarray(sum(each))

    def at(self, name: str, own: list[int], value: float) -> Floats:
        X, features = self.X.copy(), self.design.features
        for j in own:
            if features[j].name == name:
                X[:, j] = value
            else:
                X[:, j] = features[j].encode(
                    as_table(self.columns | {name: np.full(len(X), value)})
                )
        return X

    def _grid(
        self, name: str, own: list[int], points: int
    ) -> tuple[Feature, Floats, tuple[str, ...]]:
        """The variable, the values to show it at, and any bands that they stand for."""
        feature = next(
            (self.design.features[j] for j in own if self.design.features[j].name == name), None
        )
        if feature is None:
            x = self.columns[name]
            feature = Feature(name, low=float(np.nanmin(x)), high=float(np.nanmax(x)))
        if feature.levels:
            return feature, np.arange(len(feature.levels), dtype=np.float64), ()
        bases = [f.basis for term in self.design.terms for f in term.factors if f.feature in own]
        steps = bases[0] if bases and self.design.features[own[0]] is feature else None
        if isinstance(steps, Steps) and all(basis is steps for basis in bases):
            edges = np.clip(steps.breaks, feature.low, feature.high)
            return feature, (edges[1:] + edges[:-1]) / 2, tuple(steps.labels)
        return feature, np.linspace(feature.low, feature.high, points), ()


def _mains(model: LinearModel, rows: _Rows) -> Iterator[MainPart]:
    """Each interaction's slopes along one factor are its own, times the mean of the others."""
    design = rows.design
    for term, span in zip(design.terms, design.spans, strict=True):
        features = tuple(factor.feature for factor in term.factors)
        if len(features) < 2:
            continue
        widths = [design.factor_width(factor) for factor in term.factors]
        for k, factor in enumerate(term.factors):
            others = rows.w @ design.columns(Term(term.factors[:k] + term.factors[k + 1 :]), rows.X)
            own = rows.w @ design.columns(Term((factor,)), rows.X)
            for output, predictor in zip(model.link.outputs, model.predictors, strict=True):
                # The first factor's columns vary fastest.
                block = predictor.slopes[span].reshape(widths, order="F")
                slopes = np.moveaxis(block, k, 0).reshape(widths[k], -1, order="F") @ others
                if slopes.any():
                    yield MainPart(features, factor, output, slopes, float(own @ slopes))
