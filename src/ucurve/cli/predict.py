"""``ucurve predict``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import ucurve as uc
from ucurve.cli.options import READING, keywords, with_flags
from ucurve.cli.output import tell
from ucurve.errors import InputError, count


@with_flags(READING)
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model file, or the folder that holds it.")
    ],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A file with the model's columns.")],
    interval: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Add a prediction interval, such as 0.9.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, in place of standard output.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Copy a column, such as an id, to the output."),
    ] = None,
    **flags: Any,
) -> None:
    """Predict new rows from a saved model, as CSV."""
    import polars as pl

    from ucurve.data.files import is_parquet
    from ucurve.report.text import clean, for_spreadsheets
    from ucurve.storage.atomic import write_files
    from ucurve.workflow.inputs import column_names, new_table

    for source in (model, data):
        if out is not None and out.exists() and source.exists() and out.samefile(source):
            raise InputError(f"--out would overwrite {str(source)!r}.", hint="Name another file.")
    loaded = uc.load(model)
    rows = new_table(loaded._fit.recipe, data, keywords(flags))
    kept = [rows.cells(name) for name in column_names(rows, keep, "to keep")]
    if interval is not None:
        table = loaded.predict_interval(rows, interval)
    elif (classes := loaded._fit.design.classes) is not None:
        p = loaded.predict_proba(rows)
        each = {f"p_{label}": p[:, c] for c, label in enumerate(classes.labels)}
        table = pl.DataFrame({"prediction": classes.values[classes.decide(p)], **each})
    else:
        table = pl.DataFrame({"prediction": loaded.predict(rows)})
    if clash := [column.name for column in kept if column.name in table]:
        raise InputError(f"Can't keep {clash[0]!r}: the output has a column of that name.")
    table = pl.DataFrame([*kept, *table])
    if out is None:
        text = for_spreadsheets(table).write_csv()
        typer.echo(
            "\n".join(map(clean, text.split("\n"))) if sys.stdout.isatty() else text,
            nl=False,
            color=True,
        )
        return
    write_files(
        {out: table.write_parquet if is_parquet(out) else for_spreadsheets(table).write_csv}
    )
    tell(f"Wrote {count(len(table), 'prediction')} to {out}")
