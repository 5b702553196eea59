"""Exposure, offsets and counts go wherever their rows go."""

import io
import json

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import KFold, cross_val_predict
from support import as_classes, as_family, assert_close, codes, from_r, mixed, suited

import ucurve as uc
from ucurve.methods.registry import METHODS

POLICIES, POISSON = as_family(mixed().drop("w"), "poisson")
FORMULA = "y ~ a + b + count + colour + flag"


def test_exposure_is_the_offset_of_its_log_however_it_is_given():
    table = POLICIES.with_columns(log_e=pl.col("e").log())
    expected = uc.fit(POLICIES, "y", **POISSON)
    assert expected.predictors == ["a", "b", "count", "colour", "flag", "e"]
    for formula, given, again in [
        (f"{FORMULA} + offset(log(e))", {}, {}),
        (f"{FORMULA} + offset(log(e) / 2) + offset(0.5 * log_e)", {}, {}),
        (FORMULA, {"offset": "log_e"}, {}),
        (FORMULA, {"exposure": table["e"].to_numpy()}, {"exposure": "e"}),
    ]:
        model = uc.fit(table, formula, family="poisson", **given)
        assert_close(model.figures["cv"], expected.figures["cv"], 1e-9)
        assert_close(model.predict(table, **again), expected.predict(table), 1e-9)


@pytest.mark.one_in(3)
@pytest.mark.parametrize("name", [name for name in METHODS if name != "pairwise-log"])
def test_a_gaussian_offset_is_taken_off_the_target(name):
    table = suited(mixed(), name).with_columns(o=np.random.default_rng(1).normal(size=90) * 5)
    plain = uc.fit(table.drop("o"), "y", name, weights="w", cv=3)
    shifted = table.with_columns(pl.col("y") + pl.col("o"))
    model = uc.fit(shifted, "y", name, weights="w", offset="o", cv=3)
    for column in model.curve.select(pl.col(pl.Float64)):
        assert_close(column, plain.curve[column.name], 1e-7, column.name)
    assert_close(model.figures["cv"], plain.figures["cv"], 1e-8)
    assert_close(model.predict(table) - table["o"].to_numpy(), plain.predict(table), 1e-8)


@pytest.mark.one_in(3)
@pytest.mark.parametrize("name", ["linear", "lasso", "additive", "knn", "tree"])
@pytest.mark.parametrize("family", ["poisson", "tweedie"])
def test_the_exposures_units_change_nothing_and_predictions_follow_it(name, family):
    table, given = as_family(mixed().drop("w"), family)
    days = table.with_columns(pl.col("e") * 365)
    model, other = (uc.fit(rows, "y", name, cv=3, **given) for rows in (table, days))
    assert_close(other.predict(days), model.predict(table), 1e-6)
    rates = model.predict(table.drop("e"), exposure=1)
    assert_close(rates * table["e"].to_numpy(), model.predict(table), 1e-12)


def test_an_exposure_among_an_arrays_columns_keeps_its_place():
    table = POLICIES.select("a", "e", "count")
    X, y = table.to_numpy(), POLICIES["y"]
    named = uc.fit(table, y, **POISSON)
    assert_close(named.predict(X), named.predict(table), 0)
    assert_close(named.predict(X[:, [0, 2]], exposure=X[:, 1]), named.predict(table), 0)
    assert_close(uc.fit(X, y, family="poisson", exposure="x1").predict(X), named.predict(X), 1e-12)


def test_resamples_keep_each_rows_exposure():
    model = uc.fit(POLICIES, "y ~ a + count", cv=None, **POISSON)
    found = model.bootstrap(3, interval="percentile", at=POLICIES[:2])
    for b in range(3):
        rows = POLICIES[np.random.default_rng([0, b]).integers(90, size=90)]
        refit = uc.fit(rows, "y ~ a + count", cv=None, **POISSON)
        assert_close(found.replicates[b], refit.coefficients["estimate"], 1e-8)
    assert_close(found.bands["prediction"], model.predict(POLICIES[:2]), 1e-12)


