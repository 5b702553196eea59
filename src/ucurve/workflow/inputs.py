"""From a caller's arguments to a sample and a way to split it."""

import inspect
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Number
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from ucurve.assess.plan import FOLDS, Labels, Scheme
from ucurve.assess.splitters import TableSplitter
from ucurve.data.bases.basis import BasisFunction
from ucurve.data.encoding.columns import side_column
from ucurve.data.encoding.design import Design
from ucurve.data.encoding.offset import ROLES
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.encoding.target import TargetOptions
from ucurve.data.formula.syntax import parse_formula
from ucurve.data.reading import values
from ucurve.data.reading.examples import load_example
from ucurve.data.reading.frames import as_cells, check_indexes
from ucurve.data.reading.options import EVERY_COLUMN, Reading
from ucurve.data.reading.sources import Data, as_table
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample, make_sample
from ucurve.errors import InputError, Note, UcurveWarning, count
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.workflow import independence
from ucurve.workflow.corrections import corrected

Column: TypeAlias = Any
"""The name of a column of the table, or a value for each of its rows."""

Names: TypeAlias = str | Sequence[str]

_SIDE_ROLES = ("weights", "group", "time", "fold", "counts", *ROLES)


@dataclass(frozen=True)
class Roles:
    """The columns that are not plain predictors, by what each is for."""

    drop: Names = ()
    categorical: Names = ()
    weights: Column = None
    group: Column = None
    time: Column = None
    fold: Column = None
    counts: Column = None
    exposure: Column = None
    offset: Column = None
    levels: str | None = None


@dataclass(frozen=True)
class Splitting:
    """How rows are held out."""

    cv: Any = FOLDS
    repeats: int = 1
    test_share: float | None = None
    seed: int = 0


