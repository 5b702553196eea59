"""The first pass over a stream, from which its sample is made."""

from dataclasses import replace

import numpy as np
import polars as pl

from ucurve.data.encoding.columns import read_outcome, read_predictors
from ucurve.data.encoding.features import Feature
from ucurve.data.encoding.learning import MOST_LEVELS
from ucurve.data.encoding.levels import positions_among
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.formula.terms import Formula
from ucurve.data.reading import values
from ucurve.data.reading.dataset import Batch, Dataset
from ucurve.data.reading.kinds import LABELS
from ucurve.data.reading.missing import has_na_level
from ucurve.data.reading.options import EVERY_COLUMN
from ucurve.data.reading.sources import table_of
from ucurve.data.reading.spelling import Spelling
from ucurve.data.reading.table import Table
from ucurve.data.rows import Partition
from ucurve.data.sample import Sample, check_enough, make_sample
from ucurve.data.stream.hashing import Folding
from ucurve.data.stream.passes import Readers
from ucurve.data.stream.profile import Profiler, StreamProfile
from ucurve.data.stream.sketch import DRAW, FOLD, ID, RandomDraw
from ucurve.data.stream.stream import Encoder, Request, Stream
from ucurve.errors import InputError, Note
from ucurve.numerics.arrays import frozen
from ucurve.numerics.columns import central_row
from ucurve.numerics.memory import check_memory
from ucurve.options import TargetOptions
from ucurve.responses.families import is_rating, resolve_family
from ucurve.responses.negative_binomial import NegativeBinomial
from ucurve.responses.quantile import Quantile

# The sketch, for knots, checks and figures, has at most this many rows, and about this many cells.
SKETCH_ROWS = 100_000
_SKETCH_CELLS = 5_000_000

DRAW_INSTEAD = "sample=N works on N rows drawn at random, and stream=False reads all at once."


def first_pass(
    dataset: Dataset,
    head: Batch,
    options: TargetOptions,
    folding: Folding,
    readers: Readers,
    roots: bool,
    recipe: Recipe,
) -> tuple[Sample, Table]:
    """Find the features, the folds and a sketch; and for plain numbers, moments and any roots.

    The table is the sketch's.
    """
    start = table_of(head.contents, dataset.reading)
    start.add_missing(recipe.na_values)
    with head.located():
        profiler = _profiler(dataset, start, recipe, options, folding, roots)
    profile = readers.total(dataset, profiler, "for their columns and folds")
    formula, pinned = profiler.formula, profiler.recipe
    left_out = profile.left_out.notes(recipe.target, formula.variables)
    labels = values.levels_of(pl.Series(list(profile.folds), dtype=pl.String))
    sizes, *weights = np.array([profile.folds[label] for label in labels]).reshape(-1, 3).T
    check_enough(rows := int(sizes.sum()), profile.sketch.heights.total(), left_out)

    drawn = profile.sketch.drawn()
    frame = pl.concat([drawn, profile.examples.rows()], how="diagonal_relaxed")
    frame = frame.unique(ID, keep="first").sort(ID)
    table = pinned.prime(profile.sketch.table(frame, head.contents, dataset))
    sample = make_sample(table, replace(pinned, task=recipe.task), {}, options)
    if sample.response.is_least_squares and sample.offset is not None:
        raise InputError("Streamed least squares can't have an offset.", hint=DRAW_INSTEAD)
    features = tuple(_of_all_rows(feature, formula, profile) for feature in sample.features)
    design = replace(sample.design, features=features)

    # An example row that was not drawn is in no fold, so that each fold's rows at hand are uniform.
    blocks = np.where(frame[DRAW].is_null(), -1, values.codes(frame[FOLD], labels))
    stream = Stream(
        Encoder(dataset, replace(pinned, task=sample.response.task), formula, folding, design),
        readers,
        labels,
        Partition(blocks.astype(np.int64), sizes.astype(np.int64)),
        np.array(weights),
        np.append(central_row(sample.X), central_row(sample.y)),
    )
    is_plain = design.is_plain and len(features) == len(formula.variables)
    stream.remember([stream.null, design][: 1 + is_plain], profiler.requests, profile.summaries)
    said = {note.code for note in sample.notes}
    doubts = [note for note in start.doubts.notes() if note.code not in said]
    notes = [*left_out, *doubts, *sample.notes]
    if len(drawn) < rows:
        message = (
            f"The {rows:,} rows were streamed. Fits and errors use them all; knots, checks, "
            f"figures and conformal intervals use {len(drawn):,}, drawn at random."
        )
        notes.append(Note("streamed", message))
    sample = replace(
        sample,
        recipe=replace(pinned, categorical=recipe.categorical, task=recipe.task),
        design=design,
        w=frozen(sample.w * (sample.mean_weight / stream.mean_weight)),
        mean_weight=stream.mean_weight,
        notes=tuple(notes),
        stream=stream,
    )
    return sample, table


