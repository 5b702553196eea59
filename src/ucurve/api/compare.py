"""``uc.compare``: every method on the same folds, and an honest error for the winner."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TypeAlias, Unpack

from ucurve.api.calls import call_text
from ucurve.api.compiling import compiled_side_by_side
from ucurve.api.inputs import is_auto
from ucurve.api.setting import Setting
from ucurve.api.specifications import formulas_of
from ucurve.assess.ranking.nesting import rank_methods
from ucurve.assess.records import Entry, Fit, Ranking
from ucurve.assess.tuning.crossval import Study
from ucurve.assess.tuning.tune import score_baseline, tune
from ucurve.checks.findings import findings, merge_notes
from ucurve.data.reading.sources import paths_of
from ucurve.data.reading.table import Table
from ucurve.errors import InputError, Note, check_between, check_flag, check_whole, warn
from ucurve.methods import wrapped
from ucurve.methods.base import Method
from ucurve.methods.compact import LINES, Compact, grid_to
from ucurve.methods.compact.path import MOST_LINES
from ucurve.methods.registry import METHODS, resolve_method
from ucurve.numerics.threads import threads
from ucurve.options import Column, CompareOptions, Data, RunOptions, with_defaults
from ucurve.report.progress import working
from ucurve.results.comparison import Comparison
from ucurve.results.source import Source
from ucurve.signatures import with_options

Methods: TypeAlias = str | Method | Sequence[str | Method] | Mapping[str, str | Method]

_FEW_ROWS = 30
# An ordered target gets each of these methods twice: with its order, and without.
_ORDINAL = ("linear", "ridge", "lasso", "elastic-net", "additive", "pairwise", "compact")
_DOUBTS = ("edge", "not-converged", "not-proven", "cut-short")


@with_options
def compare(
    data: Data = None,
    target: Column = None,
    methods: Methods | None = None,
    **options: Unpack[CompareOptions],
) -> Comparison:
    """Find the method that predicts the target best, and the error it will have on new rows.

    Where an option names a column, such as ``weights``, it may instead give a value for each row.

    Args:
        data: A CSV, Excel or Parquet file, or a folder or glob of them; a pandas, Polars or Arrow
            table; a dict of columns; an array.
        target: The name of the column to predict, its values, or a formula: "y ~ a + log(b)".
            A list of formulas, or a dict that labels them, compares those on the same rows.
        methods: Names or method objects, or a dict that labels them. By default, all; or
            with several formulas, ``"linear"``.

    Returns:
        A :class:`Comparison`, with the leaderboard, the winner as ``best``, its ``error``, and the
        best model that fits on a ``page``.

    Example:
        >>> result = uc.compare(example="diabetes", methods=["linear", "tree"])
        >>> result.best.method
        'linear'
    """
    call = call_text(compare, data=data, target=target, methods=methods, **options)
    options, formulas = with_defaults(CompareOptions, options), formulas_of(target)
    setting = Setting(data, target, options)
    methods = "linear" if formulas and methods is None else methods
    labelled, yardstick = _label(methods), options["yardstick"]
    labelled, page = _with_page(labelled, options["lines"], is_default=methods is None)
    if options["cv"] is None:
        raise InputError("Methods can't be compared without holding rows out.", hint="Use cv=10.")
    is_default = methods is None and is_auto(options["cv"]) and options["fold"] is None
    race = is_default if options["race"] is None else check_flag("race", options["race"])
    stages = len(labelled) * max(len(formulas), 1) + bool(yardstick) + bool(page)
    with working(options, stages) as stage:
        table, labelled, studies = _entrants(setting, labelled, formulas, race)
        study = next(iter(studies.values()))
        boosting = wrapped.yardstick(study.sample.response) if yardstick else None
        budget = _budget(options["budget"], methods, study)
        kinds = [method.kind for method in (*labelled.values(), page) if method is not None]
        with compiled_side_by_side(kinds, study.sample, options["jobs"]):
            ranking = rank_methods(labelled, studies, budget, stage, boosting, page)
        if page is not None:
            labelled[page.label], studies[page.label] = page, studies[ranking.winner.label]
        ranking = _with_notes(ranking, studies, raced=race)
    warn(ranking.notes)
    inputs = paths_of(data) + paths_of(options["costs"])
    is_chosen = not all(entry.fit.model.holds_rows for entry in ranking.entries)
    sources = {
        label: Source(study.sample, study.loss, study.plan, table, None, call, inputs, is_chosen)
        for label, study in studies.items()
    }
    return Comparison(ranking, sources, partial(_finish, labelled, sources, options))


def _with_page(
    methods: dict[str, Method], lines: int | None, *, is_default: bool
) -> tuple[dict[str, Method], Method | None]:
    """The methods that may win, and any page to score beside them. A named page may win."""
    if lines is None and not is_default:
        return methods, None
    lines = LINES if lines is None else check_whole("lines", lines, 0, MOST_LINES)
    page = Compact(grid=grid_to(lines))
    if is_default or Compact.kind not in methods:
        return {k: m for k, m in methods.items() if k != Compact.kind}, page if lines else None
    if methods[Compact.kind] != Compact():
        raise InputError("lines= is for the default page.", hint="Give uc.Compact a grid instead.")
    return methods | {Compact.kind: page}, None


def _entrants(
    setting: Setting, methods: dict[str, Method], formulas: Mapping[str, str], race: bool
) -> tuple[Table | None, dict[str, Method], dict[str, Study]]:
    """Each method with each formula, and its study, by label."""
    if not formulas:
        table, study = setting.study(methods.values(), nest=True, race=race)
        studies = dict.fromkeys(methods, study)
        if (rated := setting.as_rating(table, study, race=race)) is not None:
            twins = {f"ordinal-{label}": m for label, m in methods.items() if m.kind in _ORDINAL}
            methods, studies = methods | twins, studies | dict.fromkeys(twins, rated)
        return table, methods, studies
    table, by_formula = setting.studies(formulas, race=race)
    entrants, studies = {}, {}
    for (name, method), (formula, study) in product(methods.items(), by_formula.items()):
        label = formula if len(methods) == 1 else f"{name}: {formula}"
        entrants[label], studies[label] = method, study
    return table, entrants, studies


def _finish(
    methods: Mapping[str, Method], sources: Mapping[str, Source], options: RunOptions, label: str
) -> Fit:
    """A method that the comparison left out, tuned on the same folds."""
    source = sources[label]
    assert source.plan is not None
    assert source.loss is not None
    study = Study.of(source.sample, replace(source.plan, nested=()), source.loss, options["select"])
    with threads(options["jobs"]):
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
        resolved = [resolve_method(method) for method in (METHODS if methods is None else methods)]
        labelled = {method.label: method for method in resolved}
        if any(method != labelled[method.label] for method in resolved):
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
    by_sample = {sample: findings(study.space, study.plan) for sample, study in distinct.items()}
    of_data = {label: by_sample[study.sample] for label, study in studies.items()}
    # Of a method that lost, only doubts about its search bear on the verdict. A race shortens
    # grids on purpose, so there only those that came near count.
    near = [n for entry in ranking.entries if entry.is_tied or not raced for n in entry.fit.notes]
    doubts = []
    for code in _DOUBTS:
        said = dict.fromkeys(note.message for note in near if note.code == code)
        doubts += [Note(code, " ".join(said))] if said else []
    of_winner = [note for note in fit.notes if note.code not in _DOUBTS]
    notes = list(merge_notes(of_data[ranking.winner.label], of_winner + doubts))
    if fit.rows < _FEW_ROWS:
        message = f"With {fit.rows} rows, the winner and its error are largely chance."
        notes.append(Note("few-rows", message))
    if fit.validation.scheme == "loo":
        message = (
            f"Leave-one-out chose the knobs and the winner. Their errors come from "
            f"{ranking.splits} nested folds: nesting it would take a fit for each pair of rows."
        )
        notes.append(Note("nested-folds", message))

    def noted(entry: Entry) -> Entry:
        all_notes = merge_notes(of_data[entry.label], entry.fit.notes)
        passes = studies[entry.label].sample.passes
        return replace(entry, fit=replace(entry.fit, notes=all_notes, passes=passes))

    return replace(ranking.with_entries(noted), notes=tuple(dict.fromkeys(notes)))
