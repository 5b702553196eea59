"""Least squares as it is shown: as accurately as the data allows, and with its tests."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ucurve.engines.linear_path import LinearPath
from ucurve.engines.path import Shortcut
from ucurve.engines.regression import Chunk
from ucurve.engines.standard_errors.choice import contrasts_of, with_errors
from ucurve.engines.standard_errors.sandwich import Linearised, Whitened
from ucurve.engines.training import Reduction, TrainingSet
from ucurve.models.inference import SumsOfSquares
from ucurve.models.linear import LinearModel, LinearPredictor
from ucurve.numerics.arrays import Floats, Ints, chunks


def with_tests(training: TrainingSet, kept: Ints, se: str, path: LinearPath, _: int) -> LinearModel:
    regression = training.regression
    # A basis's QR would take a stream another long pass, so it is made only if need be.
    has_basis = regression.design is not regression.sample.design
    model, factor, rss = refined(training, kept, path, tested=not (regression.stream and has_basis))
    model = replace(model, dropped=np.setdiff1d(np.arange(training.width), factor.kept))
    if not path.rows.is_everything or len(factor.kept) + training.intercept >= training.n:
        return model
    inference, (predictor,) = _sums_of_squares(training, factor, rss), model.predictors
    whiten, roots = partial(_whiten, inference.hat, predictor), [inference.hat]
    fit = Linearised(regression, whiten, contrasts_of(roots, predictor.origin), inference.sigma)
    return with_errors(replace(model, inference=inference), roots, fit, se)


def refined(
    training: TrainingSet, columns: Ints, path: LinearPath, *, tested: bool
) -> tuple[LinearModel, Reduction, float]:
    """Least squares on some columns, and its RSS: by QR, refined once.

    If a large fit is well conditioned and needs no covariance to be ``tested``, refining the
    moments' solution does as well (Björck's corrected semi-normal equations).
    """
    regression = training.regression
    small = training.n * training.width <= 200_000 and not regression.stream
    factor, beta = training.reduced(columns, by_rows=small or tested), np.zeros((training.width, 1))
    beta[factor.kept, 0] = factor.solve(factor.qty) * training.y_sd
    level, slopes = (part[..., 0] for part in training.in_design_units(beta, training.y_level))
    rss = factor.rss * training.weight * training.y_sd**2
    if small or not (tested or regression.stream or regression.category):
        exact = np.longdouble if small else np.float64  # Large tables seldom need more.
        hat = training.hat(factor)
        step = hat @ (_residual_sums(training, level, slopes, exact)[1:] @ hat) / training.weight
        level, slopes = level + step[0], slopes + step[1:]
        rss = _residual_sums(training, level, slopes, exact)[0] if tested else rss
    return path.model_of([(level, slopes)]), factor, float(rss)


def leverage_shortcut(training: TrainingSet, axes: Floats, qty: Floats, keep: Floats) -> Shortcut:
    """Leave-one-out predictions y − residual / (1 − leverage) of a linear smoother.

    Z · ``axes`` has orthonormal columns, on which y has the coordinates ``qty``, and each knob
    keeps its column of ``keep`` of them.
    """
    regression, sample = training.regression, training.regression.sample
    to_axes = training.unscale(axes)
    centre = training.mean * training.intercept
    centre_on_axes = centre[:-1] @ to_axes
    fitted = keep * (training.y_sd * qty)[:, None]

    def predict(index: Ints) -> Floats:
        U = regression.times(index, to_axes)
        U -= centre_on_axes
        y = regression.y[index, None]
        residual = (y - regression.origin[-1] - centre[-1]) - U @ fitted
        free = np.square(U, out=U) @ keep
        free += training.intercept
        free *= -sample.w[index, None] / training.weight
        free += 1
        free[free < 1e-7] = np.nan  # At leverage 1 the formula is 0/0.
        residual /= free
        return sample.with_offset(np.subtract(y, residual, out=residual), index)

    return predict


def _residual_sums(training: TrainingSet, level: Floats, slopes: Floats, exact: Any) -> Floats:
    """Σ w·e·[e, 1, x − origin], for the residuals e."""
    regression = training.regression
    origin, y, w = regression.origin[:-1], regression.y, regression.sample.w
    sums = np.zeros(len(origin) + 2, dtype=exact)
    for rows in chunks(training.rows.index):
        X = regression.rows(rows).astype(exact, copy=False) - origin
        residuals = (y[rows].astype(exact) - level) - X @ slopes
        pull = w[rows] * residuals
        sums += np.append([pull @ residuals, pull.sum()], pull @ X)
    return sums.astype(np.float64)


def _sums_of_squares(training: TrainingSet, factor: Reduction, rss: float) -> SumsOfSquares:
    """A fit's sums of squares, from its ``rss`` for weights of mean 1."""
    regression, hat = training.regression, training.hat(factor)
    w, scale = regression.weights(training.rows), regression.sample.mean_weight
    vif = np.square(factor.axes(training.width)).sum(axis=1)
    hat /= np.sqrt(w.total * scale)
    return SumsOfSquares(
        rows=w.n,
        intercept=training.intercept,
        rss=rss * scale,
        tss=w.total * scale * training.y_sd**2,
        log_weights=w.logs + w.n * float(np.log(scale)),
        hat=hat,
        vif=np.where(vif > 0, vif, np.nan),
    )


def _whiten(hat: Floats, fit: LinearPredictor, chunk: Chunk) -> Whitened:
    root_w, residuals = np.sqrt(chunk.w)[:, None], chunk.y - fit.level - chunk.X @ fit.slopes
    rows = chunk.X @ hat[1:]
    rows += hat[0]
    rows *= root_w
    return Whitened(rows[:, None], root_w * residuals[:, None])
