"""Folds and random draws that depend on a row's identity alone, and not on how it was read."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import polars as pl

from ucurve.data.reading import values
from ucurve.data.reading.dataset import Batch
from ucurve.data.reading.table import Table
from ucurve.errors import InputError
from ucurve.numerics.arrays import Flags, Floats, Ints

# A row's id is its file's position, and then this many bits for its own.
ROW_BITS = 40

MOST_FOLDS = 64

_FOLDS, _DRAWS = range(2)


def row_ids(batch: Batch) -> Ints:
    return (batch.part.file << ROW_BITS) + batch.start + np.arange(len(batch.contents.frame))


def draws(ids: Ints, seed: int) -> Floats:
    """A uniform number for each row, independent of its fold."""
    return _uniform(ids, seed, _DRAWS)


@dataclass(frozen=True)
class Folding:
    """Rows go to ``folds`` by a hash of their id or their ``group``, or as a ``column`` says."""

    folds: int
    seed: int
    group: str | None = None
    column: str | None = None

    def assign(self, table: Table, ids: Ints, kept: Flags) -> tuple[Ints, list[str], Ints | None]:
        """Each kept row's fold as a position among labels, those labels, and any groups' hashes."""
        if self.column is not None:
            codes, labels = _labelled(table, self.column, "fold", kept)
            check_folds(len(labels))
            return codes, labels, None
        groups = None
        if self.group is not None:
            codes, names = _labelled(table, self.group, "group", kept)
            digests = b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names)
            groups = np.frombuffer(digests, dtype="<i8")[codes]
        chance = _uniform(ids[kept] if groups is None else groups, self.seed, _FOLDS)
        return (chance * self.folds).astype(np.int64), list(map(str, range(self.folds))), groups


def check_folds(folds: int) -> None:
    if folds > MOST_FOLDS:
        raise InputError(f"Streamed rows can have at most {MOST_FOLDS} folds.", hint="Use cv=10.")


def _labelled(table: Table, name: str, role: str, kept: Flags) -> tuple[Ints, list[str]]:
    text = values.labels(table.cells(name))
    if len(gaps := (text.is_null() & pl.Series(kept)).arg_true()):
        raise InputError(
            f"The {role} is missing in row {gaps[0] + 1} of {name!r}.",
            hint=f"Every row needs a {role}.",
        )
    labels = (text := text.filter(kept)).unique(maintain_order=True).to_list()
    return values.codes(text, labels).astype(np.int64), labels


def _uniform(keys: Ints, seed: int, purpose: int) -> Floats:
    """SplitMix64 (Steele, Lea and Flood, 2014), with the key as its counter."""
    start = np.random.SeedSequence([seed, purpose]).generate_state(1, np.uint64)
    z = start + keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(((z ^ (z >> 31)) >> 11) * 2.0**-53)
