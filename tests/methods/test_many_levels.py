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
    for name in dense.curve.columns:
        assert_close(coded.curve[name], dense.curve[name], tolerance, name)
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
