"""Results go to standard output, and all else to standard error."""

import logging
from pathlib import Path
from typing import Any

import typer

# The words of the command that is running, for the report to repeat.
COMMAND: list[str] = []


def tell(message: str) -> None:
    from ucurve.report.text import paragraph

    typer.echo(paragraph(message, indent="  "), err=True)


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def check_out(out: Path | None) -> None:
    from ucurve.storage.atomic import check_folder

    if out is not None:
        check_folder(out)


def finish(text: str, result: dict[str, Any], as_json: bool, out: Path | None) -> None:
    from ucurve.report.plain import to_json

    typer.echo(to_json(result) if as_json else f"{text}\n", nl=False)
    if out is not None:
        tell(f"Saved model.ucurve, result.json and report.html in {out}")
