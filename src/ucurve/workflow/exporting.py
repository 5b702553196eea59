"""How a model leaves Python: as SQL, as a rating table, or as a workbook."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from ucurve.data.reading.sources import Data, paths_of
from ucurve.errors import InputError, check_flag, check_names, check_whole
from ucurve.export.rating import BANDS, check_rated, rating
from ucurve.export.table import rating_frame
from ucurve.models.rating import Rating
from ucurve.responses.links import Identity, Link
from ucurve.storage.atomic import write_files
from ucurve.workflow.decisions import smearing_of, with_decision
from ucurve.workflow.inputs import Names
from ucurve.workflow.with_rows import FitWithRows


class Exporting(FitWithRows):
    def to_sql(
        self,
        table: str | Sequence[str] = "data",
        dialect: str = "duckdb",
        *,
        keep: Names = (),
        threshold: float | None = None,
        costs: Any = None,
        original: bool = False,
    ) -> str:
        """One SELECT that gives ``prediction``, and for classes ``p_CLASS``, for a table's rows.

        Args:
            table: Its name, or "schema.table"; or a list of those parts, if one holds a dot.
            dialect: "duckdb", "postgres", "sqlite", or another that SQLGlot writes.
            keep: Columns to copy to the result, such as an id.
            threshold: As in :meth:`predict`.
            costs: As in :meth:`predict`.
            original: As in :meth:`predict`.

        Returns:
            The query's text.

        Example:
            >>> model.to_sql("homes", "sqlite").split()[0]
            'SELECT'
        """
        from ucurve.export.sql.query import to_sql  # SQLGlot is slow to import.

        parts = table.split(".") if isinstance(table, str) else check_names("table", table)
        smearing = smearing_of(self._smeared()) if check_flag("original", original) else None
        kept = list(dict.fromkeys(check_names("keep", keep)))
        return to_sql(with_decision(self._fit, threshold, costs), parts, dialect, kept, smearing)

    def rating_table(self, *, bands: int = BANDS, data: Data = None) -> pl.DataFrame:
        """The base, and the ``points`` that each level or band adds to it on the link's scale.

        Under a log or logit link, each is also a ``factor``. Of the training rows in it, a band has
        the ``exposure``, the ``actual`` and ``expected`` totals, and the largest ``error`` that
        comes of standing in for a curve. The base's error is that of the whole table.

        Args:
            bands: The most bands that a curve is cut into.
            data: The training table. A loaded model needs it for another number of bands.

        Returns:
            A frame with a row for the base, and for each level or band.

        Example:
            >>> model.rating_table(bands=2)["level"].to_list()
            [None, 'up to 100', 'over 100']
        """
        found, link = self._rating(bands, data)
        return rating_frame(found, has_factors=not isinstance(link, Identity))

    def to_excel(self, path: str | PathLike[str], *, bands: int = BANDS, data: Data = None) -> None:
        """Write the :meth:`rating_table` as a workbook, with a calculator of live formulas.

        Args:
            path: The .xlsx file to write.
            bands: As in :meth:`rating_table`.
            data: As in :meth:`rating_table`.

        Example:
            >>> model.to_excel("rates.xlsx")
        """
        self._write_workbook(Path(path).expanduser(), bands, data, ())

    def _write_workbook(self, path: Path, bands: int, data: Data, inputs: Sequence[Path]) -> str:
        """It returns a sentence on the largest error."""
        from ucurve.export.workbook import error_in_words, workbook

        if path.suffix.lower() != ".xlsx":
            raise InputError(f"A workbook can't be {path.name!r}.", hint="Name it .xlsx.")
        found, link = self._rating(bands, data)
        content = workbook(self._fit, found, link)
        write_files(
            {path: lambda file: file.write(content)}, [*inputs, *self._inputs, *paths_of(data)]
        )
        return error_in_words(found, link, self._fit.recipe.target)

    def _rating(self, bands: int, data: Data) -> tuple[Rating, Link]:
        model = check_rated(self._fit.model, self._fit.method.label)
        is_usual = check_whole("bands", bands, 2, 1000) == BANDS and data is None
        if is_usual and (found := self._rated().rating) is not None:
            return found, model.link
        source = self._source_with(data)
        return rating(model, source.sample, source.table, bands), model.link
