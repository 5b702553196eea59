"""How well held-out predictions tell the classes apart."""

from dataclasses import dataclass

import numpy as np

from ucurve.numerics.arrays import Floats, Ints, ratio
from ucurve.numerics.losses import BRIER, LOG, decide
from ucurve.responses.classes import Classes

_BINS = 10
_ROC_POINTS = 200


@dataclass(frozen=True, eq=False)
class OneClass:
    """One class against the rest.

    ``roc`` has a row for each point: false and true positive rates. ``calibration`` has one for
    each tenth of the rows: their number, their mean probability, and the share that are of the
    class. ``cutoffs`` has one for each of some probabilities: that, and the weight of the rows at
    or above it that are of the class, and that are not. The first is 0.
    """

    auc: float
    roc: Floats
    calibration: Floats
    cutoffs: Floats | None = None

    def __post_init__(self) -> None:
        if self.roc.shape[1:] != (2,) or self.calibration.shape[1:] != (3,):
            raise ValueError("a class's curves are misshapen")
        if self.cutoffs is not None and (self.cutoffs.shape[1:] != (3,) or not self.cutoffs.size):
            raise ValueError("a class's cut-offs are misshapen")


@dataclass(frozen=True, eq=False)
class Classified:
    """Held-out results. ``confusion[true, predicted]`` sums weights, by the model's decision."""

    classes: Classes
    confusion: Floats
    log_loss: float
    brier: float
    by_class: tuple[OneClass, ...]

    def __post_init__(self) -> None:
        n = len(self.classes)
        if (
            len(self.by_class) != n
            or self.confusion.shape != (n, n)
            or not self.confusion.sum() > 0
        ):
            raise ValueError("the confusion matrix does not match the classes")

    @classmethod
    def of(cls, y: Floats, w: Floats, probabilities: Floats, classes: Classes) -> "Classified":
        truth, n, costs = y.astype(np.int64), len(classes), classes.costs
        confusion = np.bincount(truth * n + decide(probabilities, costs), w, n * n)
        log_loss, brier = (
            float(w @ loss.of(y, probabilities[:, None])[:, 0] / w.sum()) for loss in (LOG, BRIER)
        )
        curves = tuple(
            _against_the_rest(truth == c, w, probabilities[:, c], implied_cutoff(costs, c))
            for c in range(n)
        )
        return cls(classes, confusion.reshape(n, n).astype(np.float64), log_loss, brier, curves)

    def metrics(self) -> dict[str, float]:
        """The scores. AUC is the positive class's, or else the mean of each against the rest."""
        aucs = [one.auc for one in self.by_class if not np.isnan(one.auc)] or [np.nan]
        total, positive, costs = self.confusion.sum(), self.classes.positive, self.classes.costs
        metrics = {
            "error_rate": float(1 - self.confusion.trace() / total),
            "auc": float(np.mean(aucs)) if positive is None else self.by_class[positive].auc,
        }
        if len(self.classes) == 2 and positive is not None:
            alarms, hits = self.by_class[positive].roc.T
            metrics |= {"gini": 2 * metrics["auc"] - 1, "ks": float(np.abs(hits - alarms).max())}
        metrics |= {"log_loss": self.log_loss, "brier": self.brier}
        if costs is not None:
            metrics["cost"] = float((self.confusion * costs).sum() / total)
        return metrics


def implied_cutoff(costs: Floats | None, positive: int) -> float | None:
    """The probability above which it costs less to predict the ``positive`` of two classes."""
    if costs is None or len(costs) != 2:
        return None
    other = 1 - positive
    false_alarm = costs[other, positive] - costs[other, other]
    miss = costs[positive, other] - costs[positive, positive]
    return float(false_alarm / (false_alarm + miss)) if false_alarm > 0 and miss > 0 else None


def _against_the_rest(
    is_class: np.ndarray, w: Floats, p: Floats, implied: float | None
) -> OneClass:
    scores, position = np.unique(-p, return_inverse=True)
    hits, misses = (np.bincount(position, w * side, len(scores)) for side in (is_class, ~is_class))
    rates = [ratio(np.cumsum(np.append(0, side)), side.sum()) for side in (misses, hits)]
    curve = np.column_stack(rates)
    auc = float(np.trapezoid(curve[:, 1], curve[:, 0]))
    if len(curve) > _ROC_POINTS:
        along = np.nan_to_num(curve).sum(axis=1)
        even = np.searchsorted(along, np.linspace(0, along[-1], _ROC_POINTS - 1))
        curve = curve[np.union1d(even, np.abs(np.diff(curve)).argmax())]  # And the point of KS.
    # Rows with one probability stay in one bin.
    rows = np.bincount(position)
    bins: Ints = ((len(p) - np.cumsum(rows) + rows / 2) * _BINS / len(p)).astype(np.int64)
    sizes, weight = np.bincount(bins, rows), np.bincount(bins, hits + misses)
    means = [ratio(np.bincount(bins, sums), weight) for sums in (-scores * (hits + misses), hits)]
    calibration = np.column_stack([sizes, *means])[sizes > 0].astype(np.float64)
    # Whole percentages, and for a rare class finer steps below them.
    is_rare = hits.sum() < 0.05 * w.sum()
    fine = np.r_[np.arange(1, 10) / 10_000, np.arange(1, 10) / 1000] if is_rare else []
    cutoffs = np.unique(np.r_[np.arange(100) / 100, fine, implied or 0])
    flagged = np.searchsorted(scores, -cutoffs, side="right")
    totals = (np.cumsum(np.append(0, side))[flagged] for side in (hits, misses))
    return OneClass(auc, curve, calibration, np.column_stack([cutoffs, *totals]))
