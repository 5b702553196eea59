"""A sum of terms as a rating table: a base, and points for each level or band. It is saved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ucurve.numerics.arrays import Floats, Ints

TOTALS = ("rows", "exposure", "actual", "expected")
# The level that stands for all that a table does not list, and what parts the levels of one band.
OTHER, OR = "(other)", " | "
_FEW_ROWS = 5


@dataclass(frozen=True)
class Banding:
    """A variable's ``levels``; or its bands between ``cuts``, and then one for any ``gaps``.

    A value on a cut is in the band below it, if the bands are closed on the ``right``. Where levels
    share bands, ``groups`` has each one's. Gaps may share the ``gap_band``.
    """

    name: str
    levels: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    right: bool = True
    gaps: bool = False
    is_date: bool = False
    groups: tuple[int, ...] = ()
    gap_band: int | None = None

    def __post_init__(self) -> None:
        is_grouped = len(self.groups) in (0, len(self.levels)) and min(self.groups, default=0) == 0
        if not is_grouped or not 0 <= (self.gap_band or 0) <= len(self.cuts):
            raise ValueError("a level or a gap has no band")

    def __len__(self) -> int:
        if self.levels:
            return max(self.groups) + 1 if self.groups else len(self.levels)
        return len(self.cuts) + 1 + (self.gaps and self.gap_band is None)

    @cached_property
    def band_of(self) -> dict[str, int]:
        return dict(zip(self.levels, self.groups or range(len(self.levels)), strict=True))

    @property
    def upper_ends(self) -> Floats:
        """The greatest number in each band but the last."""
        return np.array(self.cuts) if self.right else np.nextafter(self.cuts, -np.inf)

    def positions(self, x: Floats, levels: Sequence[str] = ()) -> Ints:
        """The band of each of some numbers, or of some positions among these ``levels``."""
        if self.levels:
            bands = np.array([self.band_of[level] for level in levels])
            return np.asarray(bands[x.astype(np.int64)])
        gap_band = len(self) - 1 if self.gap_band is None else self.gap_band
        return np.where(np.isnan(x), gap_band, self.upper_ends.searchsorted(x))


@dataclass(frozen=True, eq=False)
class RatingTable:
    """The ``points`` of each combination of ``bands``, of which the last varies fastest.

    Of the training rows in each it has the ``TOTALS``, and the largest error of the points.
    ``margins`` are the half-widths of any 95% intervals.
    """

    name: str
    bands: tuple[Banding, ...]
    points: Floats
    totals: Floats
    errors: Floats
    margins: Floats | None = None

    @classmethod
    def of(cls, bands: Sequence[Banding], points: Floats) -> "RatingTable":
        """A table that no rows stand behind."""
        name, totals = ":".join(b.name for b in bands), np.full((len(TOTALS), points.size), np.nan)
        return cls(name, tuple(bands), points.ravel(), totals, np.zeros(points.size))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.bands))

    def __post_init__(self) -> None:
        cells = int(np.prod(self.shape))
        arrays = self.points, self.errors, self.points if self.margins is None else self.margins
        is_shaped = all(array.shape == (cells,) for array in arrays)
        if not self.bands or not is_shaped or self.totals.shape != (len(TOTALS), cells):
            raise ValueError("a rating table does not match its bands")


@dataclass(frozen=True, eq=False)
class Rating:
    """A ``base`` and ``tables`` on the link's scale, and their sum's largest training ``error``."""

    base: float
    totals: Floats
    error: float
    tables: tuple[RatingTable, ...]

    @classmethod
    def of(cls, base: float, tables: Sequence[RatingTable]) -> "Rating":
        """A rating that no rows stand behind."""
        return cls(base, np.full(len(TOTALS), np.nan), 0.0, tuple(tables))

    def __post_init__(self) -> None:
        if self.totals.shape != (len(TOTALS),):
            raise ValueError("a rating's totals are misshapen")

    def for_saving(self) -> "Rating":
        """A copy in which thin cells lose their sums, which would give single rows away.

        So do as many more as it takes for the sums that subtraction gives to be of enough rows.
        """
        tables = []
        for table in self.tables:
            totals, rows = table.totals.copy(), table.totals[0]
            order = np.argsort(rows, kind="stable")[np.count_nonzero(rows == 0) :]
            if thin := np.count_nonzero(rows[order] < _FEW_ROWS):
                enough = np.searchsorted(np.cumsum(rows[order]), _FEW_ROWS) + 1
                totals[1:, order[: max(thin, enough)]] = np.nan
            tables.append(replace(table, totals=totals))
        return replace(self, tables=tuple(tables))
