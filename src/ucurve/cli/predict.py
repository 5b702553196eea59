"""``ucurve predict``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ucurve as uc
from ucurve.cli.options import Keep, ModelFile, NewFile, Original, keywords, with_flags
from ucurve.cli.output import show_data, tell
from ucurve.errors import InputError, count
from ucurve.options import PredictOptions


@with_flags(PredictOptions)
def predict(
    model: ModelFile,
    data: NewFile,
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Add a prediction interval, such as 0.9.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write here: .csv, .tsv, .xlsx, .parquet or .arrow."),
    ] = None,
    kind: Annotated[
        str,
        Option(
            "--kind",
            metavar="KIND",
            help="Of interval: prediction, adaptive, constant or confidence.",
        ),
    ] = "prediction",
    keep: Keep = None,
    original: Original = False,
    explain: Annotated[
        bool, Option("--explain", help="Give what each predictor adds to each prediction.")
    ] = False,
    reasons: Annotated[
        int, Option(metavar="N", min=0, max=100, help="Give each row's main reasons, in words.")
    ] = 0,
    **flags: Any,
) -> None:
    """Predict new rows from a saved model, as CSV."""
    from ucurve.data.reading.sources import paths_of
    from ucurve.numerics.threads import threads
    from ucurve.predict.decisions import with_decision
    from ucurve.predict.new_rows import NewRows
    from ucurve.predict.output import Predictions
    from ucurve.predict.ranges import Ranges
    from ucurve.report.phrases import scale_of_sum
    from ucurve.storage.atomic import write_files
    from ucurve.storage.model_file import FILE_NAME

    given: Any = keywords(flags, numeric=("exposure", "offset"))
    if explain and (interval is not None or original):
        raise InputError(
            "--explain gives the parts of the model's own sum, so it takes no --interval or "
            "--original."
        )
    if reasons and (explain or interval is not None):
        raise InputError("--reasons takes no --explain or --interval.")
    if kind != "prediction" and interval is None:
        raise InputError("--kind is for intervals.", hint="Add --interval 0.9.")
    loaded = uc.load(model)
    fit = with_decision(loaded._training.averaged() if explain or reasons else loaded._fit, given)
    smearing = loaded._smearing(original)
    ranges = None if interval is None else Ranges(fit, interval, kind, smearing)
    predictions = Predictions(fit, NewRows(data, given), keep, ranges, smearing, explain, reasons)
    if explain and (scale := scale_of_sum(fit)) != fit.recipe.target:
        tell(f"These columns add up to the {scale}.")
    elif fit.smearing and not (original or explain):
        tell(
            f"These are predictions of {fit.recipe.target}. --original gives {fit.subject} itself."
        )
    with threads(None):
        if out is not None:
            inputs = [model, model / FILE_NAME, *paths_of(data), *paths_of(flags["costs"])]
            write_files({out: predictions.writer(out)}, inputs)
            tell(f"Wrote {count(predictions.rows, 'prediction')} to {out}")
            return
        for text in predictions.texts():
            show_data(text)
