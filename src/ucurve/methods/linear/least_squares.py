"""Least squares."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ucurve.data.design import Design
from ucurve.data.rows import Rows
from ucurve.errors import InputError, Note, check_choice
from ucurve.methods.base import Family, Method, Path, Shortcut, Workspace
from ucurve.methods.linear.family import (
    LinearFamily,
    leverage_shortcut,
    redundancy_notes,
    saturation,
)
from ucurve.methods.linear.inference import Inference
from ucurve.methods.linear.path import LinearPath, single_model
from ucurve.methods.linear.predictor import LinearPredictor
from ucurve.methods.linear.training import Training
from ucurve.methods.logistic.unpenalised import MaximumLikelihoodFamily
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.numerics.factor import Triangle


@dataclass(frozen=True, kw_only=True)
class Linear(Method):
    """Least squares on every term, or logistic regression for classes.

    A column that the earlier ones determine is dropped.
    ``se="hc3"`` gives standard errors that hold when the noise's variance is not constant.
    """

    kind = "linear"
    df_unit = ("coefficient", "coefficients")

    se: str = "classical"

    def __post_init__(self) -> None:
        check_choice("kind of standard error", str(self.se).lower(), ("classical", "hc3"))
        object.__setattr__(self, "se", self.se.lower())

    def prepare(self, space: Workspace) -> Family:
        return least_squares_family(space, space.sample.design, hc3=self.se == "hc3")


def least_squares_family(space: Workspace, design: Design, hc3: bool = False) -> Family:
    if design.classes is None:
        return LeastSquaresFamily(space, design, hc3)
    if hc3:
        raise InputError("HC3 standard errors are for numeric targets.")
    return MaximumLikelihoodFamily(space, design)


class LeastSquaresFamily(LinearFamily):
    def __init__(self, space: Workspace, design: Design, hc3: bool) -> None:
        super().__init__(space, design)
        self.hc3 = hc3

    def fit(self, rows: Rows, knobs: Floats) -> "LeastSquaresPath":
        return LeastSquaresPath(self, rows, knobs)

    def objection(self) -> str | None:
        return saturation(self.design, self.space.fewest)

    def leave_one_out(self, path: Path) -> Shortcut:
        training = self.training(path.rows)
        triangle = self.reduce(training)
        axes = triangle.axes(training.width)
        return leverage_shortcut(training, axes, triangle.qty, np.ones((len(triangle.kept), 1)))

    def reduce(self, training: Training) -> Triangle:
        full = self.whole_triangle
        if training is self.whole:
            return full
        columns = training.live
        if len(full.kept) < len(self.whole.live) and len(full.kept) + 1 < len(self.sample):
            # What is redundant on all rows is so on any, and would only spoil the conditioning.
            columns = np.intersect1d(columns, full.kept)
        return training.least_squares(columns, by_rows=False)


class LeastSquaresPath(LinearPath):
    def __init__(self, family: LeastSquaresFamily, rows: Rows, knobs: Floats) -> None:
        self.family = family
        self.training = training = family.training(rows)
        triangle = family.reduce(training)
        self.kept = triangle.kept
        beta = np.zeros((training.width, 1))
        beta[self.kept, 0] = triangle.solve(triangle.qty)
        super().__init__(training, knobs, beta, df=np.array([float(len(self.kept))]))

    def notes_at(self, place: int) -> list[Note]:
        return redundancy_notes(self.family.design, self.kept, len(self.sample))

    def predictor(self, place: int) -> LinearPredictor:
        training = self.training
        predictor, triangle, residuals = shown_fit(training, self.kept, tested=True)
        inference = None
        if self.rows.is_everything and len(triangle.kept) + training.intercept < training.n:
            inference = Inference.of(training, triangle, residuals, self.family.hc3)
        dropped = np.setdiff1d(np.arange(training.width), triangle.kept)
        return replace(predictor, dropped=dropped, inference=inference)


def shown_fit(
    training: Training, columns: Ints, *, tested: bool
) -> tuple[LinearPredictor, Triangle, Floats]:
    """Least squares as accurately as the data allows: by QR, refined once from its residuals.

    If a large fit is well conditioned and needs no covariance to be ``tested``, refining the
    moments' solution does as well (Björck's corrected semi-normal equations).
    """
    regression, index = training.regression, training.rows.index
    small = len(index) * training.width <= 200_000
    triangle = training.least_squares(columns, by_rows=small or tested)
    inverse = triangle.axes(training.width)
    level, slopes = (part[..., 0] for part in training.restore(inverse @ triangle.qty[:, None]))
    origin, y, w = regression.origin[:-1], regression.sample.y, regression.sample.w
    exact: Any = np.longdouble if small else np.float64  # Large tables seldom need more.

    def find_residuals() -> tuple[Floats, Floats]:
        parts, pull = [], np.zeros(len(origin) + 1, dtype=exact)
        for rows in chunks(index):
            X = regression.rows(rows).astype(exact, copy=False) - origin
            parts.append((y[rows].astype(exact) - level) - X @ slopes)
            pull += np.append(w[rows] @ parts[-1], (w[rows] * parts[-1]) @ X)
        return np.concatenate(parts).astype(np.float64), pull.astype(np.float64)

    residuals, pull = find_residuals()
    if small or not tested:
        hat = training.covariance_root(inverse)
        step = hat @ (pull @ hat) / training.weight
        level, slopes = level + step[0], slopes + step[1:]
        residuals = find_residuals()[0] if tested else residuals
    return single_model(training.regression, training.mean, level, slopes), triangle, residuals
