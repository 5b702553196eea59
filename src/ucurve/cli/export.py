"""``ucurve export``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ucurve as uc
from ucurve.cli.options import Keep, ModelFile, Original, keywords, with_flags
from ucurve.cli.output import show_data, tell
from ucurve.errors import InputError, check_choice
from ucurve.options import DecisionOptions


@with_flags(DecisionOptions)
def export(
    model: ModelFile,
    to: Annotated[str, Option(metavar="FORM", help="sql, or xlsx for a rating table.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write here. SQL is printed by default.")
    ] = None,
    dialect: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="duckdb (the default), postgres, sqlite, mysql, "
            "spark, bigquery, snowflake or tsql.",
        ),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table that the query reads; data by default.")
    ] = None,
    keep: Keep = None,
    original: Original = False,
    bands: Annotated[
        int | None, Option(metavar="N", help="The most bands for a curve; 20 by default.")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="The training table, which --bands needs.")
    ] = None,
    **flags: Any,
) -> None:
    """Write a saved model as SQL, or as a workbook."""
    from ucurve.results.tariffs import write_workbook
    from ucurve.storage.atomic import write_files
    from ucurve.storage.model_file import FILE_NAME
    from ucurve.tariffs.rating import BANDS

    check_choice("form to export to", to, ("sql", "xlsx"))
    of_query = {"dialect": dialect, "table": table, "keep": keep, "original": original or None}
    of_sql = keywords(flags | of_query)
    for flag in of_sql if to == "xlsx" else keywords({"bands": bands, "data": data}):
        raise InputError(f"--{flag} does not go with --to {to}.")
    if to == "sql" and out is not None and out.suffix.lower() == ".xlsx":
        raise InputError(
            "SQL is text, and can't go in a workbook.", hint="Use --to xlsx, or a .sql file."
        )
    loaded, inputs = uc.load(model), [model, model / FILE_NAME, *filter(None, [flags["costs"]])]
    if to == "xlsx":
        if out is None:
            raise InputError("A workbook needs a name.", hint="Give it as --out rates.xlsx.")
        error = write_workbook(
            loaded._training, out, BANDS if bands is None else bands, data, inputs
        )
        tell(f"Wrote {out}. {error}")
        return
    query = loaded.to_sql(**of_sql)
    if out is None:
        show_data(f"{query}\n")
        return
    write_files({out: lambda file: file.write(f"{query}\n".encode())}, inputs)
    tell(f"Wrote {out}")
