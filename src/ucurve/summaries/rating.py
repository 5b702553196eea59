"""A sum of terms as a rating table: a base, and points for each level or band. It is saved."""

from dataclasses import dataclass, replace

import numpy as np

from ucurve.numerics.arrays import Floats, Ints

TOTALS = ("rows", "exposure", "actual", "expected")
_FEW_ROWS = 5


@dataclass(frozen=True)
class Banding:
    """A variable's ``levels``; or its bands between ``cuts``, and then one for any ``gaps``.

    A value on a cut is in the band below it, if the bands are closed on the ``right``.
    """

    name: str
    levels: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    right: bool = True
    gaps: bool = False
    is_date: bool = False

    def __len__(self) -> int:
        return len(self.levels) or len(self.cuts) + 1 + self.gaps

    def positions(self, x: Floats) -> Ints:
        """The band of each of some numbers, or of some positions among the levels."""
        if self.levels:
            return x.astype(np.int64)
        bands = np.searchsorted(self.cuts, x, side="left" if self.right else "right")
        return np.where(np.isnan(x), len(self) - 1, bands)


@dataclass(frozen=True, eq=False)
class RatingTable:
    """The ``points`` of each combination of ``bands``, of which the last varies fastest.

    Of the training rows in each it has the ``TOTALS``, and the largest error of the points.
    """

    name: str
    bands: tuple[Banding, ...]
    points: Floats
    totals: Floats
    errors: Floats

    def __post_init__(self) -> None:
        cells = int(np.prod([len(banding) for banding in self.bands]))
        is_shaped = self.points.shape == self.errors.shape == (cells,)
        if not self.bands or not is_shaped or self.totals.shape != (len(TOTALS), cells):
            raise ValueError("a rating table does not match its bands")


@dataclass(frozen=True, eq=False)
class Rating:
    """A ``base`` and ``tables`` on the link's scale, and their sum's largest training ``error``."""

    base: float
    totals: Floats
    error: float
    tables: tuple[RatingTable, ...]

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
