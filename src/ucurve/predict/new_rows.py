"""New rows for a model, a batch at a time if they are in large files."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import Encoded, encode, extrapolation
from ucurve.data.encoding.offset import ROLES, Offset
from ucurve.data.reading.dataset import Batch, Dataset, files_of
from ucurve.data.reading.frames import check_indexes, index_of
from ucurve.data.reading.options import Reading
from ucurve.data.reading.sources import as_table, table_of
from ucurve.data.reading.table import Table
from ucurve.errors import InputError, Note, count, listing, warn
from ucurve.numerics.arrays import Floats
from ucurve.options import Column, Data
from ucurve.report.drift import drift_notes
from ucurve.summaries.drift import Tally, drifted
from ucurve.summaries.smearing import Smearing
from ucurve.summaries.unevenness import NoiseCurve

# A single file of fewer bytes is read whole.
SMALL = 2**22
# Fewer rows are often picked by hand, and nobody asked predict for a test, so it is a strict one.
_ROWS_TO_DRIFT, _FALSE_ALARMS = 500, 0.001


@dataclass(frozen=True)
class NewRows:
    """Rows to predict. An exposure or offset in the ``options`` stands in for their own.

    ``beside`` are any other columns that were given, by name or as a value for each row. Any
    feature that the ``noise`` varies with is read, even if the model does not use it.
    """

    data: Data
    options: Mapping[str, Any] = field(default_factory=dict)
    beside: tuple[Column, ...] = ()
    noise: NoiseCurve | None = None

    @property
    def given(self) -> dict[str, Column]:
        return {role: value for role in ROLES if (value := self.options.get(role)) is not None}


class NewBatch(NamedTuple):
    """A table, its encoded rows, the features that were left ``unread``, and its notes."""

    table: Table
    rows: Encoded
    unread: set[int]
    notes: list[Note]
    location: AbstractContextManager[Any]


def batches(
    fit: Fit, rows: NewRows, *, with_offset: bool = True, read: str = "used"
) -> Iterator[NewBatch]:
    """Each batch, with the features that are "used", all that are "present", or "every" one.

    A note comes once, from the first batch that earns it.
    """
    design, given = fit.design, rows.given
    if takes_any_exposure(fit) and "exposure" in given:
        design = replace(design, offset=Offset(columns={"exposure": None}))
    for role in given.keys() - (design.offset.columns if design.offset else ()):
        raise InputError(f"The model was fitted without {role}=, so it takes none.")
    features, rules = design.features, fit.model.beyond(design)
    unused = set() if read == "every" else set(range(len(features))) - fit.model.features(design)
    unused -= {rows.noise.feature} if rows.noise else set()
    roles = given if with_offset else ROLES
    offered, needed = fit.columns_without(roles), fit.columns_without(roles, unused)
    said = set[tuple[str, tuple[str, ...]]]()
    for table, batch in _tables(fit, rows):
        table.source_notes += check_indexes(rows.data, given)
        located = batch.located if batch else nullcontext
        with located():
            if not table.named:
                _name_columns(table, fit, [fit.columns, offered])
            table.provide(needed)
            unread = unused
            if read == "present":
                unread = {j for j in unused if any(n not in table for n in features[j].columns)}
            X, notes = encode(table, features, unread, (fit.model.new_level, fit.model.new_gap))
            offset = None
            if design.offset and with_offset:
                offset = design.offset.read(table, given, np.arange(len(X)), design.response)
        notes = _unsaid(table.notes + notes + extrapolation(X, features, rules), said, batch)
        yield NewBatch(table, Encoded(X, offset), unread, notes, located())


def takes_any_exposure(fit: Fit) -> bool:
    """Whether a model is a table of factors that does not say what its rates are per."""
    is_table = not fit.rows and not fit.design.response.is_least_squares
    return is_table and fit.design.offset is None


def encoded(
    fit: Fit, rows: NewRows, *, quiet: bool = False, with_offset: bool = True, every: bool = False
) -> Iterator[tuple[Table, Encoded]]:
    """Each batch, and the features that the model uses, or ``every`` one."""
    for batch in batches(fit, rows, with_offset=with_offset, read="every" if every else "used"):
        warn([] if quiet else batch.notes)
        yield batch.table, batch.rows


def predictions(
    fit: Fit, rows: NewRows, profiled: Callable[[], Fit], smearing: Smearing | None
) -> Iterator[tuple[Table, Floats]]:
    """Each batch, and the model's predictions for it. Many rows are checked for drift."""
    tally, response = None, fit.design.response
    rows = replace(rows, noise=smearing.uneven if smearing else None)
    for table, (X, offset), unread, notes, _ in batches(fit, rows):
        plain = fit.model.without_offset(X, fit.design)
        predicted = plain if offset is None else response.with_offset(plain, offset)
        predicted = response.floored(predicted)
        warn(notes)
        if tally is None and len(X) >= _ROWS_TO_DRIFT and (profile := profiled().profile):
            tally = Tally(profile, fit.design)
        if tally is not None:
            tally.add(X, plain, unread)
        yield table, smearing.mean(predicted, X, fit.design) if smearing else predicted
    if tally is not None:
        warn(drift_notes(drifted(tally.shifts(), _FALSE_ALARMS)))


def _name_columns(table: Table, fit: Fit, layouts: list[list[str]]) -> None:
    """Name an array's columns by the layout of its width, unless it is as wide as in training."""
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


def _unsaid(
    notes: list[Note], said: set[tuple[str, tuple[str, ...]]], batch: Batch | None
) -> list[Note]:
    new = [note for note in notes if (note.code, note.columns) not in said]
    said.update((note.code, note.columns) for note in new)
    later = "{} {} Later rows may be so too."
    return [
        replace(n, message=later.format(batch.location, n.message)) if batch else n for n in new
    ]


def _tables(fit: Fit, rows: NewRows) -> Iterator[tuple[Table, Batch | None]]:
    # No row is taken for more of the header, unless the training file had such rows.
    had_headers = any(note.code == "header" for note in fit.notes)
    labels = frozenset(level.lower() for feature in fit.design.features for level in feature.levels)
    data, reading = rows.data, Reading.of(rows.options)
    reading = replace(reading, to_predict=True, may_have_headers=had_headers, labels=labels)
    files = files_of(data)
    has_values = any(np.ndim(column) for column in (*rows.given.values(), *rows.beside))
    if has_values or (len(files) < 2 and sum(file.stat().st_size for file in files) < SMALL):
        yield fit.recipe.prime(as_table(_as_rows(data, fit.columns), reading)), None
        return
    dataset = Dataset.open(files, reading)
    for batch in dataset:
        yield fit.recipe.prime(table_of(batch.contents, dataset.reading)), batch


def _as_rows(data: Data, columns: list[str]) -> Data:
    """The data as rows. A pandas series whose index names the model's columns is one row."""
    if getattr(data, "ndim", None) != 1 or (index := index_of(data)) is None:
        return data
    is_row = len(columns) > 1 or index.dtype.kind not in "iu"  # Else it is the one column.
    return [data.to_dict()] if is_row and set(map(str, index)) & set(columns) else data
