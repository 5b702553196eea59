from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.signal import lfilter
from sklearn.linear_model import ElasticNet
from support import assert_close, cases, codes, gaussian, path_of, table_of, weights_of

import ucurve as uc


@cases("lasso")
def test_reference(case):
    check_glmnet(case, 1e-6)


@cases("ridge", kind="glmnet")
def test_glmnets_ridge_is_the_elastic_net_without_its_l1_part(case):
    check_glmnet(case, 1e-8)


def check_glmnet(case, tolerance):
    table, expected = table_of(case), case["expected"]
    options = {"cv": case["folds"]["ids"], "weights": weights_of(case)}
    default = uc.Lasso() if case["alpha"] == 1 else uc.ElasticNet(l1_ratio=case["alpha"])
    method = replace(default, grid=case["lambda"])
    model = uc.fit(table, case["target"], method, **options)
    assert_close(path_of(model), expected["coef"], tolerance)
    assert np.count_nonzero(path_of(model)[:, 1:], axis=1).tolist() == expected["nonzero"]
    assert_close(1 - model.curve["train"] / expected["y_sd"] ** 2, expected["dev_ratio"], tolerance)
    assert_close(model.curve["cv"], expected["cvm"], tolerance)
    assert_close(model.curve["se"], expected["cvsd"], tolerance)
    assert model.knob == expected["lambda_min"]
    simpler = uc.fit(table, case["target"], method, select="1se", **options)
    assert simpler.knob == expected["lambda_1se"]
    own_grid = uc.fit(table, case["target"], default, **options).curve["knob"]
    assert_close(own_grid[0], expected["default_grid"]["first"], tolerance)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("n", "p", "rho", "copies"),
    [(50, 10, 0.5, 0), (50, 30, 0.999, 0), (30, 400, 0.9, 0), (40, 8, 0.5, 4), (20, 60, 0.5, 20)],
)
def test_every_fit_on_the_path_meets_the_kkt_conditions(n, p, rho, copies, seed):
    X, y = gaussian(n, p, seed, rho)
    X = np.column_stack([X, X[:, :copies]])
    model = uc.fit(X, y, "lasso", cv=5)
    assert "not-converged" not in codes(model)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    for penalty, coefficients in zip(model.curve["knob"], path_of(model), strict=True):
        slopes = coefficients[1:]
        gradient = Z.T @ (y - coefficients[0] - X @ slopes) / n
        assert np.abs(gradient).max() <= penalty + 1e-9
        assert np.abs(gradient - penalty * np.sign(slopes))[slopes != 0].max(initial=0) < 1e-9


@pytest.mark.parametrize("p", [8, 120])
@pytest.mark.parametrize("a", [0, 0.3, 1])
def test_penalty_factors_meet_the_kkt_conditions(p, a):
    X, y = gaussian(40, p)
    method = uc.ElasticNet(
        l1_ratio=a, unpenalised=["x5", "x6"], penalty_factors={"x0": 4, "x4": 0.1}
    )
    model, factors = uc.fit(X, y, method), np.ones(p)
    factors[[5, 6, 0, 4]] = 0, 0, 4, 0.1
    Z, path = (X - X.mean(axis=0)) / X.std(axis=0), path_of(model)
    for penalty, coefficients in zip(model.curve["knob"], path, strict=True):
        beta = coefficients[1:] * X.std(axis=0)
        gradient = Z.T @ (y - coefficients[0] - X @ coefficients[1:]) / 40
        gradient -= penalty * (1 - a) * factors * beta / y.std()
        assert (np.abs(gradient) <= penalty * a * factors + 1e-9).all()
        assert np.abs(gradient - penalty * a * factors * np.sign(beta))[beta != 0].max() < 1e-9
    if a:  # The grid starts just where the first penalised term would enter.
        assert np.flatnonzero(path[0, 1:]).tolist() == [5, 6]
        assert np.count_nonzero(path[1, 1:]) > 2


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_without_a_penalty_a_wide_fit_is_the_shortest_exact_one(intercept, seed):
    rng = np.random.default_rng(seed)
    X = lfilter([0.3], [1, -0.95], rng.normal(size=(80, 600)))
    y = X[:, ::100].sum(axis=1) + rng.normal(size=80)
    Z, target = X - intercept * X.mean(axis=0), y - intercept * y.mean()
    Z /= np.sqrt((Z**2).mean(axis=0))
    shortest = linprog(np.ones(1200), A_eq=np.hstack([Z, -Z]), b_eq=target).fun
    table = {f"x{j}": x for j, x in enumerate(X.T)} | {"y": y}

    def limit(method):
        return uc.fit(table, "y ~ ." if intercept else "y ~ 0 + .", method, cv=None).curve

    lasso = limit(uc.Lasso(grid=[0]))
    assert lasso["budget"][0] == pytest.approx(shortest, rel=1e-4)
    assert lasso["train"][0] < 1e-10
    net = [limit(uc.ElasticNet(grid=[penalty]))["budget"][0] for penalty in (0, 1e-6)]
    assert net[0] == pytest.approx(net[1], rel=1e-3)


def test_the_elastic_nets_df_is_the_divergence_of_its_fit():
    X, y = gaussian(25, 40)
    y = (y - y.mean()) / y.std()
    peer = ElasticNet(alpha=0.1, l1_ratio=0.5, tol=1e-14, max_iter=100_000)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    fitted = peer.fit(Z, y).predict(Z)
    moved = [peer.fit(Z, y + 1e-6 * e).predict(Z) @ e - fitted @ e for e in np.eye(25)]
    assert_close(uc.fit(X, y, uc.ElasticNet(grid=[0.1])).df, sum(moved) / 1e-6, 1e-6)


@pytest.mark.parametrize("p", [10, 90])
def test_the_relaxed_lasso_refits_what_the_lasso_selects(p):
    X, y = gaussian(50, p)
    grid = np.geomspace(1, 0.05, 12)
    lasso = path_of(uc.fit(X, y, uc.Lasso(grid=grid)))
    refitted, ones = np.zeros_like(lasso), np.column_stack([np.ones(50), X])
    for row, chosen in zip(refitted, lasso != 0, strict=True):
        row[chosen] = np.linalg.lstsq(ones[:, chosen], y)[0]
    for gamma in (0, 0.25):
        relaxed = path_of(uc.fit(X, y, uc.RelaxedLasso(grid=grid, gamma=gamma)))
        assert_close(relaxed, gamma * lasso + (1 - gamma) * refitted, 1e-10)
