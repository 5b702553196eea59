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
from ucurve.data.reading.frames import check_indexes, index_of
from ucurve.data.reading.options import Reading
from ucurve.data.reading.sources import Data, as_table, table_of
from ucurve.data.reading.table import Table
from ucurve.errors import InputError, Note, count, listing
from ucurve.numerics.arrays import Floats
from ucurve.workflow.inputs import Column, warn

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
    fit: Fit, rows: NewRows, *, quiet: bool = False, with_offset: bool = True, every: bool = False
) -> Iterator[tuple[Table, Encoded]]:
    """Each batch, and the features that the model uses, or ``every`` one.

    A warning comes once, from the first batch that earns it.
    """
    design, given = fit.design, rows.given
    for role in given.keys() - (design.offset.columns if design.offset else ()):
        raise InputError(f"The model was fitted without --{role}, so it takes none.")
    features, rules = design.features, fit.model.beyond(design)
    unread = set() if every else set(range(len(features))) - fit.model.features(design)
    roles = given if with_offset else ROLES
    offered, needed = fit.columns_without(roles), fit.columns_without(roles, unread)
    said = set[tuple[str, tuple[str, ...]]]()
    for table, batch in _tables(fit, rows):
        table.source_notes += check_indexes(rows.data, given)
        with batch.located() if batch else nullcontext():
            if not table.named:
                _name_columns(table, fit, [fit.columns, offered])
            table.provide(needed)
            X, notes = encode(table, features, unread)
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


def _name_columns(table: Table, fit: Fit, layouts: list[list[str]]) -> None:
    """An array is as wide as the one that the model was fitted on, or has one of these layouts."""
    width, trained = len(table.names), fit.recipe.width
    if width == trained:
        return
    for names in layouts:
        if len(names) == width:
            table.name_columns(names)
            return
    fault = (
        f"The array has {count(width, 'column')}, and the model takes {len(fit.columns)}: "
        f"{listing(fit.columns)}."
    )
    if trained is not None or not all(name in table for name in fit.columns):
        raise InputError(fault)
    table.source_notes.append(Note("width", f"{fault} The others are ignored."))


def _warn_once(
    notes: list[Note], said: set[tuple[str, tuple[str, ...]]], batch: Batch | None
) -> None:
    new = [note for note in notes if (note.code, note.columns) not in said]
    said.update((note.code, note.columns) for note in new)
    later = "{} {} Later rows may be so too."
    warn(replace(n, message=later.format(batch.location, n.message)) if batch else n for n in new)


def _tables(fit: Fit, rows: NewRows) -> Iterator[tuple[Table, Batch | None]]:
    # No row is taken for more of the header, unless the training file had such rows.
    had_headers = any(note.code == "header" for note in fit.notes)
    data, reading = (
        rows.data,
        replace(Reading.of(rows.reading), to_predict=True, may_have_headers=had_headers),
    )
    files, has_values = files_of(data), any(np.ndim(each) for each in rows.given.values())
    if has_values or (len(files) < 2 and sum(file.stat().st_size for file in files) < SMALL):
        yield fit.recipe.prime(as_table(_as_rows(data, fit.columns), reading)), None
        return
    dataset = Dataset.open(files, reading)
    for batch in dataset:
        yield fit.recipe.prime(table_of(batch.contents, dataset.reading)), batch


def _as_rows(data: Data, columns: list[str]) -> Data:
    """A pandas series whose index names the model's columns is one row, as ``iloc[0]`` gives."""
    if getattr(data, "ndim", None) != 1 or (index := index_of(data)) is None:
        return data
    is_row = len(columns) > 1 or index.dtype.kind not in "iu"  # Else it is the one column.
    return [data.to_dict()] if is_row and set(map(str, index)) & set(columns) else data
