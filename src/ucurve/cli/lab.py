"""``ucurve lab``."""

import inspect
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ucurve.cli.options import CLUSTER, Json, flag_of, keywords, numbers_of, with_flags
from ucurve.cli.output import check_out, finish, tell
from ucurve.errors import InputError, check_choice

NAMES = (
    "bias-variance",
    "linear-vs-knn",
    "curse",
    "bayes",
    "consistency",
    "resampling",
    "collinearity",
)

_SETTINGS: dict[str, tuple[Any, str, str]] = {
    "method": (str, "NAME", "The method to study."),
    "methods": (str, "A,B", "bayes: the methods to study."),
    "truth": (
        str,
        "TRUTH",
        "linear, quadratic, sine, step, friedman, sparse, mixture, or as in sin(x1) * x2.",
    ),
    "n": (int, "N", "The rows of a training set."),
    "p": (int, "N", "The number of predictors."),
    "noise": (float, "SD", "The noise's standard deviation."),
    "correlation": (float, "R", "That of neighbouring predictors."),
    "at": (str, "X,Y", "bias-variance: one point, in place of an average."),
    "fixed_design": (bool, "", "bias-variance: draw only the targets again."),
    "fresh": (bool, "", "linear-vs-knn: draw new data."),
    "noise_dimensions": (int, "N", "linear-vs-knn: add predictors that are noise."),
    "costs": (Path, "FILE", "bayes: a cost matrix for the classes 0 and 1."),
    "repetitions": (int, "N", "The number of training sets."),
    "seed": (int, "N", "Fixes every draw; 0 by default."),
    **CLUSTER,
}


@with_flags(_SETTINGS)
def lab(
    name: Annotated[str, Argument(metavar="NAME", help=f"{', '.join(NAMES)}.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the figure and the JSON go.")] = Path(
        "out"
    ),
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Run an experiment where the truth is known."""
    check_choice("experiment", name, NAMES)
    check_out(out)
    import ucurve.lab

    experiment, given = getattr(ucurve.lab, name.replace("-", "_")), keywords(flags)
    takes = {
        flag: flag_of(flag)
        for flag in _SETTINGS
        if flag in inspect.signature(experiment).parameters
    }
    for flag in given.keys() - takes:
        raise InputError(
            f"{name} has no {flag_of(flag)}.",
            hint=f"It takes {', '.join(takes.values())}.",
        )
    if "at" in given:
        given["at"] = numbers_of(given["at"], "--at")
    if "methods" in given:
        given["methods"] = [method.strip() for method in given["methods"].split(",")]
    result = experiment(**given)
    result.save(out)
    finish(result.summary(), result.to_dict(), as_json, None)
    tell(f"Saved {name}.png and {name}.json in {out}")
