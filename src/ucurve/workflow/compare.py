"""``uc.compare``: every method on the same folds, and an honest error for the winner."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, TypeAlias, Unpack

from ucurve.assess.crossval import Study
from ucurve.assess.nesting import rank_methods
from ucurve.assess.records import Fit, Ranking
from ucurve.assess.selection import RULES
from ucurve.assess.tune import score_baseline, tune
from ucurve.data.bases.basis import BasisFunction
from ucurve.data.encoding.target import TargetOptions
from ucurve.data.reading.options import ReadingOptions
from ucurve.data.reading.sources import Data, paths_of
from ucurve.data.reading.table import Table
from ucurve.errors import InputError, Note, check_between, check_choice, check_flag
from ucurve.methods import wrapped
from ucurve.methods.base import Method
from ucurve.methods.registry import METHODS, resolve_method
from ucurve.numerics.cluster import Client, cluster
from ucurve.numerics.losses import LossFunction
from ucurve.numerics.threads import threads
from ucurve.report.progress import progress_bar
from ucurve.responses.distribution import Distribution
from ucurve.workflow.checks import findings, merge_notes
from ucurve.workflow.comparison import Comparison
from ucurve.workflow.inputs import Column, Inputs, Names, Roles, Splitting, is_auto, warn
from ucurve.workflow.setting import Resources, Setting
from ucurve.workflow.source import Source, call_text
from ucurve.workflow.specifications import formulas_of

Methods: TypeAlias = str | Method | Sequence[str | Method] | Mapping[str, str | Method]

_FEW_ROWS = 30
_DOUBTS = ("edge", "not-converged", "not-proven", "cut-short")


def compare(
    data: Data = None,
    target: Column = None,
    methods: Methods | None = None,
    *,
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
    cv: Any = "auto",
    repeats: int = 1,
    test_share: float | None = None,
    select: str = "min",
    budget: float | None = None,
    race: bool | None = None,
    yardstick: bool = False,
    seed: int = 0,
    stream: bool | None = None,
    sample: int | None = None,
    jobs: int | None = None,
    client: Client | None = None,
    progress: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Comparison:
    """Find the method that predicts the target best, and the error it will have on new rows.

    Args:
        data: A CSV, Excel or Parquet file, or a folder or glob of them; a pandas, Polars or Arrow
            table; a dict of columns; an array.
        target: The name of the column to predict, its values, or a formula: "y ~ a + log(b)".
            A list of formulas, or a dict that labels them, compares those on the same rows.
        methods: Names or method objects, or a dict that labels them. By default, all; or
            with several formulas, ``"linear"``.
        example: The name of a table that ships with ucurve, in place of ``data``.
        drop: Columns to leave out.
        categorical: Columns to treat as categories, with their labels just as they are written.
        levels: ``"sorted"`` ignores the order that a pandas Categorical or a Polars Enum declares.
        weights: Precision weights: a column, or values. A row of weight 0 is left out.
        group: A column, or values. The rows of a group are held out together.
        time: A column, or values. Rows are predicted from earlier rows only. The column is still a
            predictor, with its calendar effects, unless it is in ``drop`` too.
        fold: A column, or values, that gives each row's fold.
        counts: Frequency weights: a column, or values. A row stands for so many cases.
        exposure: A column, or values, to which the mean is in proportion, such as years at risk.
        offset: A column, or values, that is added to the linear predictor.
        family: ``"gaussian"``, ``"poisson"`` for counts, ``"gamma"`` for positive amounts,
            ``"tweedie"`` for amounts with zeros, or ``"binomial"`` for shares of trials.
        power: The Tweedie variance's power of the mean, between 1 and 2; 1.5 by default.
        task: ``"regression"`` or ``"classification"``. Text or two values mean classes.
        positive: The class of interest; of two, the second by default.
        costs: ``{true class: {predicted class: cost}}``, or a CSV or JSON file of them.
        loss: ``"squared"``, ``"absolute"`` or a family's ``"deviance"``; for classes ``"log"``,
            ``"brier"``, ``"misclassification"`` or ``"cost"``; or ``loss(y, predicted)`` by row.
        missing: ``"impute"`` gives a gap the mean and an indicator; ``"drop"`` takes complete rows.
        bases: Your own basis functions, by the names that the formula calls them.
        cv: A number of folds, ``"loo"``, ``"holdout"``, fold ids, or a scikit-learn splitter.
            ``"auto"`` is 10 folds, or 5 in a ``race`` or when many rows make folds slow.
            ``"shuffled"`` is the same, but looks for no copies, entities or order in time.
        repeats: How many times to draw the folds or the holdout.
        test_share: The share of rows that ``cv="holdout"`` tests on; a quarter by default.
        select: ``"min"``, ``"1se"``, or a criterion: loocv, gcv, cp, aic, bic or adj_r2.
        budget: The most work for any one method, in units of about a second on one core. Work is
            counted from the table's size, never timed. Named ``methods`` have no limit by default.
        race: Whether to stop slow methods that fall behind, on 5 folds from 500 rows, and with a
            smaller budget. By default it does, unless you name the methods or the folds.
        yardstick: Whether to score scikit-learn's gradient boosting too. It can't win.
        seed: Fixes the random splits.
        stream: Whether to read the files in batches; by default, if they would not fit in memory.
        sample: Use so many of the files' rows, drawn at random.
        jobs: The number of threads; by default, one a core. Results do not depend on it.
        client: A Dask ``Client``, or a scheduler's address, whose workers share the work.
        progress: Whether to show a progress bar.
        **reading: For a file: sheet, encoding, separator, header_row, decimal and date_format.
            For any table, ``na_values``: codes for a missing value, or a dict of them by column.

    Returns:
        A :class:`Comparison`, with the leaderboard, the winner as ``best``, and its ``error``.

    Example:
        >>> result = uc.compare(example="diabetes", methods=["linear", "tree"])
        >>> result.best.method
        'linear'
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
    call = call_text(
        compare,
        setting.arguments(),
        methods=methods,
        budget=budget,
        race=race,
        yardstick=yardstick,
        progress=progress,
    )
    formulas = formulas_of(target)
    methods = "linear" if formulas and methods is None else methods
    labelled = _label(methods)
    check_choice("way to select", select, RULES)
    if cv is None:
        raise InputError("Methods can't be compared without holding rows out.", hint="Use cv=10.")
    is_default = methods is None and is_auto(cv) and fold is None
    race = is_default if race is None else check_flag("race", race)
    stages = len(labelled) * max(len(formulas), 1) + bool(yardstick)
    with threads(jobs), cluster(client), progress_bar(stages, shown=progress) as stage:
        table, labelled, studies = _entrants(setting, labelled, formulas, race)
        study = next(iter(studies.values()))
        boosting = wrapped.yardstick(study.sample.response) if yardstick else None
        budget = _budget(budget, methods, study)
        ranking = rank_methods(labelled, studies, budget, stage, boosting)
        ranking = _with_notes(ranking, studies, raced=race)
    warn(ranking.notes)
    inputs = paths_of(data) + paths_of(costs)
    is_chosen = not all(entry.fit.model.holds_rows for entry in ranking.entries)
    sources = {
        label: Source(own.sample, own.loss, own.plan, table, None, call, inputs, is_chosen)
        for label, own in studies.items()
    }
    return Comparison(ranking, sources, partial(_finish, labelled, sources, select, jobs))


