"""The form of every model but k-NN and trees: a sum of terms on its link's scale."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import ceil

import numpy as np
import polars as pl
from scipy.special import stdtrit

from ucurve.data.encoding.design import Design, Factor
from ucurve.models.base import Contributions, Effect, FittedModel, Surface
from ucurve.models.covariates import Changes, Covariate, CovariateRows, moves
from ucurve.models.terms import Term, bins_of, cuts_of
from ucurve.numerics.arrays import Floats, slices
from ucurve.numerics.rounding import roundest
from ucurve.responses.links import Link

Gradients = Mapping[tuple[Factor, ...], Floats]
"""Some quantities' derivatives in each term's coefficients. The intercept has no factors."""


@dataclass(frozen=True, eq=False)
class SumOfTerms(FittedModel):
    """η = base + Σ terms + offset, for each linear predictor that the ``link`` takes.

    All that it does is a loop over its terms. A subclass says how they are held, and how sure they
    are.
    """

    is_quick = True

    link: Link

    @abstractmethod
    def base(self) -> Floats:
        """Each linear predictor's value where all terms are zero."""

    @abstractmethod
    def terms(self, design: Design) -> Sequence[Term]:
        """The terms that are not zero everywhere."""

    def errors(self, gradients: Gradients, design: Design) -> tuple[Floats, Floats] | None:
        """Some quantities' standard errors and degrees of freedom, if there is a covariance."""
        return None

    def curve_errors(
        self, terms: Sequence[Term], k: int, x: Floats, design: Design
    ) -> tuple[Floats, Floats] | None:
        """The errors and df of what one covariate's terms add to linear predictor k at each x."""
        return None

    def band(self, X: Floats, design: Design) -> tuple[Floats, float] | None:
        """A lone linear predictor's standard error at each row, and its degrees of freedom."""
        return None

    def linear_predictor(self, X: Floats, design: Design) -> Floats:
        """η without the offset: a row each, and a column for each linear predictor."""
        eta, terms = np.tile(self.base(), (len(X), 1)), self.terms(design)
        for some in slices(len(X)):
            rows = CovariateRows(X[some], design)
            for term in terms:
                eta[some] += term.at(rows)
        return eta

    def without_offset(self, X: Floats, design: Design) -> Floats:
        return self.link.predict(self.linear_predictor(X, design))

    def counterfactual(self, X: Floats, design: Design) -> Callable[[Changes], Floats]:
        linear = CounterfactualSum(self, X, design)
        return lambda changes: self.link.predict(linear.at(changes)[0])

    def confidence(
        self, X: Floats, design: Design, offset: Floats | None, level: float
    ) -> dict[str, Floats] | None:
        if (band := self.band(X, design)) is None:
            return None
        eta, (se, df) = self.linear_predictor(X, design)[:, 0], band
        eta = eta if offset is None else eta + offset
        return self.link.interval(eta, se, stdtrit(df, (1 + level) / 2) * se)

    def contributions(self, X: Floats, design: Design) -> Contributions:
        parts, terms = Contributions(self.link.outputs, self.base(), len(X)), self.terms(design)
        for some in slices(max(len(X), 1)):
            rows = CovariateRows(X[some], design)
            for term in terms:
                parts.of(term.features)[:, some] += term.at(rows).T
        return parts

    def effects(self, design: Design, points: int) -> list[Effect]:
        curves, effects = defaultdict(list), []
        for term in self.terms(design):
            if len(term.factors) == 1 and not term.marks_gaps:
                curves[term.covariates[0]].append(term)
        for covariate, terms in curves.items():
            x, names = covariate.grid(design, points), {term.name(design) for term in terms}
            rows = CovariateRows.of({covariate: x}, design)
            values = np.sum([term.at(rows) for term in terms], axis=0)
            name = names.pop() if len(names) == 1 else covariate.describe(design).name
            for k, output in self.outputs_of(terms):
                se, df = self.curve_errors(terms, k, x, design) or (np.nan * x, np.nan * x)
                effects.append(Effect(name, covariate, x, values[:, k].copy(), se, df, output))
        return effects

    def surfaces(self, design: Design, points: int) -> list[Surface]:
        tables, surfaces = defaultdict(list), []
        for term in self.terms(design):
            if len(term.factors) > 1 and term.is_binned:
                tables[frozenset(term.covariates)].append(term)
        for terms in tables.values():
            name, covariates = terms[0].name(design), terms[0].covariates
            steps = max(ceil(points / 2 ** len(covariates)), 2)
            x, x2 = (covariate.grid(design, steps) for covariate in covariates[:2])
            if len(covariates) > 2:
                x, x2 = (_around_cuts(c, terms, design, steps) for c in covariates[:2])
            thirds = [_in_each_bin(covariate, terms, design) for covariate in covariates[2:]]
            cells = (axis.ravel() for axis in np.meshgrid(x, x2, *thirds, indexing="ij"))
            rows = CovariateRows.of(dict(zip(covariates, cells, strict=True)), design)
            values = np.sum([term.at(rows).T for term in terms], axis=0)
            for output, table in zip(self.link.outputs, values, strict=True):
                layers = np.moveaxis(table.reshape(len(x), len(x2), -1), -1, 0)
                for x3, effect in zip(
                    thirds[0].tolist() if thirds else [None], layers, strict=True
                ):
                    surfaces.append(Surface(name, covariates, x, x2, effect, output, x3))
        return sorted(surfaces, key=lambda surface: surface.output)

    def gradients_of(self, k: int, columns: Gradients) -> Gradients:
        """The gradients of what some values of terms' ``columns`` add to linear predictor k."""
        unit = np.eye(len(self.link.outputs))[k]
        return {key: np.einsum("m...,k->mk...", x, unit) for key, x in columns.items()}

    def outputs_of(self, terms: Sequence[Term]) -> list[tuple[int, int]]:
        """The position and the output of each linear predictor that some terms add to."""
        outputs = enumerate(self.link.outputs)
        return [(k, output) for k, output in outputs if any(t.coefficients[k].any() for t in terms)]

    def tables(self, design: Design) -> dict[str, pl.DataFrame]:
        df: dict[str, float] = defaultdict(float)
        for term in self.terms(design):
            used = np.count_nonzero(term.coefficients) if term.df is None else term.df
            df[term.name(design)] += used
        schema = {"term": pl.String, "df": pl.Float64}
        return {"terms": pl.DataFrame(list(df.items()), schema, orient="row")}

    def uses(self, design: Design) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.name(design) for term in self.terms(design)))

    def features(self, design: Design) -> set[int]:
        return {j for term in self.terms(design) for j in term.features}

    def beyond(self, design: Design) -> dict[int, str]:
        factors = (factor for term in self.terms(design) for factor in term.factors)
        curved = (f for f in factors if not f.part and not design.features[f.feature].levels)
        return {f.feature: f.basis.beyond for f in curved if f.basis and f.basis.beyond}


