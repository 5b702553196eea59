"""A fitted model whose terms are columns of a design, times coefficients."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from ucurve.data.encoding.design import INTERCEPT, Design, DesignTerm
from ucurve.models.base import FittedModel
from ucurve.models.covariates import CovariateRows
from ucurve.models.inference import (
    Bands,
    Inference,
    RatingDeviances,
    SumsOfSquares,
    combined_df,
    tests_of,
)
from ucurve.models.sums import Gradients, SumOfTerms
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats, Ints, chunks, slices


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """level + (x − origin) · slopes, which keeps the digits that an intercept would cancel.

    The training mean of x is origin + ``centre``. It may have ``bands`` though no test is valid.
    """

    level: float
    origin: Floats
    slopes: Floats
    centre: Floats
    bands: Bands | None = None
    column_df: Floats | None = None

    def with_intercept(self, dropped: Ints) -> Floats:
        """The intercept and slopes, with NaN for a dropped column."""
        intercept = self.level - self.origin.astype(np.longdouble) @ self.slopes
        estimates = np.append(float(intercept), self.slopes)
        estimates[dropped + 1] = np.nan
        return estimates

    def uncentred(self, root: Floats) -> list[Floats]:
        """The intercept's row and the slopes' rows of a root that is for [1, x − origin]."""
        return [root[0] - self.origin @ root[1:], root[1:]]

    def check(self, width: int) -> None:
        parts = self.origin, self.slopes, self.centre, self.column_df
        if any(part is not None and part.shape != (width,) for part in parts):
            raise ValueError("the coefficients do not match the design")
        if not np.isfinite([self.level, *self.origin, *self.slopes]).all():
            raise ValueError("a coefficient is not finite")
        if self.bands is not None and self.bands.root.shape[:-1] != (width + 1,):
            raise ValueError("the covariance does not match the design")


@dataclass(frozen=True, eq=False)
class LinearModel(SumOfTerms):
    """A sum whose coefficients are one vector for each output, as their covariance needs.

    A method that makes its own bases keeps its ``own_terms``. ``dropped`` lists the columns that
    an unpenalised fit could not tell from the others. Fixed effects are ``absorbed`` terms, which
    have no standard errors.
    """

    kind = "linear"

    predictors: tuple[LinearPredictor, ...]
    own_terms: tuple[DesignTerm, ...] | None = None
    dropped: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    inference: Inference | None = None
    absorbed: tuple[Term, ...] = ()

    def own_design(self, design: Design) -> Design:
        return design if self.own_terms is None else replace(design, terms=self.own_terms)

    def covariance(self, predictor: LinearPredictor) -> Bands | None:
        bands = predictor.bands
        return bands if self.inference is None else self.inference.covariance(bands)

    def degrees_of_freedom(self) -> Floats:
        """The df of each coefficient's test, with a row for each linear predictor."""
        robust = self.inference and self.inference.robust
        bands = self.covariance(self.predictors[0])
        if robust and robust.df is not None:
            return robust.df.reshape(len(self.predictors), -1)
        shape = len(self.predictors), 1 + len(self.predictors[0].slopes)
        return np.full(shape, bands.df if bands else np.nan, dtype=np.float64)

    def with_each(self, **values: Iterable[Any]) -> Self:
        """The model with these fields of its linear predictors replaced, by a value for each."""
        predictors = (
            replace(predictor, **dict(zip(values, row, strict=True)))
            for predictor, *row in zip(self.predictors, *values.values(), strict=True)
        )
        return replace(self, predictors=tuple(predictors))

    def untested(self) -> Self:
        return replace(self.with_each(bands=map(self.covariance, self.predictors)), inference=None)

    def base(self) -> Floats:
        centre = self._centre
        return np.array([p.level + (centre - p.origin) @ p.slopes for p in self.predictors])

    @property
    def _centre(self) -> Floats:
        return self.predictors[0].origin + self.predictors[0].centre

    def terms(self, design: Design) -> list[Term]:
        slopes, centre = np.array([predictor.slopes for predictor in self.predictors]), self._centre
        return [
            Term(factors, slopes[:, columns], centre[columns])
            for factors, columns in self.own_design(design).positions.items()
            if slopes[:, columns].any()
        ] + list(self.absorbed)

    @cached_property
    def coefficient_root(self) -> Floats | None:
        """A root of the covariance of each linear predictor's intercept and slopes, in turn."""
        roots = []
        for predictor in self.predictors:
            if (bands := self.covariance(predictor)) is None:
                return None
            roots += predictor.uncentred(bands.root)
        return np.vstack(roots)

    def errors(self, gradients: Gradients, design: Design) -> tuple[Floats, Floats] | None:
        if (root := self.coefficient_root) is None:
            return None
        positions = self.own_design(design).positions
        if self.absorbed and not gradients.keys() <= {(), *positions}:
            return None
        if () in gradients and design.response.has_thresholds:  # Theirs would be needed too.
            return None
        intercepts = np.arange(len(self.predictors)) * (1 + len(self.predictors[0].slopes))
        places = (1 + positions[factors] if factors else 0 for factors in gradients)
        used = np.concatenate([np.add.outer(intercepts, place).ravel() for place in places])
        flat = np.hstack([gradient.reshape(len(gradient), -1) for gradient in gradients.values()])
        df = combined_df(flat, root[used], self.degrees_of_freedom().ravel()[used])
        return np.linalg.norm(flat @ root[used], axis=1), df

    def curve_errors(
        self, terms: Sequence[Term], k: int, x: Floats, design: Design
    ) -> tuple[Floats, Floats] | None:
        if self.coefficient_root is None or set(terms) & set(self.absorbed):
            return None
        X = np.broadcast_to(x[:, None], (len(x), len(design.features)))
        positions, centre = self.own_design(design).positions, self._centre
        columns = {
            term.factors: design.columns(DesignTerm(term.factors), X)
            - centre[positions[term.factors]]
            for term in terms
        }
        return self.errors(self.gradients_of(k, columns), design)

    def linear_predictor(self, X: Floats, design: Design) -> Floats:
        design, eta = self.own_design(design), np.empty((len(X), len(self.predictors)))
        for index in chunks(np.arange(len(X))):
            columns = design.matrix(X[index])
            for k, predictor in enumerate(self.predictors):
                eta[index, k] = predictor.level + (columns - predictor.origin) @ predictor.slopes
        for term in self.absorbed:
            eta += term.at(CovariateRows(X, design))
        return eta

    @classmethod
    def predict_each(cls, models: Sequence[Self], X: Floats, design: Design) -> Floats:
        """Several models' predictions. Those of the same terms and origin share one product."""
        eta, alike = np.empty((len(models), len(X))), defaultdict(list)
        lone = [model.predictors[0] for model in models]
        for k, model in enumerate(models):
            alike[id(model.own_terms), lone[k].origin.tobytes()].append(k)
        for members in alike.values():
            shared, origin = models[members[0]].own_design(design), lone[members[0]].origin
            levels = np.array([[lone[k].level] for k in members])
            slopes = np.array([lone[k].slopes for k in members])
            for rows in slices(len(X), 2048):
                eta[members, rows] = levels + np.dot(slopes, (shared.matrix(X[rows]) - origin).T)
        return models[0].link.predict(eta.T[..., None])

    def spread(self, X: Floats, design: Design, root: Floats) -> Floats:
        """‖[1, x − origin] · root‖ for each row: with a covariance's root, the standard error."""
        design, spread = self.own_design(design), np.empty(len(X))
        for index in chunks(np.arange(len(X))):
            along = root[0] + (design.matrix(X[index]) - self.predictors[0].origin) @ root[1:]
            spread[index] = np.linalg.norm(along, axis=1)
        return spread

    def band(self, X: Floats, design: Design) -> tuple[Floats, float] | None:
        bands = self.covariance(self.predictors[0])
        if len(self.predictors) > 1 or self.absorbed or bands is None:
            return None
        return self.spread(X, design, bands.root), bands.df

    def check(self, design: Design) -> None:
        design.response.check_link(self.link)
        if not 0 < len(self.predictors) == len(self.link.outputs):
            raise ValueError("the linear predictors do not match the link")
        width = self.own_design(design).width
        if self.dropped.ndim != 1 or not np.isin(self.dropped, range(width)).all():
            raise ValueError("a dropped column is not in the design")
        for predictor in self.predictors:
            predictor.check(width)
            if self.inference is not None:
                self.inference.check(width, predictor.bands)
        for term in self.absorbed:
            term.check(design, len(self.predictors))
        if self.degrees_of_freedom().shape[1] != width + 1:
            raise ValueError("the degrees of freedom do not match the design")

    def tables(self, design: Design) -> dict[str, pl.DataFrame]:
        tables, design = {"coefficients": self.coefficients(design)}, self.own_design(design)
        if self.inference is not None:
            tables |= self.inference.tables(design.names)
        if (
            isinstance(inference := self.inference, RatingDeviances)
            and inference.checks is not None
        ):
            checks = pl.DataFrame(inference.checks, ["chi2", "df", "p"], orient="row")
            terms = pl.DataFrame({"term": [*design.term_names, "(all)"]})
            tables["proportionality"] = terms.hstack(checks.cast({"df": int})).fill_nan(None)
        if (column_df := self.predictors[0].column_df) is not None:
            df = [float(column_df[span.start : span.stop].sum()) for span in design.spans]
            tables["terms"] = pl.DataFrame({"term": design.term_names, "df": np.maximum(df, 0)})
        return tables

    def statistics(self) -> dict[str, float]:
        return {} if self.inference is None else self.inference.statistics()

    def estimates(self, design: Design) -> Floats:
        first = int(not design.shows_intercept)
        return np.concatenate([p.with_intercept(self.dropped)[first:] for p in self.predictors])

    def uses(self, design: Design) -> tuple[str, ...]:
        design = self.own_design(design)
        used = (
            name
            for predictor in self.predictors
            for name, span in zip(design.term_names, design.spans, strict=True)
            if predictor.slopes[span].any()
        )
        return tuple(dict.fromkeys(used))

    def features(self, design: Design) -> set[int]:
        design = self.own_design(design)
        used = np.any([predictor.slopes != 0 for predictor in self.predictors], axis=0)
        # A slope that happens to be zero still has a variance.
        if self.inference is not None or any(predictor.bands for predictor in self.predictors):
            used[np.setdiff1d(np.arange(len(used)), self.dropped)] = True
        spans = zip(design.terms, design.spans, strict=True)
        terms = (term for term, span in spans if used[span.start : span.stop].any())
        return {factor.feature for term in terms for factor in term.factors} | {*design.absorbed}

    def coefficients(self, design: Design, level: float = 0.95) -> pl.DataFrame:
        names, tables = [INTERCEPT, *self.own_design(design).names], []
        dfs = self.degrees_of_freedom()
        for output, predictor, df in zip(self.link.outputs, self.predictors, dfs, strict=True):
            estimates = finite = predictor.with_intercept(self.dropped)
            tests = {}
            if self.inference is not None and (bands := self.covariance(predictor)) is not None:
                finite = self.inference.finite(estimates)
                root = np.vstack(predictor.uncentred(bands.root))
                tests = tests_of(finite, np.linalg.norm(root, axis=1), df, level)
            table = design.response.shown.output_columns(np.full(len(names), output))
            table |= {"term": names, "estimate": estimates} | tests
            table |= self.link.ratios(finite, tests)
            tables.append(pl.DataFrame(table).fill_nan(None).slice(not design.shows_intercept))
        return pl.concat(tables)


def regression_of(model: FittedModel) -> LinearModel | None:
    """The model as a regression, with a coefficient for each column of a design, if it is one."""
    return model if isinstance(model, LinearModel) else None


def least_squares_of(model: FittedModel) -> tuple[LinearModel, SumsOfSquares] | None:
    """A least-squares model and its sums of squares, if it has tests and no fixed effects."""
    if isinstance(model, LinearModel) and isinstance(model.inference, SumsOfSquares):
        return None if model.absorbed else (model, model.inference)
    return None
