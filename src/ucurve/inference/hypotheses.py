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


def estimates(fit: Fit) -> Estimates:
    return Estimates.of(with_tests(fit)[0], fit.design)


def covariance(fit: Fit) -> pl.DataFrame:
    found = estimates(fit)
    matrix = np.where(np.outer(found.known, found.known), found.root @ found.root.T, np.nan)
    each = len(found.names) // len(with_tests(fit)[0].predictors)
    shown = [k for k in range(len(matrix)) if fit.design.intercept or k % each]
    names = [found.names[k] for k in shown]
    columns = {
        "term'" if found.names[k] == "term" else found.names[k]: matrix[shown, k] for k in shown
    }
    return pl.DataFrame(
        [pl.Series("term", names), *(pl.Series(n, x, nan_to_null=True) for n, x in columns.items())]
    )


def contrasts(fit: Fit, given: str | Sequence[str], level: float) -> pl.DataFrame:
    found, texts = estimates(fit), check_names("A contrast", given)
    if not texts:
        raise InputError("There is no contrast to estimate.")
    values, gradients = map(np.array, zip(*(contrast(text, found) for text in texts), strict=True))
    return pl.DataFrame({"contrast": texts} | found.tests(values, gradients, level)).fill_nan(None)


def term_tests(fit: Fit) -> pl.DataFrame:
    """A Wald test of each term, given all the others."""
    found, model = estimates(fit), with_tests(fit)[0]
    design, rows = model.own_design(fit.design), []
    positions = np.arange(len(found.names)).reshape(len(model.predictors), -1)[:, 1:]
    for name, span in zip(design.term_names, design.spans, strict=True):
        own = positions[:, np.setdiff1d(span, model.dropped).astype(int)].ravel()
        chosen = np.zeros((len(own), len(found.names)))
        chosen[np.arange(len(own)), own] = np.where(found.known[own], 1, np.nan)
        rows.append({"term": name} | found.joint_test(chosen))
    return pl.DataFrame(rows).fill_nan(None)


def anova(*models: tuple[Fit, Sample]) -> pl.DataFrame:
    """One row: the F or likelihood-ratio test of the smaller model; with robust errors, Wald's."""
    (small, rows), (large, same_rows) = sorted(
        models, key=lambda model: statistics(model[0])["rank"]
    )
    if small.design.response.shown.label != large.design.response.shown.label:
        raise InputError("The models are of different families, so no test applies.")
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
    if (
        inner.shape == outer.shape
        or np.linalg.norm(inner - outer @ mix, axis=0).max(initial=0) > 1e-6
    ):
        raise InputError(
            "Neither model is a special case of the other, so no test applies.",
            hint="Compare their AIC, or their cross-validated errors.",
        )
    found = inference.test(reduced)
    if inference.robust:
        restrictions = null_space(mix.T).T @ to_coefficients
        found |= estimates(large).joint_test(block_diag(*[restrictions] * len(model.predictors)))
    return pl.DataFrame([found]).fill_nan(None)


def _columns(fit: Fit, sample: Sample) -> tuple[Floats, Floats]:
    """A model's columns at unit length, and the matrix from its coefficients to theirs."""
    model, first = with_tests(fit)[0], int(not fit.design.intercept)
    origin = model.predictors[0].origin
    X = np.column_stack(
        [np.ones(len(sample.X)), model.own_design(fit.design).matrix(sample.X) - origin]
    )
    to_own = np.eye(X.shape[1])
    to_own[0, 1:] = origin
    kept = np.delete(np.arange(X.shape[1]), model.dropped + 1)[first:]
    lengths = np.linalg.norm(X[:, kept], axis=0)
    return X[:, kept] / lengths, to_own[kept] * lengths[:, None]
