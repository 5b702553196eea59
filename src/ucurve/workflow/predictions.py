"""A table of predictions, written a batch at a time so that it need not fit in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from ucurve.assess.records import Fit
from ucurve.data.reading.table import Table
from ucurve.errors import InputError
from ucurve.report.text import for_spreadsheets
from ucurve.workflow import inference
from ucurve.workflow.inputs import Names, column_names
from ucurve.workflow.new_rows import NewRows, encoded, predictions


@dataclass
class Predictions:
    """The columns to ``keep``, the prediction, and any probabilities or interval of a ``level``."""

    fit: Fit
    new: NewRows
    keep: Names | None
    level: float | None
    rows: int = 0

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for table, found in self._batches():
            kept = [table.cells(name) for name in column_names(table, self.keep, "to keep")]
            if clash := [column.name for column in kept if column.name in found]:
                raise InputError(f"Can't keep {clash[0]!r}: the output has a column of that name.")
            self.rows += len(found)
            yield pl.DataFrame([*kept, *found])

    def texts(self) -> Iterator[str]:
        for k, frame in enumerate(self):
            yield for_spreadsheets(frame).write_csv(include_header=not k)

    def write_csv(self, file: IO[bytes]) -> None:
        file.writelines(text.encode() for text in self.texts())

    def write_parquet(self, file: IO[bytes]) -> None:
        with TemporaryDirectory() as folder:
            parts = []
            for k, frame in enumerate(self):
                frame.write_ipc(part := Path(folder) / f"{k}.arrow")
                parts.append(pl.scan_ipc(part))
            pl.concat(parts, how="vertical_relaxed").sink_parquet(file)

    def _batches(self) -> Iterator[tuple[Table, pl.DataFrame]]:
        fit = self.fit
        if self.level is None:
            for table, predicted in predictions(fit, self.new):
                yield table, pl.DataFrame(fit.design.response.columns(predicted))
        else:
            for table, rows in encoded(fit, self.new):
                yield table, inference.intervals(fit, rows, self.level, "prediction", 1)
