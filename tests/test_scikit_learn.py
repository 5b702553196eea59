"""Splitters, searches and weights mean what they mean in scikit-learn."""

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from support import assert_close, gaussian

import ucurve as uc

X, Y = gaussian(48, 12)
GROUPS = np.random.default_rng(0).permutation(48) % 8


@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (list(ms.KFold(4).split(X)), None),
        (ms.GroupKFold(3), GROUPS),
        (ms.GroupShuffleSplit(3, random_state=0), GROUPS),
    ],
)
def test_each_fold_has_the_error_that_scikit_learn_finds(cv, groups):
    scoring = "neg_mean_squared_error"
    expected = -ms.cross_val_score(LinearRegression(), X, Y, groups=groups, cv=cv, scoring=scoring)
    assert_close(uc.fit(X, Y, cv=cv, group=groups).fold_errors["error"], expected, 1e-10)


def test_fixed_splits_count_rows_that_are_left_out():
    y, folds = np.where(np.arange(48) == 5, np.nan, Y), np.arange(48) % 3
    expected = uc.fit(X, y, fold=folds).fold_errors["error"]
    for cv in (ms.PredefinedSplit(folds), ms.PredefinedSplit(folds).split()):
        assert_close(uc.fit(X, y, cv=cv).fold_errors["error"], expected, 1e-12)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_that_parts_a_group_is_refused():
    with pytest.raises(uc.InputError, match="parts the rows of a group"):
        uc.fit(X, Y, cv=ms.ShuffleSplit(4, random_state=0), group=GROUPS)


@pytest.mark.parametrize("w", [np.full(48, 10.0), 10.0 + GROUPS])
def test_a_wrapped_estimator_gets_the_weights_as_they_were_given(w):
    assert_close(
        uc.fit(X, Y, Ridge(50), weights=w, cv=None).predict(X),
        Ridge(50).fit(X, Y, w).predict(X),
        1e-12,
    )
    pipeline = make_pipeline(StandardScaler(), Ridge(50))
    found = uc.fit(X, Y, pipeline, weights=w, cv=None).predict(X)
    assert_close(found, pipeline.fit(X, Y, ridge__sample_weight=w).predict(X), 1e-12)


@pytest.mark.parametrize(
    "search",
    [
        ms.GridSearchCV(DecisionTreeRegressor(random_state=0), {"max_depth": [2, None]}, cv=2),
        ms.GridSearchCV(KNeighborsRegressor(), {"weights": ["uniform", "distance"]}, cv=2),
        ms.GridSearchCV(Ridge(), {"alpha": [1, 99]}, scoring="neg_max_error", cv=2),
    ],
)
def test_a_search_that_is_no_plain_grid_enters_as_one_method(search):
    assert_close(uc.fit(X, Y, search, cv=2).predict(X), search.fit(X, Y).predict(X), 1e-12)


def test_the_one_standard_error_rule_moves_a_search_to_its_simple_end():
    search = ms.GridSearchCV(Ridge(), {"alpha": [0.001, 0.1, 1, 3, 10, 30]})
    assert uc.fit(X, Y, search, cv=4, select="1se").knob > uc.fit(X, Y, search, cv=4).knob
    with pytest.raises(uc.InputError, match="which end of tol is simple"):
        uc.fit(X, Y, ms.GridSearchCV(Ridge(), {"tol": [0.1, 0.01]}), select="1se")


def test_an_estimator_that_fails_to_predict_is_skipped_alone():
    result = uc.compare(X[:20, :2], Y[:20], ["linear", KNeighborsRegressor(18)])
    assert "n_neighbors" in result.skipped["KNeighborsRegressor"]


def test_a_search_with_folds_of_groups_is_given_the_groups():
    search = ms.GridSearchCV(Ridge(), {"solver": ["svd", "lsqr"]}, cv=ms.LeaveOneGroupOut())
    found = uc.fit(X, Y, search, group=GROUPS, cv=None).predict(X)
    assert_close(found, search.fit(X, Y, groups=GROUPS).predict(X), 1e-12)
