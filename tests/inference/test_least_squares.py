import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from support import assert_close, cases, gaussian, mixed, r_names, table_of, weights_of

import ucurve as uc


@cases("ols")
def test_reference(case, tmp_path):
    table, expected, w = table_of(case), case["expected"], weights_of(case)
    as_in_r = {"method": uc.Linear(se="classical"), "family": "gaussian"}
    uc.fit(table, case["formula"], weights=w, **as_in_r).save(tmp_path / "m")
    model = uc.load(tmp_path / "m")
    found = model.coefficients
    assert r_names(found["term"]) == expected["names"]
    for ours, theirs in (("estimate", "coef"), ("se", "se"), ("statistic", "t"), ("p", "p")):
        assert_close(found[ours], expected[theirs], 1e-9, ours)
    assert_close(found["low", "high"], expected["ci"], 1e-9)
    assert_close(model.vif["vif"], expected["vif"][1:], 1e-9)
    for name, value in model.statistics.items():
        assert_close(value, expected[name][0] if name == "f_df" else expected[name], 1e-9, name)

    rows = model.diagnostics(data=table).rename(
        {"standardised": "rstandard", "studentised": "rstudent"}
    )
    for name, values in expected["first_rows"].items():
        assert_close(rows[name][:5], values, 1e-9, name)
    for kind in ("prediction", "confidence"):
        interval = model.predict_interval(case["new"], case["level"], kind=kind, weights=1)
        assert_close(interval["prediction"], expected["new"]["fit"], 1e-9)
        assert_close(interval["low", "high"], expected["new"][kind], 1e-9)
    assert_close(interval["se"], expected["new"]["se"], 1e-9)
    test = model.anova(uc.fit(table, case["reduced_formula"], weights=w), data=table)
    for name, value in expected["anova"].items():
        assert_close(test[name][0], value, 1e-9, name)


@cases("nist")
def test_nist_to_within_a_digit_of_r(case):
    expected = case["expected"]
    powers = [f"I(x^{k})" for k in range(2, case["degree"] + 1)]
    formula = " + ".join([f"y ~ {int(case['intercept'])}", *case["predictors"], *powers])
    model = uc.fit(table_of(case), formula)
    tolerance = 10 ** (1 - expected["r_correct_digits"]["tol_1e_12"])
    np.testing.assert_allclose(model.coefficients["estimate"], expected["coef"], rtol=tolerance)
    if expected["sigma"]:
        np.testing.assert_allclose(model.coefficients["se"], expected["se"], rtol=10 * tolerance)
        for name in ("sigma", "r2", "f"):
            assert_close(model.statistics[name], expected[name], 10 * tolerance, name)


@pytest.mark.parametrize("intercept", [True, False])
def test_hc3_equals_statsmodels(intercept):
    X, y = gaussian(60, 2)
    w = np.random.default_rng(1).uniform(0.2, 3, 60)
    table = {"a": X[:, 0] + 10, "b": X[:, 1], "y": y * np.exp(X[:, 1])}
    model = uc.fit(table, f"y ~ {int(intercept)} + a + b", uc.Linear(se="hc3"), weights=w)
    columns = np.column_stack([np.ones(60), table["a"], table["b"]])[:, 1 - intercept :]
    peer = sm.OLS(table["y"] * np.sqrt(w), columns * np.sqrt(w)[:, None])
    peer = peer.fit(cov_type="HC3", use_t=True)
    assert_close(model.coefficients["se"], peer.bse, 1e-11)
    assert_close(model.confint(0.9)["low", "high"], peer.conf_int(0.1), 1e-11)
    assert "HC3" in model.summary()


def test_inference_with_gaps_is_that_of_the_filled_columns():
    table = mixed().select("a", "b", "y")
    b = table["b"].to_numpy()
    X = np.column_stack([np.ones(90), table["a"], np.nan_to_num(b, nan=np.nanmean(b)), np.isnan(b)])
    assert_close(
        uc.fit(table, "y").coefficients["se"], sm.OLS(table["y"].to_numpy(), X).fit().bse, 1e-11
    )


def test_a_redundant_column_has_no_p_value_and_spoils_no_other():
    i = np.arange(20)
    p = uc.fit({"g": i % 2, "h": 1 - i % 2, "y": 10 + np.sin(1.7 * i)}, "y").coefficients["p"]
    assert (round(p[1], 2), p[2]) == (0.69, None)


@pytest.mark.parametrize(
    ("method", "why"), [("ridge", "shrinks"), ("forward", "chose"), ("relaxed-lasso", "chose")]
)
def test_a_shrunk_or_selected_model_has_no_p_values_and_says_why(method, why):
    model = uc.fit(*gaussian(50, 4), method)
    assert model.coefficients.columns == ["term", "estimate"]
    assert why in model.summary()
    with pytest.raises(uc.InputError, match=why):
        _ = model.statistics


def test_an_f_test_needs_nested_models_on_the_same_rows():
    table = mixed()
    with pytest.raises(uc.InputError, match="special case"):
        uc.fit(table, "y ~ a").anova(uc.fit(table, "y ~ colour"))
    with pytest.raises(uc.InputError, match="different rows"):
        uc.fit(table, "y ~ a").anova(uc.fit(table, "y ~ a + b", missing="drop"))
    # A sum of two columns is nested in the two, though no term is shared.
    assert uc.fit(table, "y ~ I(a + count)").anova(uc.fit(table, "y ~ a + count"))["df"][0] == 1


def test_diagnostics_count_rows_as_the_table_does():
    table = mixed().with_columns(pl.when(pl.int_range(90) != 1).then("y").alias("y"))
    assert uc.fit(table, "y ~ a").diagnostics()["row"][:3].to_list() == [0, 2, 3]
