"""What a file's suffix says that it is, and how to open it."""

import bz2
import csv
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import polars as pl

from ucurve.errors import InputError, suggest

COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".gzip": gzip, ".bz2": bz2, ".xz": lzma}

_FAILURES = OSError, EOFError, zlib.error, lzma.LZMAError, csv.Error, pl.exceptions.PolarsError
_FORMATS = {
    "Parquet": ".parquet .pq",
    "Arrow": ".arrow .arrows .feather .ipc",
    "workbook": ".xlsx .xlsm .xlsb .xls .ods",
    # The rest are only named.
    "Stata": ".dta",
    "SPSS": ".sav .zsav .por",
    "SAS": ".sas7bdat .xpt",
    "R": ".rds .rda .rdata",
    "JSON": ".json .jsonl .ndjson",
    "pickle": ".pkl .pickle",
    "NumPy": ".npy .npz",
    "MATLAB": ".mat",
    "HDF5": ".h5 .hdf5",
    "database": ".db .sqlite .duckdb .mdb .accdb",
    "Avro": ".avro",
    "ORC": ".orc",
    "Apple Numbers": ".numbers",
    "PDF": ".pdf",
    "Word": ".doc .docx",
    "HTML": ".html .htm",
    "zip": ".zip",
    "7-Zip": ".7z",
    "tar": ".tar .tgz",
    "Zstandard": ".zst",
}
_BY_SUFFIX = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes.split()}


def suffix_of(path: Path) -> str:
    """The suffix before any of compression."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


def format_of(path: Path) -> str:
    """A format's name, or "text"."""
    return _BY_SUFFIX.get(suffix_of(path), "text")


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in COMPRESSIONS


def opened(path: Path) -> IO[bytes]:
    """A file's bytes, or for "-" standard input's. Parquet's compression is inside the file."""
    if str(path) == "-":
        return BytesIO(sys.stdin.buffer.read())
    if is_compressed(path) and format_of(path) != "Parquet":
        return COMPRESSIONS[path.suffix.lower()].open(path)  # type: ignore[no-any-return]
    return path.open("rb")


def write_as_named(path: Path, write: Callable[[IO[bytes]], object], file: IO[bytes]) -> None:
    """Write into a file, compressed if the name that it will have says so."""
    if not is_compressed(path) or format_of(path) == "Parquet":
        write(file)
        return
    codec = COMPRESSIONS[path.suffix.lower()]
    packed: Any = gzip.GzipFile("", "wb", fileobj=file) if codec is gzip else codec.open(file, "wb")
    with packed:  # With no name, gzip can't record that of the draft.
        write(packed)


def check_exists(path: Path) -> None:
    """Refuse a path that is no file, naming a file beside it that it may be a slip for."""
    try:
        if path.is_dir():
            raise InputError(f"{str(path)!r} is a folder, not a file.")
        if path.exists():
            return
        beside = [file.name for file in path.parent.glob("*") if file.suffix == path.suffix]
    except OSError as error:
        raise InputError(f"Can't read {str(path)!r}: {error.strerror}.") from error
    raise InputError(
        f"There is no file {str(path)!r}.",
        hint=suggest(path.name, sorted(beside), otherwise="Check the path."),
    )


@contextmanager
def reading_errors(path: Path) -> Iterator[None]:
    """Say which file could not be read, and why."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Can't read {str(path)!r}: {error.message}", hint=error.hint) from error
    except _FAILURES as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Can't read {str(path)!r}: {reason}.") from error
