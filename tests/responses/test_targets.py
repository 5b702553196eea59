"""Overdispersed counts, ordered ratings and quantiles."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.optimize import linprog
from sklearn.metrics import mean_poisson_deviance
from support import assert_close, cases, from_r, gaussian

import ucurve as uc

CLASSICAL = uc.Linear(se="classical")
GRADES = ["poor", "fair", "good", "great"]


@cases("targets", kind="glm.nb")
def test_counts_are_glm_nb(case):
    model = uc.fit(from_r(case["data"]), case["formula"], CLASSICAL, family="negative-binomial")
    for name, expected in case["expected"].items():
        actual = model.coefficients[name] if name in ("estimate", "se") else model.statistics[name]
        assert_close(actual, expected, 1e-6, name)
    assert_close(model.curve["aic"], [case["expected"]["aic"]], 1e-8)


@cases("targets", kind="polr")
def test_ratings_are_polr(case):
    options = {"classes": case["classes"], "counts": case["counts"], "cv": None}
    model = uc.fit(from_r(case["data"]), case["formula"], CLASSICAL, family="ordinal", **options)
    # polr stops its search early, and takes its Hessian from differences.
    for name, tolerance in (("estimate", 1e-5), ("se", 1e-3)):
        both = [*model.coefficients[name], *model.thresholds[name]]
        assert_close(both, case["expected"][name], tolerance, name)
    for name in ("deviance", "aic"):
        assert_close(model.statistics[name], case["expected"][name], 1e-9)
    assert_close(model.curve["aic"], [case["expected"]["aic"]], 1e-9)


@cases("targets", kind="rq")
def test_quantiles_are_rq(case):
    table = from_r(case["data"])
    model = uc.fit(table, case["formula"], family="quantile", cv=None, **case["settings"])
    for name, tolerance in (("estimate", 1e-8), ("se", 1e-4), ("p", 1e-3)):
        assert_close(model.coefficients[name], case["expected"][name], tolerance, name)
    assert_close(model.statistics["pinball"], case["expected"]["pinball"], 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_weighted_quantile_fit_with_ties_and_wild_rows_is_the_linear_programs(seed):
    rng = np.random.default_rng(seed)
    X, w = rng.integers(0, 3, (80, 2)) * 1.0, rng.uniform(0.2, 3, 80)
    y, Z = (X[:, 0] + rng.standard_cauchy(80)).round(), np.column_stack([np.ones(80), X])
    y[0] = 1e7
    costs, parts = np.r_[0, 0, 0, 0.8 * w, 0.2 * w], np.hstack([Z, np.eye(80), -np.eye(80)])
    best = linprog(costs, A_eq=parts, b_eq=y, bounds=[(None, None)] * 3 + [(0, None)] * 160)
    model = uc.fit(X, y, family="quantile", quantile=0.8, weights=w, cv=None)
    above = y - model.predict(X)
    assert w @ (above * (0.8 - (above < 0))) == pytest.approx(best.fun, rel=0, abs=1e-5)


def visits(n, seed):
    rng = np.random.default_rng(seed)
    x, years = rng.uniform(-1, 1, n), rng.uniform(0.5, 3, n)
    return pl.DataFrame(
        {"x": x, "years": years, "n": rng.negative_binomial(2, 2 / (2 + years * np.exp(1 + x)))}
    )


@pytest.mark.parametrize("method", ["linear", "lasso", "pairwise", "tree"])
def test_ranges_and_the_chance_of_zero_come_from_the_distribution(method, tmp_path):
    options = {"family": "negative-binomial", "exposure": "years", "cv": 3}
    uc.fit(visits(2_000, 0), "n", method, **options).save(tmp_path / "m")
    model, new = uc.load(tmp_path / "m"), visits(3_000, 1)
    truth = stats.nbinom(2, 2 / (2 + new["years"] * np.exp(1 + new["x"])))
    assert np.abs(model.predict_proba(new)[:, 0] - truth.pmf(0)).mean() < 0.02
    ranges = model.predict_interval(new, 0.9)
    assert np.abs(ranges["high"] / truth.ppf(0.95) - 1).mean() < 0.12
    assert (ranges["low"] % 1 == 0).all()
    # Every model has the same loss, whatever its own θ.
    assert_close(
        model.evaluate(new).error, mean_poisson_deviance(new["n"], model.predict(new)), 1e-9
    )


def test_counts_that_are_not_overdispersed_get_poissons_fit():
    x = np.random.default_rng(0).normal(size=300)
    y = np.random.default_rng(1).binomial(8, 1 / (1 + np.exp(-x / 3)))
    plain, loose = (uc.fit(x, y, family=name) for name in ("poisson", "Negative binomial"))
    assert_close(loose.predict(x), plain.predict(x), 1e-6)
    assert not loose.warnings


def survey(n, seed, *, parallel=True):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    noise = rng.logistic(size=n) * (1 if parallel else np.exp(z / 2))
    grade = np.array(GRADES)[np.searchsorted([-1.5, 0, 2], x + noise)]
    return pl.DataFrame({"x": x, "z": z, "grade": pl.Series(grade, dtype=pl.Enum(GRADES))})


def test_the_check_of_proportional_odds_names_the_term_and_keeps_its_level():
    model = uc.fit(survey(1_000, 0, parallel=False), "grade", family="ordinal", cv=None)
    assert "It plainly differs for 'z'" in " ".join(model.summary().split())
    fits = (uc.fit(survey(200, s), "grade", family="ordinal", cv=None) for s in range(40))
    assert stats.kstest([fit.proportionality["p"][-1] for fit in fits], "uniform").pvalue > 0.01


@pytest.mark.parametrize("method", ["ridge", "additive", "pairwise", "compact"])
def test_a_ratings_probabilities_keep_its_order_and_are_near_the_truth(method):
    model, new = uc.fit(survey(1_500, 0), "grade", method, family="ordinal", cv=2), survey(500, 1)
    below = model.predict_proba(new).cumsum(axis=1)[:, :-1]
    assert_close(np.ptp(np.diff(stats.logistic.ppf(below)), axis=0) + 1, [1, 1], 1e-8)
    truth = stats.logistic.cdf(np.array([-1.5, 0, 2]) - new["x"].to_numpy()[:, None])
    assert np.abs(below - truth).mean() < 0.025


def test_an_ordered_target_is_compared_with_its_order_and_without():
    table = survey(200, 0)
    frame = table.to_pandas().assign(grade=pd.Categorical(table["grade"], GRADES, ordered=True))
    for data in (table, frame):
        result = uc.compare(data, "grade", ["linear", "knn"], cv=3)
        assert set(result.models) == {"linear", "knn", "ordinal-linear"}
        assert result.models["ordinal-linear"].classes.tolist() == GRADES
    unordered = frame.assign(grade=frame["grade"].cat.as_unordered())
    assert list(uc.compare(unordered, "grade", "linear", cv=3).models) == ["linear"]


def test_a_rating_that_a_fold_lacks_keeps_a_chance():
    table = survey(60, 0).with_columns(grade=pl.col("grade").to_physical() * 2 + 1)
    table[0, "grade"], table[1, "grade"], table[2, "grade"] = 0, 4, 9
    held_out = uc.fit(table, "grade", family="ordinal", cv=3).held_out.select("^p_.*$").to_numpy()
    assert held_out.min() > 0
    assert_close(held_out.sum(axis=1), np.ones(60), 1e-12)


def test_text_takes_its_order_from_classes_in_any_letter_case():
    table = survey(100, 0)
    typed = table.with_columns(pl.col("grade").cast(pl.String).str.to_titlecase())
    declared = uc.fit(table, "grade", family="ordinal", cv=None)
    listed = uc.fit(typed, "grade", classes="poor, fair,good,great", cv=None)
    assert listed.thresholds.equals(declared.thresholds)


@pytest.mark.parametrize("method", ["linear", "lasso", "additive", "pairwise", "compact", "tree"])
def test_a_quantile_follows_the_spread_in_any_units(method):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (6_000, 2))
    y = 1e4 * (x[:, 0] + (0.2 + x[:, 1]) * rng.normal(size=6_000))
    model = uc.fit(x[:2_000], y[:2_000], method, family="quantile", quantile=0.9, cv=3)
    truth = 1e4 * (x[2_000:, 0] + (0.2 + x[2_000:, 1]) * stats.norm.ppf(0.9))
    assert np.abs(model.predict(x[2_000:]) - truth).mean() < (2_000 if method == "tree" else 1_200)
    assert 0.87 < model.evaluate(x[2_000:], y[2_000:]).to_dict()["below"] < 0.93


@pytest.mark.parametrize("method", ["linear", "ridge", "additive", "pairwise", "compact", "tree"])
def test_the_median_ignores_wild_rows(method):
    X, y = gaussian(400, 3)
    wild = np.where(np.arange(400) < 5, 1e6, y)
    model = uc.fit(X, wild, method, family="quantile", cv=3)
    assert np.median(np.abs(model.predict(X) - y)) < 1.1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"family": "quantile", "quantile": 90}, "write quantile=0.9"),
        ({"quantile": 0.9}, 'Add family="quantile"'),
        ({"family": "quantile", "method": "knn"}, "predicts means"),
        ({"family": "negative-binomial"}, "a whole number"),
        ({"family": "ordinal", "target": "grade"}, "has no order.*classes="),
        ({"classes": "poor,fair,good", "target": "grade"}, "'great' in row"),
        ({"classes": GRADES, "target": "grade ~ 0 + x"}, "thresholds are its intercept"),
    ],
)
def test_bad_input_says_what_to_write(options, words):
    table = survey(60, 0).cast({"grade": pl.String})
    with pytest.raises(uc.InputError, match=words):
        uc.fit(table, **{"target": "x"} | options)
