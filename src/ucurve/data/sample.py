"""A table and a target, made into the numbers that every method fits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ucurve.data import values
from ucurve.data.classes import Classes
from ucurve.data.design import Design
from ucurve.data.features import LARGEST, MISSING, Feature, check_size
from ucurve.data.formula.evaluate import evaluate
from ucurve.data.formula.terms import Formula, Variable
from ucurve.data.table import Table, as_column, stack
from ucurve.data.target import TASKS, Target
from ucurve.errors import InputError, Note, check_choice, count, listing
from ucurve.numerics.arrays import Flags, Floats, Ints, frozen
from ucurve.numerics.columns import summarise

if TYPE_CHECKING:
    from ucurve.data.stream import Stream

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

    def parse(self) -> Formula:
        if self.formula is None:
            return Formula.additive(self.predictors)
        return Formula.parse(self.formula, self.predictors, self.bases)

    def spelt_like(self, table: Table) -> "Recipe":
        """With the decimal mark and the date format that a table has shown."""
        spelling = table.spelling
        return replace(
            self,
            decimal=spelling.decimal or spelling.shown_decimal,
            date_format=spelling.date_format or spelling.usual_date_format,
        )

    def prime(self, table: Table) -> Table:
        """Let more rows be spelt like the first ones, unless they show otherwise."""
        table.spelling.usual_decimal = self.decimal
        table.spelling.usual_date_format = self.date_format
        return table


@dataclass(frozen=True, eq=False)
class Sample:
    """The usable rows of a table. ``X`` has a column a feature, and ``w`` has mean 1.

    With a ``stream``, the arrays hold only its sketch, and all else is of every row.
    """

    recipe: Recipe
    design: Design
    X: Floats
    y: Floats
    w: Floats
    mean_weight: float
    kept: Flags
    notes: tuple[Note, ...]
    positions: Ints | None = None
    stream: "Stream | None" = None

    def __len__(self) -> int:
        return len(self.y) if self.stream is None else int(self.stream.partition.sizes.sum())

    @property
    def row_numbers(self) -> Ints:
        """Where each row is in the caller's table, from 0."""
        return np.flatnonzero(self.kept) if self.positions is None else self.positions[self.kept]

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
        few = self.X[:: max(1, len(self.y) // 64)]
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
    formula = recipe.parse()
    outcome, w = read_outcome(table, recipe, formula, target, weights)
    X, levels = read_predictors(table, formula.variables, recipe.categorical)
    kept, left_out = LeftOut.among(X, outcome.gaps, w, recipe.missing)
    notes = left_out.notes(recipe.target, formula.variables)
    check_enough(int(kept.sum()), len(kept), notes)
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
    said = (*table.notes, *notes, *target_notes, *feature_notes)
    arrays = frozen(X), frozen(y), frozen(w)
    return Sample(
        recipe.spelt_like(table), design, *arrays, mean_weight, kept, said, table.positions
    )


def check_enough(usable: int, rows: int, notes: Sequence[Note]) -> None:
    if usable < 2:
        raise InputError(
            f"Too few rows: {usable} of {rows:,} can be used.",
            hint=" ".join(map(str, notes)) or "A model needs at least 2.",
        )


def read_outcome(
    table: Table, recipe: Recipe, formula: Formula, target: Any, weights: Any
) -> tuple[Target, Floats]:
    """Every row's target and weight."""
    if formula.response is not None:
        target = evaluate(formula.response, table)
    outcome = Target(side_column(table, target, "target").alias(recipe.target), recipe.task)
    if weights is None:
        return outcome, np.ones(table.height)
    return outcome, _weights(side_column(table, weights, "weights"), outcome.gaps)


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


def read_predictors(
    table: Table, variables: Sequence[Variable], categorical: Sequence[str]
) -> tuple[Floats, dict[int, list[str]]]:
    """Every row's predictors, and the levels of those that are categories."""
    plain = not categorical and not any(variable.expression for variable in variables)
    if plain and (view := table.view([variable.name for variable in variables])) is not None:
        return view, {}
    columns, levels = [], {}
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
            columns.append(values.codes(text, levels[j]))
        else:
            columns.append(values.numbers(column))
    return stack(columns, table.height), levels


@dataclass(frozen=True)
class LeftOut:
    """How many rows have no target, else a weight of zero, else a gap; and the gaps' columns."""

    counts: Ints
    gappy: frozenset[int]

    @classmethod
    def among(cls, X: Floats, no_target: Flags, w: Floats, missing: str) -> tuple[Flags, "LeftOut"]:
        """The rows that can be used, and an account of the others."""
        gaps = np.isnan(X if missing == "drop" else X[:, :0])
        kept, counts = np.ones(len(w), dtype=np.bool_), []
        for unusable in (no_target, w == 0, gaps.any(axis=1)):
            counts.append(np.count_nonzero(unusable & kept))
            kept &= ~unusable
        return kept, cls(np.array(counts), frozenset(np.flatnonzero(gaps.any(axis=0)).tolist()))

    def __add__(self, other: "LeftOut") -> "LeftOut":
        return LeftOut(self.counts + other.counts, self.gappy | other.gappy)

    def notes(self, target: str, variables: Sequence[Variable]) -> list[Note]:
        gappy = tuple(variables[j].name for j in sorted(self.gappy))
        reasons = [
            ("missing-target", f"with no {target!r}", (target,)),
            ("zero-weight", "whose weight is zero", ()),
            ("missing", f"with a gap in {listing(gappy)}", gappy),
        ]
        return [
            Note(code, f"Left out {count(n, 'row')} {why}.", columns)
            for n, (code, why, columns) in zip(self.counts.tolist(), reasons, strict=True)
            if n
        ]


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
