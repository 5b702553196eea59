"""What in a table would make a result mislead. Each finding gives its cost and its fix."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from ucurve.assess.splits.plan import Plan
from ucurve.checks.leaks import Probe, exact_sum, single_leaks
from ucurve.checks.rarities import rarities
from ucurve.data.encoding.design import fill_gaps
from ucurve.data.reading.table import folded
from ucurve.data.sample import Sample
from ucurve.engines.choice import engine_for
from ucurve.engines.workspace import Workspace
from ucurve.errors import Note, argument, gathered, listing
from ucurve.numerics.arrays import Ints
from ucurve.numerics.losses import SQUARED

_MOST_COLUMNS = 500
_MOST_CODES = 31


def findings(space: Workspace, plan: Plan) -> list[Note]:
    """The notes on a table: leaks first, then what reading found, then the rest."""
    sample, is_whole = space.sample, len(space.sample.y) == len(space.sample)
    if sample.design.absorbed:  # The other checks would blame the columns for the fixed effects.
        return list(sample.notes)
    rare, eventless = rarities(sample, plan), list(_no_events(sample)) if is_whole else []
    if sample.stream:  # Its sketch shows what is true of columns, but not what is true of rows.
        space = Workspace.whole(sample := replace(sample, stream=None))
    if sample.copies is not None:  # So does one of each row's copies.
        firsts, is_whole = np.cumsum(sample.copies) - 1, False
        space = Workspace.whole(sample := replace(sample.take(firsts), copies=None))
    leaks = single_leaks(sample)
    notes = [*_identifiers(sample), *_constants(sample), *_lookalikes(sample), *eventless]
    # The caller's own folds already say which rows belong together.
    shuffled = plan.groups is None and plan.validation.scheme in ("k-fold", "loo", "holdout")
    if 0 < sample.design.width <= min(_MOST_COLUMNS, len(sample) - 2):
        notes += _collinear(space)
        probe = Probe.of(sample, [name for note in leaks for name in note.columns])
        if probe is not None and (leak := exact_sum(sample, probe)):
            leaks.append(leak)
            probe = Probe.of(sample, [name for note in leaks for name in note.columns])
        if probe is not None and not probe.is_exact:
            notes += _codes(sample, probe)
            notes += _dominant_rows(sample, probe) if is_whole else []
            notes += _ordered(sample, probe) if shuffled and is_whole else []
    return [*leaks, *sample.notes, *notes, *rare]


def merge_notes(of_data: Sequence[Note], of_model: Sequence[Note]) -> tuple[Note, ...]:
    """The data's notes and the model's, less any of the model's on columns named already."""
    named = {
        name for note in of_data if note.code in ("collinear", "constant") for name in note.columns
    }
    new = (n for n in of_model if n.code != "collinear" or not named.issuperset(n.columns))
    return tuple(dict.fromkeys([*of_data, *new]))


def _identifiers(sample: Sample) -> list[Note]:
    n, suspects = len(sample), {}
    for j, feature in enumerate(sample.features if len(sample.features) > 1 and n >= 20 else ()):
        is_time = feature.is_date or feature.name == sample.recipe.time
        if feature.levels or is_time or feature.low % 1 or feature.high - feature.low < n - 1:
            continue
        x = sample.X[:, j]
        dense = feature.high - feature.low < 1.5 * len(sample.kept)
        if not (x[:50] % 1).any() and (dense or (np.diff(x) > 0).all()) and len(np.unique(x)) == n:
            suspects[feature.name] = ""
    message = (
        "{} is a whole number that never repeats. If it only numbers the rows, leave it out with "
        "drop=. If it counts time, give it as time=."
    )
    return gathered("identifier", message, suspects)


def _constants(sample: Sample) -> Iterator[Note]:
    constant = (f for f in sample.features if len(f.levels) < 2 and f.low == f.high and not f.gaps)
    if names := tuple(f.name for f in constant):
        message = f"Nothing can be learnt from {listing(names)}: it has one value. Use drop=."
        yield Note("constant", message, names)


def _lookalikes(sample: Sample) -> list[Note]:
    details = {}
    for feature in sample.features:
        spellings = defaultdict(list)
        for level in feature.levels:
            spellings[folded(level).rstrip(".")].append(level)
        if alike := next((levels for levels in spellings.values() if len(levels) > 1), None):
            details[feature.name] = listing(alike)
    message = (
        "Some levels differ only in spelling in {}. Each gets its own effect, from fewer rows. If "
        "they are one, spell them alike."
    )
    return gathered("lookalike", message, details)


