"""``uc.fit``: one method, tuned."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from ucurve.assess.plan import FOLDS
from ucurve.assess.selection import RULES
from ucurve.assess.tune import score_baseline, tune
from ucurve.data.bases.basis import BasisFunction
from ucurve.data.encoding.target import TargetOptions
from ucurve.data.reading.options import ReadingOptions
from ucurve.data.reading.sources import Data, paths_of
from ucurve.errors import InputError, check_choice
from ucurve.methods.base import Method, Tunable
from ucurve.methods.registry import resolve_method
from ucurve.numerics.cluster import Client, cluster
from ucurve.numerics.losses import LossFunction
from ucurve.numerics.threads import threads
from ucurve.report.progress import progress_bar
from ucurve.responses.distribution import Distribution
from ucurve.workflow.arguments import with_arguments_of
from ucurve.workflow.checks import findings, merge_notes
from ucurve.workflow.compare import compare
from ucurve.workflow.inputs import Column, Inputs, Names, Roles, Splitting, warn
from ucurve.workflow.model import Model
from ucurve.workflow.setting import Resources, Setting
from ucurve.workflow.source import Source, call_text


@with_arguments_of(compare)
def fit(
    data: Data = None,
    target: Column = None,
    method: str | Method = "linear",
    *,
    grid: Sequence[float] | None = None,
    example: str | None = None,
    drop: Names = (),
    categorical: Names = (),
    levels: str | None = None,
    weights: Column = None,
    group: Column = None,
    time: Column = None,
    fold: Column = None,
    counts: Column = None,
    exposure: Column = None,
    offset: Column = None,
    family: str | Distribution | None = None,
    power: float | None = None,
    task: str | None = None,
    positive: Any = None,
    costs: Any = None,
    loss: str | LossFunction | None = None,
    missing: str = "impute",
    bases: Mapping[str, BasisFunction] | None = None,
    cv: Any = FOLDS,
    repeats: int = 1,
    test_share: float | None = None,
    select: str = "min",
    seed: int = 0,
    stream: bool | None = None,
    sample: int | None = None,
    jobs: int | None = None,
    client: Client | None = None,
    progress: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Model:
    """Fit one method along its knob, cross-validate it, and choose how flexible it should be.

    Args:
        target: The name of the column to predict, its values, or a formula: "y ~ a + log(b)".
        method: A name, such as "lasso", or an object with settings, such as
            ``uc.Tree(min_leaf=10)``.
        grid: The knob's values to try, in place of the method's own.
        cv: A number of folds, "loo", "holdout", fold ids, a scikit-learn splitter, or None to hold
            nothing out.

    Returns:
        The chosen :class:`Model`, fitted on all rows.

    Example:
        >>> model = uc.fit(example="diabetes", target="progression ~ bmi + bp")
        >>> model.coefficients["estimate"].round(1).to_list()
        [-203.6, 8.5, 1.4]
    """
    roles = Roles(drop, categorical, weights, group, time, fold, counts, exposure, offset, levels)
    options = TargetOptions(task, positive, costs, family, power)
    setting = Setting(
        Inputs(data, target, example, roles, options, missing, bases, reading),
        Splitting(cv, repeats, test_share, seed),
        Resources(stream, sample, jobs, client),
        loss,
        select,
    )
    call = call_text(fit, setting.arguments(), method=method, grid=grid, progress=progress)
    method = _with_grid(resolve_method(method), grid)
    check_choice("way to select", select, RULES)
    with threads(jobs), cluster(client), progress_bar(1, shown=progress) as stage:
        table, study = setting.study([method], nest=False)
        report = stage(method.kind)
        found, folds = tune(method, method.on(study.space), study, score_baseline(study), report)
        notes = findings(study.space, study.plan)
    found = replace(found, notes=merge_notes(notes, found.notes), passes=study.sample.passes)
    warn(found.notes)
    inputs = paths_of(data) + paths_of(costs)
    return Model(
        found, Source(study.sample, study.loss, study.plan, table, folds.chosen, call, inputs)
    )


def _with_grid(method: Method, grid: Sequence[float] | None) -> Method:
    if grid is None:
        return method
    if not isinstance(method, Tunable):
        raise InputError(f"The method {method.kind!r} has no knob, so it takes no grid.")
    return replace(method, grid=grid)
