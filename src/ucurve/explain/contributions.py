"""Why each row got its prediction: a base, and what each predictor or pair adds to it."""

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import Encoded
from ucurve.models.base import Contributions
from ucurve.models.covariates import CovariateRows
from ucurve.models.sums import SumOfTerms
from ucurve.numerics.arrays import Floats
from ucurve.responses.links import CappedLog, Identity

_RESERVED = ("row", "class", "base", "offset", "ceiling", "floor", "prediction")


def explain(fit: Fit, rows: Encoded, first_row: int = 0, *, is_batch: bool = False) -> pl.DataFrame:
    """Each row's contributions; with three or more classes, for each class that has its own sum.

    The floor has a column if some row is raised to it, or if the rows are one batch of several.
    """
    model, design, (X, offset) = fit.model, fit.design, rows
    if (near := model.neighbours(X, design)) is not None:
        return near.with_columns(pl.col("row") + first_row)
    contributions, parts = by_columns(fit, X)
    columns = {"base": np.repeat(contributions.base[:, None], len(X), axis=1)}
    for sources, part in parts.items():
        name = ":".join(sources)
        while name in _RESERVED or name in columns:
            name += "'"
        columns[name] = part
    total = np.zeros_like(columns["base"])
    for part in columns.values():
        total += part
    if offset is not None:
        is_on_link = isinstance(model, SumOfTerms)
        columns["offset"] = offset[None] if is_on_link else model.predict(X, design, offset) - total
        total += columns["offset"]
    if isinstance(model, SumOfTerms) and isinstance(model.link, CappedLog):
        columns["ceiling"] = np.minimum(model.link.ceiling - total + columns.get("offset", 0), 0)
        total += columns["ceiling"]
    is_mean = not isinstance(model, SumOfTerms) or isinstance(model.link, Identity)
    is_floored = getattr(design.response, "is_floored", False)
    raised = design.response.floored(total) - total
    if is_mean and is_floored and (is_batch or raised.any()):
        columns["floor"], total = raised, total + raised
    columns["prediction"] = total
    shown = design.response.shown
    outputs = contributions.outputs
    classes = shown.entry_columns(np.tile(outputs, len(X))) if len(outputs) > 1 else {}
    if not classes:
        only = outputs.index(min(shown.entries)) if len(outputs) > 1 else 0
        return pl.DataFrame({name: part[only] for name, part in columns.items()})
    keys = {"row": first_row + np.arange(len(X)).repeat(len(contributions.outputs))} | classes
    return pl.DataFrame(keys | {name: part.T.ravel() for name, part in columns.items()})


def by_columns(fit: Fit, X: Floats) -> tuple[Contributions, dict[tuple[str, ...], Floats]]:
    """Some rows' contributions, and those by their source columns: single ones first, in order."""
    contributions, covariates = fit.model.contributions(X, fit.design), CovariateRows(X, fit.design)
    for main in fit.averages.mains if fit.averages else ():
        moved = main.term.at(covariates).T
        contributions.of(main.term.features)[:] += moved
        contributions.of(main.features)[:] -= moved
    position = {name: k for k, name in enumerate(fit.recipe.predictors)}
    parts: dict[tuple[int, ...], Floats] = {}
    for features, part in contributions.parts.items():
        sources = (name for j in features for name in fit.design.features[j].columns)
        key = tuple(sorted({position[name] for name in sources}))
        parts[key] = parts[key] + part if key in parts else part
    keys = sorted(parts, key=lambda key: (len(key), key))
    return contributions, {tuple(fit.recipe.predictors[k] for k in key): parts[key] for key in keys}
