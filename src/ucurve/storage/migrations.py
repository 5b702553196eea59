"""Migrations from each file format to the next. They edit the JSON, and name no class."""

from collections.abc import Callable
from typing import Any

import numpy as np

Record = dict[str, Any]
Arrays = dict[str, np.ndarray]


def _to_format_2(fit: Record, arrays: Arrays) -> None:
    """Give the design a response, and make linear and logistic models one kind with a link."""
    design, model = fit["design"], fit["predictor"]
    classes = design.pop("classes", None)
    fit["recipe"]["kinds"] = _kinds(fit["recipe"], design["features"])
    design["response"] = {"kind": "gaussian"} if classes is None else {"kind": "classes", **classes}
    if model["kind"] == "smoothing-spline":
        model["link"] = {"kind": "identity"}
    elif model["kind"] == "linear":
        link: Record = {"kind": "identity"}
        fit["predictor"] = _linear(link, [model], "least-squares", model["inference"])
    elif model["kind"] == "logistic":
        link = {"kind": "softmax", "classes": len(classes["labels"]), "modelled": model["modelled"]}
        fit["predictor"] = _linear(link, model["logits"], "likelihood", model["deviances"])
    if (path := fit["curve"]["coefficients"]) is not None and classes is None:
        arrays[path["array"]] = arrays[path["array"]][:, None]


def _kinds(recipe: Record, features: list[Record]) -> Record:
    """The kinds of the columns, which format 1 omits, as far as its features show them."""
    kinds: Record = {name: {"holds": "unknown"} for name in recipe["predictors"]}
    for feature in (feature for feature in features if feature["name"] in kinds):
        if feature["levels"]:
            kinds[feature["name"]]["words"] = feature["levels"]
        elif -25_568 <= feature["low"] <= feature["high"] < -25_567:  # The last day of 1899.
            kinds[feature["name"]]["holds"] = "excel times"
    return kinds


def _linear(link: Record, predictors: list[Record], kind: str, inference: Record | None) -> Record:
    keys = ("level", "origin", "slopes", "centre", "bands", "column_df")
    return {
        "kind": "linear",
        "link": link,
        "predictors": [{key: predictor[key] for key in keys} for predictor in predictors],
        "terms": predictors[0]["terms"],
        "dropped": predictors[0]["dropped"],
        "inference": None if inference is None else {"kind": kind, **inference},
    }


def _to_format_3(fit: Record, arrays: Arrays) -> None:
    """Spell out format 2's defaults, and give terms, noise and robust errors their records."""
    fit["model"] = fit.pop("predictor")
    model, recipe = fit["model"], fit["recipe"]
    if model["kind"] == "linear":
        model["own_terms"] = model.pop("terms")
    recipe["levels"] = recipe.get("levels") or "sorted"
    recipe["verbatim"] = [*recipe["predictors"], recipe["target"]]
    if (evidence := fit.get("evidence")) is not None:
        fit["evidence"], fit["noise"] = evidence["classified"], _noise(evidence)
    for classified in filter(None, (fit.get("evidence"), fit.get("baseline_evidence"))):
        classified |= {"classes": fit["design"]["response"], "by_class": classified.pop("each")}
    if inference := model.get("inference"):
        _robust_errors(inference, model["predictors"], fit["method"]["se"], arrays)
    if model["kind"] == "lookup":
        fit["method"]["order"] = 2
        model["kind"], model["summands"] = "terms", [*map(_term, model.pop("lookups"))]
    if averages := fit.get("averages"):
        for effect in averages["effects"]:
            df = np.full(len(arrays[effect["x"]["array"]]), float(effect["df"]))
            effect["df"] = _new_array(df, arrays)
        averages["mains"] = [_main_part(main, model, arrays) for main in averages["mains"]]


def _term(lookup: Record) -> Record:
    """A table of a pairwise model, as a term whose factors are bins."""
    factors = [
        {**axis.pop("covariate"), "basis": {"kind": "bins", **axis}, "full": True}
        for axis in lookup["axes"]
    ]
    return {
        "factors": factors,
        "coefficients": lookup["values"],
        "is_pure": True,
        "df": lookup["df"],
    }


def _main_part(main: Record, model: Record, arrays: Arrays) -> Record:
    """A main effect of one output, as a term. Any centre that gives its saved mean will do."""
    link, slopes = model["link"], arrays[main["slopes"]["array"]]
    outputs = arrays[link["modelled"]["array"]] if "modelled" in link else np.zeros(1)
    term = {
        "factors": [main["factor"]],
        "coefficients": _new_array(np.outer(outputs == main["output"], slopes), arrays),
        "centre": _new_array(slopes * main["centre"] / (slopes @ slopes), arrays),
    }
    return {"features": main["features"], "term": term}


def _new_array(array: np.ndarray, arrays: Arrays) -> Record:
    arrays[name := f"migrated-{len(arrays)}.npy"] = array
    return {"array": name}


def _noise(evidence: Record) -> Record | None:
    """The noise of format 2, whose ranges are even unless asked for, and for a weight of 1."""
    if evidence["residuals"] is None:
        return None
    noise = {"sizes": evidence["residuals"]}
    if (spread := evidence.get("spread")) is not None:
        scale = {"knots": spread["knots"], "values": spread["scales"]}
        noise["spread"] = {"scale": scale, "scores": spread["scores"]}
    return noise


def _robust_errors(inference: Record, predictors: list[Record], se: str, arrays: Arrays) -> None:
    """Move a least-squares sandwich into its linear predictor's bands."""
    clusters, root = inference.pop("clusters", 0), inference.pop("robust", None)
    if root is not None:
        spare = inference["rows"] - arrays[inference["hat"]["array"]].shape[1]
        predictors[0]["bands"] = {"root": root, "df": clusters - 1 if clusters else spare}
    if inference.pop("is_robust", False) or root is not None:
        inference["robust"] = {"se": se, "clusters": clusters}


# By the format that each one reads.
_MIGRATIONS: dict[int, Callable[[Record, Arrays], None]] = {1: _to_format_2, 2: _to_format_3}
FORMAT = len(_MIGRATIONS) + 1


def migrate(version: int, fit: Record, arrays: Arrays) -> None:
    """Bring a model up to today's format. Raises ``ValueError`` if it is not of the one it says."""
    try:
        for earlier in range(version, FORMAT):
            _MIGRATIONS[earlier](fit, arrays)
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"it is not of format {version}") from error
