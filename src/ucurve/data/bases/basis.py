"""Bases: ways to turn one number into several columns. Each is learnt once, and saved as data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ucurve.errors import InputError, check_flag, check_whole, count
from ucurve.numerics.arrays import Floats, distinct

BasisFunction: TypeAlias = Callable[..., ArrayLike]

MOST_DEGREE = 25
MOST_COLUMNS = 500


@dataclass(frozen=True, eq=False)
class Basis(ABC):
    """A basis, saved as its fields. ``beyond`` says what it does outside the training range."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    @abstractmethod
    def beyond(self) -> str: ...

    @abstractmethod
    def columns(self, x: Floats) -> Floats: ...

    @property
    def labels(self) -> list[str]:
        return [f"[{k + 1}]" for k in range(self.width)]

    def check(self, levels: int) -> None:
        """Raise ``ValueError`` unless the basis suits so many levels, of which a number has 0."""
        if levels:
            raise ValueError("a category has a number's basis")


@dataclass(frozen=True, eq=False)
class Poly(Basis):
    """Polynomials that are orthonormal on the training values, as R's, or else ``raw`` powers.

    With z = x − centre they follow qₖ₊₁ = ((z − aₖ) qₖ − bₖ qₖ₋₁) / bₖ₊₁, from q₀ = 1 / b₀.
    """

    kind = "poly"
    beyond = "the polynomial goes on, and soon runs wild"

    raw: bool
    centre: float
    a: Floats
    b: Floats

    def __post_init__(self) -> None:
        if self.a.ndim != 1 or self.b.shape != (len(self.a) + 1,) or not (self.b > 0).all():
            raise ValueError("a polynomial's recurrence is broken")

    @classmethod
    def learn(cls, x: Floats, degree: int = 1, *, raw: bool = False) -> "Poly":
        degree = check_whole("The degree", degree, 1, MOST_DEGREE)
        if check_flag("raw", raw):
            return cls(True, 0.0, np.zeros(degree), np.ones(degree + 1))
        if (values := len(distinct(x))) <= degree:
            raise InputError(
                f"Degree {degree} needs more than the column's {count(values, 'distinct value')}."
            )
        centre = float(np.median(x))
        z, a, b = x - centre, np.empty(degree), np.full(degree + 1, np.sqrt(len(x)))
        before, q = np.zeros(len(x)), np.full(len(x), 1 / b[0])
        for k in range(degree):
            a[k] = (z * q) @ q
            after = (z - a[k]) * q - b[k] * before
            b[k + 1] = np.linalg.norm(after)
            before, q = q, after / b[k + 1]
        return cls(False, centre, a, b)

    @property
    def width(self) -> int:
        return len(self.a)

    def columns(self, x: Floats) -> Floats:
        if self.raw:
            return np.asarray(x[:, None] ** np.arange(1, self.width + 1))
        z, q = x - self.centre, np.zeros((self.width + 2, len(x)))
        q[1] = 1 / self.b[0]
        for k in range(self.width):
            q[k + 2] = ((z - self.a[k]) * q[k + 1] - self.b[k] * q[k]) / self.b[k + 1]
        return q[2:].T


@dataclass(frozen=True, eq=False)
class Custom(Basis):
    """The caller's function of a vector. It is code, so a model that has one can't be saved."""

    beyond = "your basis functions go on"

    function: BasisFunction
    args: list[Any]
    named: dict[str, Any]
    size: int

    @classmethod
    def learn(cls, x: Floats, function: BasisFunction, args: Any, named: Any) -> "Custom":
        columns = _call(function, x, args, named)
        # A basis that looked at the other rows would differ from fold to fold, and at predict.
        few = slice(0, len(x) // 2 + 1)
        if not np.allclose(_call(function, x[few], args, named), columns[few], rtol=1e-9, atol=0):
            raise InputError(
                "A row's columns depend on the other rows.",
                hint="Compute any mean, range or knots beforehand, outside the function.",
            )
        return cls(function, args, named, columns.shape[1])

    @property
    def width(self) -> int:
        return self.size

    def columns(self, x: Floats) -> Floats:
        if not len(x):
            return np.empty((0, self.size))
        return _call(self.function, x, self.args, self.named)


def _call(function: BasisFunction, x: Floats, args: list[Any], named: dict[str, Any]) -> Floats:
    columns = np.asarray(function(x.copy(), *args, **named), dtype=np.float64)
    columns = columns[:, None] if columns.ndim == 1 else columns
    if columns.ndim != 2 or len(columns) != len(x) or not np.isfinite(columns).all():
        raise InputError(
            f"The basis function must give a row of finite numbers for each of {len(x):,} values; "
            f"its result has shape {columns.shape}."
        )
    return columns


def sorted_numbers(setting: str, given: Any, *, finite: bool = True) -> Floats:
    """A number or a list of them, in order."""
    items = given if isinstance(given, list) else [given]
    valid = all(
        isinstance(item, int | float) and (np.isfinite(item) or not finite) for item in items
    )
    if not valid or not 0 < len(items) <= MOST_COLUMNS:
        raise InputError(f"{setting} must be up to {MOST_COLUMNS} numbers, such as c(25, 40, 60).")
    return np.sort(np.array(items, dtype=np.float64))
