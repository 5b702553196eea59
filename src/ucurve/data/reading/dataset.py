"""A table in files that are read a batch at a time: a Parquet or text file, a folder or a glob."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from glob import glob
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from ucurve.data.reading.cells import TEXT_TYPES, Contents
from ucurve.data.reading.files import without_row_names
from ucurve.data.reading.formats import (
    check_exists,
    format_of,
    is_compressed,
    reading_errors,
    suffix_of,
)
from ucurve.data.reading.lakes import check_no_log, partition_columns
from ucurve.data.reading.options import Reading
from ucurve.data.reading.text import text_file
from ucurve.errors import InputError, listing
from ucurve.numerics.forks import check_polars
from ucurve.numerics.memory import check_memory

# A batch has about this many cells, and a part of a Parquet file this many batches.
BATCH_CELLS = 2_000_000
_BATCHES = 16
# A narrower table's parts have no more rows than this wide one's, so that workers share evenly.
_LEAST_WIDTH = 64

_HEAD_CELLS = 100_000
_COMPRESSION = 3
_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class FilePart:
    """What one task reads: a whole text file, or so many ``rows`` of a Parquet one.

    ``keys`` are the columns that its folders' names give, as in ``region=north``.
    """

    path: Path
    file: int
    start: int = 0
    rows: int | None = None
    keys: tuple[pl.Series, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Batch:
    """Rows of a part's file, from the row ``start``, which is 0 below the header."""

    part: FilePart
    start: int
    contents: Contents

    @property
    def location(self) -> str:
        skipped = f", counting rows after the first {self.start:,}" if self.start else ""
        return f"In {str(self.part.path)!r}{skipped}:"

    @contextmanager
    def located(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.location} {error.message}", hint=error.hint) from error


