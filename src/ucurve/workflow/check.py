"""``uc.check`` and ``uc.read``: a table as ucurve sees it, before anything is fitted."""

from os import PathLike
from typing import Any, Unpack

import polars as pl

from ucurve.assess.plan import make_plan
from ucurve.data.encoding.target import TargetOptions
from ucurve.data.reading.options import Reading, ReadingOptions
from ucurve.data.reading.sources import Data, as_table
from ucurve.engines.workspace import Workspace
from ucurve.errors import Note
from ucurve.numerics.threads import threads
from ucurve.responses.distribution import Distribution
from ucurve.workflow.arguments import with_arguments_of
from ucurve.workflow.checks import findings
from ucurve.workflow.compare import compare
from ucurve.workflow.inputs import Column, Inputs, Names, Roles, Splitting, warn


@with_arguments_of(compare)
def check(
    data: Data = None,
    target: Column = None,
    *,
    example: str | None = None,
    drop: Names = (),
    categorical: Names = (),
    levels: str | None = None,
    weights: Column = None,
    group: Column = None,
    time: Column = None,
    fold: Column = None,
    counts: Column = None,
    exposure: Column = None,
    offset: Column = None,
    family: str | Distribution | None = None,
    power: float | None = None,
    task: str | None = None,
    positive: Any = None,
    costs: Any = None,
    missing: str = "impute",
    **reading: Unpack[ReadingOptions],
) -> list[Note]:
    """What would make a result mislead. :func:`compare` and :func:`fit` warn of the same.

    Args:
        target: The name of the column to predict, its values, or a formula.

    Returns:
        A :class:`Note` for each finding.

    Example:
        >>> uc.check(example="diabetes")
        []
    """
    roles = Roles(drop, categorical, weights, group, time, fold, counts, exposure, offset, levels)
    options = TargetOptions(task, positive, costs, family, power)
    inputs = Inputs(data, target, example, roles, options, missing, reading=reading)
    with threads(None):
        table, sample = inputs.read()
        sample, scheme = inputs.split(table, sample, Splitting())
        plan = make_plan(sample, scheme, nest=False)
        return findings(Workspace(sample, plan.everything, plan.fewest), plan)


def read(path: str | PathLike[str], **reading: Unpack[ReadingOptions]) -> pl.DataFrame:
    """A file as a Polars frame, with its numbers and dates understood.

    Args:
        path: A CSV, Excel or Parquet file, or a folder or glob of them.
        **reading: How to read a file, as in :func:`compare`.

    Returns:
        The table, as ucurve would see it.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("sales.csv").write_text("item;price\\ntea;2,50\\n")
        >>> uc.read("sales.csv").row(0)
        ('tea', 2.5)
    """
    table = as_table(path, Reading.of(reading))
    frame = table.to_polars()
    warn(table.notes)
    return frame
