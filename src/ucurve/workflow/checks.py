"""What in a table would make a result mislead. Each finding gives its cost and its fix."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from ucurve.assess.plan import Plan
from ucurve.assess.rarities import rarities
from ucurve.data.encoding.design import fill_gaps
from ucurve.data.encoding.sentinels import missing_codes
from ucurve.data.reading.table import folded
from ucurve.data.sample import Sample
from ucurve.engines.choice import engine_for
from ucurve.engines.workspace import Workspace
from ucurve.errors import Note, argument, count, gathered, listing
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import SQUARED
from ucurve.report.text import number
from ucurve.responses import distribution
from ucurve.workflow.leaks import Probe, exact_sum, single_leaks

_MOST_COLUMNS = 500
_MOST_CODES = 31


def findings(space: Workspace, plan: Plan) -> list[Note]:
    """Leaks first, then what reading found, then the rest."""
    sample, is_whole = space.sample, len(space.sample.y) == len(space.sample)
    rare, eventless = rarities(sample, plan), list(_no_events(sample)) if is_whole else []
    if sample.stream:  # Its sketch shows what is true of columns, but not what is true of rows.
        space = Workspace.whole(sample := replace(sample, stream=None))
    if sample.copies is not None:  # So does one of each row's copies.
        firsts, is_whole = np.cumsum(sample.copies) - 1, False
        space = Workspace.whole(sample := replace(sample.take(firsts), copies=None))
    leaks = single_leaks(sample)
    notes = [*_identifiers(sample), *_constants(sample), *_lookalikes(sample), *eventless]
    notes += [*_missing_codes(sample), *_whole_weights(sample)]
    # The caller's own folds already say which rows belong together.
    shuffled = plan.groups is None and plan.validation.scheme in ("k-fold", "loo", "holdout")
    if shuffled and is_whole:
        notes += [*_duplicates(sample), *_sorted_by_date(sample)]
    notes += _time_left_out(sample)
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
    """Both kinds, less a model's note on columns that the data's notes have named already."""
    named = {
        name for note in of_data if note.code in ("collinear", "constant") for name in note.columns
    }
    new = (n for n in of_model if n.code != "collinear" or not named.issuperset(n.columns))
    return tuple(dict.fromkeys([*of_data, *new]))


def _identifiers(sample: Sample) -> list[Note]:
    n, found = len(sample), {}
    for j, feature in enumerate(sample.features if len(sample.features) > 1 and n >= 20 else ()):
        if feature.levels or feature.low % 1 or feature.high - feature.low < n - 1:
            continue
        x = sample.X[:, j]
        dense = feature.high - feature.low < 1.5 * len(sample.kept)
        if not (x[:50] % 1).any() and (dense or (np.diff(x) > 0).all()) and len(np.unique(x)) == n:
            found[feature.name] = ""
    message = (
        "{} looks like a row number. A model can learn the file's order from it, which new rows "
        "won't share. Leave it out with drop=, or use it as time=."
    )
    return gathered("identifier", message, found)


def _missing_codes(sample: Sample) -> list[Note]:
    numbers = ((f, x) for f, x in zip(sample.features, sample.X.T, strict=True) if not f.levels)
    columns = [((f.name, f.low, f.high), x) for f, x in numbers if not f.is_date]
    if not sample.response.shape:
        columns.append(((sample.recipe.target, sample.y.min(), sample.y.max()), sample.y))
    return missing_codes(columns)


def _whole_weights(sample: Sample) -> Iterator[Note]:
    w = sample.w * sample.mean_weight
    if sample.response.shape and w.max() > 1.5 and np.ptp(w) and distribution.is_whole(w):
        name = sample.recipe.weights or "weights"
        message = (
            f"The weights {name!r} are whole numbers. If each counts the cases that its row stands "
            "for, give it as counts=: weights leave the number of cases at the number of rows."
        )
        yield Note("whole-weights", message, (name,))


def _sorted_by_date(sample: Sample) -> list[Note]:
    found = {}
    for feature, x in zip(sample.features, sample.X.T, strict=True):
        steps = np.diff(x[~np.isnan(x)]) if feature.is_date else np.empty(0)
        moves = np.count_nonzero(steps)
        # Several series, one after another, go back only where the next begins.
        if moves >= 10 and min(np.sum(steps < 0), np.sum(steps > 0)) < 0.05 * moves:
            found[feature.name] = ""
    message = (
        "The rows are in the order of {}, and the folds are shuffled. That measures the error "
        "between known dates, and the error on later ones may be far larger. time= measures that."
    )
    return gathered("time-order", message, found)


def _time_left_out(sample: Sample) -> Iterator[Note]:
    recipe = sample.recipe
    if recipe.time is not None and recipe.time not in recipe.predictors and recipe.formula is None:
        message = (
            f"{recipe.time!r} orders the folds, and is not a predictor. For its trend or calendar "
            f'effects, name it in a formula too: "{recipe.target} ~ . + {recipe.time}".'
        )
        yield Note("time-left-out", message, (recipe.time,))


def _constants(sample: Sample) -> Iterator[Note]:
    if names := tuple(
        f.name for f in sample.features if len(f.levels) < 2 and f.low == f.high and not f.gaps
    ):
        message = f"Nothing can be learnt from {listing(names)}: it has one value. Use drop=."
        yield Note("constant", message, names)


def _lookalikes(sample: Sample) -> list[Note]:
    found = {}
    for feature in sample.features:
        spellings = defaultdict(list)
        for level in feature.levels:
            spellings[folded(level).rstrip(".")].append(level)
        if alike := next((levels for levels in spellings.values() if len(levels) > 1), None):
            found[feature.name] = listing(alike)
    message = (
        "Some levels differ only in spelling in {}. Each gets its own effect, from fewer rows. If "
        "they are one, spell them alike."
    )
    return gathered("lookalike", message, found)


def _no_events(sample: Sample) -> Iterator[Note]:
    for lack, rows in sample.response.eventless(sample.y).items():
        found = {}
        for j, feature in enumerate(sample.features if rows.any() else ()):
            if feature.levels:
                others = np.bincount(sample.X[:, j].astype(np.int64), ~rows)
                if levels := [feature.levels[k] for k in np.flatnonzero(others == 0)]:
                    found[feature.name] = listing(levels, most=4)
        message = (
            f"There are {lack} at some levels of {{}}. Without a penalty such a level has no "
            "finite estimate. Merge it with another, or use ridge or the additive model, which "
            "shrink it."
        )
        yield from gathered("no-events", message, found)


def _collinear(space: Workspace) -> Iterator[Note]:
    engine = engine_for(space, space.sample.design)
    live, kept = engine.whole.live, engine.whole_factor.kept
    if names := tuple(engine.design.names[j] for j in np.setdiff1d(live, kept)):
        first = int(engine.design.intercept)
        message = (
            f"The predictors have rank {len(kept) + first} of {len(live) + first}: earlier columns "
            f"determine {listing(names)}. Predictions are unharmed, but these effects can't be "
            "told "
            "apart, and least squares drops them. drop= chooses which go."
        )
        yield Note("collinear", message, names)


def _duplicates(sample: Sample) -> Iterator[Note]:
    def copies(columns: list[Floats]) -> int:
        key = np.zeros(len(sample), dtype=np.uint64)
        for column in columns:
            key = (key ^ (key >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + column.view(
                np.uint64
            )
        key.sort()
        return int((key[1:] == key[:-1]).sum())

    least = max(3, len(sample) // 50)
    # Shuffled apart, age and its square would seem to tell more rows apart than they do.
    firsts = {
        tuple(f.columns): x for f, x in zip(sample.features[::-1], sample.X.T[::-1], strict=True)
    }
    columns = [sample.y, *firsts.values()]
    if copies(columns[:2]) < least or (found := copies([sample.y, *sample.X.T])) < least:
        return
    # Columns with few values repeat by chance, and do so when each is shuffled too.
    rng = np.random.default_rng(0)
    if found >= least + 3 * copies([rng.permutation(column) for column in columns]):
        message = (
            f"{found:,} of {count(len(sample), 'row')} are the same as another in the target and "
            "every predictor. A copy in the training set gives its twin away, so flexible models "
            "look better than they are. If they are the same cases, remove the copies, or keep "
            "them together with group=."
        )
        yield Note("duplicates", message)


def _codes(sample: Sample, probe: Probe) -> list[Note]:
    """Whole numbers whose values explain much of what a line leaves."""
    X, e, n = fill_gaps(sample.X[probe.index], sample.features), probe.residuals, len(probe.index)
    found = {}
    plain = {t.factors[0].feature for t in sample.design.terms if sample.design.is_number(t)}
    for j, feature in enumerate(sample.features):
        if (
            j not in plain
            or feature.expression
            or feature.low % 1
            or (sample.X[probe.index, j] % 1 > 0).any()
        ):
            continue
        position: Ints = np.unique(X[:, j], return_inverse=True)[1]
        if not 3 <= (levels := int(position.max()) + 1) <= min(_MOST_CODES, n // 10):
            continue
        share = min(
            float((np.bincount(position, e) ** 2 / np.bincount(position)).sum() / (e @ e)),
            1 - 1e-12,
        )
        spare = n - probe.rank - levels
        if (
            share > 0.15
            and fdtrc(levels - 2, spare, share / (levels - 2) * spare / (1 - share)) < 1e-6
        ):
            found[feature.name] = f"{levels} values, and {share:.0%} of the error or more"
    message = (
        "The target does not follow a straight line in the whole numbers of {}. If they are "
        "amounts, a method with curves suits them. If they are codes, use "
    )
    return gathered("codes", f"{message}{argument('categorical', found)}.", found)


def _ordered(sample: Sample, probe: Probe) -> Iterator[Note]:
    e, steps = probe.residuals, np.diff(sample.y)
    # A table that is merely sorted by its target, or by its one predictor, hides nothing.
    by_class = np.count_nonzero(steps) < 2 * sum(sample.response.shape)
    if len(sample.features) < 2 or by_class or (steps >= 0).all() or (steps <= 0).all():
        return
    if (likeness := float(e[1:] @ e[:-1] / (e @ e))) > max(0.3, 5 / np.sqrt(len(e))):
        message = (
            f"Neighbouring rows are alike: their residuals correlate {likeness:.2f}. Shuffled "
            "folds "
            "train on each test row's neighbours, which flatters the error on rows from another "
            "time or place. Name what orders or joins them, with time= or group=."
        )
        yield Note("ordered", message)


def _dominant_rows(sample: Sample, probe: Probe) -> Iterator[Note]:
    if sample.response.loss() != SQUARED or len(sample) < 50:
        return
    losses = sample.w * probe.all_residuals(sample) ** 2 if probe.is_cheap else probe.residuals**2
    rows = sample.row_numbers[slice(None) if probe.is_cheap else probe.index]
    worst = np.argpartition(-losses, 5)[:5]
    worst, share = worst[np.argsort(-losses[worst])], losses[worst].sum() / losses.sum()
    # Under normal noise the five largest of n squares sum to about 10·log(n / 5).
    if share > max(0.25, 2 * 10 * np.log(len(losses) / 5) / len(losses)):
        message = (
            f"Five rows carry {share:.0%} of a linear fit's squared error: "
            f"{listing((rows[worst] + 1).tolist())}, "
            f"the worst with a residual of {number(float(np.sqrt(losses.max())))}. The winner and "
            'its error hang on them. Check them. With loss="absolute" they count for less when '
            "methods are tuned and judged, but each is still fitted by least squares."
        )
        yield Note("dominant-rows", message)