@dataclass(frozen=True)
class Inputs:
    """The arguments that say what the data is, and what each column is for."""

    data: Data
    target: Column
    example: str | None = None
    roles: Roles = Roles()
    options: TargetOptions = field(default_factory=TargetOptions)
    missing: str = "impute"
    bases: Mapping[str, BasisFunction] | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)

    def read(self) -> tuple[Table, Sample]:
        table, target = self.table()
        table.source_notes += check_indexes(self.data, vars(self.roles) | {"target": target})
        return table, self.sample(table, target)

    def sample(self, table: Table, target: Column, among: Flags | None = None) -> Sample:
        recipe, target = self.recipe(table, target)
        given = vars(self.roles) | {"target": target}
        sample = make_sample(table, recipe, given, self.options, among)
        meant, notes = corrected(recipe, sample, table)
        if meant != recipe:
            sample = make_sample(table, meant, given, self.options, among)
        return replace(sample, notes=(*sample.notes, *notes))

    def split(self, table: Table, sample: Sample, splitting: Splitting) -> tuple[Sample, Scheme]:
        """The way to split, which allows for whatever plainly joins the rows.

        If that is time, the sample gains its calendar effects.
        """
        is_shuffled = isinstance(splitting.cv, str) and splitting.cv == "shuffled"
        scheme = self.scheme(table, sample, splitting)
        is_random = isinstance(scheme.cv, str | Number | None) and not is_shuffled
        if not is_random or sample.copies is not None or scheme.times is not None:
            return sample, scheme
        if (copies := independence.copies(sample)) is not None:
            sample = replace(sample, originals=copies[0])
        if scheme.groups is not None:
            return sample, scheme
        can_go_forward = not isinstance(scheme.cv, str) and splitting.repeats == 1
        if can_go_forward and (note := independence.time_order(sample, table)) is not None:
            timed = replace(self, roles=replace(self.roles, time=note.columns[0]))
            again = timed.sample(
                table, sample.recipe.target if self.target is None else self.target, sample.kept
            )
            sample = replace(again, originals=sample.originals, notes=(*again.notes, note))
            return sample, timed.scheme(table, sample, splitting)
        joined = independence.entities(sample, table)
        if joined is None or (copies is not None and np.array_equal(joined[0], copies[0])):
            joined = copies
        if joined is None:
            return sample, scheme
        return replace(sample, notes=(*sample.notes, joined[1])), replace(scheme, groups=joined[0])

    def recipe(self, table: Table, target: Column) -> tuple[Recipe, Column]:
        """What each of a table's columns is for, and the target by its own name."""
        if target is None:
            raise InputError("Which column should be predicted?", hint="Name it with target=.")
        if isinstance(target, str) and (target in table or "~" not in target):
            target = table.resolve(target, "to use as the target")
        given = {role: getattr(self.roles, role) for role in _SIDE_ROLES}
        roles = {
            role: table.resolve(name, f"to use as the {role}")
            for role, name in given.items()
            if isinstance(name, str)
        }
        for name in table.na_values.keys() - {EVERY_COLUMN, _name_of(target)}:
            table.require(name, "to take missing values from")
        dropped = column_names(table, self.roles.drop, "to drop")
        aside = (name for role, name in roles.items() if role != "time")
        taken = {*dropped, *aside, *[target] * isinstance(target, str)}
        categorical = column_names(table, self.roles.categorical, "to treat as a category")
        recipe = Recipe(
            target=_name_of(target),
            predictors=tuple(name for name in table.names if name not in taken),
            categorical=tuple(categorical),
            weights=roles.get("weights"),
            missing=self.missing,
            task=self.options.task,
            exposure=roles.get("exposure"),
            offset=roles.get("offset"),
            counts=roles.get("counts"),
            time=roles.get("time"),
            levels=self.roles.levels,
            verbatim=tuple(categorical),
        )
        if isinstance(target, str) and target not in table and "~" in target:
            recipe = _with_formula(recipe, target, table, dropped, self.bases or {})
        if not recipe.predictors and recipe.formula is None:
            raise InputError("The data has no column to predict from.")
        needed = {*recipe.predictors, recipe.exposure, recipe.offset}
        return replace(recipe, predictors=tuple(n for n in table.names if n in needed)), target

    def scheme(self, table: Table, sample: Sample, splitting: Splitting) -> Scheme:
        """The way to split, with its columns cut down to the rows that are kept."""
        cv, rows = FOLDS if is_auto(splitting.cv) else splitting.cv, sample.table_rows
        if _is_index_pairs(cv):
            from sklearn.model_selection import check_cv

            cv = check_cv(cv)
        if sample.copies is not None and hasattr(cv, "get_n_splits"):
            raise InputError(
                "A scikit-learn splitter divides rows, and with counts a row is many cases.",
                hint="Give a number of folds, or each row's fold.",
            )
        if self.roles.fold is not None:
            if not isinstance(cv, int) or cv != FOLDS:
                raise InputError("Give the folds in fold= or in cv=, not both.")
            cv = _labels(_kept(table, self.roles.fold, "fold", rows))
        elif not (cv is None or isinstance(cv, str | Number) or hasattr(cv, "get_n_splits")):
            cv = _labels(_kept(table, cv, "fold", rows))
        groups, times = (
            codes_of(table, self.roles.group, "group", rows),
            times_of(table, self.roles.time, rows),
        )
        if hasattr(cv, "get_n_splits"):
            ranks = (
                None
                if groups is None
                else _labels(_kept(table, self.roles.group, "group", rows)).codes
            )
            cv = TableSplitter(cv, rows, table.height, ranks)
        return Scheme(cv, groups, times, splitting.repeats, splitting.test_share, splitting.seed)

    def table(self) -> tuple[Table, Column]:
        data, target = self.data, self.target
        if (data is None) == (self.example is None):
            raise InputError("Give either a table or example=.")
        if self.example is not None:
            data, usual = load_example(self.example)
            target = usual if target is None else target
        return as_table(data, Reading.of(self.reading)), target


def _is_index_pairs(cv: Any) -> bool:
    """Whether it holds (train, test) rows, as scikit-learn's ``cv`` may."""
    if isinstance(cv, Iterator):
        return True
    return (
        isinstance(cv, list | tuple)
        and len(cv) > 0
        and isinstance(cv[0], list | tuple)
        and len(cv[0]) == 2
    )


def is_auto(cv: Any) -> bool:
    return isinstance(cv, str) and cv in ("auto", "shuffled")


