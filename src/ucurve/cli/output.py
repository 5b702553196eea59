"""Results go to standard output, and all else to standard error."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import typer

from ucurve.errors import InputError

# The words of the command that is running, for the report to repeat.
COMMAND: list[str] = []


def tell(message: str) -> None:
    from ucurve.report.text import paragraph

    typer.echo(paragraph(message, indent="  "), err=True)


def show(text: str, color: bool | None = None) -> None:
    try:
        typer.echo(text, nl=False, color=color)
    except BrokenPipeError:
        raise
    except OSError as error:
        # Else Python would try again as it exits, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise InputError(f"Can't write to standard output: {error.strerror}.") from error


def show_data(text: str) -> None:
    """Write text as it is to a file or a pipe, and without control characters to a terminal."""
    from ucurve.report.text import clean

    show("\n".join(map(clean, text.split("\n"))) if sys.stdout.isatty() else text, color=True)


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def check_out(out: Path | None, names: Sequence[str] = ()) -> None:
    """Refuse, before the work is done, a folder that can't take these files or a run's usual."""
    from ucurve.results.folder import RESULTS, check_results_folder

    if out is not None:
        check_results_folder(out, names or RESULTS)


def finish(text: str, result: dict[str, Any], as_json: bool, out: Path | None) -> None:
    from ucurve.report.plain import to_json

    show(to_json(result) if as_json else f"{text}\n")
    if out is not None:
        page = "page.ucurve, page.txt, " if result.get("page") else ""
        tell(f"Saved model.ucurve, {page}result.json and report.html in {out}")
