"""A model's rating table and workbook, and the tariffs that are made from it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ucurve.assess.records import Fit
from ucurve.assess.splits.plan import FOLDS, Scheme, make_plan
from ucurve.data.reading.sources import paths_of
from ucurve.errors import InputError, check_whole
from ucurve.models.page import page_of
from ucurve.models.rating import Rating
from ucurve.models.tariff import tariff_of
from ucurve.numerics.threads import threads
from ucurve.options import Column, Data
from ucurve.predict.evaluate import ScoringColumns, outcomes
from ucurve.predict.new_rows import NewRows
from ucurve.results.source import Source
from ucurve.results.training import Training
from ucurve.storage.atomic import write_files
from ucurve.storage.model_file import read_content, write_model
from ucurve.tariffs import cost, editing
from ucurve.tariffs.fits import as_tariff, bare, with_rows
from ucurve.tariffs.rating import BANDS, check_rated, outcomes_of, rating
from ucurve.tariffs.sheets import embedded_model, sheet_rows


def rating_of(training: Training, bands: int = BANDS, data: Data = None) -> Rating:
    fit = training.fit
    model = check_rated(fit)
    is_usual = check_whole("bands", bands, 2, 1000) == BANDS or not fit.method.is_fitted
    if is_usual and data is None and (rates := training.rated().rating) is not None:
        return rates
    source = training.source_with(data)
    return rating(model, source.sample, source.table, bands)


def write_workbook(
    training: Training, path: Path, bands: int, data: Data, inputs: Sequence[Path] = ()
) -> str:
    """Write a model's workbook, and return a sentence on its largest error."""
    from ucurve.export.workbook import error_in_words, page_workbook, workbook

    fit = training.fit
    if path.suffix.lower() != ".xlsx":
        raise InputError(f"A workbook can't be {path.name!r}.", hint="Name it .xlsx.")
    if page := page_of(fit.model):
        content, error = page_workbook(fit, page), "It gives the model's own predictions."
    else:
        rates, link = rating_of(training, bands, data), check_rated(fit).link
        write_model(bare(_tariff(fit, rates)), model_file := BytesIO())
        content = workbook(fit, rates, link, model_file.getvalue())
        error = error_in_words(rates, link, fit.recipe.target)
    inputs = [*inputs, *training.inputs, *paths_of(data)]
    write_files({path: lambda file: file.write(content)}, inputs)
    return error


def read_table(path: Path) -> Fit:
    """The tariff in a file: a model's workbook with any edits, or a table that was typed."""
    content, rows = embedded_model(path), sheet_rows(path)
    if content is None:
        return editing.typed(rows)
    return editing.edited(read_content(BytesIO(content), path), rows)


def banded(training: Training, bands: Any, least: float, data: Data) -> tuple[Fit, Source]:
    fit = training.fit
    check_rated(fit)
    if not fit.method.is_fitted:
        raise InputError(
            f"A {fit.method.label} can't be fitted again in bands.",
            hint="Band the models that it was made from, or edit its rating table.",
        )
    source = training.source_with(data, in_memory=True).with_clusters(fit)
    plan, loss = source.plan, source.loss
    assert plan is not None
    assert loss is not None
    if not plan.rounds:
        scheme = Scheme(FOLDS, plan.groups, plan.times, seed=fit.validation.seed)
        plan = make_plan(source.sample, scheme, nest=False)
    with threads(None):
        tariff, sample, rows = cost.banded(
            fit, source.sample, source.table, plan, loss, bands, least
        )
    call = source.call and f"{source.call}.banded(bands={bands!r}, least={least!r})"
    return tariff, replace(source, sample=sample, plan=plan, held_out=rows, call=call)


def with_table(training: Training, table: Data) -> tuple[Fit, Source | None]:
    rows, (fit, source) = sheet_rows(table), _with_rows(training)
    if (edited := editing.edited(fit, rows)) is fit:
        return fit, source
    return _edited(edited, source, paths_of(table))


def rebased(
    training: Training, data: Data, target: Column, options: Mapping[str, Any]
) -> tuple[Fit, Source | None]:
    fit, source = _with_rows(training)
    if data is None:
        sample = Training(fit, source).source_with(None, in_memory=True).sample
        (y, predicted, _), w = outcomes_of(check_rated(fit), sample), sample.w
        offset = sample.offset
    else:
        new = NewRows(data, options, (target,))
        y, w, predicted, offset = outcomes(fit, new, ScoringColumns(target))
    if offset is not None and fit.design.response.is_least_squares:
        y, predicted = y - offset, predicted - offset
    return _edited(editing.rebased(fit, y, w, np.asarray(predicted)), source, ())


def _tariff(fit: Fit, rates: Rating) -> Fit:
    return fit if tariff_of(fit.model) else as_tariff(fit, rates)


def _with_rows(training: Training) -> tuple[Fit, Source | None]:
    """A model as a tariff, and any training rows in that tariff's features."""
    if tariff_of(training.fit.model):
        return training.fit, training.source
    fit, source = as_tariff(training.fit, rating_of(training)), training.intact()
    if source is None or source.sample.stream:
        return fit, None
    fit, sample = with_rows(fit, source.sample, source.table)
    return fit, replace(source, sample=sample, plan=None, held_out=None, call="")


def _edited(fit: Fit, source: Source | None, inputs: tuple[Path, ...]) -> tuple[Fit, Source | None]:
    if source is None:
        return fit, None
    sample = replace(source.sample, design=fit.design)
    fit = replace(fit, rating=None, fingerprint=sample.fingerprint())
    return fit, Source(sample, source.loss, None, source.table, inputs=source.inputs + inputs)
