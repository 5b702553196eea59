"""Wilkinson's algebra: from the right side of a formula to its variables and terms."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import TypeAlias

from ucurve.data.bases.basis import Basis, BasisFunction
from ucurve.data.formula import evaluate
from ucurve.data.formula.calls import BASES, basis_of
from ucurve.data.formula.syntax import Expression, parse_formula
from ucurve.data.reading.table import Table
from ucurve.errors import InputError
from ucurve.numerics.arrays import Floats

MOST_INTERACTIONS = 20_000

_CATEGORY = ("C", "factor", "as.factor", "relevel")
# As a whole term, each of these is a category.
_CYCLES = ("weekday", "month", "hour")
_Product: TypeAlias = frozenset[Expression]


@dataclass(frozen=True)
class Variable:
    """What becomes a feature: a column, or an ``expression`` of columns.

    A fixed effect ``is_absorbed``: it is a category, but has no columns in the design.
    """

    name: str
    expression: Expression | None = None
    categorical: bool = False
    reference: str | None = None
    is_absorbed: bool = False


@dataclass(frozen=True)
class FactorSpec:
    """A variable in a term, and how to ``learn`` its basis from its values."""

    variable: int
    label: str = ""
    learn: Callable[[Floats], Basis] | None = None


@dataclass(frozen=True)
class Formula:
    """A formula, whose ``response`` may be cbind of two. ``offsets`` have a coefficient of 1."""

    response: Expression | None
    variables: tuple[Variable, ...]
    terms: tuple[tuple[FactorSpec, ...], ...]
    intercept: bool = True
    offsets: tuple[Expression, ...] = ()

    @property
    def is_cbind(self) -> bool:
        return self.response is not None and self.response.is_call("cbind")

    @property
    def has_scale(self) -> bool:
        expressions = [self.response, *(variable.expression for variable in self.variables)]
        return any(node.is_call("scale") for root in expressions if root for node in root.walk())

    def scaled_on(self, table: Table) -> "Formula":
        """This formula, with the mean and sd that each scale() has on this table."""
        variables = tuple(
            replace(v, expression=evaluate.with_scales(v.expression, table)) if v.expression else v
            for v in self.variables
        )
        offsets = tuple(evaluate.with_scales(offset, table) for offset in self.offsets)
        return replace(self, variables=variables, offsets=offsets)

    @classmethod
    def additive(cls, names: Sequence[str], calls: Sequence[Sequence[str]] = ()) -> "Formula":
        """The formula of plain columns, and of ``calls`` such as ("holiday", "date", "US")."""

        def of_date(function: str, column: str, *texts: str) -> Variable:
            args = (Expression("column", name=column), *(Expression("text", name=x) for x in texts))
            source = f"{function}({', '.join([column, *map(json.dumps, texts)])})"
            return Variable(source, Expression("call", args, function, source=source), True)

        variables = (*map(Variable, names), *starmap(of_date, calls))
        return cls(None, variables, tuple((FactorSpec(j),) for j in range(len(variables))))

    @classmethod
    def parse(cls, text: str, dot: Sequence[str], bases: Mapping[str, BasisFunction]) -> "Formula":
        """Parse a formula. A dot stands for the columns in ``dot``; ``bases`` are the caller's."""
        left, right = parse_formula(text)
        whole_terms = (*_CATEGORY, *BASES, *bases, "offset", "cbind")
        for side in _arguments(left, 2, "successes, failures") if left.is_call("cbind") else [left]:
            evaluate.check(side, whole_terms)
        right, absorbed = _without_fixed_effects(right, whole_terms)
        taken = {*left.columns, *(node.name for node in absorbed if node.op == "column")}
        algebra = _Algebra([name for name in dot if name not in taken])
        products = sorted(algebra.expand(right), key=len)
        products, offsets = _without_offsets(products)
        for offset in offsets:
            evaluate.check(offset, whole_terms)
        if frozenset([left]) in products:
            raise InputError(f"{left} is on both sides of the formula.")
        if not products and not algebra.intercept and not absorbed:
            raise InputError("The formula has neither a term nor an intercept.")
        variables: dict[Variable, int] = {}

        def part(factor: Expression) -> FactorSpec:
            inner, learn, reference = factor, None, None
            if factor.is_call(*BASES, *bases):
                inner, learn = basis_of(factor, bases)
            elif categorical := factor.is_call(*_CATEGORY):
                inner, reference = _category(factor)
            elif factor.is_call("cbind"):
                raise InputError(f"{factor} is a target, so it belongs on the left of the ~.")
            evaluate.check(inner, whole_terms)
            if not inner.columns:
                raise InputError(f"The term {factor} names no column.")
            if learn is None and categorical:
                variable = Variable(str(factor), inner, categorical=True, reference=reference)
            elif factor.is_call(*_CYCLES) or evaluate.gives_text(factor):
                variable = Variable(str(factor), factor, categorical=True)
            else:
                variable = Variable(str(inner), None if inner.op == "column" else inner)
            position = variables.setdefault(variable, len(variables))
            return FactorSpec(position, str(factor) if learn else "", learn)

        used = {factor for product in products for factor in product}
        parts = {factor: part(factor) for factor in algebra.factors if factor in used}
        terms = tuple(
            tuple(parts[factor] for factor in sorted(product, key=algebra.factors.__getitem__))
            for product in products
        )
        names = {variable.name for variable in variables}
        effects = (
            Variable(f"{node}'" if str(node) in names else str(node), node, True, is_absorbed=True)
            for node in absorbed
        )
        return cls(
            left, (*variables, *effects), terms, algebra.intercept or bool(absorbed), offsets
        )


