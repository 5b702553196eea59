"""What holds for every registered method, for numbers and for classes.

A new method is tested here without a line more.
"""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from support import as_classes, assert_close, codes, mixed, suited

import ucurve as uc
from ucurve.data.rows import Partition
from ucurve.engines.workspace import Workspace
from ucurve.methods.registry import METHODS

pytestmark = pytest.mark.parametrize(
    ("name", "classes"),
    [(name, c) for name in METHODS for c in (0, 2, 3) if not c or name != "smoothing-spline"],
)

FOLDS = np.arange(90) % 4
PENALISED = ("ridge", "lasso", "elastic-net", "relaxed-lasso")


@pytest.fixture
def table(name, classes):
    table = suited(mixed(seed=classes), name)
    return as_classes(table, classes) if classes else table


@pytest.fixture
def tolerance(classes):
    return 1e-6 if classes else 1e-8  # Logistic fits are iterative.


def fit(table, method, **options):
    return uc.fit(table, "y", method, **{"weights": "w", "cv": FOLDS[: len(table)]} | options)


def outputs(model, table):
    return model.predict_proba(table) if hasattr(model, "classes") else model.predict(table)


def with_few_knobs(table, name):
    """The method on a fixed grid: both ends of its default one, and two values between."""
    method = METHODS[name]()
    if method.knob is None:
        return method
    knobs = fit(table, name, cv="holdout", test_share=0.52).curve["knob"].to_numpy()
    return replace(method, grid=knobs[np.linspace(0, len(knobs) - 1, 4).astype(int)])


def refit_losses(model, method, train, knob):
    """Each row's weighted loss under one model, fitted alone, sharing nothing with other folds."""
    sample, loss = model._source.sample, model._source.loss
    prepared = method.prepare(Workspace.whole(sample, loss))
    path = prepared.fit(Partition(train.astype(int)).rows(1), np.array([knob], dtype=float))
    predicted = path.model(0).predict(sample.X, sample.design, sample.offset)
    if predicted.ndim == 1:
        return sample.w * (predicted - sample.y) ** 2
    return -sample.w * np.log(np.maximum(predicted[np.arange(90), sample.y.astype(int)], 1e-15))


def test_1_shared_folds_equal_plain_refits(table, name, tolerance):
    method = with_few_knobs(table, name)
    model, w = fit(table, method), table["w"].to_numpy()
    for fold, knob, error in model.fold_errors.select("fold", "knob", "error").iter_rows():
        test = fold == FOLDS
        total = refit_losses(model, method, ~test, knob)[test].sum()
        assert_close(error, total * w.mean() / w[test].sum(), tolerance)


def test_1_pairs_of_folds_equal_plain_nesting(table, name, tolerance):
    method = with_few_knobs(table, name)
    result = uc.compare(table, "y", [method], weights="w", cv=FOLDS)
    knobs, error = result.best.curve["knob"], 0

    def total(train, test, knob):
        return refit_losses(result.best, method, train, knob)[test].sum()

    for i in range(4):
        rest = i != FOLDS
        inner = [
            sum(total(rest & (j != FOLDS), j == FOLDS, knob) for j in range(4) if j != i)
            for knob in knobs
        ]
        error += total(rest, ~rest, knobs[int(np.argmin(inner))]) / 90
    assert_close(result.error, error, tolerance)


def test_1_leave_one_out_equals_a_fold_for_each_row(table, name, classes, tolerance):
    if classes and name != "knn":  # No shortcut is exact: a few refits show the rest.
        table = table[:24].select("a", "w", "y")
    method = with_few_knobs(table := table[:60], name)
    schemes = "loo", np.arange(len(table))
    shortcut, plain = (fit(table, method, cv=cv).curve["cv"] for cv in schemes)
    # Ridge's shortcut holds the columns' and weights' scales fixed; test_ridge has its twin.
    assert_close(shortcut, plain, 0.02 if "ridge" in name and not classes else tolerance)


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e9), (0, 1e-9), (-7, -3)])
def test_2_units_change_only_the_units(table, name, classes, shift, scale):
    # On multiples of 2⁻²⁰, a shift of 1e9 rounds nothing away.
    table = table.with_columns((cs.numeric() * 2**20).round() / 2**20)
    flip = abs(scale) if name in ("tree", "step") else scale  # Their ties go by direction.
    moved = table.with_columns((cs.numeric() - cs.by_name("w", "y")) * flip + shift)
    tolerance = 1e-5 if shift == 1e9 or classes else 1e-7  # Means still round, to 1e-7.
    if classes:
        shift, scale = 0, 1
    else:
        moved = moved.with_columns(pl.col("y") * scale + shift)
    model, other = fit(table, name), fit(moved, name)
    assert_close(other.curve["cv"] / scale**2, model.curve["cv"], tolerance)
    assert_close(other.df, model.df, tolerance)
    assert_close((outputs(other, moved) - shift) / scale, outputs(model, table), tolerance)


