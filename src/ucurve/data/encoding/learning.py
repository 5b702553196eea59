"""What the training rows show of each predictor."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ucurve.data.encoding.features import LARGEST, MISSING, Feature, check_size
from ucurve.data.encoding.levels import check_reference
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.formula.terms import Variable
from ucurve.data.reading.table import Table
from ucurve.errors import InputError, Note, gathered
from ucurve.numerics.arrays import Floats, Ints, ranked
from ucurve.numerics.columns import summarise

MOST_LEVELS, MOST_ABSORBED = 5_000, 5_000_000

# With fewer rows, labels that never repeat may be chance.
_ROWS_TO_KNOW_AN_IDENTIFIER = 20
# With so many levels for each row, labels all but name the rows; and with so many, they are thin.
_NEAR_UNIQUE, _THIN = 0.75, 0.2


def learn_features(
    X: Floats,
    w: Floats,
    variables: Sequence[Variable],
    levels: dict[int, list[str]],
    rows: Ints,
    recipe: Recipe,
) -> tuple[Floats, dict[int, Feature], list[Note]]:
    """Learn each feature from the usable rows, and leave out those that say nothing."""
    summary = summarise(X, w)
    if (np.maximum(summary.high, -summary.low) > LARGEST).any():
        check_size(X, [variable.name for variable in variables], rows)
    features = {}
    empty, identifiers = {}, {}
    means, lows, highs, _, gaps = (column.tolist() for column in summary)
    for j, variable in enumerate(variables):
        figures = {} if j in levels else {"mean": means[j], "low": lows[j], "high": highs[j]}
        name, expression = variable.name, variable.expression
        feature = Feature(name, gaps=gaps[j] > 0, expression=expression, **figures)
        if not summary.weight[j]:
            empty[name] = ""
        elif j not in levels:
            features[j] = feature
        elif variable.is_absorbed:
            X[:, j], features[j] = _category(feature, X[:, j], w, levels[j], MOST_ABSORBED)
        elif _is_identifier(X[:, j], is_wanted=expression or name in recipe.verbatim):
            identifiers[name] = ""
        else:
            X[:, j], features[j] = _category(feature, X[:, j], w, levels[j])
            check_reference(variable, features[j].levels)
    notes = gathered("missing", "Left out {}: every value is missing.", empty, most=8)
    message = "Left out {}: a label that hardly ever repeats predicts nothing."
    notes += gathered("identifier", message, identifiers, most=8)
    gappy = {feature.name: "" for feature in features.values() if feature.gaps}
    message = (
        "Values are missing in {}. A number gets the mean and an indicator, and a category "
        'a level of its own; missing="drop" takes complete rows instead.'
    )
    notes += gathered("missing", message, gappy, most=8)
    if variables and not any(f.gaps or lows[j] < highs[j] for j, f in features.items()):
        raise InputError("No predictor is left that varies.", hint=" ".join(map(str, notes)))
    return X if len(features) == len(variables) else X[:, list(features)], features, notes


def _is_identifier(positions: Floats, *, is_wanted: object) -> bool:
    """Whether labels all but name the rows; or, if the caller wants them, never repeat."""
    known = positions if is_wanted else positions[~np.isnan(positions)]
    least = len(known) * (1 if is_wanted else _NEAR_UNIQUE)
    return len(known) >= _ROWS_TO_KNOW_AN_IDENTIFIER and len(np.unique(known)) >= least


def check_text(
    table: Table, X: Floats, variables: Sequence[Variable], levels: Iterable[int]
) -> None:
    """Refuse text that looks like quantities, if as a category it would have few rows a level."""
    for j in levels:
        name = variables[j].name
        if (examples := table.doubts.detail("as-text", name)) is None:
            continue
        distinct, has_fractions = len(np.unique(X[:, j])), re.search(r"\d[.,]\d", examples)
        if _THIN * len(X) < distinct and (distinct < len(X) or has_fractions):
            raise InputError(
                f"The column {name!r} holds text that looks like numbers or dates, {examples}.",
                hint="If it is those, convert it, take off its units, or give date_format=. If it "
                "is labels, name it in categorical= or drop=.",
            )


def with_clock(feature: Feature, table: Table) -> Feature:
    """A feature that says if its column holds dates, and in which time zone."""
    if feature.is_categorical or feature.expression or table.is_matrix:
        return feature
    dtype = table.column(feature.name).dtype
    if dtype not in (pl.Date, pl.Datetime):
        return feature
    return replace(feature, is_date=True, time_zone=getattr(dtype, "time_zone", None))


def _category(
    feature: Feature, positions: Floats, w: Floats, levels: Sequence[str], most: int = MOST_LEVELS
) -> tuple[Ints, Feature]:
    """Renumber a category by the levels that occur, with its gaps as one more."""
    seen, renumbered = ranked(np.fmin(positions, len(levels)).astype(np.int64))
    if len(seen) > most:
        raise InputError(
            f"The column {feature.name!r} has {len(seen):,} levels; the limit is {most:,}.",
            hint="Leave it out with drop=, or merge its rare levels. A fixed effect may have more: "
            "y ~ x | firm.",
        )
    named = [*levels, MISSING]
    shares = tuple((np.bincount(renumbered, w) / w.sum()).tolist())
    return renumbered, replace(
        feature, levels=tuple(named[k] for k in seen.tolist()), shares=shares
    )
