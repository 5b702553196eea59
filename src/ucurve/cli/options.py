"""The arguments that commands share. Each flag stands for a keyword of the library."""

import inspect
import re
from collections.abc import Callable, Collection
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from ucurve.errors import InputError
from ucurve.options import declared

DataFile = Annotated[
    Path | None,
    typer.Argument(
        metavar="DATA",
        help="A CSV, Excel or Parquet file; a folder; a glob in quotes; or - for standard input.",
        show_default=False,
    ),
]
Target = Annotated[str | None, Option(metavar="COL", help="The column to predict.")]
Formula = Annotated[
    str | None, Option("--formula", metavar="F", help='In place of --target: "y ~ a + log(b)".')
]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Save the model, the result and the report here.")
]
KeepRows = Annotated[
    bool, Option("--keep-rows", help="Let the saved model and the report hold training rows.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file or its folder; or a tariff's table.")
]
NewFile = Annotated[
    Path, typer.Argument(metavar="DATA", help="A file, folder or glob with the model's columns.")
]
Keep = Annotated[
    list[str] | None, Option(metavar="COL", help="Copy a column, such as an id, to the output.")
]
Original = Annotated[
    bool, Option("--original", help="After log(y) ~ ..., give the mean of y in its own units.")
]

Command = Callable[..., None]

_SPELLINGS = {"client": "--scheduler", "stream": "--stream/--no-stream", "race": "--race/--no-race"}


def flag_of(name: str) -> str:
    return _SPELLINGS.get(name, f"--{name.replace('_', '-')}")


def with_flags(group: type, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Show a command's ``**flags`` to Typer as a group's options. One not given is None."""

    def extend(command: Command) -> Command:
        *parameters, _flags = inspect.signature(command).parameters.values()
        for name, (_, option) in declared(group).items():
            if option.shell is not None and name not in without:
                flag = Option(flag_of(name), metavar=option.placeholder, help=option.help)
                hint = Annotated[option.shell | None, flag]  # type: ignore[name-defined]
                parameters.append(
                    Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=hint)
                )
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return extend


def keywords(flags: dict[str, Any], numeric: Collection[str] = ("cv",)) -> dict[str, Any]:
    """The flags that were given, as the library takes them. Some text may be ``numeric``."""
    given = {name: value for name, value in flags.items() if value is not None}
    given |= {name: value_of(given[name]) for name in numeric if name in given}
    if len(given.get("group", ())) == 1 and isinstance(given["group"], list):
        (given["group"],) = given["group"]
    if "na_values" in given:
        given["na_values"] = [code for text in given["na_values"] for code in text.split(",")]
    return given


def value_of(text: str) -> Any:
    """A number, true, false, none, or else the text itself."""
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def numbers_of(text: str, flag: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"{flag} takes numbers, not {text!r}.", hint="Separate them by commas: 0.1,1,10."
        ) from None


def target_or_formula(target: str | None, formula: str | None) -> str | None:
    if target is not None and formula is not None:
        raise InputError("Give --target or --formula, not both.")
    if formula is not None and "~" not in formula:
        raise InputError(f"The formula {formula!r} has no ~.", hint='Write it as "y ~ a + b".')
    return formula or target


def split_terms(text: str) -> list[str]:
    """Split at the commas that are not within parentheses."""
    return [term.strip() for term in re.split(r",(?![^(]*\))", text)]
