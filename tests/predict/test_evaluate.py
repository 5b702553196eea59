"""A model is checked on new rows: its error, and whether they have drifted."""

import json
import warnings

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics
from support import TESTS, as_classes, as_family, assert_close, codes, from_r, mixed

import ucurve as uc

TRAIN, NEW = mixed(400), mixed(300, seed=1)


def test_the_error_and_its_interval_are_those_of_the_rows_losses(tmp_path):
    result = uc.compare(TRAIN, "y", "linear,tree", weights="w", cv=3)
    result.save(tmp_path)
    model = uc.load(tmp_path)
    found, losses = model.evaluate(NEW), (NEW["y"] - model.predict(NEW)).to_numpy() ** 2
    assert found.error == pytest.approx(np.average(losses, weights=NEW["w"]))
    assert (found.expected, codes(found)) == (result.error, [])
    found = model.evaluate(NEW.drop("w"))
    margin = stats.t.ppf(0.975, 299) * stats.sem(losses) / losses.mean()
    assert_close(found.interval, losses.mean() * np.exp([-margin, margin]), 1e-12)
    assert codes(found) == ["no-weights"]
    # Copies of a row say no more than the row, if they are its group.
    doubled = pl.concat([NEW.with_row_index("id")] * 2).drop("w")
    assert_close(model.evaluate(doubled, group="id").interval, found.interval, 0.01)
    assert "worse-than-expected" in codes(model.evaluate(NEW.with_columns(y=pl.col("y") + 2)))


def test_classes_counts_and_transformed_targets_are_scored_as_in_training():
    model, new = uc.fit(as_classes(TRAIN, 2), "y"), as_classes(NEW, 2)
    found, p = model.evaluate(new, threshold=0.2), model.predict_proba(new)[:, 1]
    assert found.error == pytest.approx(metrics.log_loss(new["y"], p))
    assert found.metrics["auc"] == pytest.approx(metrics.roc_auc_score(new["y"], p))
    assert_close(found.confusion[:, 1:], metrics.confusion_matrix(new["y"] == "k1", p >= 0.2), 0)
    with pytest.raises(uc.InputError, match=r"'k2' in row \d+, which is no class"):
        model.evaluate(as_classes(NEW, 3))

    (table, options), (new, _) = as_family(TRAIN, "poisson"), as_family(NEW, "poisson")
    model = uc.fit(table, "y", **options)
    expected = metrics.mean_poisson_deviance(new["y"], model.predict(new))
    assert model.evaluate(new).error == pytest.approx(expected)

    model = uc.fit(TRAIN, "log(w) ~ a")
    expected = metrics.mean_squared_error(np.log(NEW["w"]), model.predict(NEW))
    for given in ((NEW,), (NEW.rename({"w": "v"}), "v"), (NEW.drop("w"), NEW["w"])):
        assert model.evaluate(*given).error == pytest.approx(expected)
    X, y = TRAIN["a", "count"].to_numpy(), TRAIN["y"].to_numpy()
    assert uc.fit(X, y).evaluate(X, y).error == pytest.approx(uc.fit(X, y).figures["train"])


def test_files_in_batches_give_what_the_whole_table_gives(tmp_path):
    model = uc.fit(TRAIN, "y", weights="w")
    new = NEW.with_columns(y=pl.when(pl.col("a") > -1.9).then("y"))
    for k, part in enumerate(new.iter_slices(70)):
        part.write_parquet(tmp_path / f"{k}.parquet")
    whole, parts = model.evaluate(new), model.evaluate(tmp_path)
    assert_close([parts.error, *parts.interval], [whole.error, *whole.interval], 1e-12)
    assert_close(parts.calibration, whole.calibration, 1e-12)
    assert_close(parts.drift["p"], whole.drift["p"], 1e-9)
    assert codes(parts) == codes(whole) == ["missing-target"]


