"""``ucurve export``."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import ucurve as uc
from ucurve.cli.options import Costs, Keep, ModelFile, Original, Threshold
from ucurve.cli.output import show, tell
from ucurve.errors import InputError, check_choice


def export(
    model: ModelFile,
    to: Annotated[str, Option(metavar="FORM", help="sql, or xlsx for a rating table.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write here. SQL is printed by default.")
    ] = None,
    dialect: Annotated[
        str | None,
        Option(metavar="NAME", help="duckdb (the default), postgres, sqlite or another."),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table that the query reads; data by default.")
    ] = None,
    keep: Keep = None,
    threshold: Threshold = None,
    costs: Costs = None,
    original: Original = False,
    bands: Annotated[
        int | None, Option(metavar="N", help="The most bands for a curve; 20 by default.")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="The training table, which --bands needs.")
    ] = None,
) -> None:
    """Write a saved model as SQL, or as a workbook."""
    from ucurve.export.rating import BANDS
    from ucurve.report.text import clean
    from ucurve.storage.atomic import write_files
    from ucurve.storage.model_file import FILE_NAME

    check_choice("form to export to", to, ("sql", "xlsx"))
    of_sql = {"dialect": dialect, "table": table, "keep": keep, "threshold": threshold}
    others = of_sql | {"costs": costs, "original": original or None}
    for flag, value in (others if to == "xlsx" else {"bands": bands, "data": data}).items():
        if value is not None:
            raise InputError(f"--{flag} does not go with --to {to}.")
    if to == "sql" and out is not None and out.suffix.lower() == ".xlsx":
        raise InputError(
            "SQL is text, and can't go in a workbook.", hint="Use --to xlsx, or a .sql file."
        )
    loaded, inputs = uc.load(model), [model, model / FILE_NAME, *([costs] if costs else [])]
    if to == "xlsx":
        if out is None:
            raise InputError("A workbook needs a name.", hint="Give it as --out rates.xlsx.")
        error = loaded._write_workbook(out, BANDS if bands is None else bands, data, inputs)
        tell(f"Wrote {out}. {error}")
        return
    query = loaded.to_sql(
        "data" if table is None else table,
        dialect or "duckdb",
        keep=keep or (),
        threshold=threshold,
        costs=costs,
        original=original,
    )
    if out is None:
        show(
            ("\n".join(map(clean, query.split("\n"))) if sys.stdout.isatty() else query) + "\n",
            color=True,
        )
        return
    write_files({out: lambda file: file.write(f"{query}\n".encode())}, inputs)
    tell(f"Wrote {out}")