def test_a_loaded_model_moves_along_its_knob_given_the_same_exposures(tmp_path):
    model = uc.fit(POLICIES, "y", "ridge", cv=3, **POISSON)
    model.save(tmp_path / "m")
    moved = uc.load(tmp_path / "m").at(5, data=POLICIES)
    assert_close(moved.predict(POLICIES), model.at(5).predict(POLICIES), 1e-10)
    with pytest.raises(uc.InputError, match="not the rows"):
        model.at(5, data=POLICIES.with_columns(pl.col("e").reverse()))


def test_the_baseline_is_one_rate_for_all():
    folds, (y, e) = np.arange(90) % 3, POLICIES["y", "e"].to_numpy().T
    rate = np.array([y[folds != k].sum() / e[folds != k].sum() for k in range(3)])[folds]
    deviance = 2 * (np.log(np.maximum(y, 1) / (rate * e)) * y - y + rate * e)
    assert_close(
        uc.compare(POLICIES, "y", "tree", cv=folds, **POISSON).baseline, deviance.mean(), 1e-12
    )


def test_an_offset_for_two_classes_is_on_the_positive_ones_log_odds():
    table = as_classes(mixed(), 2)
    one = uc.fit(table, "y ~ a + offset(count / 5)")
    other = uc.fit(table, "y ~ a + offset(-count / 5)", positive="k0")
    assert_close(other.predict_proba(table), one.predict_proba(table), 1e-8)
    result = uc.compare(table, "y ~ a + offset(count / 5)", "ridge,tree,knn", cv=3)
    assert list(result.skipped) == ["tree", "knn"]
    assert "can't take an offset" in result.skipped["tree"]


def test_prediction_intervals_cover_and_stay_in_range():
    rng = np.random.default_rng(0)
    x, e = rng.normal(size=6_000), rng.uniform(0.5, 2, 6_000)
    table = pl.DataFrame({"x": x, "e": e, "y": rng.gamma(2, e * np.exp(x))})
    new = table[2_000:]
    found = uc.fit(table[:2_000], "y", family="gamma", exposure="e").predict_interval(new, 0.9)
    covered = (found["low"] <= new["y"]) & (new["y"] <= found["high"])
    for half in (new["x"] < 0, new["x"] >= 0):
        assert covered.filter(half).mean() == pytest.approx(0.9, abs=0.03)  # Three errors.
    assert found["low"].min() >= 0


@pytest.mark.one_in(2)
@pytest.mark.parametrize("name", ["linear", "lasso", "additive", "knn", "tree"])
@pytest.mark.parametrize("kind", ["gaussian", "classes", "poisson"])
def test_counts_are_repeated_rows(name, kind):
    table, given = mixed(40), {}
    if kind != "gaussian":
        table, given = as_family(table, kind) if kind == "poisson" else (as_classes(table, 2), {})
    n, given = (
        np.random.default_rng(0).integers(0, 5, 40),
        given | {"weights": "w", "cv": "shuffled"},
    )
    counted = uc.fit(table.with_columns(n=n), "y", name, counts="n", **given)
    repeated = uc.fit(table[np.arange(40).repeat(n)], "y", name, **given)
    found, expected = counted.to_dict(), repeated.to_dict()
    assert found.pop("counts") == "n"
    assert found == {key: expected[key] for key in found} | {"warnings": found["warnings"]}
    assert not {"duplicates", "ordered"} & set(codes(counted))


