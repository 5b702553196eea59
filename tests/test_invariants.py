"""What holds for every registered method. A new method is tested here without a line more."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from support import assert_close, codes, mixed, suited

import ucurve as uc
from ucurve.data.rows import Partition
from ucurve.methods.base import Workspace
from ucurve.methods.registry import METHODS

pytestmark = [pytest.mark.parametrize("name", METHODS), pytest.mark.parametrize("seed", [0, 1])]

FOLDS = np.arange(90) % 5
PENALISED = ("ridge", "lasso", "elastic-net", "relaxed-lasso")


@pytest.fixture
def table(name, seed):
    return suited(mixed(seed=seed), name)


def fit(table, method, **options):
    return uc.fit(table, "y", method, **{"weights": "w", "cv": FOLDS} | options)


def with_few_knobs(table, name):
    """The method on a fixed grid: both ends of its default one, and three values between."""
    method = METHODS[name]()
    if method.knob is None:
        return method
    knobs = (
        uc.compare(table, "y", name, weights="w", cv=FOLDS[: len(table)])
        .best.curve["knob"]
        .to_numpy()
    )
    return replace(method, grid=knobs[np.linspace(0, len(knobs) - 1, 5).astype(int)])


def refit(model, method, train, knob):
    """Predictions for all rows from one model, fitted alone: nothing is shared with other folds."""
    sample = model._sample
    family = method.prepare(Workspace.whole(sample))
    path = family.fit(Partition(train.astype(int)).rows(1), np.array([knob], dtype=float))
    return path.predictor(0).predict(sample.X, sample.design)


def test_1_shared_folds_equal_plain_refits(table, name):
    method = with_few_knobs(table, name)
    model, y, w = fit(table, method), table["y"].to_numpy(), table["w"].to_numpy()
    for fold, knob, error in model.fold_errors.select("fold", "knob", "error").iter_rows():
        test = fold == FOLDS
        losses = (refit(model, method, ~test, knob) - y) ** 2
        assert_close(error, np.average(losses[test], weights=w[test]), 1e-8)


def test_1_pairs_of_folds_equal_plain_nesting(table, name):
    method = with_few_knobs(table, name)
    result = uc.compare(table, "y", [method], weights="w", cv=FOLDS)
    y, w, knobs = table["y"].to_numpy(), table["w"].to_numpy(), result.best.curve["knob"]

    def total(train, test, knob):
        return w[test] @ (refit(result.best, method, train, knob) - y)[test] ** 2

    error = 0
    for i in range(5):
        rest = i != FOLDS
        inner = [
            sum(total(rest & (j != FOLDS), j == FOLDS, knob) for j in range(5) if j != i)
            for knob in knobs
        ]
        error += total(rest, ~rest, knobs[int(np.argmin(inner))]) / w.sum()
    assert_close(result.error, error, 1e-8)


def test_1_leave_one_out_equals_a_fold_for_each_row(table, name):
    table = table[:60]
    method = with_few_knobs(table, name)
    if name == "knn":
        method = replace(method, grid=[1, 5, 59])
    shortcut, plain = (fit(table, method, cv=cv).curve["cv"] for cv in ("loo", np.arange(60)))
    # Ridge's shortcut holds the columns' and weights' scales fixed; test_ridge has its twin.
    assert_close(shortcut, plain, 0.02 if "ridge" in name else 1e-8)


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e9), (0, 1e-9), (-7, -3)])
def test_2_units_change_only_the_units(table, name, shift, scale):
    # On multiples of 2⁻²⁰, a shift of 1e9 rounds nothing away.
    table = table.with_columns((cs.numeric() * 2**20).round() / 2**20)
    model = fit(table, name)
    flip = abs(scale) if name in ("tree", "step") else scale  # Their ties go by direction.
    moved = table.with_columns(
        (cs.numeric() - cs.by_name("w", "y")) * flip + shift, y=pl.col("y") * scale + shift
    )
    other = fit(moved, name)
    tolerance = 1e-5 if shift == 1e9 else 1e-7  # Means and predictions still round, to 1e-7.
    assert_close(other.curve["cv"] / scale**2, model.curve["cv"], tolerance)
    assert_close(other.df, model.df, tolerance)
    assert_close((other.predict(moved) - shift) / scale, model.predict(table), tolerance)


def test_3_the_order_of_rows_and_the_spelling_of_labels_change_nothing(table, name, seed):
    model, order = fit(table, name), np.random.default_rng(seed).permutation(90)
    renamed = table.with_columns(
        # As in glmnet, a penalty on three or more levels' dummies depends on which is first.
        cs.matches("colour").replace({"green": "z", "red": "c" if name in PENALISED else "a"}),
        cs.matches("flag").replace({"no": "z"}),
    )
    other = fit(renamed[order], name, cv=FOLDS[order])
    assert_close(other.curve["cv"], model.curve["cv"], 1e-8)
    assert_close(other.predict(renamed.select(renamed.columns[::-1])), model.predict(table), 1e-8)


def test_4_held_out_targets_do_not_reach_their_predictions(table, name, seed):
    method, test = with_few_knobs(table, name), FOLDS == 2
    noise = 100 * test * np.random.default_rng(seed).normal(size=90)
    # This loss sees only the predictions.
    options = {"loss": lambda y, predicted: np.sin(predicted)}
    before, after = (
        fit(rows, method, **options).fold_errors.filter(fold=2)["error"]
        for rows in (table, table.with_columns(y=pl.col("y") + noise))
    )
    assert_close(after, before, 1e-8)


def test_5_threads_change_nothing(table, name, seed):
    one, three = (
        uc.compare(table, "y", name, weights="w", seed=seed, jobs=jobs) for jobs in (1, 3)
    )
    assert one.to_dict() == three.to_dict()
    assert one.best.to_dict() == three.best.to_dict()


def test_6_a_saved_model_is_the_same_model(table, name, seed, tmp_path):
    model, new = fit(table, name), mixed(seed=seed + 10)
    model.save(tmp_path / "m.ucurve")
    for copy in (uc.load(tmp_path / "m.ucurve"), pickle.loads(pickle.dumps(model))):
        assert copy.predict(new).tolist() == model.predict(new).tolist()
        assert copy.to_dict() == model.to_dict()
        assert copy.summary() == model.summary()
        assert copy.fold_errors.equals(model.fold_errors)


def test_7_nan_never_wins(table, name):
    def held_out(knob):
        seen = []
        fit(table, replace(method, grid=[knob]), loss=lambda y, p: seen.extend(p.round(7)) or p)
        return seen

    if METHODS[name].knob is not None:
        method = with_few_knobs(table, name)
        best = fit(table, method).knob
        other = next(knob for knob in method.grid if knob != best)
        theirs = set(held_out(other))
        seen = [predicted for predicted in held_out(best) if predicted not in theirs]

        def loss(y, predicted):  # Undefined for the predictions of the best knob.
            return np.where(np.isin(predicted.round(7), seen), np.nan, (y - predicted) ** 2)

        model = fit(table, method, loss=loss)
        assert model.knob != best
        assert model.figures["cv"] == model.curve["cv"].min()
    with pytest.raises(uc.InputError, match="not finite"):
        uc.compare(table, "y", name, weights="w", loss=lambda y, predicted: np.nan * y)


def test_7_an_optimum_at_the_edge_says_so(table, name):
    model = fit(table, name)
    if METHODS[name].knob is None:
        assert "edge" not in codes(model)
        return
    # Of two knobs in the middle of the range, either is at an edge.
    middle = model.curve["knob"][len(model.curve) // 3 :][:2]
    assert "edge" in codes(fit(table, replace(METHODS[name](), grid=middle.to_list())))
