"""A caller's arguments, turned into a sample and a way to split it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any, Self

import numpy as np
import polars as pl

from ucurve.assess.splits.columns import groups_of, labels_of, times_of
from ucurve.assess.splits.plan import FOLDS, Scheme
from ucurve.assess.splits.splitters import TableSplitter
from ucurve.checks import independence
from ucurve.checks.corrections import corrected
from ucurve.data.bases.basis import BasisFunction
from ucurve.data.encoding.offset import ROLES
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.formula.syntax import parse_formula
from ucurve.data.holidays import known_years
from ucurve.data.reading.examples import load_example
from ucurve.data.reading.frames import check_indexes
from ucurve.data.reading.options import EVERY_COLUMN, Reading
from ucurve.data.reading.sources import as_table
from ucurve.data.reading.table import Table, column_names
from ucurve.data.sample import Sample, make_sample
from ucurve.errors import InputError, Note
from ucurve.numerics.arrays import Flags, is_nested
from ucurve.options import Column, Data, RunOptions, with_defaults

# A longer list of texts is a group for each row.
_MOST_NAMES = 3
_WITHIN = Note(
    "within-groups",
    "The fixed effects tell the groups apart, so rows are held out within groups. The held-out "
    "error is that on new rows of known groups.",
)
_SIDE_ROLES = ("weights", "group", "time", "fold", "counts", *ROLES)


@dataclass(frozen=True)
class Inputs:
    """The arguments that say what the data is, and what each column is for."""

    data: Data
    target: Column
    options: RunOptions

    @classmethod
    def of(cls, data: Data, target: Column, options: Mapping[str, Any]) -> Self:
        return cls(data, target, with_defaults(RunOptions, options))

    @property
    def roles(self) -> dict[str, Column]:
        """The columns that are not plain predictors, by what each is for."""
        roles = {role: value for role, value in self.options.items() if role in _SIDE_ROLES}
        return roles | dict(zip(("group", "second group"), self.groups, strict=False))

    @property
    def groups(self) -> list[Column]:
        """The one column that rows are grouped by, or the two."""
        given = self.options["group"]
        is_list = isinstance(given, list | tuple) and all(isinstance(n, str) for n in given[:4])
        if not is_list or not 0 < len(given) <= _MOST_NAMES:
            return [] if given is None else [given]
        if len(given) > 2:
            raise InputError(f"group= takes one or two columns, not {len(given)}.")
        return list(dict.fromkeys(given))

    def read(self) -> tuple[Table, Sample]:
        table, target = self.table()
        table.source_notes += check_indexes(self.data, self.roles | {"target": target})
        return table, self.sample(table, target)

    def sample(self, table: Table, target: Column, among: Flags | None = None) -> Sample:
        recipe, target = self.recipe(table, target)
        given = self.roles | {"target": target}
        sample = make_sample(table, recipe, given, self.options, among)
        meant, notes = corrected(recipe, sample, table)
        if meant != recipe:
            sample = make_sample(table, meant, given, self.options, among)
        return replace(sample, notes=(*sample.notes, *notes))

    def split(self, table: Table, sample: Sample) -> tuple[Sample, Scheme]:
        """The way to split, which allows for whatever plainly joins the rows.

        If that is time, the sample gains its calendar effects.
        """
        is_shuffled = isinstance(cv := self.options["cv"], str) and cv == "shuffled"
        scheme = self.scheme(table, sample)
        is_random = isinstance(scheme.cv, str | Number | None) and not is_shuffled
        is_within = scheme.clusters and scheme.groups is None and scheme.times is None
        if is_within and scheme.cv is not None:
            return replace(sample, notes=(*sample.notes, _WITHIN)), scheme
        is_settled = sample.copies is not None or scheme.times is not None or sample.design.absorbed
        if not is_random or is_settled:
            return sample, scheme
        if (copies := independence.copies(sample)) is not None:
            sample = replace(sample, originals=copies[0])
        if scheme.groups is not None:
            return sample, scheme
        can_go_forward = not isinstance(scheme.cv, str) and self.options["repeats"] == 1
        if can_go_forward and (note := independence.time_order(sample, table)) is not None:
            timed = replace(self, options=self.options | {"time": note.columns[0]})
            target = sample.recipe.target if self.target is None else self.target
            again = timed.sample(table, target, sample.kept)
            sample = replace(again, originals=sample.originals, notes=(*again.notes, note))
            return sample, timed.scheme(table, sample)
        joined = independence.entities(sample, table)
        if joined is None or (copies is not None and np.array_equal(joined[0], copies[0])):
            joined = copies
        if joined is None:
            return sample, scheme
        return replace(sample, notes=(*sample.notes, joined[1])), replace(scheme, groups=joined[0])

    def recipe(self, table: Table, target: Column) -> tuple[Recipe, Column]:
        """The role of each of a table's columns, and the target by its own name."""
        if target is None:
            raise InputError("Which column should be predicted?", hint="Name it with target=.")
        if isinstance(target, str) and (target in table or "~" not in target):
            target = table.resolve(target, "to use as the target")
        roles = {
            role: table.resolve(name, f"to use as the {role}")
            for role, name in self.roles.items()
            if isinstance(name, str)
        }
        for name in table.na_values.keys() - {EVERY_COLUMN, _name_of(target)}:
            table.require(name, "to take missing values from")
        dropped = column_names(table, self.options["drop"], "to drop")
        aside = (name for role, name in roles.items() if role != "time")
        taken = {*dropped, *aside, *[target] * isinstance(target, str)}
        categorical = column_names(table, self.options["categorical"], "to treat as a category")
        recipe = Recipe(
            target=_name_of(target),
            predictors=tuple(name for name in table.names if name not in taken),
            categorical=tuple(categorical),
            weights=roles.get("weights"),
            missing=self.options["missing"],
            task=self.options["task"],
            exposure=roles.get("exposure"),
            offset=roles.get("offset"),
            counts=roles.get("counts"),
            time=roles.get("time"),
            levels=self.options["levels"],
            verbatim=tuple(categorical),
            groups=tuple(name for role, name in roles.items() if role.endswith("group")),
        )
        if isinstance(target, str) and target not in table and "~" in target:
            recipe = _with_formula(recipe, target, table, dropped, self.options["bases"] or {})
        if not recipe.predictors and recipe.formula is None:
            raise InputError("The data has no column to predict from.")
        if (place := self.options["holidays"]) is not None:
            recipe = replace(recipe, holidays=dict.fromkeys(_dates(recipe, table, place), place))
        needed = {*recipe.predictors, recipe.exposure, recipe.offset}
        return replace(recipe, predictors=tuple(n for n in table.names if n in needed)), target

    def scheme(self, table: Table, sample: Sample) -> Scheme:
        """The way to split, with its columns cut down to the rows that are kept."""
        options, rows = self.options, sample.table_rows
        cv = FOLDS if is_auto(options["cv"]) else options["cv"]
        if _is_index_pairs(cv):
            from sklearn.model_selection import check_cv

            cv = check_cv(cv)
        if options["fold"] is not None:
            if not isinstance(cv, int) or cv != FOLDS:
                raise InputError("Give the folds in fold= or in cv=, not both.")
            cv = labels_of(table, options["fold"], "fold", rows)
        elif hasattr(cv, "get_n_splits"):
            if sample.copies is not None:
                raise InputError(
                    "A scikit-learn splitter divides rows, and with counts a row is many cases.",
                    hint="Give a number of folds, or each row's fold.",
                )
            ranks = labels_of(table, self.groups[0], "group", rows).codes if self.groups else None
            cv = TableSplitter(cv, rows, table.height, ranks)
        elif not isinstance(cv, str | Number | None):
            cv = labels_of(table, cv, "fold", rows)
        clusters = tuple(groups_of(table, given, "group", rows) for given in self.groups)
        # A group that was held out would leave no rows to estimate its own fixed effects from.
        effects = [sample.X[:, j].astype(np.int64) for j in sample.design.absorbed]
        apart = (g for g in clusters if not any(is_nested(levels, g) for levels in effects))
        times = times_of(table, options["time"], rows)
        groups = None if times is not None and effects else next(apart, None)
        return Scheme(
            cv, groups, times, options["repeats"], options["test_share"], options["seed"], clusters
        )

    def table(self) -> tuple[Table, Column]:
        data, target, example = self.data, self.target, self.options["example"]
        if (data is None) == (example is None):
            raise InputError("Give either a table or example=.")
        if example is not None:
            data, usual = load_example(example)
            target = usual if target is None else target
        return as_table(data, Reading.of(self.options)), target


