"""The designs that methods make of a sample's own: its numbers in a basis, or every level coded."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ucurve.data.bases import Basis, Steps
from ucurve.data.design import Design, Factor, Term
from ucurve.methods.base import Workspace
from ucurve.numerics.arrays import Floats


def distinct_values(space: Workspace, term: Term) -> int:
    """The number of distinct values in a term that is a plain number, and else 0."""
    if not space.sample.design.is_number(term):
        return 0
    feature = term.factors[0].feature
    return space.shared.get(("distinct", feature), lambda: len(np.unique(observed(space, feature))))


def observed(space: Workspace, feature: int) -> Floats:
    x = space.sample.X[:, feature].copy()
    return x[~np.isnan(x)]


def with_bases(
    space: Workspace, least_distinct: int, basis: Callable[[str, Floats, int], tuple[Basis, str]]
) -> Design:
    """The sample's design, with a basis for each plain number that has enough distinct values."""
    design, terms = space.sample.design, []
    has_constant = design.intercept or any(t.factors[0].full for t in design.terms)
    for term, name in zip(design.terms, design.term_names, strict=True):
        if (distinct := distinct_values(space, term)) >= least_distinct:
            feature = term.factors[0].feature
            found, label = basis(name, observed(space, feature), distinct)
            full = isinstance(found, Steps) and not has_constant
            term = replace(term, factors=(Factor(feature, found, label, full),))
            has_constant |= full
        terms.append(term)
    return replace(design, terms=tuple(terms))


def with_every_level(design: Design) -> Design:
    """A dummy for each level of a category, so that a penalty treats none as the reference."""
    terms = [
        replace(term, factors=(replace(term.factors[0], full=True),))
        if design.is_category(term)
        else term
        for term in design.terms
    ]
    return replace(design, terms=tuple(terms))
