"""``ucurve compare``."""

from typing import Annotated, Any

from typer import Option

import ucurve as uc
from ucurve.cli.options import (
    COLUMNS,
    VALIDATION,
    DataFile,
    Json,
    Out,
    Target,
    keywords,
    with_flags,
)
from ucurve.cli.output import check_out, finish


@with_flags(COLUMNS, VALIDATION)
def compare(
    data: DataFile = None,
    target: Target = None,
    methods: Annotated[
        str | None, Option(metavar="A,B", help="The methods to compare; all by default.")
    ] = None,
    out: Out = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Find the best method, and its error on new rows."""
    from ucurve.report import terminal

    check_out(out)
    result = uc.compare(data, target, methods, progress=True, **keywords(flags))
    if out is not None:
        result.save(out)
    finish(terminal.of_contest(result._contest), result.to_dict(), as_json, out)
