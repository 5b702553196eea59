"""New rows for a model, a batch at a time if they are in large files."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import Encoded, encode, extrapolation
from ucurve.data.encoding.offset import ROLES
from ucurve.data.reading.dataset import Batch, Dataset, files_of
from ucurve.data.reading.files import Reading
from ucurve.data.reading.table import Data, Table, table_of
from ucurve.errors import InputError, Note
from ucurve.numerics.arrays import Floats
from ucurve.workflow.inputs import Column, new_table, warn

# A single file of fewer bytes is read whole.
SMALL = 2**22


@dataclass(frozen=True)
class NewRows:
    """Rows to predict. An ``exposure`` or ``offset`` stands in for the model's own column."""

    data: Data
    reading: Mapping[str, Any] = field(default_factory=dict)
    exposure: Column = None
    offset: Column = None

    @property
    def given(self) -> dict[str, Column]:
        return {role: value for role in ROLES if (value := getattr(self, role)) is not None}


def encoded(
    fit: Fit, rows: NewRows, *, quiet: bool = False, with_offset: bool = True
) -> Iterator[tuple[Table, Encoded]]:
    """Each batch, and its features. A warning comes once, from the first batch that earns it."""
    design, given = fit.design, rows.given
    for role in given.keys() - (design.offset.columns if design.offset else ()):
        raise InputError(f"The model was fitted without --{role}, so it takes none.")
    features, rules = design.features, fit.model.beyond(design)
    needed = fit.columns_without(given if with_offset else ROLES)
    said = set[tuple[str, tuple[str, ...]]]()
    for table, batch in _tables(fit, rows):
        with batch.located() if batch else nullcontext():
            is_whole = not table.named and len(table.names) == len(fit.columns)
            table.provide(fit.columns if is_whole else needed)
            X, notes = encode(table, features)
            offset = None
            if design.offset and with_offset:
                offset = design.offset.read(table, given, np.arange(len(X)), design.response)
        notes = [] if quiet else table.notes + notes + extrapolation(X, features, rules)
        _warn_once(notes, said, batch)
        yield table, Encoded(X, offset)


def predictions(fit: Fit, rows: NewRows) -> Iterator[tuple[Table, Floats]]:
    """Each batch, and the model's predictions for it."""
    said = set[tuple[str, tuple[str, ...]]]()
    for table, (X, offset) in encoded(fit, rows):
        predicted = fit.model.predict(X, fit.design, offset)
        _warn_once(fit.design.response.doubts_of_predictions(predicted), said, None)
        yield table, predicted


def _warn_once(
    notes: list[Note], said: set[tuple[str, tuple[str, ...]]], batch: Batch | None
) -> None:
    new = [note for note in notes if (note.code, note.columns) not in said]
    said.update((note.code, note.columns) for note in new)
    later = "{} {} Later rows may be so too."
    warn(replace(n, message=later.format(batch.location, n.message)) if batch else n for n in new)


def _tables(fit: Fit, rows: NewRows) -> Iterator[tuple[Table, Batch | None]]:
    data, reading, files = rows.data, rows.reading, files_of(rows.data)
    has_values = any(np.ndim(each) for each in rows.given.values())
    if has_values or (len(files) < 2 and sum(file.stat().st_size for file in files) < SMALL):
        yield data if isinstance(data, Table) else new_table(fit.recipe, data, reading), None
        return
    dataset = Dataset.open(files, Reading.of(reading))
    for batch in dataset:
        yield fit.recipe.prime(table_of(batch.contents, dataset.reading)), batch
