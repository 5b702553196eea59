"""One fitted linear model."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ucurve.data.design import INTERCEPT, Design, Term
from ucurve.methods.base import Predictor
from ucurve.methods.linear.inference import Inference
from ucurve.numerics.arrays import Floats, Ints, chunks


@dataclass(frozen=True, eq=False)
class LinearPredictor(Predictor):
    """level + (x − origin) · slopes, which keeps the digits that an intercept would cancel.

    ``dropped`` lists the columns that least squares could not tell from the others. A method that
    makes its own bases keeps their ``terms`` here.
    """

    kind = "linear"

    level: float
    origin: Floats
    slopes: Floats
    dropped: Ints
    terms: tuple[Term, ...] | None = None
    inference: Inference | None = None

    def own_design(self, design: Design) -> Design:
        return design if self.terms is None else replace(design, terms=self.terms)

    def predict(self, X: Floats, design: Design) -> Floats:
        design, predicted = self.own_design(design), np.empty(len(X))
        for index in chunks(np.arange(len(X))):
            predicted[index] = self.level + (design.matrix(X[index]) - self.origin) @ self.slopes
        return predicted

    def spread(self, X: Floats, design: Design, root: Floats) -> Floats:
        """‖[1, x − origin] · root‖ for each row: with a covariance's root, the standard error."""
        design, spread = self.own_design(design), np.empty(len(X))
        for index in chunks(np.arange(len(X))):
            along = root[0] + (design.matrix(X[index]) - self.origin) @ root[1:]
            spread[index] = np.linalg.norm(along, axis=1)
        return spread

    def band(self, X: Floats, design: Design) -> tuple[Floats, float] | None:
        if self.inference is None:
            return None
        return self.spread(X, design, self.inference.root), self.inference.df_residual

    def check(self, design: Design) -> None:
        width = self.own_design(design).width
        if not self.origin.shape == self.slopes.shape == (width,):
            raise ValueError("the coefficients do not match the design")
        if not np.isfinite([self.level, *self.origin, *self.slopes]).all():
            raise ValueError("a coefficient is not finite")
        if self.dropped.ndim != 1 or not np.isin(self.dropped, range(width)).all():
            raise ValueError("a dropped column is not in the design")
        if self.inference is not None:
            self.inference.check(width)

    def tables(self, design: Design) -> dict[str, pl.DataFrame]:
        tables = {"coefficients": self.coefficients(design)}
        if self.inference is not None:
            names = self.own_design(design).names
            vif = {"term": pl.Series(names, dtype=pl.String), "vif": self.inference.vif}
            tables["vif"] = pl.DataFrame(vif).fill_nan(None)
        return tables

    def statistics(self) -> dict[str, float]:
        return {} if self.inference is None else self.inference.statistics()

    def coefficients(self, design: Design, level: float = 0.95) -> pl.DataFrame:
        design = self.own_design(design)
        intercept = self.level - self.origin.astype(np.longdouble) @ self.slopes
        estimates = np.append(float(intercept), self.slopes)
        estimates[self.dropped + 1] = np.nan
        table = {"term": [INTERCEPT, *design.names], "estimate": estimates}
        if self.inference is not None:
            table |= self.inference.tests(estimates, self.origin, level)
        return pl.DataFrame(table).fill_nan(None).slice(not design.intercept)
