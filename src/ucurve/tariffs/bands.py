"""The bands of a tariff: as the user asks for them, or else where they lose least."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ucurve.data.encoding.features import MISSING
from ucurve.data.reading import values
from ucurve.data.reading.spelling import Spelling
from ucurve.errors import InputError, check_whole, suggest
from ucurve.models.rating import Banding
from ucurve.numerics.arrays import Floats, Ints
from ucurve.tariffs.cuts import best_runs, possible_cuts
from ucurve.tariffs.variables import RatedVariable, are_ordered

TARIFF_BANDS, LEAST = 8, 0.02
_MOST_BANDS, _MOST_PIECES = 100, 300
# Each step away from a round cut must gain this share of what a band does.
_ROUNDNESS = 0.1


@dataclass(frozen=True)
class Wishes:
    """The ``usual`` most bands of a number, and the ``least`` share of exposure in a band.

    Some variables have a ``particular`` number of bands, or cuts.
    """

    usual: int
    particular: Mapping[str, int | tuple[float, ...]]
    least: float

    @classmethod
    def of(cls, bands: Any, least: Any, variables: Mapping[str, RatedVariable]) -> "Wishes":
        if isinstance(least, bool) or not isinstance(least, Real) or not 0 <= float(least) <= 0.5:
            raise InputError(f"least is a share from 0 to 0.5, such as 0.02, and not {least!r}.")
        if isinstance(bands, Sequence | np.ndarray) and not isinstance(bands, str):
            raise InputError("Cuts need their column.", hint='Write bands={"age": [25, 40, 65]}.')
        given: dict[Any, Any] = dict(bands) if isinstance(bands, Mapping) else {None: bands}
        usual = check_whole("bands", given.pop(None, TARIFF_BANDS), 2, _MOST_BANDS)
        for name in given.keys() - variables.keys():
            hint = suggest(name, variables)
            raise InputError(f"The model has no term in {name!r} to band.", hint=hint)
        particular = {name: _wish(variables[name], wish) for name, wish in given.items()}
        return cls(usual, particular, float(least))

    def has_cuts(self, name: str) -> bool:
        return isinstance(self.particular.get(name), tuple)


class Weighed(NamedTuple):
    """Each row's share of the exposure, and its information. A band costs one ``dispersion``."""

    shares: Floats
    information: Floats
    dispersion: float


def banding_of(
    variable: RatedVariable, few: Ints, effect: Floats, rows: Weighed, wishes: Wishes
) -> Banding:
    """A variable's bands, from its ``effect`` in a few rows, which has a column for each case."""
    wish, w = wishes.particular.get(variable.name), rows.information[few]
    w = w * rows.information.sum() / w.sum()
    effect = (effect - np.average(effect, axis=0, weights=w)) / np.sqrt(effect.shape[1])

    def summed(banding: Banding) -> tuple[Floats, Floats, Floats]:
        bands = banding.positions(variable.x, variable.levels)
        sums = [np.bincount(bands[few], w * x, len(banding)) for x in (*effect.T, 1)]
        shares = np.bincount(bands, rows.shares, len(banding)).astype(np.float64)
        return np.column_stack(sums[:-1]), sums[-1] + 1e-12 * w.sum(), shares

    if variable.levels:
        assert not isinstance(wish, tuple)
        return _pooled(variable.banding(), *summed(variable.banding()), wish, wishes.least)
    if isinstance(wish, tuple):
        banding = variable.banding(wish)
    else:
        most, x = wish or wishes.usual, variable.x[few]
        cuts, ranks = possible_cuts(x, effect, is_date=variable.is_date)
        sums, weights, shares = (part[: len(cuts) + 1] for part in summed(variable.banding(cuts)))
        # Of a straight line's squares, the last of k bands gains about 2/k³.
        gain = max(2 * ((sums**2).sum(axis=1) / weights).sum() / most**3, rows.dispersion)
        prices = rows.dispersion + _ROUNDNESS * gain * ranks
        runs = best_runs(sums, weights, shares, prices, most, wishes.least)
        banding = variable.banding(cuts[np.diff(runs) > 0].tolist())
    sums, weights, shares = summed(banding)
    if not banding.gaps or min(shares[-1], 1 - shares[-1]) >= wishes.least:
        return banding
    means = sums / weights[:, None]
    return replace(banding, gap_band=int(((means[:-1] - means[-1]) ** 2).sum(axis=1).argmin()))


def _pooled(
    banding: Banding, sums: Floats, weights: Floats, shares: Floats, most: int | None, least: float
) -> Banding:
    """Levels in bands of enough exposure. A rare one joins those next to it, or most like it."""
    if shares.min() >= least and len(shares) <= (most or len(shares)):
        return banding
    means, order = sums.sum(axis=1) / weights, np.arange(len(shares))
    if not are_ordered(banding.levels):
        order = np.argsort(means, kind="stable")
    elif banding.levels[-1] == MISSING:
        order = np.insert(order[:-1], np.abs(means[:-1] - means[-1]).argmin(), order[-1])
    pieces = np.arange(len(order)) * min(_MOST_PIECES, len(order)) // len(order)
    first = np.flatnonzero(np.diff(pieces, prepend=-1))
    sums, weights, shares = (np.add.reduceat(x[order], first) for x in (sums, weights, shares))
    # Levels that the model does not tell apart still keep their own bands.
    prices = np.full(len(first) - 1, -1e-9 * ((sums**2).sum(axis=1) / weights).sum() - 1e-300)
    groups = np.empty(len(order), dtype=np.int64)
    groups[order] = best_runs(sums, weights, shares, prices, most or len(first), least)[pieces]
    in_order = {group: k for k, group in enumerate(dict.fromkeys(groups.tolist()))}
    return replace(banding, groups=tuple(in_order[group] for group in groups.tolist()))


def _wish(variable: RatedVariable, wish: Any) -> int | tuple[float, ...]:
    name = variable.name
    if not np.ndim(wish):
        return check_whole(f"The number of bands of {name!r}", wish, 1, _MOST_BANDS)
    if variable.levels:
        raise InputError(
            f"{name!r} is a category, so it has no cuts.", hint="Give a number of bands."
        )
    try:
        given = pl.Series(list(wish), strict=False)
        cuts = values.numbers(Spelling().read(given) if given.dtype == pl.String else given)
    except (InputError, TypeError, ValueError):
        cuts = np.array([np.nan])
    if np.isnan(cuts).any() or not (np.diff(cuts) > 0).all():
        what = "dates" if variable.is_date else "numbers"
        raise InputError(f"The cuts of {name!r} must be {what} that rise, unlike {list(wish)!r}.")
    return tuple(cuts[np.isfinite(cuts)].tolist())
