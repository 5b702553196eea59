"""``ucurve predict``."""

from pathlib import Path
from typing import Annotated

import typer

import ucurve as uc
from ucurve.cli.output import tell
from ucurve.errors import InputError, count


def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model file, or the folder that holds it.")
    ],
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A CSV or Parquet file with the model's columns.")
    ],
    interval: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Add a prediction interval, such as 0.9.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, in place of standard output.")
    ] = None,
) -> None:
    """Predict new rows from a saved model, as CSV."""
    import polars as pl

    from ucurve.data.files import is_parquet
    from ucurve.storage.atomic import write_files

    for source in (model, data):
        if out is not None and out.exists() and source.exists() and out.samefile(source):
            raise InputError(f"--out would overwrite {str(source)!r}.", hint="Name another file.")
    loaded = uc.load(model)
    if interval is not None:
        table = loaded.predict_interval(data, interval)
    elif (classes := loaded._fit.design.classes) is not None:
        p = loaded.predict_proba(data)
        each = {f"p_{label}": p[:, c] for c, label in enumerate(classes.labels)}
        table = pl.DataFrame({"prediction": classes.values[classes.decide(p)], **each})
    else:
        table = pl.DataFrame({"prediction": loaded.predict(data)})
    if out is None:
        typer.echo(table.write_csv(), nl=False)
        return
    write_files({out: table.write_parquet if is_parquet(out) else table.write_csv})
    tell(f"Wrote {count(len(table), 'prediction')} to {out}")
