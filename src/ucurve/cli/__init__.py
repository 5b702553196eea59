"""The command line. Commands import the library only when they run, so that --help is quick."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import threading
import warnings
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from ucurve.cli.bootstrap import bootstrap
from ucurve.cli.check import check
from ucurve.cli.compare import compare
from ucurve.cli.compile import compile_
from ucurve.cli.evaluate import evaluate
from ucurve.cli.export import export
from ucurve.cli.fit import fit
from ucurve.cli.lab import lab
from ucurve.cli.output import COMMAND, StderrHandler, tell
from ucurve.cli.predict import predict
from ucurve.cli.tariffs import band, multiply, rebase
from ucurve.errors import InputError, UcurveWarning
from ucurve.report.flags import as_flags
from ucurve.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    compare,
    fit,
    predict,
    evaluate,
    export,
    band,
    rebase,
    multiply,
    check,
    bootstrap,
    lab,
):
    app.command()(command)
app.command("compile")(compile_)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"ucurve {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Which classical method predicts a column best, and what error it will really have."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input exits with 2, and a message in place of a traceback."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", UcurveWarning)
        warnings.showwarning = lambda message, *_, **__: tell(as_flags(f"Warning: {message}"))
        try:
            COMMAND[:] = ["ucurve", *(sys.argv[1:] if arguments is None else arguments)]
            app(COMMAND[1:], prog_name="ucurve")
        except InputError as error:
            tell(as_flags(f"Error: {error}"))
            sys.exit(2)
        except MemoryError:
            tell("Error: There is not enough memory. Use fewer rows, columns or methods.")
            sys.exit(2)
        except OSError as error:
            tell(f"Error: {error}.")
            sys.exit(2)


def run() -> None:
    """The program. It works on another thread, so that Ctrl-C is heard at once."""
    outcome: Future[None] = Future()
    # Imports and figures make many small objects, and collecting so often took a fifth of a run.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)
    logging.getLogger("ucurve").addHandler(StderrHandler())
    logging.getLogger("ucurve").setLevel(logging.INFO)

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A terminal keeps its own encoding.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: _stop(number))

    def work() -> None:
        try:
            outcome.set_result(main())  # type: ignore[func-returns-value]
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=work, daemon=True).start()
        while not outcome.done():  # With Polars loaded, only a timed wait can be interrupted.
            wait([outcome], timeout=0.1)
        outcome.result()
    except KeyboardInterrupt:
        _stop(signal.SIGINT)


def _stop(number: int) -> NoReturn:
    """Exit at once, since the other thread may be in compiled code, but leave no drafts."""
    if (atomic := sys.modules.get("ucurve.storage.atomic")) is not None:
        atomic.remove_drafts()
    show_cursor = b"\x1b[?25h" if os.isatty(2) else b""
    with suppress(OSError):
        os.write(2, show_cursor + b"\nInterrupted.\n")
    os._exit(128 + number)
