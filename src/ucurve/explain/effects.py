"""A variable's effect: the mean prediction with that variable set to a value, less the plain mean.

It is on the link's scale. A variable that is in no interaction or transform has its own terms as
its effect, and needs no rows; this module is for the rest.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ucurve.data.bases.bins import Steps
from ucurve.data.encoding.design import Design
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.explain.focal import FocalVariable, FocalVariables, features_by_variable
from ucurve.models.base import Effect, FittedModel
from ucurve.models.covariates import CovariateRows
from ucurve.models.sums import SumOfTerms
from ucurve.models.terms import Term, column_totals
from ucurve.numerics.arrays import Floats, some_rows
from ucurve.summaries.averages import Averages, MainPart

POINTS = 100
_MOST_ROWS = 20_000


def needing_rows(model: FittedModel, design: Design) -> list[str]:
    """The variables that are transformed or banded, or whose interactions hold main effects."""
    terms = model.terms(design)
    tangled = {j for t in terms if len(t.factors) > 1 and not t.is_pure for j in t.features}
    tangled |= {f.feature for term in terms for f in term.factors if isinstance(f.basis, Steps)}
    return [
        name
        for name, moved in (features_by_variable(design) if terms else {}).items()
        if any(j in tangled or design.features[j].name != name for j in moved)
    ]


def averages(
    model: FittedModel, sample: Sample, table: Table | None, points: int = POINTS
) -> Averages:
    """The effects that need rows, and the main effects within interactions."""
    if not isinstance(model, SumOfTerms):
        return Averages()
    design, index = sample.design, some_rows(len(sample.y), _MOST_ROWS)
    focal, w = FocalVariables(sample, table, index), sample.w[index, None] / sample.w[index].sum()
    names = [name for name in needing_rows(model, design) if name in focal]
    effects = [effect for name in names for effect in _effects(model, focal, name, w, points)]
    covered = sorted({c.feature for name in names for c in focal[name].covariates})
    rows = CovariateRows(focal.X, design)
    mains = [main for term in model.terms(design) for main in _mains(term, rows, w)]
    return Averages(tuple(effects), tuple(covered), tuple(mains))


def _effects(
    model: SumOfTerms, focal: FocalVariables, name: str, w: Floats, points: int
) -> Iterator[Effect]:
    """A variable's effect on each linear predictor. Like a lone term's, it omits a gap's mark."""
    design, variable = focal.design, focal[name]
    terms = [t for t in model.terms(design) if variable.moves(t) and not t.marks_gaps]
    if not terms:
        return
    (x, bands), rows = _grid(variable, terms, points), CovariateRows(focal.X, design)
    shifts: list[list[Floats]] = [[] for _ in terms]  # Each term's mean columns, at each x.
    with np.errstate(invalid="ignore"):  # log(a − b) may be undefined at some values of a.
        for value in x:
            changed = rows.changed(focal.changes({name: value}))
            for term, shift in zip(terms, shifts, strict=True):
                is_constant = all(len(changed.encoded(f)) == 1 for f in term.factors)
                weights = np.ones((1, 1)) if is_constant else w
                shift.append(column_totals(term.factors, changed, weights))
        columns = {
            t: np.vstack(s) - column_totals(t.factors, rows, w)
            for t, s in zip(terms, shifts, strict=True)
        }
        values = np.sum([term.weighted(columns[term]) for term in terms], axis=0)
    label = terms[0].name(design) if bands and len(terms) == 1 else name
    covariate = variable.covariates[0]
    for k, output in model.outputs_of(terms):
        effect = np.where(np.isfinite(values[:, k]), values[:, k], np.nan)
        gradients = model.gradients_of(k, {term.factors: columns[term] for term in terms})
        se, df = model.errors(gradients, design) or (np.nan * x, np.nan * x)
        yield Effect(label, covariate, x, effect, se, df, output, variable.feature, bands)


def _grid(
    variable: FocalVariable, terms: Sequence[Term], points: int
) -> tuple[Floats, tuple[str, ...]]:
    """The values to show a variable at, and any bands that they stand for."""
    feature, moved = variable.feature, {covariate.feature for covariate in variable.covariates}
    if feature.levels:
        return np.arange(len(feature.levels), dtype=np.float64), ()
    steps, *others = {f.basis for term in terms for f in term.factors if f.feature in moved}
    if isinstance(steps, Steps) and not others and variable.is_plain:
        edges = np.clip(steps.breaks, feature.low, feature.high)
        return (edges[1:] + edges[:-1]) / 2, tuple(steps.labels)
    return np.linspace(feature.low, feature.high, points), ()


def _mains(term: Term, rows: CovariateRows, w: Floats) -> Iterator[MainPart]:
    """An interaction's main effect along a factor is its mean over the other factors."""
    factors = term.factors
    for k, factor in enumerate(factors if len(factors) > 1 and not term.is_pure else ()):
        others = column_totals(factors[:k] + factors[k + 1 :], rows, w)[0]
        coefficients = np.tensordot(np.moveaxis(term.coefficients, k + 1, 1), others, others.ndim)
        if coefficients.any():
            centre = column_totals((factor,), rows, w)[0]
            yield MainPart(term.features, Term((factor,), coefficients, centre))
