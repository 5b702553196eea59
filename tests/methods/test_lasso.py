import numpy as np
import pytest
from support import assert_close, cases, codes, gaussian, path_of, table_of, weights_of

import ucurve as uc


@cases("lasso", "hitters", "hitters_weighted", "prostate")
def test_reference(case):
    table, expected = table_of(case), case["expected"]
    options = {"cv": case["folds"]["ids"], "weights": weights_of(case)}
    method = uc.Lasso(grid=case["lambda"])
    model = uc.fit(table, case["target"], method, **options)
    assert_close(path_of(model), expected["coef"], 1e-6)
    assert (model.curve["df"] - 1).to_list() == expected["nonzero"]
    assert_close(1 - model.curve["train"] / expected["y_sd"] ** 2, expected["dev_ratio"], 1e-6)
    assert_close(model.curve["cv"], expected["cvm"], 1e-6)
    assert_close(model.curve["se"], expected["cvsd"], 1e-6)
    assert model.knob == expected["lambda_min"]
    simpler = uc.fit(table, case["target"], method, select="1se", **options)
    assert simpler.knob == expected["lambda_1se"]
    default = uc.fit(table, case["target"], "lasso", **options)
    assert_close(default.curve["knob"][0], expected["default_grid"]["first"], 1e-6)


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
