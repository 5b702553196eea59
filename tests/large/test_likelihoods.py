"""Streamed classes, counts and amounts, against the same table in memory."""

import json

import numpy as np
import polars as pl
import pytest
from large.parts import (
    RESPONSES,
    assert_same_comparison,
    assert_same_model,
    assert_same_table,
    policies,
    write,
)
from support import assert_close, codes

import ucurve as uc
from ucurve.data.reading import dataset
from ucurve.data.stream import passes
from ucurve.engines.newton.streamed import problem

pytestmark = pytest.mark.usefixtures("small_sketch")

TABLE = policies()
# Both are iterations that stop near 1e-8, and the small entries of a table have fewer digits.
TOLERANCE = 1e-6


@pytest.fixture(autouse=True)
def few_batches(small_batches, monkeypatch):
    monkeypatch.setattr(dataset, "BATCH_CELLS", 3_000)


def both(folder, table, verb=uc.fit, **how):
    return verb(write(table, folder), stream=True, **how), verb(table, **how)


@pytest.mark.one_in(3)
@pytest.mark.parametrize("response", RESPONSES)
def test_a_comparison_agrees_with_memory(tmp_path, response):
    grid = [0.1, 0.03, 0.01, 0.001]
    methods = ["linear", uc.Ridge(grid=[1e3, 30, 1]), uc.Lasso(grid=grid), uc.ElasticNet(grid=grid)]
    streamed, expected = both(tmp_path, TABLE, uc.compare, methods=methods, **RESPONSES[response])
    assert_same_comparison(streamed, expected, TABLE, TOLERANCE)
    assert len(streamed.models) == 4
    assert "streamed" in codes(streamed)


@pytest.mark.one_in(2)
@pytest.mark.parametrize("method", ["ridge", "lasso"])
@pytest.mark.parametrize(
    "response",
    [
        name if name == "poisson" else pytest.param(name, marks=pytest.mark.exhaustive)
        for name in RESPONSES
    ],
)
def test_a_whole_default_path_agrees_with_memory_in_few_passes(tmp_path, response, method):
    streamed, expected = both(tmp_path, TABLE, method=method, **RESPONSES[response])
    assert_same_model(streamed, expected, TABLE, TOLERANCE)
    assert_same_table(streamed.coefficients, expected.coefficients, TOLERANCE)
    assert streamed.to_dict()["passes"] <= 15  # For some 600 models.


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_passes_are_not_spared_for_a_large_penalty_that_wins(tmp_path, monkeypatch, method):
    monkeypatch.setattr(problem, "_MANY_ROWS", 0)
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(3_000, 12)))
    table = table.with_columns(y=rng.random(3_000) < 0.1, fold=np.arange(3_000) % 5)
    streamed, expected = both(tmp_path, table, target="y", method=method, fold="fold")
    assert_close(streamed.curve["cv"], expected.curve["cv"], TOLERANCE)


@pytest.mark.parametrize(
    ("response", "se"),
    [(name, "classical") for name in RESPONSES] + [("two classes", "hc1"), ("poisson", "hc3")],
)
def test_inference_agrees_with_memory(tmp_path, response, se):
    how = RESPONSES[response] | {"method": uc.Linear(se=se), "cv": None, "fold": None}
    streamed, expected = both(tmp_path, TABLE, **how)
    assert_same_table(streamed.coefficients, expected.coefficients, TOLERANCE)
    assert streamed.statistics == pytest.approx(expected.statistics, rel=TOLERANCE, nan_ok=True)


@pytest.mark.one_in(3)
@pytest.mark.parametrize(
    "how",
    [
        {"target": "claims ~ a + kind * b + offset(log(exposure))", "family": "poisson"},
        {"target": "sold ~ 0 + a + b + I(2 * b)"},
        {"target": "plan ~ 0 + a + b", "method": "lasso"},
        {"target": "I(size > 1) ~ a + b", "positive": False},
        {"target": "sold ~ a + b + kind", "missing": "drop"},
        {"target": "sold ~ a + b + c", "method": uc.Lasso(unpenalised=["c"], grid=[0.1, 0.01])},
    ],
)
def test_formulas_and_options_agree_with_memory(tmp_path, how):
    streamed, expected = both(tmp_path, TABLE, fold="fold", **how)
    assert_same_model(streamed, expected, TABLE, TOLERANCE)


@pytest.mark.parametrize("response", ["two classes", "poisson"])
def test_a_level_with_no_events_is_named_as_in_memory(tmp_path, response):
    is_rare = pl.int_range(pl.len()) % 150 == 7
    table = TABLE.with_columns(
        pl.when(is_rare).then(pl.lit("rare")).otherwise("kind").alias("kind"),
        pl.col("sold") & ~is_rare,
        pl.col("claims") * ~is_rare,
    )
    streamed, expected = both(tmp_path, table, **RESPONSES[response])
    assert "separation" in codes(expected)
    assert set(codes(streamed)) - {"streamed"} <= set(codes(expected))
    assert "separation" in codes(streamed)
    assert_same_model(streamed, expected, table, TOLERANCE)


def test_a_class_that_only_late_rows_have_is_found(tmp_path):
    table = TABLE.sort(pl.col("plan") == "silver", maintain_order=True)
    streamed, expected = both(tmp_path, table, **RESPONSES["three classes"])
    assert_same_model(streamed, expected, table, TOLERANCE)


