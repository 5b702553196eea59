"""A category with many levels is worked from its codes. The dense design is the oracle."""

import numpy as np
import polars as pl
import pytest
from support import as_classes, as_family, assert_close, mixed, path_of

import ucurve as uc
from ucurve.engines.category import Category


def with_places(n=400, levels=130):
    """Some levels have one row, so folds lack them; and the level determines ``height``."""
    rng = np.random.default_rng(1)
    place = np.append(np.arange(levels), rng.integers(1, levels // 2, n - levels))
    table = mixed(n).with_columns(
        place=np.char.add("p", (1000 + place).astype(str)), height=rng.normal(size=levels)[place]
    )
    return table.with_columns(pl.col("y") + rng.normal(size=levels)[place])


def both_ways(monkeypatch, table, method, **settings):
    coded = uc.fit(table, "y", method, weights="w", cv=3, **settings)
    assert Category.of(coded._fit.design, coded._training.source.sample) is not None
    monkeypatch.setattr(Category, "of", lambda *_: None)
    return coded, uc.fit(table, "y", method, weights="w", cv=3, **settings)


def assert_same_path(coded, dense, tolerance):
    assert coded.curve.columns == dense.curve.columns
    for name in dense.curve.select(pl.selectors.numeric()).columns:
        assert_close(coded.curve[name], dense.curve[name], tolerance, name)
    if dense.method != "additive":
        assert_close(path_of(coded), path_of(dense), tolerance)


@pytest.mark.parametrize(
    "method",
    ["ridge", uc.Ridge(grid=[np.inf, 3, 0], penalty_factors={"place": 0.1}), "lasso", "linear"],
    ids=["ridge", "factors", "lasso", "linear"],
)
@pytest.mark.parametrize("twin", [False, True])
def test_least_squares_from_codes_equals_that_from_dummies(monkeypatch, method, twin):
    table = with_places().with_columns(again=2 * pl.col("a")) if twin else with_places()
    coded, dense = both_ways(
        monkeypatch, table.drop("height") if method == "lasso" else table, method
    )
    if method == "lasso" and twin:  # How twins share their weight is arbitrary.
        assert_close(coded.curve["cv"], dense.curve["cv"], 1e-7)
    elif method == "linear":
        assert_close(coded.predict(table), dense.predict(table), 1e-9)
        assert_close(coded.curve["cv"], dense.curve["cv"], 1e-9)
    else:
        assert_same_path(coded, dense, 1e-7)


@pytest.mark.parametrize("family", ["classes", "poisson", "gamma"])
def test_ridge_on_a_likelihood_from_codes_equals_that_from_dummies(monkeypatch, family):
    table = with_places()
    table, settings = (
        (as_classes(table, 2), {}) if family == "classes" else as_family(table, family)
    )
    coded, dense = both_ways(monkeypatch, table, uc.Ridge(grid=[1e4, 100, 1]), **settings)
    assert_same_path(coded, dense, 1e-6)


def of_family(table, family):
    if family == "gaussian":
        return table, {}
    return (as_classes(table, 2), {}) if family == "classes" else as_family(table, family)


METHODS = {
    "lasso": uc.Lasso(grid=[0.1, 0.02, 0.004], unpenalised=["a"]),
    "elastic-net": uc.ElasticNet(grid=[0.1, 0.01]),
    "relaxed-lasso": uc.RelaxedLasso(grid=[0.1, 0.01]),
    "forward": "forward",
    "backward": "backward",
    "stepwise": "stepwise",
    "columns": uc.Forward(by_column=True, grid=[2, 4]),
    "additive": "additive",
    "unshrunk": uc.Additive(shrink=False),
    "monotone": uc.Additive(monotone={"a": 1}),
}


@pytest.mark.one_in(2)
@pytest.mark.parametrize("family", ["gaussian", "classes", "poisson"])
@pytest.mark.parametrize("name", METHODS)
def test_each_method_from_codes_equals_that_from_dummies(monkeypatch, name, family):
    table, settings = of_family(with_places(700).drop("height"), family)
    coded, dense = both_ways(monkeypatch, table, METHODS[name], **settings)
    # REML stops within a thousandth of a degree of freedom.
    tolerance = 1e-3 if dense.method == "additive" else 1e-6
    assert_same_path(coded, dense, tolerance)
    if dense.method == "additive":
        for column in ("effect", "low", "high"):
            assert_close(coded.effects()[column], dense.effects()[column], tolerance, column)


@pytest.mark.parametrize("family", ["gaussian", "classes", "poisson", "gamma"])
@pytest.mark.parametrize("se", ["auto", "hc3", "cr2"])
def test_tests_from_codes_equal_those_from_dummies(monkeypatch, family, se):
    table, settings = of_family(with_places(900, 220), family)
    settings |= {"group": np.arange(900) % 30} if se == "cr2" else {}
    coded, dense = both_ways(monkeypatch, table, uc.Linear(se=se), **settings)
    assert_close(coded.curve["cv"], dense.curve["cv"], 1e-6)
    for name in ("estimate", "se", "p"):
        assert_close(coded.coefficients[name], dense.coefficients[name], 1e-5, name)
    assert_close(list(coded.statistics.values()), list(dense.statistics.values()), 1e-5)


def test_robust_errors_with_many_levels_equal_those_of_statsmodels():
    import statsmodels.formula.api as smf

    rng = np.random.default_rng(0)
    place, x = np.arange(1_200) % 300, rng.normal(size=1_200)
    y = x + rng.normal(size=300)[place] + rng.normal(size=1_200) * np.exp(x / 2)
    table = pl.DataFrame({"y": y, "x": x, "place": np.char.add("p", (1000 + place).astype(str))})
    ours = uc.fit(table, "y ~ place + x", uc.Linear(se="hc3"), cv=None)
    theirs = smf.ols("y ~ place + x", table.to_pandas()).fit(cov_type="HC3")
    assert_close(ours.coefficients["se"], theirs.bse.to_numpy(), 1e-9)
    assert_close(ours.statistics["f"], theirs.fvalue, 1e-7)
