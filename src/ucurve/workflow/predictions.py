"""A table of predictions, written a batch at a time so that it need not fit in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import polars as pl

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import Encoded
from ucurve.data.reading.table import Data
from ucurve.errors import InputError
from ucurve.report.text import for_spreadsheets
from ucurve.workflow import inference
from ucurve.workflow.inputs import Names, column_names
from ucurve.workflow.new_rows import encoded


@dataclass
class Predictions:
    """The columns to ``keep``, the prediction, and any probabilities or interval of a ``level``."""

    fit: Fit
    data: Data
    reading: Mapping[str, Any]
    keep: Names | None
    level: float | None
    rows: int = 0

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for table, rows in encoded(self.fit, self.data, self.reading):
            kept = [table.cells(name) for name in column_names(table, self.keep, "to keep")]
            found = self._of(rows)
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

    def _of(self, rows: Encoded) -> pl.DataFrame:
        fit, design = self.fit, self.fit.design
        if self.level is not None:
            return inference.intervals(fit, rows, self.level, "prediction", 1)
        return pl.DataFrame(design.response.columns(fit.model.predict(rows.X, design, rows.offset)))
