import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from support import assert_close, cases, codes, gaussian, r_names, table_of

import ucurve as uc


@cases("smoothing", "wage_additive")
def test_reference(case):
    table, expected = table_of(case), case["expected"]
    model = uc.fit(table, case["formula"], uc.Additive(grid=[1], shrink=False))
    assert_close(model.predict(table[:30]), expected["first_rows_fitted"], 1e-2)
    np.testing.assert_allclose(model.terms["df"], [*expected["edf"], 4], atol=0.5)
    assert r_names(model.coefficients["term"][-4:]) == expected["names"][1:]
    assert_close(model.coefficients["estimate"][-4:], expected["coef"][1:], 1e-2)


def test_with_a_knot_at_every_x_it_is_the_smoothing_spline_that_reml_chooses():
    x = np.linspace(0, 1, 25) ** 1.5
    y = np.sin(6 * x) + 0.2 * np.random.default_rng(0).normal(size=25)
    model = uc.fit(x, y, uc.Additive(grid=[1], k=25, shrink=False))
    spline = uc.fit(x, y, uc.SmoothingSpline(grid=[model.df]))
    assert_close(model.predict(x), spline.predict(x), 1e-8)
    bands = [m.predict_interval(x, kind="confidence")["low"] for m in (model, spline)]
    assert_close(*bands, 1e-8)

    # The likelihood of the contrasts that lines do not reach, under an integrated Wiener process.
    contrasts = np.linalg.qr(np.vander(x, 2), mode="complete")[0][:, 2:]
    low, high = np.minimum.outer(x, x), np.maximum.outer(x, x)
    kernel, z = contrasts.T @ (low**2 * (3 * high - low) / 6) @ contrasts, y @ contrasts

    def deviance(log_penalty):
        V = np.eye(23) + kernel / np.exp(log_penalty)
        return 23 * np.log(z @ np.linalg.solve(V, z)) + np.linalg.slogdet(V)[1]

    best = minimize_scalar(deviance, bounds=(-15, 0), options={"xatol": 1e-7}).x
    assert_close(spline.figures["penalty"], np.exp(best), 1e-3)


def test_terms_shrink_to_a_line_or_to_nothing_and_bands_hold_the_truth():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 9))
    y = np.sin(4 * X[:, 0]) + X[:, 1:5].sum(axis=1) + 0.5 * rng.normal(size=2000)
    model = uc.fit(X, y, uc.Additive(grid=[1]))
    df = model.terms["df"].to_numpy()
    assert df[0] > 6
    assert 0.95 < np.median(df[1:5]) < 1.5
    assert np.median(df[5:]) < 0.5
    curve = model.effects().filter(term="s(x0)")
    truth = np.sin(4 * curve["x"]) - np.sin(4 * X[:, 0]).mean()
    assert ((curve["low"] < truth) & (truth < curve["high"])).mean() > 0.85


def test_it_works_with_more_columns_than_rows():
    X, y = gaussian(50, 20)
    model = uc.fit(X, y, "additive", cv=5)
    assert len(model.coefficients) > 3 * 50
    assert "not-converged" not in codes(model)
    assert model.figures["cv"] < 0.75 * y.var()
    with pytest.raises(uc.InputError, match="shrink=True"):
        uc.fit(*gaussian(15, 20), uc.Additive(shrink=False))


@pytest.mark.parametrize("shrink", [False, True])
def test_a_product_of_smooths_is_the_same_in_either_order(shrink):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    table = {"a": a, "b": b, "y": a * np.sin(2 * b) + 0.3 * noise}
    method = uc.Additive(shrink=shrink, grid=[1])
    one, other = (
        uc.fit(table, formula, method, cv=None).predict(table)
        for formula in ("y ~ s(a, k=4):s(b, k=6)", "y ~ s(b, k=6):s(a, k=4)")
    )
    assert_close(one, other, 1e-7)


@pytest.mark.parametrize("correlation", [0, 0.95])
def test_admitting_terms_to_a_wide_model_fits_as_starting_with_all_does(monkeypatch, correlation):
    rng = np.random.default_rng(0)
    X = np.sqrt(1 - correlation) * rng.normal(size=(900, 32))
    X += np.sqrt(correlation) * np.repeat(rng.normal(size=(900, 8)), 4, axis=1)
    truth = np.sin(2 * X[:, 0]) + X[:, 5] ** 2 + X[:, 8:20].sum(axis=1) / 4
    y = truth + rng.normal(size=900)
    admitted = uc.fit(X, y, "additive", cv=None)
    monkeypatch.setattr("ucurve.engines.reml._WIDE", 10_000)
    full = uc.fit(X, y, "additive", cv=None)
    # REML has local optima, so the fits need only be far nearer each other than the truth.
    gap, error = (np.mean((full.predict(X) - to) ** 2) for to in (admitted.predict(X), truth))
    assert gap < error / 20
    assert admitted.df == pytest.approx(full.df, rel=0.05)