def _without_fixed_effects(
    right: Expression, whole_terms: tuple[str, ...]
) -> tuple[Expression, list[Expression]]:
    """The part of a formula's right side before any bar, and each category after it."""
    if right.op != "|":
        return right, []
    terms, effects = right.args
    if terms.op == "|":
        raise InputError("A formula has at most one bar.", hint="Write y ~ x | firm + year.")
    absorbed = []
    for node in effects.args if effects.op == "+" else [effects]:
        node = _category(node)[0] if node.is_call(*_CATEGORY) else node
        if node.op not in ("column", "call") or not node.columns:
            raise InputError(
                f"{node} is no fixed effect.",
                hint="After the bar, add up categories: y ~ x | firm + year. For each combination "
                "of two, make a column that joins them.",
            )
        evaluate.check(node, whole_terms)
        absorbed.append(node)
    return terms, list(dict.fromkeys(absorbed))


def _category(call: Expression) -> tuple[Expression, str | None]:
    """What C(x), C(x, ref="a"), relevel(factor(x), "a") and their kin take, and any reference."""
    refusal = InputError(f"Can't read {call}.", hint='Write C(x), or C(x, ref="level").')
    if not 1 <= len(call.args) <= 2 or call.args[0].op == "=":
        raise refusal
    first, *rest = call.args
    inner, reference = _category(first) if first.is_call(*_CATEGORY) else (first, None)
    for node in rest:
        while len(node.args) == 1 and node.name in ("ref", "reference", "Treatment"):
            node = node.args[0]
        is_negative = node.op == "neg" and node.args[0].op == "number"
        if node.op not in ("text", "number") and not is_negative:
            raise refusal
        reference = node.name if node.op == "text" else node.source
    return inner, reference


def _arguments(call: Expression, number: int, names: str) -> tuple[Expression, ...]:
    if len(call.args) != number or any(argument.op == "=" for argument in call.args):
        raise InputError(f"Can't read {call}.", hint=f"Write {call.name}({names}).")
    return call.args


def _without_offsets(products: list[_Product]) -> tuple[list[_Product], tuple[Expression, ...]]:
    """The products that are terms, and the argument of each offset()."""
    terms: list[_Product] = []
    offsets: list[Expression] = []
    for product in products:
        if not (calls := [factor for factor in product if factor.is_call("offset")]):
            terms.append(product)
        elif len(product) > 1:
            raise InputError(f"{calls[0]} has no coefficient, so it can't be in an interaction.")
        else:
            offsets += _arguments(calls[0], 1, "log(n)")
    return terms, tuple(offsets)


class _Algebra:
    """Expands an expression into products of factors, which it numbers as they first appear."""

    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = [Expression("column", name=name) for name in dot]
        self.factors: dict[Expression, int] = {}
        self.intercept = True

    def expand(self, node: Expression) -> list[_Product]:
        if node.op in ("+", "neg", "number"):
            return self._sum(node.args if node.op == "+" else [node])
        if node.op in ("column", "call", "dot"):
            factors = self.dot if node.op == "dot" else [node]
            for factor in factors:
                self.factors.setdefault(factor, len(self.factors))
            return [frozenset([factor]) for factor in factors]
        if node.op == "^":
            return self._power(node)
        has_arithmetic = any(side.op in ("number", "neg") for side in node.args)
        if node.op not in (":", "*", "/") or has_arithmetic:
            raise InputError(f"{node} is not a term.", hint=f"For arithmetic, write I({node}).")
        left, right = map(self.expand, node.args)
        if node.op == "/":  # Nesting: b within each a.
            return _union(left, _cross([frozenset().union(*left)], right))
        return _union(left, right, _cross(left, right)) if node.op == "*" else _cross(left, right)

    def _sum(self, parts: Sequence[Expression]) -> list[_Product]:
        products: dict[_Product, None] = {}
        for part in parts:
            removed = part.op == "neg"
            node = part.args[0] if removed else part
            if node.op == "number":
                if node.number not in (0, 1):
                    raise InputError(f"{node} is not a term.", hint="0 + leaves out the intercept.")
                self.intercept = bool(node.number) != removed
                continue
            for product in self.expand(node):
                if removed:
                    products.pop(product, None)
                else:
                    products[product] = None
        return list(products)

    def _power(self, node: Expression) -> list[_Product]:
        base, order = self.expand(node.args[0]), node.args[1].number
        # R reads x^2 as x, which is never what was meant.
        if len(base) < 2 or node.args[1].op != "number" or order < 1 or not order.is_integer():
            raise InputError(f"{node} is not a term.", hint=f"For a power, write I({node}).")
        products = base
        for _ in range(min(int(order), len(base)) - 1):
            products = _union(products, _cross(products, base))
        return products


def _union(*lists: list[_Product]) -> list[_Product]:
    return list(dict.fromkeys(product for products in lists for product in products))


def _cross(left: list[_Product], right: list[_Product]) -> list[_Product]:
    if (pairs := len(left) * len(right)) > MOST_INTERACTIONS:
        raise InputError(
            f"The formula crosses {pairs:,} pairs of terms; the limit is {MOST_INTERACTIONS:,}."
        )
    return _union([a | b for a in left for b in right])
