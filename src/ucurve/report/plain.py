"""Result records as dictionaries that are valid JSON: null, never NaN."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from datetime import date
from typing import Any

from ucurve.assess.records import Entry, Estimate, Fit, Ranking
from ucurve.errors import Note
from ucurve.models.tariff import tariff_of
from ucurve.report import classification, tables
from ucurve.report.phrases import explained, lines_of, page_excess


def of_fit(fit: Fit) -> dict[str, Any]:
    record = {
        **_problem(fit),
        "baseline": fit.baseline,
        "method": fit.method.label,
        "select": fit.select,
        **{"cv": None, "se": None, **fit.point, "knob": fit.knob},
        "statistics": fit.model.statistics() or None,
        "selected": None if fit.selection is None else list(fit.selection.terms),
        "curve": tables.curve(fit).to_dicts(),
        **{name: table.to_dicts() for name, table in tables.findings(fit).items()},
        "importance": _importance(fit),
        **_tariff(fit),
        "warnings": of_notes(fit.notes),
    }
    return finite(record)


def of_ranking(ranking: Ranking) -> dict[str, Any]:
    winner, estimate, yardstick = ranking.winner, ranking.estimate, ranking.yardstick
    methods = [
        row | {"knob": entry.fit.knob}
        for row, entry in zip(tables.leaderboard(ranking).to_dicts(), ranking.entries, strict=True)
    ]
    squared = winner.fit.loss == "squared"
    record = {
        **_problem(winner.fit),
        "baseline": ranking.baseline.error,
        "importance": _importance(winner.fit),
        "winner": {
            "method": winner.label,
            "knob": winner.fit.knob,
            "df": winner.fit.point["df"],
            **_with_interval(estimate),
            "rmse": math.sqrt(estimate.error) if squared else None,
            "r2": explained(estimate.error, ranking.baseline.error)
            if squared and not winner.fit.season
            else None,
        },
        "simplest": ranking.simplest.label,
        "page": ranking.page and _page(ranking, ranking.page),
        "yardstick": yardstick and _with_interval(yardstick),
        "methods": methods,
        "skipped": [
            {"method": s.label, "reason": s.reason, "stopped": s.is_stopped}
            for s in ranking.skipped
        ],
        "warnings": of_notes(ranking.notes),
    }
    return finite(record)


def of_notes(notes: Iterable[Note]) -> list[dict[str, Any]]:
    return [{"code": n.code, "columns": list(n.columns), "message": n.message} for n in notes]


def to_json(result: dict[str, Any]) -> str:
    return json.dumps(result, indent=2, allow_nan=False) + "\n"


def _page(ranking: Ranking, page: Entry) -> dict[str, Any]:
    estimate, excess = page.estimate, page.excess
    shares = zip(("price", "price_low", "price_high"), page_excess(ranking, page), strict=True)
    return {
        "lines": len(lines_of(page.fit)),
        **{"error": estimate.error, "low": estimate.low, "high": estimate.high},
        **{"diff": excess.error, "diff_low": excess.low, "diff_high": excess.high},
        **dict(shares),
        "tied": page.is_tied,
        "table": tables.findings(page.fit)["lines"].to_dicts(),
    }


def _tariff(fit: Fit) -> dict[str, Any]:
    if (tariff := tariff_of(fit.model)) is None:
        return {}
    cost = dict(zip(("share", "low", "high"), tariff.cost, strict=False))
    return {"banding_cost": cost or None, "edits": list(tariff.edits)}


def _with_interval(estimate: Estimate) -> dict[str, Any]:
    return {"error": estimate.error, "interval": [estimate.low, estimate.high]}


def _problem(fit: Fit) -> dict[str, Any]:
    task = {"task": fit.design.response.task, **fit.design.response.shown.settings}
    if fit.evidence is not None:
        task["classification"] = classification.to_dict(fit.evidence, fit.baseline_evidence)
    return task | {
        "target": fit.recipe.target,
        "formula": fit.recipe.formula,
        "predictors": fit.columns,
        **{role: getattr(fit.recipe, role) for role in ("exposure", "offset", "counts")},
        "loss": fit.loss,
        "rows": fit.rows,
        "passes": fit.passes,
        **({"season": fit.season} if fit.season else {}),
        "validation": asdict(fit.validation),
    }


def _importance(fit: Fit) -> list[dict[str, Any]] | None:
    return None if (table := tables.importance(fit)) is None else table.to_dicts()


def finite(record: dict[str, Any]) -> dict[str, Any]:
    return {key: _or_null(item) for key, item in record.items()}


def _or_null(value: Any) -> Any:
    if isinstance(value, dict):
        return finite(value)
    if isinstance(value, list):
        return [_or_null(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return str(value) if isinstance(value, date) else value
