"""A model's score on new labelled rows, gathered a batch at a time in bounded memory."""

from dataclasses import dataclass, field, replace

import numpy as np

from ucurve.assess.duel import Duel
from ucurve.assess.records import Estimate, Fit
from ucurve.assess.running import Reservoir, RunningMean
from ucurve.errors import Note
from ucurve.numerics.arrays import Floats, Ints, ratio, weighted_quantile
from ucurve.numerics.losses import BRIER, LOG, Loss
from ucurve.responses.classes import Classes
from ucurve.responses.evidence import Classified
from ucurve.summaries.drift import Shift


@dataclass(frozen=True)
class NewScore:
    """The error on so many ``rows``.

    For numbers, ``calibration`` has a row for each tenth of the predictions: its rows, their mean
    prediction and their mean target. ``means`` are those two of all rows. Of a quantile, the
    calibration has that of the targets, and the share ``below`` did not pass their predictions.
    """

    rows: int
    estimate: Estimate
    classified: Classified | None = None
    calibration: Floats | None = None
    means: tuple[float, float] | None = None
    below: float | None = None


@dataclass(frozen=True)
class Checkup:
    """What new ``rows`` showed. A ``score`` needs their targets, and ``shifts`` a profile."""

    fit: Fit
    rows: int
    loss: str
    expected: Estimate | None
    score: NewScore | None
    shifts: tuple[Shift, ...] | None
    drifted: tuple[Shift, ...]
    notes: tuple[Note, ...]
    against: Duel | None = None


@dataclass
class Scorer:
    """Running sums over rows, each of which has a precision weight and stands for some cases."""

    loss: Loss
    losses: RunningMean = field(default_factory=RunningMean)
    _sums: dict[str, Floats] = field(default_factory=dict)
    _kept: Reservoir = field(default_factory=Reservoir)

    def add(
        self, y: Floats, predicted: Floats, w: Floats, counts: Ints, groups: Ints | None
    ) -> None:
        self.losses.add(self.loss.of(y, predicted[:, None])[:, 0], w, counts, groups)
        sums = self._sums_of(y, predicted, w * counts)
        self._sums = {name: self._sums.get(name, 0) + part for name, part in sums.items()}
        self._kept.add(y, w * counts, predicted)

    def score(self) -> NewScore | None:
        if (kept := self._kept.rows) is None:
            return None
        score = NewScore(self.losses.cases, self.losses.mean().error(tested=0))
        return self._details(score, kept[:, 0], kept[:, 1], kept[:, 2:])

    def _sums_of(self, y: Floats, predicted: Floats, w: Floats) -> dict[str, Floats]:
        return {"means": np.array([w @ predicted, w @ y])}

    def _details(self, score: NewScore, y: Floats, w: Floats, predicted: Floats) -> NewScore:
        """A score with what the sums and the kept rows say besides."""
        mean, actual = self._sums["means"] / self.losses.weight
        return replace(score, calibration=tenths(y, w, predicted[:, 0]), means=(mean, actual))


@dataclass(kw_only=True)
class QuantileScorer(Scorer):
    quantile: float

    def _sums_of(self, y: Floats, predicted: Floats, w: Floats) -> dict[str, Floats]:
        return {"below": np.asarray(w @ (y <= predicted))}

    def _details(self, score: NewScore, y: Floats, w: Floats, predicted: Floats) -> NewScore:
        bins, observed = _tenth_of(predicted[:, 0]), np.empty(len(y))
        for rows in (bins == k for k in np.unique(bins)):
            observed[rows] = weighted_quantile(y[rows], w[rows], self.quantile)
        below = float(self._sums["below"] / self.losses.weight)
        return replace(score, calibration=tenths(observed, w, predicted[:, 0]), below=below)


@dataclass(kw_only=True)
class ClassScorer(Scorer):
    """A scorer that sums the confusion matrix, the log loss and the Brier score too."""

    classes: Classes

    def _sums_of(self, y: Floats, predicted: Floats, w: Floats) -> dict[str, Floats]:
        n, chosen = len(self.classes), self.classes.choose(predicted)
        confusion = np.bincount(y.astype(np.int64) * n + chosen, w, n * n).reshape(n, n)
        scores = np.concatenate([w @ loss.of(y, predicted[:, None]) for loss in (LOG, BRIER)])
        return {"confusion": confusion.astype(np.float64), "scores": scores}

    def _details(self, score: NewScore, y: Floats, w: Floats, predicted: Floats) -> NewScore:
        # Weights have a mean of 1, as they have in training.
        weight = self.losses.weight
        confusion = self._sums["confusion"] * (self.losses.cases / weight)
        log_loss, brier = (self._sums["scores"] / weight).tolist()
        of_kept = Classified.of(y, w, predicted, self.classes)
        classified = replace(of_kept, confusion=confusion, log_loss=log_loss, brier=brier)
        return replace(score, classified=classified)


def tenths(y: Floats, w: Floats, predicted: Floats) -> Floats:
    """The rows, the mean prediction and the mean target in each tenth of the predictions."""
    bins = _tenth_of(predicted)
    rows, weight = np.bincount(bins), np.bincount(bins, w)
    means = (ratio(np.bincount(bins, w * column), weight) for column in (predicted, y))
    return np.asarray(np.column_stack([rows, *means])[rows > 0], dtype=np.float64)


def _tenth_of(predicted: Floats) -> Ints:
    return np.searchsorted(np.quantile(predicted, np.arange(1, 10) / 10), predicted)