def test_a_frequency_table_its_cases_and_cbind_give_one_model():
    cells = from_r("datasets::UCBAdmissions")
    wide = cells.pivot("Admit", values="Freq")
    counted = uc.fit(cells, "Admit ~ Gender + Dept", counts="Freq", positive="Admitted")
    bound = uc.fit(wide, "cbind(Admitted, Rejected) ~ Gender + Dept")
    assert counted.statistics["df_residual"] == 4_526 - 7
    assert_close(bound.coefficients.drop("term"), counted.coefficients.drop("term"), 1e-8)
    assert_close(bound.predict_proba(wide)[:, ::-1], counted.predict_proba(wide), 1e-8)
    # Resamples draw cases, not cells, so their errors are near Wald's.
    drawn = uc.fit(cells, "Admit ~ Gender", "ridge", grid=[0, 1], counts="Freq", cv=None)
    wald = uc.fit(cells, "Admit ~ Gender", counts="Freq").coefficients["se"][1]
    assert drawn.bootstrap(100, strata="Dept").table["se"][1] == pytest.approx(wald, rel=0.25)


def test_cbind_takes_any_number_of_trials_and_leaves_out_a_row_of_none():
    table = {"x": [0, 1, 2, 3], "s": [1e3, 2e3, 4e3, 0], "f": [1e10, 1e10, 1e10, 0]}
    model = uc.fit(table, "cbind(s, f) ~ x")
    assert_close(model.coefficients["odds_ratio"], [1e-7, 2], 1e-9)
    assert codes(model) == ["zero-weight"]


def test_the_estimators_take_columns_of_x_or_values():
    X, y, folds = POLICIES.drop("y"), POLICIES["y"].to_numpy(), KFold(3)
    regressor = uc.estimators.Regressor("linear", cv=None, **POISSON)
    expected = [
        uc.fit(POLICIES[train], "y", cv=None, **POISSON).predict(POLICIES[test])
        for train, test in folds.split(y)
    ]
    assert_close(cross_val_predict(regressor, X, y, cv=folds), np.concatenate(expected), 1e-10)
    plain, e = X.drop("e"), X["e"].to_numpy()
    by_values = uc.estimators.Regressor("linear", family="poisson").fit(plain, y, exposure=e)
    assert_close(by_values.predict(plain, exposure=e), regressor.fit(X, y).predict(X), 1e-10)
    tweedie = uc.estimators.Regressor("linear", family="tweedie", power=1.2).fit(plain, y)
    assert tweedie.model_.to_dict()["power"] == 1.2


def test_the_estimators_take_successes_and_failures_or_counts():
    table = from_r("MASS::menarche").with_columns(rest=pl.col("Total") - pl.col("Menarche"))
    X, y = table.select("Age").to_numpy(), table["Menarche", "rest"].to_numpy()
    expected = uc.fit(table, "cbind(Menarche, rest) ~ Age").predict(table)
    shares = uc.estimators.Regressor("linear", family="binomial").fit(X, y)
    assert_close(shares.predict(X), expected, 1e-10)
    classifier = uc.estimators.Classifier("linear")
    classifier.fit(X.repeat(2, axis=0), np.tile([1, 0], len(X)), counts=y.ravel())
    assert_close(classifier.predict_proba(X)[:, 1], expected, 1e-8)


def test_from_a_file_of_policies_to_their_premiums(ucurve):
    from_r("MASS::Insurance").write_csv("policies.csv")
    flags = "--target Claims --family poisson --exposure Holders --categorical District --cv 3"
    run = ucurve(
        "compare",
        "policies.csv",
        *flags.split(),
        "--methods",
        "linear,tree",
        "--out",
        "out",
        "--json",
    )
    result = json.loads(run.out)
    assert [result[key] for key in ("family", "exposure", "loss")] == [
        "poisson",
        "Holders",
        "deviance",
    ]
    claims, rates = (
        pl.read_csv(io.StringIO(ucurve("predict", "out", "policies.csv", *more).out))["prediction"]
        for more in ((), ("--exposure", "1"))
    )
    assert claims.min() > 0
    assert_close(claims.sum(), 3_151, 1e-9)  # A Poisson fit with an intercept keeps the total.
    assert_close(claims / rates, from_r("MASS::Insurance")["Holders"], 1e-12)
