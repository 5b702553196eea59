"""One fitted linear model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from ucurve.data.encoding.design import INTERCEPT, Design, Term
from ucurve.methods.base import Effect, FittedModel
from ucurve.methods.linear.inference import Inference, wald_tests
from ucurve.numerics.arrays import Floats, Ints, chunks


@dataclass(frozen=True, eq=False)
class Bands:
    """A root of the covariance for rows [1, x − origin], and the residual degrees of freedom."""

    root: Floats
    df: float


@dataclass(frozen=True, eq=False)
class LinearPredictor(FittedModel):
    """level + (x − origin) · slopes, which keeps the digits that an intercept would cancel.

    The training mean of x is origin + ``centre``. ``dropped`` lists the columns that least squares
    could not tell from the others. A method that makes its own bases keeps their ``terms``. A model
    may have ``bands`` though it has no valid tests.
    """

    kind = "linear"

    level: float
    origin: Floats
    slopes: Floats
    centre: Floats
    dropped: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    terms: tuple[Term, ...] | None = None
    inference: Inference | None = None
    bands: Bands | None = None
    column_df: Floats | None = None

    @property
    def covariance(self) -> Bands | None:
        tested = self.inference
        return self.bands if tested is None else Bands(tested.root, tested.df_residual)

    def untested(self) -> "LinearPredictor":
        return replace(self, inference=None, bands=self.covariance)

    def own_design(self, design: Design) -> Design:
        return design if self.terms is None else replace(design, terms=self.terms)

    def predict(self, X: Floats, design: Design) -> Floats:
        design, predicted = self.own_design(design), np.empty(len(X))
        for index in chunks(np.arange(len(X))):
            predicted[index] = self.level + (design.matrix(X[index]) - self.origin) @ self.slopes
        return predicted

    @classmethod
    def predict_each(cls, models: Sequence[Self], X: Floats, design: Design) -> Floats:
        """Models of the same terms and origin share one matrix product."""
        predicted, alike = np.empty((len(X), len(models))), defaultdict(list)
        for k, model in enumerate(models):
            alike[id(model.terms), model.origin.tobytes()].append(k)
        for positions in alike.values():
            first, slopes = models[positions[0]], np.array([models[k].slopes for k in positions]).T
            levels, own = [models[k].level for k in positions], first.own_design(design)
            for start in range(0, len(X), 1024):
                rows = slice(start, start + 1024)
                predicted[rows, positions] = levels + (own.matrix(X[rows]) - first.origin) @ slopes
        return predicted

    def spread(self, X: Floats, design: Design, root: Floats) -> Floats:
        """‖[1, x − origin] · root‖ for each row: with a covariance's root, the standard error."""
        design, spread = self.own_design(design), np.empty(len(X))
        for index in chunks(np.arange(len(X))):
            along = root[0] + (design.matrix(X[index]) - self.origin) @ root[1:]
            spread[index] = np.linalg.norm(along, axis=1)
        return spread

    def band(self, X: Floats, design: Design) -> tuple[Floats, float] | None:
        if (bands := self.covariance) is None:
            return None
        return self.spread(X, design, bands.root), bands.df

    def effects(self, design: Design, points: int) -> list[Effect]:
        design, bands, effects = self.own_design(design), self.covariance, []
        for term, name, span in zip(design.terms, design.term_names, design.spans, strict=True):
            own = slice(span.start, span.stop - term.marked)
            if len(term.factors) > 1 or not self.slopes[own].any():
                continue
            feature = design.features[position := term.factors[0].feature]
            x = np.linspace(feature.low, feature.high, points)
            x = np.arange(len(feature.levels), dtype=np.float64) if feature.levels else x
            rows = np.broadcast_to(x[:, None], (len(x), len(design.features)))
            columns = design.columns(term, rows) - self.origin[own] - self.centre[own]
            se, df = np.full(len(x), np.nan), np.nan
            if bands is not None:
                se, df = np.linalg.norm(columns @ bands.root[1:][own], axis=1), bands.df
            effects.append(Effect(name, position, x, columns @ self.slopes[own], se, df))
        return effects

    def beyond(self, design: Design) -> dict[int, str]:
        factors = (factor for term in self.own_design(design).terms for factor in term.factors)
        return {factor.feature: factor.basis.beyond for factor in factors if factor.basis}

    def check(self, design: Design) -> None:
        width = self.own_design(design).width
        each = self.origin, self.slopes, self.centre, self.column_df
        if any(part is not None and part.shape != (width,) for part in each):
            raise ValueError("the coefficients do not match the design")
        if not np.isfinite([self.level, *self.origin, *self.slopes]).all():
            raise ValueError("a coefficient is not finite")
        if self.dropped.ndim != 1 or not np.isin(self.dropped, range(width)).all():
            raise ValueError("a dropped column is not in the design")
        if self.inference is not None:
            self.inference.check(width)
        if self.bands is not None and self.bands.root.shape[:-1] != (width + 1,):
            raise ValueError("the covariance does not match the design")

    def tables(self, design: Design) -> dict[str, pl.DataFrame]:
        tables = {"coefficients": self.coefficients(design)}
        if self.inference is not None:
            names = self.own_design(design).names
            vif = {"term": pl.Series(names, dtype=pl.String), "vif": self.inference.vif}
            tables["vif"] = pl.DataFrame(vif).fill_nan(None)
        if self.column_df is not None:
            own = self.own_design(design)
            df = [float(self.column_df[span.start : span.stop].sum()) for span in own.spans]
            tables["terms"] = pl.DataFrame({"term": own.term_names, "df": np.maximum(df, 0)})
        return tables

    def statistics(self) -> dict[str, float]:
        return {} if self.inference is None else self.inference.statistics()

    def estimates(self, design: Design) -> Floats:
        return self.with_intercept()[int(not design.intercept) :]

    def uses(self, design: Design) -> tuple[str, ...]:
        own = self.own_design(design)
        return tuple(
            name
            for name, span in zip(own.term_names, own.spans, strict=True)
            if self.slopes[span].any()
        )

    def with_intercept(self) -> Floats:
        """The intercept and slopes, with NaN for a dropped column."""
        intercept = self.level - self.origin.astype(np.longdouble) @ self.slopes
        estimates = np.append(float(intercept), self.slopes)
        estimates[self.dropped + 1] = np.nan
        return estimates

    def coefficients(self, design: Design, level: float = 0.95) -> pl.DataFrame:
        table = {
            "term": [INTERCEPT, *self.own_design(design).names],
            "estimate": self.with_intercept(),
        }
        if (tested := self.inference) is not None:
            table |= wald_tests(
                self.with_intercept(), self.origin, tested.root, tested.df_residual, level
            )
        return pl.DataFrame(table).fill_nan(None).slice(not design.intercept)