def test_3_the_order_of_rows_and_the_spelling_of_labels_change_nothing(
    table, name, classes, tolerance
):
    model, order = fit(table, name), np.random.default_rng(0).permutation(90)
    renamed = table.with_columns(
        # As in glmnet, a penalty on three or more levels' dummies depends on which is first.
        cs.matches("colour").replace({"green": "z", "red": "c" if name in PENALISED else "a"}),
        cs.matches("flag").replace({"no": "z"}),
        (cs.string() & cs.by_name("y")).replace({"k0": "last"}),
    )
    other = fit(renamed[order], name, cv=FOLDS[order])
    found = outputs(other, renamed.select(renamed.columns[::-1]))
    assert_close(other.curve["cv"], model.curve["cv"], tolerance)
    assert_close(np.roll(found, 1, axis=1) if classes else found, outputs(model, table), tolerance)


def test_4_held_out_targets_do_not_reach_their_predictions(table, name, classes, tolerance):
    method = with_few_knobs(table, name)
    if name == "tree":  # Its pruning would go by the loss below.
        method = replace(method, prune="error")
    other = pl.col("y").shuffle(0) if classes else 100 * pl.col("y").shuffle(0)
    changed = table.with_columns(y=pl.when(pl.Series(FOLDS == 2)).then(other).otherwise("y"))

    def loss(y, predicted):  # It sees only the predictions.
        return np.sin(predicted[:, 0] if classes else predicted)

    before, after = (
        fit(rows, method, loss=loss).fold_errors.filter(fold=2)["error"]
        for rows in (table, changed)
    )
    assert_close(after, before, tolerance)


def test_5_threads_change_nothing(table, name):
    one, three = (uc.compare(table, "y", name, weights="w", cv=3, seed=1, jobs=j) for j in (1, 3))
    assert one.to_dict() == three.to_dict()
    assert one.best.to_dict() == three.best.to_dict()


def test_6_a_saved_model_is_the_same_model(table, name, tmp_path):
    model, new = fit(table, name), mixed(seed=10)
    model.save(tmp_path / "m.ucurve")
    for copy in (uc.load(tmp_path / "m.ucurve"), pickle.loads(pickle.dumps(model))):
        assert outputs(copy, new).tolist() == outputs(model, new).tolist()
        assert copy.predict(new).tolist() == model.predict(new).tolist()
        assert copy.to_dict() == model.to_dict()
        assert copy.summary() == model.summary()
        assert copy.fold_errors.equals(model.fold_errors)


def test_7_nan_never_wins(table, name, classes):
    with pytest.raises(uc.InputError, match="not finite"):
        uc.compare(table, "y", name, weights="w", cv=3, loss=lambda y, predicted: np.nan * y)
    if METHODS[name].knob is None:
        return
    method = with_few_knobs(table, name)
    method = replace(method, prune="error") if name == "tree" else method

    def mark(predicted):
        return (np.log(predicted.prod(axis=1) + 1e-300) if classes else predicted).round(5)

    def held_out(knob):
        seen = []
        fit(table, replace(method, grid=[knob]), loss=lambda y, p: seen.extend(mark(p)) or y * 0)
        return set(seen)

    def loss(y, predicted):  # Undefined for the predictions that the best knob alone makes.
        plain = (
            -np.log(predicted[np.arange(len(y)), y] + 1e-15) if classes else (y - predicted) ** 2
        )
        return np.where(np.isin(mark(predicted), spoilt), np.nan, plain)

    best = fit(table, method).knob
    spoilt = list(held_out(best) - (held_out(method.grid[0]) if best != method.grid[0] else set()))
    model = fit(table, method, loss=loss)
    assert model.knob != best
    assert model.figures["cv"] == model.curve["cv"].min()


def test_7_an_optimum_at_the_edge_says_so(table, name):
    model = fit(table, name)
    if METHODS[name].knob is None:
        assert "edge" not in codes(model)
        return
    # Of two knobs well inside the range, either is at an edge.
    middle = model.curve["knob"][max(len(model.curve) // 6, 1) :][:2]
    assert "edge" in codes(fit(table, replace(METHODS[name](), grid=middle.to_list())))
