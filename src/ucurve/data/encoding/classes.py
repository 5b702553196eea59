"""From a column of labels, and what the caller says of them, to classes."""

import json
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ucurve.data.reading import values
from ucurve.data.reading.files import Reading, check_exists, read_file
from ucurve.errors import InputError, check_between, listing, suggest
from ucurve.numerics.arrays import Floats
from ucurve.responses.classes import Classes

MOST_CLASSES = 100


def with_choices(classes: Classes, positive: object, costs: Any) -> Classes:
    """The classes, with the caller's class of interest and costs."""
    default = 1 if len(classes) == 2 else None
    return replace(
        classes,
        positive=default if positive is None else _index(classes, positive, "to call positive"),
        costs=None if costs is None else _cost_matrix(classes, costs),
    )


def _index(classes: Classes, label: object, role: str) -> int:
    """Where a class is, however its label is typed: 1, 1.0 and "1" are one."""
    if str(label) in classes.labels:
        return classes.labels.index(str(label))
    *known, wanted = values.labels(pl.Series([*classes.labels, str(label).strip()]))
    if classes.type == "bool":
        wanted = {"0": "false", "1": "true"}.get(wanted, wanted)
    if wanted not in known:
        raise InputError(
            f"There is no class {label!r} {role}.", hint=suggest(label, classes.labels)
        )
    return list(known).index(wanted)


def _cost_matrix(classes: Classes, given: Any) -> Floats:
    """A pair that is not given costs 1 if it is a mistake, and else 0."""
    if isinstance(given, str | PathLike):
        given = _read_costs(Path(given).expanduser())
    if not isinstance(given, Mapping) or not all(isinstance(r, Mapping) for r in given.values()):
        raise InputError(
            "costs must map each true class to the cost of each predicted one.",
            hint=f"For example {{{classes.labels[1]!r}: {{{classes.labels[0]!r}: 5}}}}.",
        )
    matrix = 1 - np.eye(len(classes))
    for true, row in given.items():
        for predicted, cost in row.items():
            cell = _index(classes, true, "in the costs"), _index(classes, predicted, "in the costs")
            what = f"The cost of predicting {predicted!r} for {true!r}"
            matrix[cell] = check_between(what, cost, -1e15, 1e15)
    return matrix


def _read_costs(path: Path) -> Any:
    """JSON, or a table with a row a true class, named in its first column."""
    if path.suffix.lower() == ".json":
        check_exists(path)
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"Can't read the costs in {str(path)!r}: {error}.") from error
    first, *rest = read_file(path, Reading(header_row=1), row_names=True).frame.get_columns()
    if first.n_unique() < len(first) or not rest:
        raise InputError(
            f"{str(path)!r} must have a row for each true class, named in its first column, and a "
            "column for each predicted class."
        )
    cells = {column.name: values.numbers(column) for column in rest}
    return {
        true: {name: costs[i] for name, costs in cells.items() if not np.isnan(costs[i])}
        for i, true in enumerate(first)
    }


def learn_classes(column: pl.Series, is_text: bool) -> tuple[Floats, Classes]:
    """The position of each row's class, from a column with no gaps."""
    if is_text:
        text, kind = column.cast(pl.String), "text"
    elif set((text := values.labels(column).str.to_lowercase()).unique()) <= {"true", "false"}:
        kind = "bool"
    else:
        numbers = values.numbers(column)
        whole = (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**53
        text = pl.Series(numbers.astype(np.int64) if whole else numbers).cast(pl.String)
        kind = "int" if whole else "float"
    labels = values.levels_of(text)
    if len(labels) == 1:
        raise InputError(
            f"The target {column.name!r} is constant: one class, {labels[0]!r}, has all "
            f"{len(text):,} "
            "rows.",
            hint="There is nothing to predict; choose a column that varies.",
        )
    if len(labels) > min(MOST_CLASSES, max(len(text) // 2, 3)):
        raise InputError(
            f"The target {column.name!r} has {len(labels):,} different values in {len(text):,} "
            "rows, "
            f"such as {listing(labels, most=3)}. That looks like an identifier or a measurement.",
            hint=f"There may be up to {MOST_CLASSES} classes, and each needs several rows.",
        )
    return values.codes(text, labels), Classes(tuple(labels), kind)
