import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from support import assert_close, cases, gaussian, table_of

import ucurve as uc
from ucurve.methods.knn import index


@cases("knn", "prostate", "auto_distance_ties")
def test_reference(case):
    table, expected, target = table_of(case), case["expected"], case["target"]
    is_test = pl.int_range(pl.len()).is_in(case["test_rows"])
    train, test = table.filter(~is_test), table.filter(is_test)
    model = uc.fit(train, target, uc.KNN(grid=case["k"], scale=case["standardise"]), cv="loo")
    predicted = np.array([model.at(k).predict(test) for k in case["k"]])
    errors = ((predicted - test[target].to_numpy()) ** 2).mean(axis=1)
    assert_close(errors, expected["test_error"], 1e-12)
    assert_close(predicted[:, :10], expected["first_test_rows"], 1e-12)
    assert_close(model.curve["cv"][::-1], expected["loocv_error"], 1e-12)


def brute_force(X, y, w, queries, k):
    distances = cdist(queries, X, "sqeuclidean")
    near = distances <= np.sort(distances, axis=1)[:, [k - 1]] * (1 + 1e-9)
    return near @ (w * y) / (near @ w)


@pytest.mark.parametrize("few_pairs", [0, 700**2])
@pytest.mark.parametrize("kind", ["smooth", "lattice", "clustered", "outlier"])
def test_folds_equal_a_brute_force_search(kind, few_pairs, monkeypatch):
    monkeypatch.setattr(index, "_FEW_PAIRS", few_pairs)
    rng = np.random.default_rng(0)
    X, y = gaussian(700, 3)
    w, folds = rng.uniform(0.5, 2, 700), np.arange(700) % 4
    if kind == "lattice":
        X = X.round()
    elif kind == "clustered":  # Every near neighbour is held out too, so the lists run short.
        X += 100 * folds[:, None]
    elif kind == "outlier":
        X[0] = 1e12
    model = uc.fit(X, y, uc.KNN(grid=[1, 7, 60], scale=False), weights=w, cv=folds)
    for fold, k, error in model.fold_errors.select("fold", "knob", "error").iter_rows():
        out = folds == fold
        predicted = brute_force(X[~out], y[~out], w[~out], X[out], k)
        assert_close(error, np.average((predicted - y[out]) ** 2, weights=w[out]), 1e-12)


def test_a_two_level_category_is_its_standardised_dummy():
    X, y = gaussian(80, 2)
    flag = X[:, 1] > 0.5
    as_text = uc.fit({"x": X[:, 0], "g": np.where(flag, "u", "v"), "y": y}, "y", "knn")
    as_number = uc.fit({"x": X[:, 0], "g": flag * 1.0, "y": y}, "y", "knn")
    assert_close(as_text.curve["cv"], as_number.curve["cv"], 1e-12)


@pytest.mark.parametrize("few_pairs", [0, 700**2])
def test_distances_do_not_cancel_at_a_large_offset(few_pairs, monkeypatch):
    monkeypatch.setattr(index, "_FEW_PAIRS", few_pairs)
    y = np.arange(10.0)
    assert uc.fit(1.7e9 + y, y, uc.KNN(grid=[1]), cv=None).predict(1.7e9 + y).tolist() == y.tolist()


def test_the_search_and_a_plain_sort_agree_on_categories_gaps_and_wild_cells(monkeypatch):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": rng.normal(size=600).round(1), "g": rng.choice(list("abcd"), 600)})
    table = table.with_columns(z=rng.normal(size=600), y=rng.normal(size=600))
    model = uc.fit(table, "y", uc.KNN(grid=[9]), cv=None)
    rows = table.with_columns(x=table["x"].scatter([0, 1], [None, 1e99]))
    sorted_plainly = model.predict(rows)
    monkeypatch.setattr(index, "_FEW_PAIRS", 0)
    assert_close(model.predict(rows), sorted_plainly, 1e-12)  # Ties are added in another order.


def test_too_many_neighbours_are_refused():
    with pytest.raises(uc.InputError, match=r"19 neighbours.*18 rows"):
        uc.fit(*gaussian(20, 2), uc.KNN(grid=[19]))


@cases("knn", "carseats_high", "carseats_shelf")
def test_reference_votes(case):
    table, expected, target = table_of(case), case["expected"], case["target"]
    is_test = pl.int_range(pl.len()).is_in(case["test_rows"])
    train, test = table.filter(~is_test), table.filter(is_test)
    model = uc.fit(
        train, target, uc.KNN(grid=case["k"], smoothing=0), cv="loo", loss="misclassification"
    )
    errors = [np.mean(model.at(k).predict(test) != test[target].to_numpy()) for k in case["k"]]
    assert_close(errors, expected["test_error"], 1e-12)
    assert_close(
        [model.at(k).predict_proba(test[:10]) for k in case["k"]],
        expected["first_test_rows"],
        1e-12,
    )
    assert_close(model.curve["cv"][::-1], expected["loocv_error"], 1e-12)


def test_one_more_row_is_shared_among_the_classes():
    model = uc.fit([0, 1, 2, 9, 10, 11], list("aabbcc"), uc.KNN(grid=[2]), cv=None)
    assert_close(model.predict_proba([0, 1.6]), np.array([[7, 1, 1], [4, 4, 1]]) / 9, 1e-14)
    assert model.predict([1.6]).tolist() == ["a"]
