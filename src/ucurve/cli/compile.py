"""``ucurve compile``."""

from typing import Annotated

from typer import Option

from ucurve.cli.output import tell


def compile_(
    jobs: Annotated[
        int | None, Option(metavar="N", help="The processes to use; one a core by default.")
    ] = None,
) -> None:
    """Compile the numerical loops now, so that no later run waits for them."""
    from ucurve.api.compiling import compile_all

    compile_all(jobs)
    tell("The numerical loops are compiled.")