def _with_formula(
    recipe: Recipe, text: str, table: Table, dropped: list[str], bases: Mapping[str, BasisFunction]
) -> Recipe:
    left, right = parse_formula(text)
    nodes = list(right.walk())
    # T and F may be R's short spelling of a setting.
    named = {name for name in right.columns if name in table or name not in ("T", "F")}
    for name in (*left.columns, *sorted(named)):
        table.require(name, "for the formula")
        if name in dropped:
            raise InputError(f"The formula uses {name!r}, which is also dropped.")
    if not left.columns:
        raise InputError("The left side of the formula names no column.")
    if any(node.op == "dot" for node in nodes):
        named |= set(recipe.predictors) - set(left.columns)
    return replace(
        recipe,
        target=str(left),
        predictors=tuple(name for name in table.names if name in named),
        formula=text,
        bases={name: own for name, own in bases.items() if any(n.is_call(name) for n in nodes)},
    )


def read_again(recipe: Recipe, design: Design, data: Data) -> tuple[Table, Sample]:
    """A saved model's rows, from its table or from (X, y) or (X, y, weights)."""
    rows, *rest = data if isinstance(data, tuple) else (data,)
    table = recipe.prime(as_table(rows))
    if not table.named and len(table.names) == len(recipe.predictors):
        table.name_columns(recipe.predictors)
    table.provide(recipe.predictors)
    given = dict(zip(("target", "weights"), rest, strict=False))
    sample = make_sample(table, recipe, given, TargetOptions(family=design.response.family))
    if sample.response.shape != design.response.shape:
        return table, sample
    return table, replace(sample, design=replace(sample.design, response=design.response))


def codes_of(table: Table, given: Column, role: str, rows: Ints) -> Ints | None:
    """A number for the group or stratum of each of these rows."""
    return None if given is None else _by_first_row(_labels(_kept(table, given, role, rows)))


def times_of(table: Table, given: Column, rows: Ints) -> Floats | None:
    if given is None:
        return None
    times = values.numbers(column := _kept(table, given, "time", rows))
    if not np.isfinite(times).all():
        raise InputError(f"A time in {column.name!r} is not finite.")
    return times


def check_rows(sample: Sample, least: int, purpose: str) -> None:
    if len(sample) < least:
        raise InputError(
            f"Too few rows: {purpose} needs at least {least}, and {len(sample)} can be used.",
            hint=" ".join(map(str, sample.notes)),
        )


def warn(notes: Iterable[Note]) -> None:
    """Issue notes as warnings that point at the caller's own line."""
    level, frame, package = 1, inspect.currentframe(), str(Path(__file__).parents[1])
    while frame and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    for note in notes:
        warnings.warn(note.message, UcurveWarning, stacklevel=level)


def _name_of(target: Column) -> str:
    name = target if isinstance(target, str) else getattr(target, "name", None)
    return name if isinstance(name, str) and name else "y"


def column_names(table: Table, given: Names | None, role: str) -> list[str]:
    """Names of columns. One that is no column's may be a list with commas."""
    names: list[str] = []
    for name in [given] if isinstance(given, str) else map(str, () if given is None else given):
        names += [name] if name in table else [part.strip() for part in name.split(",")]
    return list(dict.fromkeys(table.resolve(name, role) for name in names))


def _kept(table: Table, given: Column, role: str, rows: Ints) -> pl.Series:
    """A column's values on these rows. It may be given for them alone."""
    if not isinstance(given, str) and len(as_cells(given, role).values) == len(rows) < table.height:
        table, given, rows = as_table({role: given}), role, np.arange(len(rows))
    own, name = side_column(table, given, role)
    column = (own.quantities(name, as_dates=True) if role == "time" else own.cells(name)).gather(
        rows
    )
    gaps = values.gaps(column)
    if gaps.any():
        raise InputError(
            f"The {role} is missing in {count(int(gaps.sum()), 'row')} of {column.name!r}, "
            f"first in row {rows[gaps.argmax()] + 1}.",
            hint=f"Every row needs a {role}.",
        )
    return column


def _labels(column: pl.Series) -> Labels:
    if column.dtype.is_integer():
        names, codes = np.unique(column.to_numpy(), return_inverse=True)
        return Labels(codes, list(map(str, names)))
    text = values.labels(column)
    levels = values.levels_of(text)
    return Labels(values.codes(text, levels).astype(np.int64), levels)


def _by_first_row(labels: Labels) -> np.ndarray:
    """Number the groups as they first appear, so that their names do not decide the folds."""
    first = np.unique(labels.codes, return_index=True)[1]
    return np.argsort(np.argsort(first))[labels.codes]
