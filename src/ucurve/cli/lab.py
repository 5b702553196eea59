"""``ucurve lab``."""

import inspect
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ucurve.cli.options import Json, flag_of, keywords, numbers_of, with_flags
from ucurve.cli.output import check_out, finish, tell
from ucurve.errors import InputError, check_choice
from ucurve.options import ExperimentOptions

NAMES = "bias-variance, linear-vs-knn, curse, bayes, consistency, resampling, collinearity"
Folder = Annotated[Path, Option(metavar="DIR", help="Where the figure and the JSON go.")]


@with_flags(ExperimentOptions)
def lab(
    name: Annotated[str, Argument(metavar="NAME", help=f"{NAMES}.")],
    out: Folder = Path("out"),
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Run an experiment where the truth is known."""
    check_choice("experiment", name, NAMES.split(", "))
    check_out(out)
    import ucurve.lab

    experiment, given = getattr(ucurve.lab, name.replace("-", "_")), keywords(flags)
    takes = {key: flag_of(key) for key in inspect.signature(experiment).parameters if key in flags}
    for flag in given.keys() - takes:
        hint = f"It takes {', '.join(takes.values())}."
        raise InputError(f"{name} has no {flag_of(flag)}.", hint=hint)
    if "at" in given:
        given["at"] = numbers_of(given["at"], "--at")
    if "methods" in given:
        given["methods"] = [method.strip() for method in given["methods"].split(",")]
    result = experiment(**given)
    result.save(out)
    finish(result.summary(), result.to_dict(), as_json, None)
    tell(f"Saved {name}.png and {name}.json in {out}")
