"""Classes, learnt from a column of labels and what the caller says of them."""

import json
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ucurve.data.encoding.levels import in_one_case
from ucurve.data.reading import values
from ucurve.data.reading.cells import BLANKS, as_text
from ucurve.data.reading.files import read_file
from ucurve.data.reading.formats import check_exists
from ucurve.data.reading.meaning import Doubts
from ucurve.data.reading.options import Reading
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
    """A class's position, however its label is typed: 1, 1.0 and "1" are one."""
    if str(label) in classes.labels:
        return classes.labels.index(str(label))
    *known, wanted = values.labels(pl.Series([*classes.labels, str(label).strip()]))
    if classes.type == "bool":
        wanted = {"0": "false", "1": "true"}.get(wanted, wanted)
    if wanted not in known:
        hint = suggest(label, classes.labels)
        raise InputError(f"There is no class {label!r} {role}.", hint=hint)
    return list(known).index(wanted)


def _cost_matrix(classes: Classes, given: Any) -> Floats:
    """The cost matrix. A pair that is not given costs 1 if it is a mistake, and else 0."""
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
    """The costs in JSON, or in a table with a row a true class, named in its first column."""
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
    cells = {column.name: values.numbers(column.replace(BLANKS, None)) for column in rest}
    return {
        true: {name: costs[i] for name, costs in cells.items() if not np.isnan(costs[i])}
        for i, true in enumerate(first)
    }


def _labels_and_type(column: pl.Series) -> tuple[pl.Series, str]:
    if column.dtype in (pl.Date, pl.Datetime):
        times = column.cast(pl.Datetime("us")).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        return times.str.strip_suffix(" 00:00:00"), "date"
    if values.is_text(column) or column.dtype.is_temporal():
        # An accent may be one character or two. Each class keeps the spelling that it first had.
        first = pl.col("text").first().over(pl.col("text").str.normalize())
        return as_text(column).to_frame("text").select(first).to_series(), "text"
    if column.dtype == pl.Boolean or column.dtype.is_integer():
        return column.cast(pl.String), "bool" if column.dtype == pl.Boolean else "int"
    numbers = values.numbers(column)
    if (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**53:
        return pl.Series(numbers.astype(np.int64)).cast(pl.String), "int"
    return pl.Series(numbers).cast(pl.String), "float"


def learn_classes(
    column: pl.Series, name: str, ranks: pl.Series | None, doubts: Doubts | None
) -> tuple[Floats, Classes]:
    """Each row's class, from a column with no gaps. Classes are sorted, or go by ``ranks``.

    With ``doubts`` to note it in, classes that differ only in letter case are merged.
    """
    text, kind = _labels_and_type(column)
    if kind == "text" and doubts is not None:
        text = in_one_case(text, name, doubts)
    if ranks is None:
        labels = values.levels_of(text)
    else:
        labels = text.gather(ranks.arg_sort()).unique(maintain_order=True).to_list()
    if len(labels) == 1:
        raise InputError(
            f"The target {name!r} is constant: one class, {labels[0]!r}, has all "
            f"{len(text):,} rows.",
            hint="There is nothing to predict; choose a column that varies.",
        )
    if len(labels) > min(MOST_CLASSES, max(len(text) // 2, 3)):
        raise InputError(
            f"The target {name!r} has {len(labels):,} different values in {len(text):,} rows, "
            f"such as {listing(labels, most=3)}. That looks like an identifier or a measurement.",
            hint=f"There may be up to {MOST_CLASSES} classes, and each needs several rows.",
        )
    return values.codes(text, labels), Classes(tuple(labels), kind)
