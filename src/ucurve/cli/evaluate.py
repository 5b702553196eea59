"""``ucurve evaluate``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ucurve as uc
from ucurve.cli.options import Json, ModelFile, NewFile, keywords, with_flags
from ucurve.cli.output import check_out, show, tell
from ucurve.options import PredictOptions
from ucurve.report.flags import as_flags


@with_flags(PredictOptions)
def evaluate(
    model: ModelFile,
    data: NewFile,
    target: Annotated[
        str | None, Option(metavar="COL", help="The target, if it has another name now.")
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="COL", help="The weights, if they have another name now.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COL", help="Allow for likeness within these groups.")
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="RIVAL", help="Compare with a model, a tariff, or a column of predictions."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Save evaluation.json and evaluation.html here.")
    ] = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Check a saved model on new rows: its error, and any drift."""
    from ucurve.report.plain import to_json
    from ucurve.storage.atomic import Writer, write_files

    check_out(out, ["evaluation.json", "evaluation.html"])
    given = keywords(flags, numeric=("exposure", "offset"))
    files = [Path(against)] if against and Path(against).exists() else []
    given |= {"weights": weights, "group": group, "against": uc.load(*files) if files else against}
    evaluation = uc.load(model).evaluate(data, target, **given)
    result = to_json(evaluation.to_dict())
    if out is not None:
        writers: dict[Path, Writer] = {
            out / "evaluation.json": lambda file: file.write(result.encode()),
            out / "evaluation.html": lambda file: file.write(evaluation._page(as_flags)),
        }
        write_files(writers, [model, *files, *evaluation._inputs, *filter(None, [flags["costs"]])])
    show(result if as_json else f"{evaluation._text()}\n")
    if out is not None:
        tell(f"Saved evaluation.json and evaluation.html in {out}")