def _no_events(sample: Sample) -> Iterator[Note]:
    for lack, rows in sample.response.eventless(sample.y).items():
        details = {}
        for j, feature in enumerate(sample.features if rows.any() else ()):
            if feature.levels:
                others = np.bincount(sample.X[:, j].astype(np.int64), ~rows)
                if levels := [feature.levels[k] for k in np.flatnonzero(others == 0)]:
                    details[feature.name] = listing(levels, most=4)
        message = (
            f"There are {lack} at some levels of {{}}. Without a penalty such a level has no "
            "finite estimate. Merge it with another, or use ridge or the additive model, which "
            "shrink it."
        )
        yield from gathered("no-events", message, details)


def _collinear(space: Workspace) -> Iterator[Note]:
    engine = engine_for(space, space.sample.design)
    live, kept = engine.whole.live, engine.whole_factor.kept
    if names := tuple(engine.design.names[j] for j in np.setdiff1d(live, kept)):
        first = int(engine.design.intercept)
        message = (
            f"The predictors have rank {len(kept) + first} of {len(live) + first}: other columns "
            f"determine {listing(names)}. Predictions are unharmed, but these effects can't be "
            "told apart, and least squares drops them. drop= chooses which go."
        )
        yield Note("collinear", message, names)


def _codes(sample: Sample, probe: Probe) -> list[Note]:
    """Whole numbers whose values explain much of what a line leaves."""
    X, e, n = fill_gaps(sample.X[probe.index], sample.features), probe.residuals, len(probe.index)
    details = {}
    plain = {t.factors[0].feature for t in sample.design.terms if sample.design.is_number(t)}
    for j, feature in enumerate(sample.features):
        is_number = j in plain and not feature.expression
        if not is_number or feature.low % 1 or (sample.X[probe.index, j] % 1 > 0).any():
            continue
        position: Ints = np.unique(X[:, j], return_inverse=True)[1]
        if not 3 <= (levels := int(position.max()) + 1) <= min(_MOST_CODES, n // 10):
            continue
        explained = (np.bincount(position, e) ** 2 / np.bincount(position)).sum()
        share = min(float(explained / (e @ e)), 1 - 1e-12)
        df, spare = levels - 2, n - (sample.design.width + 1) - levels
        if share > 0.15 and fdtrc(df, spare, share / df * spare / (1 - share)) < 1e-6:
            details[feature.name] = f"{levels} values, and {share:.0%} of the error or more"
    message = (
        "The target does not follow a straight line in the whole numbers of {}. If they are "
        "amounts, a method with curves suits them. If they are codes, use "
    )
    return gathered("codes", f"{message}{argument('categorical', details)}.", details)


def _ordered(sample: Sample, probe: Probe) -> Iterator[Note]:
    e, steps = probe.residuals, np.diff(sample.y)
    # A table that is merely sorted by its target, or by its one predictor, hides nothing.
    by_class = np.count_nonzero(steps) < 2 * sum(sample.response.shape)
    if len(sample.features) < 2 or by_class or (steps >= 0).all() or (steps <= 0).all():
        return
    if (likeness := float(e[1:] @ e[:-1] / (e @ e))) > max(0.3, 5 / np.sqrt(len(e))):
        message = (
            f"Neighbouring rows are alike: their residuals correlate {likeness:.2f}. Shuffled "
            "folds train on each test row's neighbours, which flatters the error on rows from "
            "another time or place. Name what orders or joins them, with time= or group=."
        )
        yield Note("ordered", message)


def _dominant_rows(sample: Sample, probe: Probe) -> Iterator[Note]:
    if sample.response.loss() != SQUARED or len(sample) < 50:
        return
    is_cheap = len(sample) * sample.design.width <= 5_000_000
    index = np.arange(len(sample)) if is_cheap else probe.index
    losses = sample.w[index] * probe.residuals_of(sample, index) ** 2
    rows = sample.row_numbers[index]
    worst = np.argpartition(-losses, 5)[:5]
    worst, share = worst[np.argsort(-losses[worst])], losses[worst].sum() / losses.sum()
    # Under normal noise the five largest of n squares sum to about 10·log(n / 5).
    if share > max(0.25, 2 * 10 * np.log(len(losses) / 5) / len(losses)):
        message = (
            f"Five rows carry {share:.0%} of a linear fit's squared error: "
            f"{listing((rows[worst] + 1).tolist())}. The winner and "
            'its error hang on them. Check them. If they are real, family="quantile" predicts '
            "the median, which they can't pull."
        )
        yield Note("dominant-rows", message)
