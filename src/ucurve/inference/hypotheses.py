"""Covariances, contrasts and tests, each with the standard errors that the model was given."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.linalg import block_diag, null_space

from ucurve.assess.records import Fit
from ucurve.data.sample import Sample
from ucurve.errors import InputError, check_names
from ucurve.inference.contrasts import contrast
from ucurve.inference.diagnostics import statistics, with_tests
from ucurve.models.estimates import Estimates
from ucurve.numerics.arrays import Floats


def _estimates(fit: Fit) -> Estimates:
    return Estimates.of(with_tests(fit)[0], fit.design)


def covariance(fit: Fit) -> pl.DataFrame:
    estimates = _estimates(fit)
    known, root = estimates.known, estimates.root
    shown = np.flatnonzero(estimates.is_slope | fit.design.shows_intercept)
    matrix = np.where(np.outer(known, known), root @ root.T, np.nan)
    names = [estimates.names[k] for k in shown]
    headings = ("term'" if name == "term" else name for name in names)
    columns = {heading: matrix[shown, k] for heading, k in zip(headings, shown, strict=True)}
    return pl.DataFrame({"term": pl.Series(names), **columns}, nan_to_null=True)


def contrasts(fit: Fit, given: str | Sequence[str], level: float) -> pl.DataFrame:
    estimates, texts = _estimates(fit), check_names("A contrast", given)
    if not texts:
        raise InputError("There is no contrast to estimate.")
    values, gradients = zip(*(contrast(text, estimates) for text in texts), strict=True)
    tests = estimates.tests(np.array(values), np.array(gradients), level)
    return pl.DataFrame({"contrast": texts} | tests).fill_nan(None)


def term_tests(fit: Fit) -> pl.DataFrame:
    """A Wald test of each term, given all the others."""
    estimates, model = _estimates(fit), with_tests(fit)[0]
    design, rows = model.own_design(fit.design), []
    positions = np.arange(len(estimates.names)).reshape(len(model.predictors), -1)[:, 1:]
    for name, span in zip(design.term_names, design.spans, strict=True):
        tested = positions[:, np.setdiff1d(span, model.dropped).astype(int)].ravel()
        chosen = np.zeros((len(tested), len(estimates.names)))
        chosen[np.arange(len(tested)), tested] = np.where(estimates.known[tested], 1, np.nan)
        rows.append({"term": name} | estimates.joint_test(chosen))
    return pl.DataFrame(rows).fill_nan(None)


def anova(*models: tuple[Fit, Sample]) -> pl.DataFrame:
    """One row: the F or likelihood-ratio test of the smaller model; with robust errors, Wald's."""
    (small, rows), (large, same_rows) = sorted(models, key=lambda m: statistics(m[0])["rank"])
    if small.design.response.shown.label != large.design.response.shown.label:
        raise InputError("The models are of different families, so no test applies.")
    if len({frozenset(fit.design.fixed_effects) for fit in (small, large)}) > 1:
        raise InputError("The models have different fixed effects, so no test applies.")
    if not np.array_equal(rows.offset, same_rows.offset):  # type: ignore[arg-type]
        raise InputError("The models have different offsets, so no test applies.")
    if not np.array_equal([rows.y, rows.w], [same_rows.y, same_rows.w]):
        raise InputError(
            "The models were fitted to different rows, targets or weights.",
            hint='With missing="drop", each loses the rows with gaps in its own columns.',
        )
    reduced, (model, inference) = statistics(small), with_tests(large)
    (inner, _), (outer, to_coefficients) = _columns(small, rows), _columns(large, same_rows)
    mix = np.linalg.lstsq(outer, inner)[0]
    misfit = np.linalg.norm(inner - outer @ mix, axis=0).max(initial=0)
    if inner.shape == outer.shape or misfit > 1e-6:
        raise InputError(
            "Neither model is a special case of the other, so no test applies.",
            hint="Compare their AIC, or their cross-validated errors.",
        )
    test = inference.test(reduced)
    if inference.robust or "p" not in test:
        restrictions = null_space(mix.T).T @ to_coefficients
        test |= _estimates(large).joint_test(block_diag(*[restrictions] * len(model.predictors)))
    return pl.DataFrame([test]).fill_nan(None)


def _columns(fit: Fit, sample: Sample) -> tuple[Floats, Floats]:
    """A model's columns at unit length, and the matrix from its coefficients to theirs."""
    model, first = with_tests(fit)[0], int(not fit.design.intercept)
    origin = model.predictors[0].origin
    design = model.own_design(fit.design)
    X = np.column_stack([np.ones(len(sample.X)), design.matrix(sample.X) - origin])
    to_own = np.eye(X.shape[1])
    to_own[0, 1:] = origin
    kept = np.delete(np.arange(X.shape[1]), model.dropped + 1)[first:]
    lengths = np.linalg.norm(X[:, kept], axis=0)
    return X[:, kept] / lengths, to_own[kept] * lengths[:, None]
