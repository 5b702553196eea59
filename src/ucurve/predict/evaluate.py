"""A model checked against new rows: their targets are read as the training rows' were."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ucurve.assess.intervals import Mean
from ucurve.assess.monitoring import Checkup, ClassScorer, NewScore, QuantileScorer, Scorer
from ucurve.assess.records import Estimate, Fit
from ucurve.assess.running import GROUPS
from ucurve.data.encoding.columns import read_counts, read_outcome, side_column
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.formula import evaluate as expressions
from ucurve.data.reading import values
from ucurve.data.reading.frames import check_indexes
from ucurve.data.reading.table import Table
from ucurve.errors import InputError, Note, count, warn
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import Loss
from ucurve.options import Column
from ucurve.predict.new_rows import NewRows, batches
from ucurve.predict.rival import Labelled, Rival, one_number
from ucurve.report.drift import drift_notes
from ucurve.report.phrases import in_units, measure
from ucurve.responses.quantile import Quantile
from ucurve.summaries.drift import Tally, drifted

# The chance of a warning of drift in any column, if nothing has changed.
_FALSE_ALARMS = 0.01


@dataclass(frozen=True)
class ScoringColumns:
    """The columns that scoring needs, if the caller gives them."""

    target: Column = None
    weights: Column = None
    group: Column = None


def evaluate(
    fit: Fit, new: NewRows, labels: ScoringColumns, loss: Loss, against: Fit | Column = None
) -> Checkup:
    design, response = fit.design, fit.design.response
    scorer = ClassScorer(loss, classes=design.classes) if design.classes else Scorer(loss)
    if isinstance(response, Quantile):
        scorer = QuantileScorer(loss, quantile=response.quantile)
    tally = fit.profile and Tally(fit.profile, design)
    rival = None if against is None else Rival(against, fit, loss, new)
    notes, rows, unlabelled = check_indexes(new.data, vars(labels) | {"rival": against}), 0, 0
    for table, encoded, unread, of_batch, location in batches(fit, new, read="present"):
        plain, offset = fit.model.without_offset(encoded.X, design), encoded.offset
        predicted = plain if offset is None else response.with_offset(plain, offset)
        predicted, notes, rows = response.floored(predicted), notes + of_batch, rows + len(plain)
        if tally:
            tally.add(encoded.X, plain, unread)
        with location:
            (columns, doubts), known = _columns(fit, table, labels), None
            notes += doubts
            if columns.target is not None:
                known, gaps = _labelled(fit, table, columns)
                unlabelled += gaps
                if known is None:
                    continue
                scorer.add(known.y, predicted[known.rows], known.w, known.counts, known.groups)
            if rival:
                said = {note.code for note in notes}
                notes += [
                    n for n in rival.add(table, encoded, predicted, known) if n.code not in said
                ]
    if not rows:
        raise InputError("There are no rows to evaluate.")
    if unlabelled:
        message = f"{count(unlabelled, 'row')} with no {fit.recipe.target!r} can't be scored."
        notes.append(Note("missing-target", message, (fit.recipe.target,)))
    shifts = tuple(tally.shifts()) if tally else None
    if shifts is None and fit.method.is_fitted:
        message = "Drift can't be checked: this model's file has no summary of its training rows."
        notes.append(Note("no-drift-check", f"{message} Fit it again to get one."))
    moved, score = drifted(shifts or (), _FALSE_ALARMS), scorer.score()
    expected = _expected(fit) if loss.name == fit.loss else None
    notes = list(dict.fromkeys([*_worse(score, expected, loss.name), *drift_notes(moved), *notes]))
    warn(notes)
    duel = rival.duel() if rival else None
    return Checkup(fit, rows, loss.name, expected, score, shifts, tuple(moved), tuple(notes), duel)


def outcomes(
    fit: Fit, new: NewRows, labels: ScoringColumns
) -> tuple[Floats, Floats, Floats, Floats]:
    """The target, weight, prediction and offset of each row that has a target, as one number."""
    response, parts = fit.design.response, []
    for table, (X, offset), _, notes, location in batches(fit, new):
        warn(notes)
        offset = np.zeros(len(X)) if offset is None else offset
        predicted = response.with_offset(fit.model.without_offset(X, fit.design), offset)
        with location:
            columns = _columns(fit, table, labels)[0]
            if columns.target is not None and (known := _labelled(fit, table, columns)[0]):
                y, w = one_number(fit, known.y), known.w * known.counts
                predicted = response.shown.of_interest(predicted[known.rows])
                parts.append([y, w, predicted, offset[known.rows]])
    if not parts:
        raise InputError(f"No row has the target {fit.recipe.target!r}.", "Name it with target=.")
    y, w, predicted, offset = np.concatenate(parts, axis=1)
    return y, w, predicted, offset


def _columns(fit: Fit, table: Table, given: ScoringColumns) -> tuple[ScoringColumns, list[Note]]:
    """The columns that were given, or else the model's own if the table has them."""
    recipe, side = fit.recipe, fit.recipe.left_side
    if side is not None and any(node.is_call("scale") for node in side.walk()):
        raise InputError(f"New rows can't be scored on {side}, whose scale was not kept.")
    target, weights, notes = given.target, given.weights, []
    if target is None and not _has_target(recipe, table):
        message = (
            f"The rows lack the target {recipe.target!r}, so only drift is checked. If it has "
            "another name, give that as the target."
        )
        return given, [Note("no-target", message, (recipe.target,))]
    if target is None:
        target = recipe.target
    elif side is not None and len(side.columns) > 1:
        raise InputError(f"The target {side} is made from its own columns, so leave out target=.")
    if weights is None and recipe.weights is not None:
        if recipe.weights in table:
            weights = recipe.weights
        else:
            message = f"The rows lack the weights {recipe.weights!r}, so each counts the same."
            notes.append(Note("no-weights", message, (recipe.weights,)))
    return replace(given, target=target, weights=weights), notes


