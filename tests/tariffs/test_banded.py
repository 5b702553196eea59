"""A banded model is its rating table, with round bands of enough exposure that balance."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from portfolio import CARS, JOBS, NEW, POISSON, ROWS, assert_is_its_table, model, tariff
from support import assert_close

import ucurve as uc


@pytest.mark.parametrize("job", JOBS)
def test_a_tariff_is_its_table_and_balances(job, tmp_path):
    assert_is_its_table(tariff(job), tmp_path)
    rates = tariff(job).rating_table()
    mains = rates.filter(~pl.col("term").str.contains(":"))
    assert_close(mains["expected"], mains["actual"], 1e-8)
    assert (mains["exposure"] >= 0.02 * rates["exposure"][0]).all()
    assert rates["error"].max() == 0
    assert "bands change the" in tariff(job).summary()


def test_a_tariff_has_a_report_and_the_views_of_any_model(tmp_path):
    banded = tariff("pairwise")
    banded.report(tmp_path / "report.html")
    assert banded.importance["variable"][0] == "age"
    assert len(banded.held_out) == len(ROWS)
    assert set(banded.effects()["term"]) >= {"age", "power"}
    assert (NEW["claims"] <= banded.predict_interval(NEW, 0.9)["high"]).mean() > 0.9
    assert banded.evaluate(NEW).expected == banded.figures["cv"]
    assert "age" in "".join(banded.reasons(NEW[:9])["reason_1"])


def test_pairs_have_the_cuts_of_their_curves_and_those_are_round():
    rates = tariff("pairwise").rating_table()
    pair = rates.filter(pl.col("term").is_in(["age:power", "power:age"]))
    for name, side in zip(pair["term"][0].split(":"), ("", "2"), strict=True):
        cuts = set(rates.filter(term=name)["high"].drop_nulls())
        assert set(pair["high" + side].drop_nulls()) == cuts
        assert len(cuts) <= 5
        assert all(cut == float(f"{cut:.2g}") for cut in cuts)
    coarse = model("pairwise").rating_table(bands=3).filter(term=pair["term"][0])
    assert coarse["high"].drop_nulls().n_unique() <= 3 >= coarse["high2"].drop_nulls().n_unique()


def test_own_cuts_give_the_glm_on_those_bands():
    fitted = uc.fit(ROWS, "claims ~ ns(age, df=3) + car", **POISSON)
    banded = fitted.banded(bands={"age": [25, 40, 65]})
    dummies = ROWS.select("car", age=np.searchsorted([25, 40, 65], ROWS["age"])).to_dummies(
        drop_first=True
    )
    X = sm.add_constant(dummies.to_numpy().astype(float))
    glm = sm.GLM(
        ROWS["claims"].to_numpy(), X, sm.families.Poisson(), exposure=ROWS["years"].to_numpy()
    )
    assert_close(banded.predict(ROWS), glm.fit(tol=1e-12).fittedvalues, 1e-8)
    rates = banded.rating_table()
    assert rates.filter(term="car")["level"].to_list() == CARS
    assert rates.filter(term="age")["factor_low"][0] > 1


def test_intervals_of_factors_are_those_of_the_coefficients():
    fitted = uc.fit(ROWS, "claims ~ age + region", **POISSON)
    rates = fitted.rating_table().filter(pl.col("points") != 0, term="region")
    ratios = fitted.coefficients[2:]
    assert_close(rates["factor_low", "factor_high"], ratios["ratio_low", "ratio_high"], 1e-9)


def test_a_monotone_direction_holds_in_bands():
    method = uc.Pairwise(grid=[2], monotone={"age": -1})
    fitted = uc.fit(ROWS, "claims ~ age + power + region", method, cv=3, **POISSON)
    banded = fitted.banded(bands={"age": list(range(22, 80, 4))})
    grid = NEW[:40].drop("age").join(pl.DataFrame({"age": range(18, 85)}), how="cross")
    assert np.diff(banded.predict(grid).reshape(40, -1)).max() <= 1e-12


def test_the_cost_of_coarse_bands_is_what_new_rows_show():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 6000)
    banded = uc.fit({"x": x, "y": x + rng.normal(size=6000)}, "y").banded(bands=2)
    cost = banded.to_dict()["banding_cost"]
    assert cost["low"] < 5**2 / 12 < cost["high"]  # The variance of x within a half.


def test_a_loaded_model_is_banded_with_its_rows(ucurve):
    model("formula").save("model.ucurve")
    ROWS.write_parquet("rows.parquet")
    flags = "--bands", "5", "--bands", "age=30,50", "--out", "tariff.xlsx"
    assert "bands change" in ucurve("band", "model.ucurve", "rows.parquet", *flags).out
    expected = model("formula").banded(bands={None: 5, "age": [30, 50]})
    assert_close(uc.load("tariff.xlsx").predict(NEW), expected.predict(NEW), 1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": [25, 40]}, "need their column"),
        ({"bands": {"agee": 3}}, "'age'"),
        ({"bands": {"age": [40, 25]}}, "rise"),
        ({"bands": {"age": [18]}}, "of the exposure"),
        ({"bands": {"region": [1]}}, "category"),
        ({"least": 2}, "share"),
    ],
)
def test_bad_bands_are_refused(options, message):
    with pytest.raises(uc.InputError, match=message):
        model("severity").banded(**options)


@pytest.mark.parametrize("make", [model, tariff])
def test_a_product_is_one_model_with_one_table(make, tmp_path):
    frequency, severity = make("pairwise"), make("severity")
    premium, expected = frequency * severity, frequency.predict(NEW) * severity.predict(NEW)
    assert_close(premium.predict(NEW), expected, 1e-12)
    assert premium.rating_table().filter(term="region")["factor"].n_unique() > 3
    assert "not known" in premium.summary()
    if make is tariff:
        assert_is_its_table(premium, tmp_path)
    premium.save(tmp_path / "premium")
    assert_close(uc.load(tmp_path / "premium").predict(NEW), expected, 1e-12)
    with pytest.raises(uc.InputError, match="log link"):
        frequency * make("numbers")
