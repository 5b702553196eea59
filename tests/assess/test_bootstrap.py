import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter
from support import assert_close, cases, codes, gaussian, mixed, table_of

import ucurve as uc
from ucurve.assess.bootstrap import refits
from ucurve.results import model_bootstrap

X, Y = gaussian(60, 5)


def alpha(table):
    (xx, xy), (_, yy) = np.cov(table["X"], table["Y"])
    return (yy - xy) / (xx + yy - 2 * xy)


@cases("bootstrap")
def test_reference(case):
    table = table_of(case)
    if case["id"] == "portfolio_alpha":
        result = uc.bootstrap(table, alpha, replicates=4000)
    else:
        result = uc.fit(table, case["target"]).bootstrap(replicates=4000)
    for j, expected in enumerate(case["expected"]["statistics"]):
        found = result.table.row(j, named=True)
        found |= {
            kind: result.interval(kind)["low", "high"].row(j)
            for kind in ("normal", "basic", "percentile", "bca")
        }
        assert_close(found["estimate"], expected["estimate"], 1e-9)
        for name, sd in expected["monte_carlo_sd_at_2000"].items():
            assert (
                np.abs(np.subtract(found[name], expected[name]))
                < 4 * np.array(sd) * np.sqrt(0.5 + 0.02)
            ).all(), name


@pytest.mark.parametrize(
    "how",
    [{}, {"residuals": True}, {"block": 5}, {"group": np.arange(90) // 4}, {"strata": "flag"}],
)
def test_counts_equal_plain_refits(how, monkeypatch):
    table = mixed(gaps=False)
    model = uc.fit(table, "y", weights="w")
    fast = model.bootstrap(40, at=table[:3], **how)
    monkeypatch.setattr(model_bootstrap, "_by_counts", lambda plain: None)
    slow = model.bootstrap(40, at=table[:3], **how)
    assert_close(fast.table.drop("term"), slow.table.drop("term"), 1e-8)
    assert_close(fast.bands, slow.bands, 1e-8)
    assert fast.errors == pytest.approx(slow.errors)


def test_each_way_of_drawing_keeps_its_structure():
    rows, label = np.arange(24), np.arange(24) // 4
    counts = uc.bootstrap(
        rows, lambda r: np.bincount(r, minlength=24), replicates=50, group=label
    ).replicates
    assert (np.ptp(counts.reshape(50, 6, 4), axis=2) == 0).all()
    sizes = uc.bootstrap(
        label, lambda r: np.bincount(r, minlength=6), replicates=50, strata=label
    ).replicates
    assert (sizes == 4).all()
    runs = uc.bootstrap(rows, lambda r: np.resize(r, 24), replicates=50, block=6).replicates
    assert (np.diff(runs.reshape(50, 4, 6)) % 24 == 1).all()


def test_data_keeps_its_form_and_threads_change_nothing():
    frame = pd.DataFrame({"a": X[:, 0], "b": Y})
    one = uc.bootstrap(frame, lambda rows: rows.mean(), replicates=99, jobs=1).table
    two = uc.bootstrap(
        (X[:, 0], Y), lambda a, b: {"a": a.mean(), "b": b.mean()}, replicates=99, jobs=2
    ).table
    assert one["term"].to_list() == two["term"].to_list() == ["a", "b"]
    assert_close(one.drop("term"), two.drop("term"), 1e-12)


def test_bca_falls_back_where_replicates_tie():
    result = uc.bootstrap([2, 3, 3, 3, 3, 3, 7], np.median)
    assert codes(result) == ["bca-fallback"]
    assert result.table.equals(result.interval("percentile"))


def test_failed_replicates_are_counted():
    result = uc.bootstrap(np.arange(10), lambda x: 1 / int((x == 0).sum()), replicates=400)
    assert 100 < result.failed == 400 - len(result.replicates) < 180
    assert "ZeroDivisionError" in result.warnings[0].message
    rare = uc.fit({"x": X[:, 0], "g": np.arange(60) == 0, "y": Y}, "y").bootstrap(200)
    assert 50 < rare.failed < 100


@pytest.mark.parametrize("method", ["lasso", "forward", "tree"])
def test_selection_is_redone_and_copies_stay_in_one_fold(method, monkeypatch):
    def spy(sample, scheme, nest):
        plan = make_plan(sample, scheme, nest=nest)
        seen.extend(set(sample.y[s.train.index]) & set(sample.y[s.test.index]) for s in plan.splits)
        return plan

    seen, make_plan = [], refits.make_plan
    monkeypatch.setattr(refits, "make_plan", spy)
    shares = uc.fit(X, Y, method, cv=4, select="1se").bootstrap(30).selection["frequency"]
    assert len(seen) == 120
    assert not any(seen)
    assert shares[0] > shares[3:].max() > 0


def test_632_plus_sees_through_a_rule_that_memorises_noise():
    rng = np.random.default_rng(0)
    model = uc.fit(
        rng.normal(size=(200, 2)), np.arange(200) % 2, uc.KNN(grid=[1]), loss="misclassification"
    )
    errors = model.bootstrap(40).errors
    assert errors["apparent"] == 0
    assert errors[".632"] < 0.37
    assert 0.42 < errors[".632+"] < 0.58


def test_the_command_line(ucurve):
    mixed().write_csv("t.csv")
    run = ucurve(
        *[
            "bootstrap",
            "t.csv",
            "--column",
            "b",
            "--quantile",
            "0.9",
            "--replicates",
            "200",
            "--json",
        ]
    )
    assert json.loads(run.out)["table"][0]["estimate"] == pytest.approx(
        np.nanquantile(mixed()["b"], 0.9)
    )
    assert "Left out" in run.err
    run = ucurve(
        *["bootstrap", "t.csv", "--formula", "y~a", "--replicates", "200", "--strata", "flag"]
    )
    assert "BCa" in run.out
    assert ".632+" in run.out


def test_a_model_of_rows_in_time_is_resampled_in_blocks_of_time(tmp_path):
    rng, n = np.random.default_rng(0), 600
    x, y = lfilter([1], [1, -0.8], rng.normal(size=(2, n)))
    table = pl.DataFrame({"x": x, "y": y, "t": np.arange(n)})[rng.permutation(n)]
    model = uc.fit(table, "y", time="t")
    found = model.bootstrap(300).table["se"]
    # For two such series, the slope's variance is (1 + ρ²) / (1 − ρ²) / n: 4.6 times the usual.
    assert found[1] == pytest.approx(np.sqrt(1.64 / 0.36 / n), rel=0.25)
    model.save(tmp_path / "m")
    assert uc.load(tmp_path / "m").bootstrap(300, data=table).table["se"].equals(found)