def _has_target(recipe: Recipe, table: Table) -> bool:
    """Whether the table has the target, and not just a predictor whose name the target took."""
    side = recipe.left_side
    try:
        table.provide([recipe.target] if side is None else side.columns)
    except InputError:
        return False
    return side is not None or recipe.target not in recipe.predictors


def _labelled(fit: Fit, table: Table, labels: ScoringColumns) -> tuple[Labelled | None, int]:
    """Any rows of a batch that can be scored, and the number that have no target."""
    recipe, formula, target = fit.recipe, fit.recipe.parse(), labels.target
    recipe = replace(recipe, task=fit.design.response.task)
    if formula.response is not None and not (isinstance(target, str) and target == recipe.target):
        holder, name = side_column(table, target, "target")
        renamed = table.beside(holder.given(name), formula.response.columns[0])
        is_plain = formula.response.op == "column"
        target = target if is_plain else expressions.evaluate(formula.response, renamed)
        formula = replace(formula, response=None)
    outcome, w = read_outcome(table, recipe, formula, target, labels.weights)
    counts = np.ones(table.height, dtype=np.int64)
    if recipe.counts is not None and recipe.counts in table:
        counts = read_counts(table, recipe.counts, outcome.gaps)
    rows = np.flatnonzero(~outcome.gaps & (w * counts > 0))
    if not len(rows):
        return None, int(outcome.gaps.sum())
    groups = None if labels.group is None else _groups(table, labels.group)[rows]
    y = outcome.as_learnt(rows, fit.design.response, table.spelling)
    return Labelled(rows, y, w[rows], counts[rows], groups), int(outcome.gaps.sum())


def _groups(table: Table, given: Column) -> Ints:
    holder, name = side_column(table, given, "group")
    hashes = values.labels(holder.cells(name)).hash(0) % GROUPS
    return np.asarray(hashes.to_numpy(), dtype=np.int64)


def _expected(fit: Fit) -> Estimate | None:
    """A comparison's nested estimate, or else the cross-validated error."""
    if fit.estimate is not None or not math.isfinite(fit.cv):
        return fit.estimate
    return Mean(fit.cv, fit.point.get("se", np.nan), fit.rows).error(tested=1)


def _worse(score: NewScore | None, expected: Estimate | None, loss: str) -> list[Note]:
    if score is None or expected is None or not score.estimate.low > expected.high:
        return []
    message = (
        f"The {measure(loss)} is {in_units(score.estimate.error, loss)}, clearly above the "
        f"{in_units(expected.error, loss)} that was expected. Consider fitting the model again."
    )
    return [Note("worse-than-expected", message)]
