"""Whether new rows differ from the training rows, judged from summaries and without labels.

A column's counts in bins are compared by the G-test of two samples. Of the predictions only the
means are compared, since a model's own rows get more varied predictions than new ones do.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtrc, ndtr, xlogy

from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import Feature
from ucurve.data.sample import Sample
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints

# So many rows of a table or a batch are counted, and of the training rows so many are predicted.
_ROWS, _PREDICTED = 10_000, 2_000
_LEAST_EXPECTED = 5
# On many rows any difference is significant, so a shift must also be of this stability index.
_LEAST_PSI = 0.05


@dataclass(frozen=True)
class Histogram:
    """A feature's ``counts``: of its levels, or up to each of the ``cuts`` and above the last.

    The last count is of new levels or of gaps. ``mean`` is that of a number.
    """

    cuts: tuple[float, ...]
    counts: tuple[int, ...]
    mean: float


@dataclass(frozen=True, eq=False)
class Profile:
    """What is kept of the training rows: a histogram of each feature, and moments of predictions.

    ``moments`` has Σ 1, Σ p and Σ p² for each entry p of a prediction without its offset.
    """

    histograms: tuple[Histogram, ...]
    moments: Floats

    @classmethod
    def of(cls, model: FittedModel, sample: Sample) -> "Profile":
        # A row that stands for many cases counts once, as it does among new rows.
        rows = np.arange(len(sample.y))
        if sample.copies is not None:
            rows = np.cumsum(sample.copies) - 1
        X, histograms = sample.X[rows[_some(len(rows))]], []
        for feature, x in zip(sample.features, X.T, strict=True):
            known = np.sort(x[~np.isnan(x)]) if not feature.levels else np.empty(0)
            cuts = _cuts(known)
            counts = tuple(_counts(feature, cuts, x).tolist())
            histograms.append(Histogram(cuts, counts, float(known.mean()) if cuts else np.nan))
        return cls(tuple(histograms), _moments(model.without_offset(X[:_PREDICTED], sample.design)))

    def check(self, design: Design) -> None:
        for feature, histogram in zip(design.features, self.histograms, strict=True):
            if len(histogram.counts) != 1 + (len(feature.levels) or len(histogram.cuts) + 1):
                raise ValueError("a histogram does not match its feature")
        if self.moments.shape != (3, *(design.response.shape or (1,))):
            raise ValueError("the predictions' moments do not match the target")


@dataclass(frozen=True)
class Shift:
    """How a feature, or with none the prediction, has changed.

    ``before`` and ``after`` are means, or the shares of the ``level`` that changed most. ``psi`` is
    the population stability index, Σ (q − p) log(q / p).
    """

    feature: Feature | None
    level: str | None
    before: float
    after: float
    psi: float
    p: float


@dataclass
class Tally:
    """The bin counts and the prediction moments of new rows, which may come in batches."""

    profile: Profile
    design: Design
    rows: int = 0
    _counts: dict[int, Ints] = field(default_factory=dict)
    _totals: dict[int, float] = field(default_factory=dict)
    _moments: Floats = field(default_factory=lambda: np.zeros(1))

    def add(self, X: Floats, predicted: Floats, unread: Collection[int]) -> None:
        """Count encoded rows, and sum their predictions without any offset."""
        self.rows += len(X)
        if not len(X):
            return
        some = _some(len(X))
        X, self._moments = X[some], self._moments + _moments(predicted[some])
        for j, feature in enumerate(self.design.features):
            if j not in unread and not _follows_the_calendar(feature):
                counts = _counts(feature, self.profile.histograms[j].cuts, X[:, j])
                self._counts[j] = self._counts.get(j, 0) + counts
                self._totals[j] = self._totals.get(j, 0) + float(np.nansum(X[:, j]))

    def shifts(self) -> list[Shift]:
        """The shift of the prediction, and then those of the features, the largest first."""
        if not self.rows:
            return []
        return [self._of_predictions(), *sorted(self._of_features(), key=lambda shift: -shift.psi)]

    def _of_features(self) -> Iterator[Shift]:
        for j, new in self._counts.items():
            feature, histogram = self.design.features[j], self.profile.histograms[j]
            old = np.array(histogram.counts)
            shares = np.array([old / old.sum(), new / new.sum()])
            k = int(np.abs(shares[1] - shares[0]).argmax())
            test = _test(np.array([old, new]), has_new_levels=feature.is_categorical)
            if feature.levels:
                level = (*feature.levels, "(new)")[k]
                yield Shift(feature, level, shares[0, k], shares[1, k], *test)
            elif k == len(old) - 1:
                yield Shift(feature, "(missing)", shares[0, k], shares[1, k], *test)
            else:
                mean = self._totals[j] / max(new[:-1].sum(), 1)
                yield Shift(feature, None, histogram.mean, float(mean), *test)

    def _of_predictions(self) -> Shift:
        """The predictions' shift. For normals of one variance, psi is the squared shift in sds."""
        n, total, squares = np.stack([self.profile.moments, self._moments], axis=1)
        means, response = total / n, self.design.response
        variance = (squares - total * means).sum(axis=0) / n.sum(axis=0)
        # A constant prediction has a variance that is all rounding.
        variance = np.maximum(variance, 1e-12 * means[0] ** 2 + 1e-300)
        psi = (means[1] - means[0]) ** 2 / variance
        k = getattr(response, "positive", None)
        k = int(psi.argmax()) if k is None else k
        p = 2 * ndtr(-np.sqrt(psi[k] / (1 / n[:, k]).sum())) * max(len(psi) - 1, 1)
        level = getattr(response, "labels", [None])[k]
        return Shift(None, level, means[0, k], means[1, k], float(psi[k]), min(float(p), 1.0))


