"""Known relations between predictors and a target, and draws from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from scipy.special import expit, logsumexp, ndtr

from ucurve.data.formula.evaluate import check, evaluate
from ucurve.data.formula.syntax import parse_expression
from ucurve.data.reading import values
from ucurve.data.reading.cells import Cells
from ucurve.data.reading.table import Table
from ucurve.errors import InputError, check_between, check_whole, suggest
from ucurve.numerics.arrays import Floats

Function: TypeAlias = Callable[[Floats], Floats]


def _friedman(X: Floats) -> Floats:
    a, b, c, d, e = X[:, :5].T
    return np.asarray(10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)


# Each one's mean, the predictors that it needs and has by default, and whether they are uniform.
_BUILT_IN: dict[str, tuple[Function, int, int, bool]] = {
    "linear": (lambda X: X.sum(axis=1), 1, 1, False),
    "quadratic": (lambda X: X[:, 0] * (1 - X[:, 0]), 1, 1, False),
    "sine": (lambda X: 2 * np.sin(2 * np.pi * X[:, 0]), 1, 1, True),
    "step": (lambda X: np.floor(3 * X[:, 0]) % 2 * 3, 1, 1, True),
    "friedman": (_friedman, 5, 10, True),
    "sparse": (lambda X: X[:, :3] @ np.array([2.0, -1.5, 1]), 3, 20, False),
}

# The two classes of "mixture": equally likely centres, each with a normal cloud around it.
_CENTRES = np.random.default_rng(3).normal(size=(2, 6, 2)) + np.eye(2)[:, None]
_CLOUD = 0.5


@dataclass(frozen=True)
class Truth:
    """The truth y = mean(X) + noise·ε, where neighbouring predictors have this ``correlation``."""

    mean: Function
    p: int
    noise: float
    correlation: float
    uniform: bool = False
    task = "regression"

    def predictors(self, n: int, rng: np.random.Generator) -> Floats:
        X = rng.normal(size=(n, self.p))
        for j in range(1, self.p):
            X[:, j] = self.correlation * X[:, j - 1] + np.sqrt(1 - self.correlation**2) * X[:, j]
        return np.asarray(ndtr(X)) if self.uniform else X

    def f(self, X: Floats) -> Floats:
        means = np.asarray(self.mean(X), dtype=np.float64).ravel()
        if means.shape != (len(X),) or not np.isfinite(means).all():
            raise InputError("The truth must give a finite number for each row of predictors.")
        return means

    def targets(self, X: Floats, rng: np.random.Generator) -> Floats:
        return self.f(X) + self.noise * rng.normal(size=len(X))

    def variance(self, X: Floats) -> Floats:
        return np.full(len(X), self.noise**2)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        X = self.predictors(n, rng)
        return X, self.targets(X, rng)


@dataclass(frozen=True)
class Mixture(Truth):
    """Classes 0 and 1, told by the first two predictors. The mean is the probability of 1."""

    task = "classification"

    def predictors(self, n: int, rng: np.random.Generator) -> Floats:
        X, centres = rng.normal(size=(n, self.p)), _CENTRES.reshape(-1, 2)
        X[:, :2] = _CLOUD * self.noise * X[:, :2] + centres[rng.integers(len(centres), size=n)]
        return X

    def targets(self, X: Floats, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.random(len(X)) < self.f(X), dtype=np.float64)

    def variance(self, X: Floats) -> Floats:
        return self.f(X) * (1 - self.f(X))


def make_truth(truth: str | Function, p: int | None, noise: float, correlation: float) -> Truth:
    """A built-in by name, an expression in x1, x2, ... (x is x1), or a function of the matrix X."""
    noise = check_between("noise", noise, 1e-6, 1e6)
    correlation = check_between("correlation", correlation, -0.9999, 0.9999)

    def width(least: int, usual: int) -> int:
        return check_whole("p", usual if p is None else p, least, 2_000)

    def posterior(X: Floats) -> Floats:
        distances = np.square(X[:, None, None, :2] - _CENTRES).sum(axis=3)
        density = logsumexp(-distances / (2 * (_CLOUD * noise) ** 2), axis=2)
        return np.asarray(expit(density[:, 1] - density[:, 0]))

    if callable(truth):
        return Truth(truth, width(1, 1), noise, correlation)
    if truth == "mixture":
        if correlation:
            raise InputError("The mixture takes no correlation.")
        return Mixture(posterior, width(2, 2), noise, 0)
    if truth in _BUILT_IN:
        mean, least, usual, uniform = _BUILT_IN[truth]
        return Truth(mean, width(least, usual), noise, correlation, uniform)
    check(expression := parse_expression(truth))
    positions = {"x": 0} | {f"x{j + 1}": j for j in range(2_000)}
    for name in set(expression.columns) - set(positions):
        hint = "Name a built-in, or write an expression in x1, x2 and so on."
        raise InputError(
            f"There is no truth {name!r}.", hint=suggest(name, [*_BUILT_IN, "mixture"], hint)
        )

    def written(X: Floats) -> Floats:
        names = "x", *expression.columns
        table = Table({name: Cells(pl.Series(X[:, positions[name]])) for name in names})
        return values.numbers(evaluate(expression, table))

    least = 1 + max((positions[name] for name in expression.columns), default=0)
    return Truth(written, width(least, least), noise, correlation)
