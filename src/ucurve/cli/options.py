"""The arguments that commands share. Each flag stands for a keyword of the library."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from ucurve.errors import InputError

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
    Path, typer.Argument(metavar="MODEL", help="A model file, or the folder that holds it.")
]
NewFile = Annotated[
    Path, typer.Argument(metavar="DATA", help="A file, folder or glob with the model's columns.")
]
Keep = Annotated[
    list[str] | None, Option(metavar="COL", help="Copy a column, such as an id, to the output.")
]
Exposure = Annotated[
    str | None,
    Option(metavar="COL", help="A column or a number in place of the model's: 1 for rates."),
]
Offset = Annotated[
    str | None, Option(metavar="COL", help="A column or a number in place of the model's.")
]
Threshold = Annotated[
    float | None, Option(metavar="P", help="Predict the positive class from this probability up.")
]
Costs = Annotated[Path | None, Option(metavar="FILE", help="Decide by these costs: CSV or JSON.")]
Original = Annotated[
    bool, Option("--original", help="After log(y) ~ ..., give the mean of y in its own units.")
]

Command = Callable[..., None]

# Each flag's type, placeholder and help. One that is not given keeps the library's default.
COLUMNS: dict[str, tuple[Any, str, str]] = {
    "example": (
        str,
        "NAME",
        "Use a table that ships with ucurve in place of DATA: diabetes, breast-cancer or wine.",
    ),
    "drop": (list[str], "COL", "Leave a column out. Repeat it, or separate names by commas."),
    "categorical": (list[str], "COL", "Treat a numeric column as categories."),
    "levels": (str, "ORDER", "sorted ignores any that a Parquet or Arrow file declares."),
    "weights": (str, "COL", "Precision weights. A row of weight 0 is left out."),
    "group": (str, "COL", "Hold out the rows of a group together."),
    "time": (str, "COL", "Predict rows from earlier rows only."),
    "fold": (str, "COL", "Each row's fold."),
    "counts": (str, "COL", "Frequency weights: a row stands for so many cases."),
    "exposure": (str, "COL", "What the mean is in proportion to, such as years at risk."),
    "offset": (str, "COL", "A column to add to the linear predictor."),
    "family": (str, "NAME", "gaussian, poisson, gamma, tweedie or binomial."),
    "power": (float, "P", "The Tweedie power, between 1 and 2; 1.5 by default."),
    "task": (str, "TASK", "regression or classification; by default, from the target."),
    "positive": (str, "CLASS", "The class of interest."),
    "costs": (Path, "FILE", "A row a true class, a column a predicted one: CSV or JSON."),
    "missing": (str, "RULE", "impute (the default), or drop rows with a gap."),
}
READING: dict[str, tuple[Any, str, str]] = {
    "sheet": (str, "NAME", "The sheet of a workbook, by name or number."),
    "encoding": (str, "NAME", "The text's encoding, if it is not UTF-8."),
    "separator": (str, "CHAR", "What parts the cells; by default, found from the file."),
    "header_row": (int, "N", "The row that names the columns, or 0 for none."),
    "decimal": (str, "MARK", "The decimal mark: . or ,"),
    "date_format": (str, "FORMAT", "How dates are spelt, such as %d/%m/%Y."),
    "na_values": (list[str], "CODE", "What else stands for a missing value, such as -999."),
}
VALIDATION: dict[str, tuple[Any, str, str]] = {
    "loss": (str, "LOSS", "squared, absolute or deviance; log, brier, misclassification or cost."),
    "cv": (str, "CV", "A number of folds (usually 10), loo, holdout, shuffled or none."),
    "repeats": (int, "N", "Draw the folds or the holdout this many times."),
    "test_share": (float, "SHARE", "The share of rows in the holdout; 0.25 by default."),
    "select": (str, "RULE", "min (the default), 1se, loocv, gcv, cp, aic, bic or adj_r2."),
    "seed": (int, "N", "Fixes the random splits; 0 by default."),
    "jobs": (int, "N", "The number of threads; one a core by default."),
}
LARGE: dict[str, tuple[Any, str, str]] = {
    "stream": (bool, "", "Read in batches; by default, only if the table would not fit in memory."),
    "sample": (int, "N", "Use this many rows, drawn at random."),
}
CLUSTER: dict[str, tuple[Any, str, str]] = {
    "client": (str, "ADDRESS", "Share the work among this Dask scheduler's workers."),
}

_SPELLINGS = {"stream": "--stream/--no-stream", "client": "--scheduler"}


def flag_of(name: str) -> str:
    return _SPELLINGS.get(name, f"--{name.replace('_', '-')}")


def with_flags(*groups: dict[str, tuple[Any, str, str]]) -> Callable[[Command], Command]:
    """Show a command's ``**flags`` to Typer as these options."""

    def extend(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        shared = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[
                    kind | None, Option(flag_of(name), metavar=metavar, help=text)
                ],
            )
            for group in groups
            for name, (kind, metavar, text) in group.items()
        ]
        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
        return command

    return extend


def keywords(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given, as the library takes them."""
    given = {name: value for name, value in flags.items() if value is not None}
    if "cv" in given:
        given["cv"] = value_of(given["cv"])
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
