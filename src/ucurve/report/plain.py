"""Result records as dictionaries that are valid JSON: null, never NaN."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from ucurve.assess.records import Contest, Fit
from ucurve.errors import Note
from ucurve.report import tables
from ucurve.report.phrases import explained


def of_fit(fit: Fit) -> dict[str, Any]:
    said = fit.predictor.tables(fit.design)
    return _finite(
        {
            **_problem(fit),
            "baseline": fit.baseline,
            "method": fit.method.kind,
            "select": fit.select,
            **{"cv": None, "se": None, **fit.point, "knob": fit.knob},
            "statistics": fit.predictor.statistics() or None,
            "curve": tables.curve(fit).to_dicts(),
            **{name: table.to_dicts() for name, table in said.items()},
            "warnings": of_notes(fit.notes),
        }
    )


def of_contest(contest: Contest) -> dict[str, Any]:
    winner, estimate = contest.winner, contest.estimate
    methods = [
        row | {"knob": entry.fit.knob}
        for row, entry in zip(tables.leaderboard(contest).to_dicts(), contest.entries, strict=True)
    ]
    squared = winner.fit.loss == "squared"
    return _finite(
        {
            **_problem(winner.fit),
            "baseline": contest.baseline.error,
            "winner": {
                "method": winner.label,
                "knob": winner.fit.knob,
                "df": winner.fit.point["df"],
                "error": estimate.error,
                "interval": [estimate.low, estimate.high],
                "rmse": math.sqrt(estimate.error) if squared else None,
                "r2": explained(estimate.error, contest.baseline.error) if squared else None,
            },
            "methods": methods,
            "skipped": [{"method": s.label, "reason": s.reason} for s in contest.skipped],
            "warnings": of_notes(contest.notes),
        }
    )


def of_notes(notes: Iterable[Note]) -> list[dict[str, Any]]:
    return [{"code": n.code, "columns": list(n.columns), "message": n.message} for n in notes]


def to_json(result: dict[str, Any]) -> str:
    return json.dumps(result, indent=2, allow_nan=False) + "\n"


def _problem(fit: Fit) -> dict[str, Any]:
    return {
        "task": "regression",
        "target": fit.recipe.target,
        "formula": fit.recipe.formula,
        "predictors": fit.columns,
        "loss": fit.loss,
        "rows": fit.rows,
        "validation": asdict(fit.validation),
    }


def _finite(record: dict[str, Any]) -> dict[str, Any]:
    return {key: _or_null(item) for key, item in record.items()}


def _or_null(value: Any) -> Any:
    if isinstance(value, dict):
        return _finite(value)
    if isinstance(value, list):
        return [_or_null(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