def _around_cuts(covariate: Covariate, terms: Sequence[Term], design: Design, steps: int) -> Floats:
    """A covariate's grid, without most of any long tail in which some terms are level."""
    x, cuts = covariate.grid(design, steps), cuts_of(covariate, terms)
    if len(cuts) < 2 or covariate.part:
        return x
    beyond = np.ptp(cuts) / 4
    return np.linspace(max(x[0], cuts[0] - beyond), min(x[-1], cuts[-1] + beyond), steps)


def _in_each_bin(covariate: Covariate, terms: Sequence[Term], design: Design) -> Floats:
    """A value of a covariate in each of the bins that some terms put it in."""
    if (feature := covariate.describe(design)).levels:
        x = np.argsort(feature.shares, kind="stable")[::-1].astype(np.float64)
        positions = [bins.positions(x) for bins in bins_of(covariate, terms)]
        return np.sort(x[np.unique(positions, axis=1, return_index=True)[1]])
    edges = np.unique([feature.low, *cuts_of(covariate, terms), feature.high])
    quarter = np.diff(edges) / 4
    return roundest(edges[:-1] + quarter, edges[1:] - quarter)


@dataclass(frozen=True, eq=False)
class TermModel(SumOfTerms):
    """A sum that is held as its ``level`` and its ``summands``, and has no covariance."""

    kind = "terms"

    level: Floats
    summands: tuple[Term, ...]

    def base(self) -> Floats:
        return self.level

    def terms(self, design: Design) -> Sequence[Term]:
        return self.summands

    def check(self, design: Design) -> None:
        design.response.check_link(self.link)
        if self.level.shape != (len(self.link.outputs),) or not np.isfinite(self.level).all():
            raise ValueError("the levels do not match the link")
        for term in self.summands:
            term.check(design, len(self.level))


class CounterfactualSum:
    """A sum's η in some rows, after changes. Only the terms that move are worked out again."""

    def __init__(self, model: SumOfTerms, X: Floats, design: Design) -> None:
        self.rows, self.eta = CovariateRows(X, design), model.linear_predictor(X, design)
        self._terms: dict[int, list[Term]] = defaultdict(list)
        for term in model.terms(design):
            for j in set(term.features):
                self._terms[j].append(term)
        self._before = lru_cache(256)(partial(Term.at, rows=self.rows))

    def at(self, changes: Changes, *, within_bins: bool = False) -> tuple[Floats, CovariateRows]:
        """η without the offset, and the rows that it is of."""
        eta, rows = self.eta.copy(), self.rows.changed(changes, within_bins=within_bins)
        features = (key.feature if isinstance(key, Covariate) else key for key in changes)
        for term in dict.fromkeys(term for j in features for term in self._terms[j]):
            if any(moves(changes, factor) for factor in term.factors):
                eta += term.at(rows) - self._before(term)
        return eta, rows
