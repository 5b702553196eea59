"""Bias, standard errors and intervals from replicates, as in Davison and Hinkley (1997)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ucurve.errors import InputError, Note, count, listing
from ucurve.numerics.arrays import Floats, ratio

INTERVALS = ("bca", "percentile", "basic", "normal")


@dataclass(frozen=True)
class Replicates:
    """Estimates, their ``values`` in each replicate that worked, and in the jackknife."""

    names: tuple[str, ...]
    estimate: Floats
    values: Floats
    jackknife: Floats | None
    failed: int

    @classmethod
    def of(
        cls,
        names: tuple[str, ...],
        estimate: Floats,
        values: Floats,
        jackknife: Floats | None,
        why: str,
    ) -> tuple["Replicates", list[Note]]:
        """The replicates that have every value that the estimate has, and a note on the rest."""
        known = np.isfinite(estimate)
        worked = np.isfinite(values[:, known]).all(axis=1)
        failed, why = int((~worked).sum()), why or "they gave no finite value"
        if worked.sum() < 2:
            raise InputError(f"{failed:,} of {count(len(values), 'replicate')} failed: {why}.")
        if jackknife is not None:
            jackknife = jackknife[np.isfinite(jackknife[:, known]).all(axis=1)]
        message = (
            f"{failed:,} of {count(len(values), 'replicate')} failed, and were left out: {why}. "
            "The rest may understate the uncertainty."
        )
        values = np.where(known, values[worked], np.nan)
        notes = [Note("failed", message)] if failed else []
        return cls(names, estimate, values, jackknife, failed), notes

    @property
    def bias(self) -> Floats:
        return np.asarray(self.values.mean(axis=0) - self.estimate)

    @property
    def se(self) -> Floats:
        return np.asarray(self.values.std(axis=0, ddof=1))

    def interval(self, kind: str, level: float) -> tuple[Floats, list[Note]]:
        """The low and high ends, as two rows."""
        tails, notes = np.array([[1 - level], [1 + level]]) / 2, []
        if kind == "normal":
            return self.estimate - self.bias + ndtri(tails) * self.se, []
        shares = np.repeat(tails, len(self.estimate), axis=1)
        if kind == "bca":
            adjusted = self._adjust(tails)
            usable = np.isfinite(adjusted).all(axis=0)
            shares[:, usable] = adjusted[:, usable]
            if plain := [self.names[j] for j in np.flatnonzero(~usable & (self.se > 0))]:
                message = (
                    f"BCa is undefined for {listing(plain)}, whose replicates tie with the "
                    "estimate or lie on one side of it. Percentiles stand in."
                )
                notes.append(Note("bca-fallback", message))
        if (len(self.values) + 1) * tails[0, 0] < 1:
            message = (
                f"{count(len(self.values), 'replicate')} are too few for a {level:.1%} interval."
            )
            notes.append(Note("few-replicates", message))
        # The quantile of share p has rank (B + 1)·p.
        pairs = zip(self.values.T, shares.T, strict=True)
        ends = np.reshape([np.quantile(x, p, method="weibull") for x, p in pairs], (-1, 2)).T
        return 2 * self.estimate - ends[::-1] if kind == "basic" else ends, notes

    def _adjust(self, tails: Floats) -> Floats:
        """The shares that BCa takes its quantiles at; NaN where it has none."""
        if self.jackknife is None or len(self.jackknife) < 2:
            raise InputError(
                "BCa needs the jackknife, which is not valid for a model that was selected, or for "
                "resampled residuals.",
                hint="Use percentile, basic or normal intervals.",
            )
        influence = self.jackknife.mean(axis=0) - self.jackknife
        influence = ratio(influence, np.linalg.norm(influence, axis=0))
        varies = np.ptp(self.jackknife, axis=0) > 0
        acceleration = np.where(varies, (influence**3).sum(axis=0) / 6, np.nan)
        tied = (self.values == self.estimate).mean(axis=0)
        share = (self.values < self.estimate).mean(axis=0) + tied / 2
        shift = ndtri(np.where((share > 0) & (share < 1) & (tied < 0.5), share, np.nan))
        z = shift + ndtri(tails)
        return np.asarray(ndtr(shift + ratio(z, 1 - acceleration * z)))
