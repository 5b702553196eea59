"""The result of a bootstrap."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ucurve.assess.bootstrap.summary import INTERVALS, Replicates
from ucurve.errors import AbsentError, Note, check_choice, check_level, count, warn
from ucurve.numerics.arrays import Floats
from ucurve.report import plain
from ucurve.report.flags import Spelling
from ucurve.report.text import frame, paragraph, sections, table
from ucurve.results.base import Result


@dataclass(frozen=True)
class OfModel:
    """The extra results of a model's bootstrap, whose last ``fitted`` values are predictions."""

    fitted: int = 0
    selection: dict[str, float] | None = None
    errors: dict[str, float] = field(default_factory=dict)


class Bootstrap(Result):
    """The replicates of some statistics, and the uncertainty that they show.

    :func:`bootstrap` and :meth:`Model.bootstrap` return one. The examples of its methods go on from
    this one.

    Example:
        >>> result = uc.bootstrap([3, 1, 4, 1, 5], lambda x: sum(x) / len(x), replicates=200)
        >>> result.failed
        0
    """

    def __init__(
        self, draws: Replicates, kind: str, level: float, notes: list[Note], model: OfModel
    ) -> None:
        self._draws, self._kind, self._level, self._model = draws, kind, level, model
        self._statistics = len(draws.names) - model.fitted
        self._table, more = self._at(kind, level)
        self._notes = notes + more
        warn(self._notes)

    @property
    def table(self) -> pl.DataFrame:
        """A row for each statistic or coefficient: term, estimate, bias, se, low, high."""
        return self._table[: self._statistics]

    def interval(self, kind: str, level: float | None = None) -> pl.DataFrame:
        """:attr:`table` with other intervals, from the same replicates.

        Args:
            kind: "bca", "percentile", "basic" or "normal".
            level: The intervals' level.

        Returns:
            A frame with a row for each statistic.

        Example:
            >>> result.interval("percentile", 0.5)["low"][0] < 2.8
            True
        """
        check_choice("interval", kind, INTERVALS)
        intervals, notes = self._at(kind, self._level if level is None else check_level(level))
        warn(note for note in notes if note not in self._notes)
        return intervals[: self._statistics]

    @property
    def replicates(self) -> Floats:
        """The values in each replicate that worked, a row each."""
        return self._draws.values[:, : self._statistics].copy()

    @property
    def failed(self) -> int:
        """The number of resamples that gave no result."""
        return self._draws.failed

    @property
    def bands(self) -> pl.DataFrame:
        """A model's prediction at each row of ``at``, with its pointwise interval."""
        if not self._model.fitted:
            raise AbsentError("There are no bands.", hint="Give model.bootstrap the rows, as at=.")
        return self._table[self._statistics :].drop("term").rename({"estimate": "prediction"})

    @property
    def selection(self) -> pl.DataFrame:
        """The share of replicates in which each term was chosen."""
        if (shares := self._model.selection) is None:
            raise AbsentError("No terms were selected.")
        return pl.DataFrame({"term": list(shares), "frequency": list(shares.values())})

    @property
    def errors(self) -> dict[str, float]:
        """A model's apparent, out-of-bag, .632 and .632+ errors, where rows were resampled."""
        return dict(self._model.errors)

    def to_dict(self) -> dict[str, Any]:
        """The result as ``ucurve bootstrap --json`` prints it.

        Returns:
            Plain values that are valid JSON.

        Example:
            >>> result.to_dict()["replicates"]
            200
        """
        return {
            "replicates": len(self._draws.values) + self.failed,
            "failed": self.failed,
            "interval": self._kind,
            "level": self._level,
            "table": self.table.to_dicts(),
            "selection": self.selection.to_dicts() if self._model.selection else None,
            "errors": plain.finite(self.errors) or None,
            "warnings": plain.of_notes(self._notes),
        }

    def _text(self, spelt: Spelling = str) -> str:
        kind, errors = "BCa" if self._kind == "bca" else self._kind, self._model.errors
        replicates = count(len(self._draws.values), "replicate")
        parts = [
            paragraph(f"{replicates}, with {100 * self._level:g}% {kind} intervals."),
            frame(self.table, 60, "table") if self._statistics else "",
            frame(self.bands, 20, "bands") if self._model.fitted else "",
        ]
        if self._model.selection:
            ranked = self.selection.sort("frequency", descending=True, maintain_order=True)
            parts.append(frame(ranked, 30, "selection"))
        if errors:
            parts.append(table(["error", *errors], [("", *errors.values())]))
        return sections(parts)

    def _at(self, kind: str, level: float) -> tuple[pl.DataFrame, list[Note]]:
        draws = self._draws
        (low, high), notes = draws.interval(kind, level)
        columns = {"term": pl.Series(draws.names, dtype=pl.String), "estimate": draws.estimate}
        errors = {"bias": draws.bias, "se": draws.se, "low": low, "high": high}
        return pl.DataFrame(columns | errors).fill_nan(None), notes
