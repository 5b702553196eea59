"""Parsing text into a tree of expressions, with R's precedence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NoReturn

from ucurve.errors import InputError

MOST_CHARACTERS = 100_000
MOST_DEPTH = 40

COMPARISONS = ("==", "!=", "<=", ">=", "<", ">")

_POWERS = {"|": 1, "&": 2, **dict.fromkeys(COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6}
_POWERS |= {":": 7, "^": 9}
_PREFIX_POWERS = {"!": 3, "-": 8, "+": 8}
_CONSTANTS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0, "Inf": float("inf")}

_TOKEN = re.compile(
    r"""`(?P<quoted>[^`]+)`
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<name>[^\s!-\-/:-@\[-^`{-~]+)
    | (?P<symbol>\*\*|[=!<>]=|\S)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Expression:
    """An operator and its arguments, as written in ``source``.

    ``op`` is a symbol, or: "column", "text" or "call", with a ``name``; "number"; "dot"; "neg";
    "=", a named argument; or "+", which takes a whole sum so that long ones stay shallow.
    """

    op: str
    args: "tuple[Expression, ...]" = ()
    name: str = ""
    number: float = 0.0
    source: str = field(default="", compare=False)

    def __str__(self) -> str:
        return self.name if self.op == "column" else self.source

    def walk(self) -> Iterator["Expression"]:
        yield self
        for argument in self.args:
            yield from argument.walk()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(node.name for node in self.walk() if node.op == "column"))

    def is_call(self, *names: str) -> bool:
        return self.op == "call" and self.name in names


def parse_formula(text: str) -> tuple[Expression, Expression]:
    """The two sides of ``y ~ ...``."""
    parser = _Parser(text)
    return parser.up_to("~"), parser.up_to("")


def parse_expression(text: str) -> Expression:
    return _Parser(text).up_to("")


class _Parser:
    """A parser that works by precedence climbing."""

    def __init__(self, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise InputError(
                f"The formula has {len(text):,} characters; the limit is {MOST_CHARACTERS:,}.",
                hint="A dot stands for all other columns: y ~ .",
            )
        self.text = text
        self.tokens = list(_TOKEN.finditer(text))
        self.position = 0

    def expression(self, least_power: int, depth: int) -> Expression:
        first = self.position
        left = self._operand(depth)
        while (power := _POWERS.get(op := self._peek(), 0)) > least_power:
            depth += 1
            if op in "+-":
                parts = [left]
                while (sign := self._peek()) in ("+", "-"):
                    start, self.position = self.position, self.position + 1
                    part = self.expression(power, depth)
                    parts.append(part if sign == "+" else self._node(start, "neg", part))
                left = self._node(first, "+", *parts)
            else:
                self.position += 1
                left = self._node(first, op, left, self.expression(power - (op == "^"), depth))
        return left

    def up_to(self, symbol: str) -> Expression:
        """The expression before a symbol, or for "" before the end of the text."""
        expression = self.expression(0, 0)
        if self._peek() != symbol:
            self._fail(repr(symbol) if symbol else "an operator")
        self.position += 1
        return expression

    def _operand(self, depth: int) -> Expression:
        if depth > MOST_DEPTH:
            raise InputError(f"The formula is nested more than {MOST_DEPTH} deep.")
        first, word = self.position, self._peek()
        kind = self.tokens[first].lastgroup if word else "symbol"
        if kind == "symbol" and word not in ("(", "[", *_PREFIX_POWERS):
            self._fail("a name")
        self.position += 1
        if word in _PREFIX_POWERS:
            inner = self.expression(_PREFIX_POWERS[word], depth + 1)
            return inner if word == "+" else self._node(first, "neg" if word == "-" else "!", inner)
        if word in ("(", "["):
            items = self._arguments(")" if word == "(" else "]", depth)
            if word == "(" and len(items) == 1:
                return items[0]
            return self._node(first, "call", *items, name="c")
        if kind == "number" or word in _CONSTANTS:
            number = float(word) if kind == "number" else _CONSTANTS[word]
            return replace(self._node(first, "number"), number=number)
        if kind != "name":
            return self._node(first, "text" if kind == "text" else "column", name=word[1:-1])
        if self._peek() == "(":
            self.position += 1
            return self._node(first, "call", *self._arguments(")", depth), name=word)
        return self._node(first, "dot") if word == "." else self._node(first, "column", name=word)

    def _arguments(self, closer: str, depth: int) -> list[Expression]:
        items: list[Expression] = []
        while self._peek() != closer:
            if items:
                if self._peek() != ",":
                    self._fail(repr(closer))
                self.position += 1
            first, name = self.position, self._peek()
            named = self._peek(ahead=1) == "="
            self.position += 2 * named
            item = self.expression(0, depth + 1)
            items.append(self._node(first, "=", item, name=name) if named else item)
        self.position += 1
        return items

    def _peek(self, ahead: int = 0) -> str:
        position = self.position + ahead
        word = self.tokens[position][0] if position < len(self.tokens) else ""
        return "^" if word == "**" else word

    def _node(self, first: int, op: str, *args: Expression, name: str = "") -> Expression:
        source = self.text[self.tokens[first].start() : self.tokens[self.position - 1].end()]
        return Expression(op, args, name, source=source)

    def _fail(self, wanted: str) -> NoReturn:
        word = self._peek()
        before = self.text[: self.tokens[self.position].start() if word else None].strip()
        raise InputError(
            f"Can't read the formula: {f'after {before[-40:]!r}' if before else 'at its start'} "
            f"it needs {wanted}, but {f'has {word!r}' if word else 'ends'}.",
            hint="A formula is like y ~ a + log(b). Put a name with spaces or signs in "
            "`backticks`.",
        )
