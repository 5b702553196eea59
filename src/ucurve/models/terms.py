"""A term: some factors, and a coefficient for each product of their columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

import numpy as np

from ucurve.data import calendar
from ucurve.data.bases.bins import Bins, Gaps
from ucurve.data.encoding.design import Design, Factor
from ucurve.models.covariates import Covariate, CovariateRows
from ucurve.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Term:
    """A term of a sum: a curve has one factor, a pair two and a triple three.

    ``coefficients`` has an axis for the model's outputs, and then one for each factor's columns.
    ``centre`` has the training means of those products of columns, which the term is measured from.
    A term ``is_pure`` if it averages zero along each factor, and so has no main effect within it.
    One that was shrunk has its effective ``df``.
    """

    factors: tuple[Factor, ...]
    coefficients: Floats
    centre: Floats | None = None
    is_pure: bool = False
    df: float | None = None

    @property
    def covariates(self) -> tuple[Covariate, ...]:
        return tuple(map(Covariate.of, self.factors))

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(factor.feature for factor in self.factors)

    @property
    def marks_gaps(self) -> bool:
        """Whether the term is only the indicator of a missing number, which has no curve."""
        return isinstance(self.factors[0].basis, Gaps)

    @property
    def is_binned(self) -> bool:
        """Whether the term is a table, with a value for each combination of bins."""
        return all(isinstance(factor.basis, Bins) for factor in self.factors)

    @property
    def mean(self) -> Floats:
        """The amount that centring takes off each output."""
        if self.centre is None:
            return np.zeros(len(self.coefficients))
        return self.weighted(self.centre)

    def name(self, design: Design) -> str:
        labels = (f.label or Covariate.of(f).describe(design).name for f in self.factors)
        return ":".join(labels)

    def weighted(self, columns: Floats) -> Floats:
        """Σ coefficient × column, over the last axes of ``columns``. The outputs come last."""
        size = prod(self.coefficients.shape[1:])
        flat = columns.reshape(*columns.shape[: columns.ndim - len(self.factors)], size)
        return flat @ self.coefficients.reshape(len(self.coefficients), size).T

    def table(self, design: Design) -> Floats:
        """The coefficients, with zeros for a reference level and a last entry for new levels."""
        table = self.coefficients
        for axis, factor in enumerate(self.factors, start=1):
            if design.has_reference(factor):
                table = np.insert(table, 0, 0, axis)
            if factor.basis is None and (shares := design.features[factor.feature].shares):
                average = np.tensordot(table, shares, (axis, 0))
                table = np.concatenate([table, np.expand_dims(average, axis)], axis)
        return table

    def at(self, rows: CovariateRows) -> Floats:
        """The term's value in some rows, with a column for each output."""
        encoded = [rows.encoded(factor) for factor in self.factors]
        binned = [k for k, x in enumerate(encoded) if x.ndim == 1]
        smooth = [k for k, x in enumerate(encoded) if x.ndim == 2]
        if len(encoded) == len(smooth) == 1:  # Centred first, lest digits cancel.
            return self.weighted(encoded[0] if self.centre is None else encoded[0] - self.centre)
        table = np.moveaxis(self.table(rows.design), 0, -1).transpose(*binned, *smooth, -1)
        values = table[tuple(encoded[k] for k in binned)] if binned else table[None]
        for k in smooth:
            values = np.einsum("nd,nd...->n...", encoded[k], values)
        return np.asarray(values if self.centre is None else values - self.mean)

    def check(self, design: Design, outputs: int) -> None:
        """Raise ``ValueError`` unless its arrays suit its factors, and those suit the design."""
        for factor in self.factors:
            if not 0 <= factor.feature < len(design.features):
                raise ValueError("a term names no feature")
            if factor.part and not (factor.basis and factor.part in ("weekday", *calendar.RANGES)):
                raise ValueError("a term names no part of a date")
            if factor.basis is not None:
                factor.basis.check(len(Covariate.of(factor).describe(design).levels))
        widths = tuple(map(design.factor_width, self.factors))
        if not widths or self.coefficients.shape != (outputs, *widths):
            raise ValueError("a term's coefficients do not match its factors")
        if self.centre is not None and self.centre.shape != widths:
            raise ValueError("a term's centre does not match its factors")
        if not np.isfinite(self.coefficients).all() or not np.isfinite(self.mean).all():
            raise ValueError("a coefficient is not finite")


def column_totals(factors: tuple[Factor, ...], rows: CovariateRows, weights: Floats) -> Floats:
    """Σ weight × each product of the factors' columns, for each column of ``weights``.

    The result has an axis for those, and one for each factor. The rows have no new levels.
    """
    design, n = rows.design, len(weights)
    cells: Ints = np.zeros(n, dtype=np.int64)
    products, binned, smooth = weights, {}, {}
    for k, factor in enumerate(factors):
        if (x := rows.encoded(factor)).ndim == 1:
            binned[k] = design.factor_width(factor) + design.has_reference(factor)
            cells = cells * binned[k] + x
        else:
            smooth[k] = x.shape[1]
            products = (products[:, :, None] * x[:, None, :]).reshape(n, -1)
    size = prod(binned.values())
    totals: Floats = np.array([np.bincount(cells, column, size) for column in products.T])
    totals = totals.reshape(-1, *smooth.values(), *binned.values())
    totals = totals.transpose(0, *(1 + np.argsort([*smooth, *binned])))
    return totals[:, *(slice(design.has_reference(factor), None) for factor in factors)]


def bins_of(covariate: Covariate, terms: Iterable[Term]) -> list[Bins]:
    """The bins that some terms put a covariate in."""
    factors = (f for term in terms for f in term.factors if Covariate.of(f) == covariate)
    return [factor.basis for factor in factors if isinstance(factor.basis, Bins)]


def cuts_of(covariate: Covariate, terms: Iterable[Term]) -> Floats:
    """Every cut between the bins that some terms put a number in."""
    cuts = (bins.cuts for bins in bins_of(covariate, terms) if bins.cuts is not None)
    return np.unique(np.concatenate([[], *cuts]))
