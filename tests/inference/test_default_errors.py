"""Default standard errors suit the groups, the order in time and the noise."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from support import assert_close, cases, from_r

import ucurve as uc

CLASSICAL = uc.Linear(se="classical")


def in_groups(rng, groups):
    g = np.repeat(np.arange(groups), 15)
    x, level = rng.normal(size=(2, groups))
    return {"g": g, "x": x[g], "y": level[g] + rng.normal(size=len(g))}, {"group": "g"}


def in_time(rng):
    x, y = lfilter([1], [1, -0.7], rng.normal(size=(2, 300)))
    return {"t": np.arange(300), "x": x, "y": y}, {"time": "t"}


def overdispersed(rng):
    y = rng.negative_binomial(2, 0.2, 200)
    return {"x": rng.normal(size=200), "y": y}, {"family": "poisson"}


def uneven(rng):
    x = rng.exponential(size=300)
    return {"x": x, "y": (0.2 + x) * rng.normal(size=300)}, {}


TROUBLED = {
    "few groups": (lambda rng: in_groups(rng, 8), "CR2"),
    "many groups": (lambda rng: in_groups(rng, 40), "CR2"),
    "time": (in_time, "near in time"),
    "overdispersion": (overdispersed, "overdispersed"),
    "uneven noise": (uneven, "uneven"),
}


@pytest.mark.one_in(3)
@pytest.mark.parametrize("trouble", TROUBLED)
def test_intervals_hold_their_level_and_the_summary_says_why(trouble):
    draw, reason = TROUBLED[trouble]

    def fitted(seed, method):
        rows, given = draw(np.random.default_rng(seed))
        return uc.fit(rows, "y ~ x", method, cv=None, **given)

    def coverage(method):
        return np.mean([fitted(seed, method).coefficients["p"][1] > 0.05 for seed in range(80)])

    # Of 80 honest intervals, under 70 hold the truth once in 500 times.
    assert coverage("linear") >= 70 / 80 > coverage(CLASSICAL)
    assert reason in " ".join(fitted(0, "linear").summary().split())


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_well_behaved_data_get_classical_errors(family):
    def is_classical(rng):
        x = rng.normal(size=(150, 3))
        y = x[:, 0] + rng.normal(size=150) if family == "gaussian" else rng.poisson(np.exp(x[:, 0]))
        models = (uc.fit(x, y, method, family=family, cv=None) for method in ("linear", CLASSICAL))
        return next(models).coefficients.equals(next(models).coefficients)

    assert sum(is_classical(np.random.default_rng(seed)) for seed in range(60)) >= 57


@cases("clustered", kind="cr2")
def test_clustered_errors_match_clubsandwich(case):
    given = {"group": case["group"], "family": case["family"], "cv": None}
    table = uc.fit(from_r(case["data"]), case["formula"], **given).coefficients
    assert_close(table["se"], case["expected"]["se"], 1e-6)
    assert_close(np.log(table["p"]), np.log(case["expected"]["p"]), 1e-6)


@pytest.mark.parametrize("se", ["auto", "hc1", "hc3", "cluster"])
def test_with_one_predictor_the_test_of_the_whole_model_is_that_of_its_slope(se):
    rows, given = in_groups(np.random.default_rng(3), 12)
    model = uc.fit(rows, "y ~ x", uc.Linear(se=se), cv=None, **given)
    assert model.statistics["f_p"] == pytest.approx(model.coefficients["p"][1], rel=1e-6)


@pytest.mark.parametrize("terms", ["size + x + C(firm)", "C(firm) + x + size"])
def test_a_term_that_is_constant_within_fixed_effects_has_no_test(terms):
    rng, firm = np.random.default_rng(1), np.repeat(np.arange(20), 6)
    x, noise = rng.normal(size=(2, 120))
    rows = {"firm": firm, "size": rng.normal(size=20)[firm], "x": x, "y": x + noise}
    p = dict(uc.fit(rows, f"y ~ {terms}", cv=None).coefficients.fill_nan(None)["term", "p"].rows())
    assert p["size"] is None
    assert p["x"] < 1e-6


def test_a_table_of_frequencies_is_refused_as_weights_and_taken_as_counts():
    rows = pl.DataFrame({"dose": list("aabb"), "y": ["no", "yes"] * 2, "n": [90, 10, 60, 40]})
    with pytest.raises(uc.InputError, match='counts="n"'):
        uc.fit(rows, "y ~ dose", weights="n", cv=None)
    se = uc.fit(rows, "y ~ dose", counts="n", cv=None).coefficients["se"][1]
    assert se == pytest.approx(np.sqrt((1 / rows["n"]).sum()))  # Woolf's formula.
    relative = rows.with_columns(pl.col("n") / pl.col("n").mean())
    odds = uc.fit(relative, "y ~ dose", weights="n", cv=None).coefficients["estimate"][1]
    assert odds == pytest.approx(np.log(6))
