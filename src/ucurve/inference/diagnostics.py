"""Diagnostics and tests for a fitted model."""

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.data.sample import Sample
from ucurve.errors import AbsentError
from ucurve.models.inference import Inference, SumsOfSquares
from ucurve.models.linear import LinearModel, regression_of
from ucurve.report.phrases import why_untested


def statistics(fit: Fit) -> dict[str, float]:
    if not (figures := fit.model.statistics()):
        raise AbsentError(f"This model has no standard errors or tests: {why_untested(fit)}.")
    return figures


def tested(fit: Fit) -> tuple[LinearModel, SumsOfSquares]:
    """A least-squares model and its inference, if that is valid."""
    model, inference = with_tests(fit)
    if not isinstance(inference, SumsOfSquares):
        noun = fit.design.response.noun
        raise AbsentError(f"That is for least squares, and this model is of {noun}.")
    return model, inference


def with_tests(fit: Fit) -> tuple[LinearModel, Inference]:
    statistics(fit)
    model = regression_of(fit.model)
    assert model is not None
    assert model.inference is not None
    return model, model.inference


def diagnostics(fit: Fit, sample: Sample) -> pl.DataFrame:
    model, inference = tested(fit)
    if model.absorbed:
        raise AbsentError("A model with fixed effects has no leverages.", hint="See its held_out.")
    fitted, w = model.predict(sample.X, fit.design, sample.offset), sample.w * sample.mean_weight
    leverage = np.minimum(w * model.spread(sample.X, fit.design, inference.hat) ** 2, 1)
    table = {
        "row": sample.table_rows,
        "fitted": fitted,
        "residual": sample.y - fitted,
        "leverage": leverage,
        **inference.influence(np.sqrt(w) * (sample.y - fitted), leverage),
    }
    return pl.DataFrame(table).fill_nan(None)
