"""New rows for a model, a batch at a time if they are in large files."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import Encoded, encode, extrapolation
from ucurve.data.reading.dataset import Batch, Dataset, files_of
from ucurve.data.reading.files import Reading
from ucurve.data.reading.table import Data, Table, table_of
from ucurve.workflow.inputs import new_table, warn

# A single file of fewer bytes is read whole.
SMALL = 2**22


def encoded(
    fit: Fit, data: Data, reading: Mapping[str, Any], *, quiet: bool = False
) -> Iterator[tuple[Table, Encoded]]:
    """Each batch, and its features. A warning comes once, from the first batch that earns it."""
    features, rules = fit.design.features, fit.model.beyond(fit.design)
    said = set[tuple[str, tuple[str, ...]]]()
    for table, batch in _tables(fit, data, reading):
        with batch.located() if batch else nullcontext():
            table.provide(fit.columns)
            X, notes = encode(table, features)
        notes = [] if quiet else table.notes + notes + extrapolation(X, features, rules)
        new = [note for note in notes if (note.code, note.columns) not in said]
        said.update((note.code, note.columns) for note in new)
        later = "{} {} Later rows may be so too."
        warn(
            replace(n, message=later.format(batch.location, n.message)) if batch else n for n in new
        )
        yield table, Encoded(X)


def _tables(
    fit: Fit, data: Data, reading: Mapping[str, Any]
) -> Iterator[tuple[Table, Batch | None]]:
    files = files_of(data)
    if len(files) < 2 and sum(file.stat().st_size for file in files) < SMALL:
        yield data if isinstance(data, Table) else new_table(fit.recipe, data, reading), None
        return
    dataset = Dataset.open(files, Reading.of(reading))
    for batch in dataset:
        yield fit.recipe.prime(table_of(batch.contents, dataset.reading)), batch
