"""Margins and effects are what the predictions do, however a formula uses a column."""

import numpy as np
import polars as pl
import pytest
from support import as_family, assert_close, mixed

import ucurve as uc

TABLE = mixed(300, gaps=False).with_columns(dose=10.0 + 10 * (pl.col("w") > 1), on=pl.col("b") > 0)
COUNTS = as_family(TABLE, "poisson")[0]


def margin(model, term):
    return model.margins().filter(term=term)["estimate"][0]


def mean_at(model, table, **columns):
    return model.predict(table.with_columns(**columns)).mean()


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("ifelse(w > 1, w - 1, 0) + a", {}),
        ("I(w * (colour == 'red')) + ifelse(flag == 'no', w^2, a)", {}),
        ("w + I(w * (w > 1.2)) + I(w > 1.5)", {}),
        ("log(w) + offset(log(w * e))", {"family": "poisson"}),
        ("sqrt(w) + a", {"family": "poisson", "exposure": "w"}),
    ],
)
def test_a_slope_goes_through_every_use_of_its_column(terms, options):
    table = COUNTS if options else TABLE
    model, w = uc.fit(table, f"y ~ {terms}", **options), pl.col("w")
    slope = (mean_at(model, table, w=w + 1e-7) - mean_at(model, table, w=w - 1e-7)) / 2e-7
    assert margin(model, "w") == pytest.approx(slope, rel=1e-5)


def test_a_row_on_a_jump_has_the_slope_of_its_own_side():
    model = uc.fit(TABLE, "y ~ I(count * (count > 2))")
    slope = model.coefficients["estimate"][1]
    assert margin(model, "count") == pytest.approx(slope * (TABLE["count"] > 2).mean(), rel=1e-6)


@pytest.mark.parametrize(
    ("terms", "name", "ends"),
    [
        ("dose * a + I(dose^2 * b)", "dose", (10.0, 20.0)),
        ("on * a", "on", (False, True)),
        ("flag + ifelse(flag == 'no', a, b)", "flag", ("no", "yes")),
    ],
)
def test_a_column_of_two_values_has_their_difference(terms, name, ends):
    model = uc.fit(COUNTS, f"y ~ {terms}", family="poisson")
    low, high = (mean_at(model, COUNTS, **{name: pl.lit(end)}) for end in ends)
    assert margin(model, name) == pytest.approx(high - low, rel=1e-8)


def test_a_margin_that_the_data_do_not_determine_is_withheld():
    table = TABLE.filter((pl.col("colour") != "red") | (pl.col("flag") == "no"))
    margins = uc.fit(table, "y ~ colour * flag + a + b + I(2 * count + b) + count").margins()
    known = margins.drop_nulls("estimate")
    # b and count are redundant with their sum, but a change in either moves that too.
    assert known["term"].to_list() == ["colour", "a", "b", "count"]
    assert known["level"][0] == "green"
    twins = uc.fit(TABLE.with_columns(twin=2 * pl.col("a")), "y ~ a + twin + b").margins()
    assert twins["estimate"].is_null().to_list() == [True, True, False]


@pytest.mark.parametrize("name", ["a", "flag", "b"])
def test_an_effect_goes_through_every_use_too(name):
    model = uc.fit(TABLE, "y ~ flag + a + ifelse(flag == 'no', a, b) + C(a > 1)")
    curve = model.effects(points=5).filter(variable=name)
    values = curve["level" if name == "flag" else "x"]
    means = np.array([mean_at(model, TABLE, **{name: pl.lit(x)}) for x in values])
    assert_close(curve["effect"], means - model.predict(TABLE).mean(), 1e-9)


def test_no_effect_takes_every_kth_row():
    rng, arm = np.random.default_rng(0), np.arange(40_000) % 2
    x = rng.normal(size=len(arm))
    model = uc.fit({"x": x, "arm": arm, "y": 2 * x * arm}, "y ~ x * arm", cv=None)
    curve = model.effects(points=2).filter(term="x")
    assert np.polyfit(curve["x"], curve["effect"], 1)[0] == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    "target", ["log(100 - z)", "sqrt(-z / -2 * -1 + 50)", "log(I(-(z - 100)))"]
)
def test_original_units_keep_the_sign_of_a_reflected_target(target):
    table = TABLE.with_columns(z=100 - (2 + pl.col("y") / 5).exp())
    model = uc.fit(table, f"{target} ~ a + b")
    ranges = model.predict_interval(table, 0.9, original=True)
    assert ranges["prediction"].mean() == pytest.approx(table["z"].mean(), rel=0.002)
    assert 0.85 < table["z"].is_between(ranges["low"], ranges["high"]).mean() < 0.95


@pytest.mark.parametrize("se", ["cluster", "cr2"])
def test_a_term_that_singles_out_a_cluster_has_no_test(se):
    table = TABLE.with_columns(firm=np.arange(300) % 15)
    model = uc.fit(table, "y ~ a + I(firm == 3)", uc.Linear(se=se), group="firm")
    assert model.coefficients["p"].is_null().to_list() == [False, False, True]
