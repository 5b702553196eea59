"""Least squares."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.errors import InputError, Note, check_choice
from ucurve.methods.base import Method, Path, PreparedMethod, Shortcut, Workspace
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
from ucurve.numerics.factor import CholeskyFactor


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

    def prepare(self, space: Workspace) -> PreparedMethod:
        return least_squares_family(space, space.sample.design, hc3=self.se == "hc3")


def least_squares_family(space: Workspace, design: Design, hc3: bool = False) -> LinearFamily:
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
        factor = self.reduce(training)
        axes = factor.axes(training.width)
        return leverage_shortcut(training, axes, factor.qty, np.ones((len(factor.kept), 1)))

    def reduce(self, training: Training) -> CholeskyFactor:
        full = self.whole_factor
        if training is self.whole:
            return full
        columns = training.live
        if len(full.kept) < len(self.whole.live) and len(full.kept) + 1 < len(self.sample):
            # What is redundant on all rows is so on any, and would only spoil the conditioning.
            columns = np.intersect1d(columns, full.kept)
        return training.least_squares(columns, by_rows=False)


class LeastSquaresPath(LinearPath):
    def __init__(self, prepared: LeastSquaresFamily, rows: Rows, knobs: Floats) -> None:
        self.prepared = prepared
        self.training = training = prepared.training(rows)
        factor = prepared.reduce(training)
        self.kept = factor.kept
        beta = np.zeros((training.width, 1))
        beta[self.kept, 0] = factor.solve(factor.qty)
        super().__init__(training, knobs, beta, df=np.array([float(len(self.kept))]))

    def notes_at(self, position: int) -> list[Note]:
        return redundancy_notes(self.prepared.design, self.kept, len(self.sample))

    def model(self, position: int) -> LinearPredictor:
        training = self.training
        # A basis's QR would take a stream another long pass, so it is made only if need be.
        own = training.regression.stream and self.prepared.design is not self.sample.design
        model, factor, rss = shown_fit(training, self.kept, tested=not own)
        inference = None
        if self.rows.is_everything and len(factor.kept) + training.intercept < training.n:
            inference = Inference.of(training, factor, rss)
            if self.prepared.hc3:
                inference = inference.with_hc3(training.regression, model.level, model.slopes)
        dropped = np.setdiff1d(np.arange(training.width), factor.kept)
        return replace(model, dropped=dropped, inference=inference)


def shown_fit(
    training: Training, columns: Ints, *, tested: bool
) -> tuple[LinearPredictor, CholeskyFactor, float]:
    """Least squares as accurately as the data allows, and its RSS: by QR, refined once.

    If a large fit is well conditioned and needs no covariance to be ``tested``, refining the
    moments' solution does as well (Björck's corrected semi-normal equations).
    """
    regression = training.regression
    small = training.n * training.width <= 200_000 and not regression.stream
    factor = training.least_squares(columns, by_rows=small or tested)
    inverse = factor.axes(training.width)
    level, slopes = (part[..., 0] for part in training.restore(inverse @ factor.qty[:, None]))
    rss = factor.rss * training.weight * training.y_sd**2
    if small or not (tested or regression.stream):
        exact = np.longdouble if small else np.float64  # Large tables seldom need more.
        hat = training.covariance_root(inverse)
        step = hat @ (_residual_sums(training, level, slopes, exact)[1:] @ hat) / training.weight
        level, slopes = level + step[0], slopes + step[1:]
        rss = _residual_sums(training, level, slopes, exact)[0] if tested else rss
    return single_model(regression, training.mean, level, slopes), factor, float(rss)


def _residual_sums(training: Training, level: Floats, slopes: Floats, exact: Any) -> Floats:
    """Σ w·e·[e, 1, x − origin], for the residuals e."""
    regression = training.regression
    origin, y, w = regression.origin[:-1], regression.sample.y, regression.sample.w
    sums = np.zeros(len(origin) + 2, dtype=exact)
    for rows in chunks(training.rows.index):
        X = regression.rows(rows).astype(exact, copy=False) - origin
        residuals = (y[rows].astype(exact) - level) - X @ slopes
        pull = w[rows] * residuals
        sums += np.append([pull @ residuals, pull.sum()], pull @ X)
    return sums.astype(np.float64)
