"""``ucurve bootstrap``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import ucurve as uc
from ucurve.cli.fit import Grid, MethodName, Settings, fit_from_flags
from ucurve.cli.options import DataFile, Formula, Json, Target, keywords, with_flags
from ucurve.cli.output import finish
from ucurve.errors import InputError, Note, check_between, check_choice, count, warn
from ucurve.options import RunOptions

if TYPE_CHECKING:
    from ucurve.results.bootstrap import Bootstrap


# The first fit is made here, so that the rows travel to a cluster only once.
_HERE = {"stream": False, "client": None}
_OF_MODELS = {"weights", "counts", "family", "power", "exposure", "offset"}


@with_flags(RunOptions, without=("stream", "sample", "quantile"))
def bootstrap(
    data: DataFile = None,
    column: Annotated[
        str | None, Option(metavar="COL", help="Bootstrap a statistic of this column.")
    ] = None,
    statistic: Annotated[
        str, Option(metavar="NAME", help="mean, median, sd or quantile.")
    ] = "mean",
    quantile: Annotated[
        float | None, Option(metavar="P", help="Which quantile, of a column or a family: 0.9.")
    ] = None,
    target: Target = None,
    formula: Formula = None,
    method: MethodName = "linear",
    grid: Grid = None,
    settings: Settings = None,
    replicates: Annotated[int, Option(metavar="N", help="The number of resamples.")] = 2000,
    level: Annotated[float, Option(help="The intervals' confidence level.")] = 0.95,
    interval: Annotated[
        str | None, Option(metavar="KIND", help="bca, percentile, basic or normal.")
    ] = None,
    strata: Annotated[str | None, Option(metavar="COL", help="Keep each stratum's size.")] = None,
    block: Annotated[int | None, Option(metavar="N", help="Draw runs of this many rows.")] = None,
    residuals: Annotated[bool, Option("--residuals", help="Resample a model's residuals.")] = False,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """The uncertainty of a model's coefficients, or of a column's statistic."""
    given = keywords(flags)
    how: dict[str, Any] = {"replicates": replicates, "level": level, "block": block}
    how |= {name: given[name] for name in ("seed", "jobs", "client") if name in given}
    how["progress"] = True
    if column is None:
        flags |= _HERE | {"quantile": quantile}
        model = fit_from_flags(data, target, formula, method, grid, settings, flags)
        result = model.bootstrap(interval=interval, strata=strata, residuals=residuals, **how)
    elif target or formula or residuals or given.keys() & _OF_MODELS:
        raise InputError("--column goes with no model, and no --weights or --counts.")
    else:
        name = "quantile" if quantile is not None and statistic == "mean" else statistic
        how["interval"] = interval or "bca"
        result = _of_column(data, column, name, quantile, strata, given, how)
    finish(result._text(), result.to_dict(), as_json, None)


def _of_column(
    data: Path | None,
    name: str,
    statistic: str,
    share: float | None,
    strata: str | None,
    given: dict[str, Any],
    how: dict[str, Any],
) -> "Bootstrap":
    import numpy as np

    from ucurve.api.inputs import Inputs
    from ucurve.assess.bootstrap.resampling import block_for
    from ucurve.assess.splits.columns import codes_of, times_of

    check_choice("statistic", statistic, ("mean", "median", "sd", "quantile"))
    if (statistic == "quantile") != (share is not None):
        raise InputError("--statistic quantile and --quantile P go together.")
    p = 0.5 if share is None else check_between("The quantile", share, 0, 1)
    table = Inputs.of(data, name, given).table()[0]
    x = table.numbers(name := table.resolve(name, "to bootstrap"))
    kept = ~np.isnan(x)
    gaps = Note("missing", f"Left out {count(int((~kept).sum()), 'row')} with no {name!r}.")
    warn([*table.notes, *[gaps] * (not kept.all())])
    functions: dict[str, Any] = {"mean": np.mean, "sd": lambda x: np.std(x, ddof=1)}
    function = functions.get(statistic, lambda x: np.quantile(x, p))
    label = f"{statistic}({name}{'' if share is None else f', {p:g}'})"
    x, rows = x[kept], np.flatnonzero(kept)
    how["strata"] = codes_of(table, strata, "stratum", rows)
    how["group"] = codes_of(table, given.get("group"), "group", rows)
    if (times := times_of(table, given.get("time"), rows)) is not None:
        x = x[np.argsort(times, kind="stable")]
        how["block"] = how["block"] or block_for(times)
    return uc.bootstrap(x, lambda x: {label: function(x)}, **how)
