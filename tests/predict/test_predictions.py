"""Default predictions follow a trend for some way, and are never an impossible amount."""

import numpy as np
import polars as pl
import pytest
from export.databases import assert_same_in_sql

import ucurve as uc

RNG = np.random.default_rng(0)
X, NOISE = RNG.uniform(0, 10, 600), RNG.normal(size=600)
CURVES = uc.Pairwise(grid=[0])


@pytest.mark.parametrize("method", ["linear", "lasso", "additive", "pairwise"])
def test_an_amount_that_was_never_negative_gets_no_negative_prediction(method, tmp_path):
    model = uc.fit({"x": X, "y": np.maximum(5 * X - 3 + NOISE, 0)}, "y", method, cv=3)
    model.save(tmp_path / "model.ucurve")
    new = pl.DataFrame({"x": [-4.0, 0.0, 5.0]})
    for version in (model, uc.load(tmp_path / "model.ucurve")):
        assert version.predict(new) == pytest.approx([0, 0, 22], abs=0.5)
        assert version.predict(new).min() >= 0
        assert version.predict_interval(new)["low"].min() >= 0
        parts = version.explain(new).drop("prediction")
        assert parts.sum_horizontal().to_numpy() == pytest.approx(model.predict(new))
    assert_same_in_sql(model, new)


def test_naming_the_gaussian_family_gives_plain_least_squares():
    y = np.maximum(5 * X - 3 + NOISE, 0)
    predicted = uc.fit({"x": X, "y": y}, "y", family="gaussian").predict({"x": [-4.0]})
    assert predicted == pytest.approx([np.polyval(np.polyfit(X, y, 1), -4)])


def test_a_straight_curve_carries_on_for_half_its_range_and_no_further():
    model = uc.fit({"x": X, "y": NOISE - 2 * X}, "y", CURVES, cv=3)
    new = pl.DataFrame({"x": [-1e9, -3.0, 14.0, 1e9, None]})
    assert model.predict(new)[:4] == pytest.approx([10, 6, -28, -30], abs=1)
    assert_same_in_sql(model, new)


def test_a_curve_that_levels_off_or_wanders_stays_level():
    for y in (10 * np.tanh(X / 2), 5 * np.sin(2 * X)):
        model = uc.fit({"x": X, "y": y + NOISE}, "y", CURVES, cv=3)
        assert np.ptp(model.predict({"x": [X.max(), 15.0]})) < 0.5


@pytest.mark.parametrize("link", [None, "log"])
def test_a_steady_trend_carries_on_into_the_next_year(link):
    t = np.arange(1400)
    mean = 50 + t / 10 if link is None else 50 * np.exp(t / 1000)
    rows = pl.DataFrame(
        {"day": np.datetime64("2018-01-01") + t, "y": mean + np.resize(NOISE, 1400)}
    )
    model = uc.fit(rows[:1100], "y", uc.Pairwise(grid=[0], link=link), time="day", cv=2)
    assert model.predict(rows[1100:]) == pytest.approx(mean[1100:], rel=0.03)
    assert_same_in_sql(model, rows[1090::30])


def test_the_pairwise_model_refuses_bands_that_it_would_not_keep():
    with pytest.raises(uc.InputError, match="cut"):
        uc.fit({"x": X, "y": X + NOISE}, "y ~ cut(x, 3)", CURVES)


def test_the_name_logistic_never_fits_least_squares():
    with pytest.raises(uc.InputError, match="classes"):
        uc.fit({"x": X, "y": X + NOISE}, "y", "logistic")
