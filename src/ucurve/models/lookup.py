"""A fitted model whose terms are tables: a value for each bin of a covariate, or of two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import ceil

import numpy as np
import polars as pl

from ucurve.data.encoding.design import Design
from ucurve.models.axes import Axis, Covariate
from ucurve.models.base import Effect, Surface
from ucurve.models.terms import FittedTerm, SumOfTerms
from ucurve.numerics.arrays import Floats, chunks


@dataclass(frozen=True, eq=False)
class Trend:
    """A curve goes on straight for a ``reach`` below ``low`` and above ``high``, and then level.

    ``slopes`` has those two for each linear predictor.
    """

    low: float
    high: float
    reach: float
    slopes: Floats

    @property
    def spans(self) -> tuple[tuple[float, float], ...]:
        return (self.low - self.reach, self.low), (self.high, self.high + self.reach)

    def at(self, x: Floats) -> Floats:
        below, above = (np.clip(x, *span) for span in self.spans)
        return np.tensordot(self.slopes, np.nan_to_num([below - self.low, above - self.high]), 1)


@dataclass(frozen=True, eq=False)
class Lookup:
    """``values`` has an index for the linear predictor, and then one for each of the ``axes``.

    ``spread`` has its root mean square on the training rows, for each linear predictor. A curve may
    have a ``trend`` beyond them.
    """

    axes: tuple[Axis, ...]
    values: Floats
    df: float
    spread: Floats
    trend: Trend | None = None

    @property
    def covariates(self) -> tuple[Covariate, ...]:
        return tuple(axis.covariate for axis in self.axes)

    def name(self, design: Design) -> str:
        return ":".join(covariate.describe(design).name for covariate in self.covariates)

    def at(self, *values: Floats) -> Floats:
        """At its covariates' values, with a row for each linear predictor."""
        within = look_up(self.axes, self.values, values)
        return within if self.trend is None else within + self.trend.at(values[0])


def look_up(axes: Sequence[Axis], table: Floats, values: Sequence[Floats]) -> Floats:
    bins = [axis.bins(x) for axis, x in zip(axes, values, strict=True)]
    return table[:, bins[0]] if len(bins) == 1 else table[:, bins[0], bins[1]]


@dataclass(frozen=True, eq=False)
class LookupModel(SumOfTerms):
    """Each curve has a mean of zero, and so has each surface along either of its axes."""

    kind = "lookup"

    level: Floats
    lookups: tuple[Lookup, ...]

    def base(self) -> Floats:
        return self.level

    def terms(self, design: Design) -> list[FittedTerm]:
        def value(lookup: Lookup, k: int, X: Floats) -> Floats:
            return np.asarray(lookup.at(*(c.values(X, design) for c in lookup.covariates))[k])

        return [
            FittedTerm(
                lookup.name(design),
                tuple(covariate.feature for covariate in lookup.covariates),
                partial(value, lookup, k),
                output=output,
            )
            for k, output in enumerate(self.link.outputs)
            for lookup in self.lookups
        ]

    def linear_predictor(self, X: Floats, design: Design) -> Floats:
        eta = np.zeros((len(self.level), len(X)))
        for index in chunks(np.arange(len(X)), 2**15):
            rows = slice(index[0], index[-1] + 1)
            values = cache(partial(Covariate.values, X=X[rows], design=design))
            for lookup in self.lookups:
                eta[:, rows] += lookup.at(*map(values, lookup.covariates))
        return eta.T + self.level

    def effects(self, design: Design, points: int) -> list[Effect]:
        effects = []
        for k, output in enumerate(self.link.outputs):
            for curve in (lookup for lookup in self.lookups if len(lookup.axes) == 1):
                x = (covariate := curve.covariates[0]).grid(design, points)
                found, se = curve.at(x)[k], np.full(len(x), np.nan)
                effects.append(Effect(curve.name(design), covariate, x, found, se, np.nan, output))
        return effects

    def surfaces(self, design: Design, points: int) -> list[Surface]:
        surfaces = []
        for k, output in enumerate(self.link.outputs):
            for pair in (lookup for lookup in self.lookups if len(lookup.axes) == 2):
                x, x2 = (c.grid(design, max(ceil(points / 4), 2)) for c in pair.covariates)
                name, found, spread = pair.name(design), pair.at(x[:, None], x2)[k], pair.spread[k]
                surfaces.append(Surface(name, pair.covariates, x, x2, found, spread, output))
        return surfaces

    def tables(self, design: Design) -> dict[str, pl.DataFrame]:
        terms = {"term": self.uses(design), "df": [lookup.df for lookup in self.lookups]}
        return {"terms": pl.DataFrame(terms, {"term": pl.String, "df": pl.Float64})}

    def uses(self, design: Design) -> tuple[str, ...]:
        return tuple(lookup.name(design) for lookup in self.lookups)

    def features(self, design: Design) -> set[int]:
        return {axis.covariate.feature for lookup in self.lookups for axis in lookup.axes}

    def beyond(self, design: Design) -> dict[int, str]:
        axes = (axis for lookup in self.lookups for axis in lookup.axes if axis.cuts is not None)
        features = (axis.covariate.feature for axis in axes if not axis.covariate.part)
        trends = (lookup.covariates[0].feature for lookup in self.lookups if lookup.trend)
        rules = dict.fromkeys(features, "the curve goes on level")
        return rules | dict.fromkeys(trends, "any steady trend goes on for some way")

    def check(self, design: Design) -> None:
        design.response.check_link(self.link)
        outputs = len(self.link.outputs)
        if self.level.shape != (outputs,) or not np.isfinite(self.level).all():
            raise ValueError("the levels do not match the link")
        for lookup in self.lookups:
            for axis in lookup.axes:
                axis.check(design)
            is_shaped = lookup.values.shape == (outputs, *(axis.size for axis in lookup.axes))
            if not is_shaped or len(lookup.axes) not in (1, 2) or lookup.spread.shape != (outputs,):
                raise ValueError("a table does not match its axes")
            if lookup.trend is not None and lookup.trend.slopes.shape != (outputs, 2):
                raise ValueError("a trend does not match its curve")
            if not np.isfinite(lookup.values).all():
                raise ValueError("a table's value is not finite")
