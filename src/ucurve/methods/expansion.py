"""The designs that methods make of a sample's own: its numbers in a basis, or every level coded."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ucurve.data.bases.basis import Basis
from ucurve.data.bases.bins import Steps
from ucurve.data.encoding.design import Design, DesignTerm, Factor
from ucurve.engines.workspace import Workspace
from ucurve.numerics.arrays import Floats, distinct
from ucurve.numerics.threads import parallel_map

# Columns of more rows than this are worth a thread each.
_LONG = 20_000


def distinct_values(space: Workspace, term: DesignTerm) -> int:
    """The number of distinct values in a term that is a plain number, and else 0."""
    if not space.sample.design.is_number(term):
        return 0
    counts = space.shared.get("distinct", lambda: [len(distinct(x)) for x in _observed(space)])
    return counts[term.factors[0].feature]


def _observed(space: Workspace) -> list[Floats]:
    """Each feature's values in order, without its gaps."""

    def of(column: Floats) -> Floats:
        x = np.sort(column)
        return x[: np.searchsorted(x, np.nan)]

    X = space.sample.X
    return space.shared.get("observed", lambda: list(parallel_map(of, X.T, worth=len(X) > _LONG)))


def with_bases(
    space: Workspace, least_distinct: int, basis: Callable[[str, Floats, int], tuple[Basis, str]]
) -> Design:
    """The sample's design, with a basis for each plain number that has enough distinct values."""
    design = space.sample.design
    terms, counts = list(design.terms), [distinct_values(space, term) for term in design.terms]
    curved = [t for t, values in enumerate(counts) if values >= least_distinct]

    def learn(t: int) -> tuple[Basis, str]:
        return basis(design.term_names[t], _observed(space)[terms[t].factors[0].feature], counts[t])

    has_constant = design.intercept or any(t.factors[0].full for t in design.terms)
    learnt = parallel_map(learn, curved, worth=len(space.sample) > _LONG)
    for t, (term_basis, label) in zip(curved, learnt, strict=True):
        full = isinstance(term_basis, Steps) and not has_constant
        factor = Factor(terms[t].factors[0].feature, term_basis, label, full)
        terms[t] = replace(terms[t], factors=(factor,))
        has_constant |= full
    return replace(design, terms=tuple(terms))


def with_every_level(design: Design) -> Design:
    """The design with a dummy for every level, so that a penalty treats none as the reference."""
    terms = [
        replace(term, factors=(replace(term.factors[0], full=True),))
        if design.is_category(term)
        else term
        for term in design.terms
    ]
    return replace(design, terms=tuple(terms))
