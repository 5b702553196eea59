"""``uc.bootstrap``: the uncertainty of any statistic."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import chain
from os import PathLike
from typing import Any, Unpack

import narwhals as nw
import numpy as np

from ucurve.assess.bootstrap.resampling import Resampler, in_batches
from ucurve.assess.bootstrap.summary import INTERVALS, Replicates
from ucurve.assess.splits.columns import codes_of
from ucurve.data.reading.sources import as_table
from ucurve.errors import InputError, check_choice, check_level
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.threads import parallel_map
from ucurve.options import Column, Data, WorkOptions, with_defaults
from ucurve.report.progress import working
from ucurve.results.bootstrap import Bootstrap, OfModel
from ucurve.signatures import with_options


@with_options
def bootstrap(
    data: Data,
    statistic: Callable[..., Any],
    *,
    replicates: int = 2000,
    level: float = 0.95,
    interval: str = "bca",
    strata: Column = None,
    group: Column = None,
    block: int | None = None,
    **options: Unpack[WorkOptions],
) -> Bootstrap:
    """Resample rows, and find a statistic's bias, standard error and interval.

    Args:
        data: An array, a series, a table or a file; or a tuple of them, whose rows stay paired.
        statistic: Given a resample in the form of ``data``, it returns a number, several, or a dict
            of them. A file comes as a Polars frame. It is called from several threads at once.
        replicates: The number of resamples.
        level: The interval's confidence level.
        interval: ``"bca"``, ``"percentile"``, ``"basic"`` or ``"normal"``.
        strata: A column, or values. Each stratum keeps its size.
        group: A column, or values. Whole groups are drawn.
        block: Runs of this many consecutive rows are drawn, for a series in time.

    Returns:
        A :class:`Bootstrap`, whose ``table`` has each statistic's error and interval.

    Example:
        >>> result = uc.bootstrap([3, 1, 4, 1, 5], lambda x: sum(x) / len(x), replicates=200)
        >>> result.table["estimate"][0]
        2.8
    """
    options = with_defaults(WorkOptions, options)
    check_choice("interval", interval, INTERVALS)
    level = check_level(level)
    if not callable(statistic):
        raise InputError("The statistic must be a function of the data, such as np.median.")
    parts = [_Rows(part) for part in (data if isinstance(data, tuple) else (data,))]
    if len({part.n for part in parts}) != 1:
        raise InputError("The parts of the data differ in length.")
    n = parts[0].n
    named = isinstance(strata, str) or isinstance(group, str)
    table = as_table(parts[0].whole if named else np.zeros(n))
    rows = np.arange(n)
    codes = codes_of(table, strata, "stratum", rows), codes_of(table, group, "group", rows)
    resampler = Resampler(n, *codes, block)
    names, estimate = _named(statistic(*(part.take(rows) for part in parts)), statistic)
    if not np.isfinite(estimate).any():
        raise InputError(
            "The statistic is not finite on the data itself.", hint="Are values missing?"
        )

    def value(index: Ints) -> tuple[Floats, str]:
        """The statistic of some rows, or why there is none."""
        try:
            with np.errstate(all="ignore"):
                result = statistic(*(part.take(index) for part in parts))
                labels, numbers = _named(result, statistic)
            if labels != names:
                raise ValueError("its values were not those of the whole data")
        except Exception as error:  # The caller's function may fail in any way.
            return np.full(len(names), np.nan), f"{type(error).__name__}: {error}".splitlines()[0]
        return numbers, ""

    def work(rngs: list[np.random.Generator]) -> list[tuple[Floats, str]]:
        return [value(resampler.draw(rng)) for rng in rngs]

    with working(options, stages=1) as stage:
        batches = in_batches(work, replicates, options["seed"], 25, stage("bootstrap"))
        values, whys = zip(*chain.from_iterable(batches), strict=True)
        jackknife = list(parallel_map(lambda rest: value(rest())[0], resampler.jackknife()))
    why = min(filter(None, whys), default="")
    draws, notes = Replicates.of(names, estimate, np.array(values), np.array(jackknife), why)
    return Bootstrap(draws, interval, level, notes, OfModel())


class _Rows:
    """Some data, whose rows can be taken without changing its form."""

    def __init__(self, data: Data) -> None:
        self.whole = data = as_table(data).to_polars() if isinstance(data, str | PathLike) else data
        self._frame = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
        if isinstance(data, Mapping):
            self._frame = {name: np.asarray(cells) for name, cells in data.items()}
            self.n = as_table(data).height
            return
        if not isinstance(self._frame, nw.DataFrame | nw.Series):
            self._frame = np.atleast_1d(np.asarray(data))
        self.n = len(self._frame)

    def take(self, index: Ints) -> Any:
        if isinstance(self._frame, dict):
            return {name: cells[index] for name, cells in self._frame.items()}
        rows = self._frame[index]
        return rows if isinstance(rows, np.ndarray) else nw.maybe_reset_index(rows).to_native()


def _named(result: Any, statistic: Callable[..., Any]) -> tuple[tuple[str, ...], Floats]:
    names = tuple(map(str, result.keys())) if hasattr(result, "keys") else None
    numbers = list(result.values()) if isinstance(result, Mapping) else result
    try:
        values = np.array(numbers, dtype=np.float64).ravel()
    except (TypeError, ValueError):
        message = f"The statistic must return numbers, not {type(result).__name__}."
        raise InputError(message) from None
    name = getattr(statistic, "__name__", "statistic").replace("<lambda>", "statistic")
    numbered = (name,) if len(values) == 1 else (f"{name}[{j}]" for j in range(len(values)))
    return names or tuple(numbered), values
