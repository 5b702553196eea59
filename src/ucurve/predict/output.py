"""A table of predictions, written a batch at a time so that it need not fit in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import IO

import polars as pl

from ucurve.assess.records import Fit
from ucurve.data.reading.cells import as_text
from ucurve.data.reading.formats import format_of, suffix_of, write_as_named
from ucurve.data.reading.table import Table, column_names
from ucurve.errors import InputError
from ucurve.explain.contributions import explain
from ucurve.options import Names
from ucurve.predict.new_rows import NewRows, encoded, predictions
from ucurve.predict.ranges import Ranges
from ucurve.predict.reasons import reasons
from ucurve.report.text import for_spreadsheets
from ucurve.storage.atomic import Writer, scratch_folder
from ucurve.summaries.smearing import Smearing

_MOST_SHEET_ROWS = 2**20


@dataclass
class Predictions:
    """The columns to ``keep``, and the prediction with any probabilities, range or reasons."""

    fit: Fit
    new: NewRows
    keep: Names | None
    ranges: Ranges | None = None
    smearing: Smearing | None = None
    explained: bool = False
    reasons: int = 0
    rows: int = 0

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for table, frame in self._batches():
            names = column_names(table, self.keep, "to keep")
            kept = [table.given(name).values.alias(name) for name in names]
            if len(frame) != table.height:  # A row has a line for each class or neighbour.
                kept = [column.gather(frame["row"] - self.rows) for column in kept]
            if clash := [column.name for column in kept if column.name in frame]:
                raise InputError(f"Can't keep {clash[0]!r}: the output has a column of that name.")
            self.rows += table.height
            yield pl.DataFrame([*kept, *frame])

    def texts(self, separator: str = ",") -> Iterator[str]:
        for k, frame in enumerate(self):
            columns = [as_text(c) if c.dtype in (pl.Duration, pl.Binary) else c for c in frame]
            safe = for_spreadsheets(pl.DataFrame(columns))
            yield safe.write_csv(include_header=not k, separator=separator)

    def writer(self, path: Path) -> Writer:
        """A writer of the format that the path's suffix names, or else of CSV."""
        kind, suffix = format_of(path), suffix_of(path)
        if kind in ("Parquet", "Arrow"):
            write: Writer = partial(self._write_typed, kind)
        elif suffix == ".xlsx":
            write = self._write_workbook
        elif kind == "text" or suffix == ".tsv":
            write = partial(self._write_text, "\t" if suffix == ".tsv" else ",")
        else:
            raise InputError(
                f"ucurve does not write {suffix} files.",
                hint="Name a .csv, .tsv, .xlsx, .parquet or .arrow file.",
            )
        return partial(write_as_named, path, write)

    def _write_text(self, separator: str, file: IO[bytes]) -> None:
        file.writelines(text.encode() for text in self.texts(separator))

    def _write_typed(self, kind: str, file: IO[bytes]) -> None:
        with scratch_folder() as folder:
            parts = []
            for k, frame in enumerate(self):
                frame.write_ipc(part := folder / f"{k}.arrow")
                parts.append(pl.scan_ipc(part, glob=False))
            whole = pl.concat(parts, how="vertical_relaxed")
            (whole.sink_parquet if kind == "Parquet" else whole.sink_ipc)(file)

    def _write_workbook(self, file: IO[bytes]) -> None:
        from xlsxwriter import Workbook

        options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
        options |= {"nan_inf_to_errors": True, "remove_timezone": True}
        content, row = BytesIO(), 0
        with Workbook(content, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
            sheet = book.add_worksheet("predictions")
            # Even so, write() would take {=...} for a formula.
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            for frame in self:
                if row + len(frame) >= _MOST_SHEET_ROWS:
                    hint = "Name a .csv or .parquet file."
                    raise InputError(f"A sheet holds {_MOST_SHEET_ROWS - 1:,} rows at most.", hint)
                sheet.write_row(0, 0, frame.columns)
                for cells in pl.DataFrame([_for_a_sheet(column) for column in frame]).iter_rows():
                    sheet.write_row(row := row + 1, 0, cells)
        file.write(content.getvalue())

    def _batches(self) -> Iterator[tuple[Table, pl.DataFrame]]:
        fit = self.fit
        if self.explained:
            first = list(islice(batches := encoded(fit, self.new), 2))
            for table, rows in chain(first, batches):
                yield table, explain(fit, rows, self.rows, is_batch=len(first) > 1)
        elif self.reasons:
            for table, rows in encoded(fit, self.new):
                yield table, reasons(fit, table, rows, self.reasons, self.smearing)
        elif self.ranges is None:
            for table, predicted in predictions(fit, self.new, lambda: fit, self.smearing):
                yield table, pl.DataFrame(fit.design.response.shown.columns(predicted))
        else:
            yield from self.ranges.batches(self.new)


def _for_a_sheet(column: pl.Series) -> pl.Series:
    """The column, as text if it is binary or has integers beyond a cell's 15 digits."""
    is_long = column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any()
    return as_text(column) if is_long or column.dtype == pl.Binary else column
