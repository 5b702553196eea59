"""``ucurve predict``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import ucurve as uc
from ucurve.cli.options import READING, keywords, value_of, with_flags
from ucurve.cli.output import show, tell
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
        Path | None,
        typer.Option(metavar="FILE", help="Write here: .csv, .tsv, .xlsx, .parquet or .arrow."),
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
    explain: Annotated[
        bool, typer.Option("--explain", help="Give what each predictor adds to each prediction.")
    ] = False,
    **flags: Any,
) -> None:
    """Predict new rows from a saved model, as CSV."""
    from ucurve.data.reading.sources import paths_of
    from ucurve.numerics.threads import threads
    from ucurve.report.text import clean
    from ucurve.storage.atomic import write_files
    from ucurve.storage.model_file import FILE_NAME
    from ucurve.workflow.new_rows import NewRows
    from ucurve.workflow.predictions import Predictions

    new = NewRows(
        data, keywords(flags), exposure and value_of(exposure), offset and value_of(offset)
    )
    if explain and interval is not None:
        raise InputError("Give --explain or --interval, not both.")
    loaded = uc.load(model)
    found = Predictions(
        loaded._averaged() if explain else loaded._fit, new, keep, interval, explain
    )
    with threads(None):
        if out is not None:
            write_files({out: found.writer(out)}, [model, model / FILE_NAME, *paths_of(data)])
            tell(f"Wrote {count(found.rows, 'prediction')} to {out}")
            return
        for text in found.texts():
            shown = "\n".join(map(clean, text.split("\n"))) if sys.stdout.isatty() else text
            show(shown, color=True)