def draw(rng, rows, columns):
    """Columns of every shape: normal, skewed, rare events, whole numbers and many levels."""
    shapes = [
        lambda: rng.normal(size=rows),
        lambda: rng.lognormal(size=rows),
        lambda: (rng.random(rows) < 0.03) * 1.0,
        lambda: rng.poisson(2, rows) * 1.0,
        lambda: np.char.add("g", (rng.zipf(1.5, rows) % 40).astype(str)),
    ]
    return pl.DataFrame({f"x{j}": shapes[j % 5]() for j in range(columns)})


@pytest.mark.one_in(3)
@pytest.mark.parametrize(
    ("columns", "rows", "method"), [(5, 100, "knn"), (10, 1000, "tree"), (100, 300, "ridge")]
)
def test_unchanged_data_seldom_warns_of_drift(columns, rows, method):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(6):
        table = draw(rng, rows, columns)
        model = uc.fit(table, table["x0"] + rng.normal(size=rows), method, cv=2)
        alarms += sum("drift" in codes(model.evaluate(draw(rng, rows, columns))) for _ in range(10))
    assert alarms <= 3


@pytest.mark.parametrize("column", ["x0", "x1", "x2", "x3", "x41"])
def test_half_a_standard_deviation_is_named_without_labels(column):
    rng = np.random.default_rng(1)
    table, new = draw(rng, 1000, 50), draw(rng, 1000, 50)
    model = uc.fit(table, table["x5"] + rng.normal(size=1000), "lasso", cv=2)
    found = model.evaluate(new.with_columns(pl.col(column) - table[column].std() / 2))
    assert [note.columns for note in found.warnings if note.code == "drift"] == [(column,)]
    assert found.error is None


def test_predict_warns_of_a_shift_inside_the_training_range():
    churn = from_r("modeldata::mlc_churn").drop("state")
    model, new = uc.fit(churn[:3333], "churn", "ridge", cv=3), churn[3333:]
    calls = (pl.col("number_customer_service_calls") + 2).clip(0, 9)
    with pytest.warns(uc.UcurveWarning, match="'number_customer_service_calls'.*of 'yes' moved"):
        model.predict(new.with_columns(calls))
    with warnings.catch_warnings(action="error"):
        model.predict(new)


def test_a_released_file_is_evaluated_and_says_that_it_cannot_check_drift():
    model = uc.load(TESTS / "fixtures" / "format-1" / "lasso-numbers.ucurve")
    found = model.evaluate(NEW)
    assert (found.drift, codes(found), found.expected) == (
        None,
        ["no-drift-check"],
        model.figures["cv"],
    )


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_command_prints_and_saves_what_python_gives(ucurve, classes, tmp_path):
    train, new = (as_classes(each, classes) if classes else each for each in (TRAIN, NEW))
    uc.fit(train, "y").save("m")
    new.with_columns(pl.col("a") + 1).write_csv("new.csv")
    run = ucurve("evaluate", "m", "new.csv", "--out", "o")
    assert "have drifted" in run.out
    assert "'a' (its mean went from" in run.err
    printed = json.loads(ucurve("evaluate", "m", "new.csv", "--json").out)
    assert printed == uc.load("m").evaluate("new.csv").to_dict()
    assert printed == json.loads((tmp_path / "o/evaluation.json").read_text())
    assert "Have the rows changed?" in (tmp_path / "o/evaluation.html").read_text()


@pytest.mark.parametrize(("unit", "has_drifted"), [(1, False), (100, True)])
def test_the_amounts_in_a_mostly_zero_column_are_watched(unit, has_drifted):
    rng = np.random.default_rng(0)
    old, new = np.where(rng.random((2, 3000)) < 0.95, 0, rng.gamma(2, 50, (2, 3000)))
    model = uc.fit({"refund": old, "y": rng.normal(size=3000)}, "y")
    drift = model.evaluate({"refund": new * unit}).drift
    assert drift.filter(column="refund")["drifted"].to_list() == [has_drifted]
