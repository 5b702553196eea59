"""An additive model's design, and which of its columns share a penalty."""

from math import prod

import numpy as np

from ucurve.data.bases import splines
from ucurve.data.bases.basis import Basis
from ucurve.data.encoding.design import Design, Term
from ucurve.methods.additive.reml import Penalties
from ucurve.methods.base import Workspace
from ucurve.methods.expansion import distinct_values, with_bases, with_every_level
from ucurve.numerics.arrays import Floats, Ints

_LEAST_DISTINCT = 4


class Layout:
    """A smooth's wiggles are one block. With ``shrink``, so is whatever else a term has.

    Plain numbers become smooths, unless the formula names its own with ``s()``.
    """

    def __init__(self, space: Workspace, knots: int, shrink: bool) -> None:
        design = space.sample.design
        if not any(_smooth_factor(term) is not None for term in design.terms):
            design = _with_smooths(space, knots)
        if shrink:
            design = with_every_level(design)
        self.design, self.shrink = design, shrink
        self._block = np.full(design.width, -1)
        # Such a column's penalty is on its own coefficient, and any other's on the standardised
        # one.
        self._in_units = np.zeros(design.width, dtype=np.bool_)
        for t, (term, span) in enumerate(zip(design.terms, design.spans, strict=True)):
            columns = np.arange(span.start, span.stop - term.marked)
            if shrink:
                self._block[span.start : span.stop], self._block[columns] = 3 * t + 2, 3 * t
            self._in_units[columns] = design.is_category(term)
            if (position := _smooth_factor(term)) is not None:
                widths = [design.factor_width(factor) for factor in term.factors]
                wiggles = columns[
                    np.arange(len(columns)) // prod(widths[:position]) % widths[position] > 0
                ]
                self._block[wiggles], self._in_units[wiggles] = 3 * t + 1, True

    def discount(self, n: int, penalties: Penalties) -> float:
        """The rows that REML may count: n / γ, with mgcv's γ set to 1 + penalties / n.

        With a penalty for every term and few rows, plain REML can fit them exactly. γ > 1 rules
        that out, and fades as rows are added.
        """
        return n / (1 + self.shrink * (int(penalties.block.max()) + 1) / n)

    def is_free(self, columns: Ints) -> np.ndarray:
        return np.asarray(self._block[columns] < 0)

    def penalties(self, columns: Ints, sd: Floats) -> Penalties:
        """The penalties on some standardised columns. Each block's least weight is 1."""
        block = np.unique(np.append(self._block[columns], -1), return_inverse=True)[1][:-1] - 1
        weight = np.where(self._in_units[columns], sd[columns] ** -2.0, 1.0)
        least = np.full(len(columns) + 1, np.inf)
        np.minimum.at(least, block, weight)
        return Penalties(block, weight / least[block])


def _with_smooths(space: Workspace, knots: int) -> Design:
    def smooth(name: str, x: Floats, distinct: int) -> tuple[Basis, str]:
        return splines.smooth(x, min(knots, distinct)), f"s({name})"

    return with_bases(space, _LEAST_DISTINCT, smooth)


def planned_width(space: Workspace, knots: int) -> int:
    """About how many columns the design will have, without making it."""
    design = space.sample.design
    distinct = (distinct_values(space, term) for term in design.terms)
    return design.width + sum(min(knots, n) - 2 for n in distinct if n >= _LEAST_DISTINCT)


def _smooth_factor(term: Term) -> int | None:
    positions = (k for k, f in enumerate(term.factors) if isinstance(f.basis, splines.Smooth))
    return next(positions, None)
