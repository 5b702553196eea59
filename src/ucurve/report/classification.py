"""Held-out results for classes, as frames, JSON and text."""

from typing import Any

import numpy as np
import polars as pl

from ucurve.numerics.arrays import ratio
from ucurve.report.text import Figure, brief, table
from ucurve.responses.classes import Classes
from ucurve.responses.evidence import Classified

_MOST_COLUMNS = 12
NAMES = {
    "error_rate": "error rate",
    "auc": "AUC",
    "log_loss": "log loss",
    "brier": "Brier",
    "cost": "cost",
}


def _counts(classified: Classified) -> np.ndarray:
    """Whole numbers, unless the rows are weighted."""
    counts = classified.confusion
    return counts.astype(np.int64) if (counts % 1 == 0).all() else counts


def confusion(classified: Classified, classes: Classes) -> pl.DataFrame:
    first = "class"
    while first in classes.labels:
        first += "'"
    return pl.DataFrame(
        {first: classes.values, **dict(zip(classes.labels, _counts(classified).T, strict=True))}
    )


def per_class(classified: Classified, classes: Classes) -> pl.DataFrame:
    counts = _counts(classified)
    found = {
        "class": classes.values,
        "rows": counts.sum(axis=1),
        "recall": ratio(counts.diagonal(), counts.sum(axis=1)),
        "precision": ratio(counts.diagonal(), counts.sum(axis=0)),
        "auc": [one.auc for one in classified.each],
    }
    return pl.DataFrame(found).fill_nan(None)


def shown_classes(classes: Classes) -> list[int]:
    return list(range(len(classes))) if classes.positive is None else [classes.positive]


def calibration(classified: Classified, classes: Classes) -> pl.DataFrame:
    return pl.concat(
        pl.DataFrame(
            classified.each[c].calibration, ["rows", "predicted", "observed"], orient="row"
        )
        .cast({"rows": pl.Int64})
        .select(pl.lit(classes.values[c].item()).alias("class"), pl.all())
        for c in shown_classes(classes)
    )


def to_dict(
    classified: Classified, classes: Classes, baseline: Classified | None
) -> dict[str, Any]:
    return {
        **classified.metrics(classes.positive, classes.costs),
        "baseline": None if baseline is None else _baseline_metrics(baseline, classes),
        "confusion": _counts(classified).tolist(),
        "per_class": per_class(classified, classes).to_dicts(),
        "calibration": calibration(classified, classes).to_dicts(),
    }


def _baseline_metrics(baseline: Classified, classes: Classes) -> dict[str, float]:
    """Class shares rank no row above another, whatever they were in each fold."""
    return baseline.metrics(classes.positive, classes.costs) | {"auc": 0.5}


def metric_rows(
    classified: Classified, classes: Classes, baseline: Classified | None
) -> tuple[list[str], list[tuple[object, ...]]]:
    found = {"model": classified.metrics(classes.positive, classes.costs)}
    if baseline is not None:
        found["class shares"] = _baseline_metrics(baseline, classes)
    rows = [(name, *(Figure(f"{v:.4f}") for v in each.values())) for name, each in found.items()]
    return ["held out", *(NAMES[name] for name in found["model"])], list(rows)


def class_rows(
    classified: Classified, classes: Classes
) -> tuple[list[str], list[tuple[object, ...]]]:
    shown = classes.labels if len(classes) <= _MOST_COLUMNS else ()
    rows = [
        (
            label,
            *(Figure(brief(n)) for n in counts[: len(shown)].tolist()),
            *(Figure("" if share is None else f"{share:.3f}") for share in shares),
        )
        for label, counts, shares in zip(
            classes.labels,
            _counts(classified),
            per_class(classified, classes)["recall", "precision"].rows(),
            strict=True,
        )
    ]
    return ["true class", *(f"as {label}" for label in shown), "recall", "precision"], list(rows)


def to_text(classified: Classified, classes: Classes, baseline: Classified | None) -> list[str]:
    return [
        table(*metric_rows(classified, classes, baseline)),
        table(*class_rows(classified, classes)),
    ]
