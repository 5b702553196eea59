"""A model in the target's own units: what drives it, and how far off it is. It is saved."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import Feature
from ucurve.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Span:
    """The values ``x`` at which a variable is shown, and the ``shares`` of the rows nearest each.

    Those of a category are positions among its levels, the reference first. Of a number, the share
    ``inside`` of the rows lies from the value at position ``low`` to that at ``high``.
    """

    variable: Feature
    x: Floats
    shares: Floats
    low: int = 0
    high: int = 0
    inside: float = 1.0

    def __post_init__(self) -> None:
        is_shaped = self.x.ndim == 1 and self.x.shape == self.shares.shape
        if not is_shaped or not 0 <= self.low <= self.high < len(self.x):
            raise ValueError("a driver's values do not match their shares")
        if self.variable.levels and not set(self.x) <= set(range(len(self.variable.levels))):
            raise ValueError("a driver names no level")

    @property
    def labels(self) -> list[str]:
        return [self.variable.levels[int(k)] for k in self.x]


@dataclass(frozen=True, eq=False)
class Driver:
    """The mean prediction over the rows, with up to three variables set to each of some values.

    ``means`` has an axis for each span, and one for the entries of a prediction. ``margins`` are
    the half-widths of any 95% band, whose centre is off the means by any ``shifts``.
    """

    spans: tuple[Span, ...]
    means: Floats
    margins: Floats | None = None
    shifts: Floats | None = None

    def __post_init__(self) -> None:
        shape = tuple(len(span.x) for span in self.spans)
        bands_match = all(x is None or x.shape == shape for x in (self.margins, self.shifts))
        if self.means.shape[:-1] != shape or not bands_match:
            raise ValueError("a driver's means do not match its values")

    def band(self, entry: int) -> Floats:
        """The low and the high ends of the band about one entry's means, or else those twice."""
        margins, shifts = (0 if x is None else x for x in (self.margins, self.shifts))
        centre = self.means[..., entry] + shifts
        return np.array([centre - margins, centre + margins])


@dataclass(frozen=True, eq=False)
class Outline:
    """The chief ``drivers``, ``pairs`` and ``triples``, averaged over so many ``rows``.

    ``mean`` is the mean prediction. ``misses`` has the median and the 90th percentile of the
    held-out errors' sizes, and then the median for predictions that ignore the predictors. Of
    a quantile, the share ``below`` of the held-out targets did not pass their predictions.
    """

    drivers: tuple[Driver, ...]
    pairs: tuple[Driver, ...]
    rows: int
    mean: Floats
    misses: tuple[float, ...] = ()
    triples: tuple[Driver, ...] = ()
    below: float | None = None

    def check(self, design: Design) -> None:
        entries = design.response.shape or (1,)
        if self.mean.shape != entries or len(self.misses) not in (0, 3):
            raise ValueError("the outline does not match the target")
        for spans, group in ((1, self.drivers), (2, self.pairs), (3, self.triples)):
            if any(driver.means.shape[spans:] != entries for driver in group):
                raise ValueError("a driver does not match the target")
