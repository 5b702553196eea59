import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from support import assert_close, codes, gaussian, mixed

import ucurve as uc
from ucurve.api.inputs import Inputs
from ucurve.assess.splits.plan import Scheme, make_plan

X, y = gaussian(120, 3)
GROUPS = np.random.default_rng(0).integers(0, 30, 120)
GROUPS = np.unique(GROUPS, return_inverse=True)[1]


def plan(**scheme):
    return make_plan(Inputs.of(X, y, {}).read()[1], Scheme(**scheme), nest=True)


@pytest.mark.parametrize(
    "scheme",
    [{"cv": 10}, {"cv": 2}, {"cv": 25}, {"cv": "loo"}, {"cv": "holdout", "repeats": 3}],
    ids=str,
)
def test_no_group_is_ever_on_both_sides_and_inner_splits_stay_inside(scheme):
    made = plan(groups=GROUPS, **scheme)
    for outer in (*made.splits, *made.nested):
        for split in (outer, *outer.inner):
            assert not set(GROUPS[split.train.index]) & set(GROUPS[split.test.index])
        for inner in outer.inner:
            assert ((inner.train.mask | inner.test.mask) == outer.train.mask).all()
    assert all(len(outer.inner) >= 2 for outer in made.nested)


@pytest.mark.parametrize("times", [np.random.default_rng(0).random(120), GROUPS % 7 * 1.0])
def test_time_folds_train_and_choose_on_earlier_rows_only(times):
    for outer in plan(times=times).nested:
        assert outer.inner
        for split in (outer, *outer.inner):
            assert times[split.train.index].max() < times[split.test.index].min()
        assert all(outer.train.mask[inner.test.index].all() for inner in outer.inner)


def test_time_may_be_dates_in_any_row_order():
    days = np.random.default_rng(0).permutation(120)
    table = pl.DataFrame(X).with_columns(y=y, t=(np.datetime64("2024-01-01") + days).astype(str))
    by_date = uc.fit(table, "y", time="t", drop="t")
    assert by_date.predictors == ["column_0", "column_1", "column_2"]
    assert_close(by_date.figures["cv"], uc.fit(X, y, time=days).figures["cv"], 1e-12)


def test_folds_are_shuffled_by_the_seed():
    x, method = np.arange(50.0), uc.KNN(grid=[1])
    errors = [uc.fit(x, x, method, cv=5, seed=seed).figures["cv"] for seed in (0, 0, 1)]
    assert errors[0] == errors[1] != errors[2]
    assert max(errors) < 2 < uc.fit(x, x, method, cv=x // 10).figures["cv"]


@pytest.mark.parametrize(
    "splitter",
    [KFold(4, shuffle=True, random_state=1), ShuffleSplit(3, random_state=1), TimeSeriesSplit(3)],
)
def test_a_scikit_learn_splitter_gives_its_own_errors(splitter):
    theirs = -cross_val_score(
        LinearRegression(), X, y, cv=splitter, scoring="neg_mean_squared_error"
    )
    assert_close(uc.fit(X, y, cv=splitter).fold_errors["error"], theirs, 1e-11)
    assert_close(uc.compare(X, y, "linear", cv=splitter).error, theirs.mean(), 1e-11)


def test_folds_may_be_a_column_or_ids_for_all_rows_or_for_the_usable_ones():
    table = mixed().with_columns(pl.when(pl.int_range(90) >= 5).then("y").alias("y"))
    ids = np.array(list("pqr" * 30))
    by_column = uc.fit(table.with_columns(f=ids), "y", fold="f")
    assert by_column.fold_errors["fold"].to_list() == ["p", "q", "r"]
    for given in (ids, ids[5:]):
        assert uc.fit(table, "y", cv=given).fold_errors.equals(by_column.fold_errors)


def test_a_single_holdout_takes_its_standard_error_from_its_rows():
    test = plan(cv="holdout").splits[0].test.mask
    losses = (LinearRegression().fit(X[~test], y[~test]).predict(X[test]) - y[test]) ** 2
    figures = uc.fit(X, y, cv="holdout").figures
    assert test.sum() == 30
    assert_close(
        [figures["cv"], figures["se"]], [losses.mean(), losses.std(ddof=1) / 30**0.5], 1e-11
    )


def test_a_repeated_holdout_shows_how_much_it_varies():
    model = uc.fit(X, y, "knn", cv="holdout", repeats=8, test_share=0.5)
    errors = model.fold_errors.filter(knob=model.knob)
    assert errors["rows"].to_list() == [60] * 8
    assert_close(model.figures["spread"], errors["error"].std(), 1e-12)
    assert "One repeat alone would have chosen k from" in " ".join(model.summary().split())


def test_leave_one_out_in_compare_says_where_its_error_comes_from():
    result = uc.compare(X, y, ["linear", "knn"], cv="loo")
    assert "nested-folds" in codes(result)
    assert result.leaderboard["cv"][0] == result.best.figures["loocv"]
    assert result.error == uc.compare(X, y, ["linear", "knn"]).error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "2 or more"),
        ({"cv": 2.5}, "whole number"),
        ({"cv": 121}, "121 folds of 120 rows"),
        ({"cv": "gcv"}, 'select="gcv"'),
        ({"cv": "lo"}, "Did you mean 'loo'"),
        ({"cv": [0, 1]}, "2 values"),
        ({"cv": np.zeros(120)}, "one fold"),
        ({"cv": np.arange(120) % 2, "group": GROUPS}, "part the rows of a group"),
        ({"group": np.zeros(120)}, "one group"),
        ({"group": [None, *GROUPS[1:]]}, "first in row 1"),
        ({"group": GROUPS, "time": y}, "time= makes its own folds"),
        ({"cv": "loo", "repeats": 2}, "repeated"),
        ({"test_share": 0.2}, 'cv="holdout"'),
        ({"cv": None, "select": "1se"}, "needs cross-validation"),
        ({"seed": -1}, "seed"),
        ({"jobs": 0}, "jobs"),
    ],
)
def test_a_scheme_that_cannot_work_is_refused(options, message):
    with pytest.raises(uc.InputError, match=message):
        uc.fit(X, y, "ridge", **options)
