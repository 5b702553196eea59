"""A portfolio of policies, and a lookup in a rating table that shares no code with ucurve."""

from functools import cache

import duckdb
import numpy as np
import polars as pl
from support import assert_close

import ucurve as uc

CARS = ["<5", "5-9", "10-14", ">14"]


def policies(n=4000, seed=0):
    rng = np.random.default_rng(seed)
    age, power = rng.integers(18, 85, n), rng.lognormal(4.3, 0.35, n)
    region = rng.choice(list("NESWXY"), n, p=[0.3, 0.3, 0.2, 0.188, 0.006, 0.006])
    car, years = rng.integers(0, 4, n), rng.uniform(0.2, 1, n)
    rate = -0.5 + 1.2 * np.exp(-(age - 18) / 10) + 0.5 * np.log(power / 74) + 0.3 * (region == "S")
    rate += 0.7 * (age < 35) * (power > 80) - 0.1 * car
    return pl.DataFrame(
        {
            "age": age,
            "power": np.where(rng.random(n) < 0.05, np.nan, power),
            "region": region,
            "car": np.array(CARS)[car],
            "start": np.datetime64("2020-01-01") + rng.integers(0, 900, n),
            "years": years,
            "claims": rng.poisson(years * np.exp(rate)),
            "size": rng.gamma(3, 300 * np.exp(0.004 * age + 0.2 * (region == "N"))),
        }
    ).fill_nan(None)


ROWS, NEW = policies(), policies(1500, 1)
POISSON = {"family": "poisson", "exposure": "years"}
JOBS = {
    "pairwise": ("claims ~ age + power + region + car", uc.Pairwise(grid=[2]), POISSON),
    "formula": ("claims ~ ns(age, df=4) + log(power) * region + car + start", "linear", POISSON),
    "classes": ("I(claims > 0) ~ age + power + region + car", "additive", {}),
    "numbers": ("size ~ age + region + weekday(start)", "linear", {}),
    "severity": ("size ~ age + region", "linear", {"family": "gamma"}),
}


@cache
def model(job):
    formula, method, options = JOBS[job]
    return uc.fit(ROWS, formula, method, cv=3, **options)


@cache
def tariff(job):
    return model(job).banded(bands=5)


def predicted(model, rows):
    is_class = hasattr(model, "classes")
    return model.predict_proba(rows)[:, 1] if is_class else model.predict(rows)


def looked_up(rates, rows):
    """The sum of the points of the one row of each term that holds each case."""
    rows = rows.with_columns(pl.col("start").dt.strftime("%a").alias("weekday(start)"))
    total = np.full(len(rows), rates["points"][0])
    for (term,), bands in rates[1:].group_by("term"):
        matches = np.zeros(len(rows))
        for band in bands.iter_rows(named=True):
            inside = pl.lit(True)
            for name, k in zip(term.split(":"), ("", "2", "3"), strict=False):
                x, labels, low, high = (
                    pl.col(name),
                    band["level" + k],
                    band["low" + k],
                    band["high" + k],
                )
                holds = x.is_null() & ("(missing)" in labels)
                if low is not None:
                    holds |= x.to_physical().is_between(low, high, "right").fill_null(False)
                elif rows[name].dtype == pl.String:
                    holds |= x.is_in(labels.split(" | "))
                inside &= holds
            inside = rows.select(inside).to_series().to_numpy()
            total[inside] += band["points"]
            matches += inside
        assert (matches == 1).all()
    return total


def assert_is_its_table(model, folder, rows=NEW):
    """The model's table, explanation, SQL, file and workbook all give its predictions."""
    rates, expected = model.rating_table(), predicted(model, rows)
    eta, result = looked_up(rates, rows), duckdb.sql(model.to_sql("rows")).pl()
    exposure = rows["years"].to_numpy() if "years" in model.predictors else 1
    if hasattr(model, "classes"):
        assert_close(1 / (1 + np.exp(-eta)), expected, 1e-12)
        assert_close(result[:, -1], expected, 1e-9)
    else:
        assert_close(np.exp(eta) * exposure if "factor" in rates else eta, expected, 1e-12)
        assert_close(result["prediction"], expected, 1e-9)
    assert_close(model.explain(rows)["prediction"], eta + np.log(exposure), 1e-12)
    model.save(folder / "tariff.ucurve")
    model.to_excel(folder / "tariff.xlsx")
    for name in ("tariff.ucurve", "tariff.xlsx"):
        loaded = uc.load(folder / name)
        assert_close(predicted(loaded, rows), expected, 1e-12)
        assert (loaded.edits, loaded.rating_table()["level"].to_list()) == (
            model.edits,
            rates["level"].to_list(),
        )
