"""``ucurve compare``."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ucurve as uc
from ucurve.cli.options import (
    DataFile,
    Json,
    KeepRows,
    Out,
    Target,
    keywords,
    target_or_formula,
    with_flags,
)
from ucurve.cli.output import COMMAND, check_out, finish, tell
from ucurve.options import CompareOptions
from ucurve.report.flags import as_flags

# On a file of more bytes the fits take most of the time, and a helper would only take memory.
_SMALL_FILE = 5_000_000


@with_flags(CompareOptions)
def compare(
    data: DataFile = None,
    target: Target = None,
    formula: Annotated[
        list[str] | None,
        Option(
            "--formula",
            metavar="F",
            help='In place of --target: "y ~ a + log(b)". Repeat it to compare several.',
        ),
    ] = None,
    methods: Annotated[
        str | None, Option(metavar="A,B", help="The methods to compare; all by default.")
    ] = None,
    out: Out = None,
    keep_rows: KeepRows = False,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Find the best method, and its error on new rows."""
    from ucurve.report.rendering import rendering

    targets = list(dict.fromkeys(target_or_formula(target, text) for text in formula or ()))
    targets = targets or [target]
    wanted = targets if len(targets) > 1 else targets[0]
    is_long = methods is None and len(targets) == 1  # Else it may end before a helper is ready.
    with rendering(flags["jobs"] if out and is_long and _is_small(data) else 1) as render:
        check_out(out)
        result = uc.compare(data, wanted, methods, progress=True, **keywords(flags))
        command = shlex.join(COMMAND)
        notes = [] if out is None else result._save(out, command, render, keep_rows=keep_rows)
    finish(result._text(as_flags), result.to_dict(), as_json, out)
    for note in notes:
        tell(as_flags(note.message))


def _is_small(data: Path | None) -> bool:
    """Whether the data is an example or one small file. Reading it will report any fault."""
    with suppress(OSError):
        return data is None or (data.is_file() and data.stat().st_size < _SMALL_FILE)
    return False