def test_a_class_that_a_training_set_lacks_is_named(tmp_path):
    table = TABLE.with_columns(TABLE["plan"].clone().scatter(1_500, "solo"))
    with pytest.raises(uc.InputError, match="The class 'solo' has so few rows"):
        uc.fit(write(table, tmp_path), stream=True, **RESPONSES["three classes"])


def test_a_rare_event_is_warned_of_but_no_level_that_only_the_sketch_finds_without_it(tmp_path):
    row = np.arange(3_000)
    table = pl.DataFrame({"shop": row % 20, "sold": row % 21 == 0})
    streamed, expected = both(tmp_path, table, target="sold", categorical="shop", cv=None)
    assert set(codes(streamed)) - {"streamed"} == set(codes(expected)) == {"imbalance"}


def test_the_passes_that_are_reported_are_those_that_were_made_and_shown(tmp_path):
    shown = []
    token = passes.watcher.set(lambda name, share: shown.append((name, share)))
    model = uc.fit(write(TABLE, tmp_path / "t"), stream=True, **RESPONSES["poisson"])
    passes.watcher.reset(token)
    made = [name for name, share in shown if share == 1]
    assert [name.split()[1] for name in made] == [str(k + 1) for k in range(len(made))]
    model.save(tmp_path / "m.ucurve")
    assert uc.load(tmp_path / "m.ucurve").to_dict()["passes"] == len(made) < 12


@pytest.mark.parametrize(
    ("response", "change", "message"),
    [
        ("poisson", {"claims": -1}, "The target in row 1 of 'claims' is -1"),
        ("poisson", {"exposure": 0.0}, "The exposure in row 1 of 'exposure' is 0"),
        ("gamma", {"size": 0.0}, "The target in row 1 of 'size' is 0"),
    ],
)
def test_a_bad_batch_is_named(tmp_path, response, change, message):
    TABLE[1:50].with_columns(**change).write_parquet(write(TABLE, tmp_path) / "part-09.parquet")
    with pytest.raises(uc.InputError, match=f"part-09.parquet': {message}"):
        uc.compare(tmp_path, stream=True, **RESPONSES[response])


@pytest.mark.exhaustive
def test_a_file_that_changes_between_passes_stops_the_run_and_spares_its_output(ucurve, tmp_path):
    flags = "--target sold --drop plan --methods linear --stream --out out"
    command = ["compare", "t", *flags.split()]
    write(TABLE, tmp_path / "t")
    assert ucurve(*command).code == 0
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}

    def rewrite(name, share):
        if name.startswith("Pass 3") and not share:
            write(TABLE.with_columns(~pl.col("sold")), tmp_path / "t")

    token = passes.watcher.set(rewrite)
    run = ucurve(*command)
    passes.watcher.reset(token)
    assert run.code == 2
    assert "part-00.parquet' has been written to" in " ".join(run.err.split())
    assert before == {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}


@pytest.mark.exhaustive
def test_the_default_comparison_says_what_it_left_out_and_its_model_predicts(ucurve, tmp_path):
    write(TABLE["a", "b", "exposure", "claims"], tmp_path / "t", "csv")
    flags = "--target claims --family poisson --exposure exposure --stream --out out --json"
    result = json.loads(ucurve("compare", "t", *flags.split()).out)
    fitted = {"linear", "ridge", "lasso", "elastic-net", "pairwise"}
    assert {each["method"] for each in result["methods"]} == fitted
    reasons = {each["method"]: each["reason"] for each in result["skipped"]}
    assert "can't stream for" in reasons["additive"]
    assert "sample=N" in reasons["tree"]
    model = uc.load(tmp_path / "out" / "model.ucurve")
    assert len(model.curve) < 40
    assert_close(np.sum(model.predict(TABLE)), TABLE["claims"].sum(), 0.01)


@pytest.mark.parametrize("method", ["linear", "lasso", "ridge"])
def test_a_million_rows_take_few_passes_and_agree_with_memory(tmp_path, monkeypatch, method):
    monkeypatch.setattr(dataset, "BATCH_CELLS", 2_000_000)
    monkeypatch.setattr("ucurve.data.first_pass.SKETCH_ROWS", 50_000)
    rng, n = np.random.default_rng(0), 1_200_000
    a, b, c = rng.normal(size=(3, n))
    table = pl.DataFrame({"a": a, "b": a + b, "c": c, "fold": np.arange(n) % 3})
    table = table.with_columns(sold=a - b / 2 + rng.logistic(size=n) > 1)
    grid = {"linear": None, "lasso": [0.05, 1e-3, 1e-5], "ridge": [1e6, 1e3, 1]}[method]
    how = {"target": "sold", "method": method, "grid": grid, "fold": "fold"}
    streamed, expected = both(tmp_path, table, **how)
    assert streamed.to_dict()["passes"] <= 8
    assert_close(streamed.coefficients["estimate"], expected.coefficients["estimate"], 1e-5)
    assert streamed.figures["cv"] == pytest.approx(expected.figures["cv"], rel=1e-6)
    # The first knob loses by far, and is scored to fewer digits.
    assert_close(streamed.curve["cv"], expected.curve["cv"], 1e-3)