def _entrants(
    setting: Setting, methods: dict[str, Method], formulas: Mapping[str, str], race: bool
) -> tuple[Table | None, dict[str, Method], dict[str, Study]]:
    """Each method with each formula, and its study, by label."""
    if not formulas:
        table, study = setting.study(methods.values(), nest=True, race=race)
        return table, methods, dict.fromkeys(methods, study)
    table, by_formula = setting.studies(formulas, race=race)
    entrants, studies = {}, {}
    for (name, method), (formula, study) in product(methods.items(), by_formula.items()):
        label = formula if len(methods) == 1 else f"{name}: {formula}"
        entrants[label], studies[label] = method, study
    return table, entrants, studies


def _finish(
    methods: Mapping[str, Method],
    sources: Mapping[str, Source],
    select: str,
    jobs: int | None,
    label: str,
) -> Fit:
    """A method that the comparison left out, tuned on the same folds."""
    source = sources[label]
    assert source.plan is not None
    assert source.loss is not None
    study = Study.of(source.sample, replace(source.plan, nested=()), source.loss, select)
    with threads(jobs):
        return tune(methods[label], methods[label].on(study.space), study, score_baseline(study))[0]


def _budget(given: float | None, methods: Methods | None, study: Study) -> float:
    if given is not None:
        return check_between("The budget", given, 0, math.inf)
    least = 1.5 if study.space.races else 10
    return math.inf if methods is not None else min(max(least, len(study.sample) / 5_000), 200)


def _label(methods: Methods | None) -> dict[str, Method]:
    if isinstance(methods, Mapping):
        labelled = {str(label): resolve_method(method) for label, method in methods.items()}
    else:
        if isinstance(methods, str):
            methods = [name.strip() for name in methods.split(",")]
        elif isinstance(methods, Method) or hasattr(methods, "get_params"):
            methods = [resolve_method(methods)]
        found = [resolve_method(method) for method in (METHODS if methods is None else methods)]
        labelled = {method.label: method for method in found}
        if any(method != labelled[method.label] for method in found):
            raise InputError(
                "Two of the methods are of one kind, so they need labels.",
                hint='Give a dict, such as {"deep": uc.Tree(), "stump": uc.Tree(max_depth=1)}.',
            )
    if not labelled:
        raise InputError("There are no methods to compare.")
    return labelled


def _with_notes(ranking: Ranking, studies: Mapping[str, Study], *, raced: bool) -> Ranking:
    """Give each model the notes on the data, and the comparison everyone's."""
    fit, distinct = ranking.winner.fit, {study.sample: study for study in studies.values()}
    found = {sample: findings(study.space, study.plan) for sample, study in distinct.items()}
    of_data = {label: found[study.sample] for label, study in studies.items()}
    # Of a method that lost, only doubts about its search bear on the verdict. A race shortens
    # grids on purpose, so there only those that came near count.
    near = [entry for entry in ranking.entries if entry.is_tied or not raced]
    doubts = []
    for code in _DOUBTS:
        said = dict.fromkeys(n.message for each in near for n in each.fit.notes if n.code == code)
        doubts += [Note(code, " ".join(said))] if said else []
    own = [note for note in fit.notes if note.code not in _DOUBTS]
    notes = list(merge_notes(of_data[ranking.winner.label], own + doubts))
    if fit.rows < _FEW_ROWS:
        message = f"With {fit.rows} rows, the winner and its error are largely chance."
        notes.append(Note("few-rows", message))
    if fit.validation.scheme == "loo":
        message = (
            f"Leave-one-out chose the knobs and the winner. Their errors come from "
            f"{ranking.splits} nested folds: nesting it would take a fit for each pair of rows."
        )
        notes.append(Note("nested-folds", message))
    entries = []
    for entry in ranking.entries:
        all_notes = merge_notes(of_data[entry.label], entry.fit.notes)
        passes = studies[entry.label].sample.passes
        entries.append(replace(entry, fit=replace(entry.fit, notes=all_notes, passes=passes)))
    return replace(ranking, entries=tuple(entries), notes=tuple(dict.fromkeys(notes)))
