"""``uc.check`` and ``uc.read``: a table as ucurve sees it, before anything is fitted."""

from __future__ import annotations

from os import PathLike
from typing import Unpack

import polars as pl

from ucurve.api.inputs import Inputs
from ucurve.assess.splits.plan import make_plan
from ucurve.checks.findings import findings
from ucurve.data.reading.options import Reading
from ucurve.data.reading.sources import as_table
from ucurve.engines.workspace import Workspace
from ucurve.errors import Note, warn
from ucurve.numerics.threads import threads
from ucurve.options import Column, Data, ReadingOptions, TableOptions, with_defaults
from ucurve.signatures import with_options


@with_options
def check(data: Data = None, target: Column = None, **options: Unpack[TableOptions]) -> list[Note]:
    """Find what would make a result mislead. :func:`compare` and :func:`fit` warn of the same.

    Args:
        data: A table, in any form that :func:`compare` takes.
        target: The name of the column to predict, its values, or a formula.

    Returns:
        A :class:`Note` for each finding.

    Example:
        >>> uc.check(example="diabetes")
        []
    """
    inputs = Inputs.of(data, target, with_defaults(TableOptions, options))
    with threads(None):
        sample, scheme = inputs.split(*inputs.read())
        plan = make_plan(sample, scheme, nest=False)
        return findings(Workspace(sample, plan.everything, plan.fewest), plan)


@with_options
def read(path: str | PathLike[str], **options: Unpack[ReadingOptions]) -> pl.DataFrame:
    """A file as a Polars frame, with its numbers and dates understood.

    Args:
        path: A CSV, Excel or Parquet file, or a folder or glob of them.

    Returns:
        The table, as ucurve would see it.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("sales.csv").write_text("item;price\\ntea;2,50\\n")
        >>> uc.read("sales.csv").row(0)
        ('tea', 2.5)
    """
    table = as_table(path, Reading.of(with_defaults(ReadingOptions, options)))
    frame = table.to_polars()
    warn(table.notes)
    return frame
