import numpy as np
import pytest
from sklearn.linear_model import Ridge
from support import assert_close, cases, gaussian, path_of, table_of

import ucurve as uc


@cases("ridge", kind="ridge_exact")
def test_reference(case):
    table, expected = table_of(case), case["expected"]
    model = uc.fit(table, case["target"], uc.Ridge(grid=case["lambda"]), cv=case["folds"]["ids"])
    curve = model.curve
    assert_close(path_of(model), expected["coef"], 1e-9)
    assert_close(curve["df"] - 1, expected["df_without_intercept"], 1e-9)
    assert_close(curve["train"] * len(table), expected["rss"], 1e-9)
    assert_close(curve["loocv"], expected["loocv"], 1e-9)
    assert_close(curve["gcv"], expected["gcv"], 1e-9)
    assert_close(curve["cv"], expected["cv"]["pooled"], 1e-9)
    assert_close(curve["se"], expected["cv"]["se"], 1e-9)


@pytest.mark.parametrize(("n", "p"), [(40, 5), (15, 40), (20, 19), (20, 20)])
def test_path_and_leave_one_out_equal_scikit_learn_on_scaled_columns(n, p):
    X, y = gaussian(n, p)
    w = np.random.default_rng(1).uniform(0.5, 2, n)
    w /= w.mean()
    sd = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal())
    model = uc.fit(X, y, uc.Ridge(grid=[100, 1, 0.01]), weights=w)
    for row, slopes in zip(model.curve.iter_rows(named=True), path_of(model)[:, 1:], strict=True):
        peer = Ridge(row["knob"], solver="svd")
        assert_close(slopes, peer.fit(X / sd, y, w).coef_ / sd, 1e-10)
        left_out = [
            peer.fit(X[rest] / sd, y[rest], w[rest]).predict(X[~rest] / sd)[0]
            for rest in ~np.eye(n, dtype=bool)
        ]
        assert_close(row["loocv"], w @ (y - left_out) ** 2 / n, 1e-8)


def test_no_penalty_on_repeated_columns_gives_the_least_norm_fit():
    X, y = gaussian(30, 2)
    model = uc.fit(X[:, [0, 1, 1]], y, uc.Ridge(grid=[0]), cv=None)
    _, a, b = uc.fit(X, y).coefficients["estimate"]
    assert_close(model.coefficients["estimate"][1:], [a, b / 2, b / 2], 1e-12)


@pytest.mark.parametrize(("method", "q"), [("ridge", 2), ("lasso", 1)])
@pytest.mark.parametrize("p", [6, 60])
def test_the_constrained_form_spends_its_budget(method, q, p):
    X, y = gaussian(40, p)
    model = uc.fit(X, y, method)
    budgets = (np.abs(path_of(model)[:, 1:] * X.std(axis=0)) ** q).sum(axis=1)
    assert_close(model.curve["budget"], budgets, 1e-12)
    free = model.at(0).figures["budget"]
    assert_close(model.curve["shrinkage"], (budgets / free) ** (1 / q), 1e-9)
    for share in (1e-4, 0.3, 0.99):
        slopes = model.at(budget=share * free).coefficients["estimate"][1:].to_numpy()
        assert_close((np.abs(slopes * X.std(axis=0)) ** q).sum(), share * free, 1e-9)
    assert model.at(budget=2 * free).knob == 0
    assert_close(model.at(budget=0).predict(X), np.full(40, y.mean()), 1e-13)
