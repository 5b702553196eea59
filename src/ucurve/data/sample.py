"""A table and a target, made into the numbers that every method fits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

import numpy as np
import polars as pl

from ucurve.data import values
from ucurve.data.classes import Classes
from ucurve.data.design import Design
from ucurve.data.features import LARGEST, MISSING, Feature, check_size
from ucurve.data.formula.evaluate import evaluate
from ucurve.data.formula.terms import Formula, Variable
from ucurve.data.table import Table, as_column
from ucurve.data.target import TASKS, Target
from ucurve.errors import InputError, Note, check_choice, count, listing
from ucurve.numerics.arrays import Flags, Floats, Ints, frozen
from ucurve.numerics.columns import summarise

MOST_LEVELS = 5_000

# With fewer rows, labels that never repeat may be chance.
_ROWS_TO_KNOW_AN_IDENTIFIER = 20


@dataclass(frozen=True)
class Recipe:
    """Which columns of a table a sample is made of. It is saved, to make the sample again.

    With a ``formula``, the ``predictors`` are the columns that it names or that its dot stands for.
    ``decimal`` and ``date_format`` settle what a new file leaves open.
    """

    target: str
    predictors: tuple[str, ...]
    categorical: tuple[str, ...]
    weights: str | None
    missing: str
    task: str | None = None
    formula: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    bases: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("rule for missing values", self.missing, ("impute", "drop"))
        if self.task is not None:
            check_choice("task", self.task, TASKS)


@dataclass(frozen=True, eq=False)
class Sample:
    """The usable rows of a table. ``X`` has a column a feature, and ``w`` has mean 1."""

    recipe: Recipe
    design: Design
    X: Floats
    y: Floats
    w: Floats
    mean_weight: float
    kept: Flags
    notes: tuple[Note, ...]

    def __len__(self) -> int:
        return len(self.y)

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.design.features

    @property
    def classes(self) -> Classes | None:
        return self.design.classes

    @property
    def is_weighted(self) -> bool:
        return bool(self.w.min() < self.w.max())

    def fingerprint(self) -> str:
        """A hash of the targets, the means and some rows: cheap, and enough to catch a slip.

        Values count to 24 bits, which forgives the last digit of a file that was written anew.
        """
        few = self.X[:: max(1, len(self) // 64)]
        # The means of a centred column are all rounding, so they count beside its values.
        sizes = np.fmax.reduce(np.abs(few))
        means = [abs(f.mean) + size for f, size in zip(self.features, sizes, strict=True)]
        cells = np.concatenate([self.y, self.w, few.ravel(), means]) + 0.0
        mantissa, exponent = np.frexp(np.nan_to_num(cells, nan=np.pi))
        digest = sha256(mantissa.astype("<f4").tobytes() + exponent.astype("<i2").tobytes())
        digest.update(repr([feature.levels for feature in self.features]).encode())
        return digest.hexdigest()


def side_column(table: Table, given: Any, role: str) -> pl.Series:
    """A column that is given by its name in the table, or as a value for each row."""
    if isinstance(given, str):
        return table.column(table.resolve(given, f"to use as the {role}"))
    column = as_column(given, role)
    if len(column) != table.height:
        raise InputError(
            f"The {role} has {count(len(column), 'value')}, "
            f"but the data has {count(table.height, 'row')}."
        )
    return column


def make_sample(
    table: Table, recipe: Recipe, target: Any, weights: Any, positive: Any = None, costs: Any = None
) -> Sample:
    """Encode a table. ``target`` and ``weights`` are names of its columns, or values."""
    if recipe.formula is None:
        formula = Formula.additive(recipe.predictors)
    else:
        formula = Formula.parse(recipe.formula, recipe.predictors, recipe.bases)
    if formula.response is not None:
        target = evaluate(formula.response, table)
    outcome = Target(side_column(table, target, "target").alias(recipe.target), recipe.task)
    w = np.ones(table.height)
    if weights is not None:
        w = _weights(side_column(table, weights, "weights"), outcome.gaps)
    X, levels = _predictors(table, formula.variables, recipe.categorical)
    kept, notes = _usable_rows(
        X, outcome.gaps, w, recipe, [variable.name for variable in formula.variables]
    )
    if kept.sum() < 2:
        raise InputError(
            f"Too few rows: {kept.sum()} of {len(w):,} can be used.",
            hint=" ".join(map(str, notes)) or "A model needs at least 2.",
        )
    if not kept.all():
        X, w = X[kept], w[kept]
    y, classes, target_notes = outcome.learn(kept)
    if classes is not None:
        classes = classes.with_choices(positive, costs)
    elif positive is not None or costs is not None:
        raise InputError(
            f"--positive and --costs are for classes, and {recipe.target!r} is taken as a number.",
            hint="Add --task classification.",
        )
    mean_weight = float(w.mean())
    w = w / mean_weight
    X, features, feature_notes = _describe(X, w, formula.variables, levels, kept)
    design = Design.learn(formula, features, X, classes)
    notes += target_notes + feature_notes
    spelling = table.spelling
    decimal = spelling.decimal or spelling.shown_decimal
    recipe = replace(
        recipe, decimal=decimal, date_format=spelling.date_format or spelling.usual_date_format
    )
    notes = table.notes + notes
    return Sample(recipe, design, frozen(X), frozen(y), frozen(w), mean_weight, kept, tuple(notes))


def _weights(column: pl.Series, no_target: Flags) -> Floats:
    w = values.numbers(column)
    if (bad := ~no_target & ~((w >= 0) & (w <= LARGEST))).any():
        row = int(bad.argmax())
        raise InputError(
            f"The weight in row {row + 1} of {column.name!r} is "
            f"{'missing' if np.isnan(w[row]) else f'{w[row]:g}'}.",
            hint="Weights must be finite and not negative; 0 leaves a row out.",
        )
    return w


def _predictors(
    table: Table, variables: Sequence[Variable], categorical: Sequence[str]
) -> tuple[Floats, dict[int, list[str]]]:
    """Every row's predictors, and the levels of those that are categories."""
    plain = not categorical and not any(variable.expression for variable in variables)
    if plain and (view := table.view([variable.name for variable in variables])) is not None:
        return view, {}
    X = np.empty((table.height, len(variables)))
    levels = {}
    for j, variable in enumerate(variables):
        if variable.expression is None:
            is_category = variable.name in categorical or not table.is_numeric(variable.name)
            column = (table.cells if is_category else table.column)(variable.name)
        else:
            column, is_category = (
                evaluate(variable.expression, table, as_labels=variable.categorical),
                variable.categorical,
            )
        if is_category:
            text = values.labels(column)
            levels[j] = values.levels_of(text)
            X[:, j] = values.codes(text, levels[j])
        else:
            X[:, j] = values.numbers(column)
    return X, levels


