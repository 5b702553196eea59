"""Counts, rates, amounts and shares against glm, glmnet, mgcv and step."""

import numpy as np
import pytest
from support import assert_close, cases, from_r, path_of, r_names

import ucurve as uc


def fit(case, method, formula=None, **options):
    family = case["family"].removeprefix("quasi")
    given = {name: case.get(name) for name in ("power", "weights")} | {"cv": None} | options
    return uc.fit(from_r(case["data"]), formula or case["formula"], method, family=family, **given)


def linear(case):
    return uc.Linear(se="quasi" if case["family"].startswith("quasi") else "classical")


@cases("families", kind="glm")
def test_the_glm_is_rs(case):
    model, expected = fit(case, linear(case)), case["expected"]
    table, statistics = model.coefficients, model.statistics
    assert r_names(expected["terms"]) == r_names(table["term"])
    # Each figure is held to its own size. R's Fisher scoring ends within about 1e-8.
    for name, tolerance in (("estimate", 1e-6), ("se", 1e-6), ("p", 1e-4)):
        np.testing.assert_allclose(table[name], expected[name], rtol=tolerance, err_msg=name)
    assert statistics["df_residual"] == expected["df_residual"]
    if case["family"] != "gaussian":
        for name in ("deviance", "null_deviance", "dispersion"):
            assert_close(statistics.get(name, 1), expected[name], 1e-7, name)
    if "weights" not in case:  # R counts them as rows in a gamma's AIC, and refuses rates.
        assert_close(statistics["aic"], expected["aic"], 1e-9)
    band = model.predict_interval(from_r(case["data"])[:3], kind="confidence")
    assert_close(band["prediction"], expected["fitted"], 1e-7)
    assert_close(band["se"], expected["link_se"], 1e-6)


@cases("families", "insurance", "absence_quasi", "homes", "cancer")
def test_anova_is_rs(case):
    test = fit(case, linear(case)).anova(fit(case, linear(case), case["reduced"]))
    assert test["p"][0] == pytest.approx(case["expected"]["anova_p"], rel=1e-6)


@cases("families", kind="glmnet")
def test_the_elastic_net_is_glmnets(case):
    expected, method = case["expected"], uc.ElasticNet(l1_ratio=case["l1_ratio"])
    assert_close(fit(case, method).curve["knob"][0], expected["top"], 1e-7)
    folds = np.arange(len(from_r(case["data"]))) % 5
    model = fit(case, method, grid=expected["lambda"], cv=folds)
    # glmnet was run to a threshold of 1e-22, which leaves its coefficients good to about 1e-8.
    assert_close(path_of(model), expected["coefficients"], 1e-6)
    assert_close(model.curve["cv"], expected["cv"], 1e-6)


@cases("families", kind="gam")
@pytest.mark.parametrize(("peer", "gap", "df_gap"), [("bam", 0.02, 0.02), ("gam", 0.3, 0.5)])
def test_the_additive_model_is_mgcvs(case, peer, gap, df_gap):
    """Gaps are in standard errors of the fit, and in degrees of freedom.

    bam, like ucurve, runs REML on each Newton step, so only the stopping rules part them. gam uses
    a Laplace approximation, and on these tables is up to 0.25 and 0.45 away from bam itself.
    """
    model, expected = fit(case, uc.Additive(shrink=False, grid=[1])), case["expected"][peer]
    band = model.predict_interval(from_r(case["data"])[case["rows"]], kind="confidence")
    assert (np.abs(band["log"].to_numpy() - expected["link"]) < gap * band["se"].to_numpy()).all()
    np.testing.assert_allclose(band["se"], expected["se"], rtol=gap / 8)
    assert model.df == pytest.approx(expected["df"], abs=df_gap)


@cases("families", kind="step")
def test_stepwise_is_rs_step(case):
    model = fit(case, uc.Stepwise(start="full"))
    assert model.selected == case["expected"]["terms"]
    assert_close(model.figures["aic"], case["expected"]["aic"], 1e-9)
