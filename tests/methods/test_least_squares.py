import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from support import assert_close, cases, codes, gaussian, mixed, table_of

import ucurve as uc

i = np.arange(20.0)


@cases("linear_vs_knn")
def test_the_course_notes_errors(case):
    table = table_of(case, "set")
    train, test = (table.filter(pl.col("set") == part).drop("set") for part in ("train", "test"))
    methods = ["linear", *(uc.KNN(grid=[k]) for k in (1, 5, 15))]
    models = [uc.fit(train, "y", method, cv=None) for method in methods]
    for part, rows in (("train_mse", train), ("test_mse", test)):
        errors = [np.mean((model.predict(rows) - rows["y"].to_numpy()) ** 2) for model in models]
        assert_close(errors, case["expected"][part], 1e-12)


def test_weighted_fit_and_criteria_equal_statsmodels():
    X, y = gaussian(60, 4)
    w = np.random.default_rng(1).uniform(0.2, 3, 60)
    model, peer = uc.fit(X, y, weights=w), sm.WLS(y, sm.add_constant(X), w).fit()
    assert_close(model.coefficients["estimate"], peer.params, 1e-12)
    assert_close(model.figures["aic"], peer.aic + 2, 1e-12)  # R counts σ too.
    assert_close(model.figures["adj_r2"], peer.rsquared_adj, 1e-12)
    assert_close(model.figures["cp"], 5, 1e-10)


def test_each_fold_fills_gaps_with_its_own_mean():
    table, folds = mixed(), np.arange(90) % 5
    model = uc.fit(table, "y", uc.Ridge(grid=[30]), weights="w", cv=folds)
    for fold, error in model.fold_errors.select("fold", "error").iter_rows():
        train, test = table.filter(folds != fold), table.filter(folds == fold)
        alone = uc.fit(train, "y", uc.Ridge(grid=[30]), weights="w", cv=None)
        losses = (alone.predict(test) - test["y"].to_numpy()) ** 2
        assert_close(error, np.average(losses, weights=test["w"]), 1e-11)


def test_rank_is_judged_on_scaled_columns():
    model = uc.fit(np.column_stack([100000 * i, i % 2]), 0.1 * i + 5 * (i % 2))
    np.testing.assert_allclose(model.coefficients["estimate"][1:], [1e-6, 5], rtol=1e-12)


def test_a_large_offset_is_not_the_intercept():
    model = uc.fit(1.7e9 + i, 2 * i + 1)
    assert_close(model.coefficients["estimate"][1], 2, 1e-13)
    assert_close(model.predict(1.7e9 + i), 2 * i + 1, 1e-13)


def test_the_last_of_dependent_columns_is_dropped_and_named():
    model = uc.fit({"g": i % 2, "h": 1 - i % 2, "y": 10 + np.sin(1.7 * i)}, "y")
    assert model.coefficients["estimate"].is_null().to_list() == [False, False, True]
    assert [(note.code, note.columns) for note in model.warnings] == [("collinear", ("h",))]
    assert model.df == 2


def test_a_row_of_leverage_one_is_refitted():
    table = {"x": [1, 2, 3, 4, 5, 7], "d": [0, 0, 0, 0, 0, 1], "y": [1.1, 1.9, 3.2, 3.9, 5.1, 20]}
    model = uc.fit(table, "y", cv="loo")
    assert_close(model.fold_errors["error"][-1], 12.96**2, 1e-12)
    assert_close(model.figures["loocv"], model.fold_errors["error"].mean(), 1e-12)


def test_an_unseen_level_gets_the_average_effect_whatever_the_reference():
    y = np.array([1.0, 2, 3, 10, 11, 30])
    for names in ("eeenns", "zzzaab"):
        model = uc.fit({"side": list(names), "y": y}, "y", cv=None)
        with pytest.warns(uc.UcurveWarning, match="'side'.*'w'"):
            assert_close(model.predict({"side": ["w"]}), [y.mean()], 1e-13)


@pytest.mark.parametrize("rare", ["c", "Z"])
def test_a_level_that_a_fold_lacks_is_scored_with_the_average_effect(rare):
    y = np.sin(np.arange(11.0))
    table = {"g": [*"ab" * 5, rare], "y": y}
    model = uc.fit(table, "y", cv=[0, 0, 1, 1, 2, 2, 3, 3, 0, 1, 4])
    assert_close(model.fold_errors["error"][-1], (y[-1] - y[:-1].mean()) ** 2, 1e-12)
    assert codes(model) == ["rare-level"]


def test_with_more_columns_than_rows_no_criterion_rewards_the_exact_fit():
    X, y = gaussian(6, 10)
    model = uc.fit(X, y)
    assert "saturated" in codes(model)
    assert not {"cp", "aic", "bic", "adj_r2", "gcv"} & set(model.curve.columns)
    with pytest.raises(uc.InputError, match="Can't select by cp"):
        uc.fit(X, y, "lasso", select="cp")
    assert "linear" in uc.compare(X, y).skipped


def test_made_up_names_never_collide_with_real_ones():
    table = mixed().select("colour", "y", **{"colour[red]": "a", "a-b": "count", "net.pay": "w"})
    terms = uc.fit(table, "y").coefficients["term"].to_list()
    assert terms == [
        "(Intercept)",
        "colour[green]",
        "colour[red]'",
        "colour[red]",
        "a-b",
        "net.pay",
    ]
