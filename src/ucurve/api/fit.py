"""``uc.fit``: one method, tuned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from ucurve.api.calls import call_text
from ucurve.api.setting import Setting
from ucurve.assess.tuning.tune import score_baseline, tune
from ucurve.checks.findings import findings, merge_notes
from ucurve.data.reading.sources import paths_of
from ucurve.errors import InputError, warn
from ucurve.methods.base import Method, Tunable
from ucurve.methods.registry import resolve_method
from ucurve.options import Column, Data, RunOptions
from ucurve.report.progress import working
from ucurve.results.model import Model
from ucurve.results.source import Source
from ucurve.signatures import with_options


@with_options
def fit(
    data: Data = None,
    target: Column = None,
    method: str | Method = "linear",
    *,
    grid: Sequence[float] | None = None,
    **options: Unpack[RunOptions],
) -> Model:
    """Fit one method along its knob, cross-validate it, and choose how flexible it should be.

    Args:
        data: A table, in any form that :func:`compare` takes.
        target: The name of the column to predict, its values, or a formula: "y ~ a + log(b)".
        method: A name, such as "lasso", or an object with settings, such as
            ``uc.Tree(min_leaf=10)``.
        grid: The knob's values to try, in place of the method's own.

    Returns:
        The chosen :class:`Model`, fitted on all rows.

    Example:
        >>> model = uc.fit(example="diabetes", target="progression ~ bmi + bp")
        >>> model.coefficients["estimate"].round(1).to_list()
        [-203.6, 8.5, 1.4]
    """
    call = call_text(fit, data=data, target=target, method=method, grid=grid, **options)
    setting = Setting.of(data, target, options)
    method = _with_grid(resolve_method(method), grid)
    with working(setting.options, stages=1) as stage:
        table, study = setting.study([method], nest=False)
        report = stage(method.kind)
        tuned, folds = tune(method, method.on(study.space), study, score_baseline(study), report)
        notes = findings(study.space, study.plan)
    tuned = replace(tuned, notes=merge_notes(notes, tuned.notes), passes=study.sample.passes)
    warn(tuned.notes)
    inputs = paths_of(data) + paths_of(options.get("costs"))
    source = Source(study.sample, study.loss, study.plan, table, folds.chosen, call, inputs)
    return Model(tuned, source)


def _with_grid(method: Method, grid: Sequence[float] | None) -> Method:
    if grid is None:
        return method
    if not isinstance(method, Tunable):
        raise InputError(f"The method {method.kind!r} has no knob, so it takes no grid.")
    return replace(method, grid=grid)
