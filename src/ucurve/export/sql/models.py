"""Each form of model in SQL: the linear predictors of a sum of terms, or a tree's leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
from sqlglot import exp

from ucurve.data import calendar
from ucurve.data.bases.basis import Basis, Poly, Steps
from ucurve.data.bases.splines import Piecewise
from ucurve.data.encoding.design import Design, Factor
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
    clipped,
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
from ucurve.methods.smoother.model import SplineModel
from ucurve.methods.tree.grow import LEAF, LEFT_SIDE, RIGHT_SIDE
from ucurve.methods.tree.nodes import Nodes
from ucurve.models.axes import Axis, Covariate
from ucurve.models.linear import LinearModel, LinearPredictor
from ucurve.models.lookup import LookupModel
from ucurve.models.terms import SumOfTerms
from ucurve.numerics.arrays import Floats

MOST_NUMBERS = 200_000


@dataclass
class Inputs:
    """What a model reads: the columns of two subqueries, which are added as they are asked for."""

    design: Design
    columns: Columns
    features: dict[str, Node] = field(default_factory=dict)
    bins: dict[str, Node] = field(default_factory=dict)

    def of(self, covariate: Covariate) -> Node:
        """A number, NULL for a gap; or a position among the levels."""
        feature, part = self.design.features[covariate.feature], covariate.part
        if (alias := f"x{covariate.feature}{part and '_'}{part}") not in self.features:
            found = (
                self.columns.part(feature.name, part) if part else encoded(feature, self.columns)
            )
            self.features[alias] = found
        return exp.column(alias)

    def filled(self, j: int) -> Node:
        feature, x = self.design.features[j], self.of(Covariate(j))
        return x if feature.levels else or_else(x, number(feature.mean))

    def bin(self, axis: Axis) -> Node:
        covariate, last = axis.covariate, whole(axis.size - 1)
        feature, x = self.design.features[covariate.feature], self.of(covariate)
        if not feature.gaps and not feature.levels:
            usual = covariate.values(np.full((1, len(self.design.features)), np.nan), self.design)
            x = or_else(x, number(usual[0] + (covariate.part in calendar.NAMES)))
        if axis.groups is not None:
            first = int(covariate.part in calendar.NAMES)
            found = case(
                ((whole(k), whole(g)) for k, g in enumerate(axis.groups, first)), last, of=x
            )
        else:
            assert axis.cuts is not None
            bins = [whole(k) for k in range(len(axis.cuts) + 1)]
            found = case([(is_null(x), last)], by_band(x, axis.cuts.tolist(), bins, right=True))
        self.bins[alias := f"bin{len(self.bins)}"] = found
        return exp.column(alias)


def linear_predictors(model: SumOfTerms, inputs: Inputs) -> list[Node]:
    if isinstance(model, LookupModel):
        return _of_lookups(model, inputs)
    if isinstance(model, SplineModel):
        _check_size(4 * len(model.knots))
        return [_curve(model.as_piecewise(inputs.design), np.ones(1), inputs.filled(0))]
    assert isinstance(model, LinearModel)
    design = model.own_design(inputs.design)
    _check_size(sum(np.count_nonzero(each.slopes) for each in model.predictors))
    return [total(_terms(each, design, inputs)) for each in model.predictors]


def _check_size(numbers: int | np.integer) -> None:
    if numbers > MOST_NUMBERS:
        raise InputError(
            f"This model's SQL would hold {numbers:,} numbers; the limit is {MOST_NUMBERS:,}.",
            hint="Export a smaller model, such as the additive one.",
        )


def _of_lookups(model: LookupModel, inputs: Inputs) -> list[Node]:
    _check_size(sum(lookup.values.size for lookup in model.lookups))
    bin_of = cache(inputs.bin)

    def look_up(axes: Sequence[Axis], values: Floats) -> Node:
        if not axes or not np.ptp(values):
            return number(values.flat[0])
        return by_position(bin_of(axes[0]), [look_up(axes[1:], each) for each in values])

    def terms(k: int) -> Iterator[Node]:
        for lookup in model.lookups:
            yield look_up(lookup.axes, lookup.values[k])
            if (trend := lookup.trend) is not None:
                x = inputs.filled(lookup.axes[0].covariate.feature)
                for slope, (low, high), end in zip(
                    trend.slopes[k], trend.spans, (trend.low, trend.high), strict=True
                ):
                    if slope:
                        yield times(number(slope), minus(clipped(x, low, high), end))

    return [total([number(level), *terms(k)]) for k, level in enumerate(model.level)]


def _terms(predictor: LinearPredictor, design: Design, inputs: Inputs) -> Iterator[Node]:
    """Each term that is not zero, and then the constant."""
    slopes, origin = predictor.slopes, predictor.origin.copy()
    for term, span in zip(design.terms, design.spans, strict=True):
        own, j = slopes[span.start : span.stop - term.marked], term.factors[0].feature
        if own.any() and design.is_number(term):  # About its origin, lest digits cancel.
            yield times(number(own[0]), minus(inputs.filled(j), origin[span.start]))
            origin[span.start] = 0
        elif own.any():
            widths = [design.factor_width(factor) for factor in term.factors]
            yield _product(term.factors, own.reshape(widths, order="F"), design, inputs)
        if term.marked and slopes[span[-1]]:
            yield case([(is_null(inputs.of(Covariate(j))), number(slopes[span[-1]]))], number(0))
    yield number(predictor.level - float(origin @ slopes))


def _product(factors: Sequence[Factor], slopes: Floats, design: Design, inputs: Inputs) -> Node:
    """Σ slope × a column of each factor, where the slopes have an axis for each factor."""
    if not factors or not slopes.any():
        return number(slopes.flat[0])
    (factor, *others), feature = factors, design.features[factors[0].feature]
    x, basis = inputs.filled(factor.feature), factor.basis
    rest = partial(_product, others, design=design, inputs=inputs)
    if feature.levels or isinstance(basis, Steps):
        slopes = slopes if factor.full else np.concatenate([0 * slopes[:1], slopes])
        results = [rest(each) for each in slopes]
        if isinstance(basis, Steps):
            return by_band(x, basis.cuts.tolist(), results, right=basis.right)
        return by_position(x, results, rest(np.tensordot(feature.shares, slopes, 1)))
    if basis is None:
        return times(x, rest(slopes[0]))
    if not others:
        return _curve(basis, slopes, x)
    columns = (_curve(basis, unit, x) for unit in np.eye(basis.width))
    return total(times(column, rest(each)) for column, each in zip(columns, slopes, strict=True))


def _curve(basis: Basis, slopes: Floats, x: Node) -> Node:
    if isinstance(basis, Poly):
        return total(_polynomial(basis, k + 1, each, x) for k, each in enumerate(slopes) if each)
    if not isinstance(basis, Piecewise):
        raise InputError(
            "A basis of your own is Python code, which SQL can't run.",
            hint="Add its columns to the table instead.",
        )
    pieces, edges = [], basis.edges
    for left, coefficients in zip(np.r_[edges[0], edges], basis.table @ slopes, strict=True):
        u = over(minus(x, left), number(np.ptp(edges)))
        last, *lower = np.trim_zeros(coefficients, "b")[::-1] if coefficients.any() else [0.0]
        found = number(last)
        for each in lower:  # Horner's rule.
            found = binary(exp.Add, exp.Mul(this=found, expression=u), number(each))
        pieces.append(found)
    return by_band(x, edges.tolist(), pieces, right=False)


def _polynomial(basis: Poly, degree: int, slope: float, x: Node) -> Node:
    """An orthogonal one is a product over its roots, which keeps the digits that powers lose."""
    if basis.raw:
        return times(number(slope), *[x] * degree)
    a, b = basis.a[:degree], basis.b[: degree + 1]
    roots = np.linalg.eigvalsh(np.diag(a) + np.diag(b[1:-1], -1))
    z = minus(x, basis.centre)
    return times(
        number(slope / b[0]),
        *(over(minus(z, r), number(s)) for r, s in zip(roots, b[1:], strict=True)),
    )


def leaves(tree: Nodes, inputs: Inputs) -> list[Node]:
    """The tree's value: one, or one for each class."""
    _check_size(tree.value.size)
    columns, values = Flat(inputs.design).columns, tree.value.reshape(len(tree.value), -1)
    sizes = np.ones(len(values), dtype=np.int64)
    for node in np.flatnonzero(tree.column != LEAF)[::-1]:
        sizes[node] += sizes[node + 1] + sizes[tree.right[node]]

    def descend(node: int, value: Floats) -> Node:
        """Only the smaller branch is nested, so the depth is at most log₂ of the leaves."""
        branches = []
        while tree.column[node] != LEAF:
            left, right, neither = _sides(tree, node, columns[tree.column[node]], inputs)
            if neither is not None:  # The node never saw the level, so its mean is the best guess.
                branches.append((neither, number(value[node])))
            sides = [(left, node + 1), (right, int(tree.right[node]))]
            (condition, smaller), (_, node) = sorted(sides, key=lambda side: sizes[side[1]])
            branches.append((condition, descend(smaller, value)))
        return case(branches, number(value[node]))

    return [descend(0, own) for own in values.T]


def _sides(tree: Nodes, node: int, column: FlatColumn, inputs: Inputs) -> tuple[Node, Node, Node]:
    """The conditions for going left and right, and of a category, for going neither way."""
    if column.is_indicator:
        is_gap = is_null(inputs.of(Covariate(column.positions[0])))
        return exp.Not(this=exp.Paren(this=is_gap)), is_gap, None
    x, cut = times(*map(inputs.filled, column.positions)), number(tree.cut[node])
    if not column.levels:
        return exp.LT(this=x, expression=cut), exp.GTE(this=x, expression=cut), None
    sides = tree.sides[tree.sides_from[node] :][: len(column.levels)]
    left, right = (
        list(map(whole, np.flatnonzero(sides == side))) for side in (LEFT_SIDE, RIGHT_SIDE)
    )
    return is_in(x, left), is_in(x, right), exp.Not(this=is_in(x, left + right))