def _usable_rows(
    X: Floats, no_target: Flags, w: Floats, recipe: Recipe, names: Sequence[str]
) -> tuple[Flags, list[Note]]:
    reasons = [
        (no_target, "missing-target", f"with no {recipe.target!r}", (recipe.target,)),
        (w == 0, "zero-weight", "whose weight is zero", ()),
    ]
    if recipe.missing == "drop":
        gaps = np.isnan(X)
        gappy = tuple(names[j] for j in np.flatnonzero(gaps.any(axis=0)).tolist())
        reasons.append((gaps.any(axis=1), "missing", f"with a gap in {listing(gappy)}", gappy))
    kept = np.ones(len(w), dtype=np.bool_)
    notes = []
    for unusable, code, why, columns in reasons:
        if n := int((unusable & kept).sum()):
            notes.append(Note(code, f"Left out {count(n, 'row')} {why}.", columns))
            kept &= ~unusable
    return kept, notes


def _describe(
    X: Floats, w: Floats, variables: Sequence[Variable], levels: dict[int, list[str]], kept: Flags
) -> tuple[Floats, dict[int, Feature], list[Note]]:
    """Learn each feature from the usable rows, and leave out those that say nothing."""
    summary = summarise(X, w)
    if (np.maximum(summary.high, -summary.low) > LARGEST).any():
        check_size(X, [variable.name for variable in variables], np.flatnonzero(kept))
    features = {}
    empty, identifiers = [], []
    means, lows, highs, _, gaps = (column.tolist() for column in summary)
    for j, variable in enumerate(variables):
        figures = {} if j in levels else {"mean": means[j], "low": lows[j], "high": highs[j]}
        feature = Feature(
            variable.name, gaps=gaps[j] > 0, expression=variable.expression, **figures
        )
        if not summary.weight[j]:
            empty.append(feature.name)
        elif j not in levels:
            features[j] = feature
        elif len(np.unique(X[:, j])) == len(X) >= _ROWS_TO_KNOW_AN_IDENTIFIER:
            identifiers.append(feature.name)
        else:
            X[:, j], features[j] = _category(feature, X[:, j], w, levels[j])
    gappy = [feature.name for feature in features.values() if feature.gaps]
    notes = [
        Note(code, message.format(listing(columns)), tuple(columns))
        for code, columns, message in (
            ("missing", empty, "Left out {}: every value is missing."),
            (
                "identifier",
                identifiers,
                "Left out {}: a label that never repeats predicts nothing. --drop does the same.",
            ),
            (
                "missing",
                gappy,
                "Values are missing in {}. A number gets the mean and an indicator, and a category "
                "a level of its own; --missing drop takes complete rows instead.",
            ),
        )
        if columns
    ]
    if variables and not any(f.gaps or lows[j] < highs[j] for j, f in features.items()):
        raise InputError("No predictor is left that varies.", hint=" ".join(map(str, notes)))
    return X if len(features) == len(variables) else X[:, list(features)], features, notes


def _category(
    feature: Feature, places: Floats, w: Floats, levels: Sequence[str]
) -> tuple[Ints, Feature]:
    """Renumber a category by the levels that occur, with its gaps as one more."""
    found, renumbered = np.unique(np.nan_to_num(places, nan=len(levels)), return_inverse=True)
    if len(found) > MOST_LEVELS:
        raise InputError(
            f"The column {feature.name!r} has {len(found):,} levels; the limit is {MOST_LEVELS:,}.",
            hint="Leave it out with --drop, or merge its rare levels.",
        )
    named = [*levels, MISSING]
    shares = np.bincount(renumbered, w) / w.sum()
    return renumbered, replace(
        feature, levels=tuple(named[int(k)] for k in found), shares=tuple(shares.tolist())
    )
