"""``ucurve band``, ``ucurve rebase`` and ``ucurve multiply``, each of which makes a tariff."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import ucurve as uc
from ucurve.cli.options import ModelFile, keywords, value_of, with_flags
from ucurve.cli.output import show, tell
from ucurve.options import NewRowOptions

if TYPE_CHECKING:
    from ucurve.results.model import Model

TariffFile = Annotated[
    Path, Option("--out", metavar="FILE", help="Write here: a workbook (.xlsx), or a model file.")
]


def band(
    model: ModelFile,
    data: Annotated[Path, Argument(metavar="DATA", help="The training table.")],
    out: TariffFile,
    bands: Annotated[
        list[str] | None,
        Option(metavar="N", help="The most bands, 8 by default; or age=5; or cuts, age=25,40,65."),
    ] = None,
    least: Annotated[
        float | None, Option(metavar="SHARE", help="The least exposure in a band; 0.02 by default.")
    ] = None,
) -> None:
    """Cut a saved model into a tariff, and say what its bands cost."""
    wishes = dict(map(_wish, bands)) if bands else None
    tariff = uc.load(model).banded(data=data, **keywords({"bands": wishes, "least": least}))
    _write(tariff, out, [model, data])


@with_flags(NewRowOptions)
def rebase(
    model: ModelFile,
    data: Annotated[Path, Argument(metavar="DATA", help="The rows whose total it should match.")],
    out: TariffFile,
    target: Annotated[
        str | None, Option(metavar="COL", help="The target, if it has another name now.")
    ] = None,
    **flags: Any,
) -> None:
    """Move a tariff's base, so that its total is the actual total."""
    given = keywords(flags, numeric=("exposure", "offset"))
    _write(uc.load(model).rebased(data, target, **given), out, [model, data])


def multiply(
    first: Annotated[Path, Argument(metavar="MODEL", help="A frequency, say.")],
    second: Annotated[Path, Argument(metavar="MODEL", help="A severity, say.")],
    out: TariffFile,
) -> None:
    """Make one model of two that have log links."""
    _write(uc.load(first) * uc.load(second), out, [first, second])


def _wish(text: str) -> tuple[str | None, Any]:
    """A column, if one is named, and its number of bands or its cuts. One cut ends in a comma."""
    name, _, wish = text.rpartition("=")
    if "," not in wish:
        return name or None, value_of(wish)
    return name or None, [value_of(cut.strip()) for cut in wish.split(",") if cut.strip()]


def _write(tariff: "Model", out: Path, inputs: Sequence[Path]) -> None:
    from functools import partial

    from ucurve.report import phrases
    from ucurve.report.text import paragraph
    from ucurve.results.tariffs import write_workbook
    from ucurve.storage.atomic import write_files
    from ucurve.storage.model_file import FILE_NAME, write_model
    from ucurve.tariffs.rating import BANDS

    inputs = [*inputs, *(path / FILE_NAME for path in inputs)]
    if out.suffix.lower() == ".xlsx":
        write_workbook(tariff._training, out, BANDS, None, inputs)
    else:
        write_files({out: partial(write_model, tariff._training.complete())}, inputs)
    show("".join(f"{paragraph(words)}\n" for words in phrases.fitted(tariff._fit) if words))
    tell(f"Wrote {out}")
