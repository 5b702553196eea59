"""Predictors that give the target away, and the quick linear fit that the checks share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ucurve.data.sample import Sample
from ucurve.errors import Note, argument, listing
from ucurve.numerics.arrays import Flags, Floats, Ints, chunks
from ucurve.responses.base import absorbs_offset

_ROWS, _RUNS = 4_000, 20
_CELLS = 50_000  # So many stay in the cache.
_FEWEST_ROWS, _MOST_COLUMNS = 20, 500
_ADVICE = "If that is not known when a prediction is needed, every error here is far too low. Use"


def runs_of_rows(sample: Sample) -> Ints:
    """All rows of a small sample, and of a large one some runs of neighbours."""
    if len(sample) <= _ROWS:
        return np.arange(len(sample))
    starts = np.linspace(0, len(sample) - _ROWS // _RUNS, _RUNS).astype(np.int64)
    return (starts[:, None] + np.arange(_ROWS // _RUNS)).ravel()


@dataclass(frozen=True)
class Probe:
    """Least squares on some rows, of the target or of the indicator of its commonest class."""

    index: Ints
    centre: Floats
    slopes: Floats
    sizes: Floats
    residuals: Floats
    is_exact: bool

    @classmethod
    def of(cls, sample: Sample, without: Sequence[str]) -> "Probe | None":
        design, index = sample.design, runs_of_rows(sample)
        if design.width > _MOST_COLUMNS:
            return None
        y, w = sample.rates if absorbs_offset(sample.response) else (sample.y, sample.w)
        X, y, w = design.matrix(sample.X[index]), sample.response.as_number(y)[index], w[index]
        if len(index) < max(design.width + 12, _FEWEST_ROWS) or not np.ptp(y):
            return None
        Z = np.column_stack([X, y])
        Z -= (centre := Z[0] + w @ (Z - Z[0]) / w.sum())
        Z *= np.sqrt(w)[:, None]
        for term, span in zip(design.terms, design.spans, strict=True):
            features = (design.features[factor.feature] for factor in term.factors)
            if any({f.name, *f.columns} & set(without) for f in features):
                Z[:, span.start : span.stop] = 0
        G = Z.T @ Z
        sd = np.sqrt(np.where(G.diagonal() > 0, G.diagonal(), 1))
        G /= np.outer(sd, sd)
        sizes: Any = np.linalg.solve(G[:-1, :-1] + 1e-11 * np.eye(design.width), G[-1, :-1])
        slopes = sizes * sd[-1] / sd[:-1]
        residuals = Z[:, -1] - Z[:, :-1] @ slopes
        exact = bool(residuals @ residuals < 1e-8 * sd[-1] ** 2)
        return cls(index, centre, slopes, sizes, residuals, exact)

    def residuals_of(self, sample: Sample, index: Ints) -> Floats:
        """The residuals of any rows, without their weights."""
        y = sample.rates[0] if absorbs_offset(sample.response) else sample.y
        fitted = [
            (sample.design.matrix(sample.X[rows]) - self.centre[:-1]) @ self.slopes
            for rows in chunks(index, _CELLS // len(self.centre))
        ]
        y = sample.response.as_number(y)[index]
        return np.asarray(y - self.centre[-1] - np.concatenate(fitted))


def exact_sum(sample: Sample, probe: Probe) -> Note | None:
    if not probe.is_exact:
        return None
    design = sample.design
    spans = zip(design.terms, design.spans, strict=True)
    used = (term for term, span in spans if np.abs(probe.sizes[span]).sum() > 1e-3)
    features = (design.features[factor.feature] for term in used for factor in term.factors)
    names = tuple(dict.fromkeys(feature.name for feature in features))
    message = (
        f"{sample.recipe.target!r} is an exact linear function of {listing(names)}. "
        f"{_ADVICE} {argument('drop', names)}."
    )
    return Note("leak", message, names)


def single_leaks(sample: Sample) -> list[Note]:
    """A predictor from which alone the target follows."""
    index = runs_of_rows(sample)
    if len(index) < _FEWEST_ROWS or not np.ptp(sample.y[index]):
        return []
    index = index[np.argsort(sample.y[index], kind="stable")]
    y = sample.y[index]
    suspects: Any = np.ones(len(sample.features), dtype=np.bool_)
    if sample.response.is_ordered:  # A few rows rule out nearly every column.
        few = index[np.unique(y, return_index=True)[1]]
        steps = np.diff(sample.X[few[:: max(1, len(few) // 32)]], axis=0)
        suspects = ~((steps > 0).any(axis=0) & (steps < 0).any(axis=0))
    leaks = {}
    for j, feature in enumerate(sample.features):
        if not (feature.levels or suspects[j]):
            continue
        x = sample.X[index, j]
        known = ~np.isnan(x)
        if known.sum() >= max(_FEWEST_ROWS, len(x) / 2) and (
            how := _relation(x[known], y[known], bool(feature.levels), sample)
        ):
            leaks[feature.name] = f"{how} {feature.name!r}"
    relations = ", and ".join(list(leaks.values())[:8])
    message = f"{sample.recipe.target!r} {relations}. {_ADVICE} {argument('drop', leaks)}."
    return [Note("leak", message, tuple(leaks))] if leaks else []


def _relation(x: Floats, y: Floats, is_category: bool, sample: Sample) -> str:
    """How y, which is sorted, follows from x; empty if it does not."""
    starts = np.flatnonzero(np.diff(y, prepend=-np.inf))
    if len(starts) < 2:
        return ""
    if is_category:
        levels = len(np.unique(x))
        decided = levels <= len(x) // 4 and len(np.unique(np.c_[x, y], axis=0)) == levels
        return "is fixed by the level of" if decided else ""
    low, high = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
    if not sample.response.is_ordered:
        order, smallest = np.argsort(low), np.diff(starts, append=len(y)).min()
        if smallest >= 10 and (high[order][:-1] < low[order][1:]).all():
            return "is told without error by"
        return "is all but told by" if len(starts) == 2 and _one_sided(x, y == y[0]) else ""
    if len(np.unique(x)) < min(10, len(starts)):
        return ""
    monotone = (high[:-1] <= low[1:]).all() or (low[:-1] >= high[1:]).all()
    return "is a monotone function of" if monotone else ""


def _one_sided(x: Floats, is_first: Flags) -> bool:
    """Whether nearly all of one class lies beyond every row of the other, in many rows."""
    for one, other in ((x[is_first], x[~is_first]), (x[~is_first], x[is_first])):
        beyond = max((one > other.max()).mean(), (one < other.min()).mean())
        if beyond >= 0.95 and min(len(one), len(other)) >= 50:
            return True
    return False
