"""A model's score on new labelled rows, gathered a batch at a time in bounded memory."""

from dataclasses import dataclass, field, replace

import numpy as np

from ucurve.assess.intervals import Mean
from ucurve.assess.records import Estimate, Fit
from ucurve.errors import Note
from ucurve.numerics.arrays import Floats, Ints, ratio
from ucurve.numerics.losses import BRIER, LOG, Loss
from ucurve.responses.classes import Classes
from ucurve.responses.evidence import Classified
from ucurve.summaries.drift import Shift

# Calibration and the AUC come from at most so many rows, drawn at random.
_KEPT_ROWS = 200_000
# Groups are merged at random into so many, which keeps their variance.
GROUPS = 2**17


@dataclass(frozen=True)
class NewScore:
    """The error on so many ``rows``.

    For numbers, ``calibration`` has a row for each tenth of the predictions: its rows, their mean
    prediction and their mean target. ``means`` are those two of all rows.
    """

    rows: int
    estimate: Estimate
    classified: Classified | None = None
    calibration: Floats | None = None
    means: tuple[float, float] | None = None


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


@dataclass
class Scorer:
    """Running sums over rows, each of which has a precision weight and stands for some cases."""

    loss: Loss
    cases: int = 0
    _origin: float = 0.0  # Losses are summed about the first batch's mean, lest digits cancel.
    _sums: dict[str, Floats] = field(default_factory=dict)
    _kept: Floats | None = None
    _rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def add(
        self, y: Floats, predicted: Floats, w: Floats, counts: Ints, groups: Ints | None
    ) -> None:
        losses, total = self.loss.of(y, predicted[:, None])[:, 0], w * counts
        if not self.cases:
            self._origin = float(np.average(losses, weights=total))
        self.cases += int(counts.sum())
        d = losses - self._origin
        sums = {
            "totals": np.array([total.sum(), total @ d]),
            "squares": np.array([total @ w, total @ (w * d), total @ (w * d * d)]),
            "oddities": np.array([(~np.isin(losses, (0, 1))).sum(), (losses < 0).sum()]),
        }
        if groups is not None:
            sums["groups"] = np.array([np.bincount(groups, e, GROUPS) for e in (total, total * d)])
        sums |= self._sums_of(y, predicted, total)
        self._sums = {name: self._sums.get(name, 0) + part for name, part in sums.items()}
        rows = np.column_stack([self._rng.random(len(y)), y, total, predicted])
        kept = rows if self._kept is None else np.vstack([self._kept, rows])
        if len(kept) > _KEPT_ROWS:
            kept = kept[np.argpartition(kept[:, 0], _KEPT_ROWS)[:_KEPT_ROWS]]
        self._kept = kept

    def score(self) -> NewScore | None:
        if self._kept is None:
            return None
        y, w, predicted = self._kept[:, 1], self._kept[:, 2], self._kept[:, 3:]
        return self._details(NewScore(self.cases, self._mean().error(tested=0)), y, w, predicted)

    def _sums_of(self, y: Floats, predicted: Floats, w: Floats) -> dict[str, Floats]:
        return {"means": np.array([w @ predicted, w @ y])}

    def _details(self, score: NewScore, y: Floats, w: Floats, predicted: Floats) -> NewScore:
        """A score with what the sums and the kept rows say besides."""
        mean, actual = self._sums["means"] / self._sums["totals"][0]
        return replace(score, calibration=tenths(y, w, predicted[:, 0]), means=(mean, actual))

    def _mean(self) -> Mean:
        weight, excess = self._sums["totals"]
        mean, units, squares = excess / weight, self.cases, self._sums["squares"]
        if (groups := self._sums.get("groups")) is not None:
            units = int(np.count_nonzero(groups[0]))
            scatter = np.square(groups[1] - mean * groups[0]).sum()
        else:
            scatter = max(squares[2] - 2 * mean * squares[1] + mean**2 * squares[0], 0)
        se = np.sqrt(scatter * units / (units - 1)) / weight if units > 1 else np.nan
        fractions, negatives = self._sums["oddities"]
        return Mean(float(self._origin + mean), float(se), units, not fractions, bool(negatives))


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
        weight = self._sums["totals"][0]
        confusion = self._sums["confusion"] * (self.cases / weight)
        log_loss, brier = (self._sums["scores"] / weight).tolist()
        of_kept = Classified.of(y, w, predicted, self.classes)
        classified = replace(of_kept, confusion=confusion, log_loss=log_loss, brier=brier)
        return replace(score, classified=classified)


def tenths(y: Floats, w: Floats, predicted: Floats) -> Floats:
    """The rows, the mean prediction and the mean target in each tenth of the predictions."""
    bins = np.searchsorted(np.quantile(predicted, np.arange(1, 10) / 10), predicted)
    rows, weight = np.bincount(bins), np.bincount(bins, w)
    means = (ratio(np.bincount(bins, w * column), weight) for column in (predicted, y))
    return np.asarray(np.column_stack([rows, *means])[rows > 0], dtype=np.float64)