def seems_least_squares(table: Table, recipe: Recipe, options: TargetOptions) -> bool:
    """Whether the first rows, which may lack a third value, call for least squares."""
    if (family := resolve_family(options)) is not None:
        return family.is_least_squares
    if recipe.task is not None:
        return recipe.task == "regression"
    outcome, _ = read_outcome(table, recipe, recipe.parse(), recipe.target, None)
    return not outcome.is_text and len(np.unique(outcome.numbers[~outcome.gaps])) > 2


def _profiler(
    dataset: Dataset,
    table: Table,
    recipe: Recipe,
    options: TargetOptions,
    folding: Folding,
    roots: bool,
) -> Profiler:
    """A profiler, with the categories and the spelling that the first rows show."""
    formula = recipe.parse()
    if formula.has_scale:
        raise InputError("Streamed rows can't have scale().", hint=DRAW_INSTEAD)
    outcome, _ = read_outcome(table, recipe, formula, recipe.target, recipe.weights)
    if outcome.is_text:
        recipe = replace(recipe, task="classification")
    y = outcome.numbers if recipe.task != "classification" else np.zeros(1)
    X, levels = read_predictors(table, formula.variables, recipe)
    named = (formula.variables[j].name for j in levels if formula.variables[j].expression is None)
    pinned = replace(recipe.spelt_like(table), categorical=(*recipe.categorical, *named))
    pinned = _expecting_na(pinned, table)
    origin = np.nan_to_num(np.append(central_row(X), central_row(y)), posinf=0, neginf=0)
    requests = [Request(0, origin[-1:])]
    if not levels and all(len(term) == 1 and term[0].learn is None for term in formula.terms):
        needed = 8 * 6 * folding.folds * X.shape[1] ** 2
        check_memory(needed, f"Streaming {X.shape[1]:,} columns", DRAW_INSTEAD)
        requests.append(Request(X.shape[1], origin, roots=roots))
    size = min(SKETCH_ROWS, max(_SKETCH_CELLS // len(dataset.columns), 2_000))
    draw = RandomDraw.of(dataset, size, folding.seed)
    family = resolve_family(options)
    if isinstance(family, Quantile | NegativeBinomial) or is_rating(options):
        raise InputError("Streamed rows can't have that family.", hint=DRAW_INSTEAD)
    return Profiler(dataset.reading, pinned, formula, family, folding, draw, tuple(requests))


def _expecting_na(recipe: Recipe, table: Table) -> Recipe:
    """The recipe with NA as a level of each column of codes like it, should a later row have it."""
    kinds = dict(recipe.kinds)
    for name, kind in recipe.kinds.items():
        coded = (*recipe.na_values.get(name, ()), *recipe.na_values.get(EVERY_COLUMN, ()))
        is_open = kind.holds == LABELS and not table.typed and "NA" not in (*coded, *kind.words)
        if is_open and has_na_level(table.cells(name).extend_constant("NA", 1)):
            kinds[name] = replace(kind, words=(*kind.words, "NA"))
    return replace(recipe, kinds=kinds)


def _of_all_rows(feature: Feature, formula: Formula, profile: StreamProfile) -> Feature:
    """A feature of the sketch, with the mean or the shares of the whole stream."""
    j = [variable.name for variable in formula.variables].index(feature.name)
    if not feature.is_categorical:
        return replace(feature, mean=float(profile.mean[j]))
    if j not in profile.levels:
        raise InputError(
            f"The files do not write the numbers or dates of {feature.name!r} in one way.",
            hint="Write them alike, or leave the column out with drop=.",
        )
    if (weights := profile.levels[j]) is None:
        raise InputError(
            f"The column {feature.name!r} has more than {MOST_LEVELS:,} levels, the limit.",
            hint="Leave it out with drop=, or merge its rare levels.",
        )
    # A batch may have spelt a level in another letter case.
    positions = positions_among(pl.Series(list(weights)), feature.levels, Spelling())
    totals = np.bincount(positions.astype(np.int64), list(weights.values()), len(feature.levels))
    return replace(feature, shares=tuple((totals / totals.sum()).tolist()))
