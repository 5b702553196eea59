"""Folders as data lakes write them: columns in folders' names, and logs of which files count."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from ucurve.errors import InputError

_NULL = "__HIVE_DEFAULT_PARTITION__"
# What marks each kind of table, and a call that reads it.
_LOGS = {
    "Delta": ("_delta_log", "polars.read_delta"),
    "Iceberg": ("metadata/*.metadata.json", "polars.scan_iceberg"),
    "Hudi": (".hoodie", "the hudi package"),
}


def check_no_log(files: Sequence[Path]) -> None:
    """Refuse the files of a table that keeps its deleted and replaced rows beside the others."""
    for folder in {folder for file in files for folder in file.absolute().parents}:
        for kind, (mark, reader) in _LOGS.items():
            if any(folder.glob(mark)):
                raise InputError(
                    f"{str(folder)!r} is a table in the {kind} format, whose files also hold rows "
                    "that were deleted.",
                    hint=f"Read it with {reader} and give the frame, or export it as Parquet.",
                )


def partition_columns(
    files: Sequence[Path], have: Collection[str], *, typed: bool
) -> list[pl.Series]:
    """The columns that folders such as ``year=2024`` give, with a cell for each file."""
    keys = [_keys(file) for file in files]
    names = [
        name for name in dict.fromkeys(name for key in keys for name in key) if name not in have
    ]
    for file, key in zip(files, keys, strict=True):
        for name in (name for name in names if name not in key):
            raise InputError(
                f"Other files are in folders named {name}=..., and {str(file)!r} is not.",
                hint="Move it, or leave it out with a glob.",
            )
    columns = [pl.Series(name, [key[name] for key in keys], pl.String) for name in names]
    return list(map(_typed, columns)) if typed else columns


def _keys(file: Path) -> dict[str, str | None]:
    folders = takewhile(lambda name: "=" in name[1:], file.absolute().parent.parts[::-1])
    pairs = (folder.split("=", 1) for folder in reversed(list(folders)))
    return {unquote(name): None if cell in (_NULL, "") else unquote(cell) for name, cell in pairs}


def _typed(text: pl.Series) -> pl.Series:
    """Text as numbers, dates or booleans, if all of it is. Codes keep their leading zeros."""
    if text.str.contains(r"^0\d").any():
        return text
    readings = (
        text.cast(pl.Int64, strict=False),
        text.cast(pl.Float64, strict=False),
        text.str.to_date("%Y-%m-%d", strict=False),
        text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False),
        text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None),
    )
    return next((read for read in readings if read.count() == text.count()), text)
