"""``ucurve fit``."""

import shlex
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import ucurve as uc
from ucurve.cli.options import (
    DataFile,
    Formula,
    Json,
    KeepRows,
    Out,
    Target,
    keywords,
    numbers_of,
    split_terms,
    target_or_formula,
    value_of,
    with_flags,
)
from ucurve.cli.output import COMMAND, check_out, finish
from ucurve.errors import InputError, check_choice
from ucurve.options import RunOptions
from ucurve.report.flags import as_flags

if TYPE_CHECKING:
    from ucurve.methods.base import Method


MethodName = Annotated[
    str, Option(metavar="NAME", help="The method, such as ridge, lasso, best-subset or tree.")
]
Grid = Annotated[
    str | None, Option(metavar="A,B", help="The knob's values; by default, from the data.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting of the method, as min_leaf=10."),
]


@with_flags(RunOptions)
def fit(
    data: DataFile = None,
    target: Target = None,
    formula: Formula = None,
    method: MethodName = "linear",
    grid: Grid = None,
    settings: Settings = None,
    out: Out = None,
    keep_rows: KeepRows = False,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Fit one method, and choose how flexible it should be."""
    check_out(out)
    model = fit_from_flags(data, target, formula, method, grid, settings, flags)
    result = model.to_dict()
    if out is not None:
        from ucurve.results.folder import save_results

        page = model._page(shlex.join(COMMAND), keep_rows=keep_rows)
        save_results(out, model._training.complete(), result, page, model._training.inputs)
    finish(model._text(as_flags), result, as_json, out)


def fit_from_flags(
    data: Path | None,
    target: str | None,
    formula: str | None,
    method: str,
    grid: str | None,
    settings: list[str] | None,
    flags: dict[str, Any],
) -> "uc.Model":
    knobs = None if grid is None else numbers_of(grid, "--grid")
    target, chosen = target_or_formula(target, formula), _method(method, settings or [])
    return uc.fit(data, target, chosen, grid=knobs, progress=True, **keywords(flags))


def _method(name: str, settings: list[str]) -> "Method":
    from ucurve.methods.registry import resolve_method

    method = resolve_method(name)
    changes: dict[str, Any] = {}
    known = [field.name for field in fields(method) if field.name != "grid"]
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not known:
            raise InputError(f"The method {name!r} has no settings.")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {setting!r}.")
        check_choice(f"{name} setting", key := key.strip().replace("-", "_"), known)
        before = changes.get(key, getattr(method, key))
        if isinstance(before, tuple):  # Names, given one at a time or with commas.
            changes[key] = (*before, *split_terms(text))
        elif isinstance(before, dict):
            pairs = (item.rpartition("=") for item in split_terms(text))
            changes[key] = before | {term.strip(): value_of(value) for term, _, value in pairs}
        else:
            changes[key] = value_of(text.strip())
    return replace(method, **changes)
