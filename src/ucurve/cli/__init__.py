"""The command line. Commands import the library only when they run, so that --help is quick."""

import sys
import warnings
from typing import Annotated

import typer

from ucurve import __version__
from ucurve.cli.compare import compare
from ucurve.cli.fit import fit
from ucurve.cli.output import tell
from ucurve.cli.predict import predict
from ucurve.errors import InputError, UcurveWarning

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (compare, fit, predict):
    app.command()(command)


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
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
        try:
            app(arguments, prog_name="ucurve")
        except InputError as error:
            tell(f"Error: {error}")
            sys.exit(2)
