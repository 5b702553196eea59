"""Held-out results for classes, as frames, JSON and text."""

from typing import Any

import numpy as np
import polars as pl

from ucurve.errors import AbsentError
from ucurve.numerics.arrays import ratio
from ucurve.report.text import Figure, brief, table
from ucurve.responses.classes import Classes
from ucurve.responses.evidence import Classified, implied_cutoff

_MOST_COLUMNS = 12
NAMES = {
    "error_rate": "error rate",
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "log_loss": "log loss",
    "brier": "Brier",
    "cost": "cost",
}


def _counts(classified: Classified) -> np.ndarray:
    """The confusion matrix, in whole numbers unless the rows are weighted."""
    counts = classified.confusion
    return counts.astype(np.int64) if (counts % 1 == 0).all() else counts


def confusion(classified: Classified) -> pl.DataFrame:
    classes = classified.classes
    first = "class"
    while first in classes.labels:
        first += "'"
    columns = dict(zip(classes.labels, _counts(classified).T, strict=True))
    return pl.DataFrame({first: classes.values, **columns})


def per_class(classified: Classified) -> pl.DataFrame:
    counts = _counts(classified)
    columns = {
        "class": classified.classes.values,
        "rows": counts.sum(axis=1),
        "recall": ratio(counts.diagonal(), counts.sum(axis=1)),
        "precision": ratio(counts.diagonal(), counts.sum(axis=0)),
        "auc": [one.auc for one in classified.by_class],
    }
    return pl.DataFrame(columns).fill_nan(None)


def calibration(classified: Classified) -> pl.DataFrame:
    classes, names = classified.classes, ["rows", "predicted", "observed"]
    return pl.concat(
        pl.DataFrame(classified.by_class[c].calibration, names, orient="row")
        .cast({"rows": pl.Int64})
        .select(pl.lit(classes.values[c].item()).alias("class"), pl.all())
        for c in classes.shown.entries
    )


def thresholds(classified: Classified) -> pl.DataFrame:
    """The outcomes of predicting a class whenever its probability reaches each cut-off."""
    classes = classified.classes
    tables = []
    for c in classes.shown.entries:
        if (cutoffs := classified.by_class[c].cutoffs) is None:
            raise AbsentError("This model's file does not hold its cut-offs.", "Fit it again.")
        threshold, hits, alarms = cutoffs.T
        members, others = hits[0], alarms[0]
        costs = 1 - np.eye(2) if classes.costs is None else classes.costs
        if classes.costs is not None and c == 0:
            costs = costs[::-1, ::-1]
        outcomes = np.column_stack([others - alarms, alarms, members - hits, hits]) / (
            members + others
        )
        precision = ratio(hits, hits + alarms)
        table = classes.shown.output_columns(np.full(len(hits), c)) | {
            "threshold": threshold,
            "flagged": (hits + alarms) / (members + others),
            "precision": precision,
            "recall": ratio(hits, members),
            "lift": ratio(precision * (members + others), members),
            "cost": outcomes @ costs.ravel() if len(costs) == 2 else np.nan * hits,
        }
        tables.append(pl.DataFrame(table).slice(1))
    return pl.concat(tables).fill_nan(None)


def decision(classified: Classified | None, classes: Classes | None) -> list[str]:
    """Sentences on any cut-off that is given or that the costs imply, and on what it does."""
    if classes is None:
        return []
    positive = classes.positive or 0
    cutoff = (
        implied_cutoff(classes.costs, positive) if classes.threshold is None else classes.threshold
    )
    if cutoff is None:
        return []
    label, percent = classes.labels[positive], f"{brief(100 * cutoff, 3)}%"
    words = f"The cut-off is {percent}: predict {label!r} from that probability up."
    if classes.threshold is None and classes.costs is not None:
        miss, false_alarm = (
            classes.costs[positive, 1 - positive],
            classes.costs[1 - positive, positive],
        )
        words = (
            f"A missed {label!r} costs {brief(miss)} and a false alarm {brief(false_alarm)}. The "
            f"costs imply a cut-off of {percent}: predict {label!r} above that probability."
        )
    if classified is None:
        return [words]
    counts = classified.confusion
    hits, flagged, actual = (
        counts[positive, positive],
        counts[:, positive].sum(),
        counts[positive].sum(),
    )
    if not flagged * actual:
        return [words]
    words += (
        f" That flags {flagged / counts.sum():.0%} of the rows and catches "
        f"{hits / actual:.0%} of those that are {label!r}; {hits / flagged:.0%} of the "
        "flags are right."
    )
    if classes.costs is not None:
        cost, least = (counts * classes.costs).sum(), (counts.sum(axis=1) @ classes.costs).min()
        words += (
            f" The average cost is then {brief(cost / counts.sum(), 3)} a row, against "
            f"{brief(least / counts.sum(), 3)} for the best decision without a model."
        )
    return [words]


def to_dict(classified: Classified, baseline: Classified | None) -> dict[str, Any]:
    return {
        **classified.metrics(),
        "baseline": None if baseline is None else _baseline_metrics(baseline),
        "cutoff": implied_cutoff(classified.classes.costs, classified.classes.positive or 0),
        "confusion": _counts(classified).tolist(),
        "per_class": per_class(classified).to_dicts(),
        "calibration": calibration(classified).to_dicts(),
    }


def _baseline_metrics(baseline: Classified) -> dict[str, float]:
    """The metrics of class shares, which rank no row above another, whatever each fold's were."""
    chance = {"auc": 0.5, "gini": 0.0, "ks": 0.0}
    return {name: chance.get(name, value) for name, value in baseline.metrics().items()}


def metric_rows(
    classified: Classified, baseline: Classified | None, on: str = "held out"
) -> tuple[list[str], list[tuple[object, ...]]]:
    metrics = {"model": classified.metrics()}
    if baseline is not None:
        metrics["class shares"] = _baseline_metrics(baseline)
    rows = [(name, *(Figure(f"{v:.4f}") for v in row.values())) for name, row in metrics.items()]
    return [on, *(NAMES[name] for name in metrics["model"])], list(rows)


def class_rows(classified: Classified) -> tuple[list[str], list[tuple[object, ...]]]:
    classes = classified.classes
    shown = classes.labels if len(classes) <= _MOST_COLUMNS else ()
    rates = per_class(classified)["recall", "precision"].rows()
    rows = [
        (
            label,
            *(Figure(brief(n)) for n in counts[: len(shown)].tolist()),
            *(Figure("" if share is None else f"{share:.3f}") for share in shares),
        )
        for label, counts, shares in zip(classes.labels, _counts(classified), rates, strict=True)
    ]
    return ["true class", *(f"as {label}" for label in shown), "recall", "precision"], list(rows)


def to_text(classified: Classified, baseline: Classified | None, on: str = "held out") -> list[str]:
    return [table(*metric_rows(classified, baseline, on)), table(*class_rows(classified))]