@dataclass(frozen=True)
class Dataset:
    """Files with the same ``columns``. For text, the number of ``rows`` is an estimate.

    Reading them whole would take about ``size`` bytes. Where Parquet files differ in a column's
    type, it is read as its type in ``casts``. ``stamps`` has each file's size and time.
    """

    parts: tuple[FilePart, ...]
    columns: tuple[str, ...]
    reading: Reading
    rows: float
    size: float
    casts: dict[str, Any] = field(default_factory=dict)
    stamps: dict[Path, tuple[int, int] | None] = field(default_factory=dict)

    @classmethod
    def open(cls, files: Sequence[Path], reading: Reading) -> "Dataset":
        """Look at the start of each file, and refuse any whose columns are not the first's."""
        check_polars()
        if len({is_parquet(file) for file in files}) > 1:
            raise InputError(
                "Some of the files are Parquet, and some are text.",
                hint="Choose one kind with a glob, such as 'data/*.parquet'.",
            )
        stamps = {file.absolute(): _stamp(file) for file in files}
        looks = [_look_at(file, reading) for file in files]
        kinds: dict[str, tuple[str, Path]] = {}
        for file, (schema, _) in zip(files, looks, strict=True):
            _check_schema(file, schema, files[0], looks[0][0], kinds)
        columns, rows = tuple(looks[0][0]), [rows for _, rows in looks]
        keys = partition_columns(files, columns, typed=is_parquet(files[0]))
        columns += tuple(key.name for key in keys)
        parts = [
            replace(part, keys=tuple(key[k : k + 1] for key in keys))
            for k, file in enumerate(files)
            for part in _parts(file.absolute(), k, int(rows[k]), len(columns))
        ]
        # A text's cells are held as text several times over, and methods copy the numbers.
        size = sum(rows) * len(columns) * (40 if is_parquet(files[0]) else 100)
        casts = _casts([schema for schema, _ in looks])
        return cls(tuple(parts), columns, reading, sum(rows), size, casts, stamps)

    def check_unchanged(self) -> None:
        for file, stamp in self.stamps.items():
            if (now := _stamp(file)) != stamp:
                raise InputError(
                    f"The files have changed since they were first read: {str(file)!r} "
                    f"{'is gone' if now is None else 'has been written to'}.",
                    hint="Run this again when nothing writes to them, or on a copy.",
                )

    def without_files(self) -> "Dataset":
        """This dataset, with only what a worker needs to read a part."""
        return replace(self, parts=(), stamps={})

    def select(self, names: set[str | None]) -> "Dataset":
        return replace(self, columns=tuple(name for name in self.columns if name in names))

    def batches(self, part: FilePart) -> Iterator[Batch]:
        read = self._of_parquet if is_parquet(part.path) else self._of_text
        start = part.start
        with reading_errors(part.path):
            for contents in read(part):
                yield Batch(part, start, contents)
                start += len(contents.frame)

    def __iter__(self) -> Iterator[Batch]:
        return chain.from_iterable(map(self.batches, self.parts))

    def head(self) -> Batch:
        """The first rows."""
        for part in self.parts:
            few = part if part.rows is None else replace(part, rows=min(part.rows, 10_000))
            if len((batch := next(self.batches(few))).contents.frame):
                return batch
        raise InputError("The files have no rows.")

    def whole(self) -> Contents:
        hint = "fit and compare take stream=True or sample=N. Otherwise name fewer files."
        check_memory(16 * self.rows * len(self.columns), "Reading these files at once", hint)
        pieces = [batch.contents for batch in self]
        frame = pl.concat([contents.frame for contents in pieces], how="vertical_relaxed")
        notes = dict.fromkeys(note for contents in pieces for note in contents.notes)
        return replace(pieces[0], frame=frame, notes=list(notes))

    def _of_parquet(self, part: FilePart) -> Iterator[Contents]:
        scan = pl.scan_parquet(part.path, glob=False)
        # By position, since Polars takes a name such as ^a$ for a pattern.
        columns = {name: pl.nth(j) for j, name in enumerate(scan.collect_schema())}
        columns |= {name: columns[name].cast(dtype) for name, dtype in self.casts.items()}
        columns |= {key.name: pl.lit(key[0], key.dtype).alias(key.name) for key in part.keys}
        scan = scan.select(columns[name] for name in self.columns).slice(part.start, part.rows)
        size = max(1, BATCH_CELLS // len(self.columns))
        frames = scan.collect_batches(chunk_size=size) if part.rows else [scan.collect()]
        return (Contents(frame, typed=True) for frame in frames)

    def _of_text(self, part: FilePart) -> Iterator[Contents]:
        with text_file(part.path, self.reading) as text:
            for contents in text.batches(BATCH_CELLS):
                by_name = {column.name: column for column in contents.frame}
                by_name |= {
                    key.name: key.new_from_index(0, len(contents.frame)) for key in part.keys
                }
                # A column with no name may be empty here, and not at the start.
                empty = pl.Series(dtype=pl.String).clear(len(contents.frame))
                columns = [by_name.get(name, empty).alias(name) for name in self.columns]
                yield replace(contents, frame=pl.DataFrame(columns))


def files_of(data: Any) -> list[Path]:
    """The files that a path names, in order; none if they can't be read in batches."""
    if not isinstance(data, str | PathLike) or str(data) == "-":
        return []
    path = Path(data).expanduser()
    if is_pattern(path):
        # A folder that exists is no pattern, whatever signs its name has.
        root = next(folder for folder in path.parents if os.path.isdir(folder))  # noqa: PTH112
        names = glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
        candidates = [root / name for name in names]
    elif os.path.isdir(path):  # noqa: PTH112
        # Spark and its like keep their bookkeeping under names with a dot or an underscore first.
        candidates = [
            file
            for file in path.rglob("*")
            if (suffix_of(file) in _SUFFIXES or is_compressed(file))
            and not any(name[0] in "._" for name in file.relative_to(path).parts)
        ]
    else:
        check_exists(path)
        return [path] if _has_batches(path) else []
    if not (files := sorted(file for file in candidates if _has_batches(file))):
        raise InputError(f"There is no CSV or Parquet file in {str(path)!r}.")
    check_no_log(files)
    return files


def is_pattern(path: Path) -> bool:
    return any(sign in str(path) for sign in "*?[") and not os.path.exists(path)  # noqa: PTH110


def is_parquet(path: Path) -> bool:
    return format_of(path) == "Parquet"


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _has_batches(path: Path) -> bool:
    return path.is_file() and format_of(path) in ("Parquet", "text")


def _look_at(path: Path, reading: Reading) -> tuple[pl.Schema, float]:
    """A file's columns, and about how many rows it has."""
    with reading_errors(path):
        if is_parquet(path):
            scan = pl.scan_parquet(path, glob=False)
            return scan.collect_schema(), scan.select(pl.len()).collect().item()
        with text_file(path, reading) as text:
            frame = without_row_names(next(text.batches(_HEAD_CELLS)).frame)
        if text.rows * len(text.names) < _HEAD_CELLS:
            return frame.schema, len(frame)
        size = path.stat().st_size * (_COMPRESSION if is_compressed(path) else 1)
        return frame.schema, text.rows * max(size / text.characters, 1)


def _casts(schemas: Sequence[pl.Schema]) -> dict[str, Any]:
    """Types to read as: text for categories not declared alike, and the first file's for times."""
    casts: dict[str, Any] = {}
    for name in schemas[0]:
        dtypes = list(dict.fromkeys(schema[name] for schema in schemas if schema[name] != pl.Null))
        if pl.Categorical in dtypes or (pl.Enum in dtypes and len(dtypes) > 1):
            casts[name] = pl.String
        elif len(dtypes) > 1 and dtypes[0].is_temporal():
            casts[name] = dtypes[0]
    return casts


def _parts(path: Path, file: int, rows: int, width: int) -> list[FilePart]:
    if not is_parquet(path):
        return [FilePart(path, file)]
    cuts = [*range(0, rows or 1, max(1, _BATCHES * BATCH_CELLS // max(width, _LEAST_WIDTH))), rows]
    return [FilePart(path, file, start, stop - start) for start, stop in pairwise(cuts)]


def _check_schema(
    file: Path, schema: pl.Schema, first: Path, usual: pl.Schema, kinds: dict[str, tuple[str, Path]]
) -> None:
    """Refuse columns unlike the first file's. ``kinds`` has what each first held, and where."""
    hint = "Every file needs the same columns. Correct it, or leave it out with a glob."
    for what, one, other in (("lacks", usual, schema), ("also has", schema, usual)):
        if names := [name for name in one if name not in other]:
            fault = f"Unlike {str(first)!r}, {str(file)!r} {what} {listing(names)}."
            raise InputError(fault, hint=hint)
    for name, dtype in schema.items():
        if dtype == pl.Null:
            continue
        is_text = dtype in TEXT_TYPES
        kind = "numbers" if dtype.is_numeric() else "text" if is_text else str(dtype.base_type())
        if isinstance(dtype, pl.Datetime):
            kind = "times with no time zone" if dtype.time_zone is None else "times in a time zone"
        before, where = kinds.setdefault(name, (kind, file))
        if kind != before:
            fault = f"{name!r} holds {before} in {str(where)!r}, but {kind} in {str(file)!r}."
            raise InputError(fault, hint=hint)
