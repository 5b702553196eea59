"""Files to Polars frames."""

from collections import Counter
from pathlib import Path

import polars as pl

from ucurve.errors import InputError, listing, suggest

# What people and programs write for "no value".
BLANKS = ["", "NA", "N/A", "#N/A", "NaN", "nan", "?"]


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def check_exists(path: Path) -> None:
    """Refuse a path that is no file, naming a file beside it that it may be a slip for."""
    if path.is_dir():
        raise InputError(f"{str(path)!r} is a folder, not a file.")
    if not path.exists():
        beside = [file.name for file in path.parent.glob("*") if file.suffix == path.suffix]
        raise InputError(
            f"There is no file {str(path)!r}.",
            hint=suggest(path.name, sorted(beside), otherwise="Check the path."),
        )


def read_file(path: Path) -> pl.DataFrame:
    """Read Parquet with its types, or CSV as text: what a column means is decided later."""
    try:
        check_exists(path)
        with path.open("rb") as file:  # Given a name, Polars would expand globs and fetch URLs.
            if is_parquet(path):
                return pl.read_parquet(file)
            return _with_header(pl.read_csv(file, has_header=False, infer_schema=False), path)
    except OSError as error:
        raise InputError(f"Can't read {str(path)!r}: {error.strerror or error}.") from error
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"Can't read {str(path)!r}: {str(error).splitlines()[0].rstrip('.')}.",
            hint="ucurve reads Parquet, and UTF-8 CSV with commas and one header row.",
        ) from error


def _with_header(cells: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Name the columns by the first row. Polars itself would rename repeated names in silence."""
    names = [(name or "").strip() or f"column {j + 1}" for j, name in enumerate(cells.row(0))]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(
            f"{str(path)!r} has more than one column named {listing(repeated)}.",
            hint="Give each column its own name.",
        )
    cells.columns = names
    return cells.slice(1).select(pl.when(~pl.all().is_in(BLANKS)).then(pl.all()))
