"""``ucurve predict``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import ucurve as uc
from ucurve.cli.options import READING, keywords, value_of, with_flags
from ucurve.cli.output import tell
from ucurve.errors import InputError, count


@with_flags(READING)
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model file, or the folder that holds it.")
    ],
    data: Annotated[
        Path,
        typer.Argument(metavar="DATA", help="A file, folder or glob with the model's columns."),
    ],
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
    exposure: Annotated[
        str | None,
        typer.Option(
            metavar="COL", help="A column or a number in place of the model's: 1 for rates."
        ),
    ] = None,
    offset: Annotated[
        str | None,
        typer.Option(metavar="COL", help="A column or a number in place of the model's."),
    ] = None,
    **flags: Any,
) -> None:
    """Predict new rows from a saved model, as CSV."""
    from ucurve.data.reading.dataset import files_of
    from ucurve.data.reading.files import is_parquet
    from ucurve.numerics.threads import threads
    from ucurve.report.text import clean
    from ucurve.storage.atomic import write_files
    from ucurve.workflow.new_rows import NewRows
    from ucurve.workflow.predictions import Predictions

    for source in (model, data, *files_of(data)):
        if out is not None and out.exists() and source.exists() and out.samefile(source):
            raise InputError(f"--out would overwrite {str(source)!r}.", hint="Name another file.")
    new = NewRows(
        data, keywords(flags), exposure and value_of(exposure), offset and value_of(offset)
    )
    found = Predictions(uc.load(model)._fit, new, keep, interval)
    with threads(None):
        if out is not None:
            write_files({out: found.write_parquet if is_parquet(out) else found.write_csv})
            tell(f"Wrote {count(found.rows, 'prediction')} to {out}")
            return
        for text in found.texts():
            shown = "\n".join(map(clean, text.split("\n"))) if sys.stdout.isatty() else text
            typer.echo(shown, nl=False, color=True)
