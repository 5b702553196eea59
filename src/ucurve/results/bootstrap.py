"""What a bootstrap returns."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ucurve.assess.bootstrap.summary import INTERVALS, Replicates
from ucurve.errors import AbsentError, Note, check_choice, check_level, count, warn
from ucurve.numerics.arrays import Floats
from ucurve.report import plain, terminal
from ucurve.report.text import frame, paragraph, sections, table

_NAMES = {"bca": "BCa"}


@dataclass(frozen=True)
class OfModel:
    """What a model's replicates say besides: its last ``fitted`` values are predictions."""

    fitted: int = 0
    selection: dict[str, float] | None = None
    errors: dict[str, float] = field(default_factory=dict)


class Bootstrap:
    """The replicates of some statistics, and the uncertainty that they show.

    :func:`bootstrap` and :meth:`Model.bootstrap` return one. The examples of its methods go on from
    this one.

    Example:
        >>> found = uc.bootstrap([3, 1, 4, 1, 5], lambda x: sum(x) / len(x), replicates=200)
        >>> found.failed
        0
    """

    def __init__(
        self, found: Replicates, kind: str, level: float, notes: list[Note], model: OfModel
    ) -> None:
        self._found, self._kind, self._level, self._model = found, kind, level, model
        self._own = len(found.names) - model.fitted
        self._table, more = self._at(kind, level)
        self._notes = notes + more
        warn(self._notes)

    @property
    def table(self) -> pl.DataFrame:
        """A row a statistic or coefficient: term, estimate, bias, se, low, high."""
        return self._table[: self._own]

    def interval(self, kind: str, level: float | None = None) -> pl.DataFrame:
        """:attr:`table` with other intervals, from the same replicates.

        Args:
            kind: "bca", "percentile", "basic" or "normal".
            level: The intervals' level.

        Returns:
            A frame with a row for each statistic.

        Example:
            >>> found.interval("percentile", 0.5)["low"][0] < 2.8
            True
        """
        check_choice("interval", kind, INTERVALS)
        found, notes = self._at(kind, self._level if level is None else check_level(level))
        warn(note for note in notes if note not in self._notes)
        return found[: self._own]

    @property
    def replicates(self) -> Floats:
        """The values in each replicate that worked, a row each."""
        return self._found.values[:, : self._own].copy()

    @property
    def failed(self) -> int:
        """How many resamples gave no result."""
        return self._found.failed

    @property
    def bands(self) -> pl.DataFrame:
        """A model's prediction at each row of ``at``, with its pointwise interval."""
        if not self._model.fitted:
            raise AbsentError("There are no bands.", hint="Give model.bootstrap the rows, as at=.")
        return self._table[self._own :].drop("term").rename({"estimate": "prediction"})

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

    @property
    def warnings(self) -> list[Note]:
        """Each has a ``code``, a ``message`` and the ``columns`` that it is about."""
        return list(self._notes)

    def summary(self) -> str:
        """The tables and the warnings, as text.

        Returns:
            The text.

        Example:
            >>> "200" in found.summary()
            True
        """
        return sections([self._text(), terminal.of_notes(self._notes)])

    def to_dict(self) -> dict[str, Any]:
        """What ``ucurve bootstrap --json`` prints.

        Returns:
            Plain values that are valid JSON.

        Example:
            >>> found.to_dict()["replicates"]
            200
        """
        return {
            "replicates": len(self._found.values) + self.failed,
            "failed": self.failed,
            "interval": self._kind,
            "level": self._level,
            "table": self.table.to_dicts(),
            "selection": self.selection.to_dicts() if self._model.selection else None,
            "errors": plain.finite(self.errors) or None,
            "warnings": plain.of_notes(self._notes),
        }

    def __repr__(self) -> str:
        return str(self.summary())

    def _text(self) -> str:
        kind, errors = _NAMES.get(self._kind, self._kind), self._model.errors
        parts = [
            paragraph(
                f"{count(len(self._found.values), 'replicate')}, with {100 * self._level:g}% "
                f"{kind} intervals."
            ),
            frame(self.table, 60, "table") if self._own else "",
            frame(self.bands, 20, "bands") if self._model.fitted else "",
        ]
        if self._model.selection:
            parts.append(
                frame(
                    self.selection.sort("frequency", descending=True, maintain_order=True),
                    30,
                    "selection",
                )
            )
        return sections(
            [*parts, table(["error", *errors], [("", *errors.values())]) if errors else ""]
        )

    def _at(self, kind: str, level: float) -> tuple[pl.DataFrame, list[Note]]:
        found = self._found
        (low, high), notes = found.interval(kind, level)
        columns = {
            "estimate": found.estimate,
            "bias": found.bias,
            "se": found.se,
            "low": low,
            "high": high,
        }
        return pl.DataFrame({"term": pl.Series(found.names, dtype=pl.String), **columns}).fill_nan(
            None
        ), notes
