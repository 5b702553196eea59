"""Each form of model in SQL: the linear predictors of a sum of terms, or a tree's leaves."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import prod

import numpy as np
from sqlglot import exp

from ucurve.data import calendar
from ucurve.data.bases.basis import Basis, Poly
from ucurve.data.bases.bins import Bins, Gaps, Steps
from ucurve.data.bases.splines import Piecewise
from ucurve.data.encoding.design import Design, DesignTerm, Factor
from ucurve.data.encoding.flat import Flat, FlatColumn
from ucurve.errors import InputError
from ucurve.export.sql.columns import Columns
from ucurve.export.sql.features import encoded
from ucurve.export.sql.nodes import (
    Node,
    binary,
    by_band,
    by_position,
    case,
    is_in,
    is_null,
    minus,
    number,
    or_else,
    over,
    times,
    total,
    whole,
)
from ucurve.methods.tree.grow import LEAF, LEFT_SIDE, RIGHT_SIDE
from ucurve.methods.tree.nodes import Nodes
from ucurve.models.covariates import Covariate
from ucurve.models.sums import SumOfTerms
from ucurve.numerics.arrays import Floats

MOST_NUMBERS = 200_000


@dataclass
class SqlInputs:
    """What a model reads: the columns of two subqueries, which are added as they are asked for."""

    design: Design
    columns: Columns
    features: dict[str, Node] = field(default_factory=dict)
    bins: dict[str, Node] = field(default_factory=dict)
    _aliases: dict[Hashable, str] = field(default_factory=dict)

    def of(self, covariate: Covariate) -> Node:
        """A number, NULL for a gap; or a position among the levels."""
        feature, part = self.design.features[covariate.feature], covariate.part
        if (alias := f"x{covariate.feature}{part and '_'}{part}") not in self.features:
            x = self.columns.part(feature.name, part) if part else encoded(feature, self.columns)
            self.features[alias] = x
        return exp.column(alias)

    def filled(self, j: int, fill: float | None = None) -> Node:
        feature, x = self.design.features[j], self.of(Covariate(j))
        return x if feature.levels else or_else(x, number(feature.mean if fill is None else fill))

    def bin(self, factor: Factor) -> Node:
        """The position of the bin that a row is in."""
        covariate, bins = Covariate.of(factor), factor.basis
        assert isinstance(bins, Bins)
        edges = bins.groups if bins.cuts is None else bins.cuts
        key = covariate, factor.fill, bins.size, np.asarray(edges).tobytes()
        if (alias := self._aliases.setdefault(key, f"bin{len(self._aliases)}")) in self.bins:
            return exp.column(alias)
        feature = self.design.features[factor.feature]
        x, last = self.of(covariate), whole(bins.size - 1)
        first = int(covariate.part in calendar.NAMES)
        if factor.fill is not None:
            x = or_else(x, number(factor.fill + first))
        elif not feature.gaps and not feature.levels:
            x = or_else(x, number(covariate.values(np.array([np.nan]), self.design)[0] + first))
        if bins.cuts is not None:
            position = self.columns.dialect.band(x, bins.cuts.tolist())
            position = case([(is_null(x), last)], position) if feature.gaps else position
        else:
            assert bins.groups is not None
            members = (first + np.flatnonzero(bins.groups == g) for g in range(bins.size - 1))
            tests = (
                (is_in(x, [*map(whole, m)]), whole(g)) for g, m in enumerate(members) if len(m)
            )
            position = self.columns.dialect.on_one_line(case(tests, last))
        self.bins[alias] = position
        return exp.column(alias)


def linear_predictors(model: SumOfTerms, inputs: SqlInputs) -> list[Node]:
    """The sum of the terms and a constant, for each output."""
    design, terms = inputs.design, model.terms(inputs.design)
    bases = (factor.basis for term in terms for factor in term.factors)
    pieces = sum(basis.table[..., 0].size for basis in bases if isinstance(basis, Piecewise))
    _check_size(pieces + sum(np.count_nonzero(term.coefficients) for term in terms))
    sums: list[list[Node]] = [[] for _ in model.link.outputs]
    constants = model.base().copy()
    for term in terms:
        table, factor = term.table(design), term.factors[0]
        is_line = design.is_number(DesignTerm(term.factors)) and term.centre is not None
        constants -= 0 if is_line else term.mean
        for k in np.flatnonzero(table.reshape(len(table), -1).any(axis=1)):
            if term.centre is not None and is_line:  # About its centre, lest digits cancel.
                x = minus(inputs.filled(factor.feature, factor.fill), term.centre[0])
                sums[k].append(times(number(table[k, 0]), x))
            else:
                sums[k].append(_product(term.factors, table[k], inputs))
    return [total([*parts, number(c)]) for parts, c in zip(sums, constants, strict=True)]


def _check_size(numbers: int | np.integer) -> None:
    if numbers > MOST_NUMBERS:
        raise InputError(
            f"This model's SQL would hold {numbers:,} numbers; the limit is {MOST_NUMBERS:,}.",
            hint="Export a smaller model, such as the additive one.",
        )


def _product(factors: Sequence[Factor], table: Floats, inputs: SqlInputs) -> Node:
    """Σ coefficient × a column of each factor, from a table with an axis for each factor."""
    is_binned = all(isinstance(factor.basis, Bins) for factor in factors)
    if not table.any() or (is_binned and not np.ptp(table)):
        return number(table.flat[0])
    if is_binned:  # A number that had no gaps is filled, so its last bin is never read.
        features = (Covariate.of(factor).describe(inputs.design) for factor in factors)
        table = table[*(slice(None if f.gaps or f.levels else -1) for f in features)]
        steps = (prod(table.shape[k + 1 :]) for k in range(len(factors)))
        position = total(
            times(inputs.bin(f), whole(step)) for f, step in zip(factors, steps, strict=True)
        )
        return inputs.columns.dialect.lookup(table.ravel(), position)
    (factor, *others), basis = factors, factors[0].basis
    rest = partial(_product, others, inputs=inputs)
    if isinstance(basis, Bins):
        return by_position(inputs.bin(factor), [*map(rest, table)])
    if isinstance(basis, Gaps):
        is_gap, gap = is_null(inputs.of(Covariate.of(factor))), int(not basis.is_known)
        return case([(is_gap, rest(table[gap]))], rest(table[1 - gap]))
    x = inputs.filled(factor.feature, factor.fill)
    if isinstance(basis, Steps):
        return by_band(x, basis.cuts.tolist(), [*map(rest, table)], right=basis.right)
    if inputs.design.features[factor.feature].levels:
        return by_position(x, [*map(rest, table[:-1])], rest(table[-1]))
    if basis is None:
        return times(x, rest(table[0]))
    if not others:
        return _curve(basis, table, x)
    columns = (_curve(basis, unit, x) for unit in np.eye(basis.width))
    return total(times(column, rest(part)) for column, part in zip(columns, table, strict=True))


def _curve(basis: Basis, slopes: Floats, x: Node) -> Node:
    if isinstance(basis, Poly):
        return total(_polynomial(basis, k + 1, slope, x) for k, slope in enumerate(slopes) if slope)
    if not isinstance(basis, Piecewise):
        raise InputError(
            "A basis of your own is Python code, which SQL can't run.",
            hint="Add its columns to the table instead.",
        )
    pieces, edges = [], basis.edges
    for left, coefficients in zip(np.r_[edges[0], edges], basis.table @ slopes, strict=True):
        u = over(minus(x, left), number(np.ptp(edges)))
        last, *lower = np.trim_zeros(coefficients, "b")[::-1] if coefficients.any() else [0.0]
        piece = number(last)
        for coefficient in lower:  # Horner's rule.
            piece = binary(exp.Add, exp.Mul(this=piece, expression=u), number(coefficient))
        pieces.append(piece)
    return by_band(x, edges.tolist(), pieces, right=False)


def _polynomial(basis: Poly, degree: int, slope: float, x: Node) -> Node:
    """A polynomial. An orthogonal one is a product over its roots, as powers lose digits."""
    if basis.raw:
        return times(number(slope), *[x] * degree)
    a, b = basis.a[:degree], basis.b[: degree + 1]
    roots = np.linalg.eigvalsh(np.diag(a) + np.diag(b[1:-1], -1))
    z = minus(x, basis.centre)
    factors = (over(minus(z, r), number(s)) for r, s in zip(roots, b[1:], strict=True))
    return times(number(slope / b[0]), *factors)


def leaves(tree: Nodes, inputs: SqlInputs) -> list[Node]:
    """The tree's value: one, or one for each class."""
    _check_size(tree.value.size)
    columns, values = Flat(inputs.design).columns, tree.value.reshape(len(tree.value), -1)
    sizes = np.ones(len(values), dtype=np.int64)
    for node in np.flatnonzero(tree.column != LEAF)[::-1]:
        sizes[node] += sizes[node + 1] + sizes[tree.right[node]]

    def descend(node: int, value: Floats) -> Node:
        """A subtree. Only the smaller branch is nested, so the depth is at most log₂(leaves)."""
        branches = []
        while tree.column[node] != LEAF:
            left, right, neither = _sides(tree, node, columns[tree.column[node]], inputs)
            if neither is not None:  # The node never saw the level, so its mean is the best guess.
                branches.append((neither, number(value[node])))
            sides = [(left, node + 1), (right, int(tree.right[node]))]
            (condition, smaller), (_, node) = sorted(sides, key=lambda side: sizes[side[1]])
            branches.append((condition, descend(smaller, value)))
        return case(branches, number(value[node]))

    return [descend(0, output) for output in values.T]


def _sides(
    tree: Nodes, node: int, column: FlatColumn, inputs: SqlInputs
) -> tuple[Node, Node, Node]:
    """The conditions for going left and right, and of a category, for going neither way."""
    if column.is_indicator:
        is_gap = is_null(inputs.of(Covariate(column.positions[0])))
        return exp.Not(this=exp.Paren(this=is_gap)), is_gap, None
    x, cut = times(*map(inputs.filled, column.positions)), number(tree.cut[node])
    if not column.levels:
        return exp.LT(this=x, expression=cut), exp.GTE(this=x, expression=cut), None
    sides = tree.sides[tree.sides_from[node] :][: len(column.levels)]
    left = list(map(whole, np.flatnonzero(sides == LEFT_SIDE)))
    right = list(map(whole, np.flatnonzero(sides == RIGHT_SIDE)))
    return is_in(x, left), is_in(x, right), exp.Not(this=is_in(x, left + right))
