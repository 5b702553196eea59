import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator
from support import as_classes, assert_close, gaussian, mixed, suited

import ucurve as uc
from ucurve.methods.registry import METHODS

KINDS = [
    uc.estimators.Regressor("linear", cv=None, jobs=1),
    uc.estimators.Classifier("linear", cv=None, jobs=1),
    uc.estimators.Regressor("ridge", grid=[1], cv=None, jobs=1, family="poisson"),
]


def checks():
    """The estimators claim no array API, and their weights are precisions, not repeated rows."""
    left_out = "check_array_api_input", "check_sample_weight_equivalence_on_dense_data"
    for estimator in KINDS:
        for _, check in estimator_checks_generator(estimator):
            if check.func.__name__ not in left_out:
                name = f"{type(estimator).__name__}-{estimator.method}-{check.func.__name__}"
                yield pytest.param(estimator, check, id=name)


@pytest.mark.parametrize(("estimator", "check"), list(checks()))
def test_scikit_learns_own_checks(estimator, check):
    check(clone(estimator))


@pytest.mark.parametrize("name", METHODS)
def test_every_method_is_an_estimator_that_clones_and_pickles(name):
    table = suited(mixed(), name)
    X, y = table.drop("y", "w"), table["y"].to_numpy()
    estimator = pickle.loads(pickle.dumps(clone(uc.estimators.Regressor(name, cv=2)).fit(X, y)))
    assert_close(estimator.predict(X), uc.fit(X, y, name, cv=2).predict(X), 0)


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


@pytest.mark.parametrize("routing", [False, True])
def test_a_wrapped_estimator_gets_weights_and_groups_with_or_without_routing(routing):
    X, y = gaussian(60, 3)
    groups, w = np.arange(60) % 6, np.linspace(1, 2, 60)
    splits = list(GroupKFold(3).split(X, y, groups))
    expected = RidgeCV(cv=splits).fit(X, y, sample_weight=w).predict(X)
    with config_context(enable_metadata_routing=routing):
        pipeline = make_pipeline(FunctionTransformer(), RidgeCV(cv=GroupKFold(3)))
        model = uc.fit(X, y, pipeline, group=groups, weights=w, cv=2)
    np.testing.assert_allclose(model.predict(X), expected)
