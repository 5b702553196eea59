import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import FOR_NUMBERS, as_classes, assert_close, gaussian, mixed

import ucurve as uc
from ucurve.methods.registry import METHODS

USUAL = ("linear", "pairwise", "tree")
# Short grids keep some 1,900 checks quick.
GRIDS = {
    "ridge": [1],
    "spline-ridge": [0.1],
    "additive": [1],
    "polynomial": [1, 2],
    "step": [3],
    "pairwise": [1],
    "spline": [3],
}
GRIDS |= {
    "natural-spline": [1, 2],
    **dict.fromkeys(("lasso", "elastic-net", "relaxed-lasso"), (0.01,)),
}


def expected_failures(estimator):
    few = {"check_estimators_dtypes": "its integers have three values, and a cubic needs four"}
    return (few if estimator.method == "spline" else {}) | {
        "check_sample_weight_equivalence_on_dense_data": "weights are precisions, not repeated "
        "rows",
    }


def with_checks(names, *more):
    estimators = [
        face(name, grid=GRIDS.get(name), cv=2 if name == "tree" else None, jobs=1)
        for face in (uc.estimators.Regressor, uc.estimators.Classifier)
        for name in names
    ]
    return parametrize_with_checks([*estimators, *more], expected_failed_checks=expected_failures)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@with_checks(USUAL, uc.estimators.Regressor("ridge", grid=[1], cv=None, jobs=1, family="poisson"))
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@with_checks([name for name in METHODS if name not in (*USUAL, *FOR_NUMBERS)])
def test_scikit_learns_own_checks_of_the_other_methods(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [lambda table: table, lambda table: table.to_pandas()])
def test_frames_with_categories_in_searches_and_pipelines(form):
    table = as_classes(mixed(), 2)
    X, y = form(table.drop("y")), table["y"].to_numpy()
    search = GridSearchCV(uc.estimators.Classifier(cv=3), {"method": ["ridge", "tree"]}, cv=3).fit(
        X, y
    )
    expected = uc.fit(table, "y", search.best_params_["method"], cv=3)
    assert search.predict(X).tolist() == expected.predict(table).tolist()
    pipeline = make_pipeline(StandardScaler(), uc.estimators.Regressor(cv=3))
    assert (
        cross_val_score(
            pipeline, form(mixed().select("a", "b", "count")), mixed()["y"].to_numpy(), cv=2
        ).min()
        > 0.2
    )


def test_a_scikit_learn_estimator_enters_compare(tmp_path):
    X, y = gaussian(60, 3)
    folds = np.arange(60) % 4
    search = GridSearchCV(
        KNeighborsRegressor(), {"n_neighbors": [1, 3, 9]}, cv=PredefinedSplit(folds)
    )
    result = uc.compare(X, y, [search, uc.KNN(grid=[1, 3, 9], scale=False)], cv=folds)
    assert_close(*result.leaderboard["error"], 1e-12)
    assert "n_neighbors = 3" in result.summary()
    with pytest.raises(uc.InputError, match="never code"):
        result.models["KNeighborsRegressor"].save(tmp_path / "m")
    wrapped = uc.Estimator(estimator=LogisticRegression(tol=1e-10), parameter="C", grid=[1e9])
    assert_close(*uc.compare(X, y > 0, [wrapped, "linear"]).leaderboard["error"], 1e-5)


def test_the_yardstick_cannot_win():
    X = gaussian(400, 2, rho=0)[0]
    found = uc.compare(X, np.sign(X[:, 0]) * X[:, 1], "linear", cv=3, yardstick=True).to_dict()
    assert found["winner"]["method"] == "linear"
    assert found["yardstick"]["error"] < found["winner"]["error"] / 2