def _is_index_pairs(cv: Any) -> bool:
    """Whether ``cv`` holds (train, test) rows, as scikit-learn's may."""
    first = cv[0] if isinstance(cv, list | tuple) and cv else None
    return isinstance(cv, Iterator) or (isinstance(first, list | tuple) and len(first) == 2)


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
    predictors = tuple(name for name in table.names if name in named)
    called = {name: basis for name, basis in bases.items() if any(n.is_call(name) for n in nodes)}
    return replace(recipe, target=str(left), predictors=predictors, formula=text, bases=called)


def _dates(recipe: Recipe, table: Table, place: Any) -> list[str]:
    """The predictors that get holidays: the time, or else all that hold dates."""
    if not isinstance(place, str):
        raise InputError(f"holidays= names a place, unlike {place!r}.", 'Write holidays="US".')
    known_years(place)
    if recipe.formula is not None:
        hint = f'Add the term holiday({recipe.time or "day"}, "{place}") instead.'
        raise InputError("A formula names all its terms, so it takes no holidays=.", hint=hint)
    if recipe.time in recipe.predictors:
        return [recipe.time]
    names = (name for name in recipe.predictors if name not in recipe.categorical)
    if not (dates := [n for n in names if table.column(n).dtype in (pl.Date, pl.Datetime)]):
        raise InputError(
            "holidays= needs a predictor that holds dates, and there is none.",
            hint="Write them as 2024-12-31, or say how they are written with date_format=.",
        )
    return dates


def _name_of(target: Column) -> str:
    name = target if isinstance(target, str) else getattr(target, "name", None)
    return name if isinstance(name, str) and name else "y"
