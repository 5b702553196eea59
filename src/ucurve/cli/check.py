"""``ucurve check``."""

from typing import Any

import ucurve as uc
from ucurve.cli.options import (
    DataFile,
    Formula,
    Json,
    Target,
    keywords,
    target_or_formula,
    with_flags,
)
from ucurve.cli.output import finish
from ucurve.options import TableOptions
from ucurve.report.flags import as_flags


@with_flags(TableOptions)
def check(
    data: DataFile = None,
    target: Target = None,
    formula: Formula = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Look for what would make a result mislead."""
    from ucurve.report.plain import of_notes
    from ucurve.report.text import paragraph

    notes = uc.check(data, target_or_formula(target, formula), **keywords(flags))
    text = "\n\n".join(paragraph(as_flags(f"{note.code}: {note}"), "  ") for note in notes)
    finish(text or "Nothing to report.", {"warnings": of_notes(notes)}, as_json, None)