def drifted(shifts: Sequence[Shift], level: float) -> list[Shift]:
    """The large shifts that chance would give, in any column, less often than ``level``."""
    return [shift for shift in shifts if shift.psi >= _LEAST_PSI and shift.p * len(shifts) < level]


def _follows_the_calendar(feature: Feature) -> bool:
    """Whether a feature is a date or a slow part of one. Next month's are bound to differ."""
    nodes = feature.expression.walk() if feature.expression else ()
    return feature.is_date or any(node.is_call("year", "month", "day_of_year") for node in nodes)


def _some(rows: int) -> Ints:
    return np.random.default_rng(0).choice(rows, min(rows, _ROWS), replace=False)


def _cuts(x: Floats) -> tuple[float, ...]:
    """The deciles of sorted values. A value that many rows share has a bin of its own.

    If most rows share one, as in a column of mostly zeros, the others have their quartiles too.
    """
    if not len(x):
        return ()
    at, others = np.arange(1, 10) * (len(x) - 1) // 10, np.flatnonzero(x != x[len(x) // 2])
    if 4 * _LEAST_EXPECTED <= len(others) < len(x) / 2:
        at = np.append(at, others[np.arange(1, 4) * len(others) // 4])
    below, above = x[at], x[np.minimum(at + 1, len(x) - 1)]
    tied = below[below == above]
    margin = 1e-6 * (x[-1] - x[0]) + 1e-12 * np.abs(tied) + 1e-300
    between = (below + (above - below) / 2)[below < above]
    return tuple(np.unique(np.r_[between, tied - margin, tied + margin]).tolist())


def _counts(feature: Feature, cuts: Sequence[float], x: Floats) -> Ints:
    last = len(feature.levels) or len(cuts) + 1
    if feature.levels:
        bins = np.where(x >= 0, x, last).astype(np.int64)
    else:
        bins = np.where(np.isnan(x), last, np.searchsorted(cuts, x))
    return np.bincount(bins, minlength=last + 1)


def _moments(predicted: Floats) -> Floats:
    p = predicted.reshape(len(predicted), -1)
    return np.asarray(np.sum([np.ones_like(p), p, p * p], axis=1))


def _test(counts: Ints, *, has_new_levels: bool) -> tuple[float, float]:
    """The stability index and the p-value of two rows of counts, with the thin bins pooled."""
    sizes, totals = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    least, ranks = _LEAST_EXPECTED * sizes.sum() / sizes.min(), totals.copy()
    if has_new_levels:  # Rare levels that chance left out of training belong with those it let in.
        ranks[-1] = 0
    order = np.argsort(ranks, kind="stable")
    counts, filled = counts[:, order], np.cumsum(totals[order])
    thin = max(np.count_nonzero(ranks < least), np.searchsorted(filled, least) + 1)
    pooled = np.column_stack([counts[:, :thin].sum(axis=1), counts[:, thin:]])
    if (bins := pooled.shape[1]) < 2:
        return 0.0, 1.0
    expected = sizes * pooled.sum(axis=0) / sizes.sum()
    # Williams' correction, without which many thin bins make G too large.
    n = sizes.sum()
    excess = ((n / pooled.sum(axis=0)).sum() - 1) * ((n / sizes).sum() - 1) / (6 * n * (bins - 1))
    g = 2 * xlogy(pooled, pooled / expected).sum() / (1 + excess)
    old, new = (pooled + 0.5) / (sizes + 0.5 * bins)
    return float((new - old) @ np.log(new / old)), float(chdtrc(bins - 1, max(g, 0)))
