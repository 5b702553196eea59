"""Cut-offs, ranges that follow the prediction, and the target's own units."""

import io

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from support import as_classes, as_family, assert_close, from_r, mixed

import ucurve as uc

TABLE = mixed(300)
CLASSES = as_classes(TABLE, 2)


def test_held_out_predictions_are_those_of_refits_without_each_fold():
    table = TABLE.drop("b").with_columns(y=pl.when(pl.col("a") < 1.8).then("y"))
    folds = np.arange(300) % 3
    model = uc.fit(table, "y", "ridge", cv=folds, grid=[5])
    for each, knob in ((model, 5), (model.at(1), 1)):
        found = each.held_out
        assert found["actual"].equals(table["y"][found["row"]])
        own = found.filter(pl.col("row") % 3 == 0)
        refit = uc.fit(table.filter(folds != 0), "y", "ridge", cv=None, grid=[knob])
        assert_close(own["prediction"], refit.predict(table[own["row"]]), 1e-9)
    result = uc.compare(table, "y", "linear,tree", cv=folds)
    assert (
        (result.held_out["actual"] - result.held_out["prediction"]) ** 2
    ).mean() == pytest.approx(result.error)


@pytest.mark.parametrize("positive", ["k0", "k1"])
def test_thresholds_are_what_each_cut_off_does_on_held_out_rows(tmp_path, positive):
    other = {"k0": "k1", "k1": "k0"}[positive]
    model = uc.fit(CLASSES, "y", "knn", positive=positive, costs={positive: {other: 6}})
    model.save(tmp_path / "m")
    table, held = uc.load(tmp_path / "m").thresholds, model.held_out
    truth = (held["actual"] == positive).to_numpy()
    for row in table[:70:7].iter_rows(named=True):
        flagged = (held[f"p_{positive}"] >= row["threshold"]).to_numpy()
        precision = metrics.precision_score(truth, flagged)
        cost = np.mean(6 * (truth & ~flagged) + (~truth & flagged))
        expected = [
            flagged.mean(),
            precision,
            metrics.recall_score(truth, flagged),
            precision / truth.mean(),
            cost,
        ]
        assert_close(list(row.values())[1:], expected, 1e-12)
    assert "cut-off of 14.3%" in " ".join(model.summary().split())
    assert 1 / 7 in table["threshold"]


def test_a_threshold_or_costs_decide_without_a_refit(ucurve):
    model, costs = uc.fit(CLASSES, "y"), {"k1": {"k0": 4}}
    expected = np.where(model.predict_proba(CLASSES)[:, 1] >= 0.2, "k1", "k0").tolist()
    assert model.predict(CLASSES, threshold=0.2).tolist() == expected
    assert model.predict(CLASSES, costs=costs).tolist() == expected
    model.save("m"), CLASSES.write_csv("t.csv")
    printed = ucurve("predict", "m", "t.csv", "--threshold", 0.2).out
    assert pl.read_csv(io.StringIO(printed))["prediction"].to_list() == expected
    for table, cause in ((TABLE, "is a number"), (as_classes(TABLE, 3), "two classes")):
        with pytest.raises(uc.InputError, match=cause):
            uc.fit(table, "y").predict(table, threshold=0.5)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("mosaicData::SaratogaHouses", "price"),
        ("AER::CPS1988", "wage"),
        ("ggplot2::diamonds", "price"),
    ],
)
def test_ranges_hold_their_level_in_each_third(name, target):
    table, covered = from_r(name), []
    for seed in range(10):
        rows = table.sample(min(len(table), 3000), seed=seed, shuffle=True)
        train, new = rows[: len(rows) * 2 // 3], rows[len(rows) * 2 // 3 :]
        model = uc.fit(train, target, cv=5)
        found = model.predict_interval(new, 0.9)
        assert found["low"].min() >= 0
        inside = new[target].is_between(found["low"], found["high"]).to_numpy()
        covered.append(
            [third.mean() for third in np.array_split(inside[found["prediction"].arg_sort()], 3)]
        )
    assert np.abs(np.mean(covered, axis=0) - 0.9).max() <= 0.03


def test_families_get_adaptive_ranges_by_default():
    table, options = as_family(TABLE, "gamma")
    model = uc.fit(table, "y", **options)
    assert model.predict_interval(table).equals(model.predict_interval(table, kind="adaptive"))


@pytest.mark.parametrize(
    ("target", "inverse"),
    [
        ("log(y)", np.exp),
        ("log1p(y)", np.expm1),
        ("log10(y / 2 + 3)", lambda z: (10**z - 3) * 2),
        ("sqrt(y)", np.square),
    ],
)
def test_original_units_are_duans_smearing_estimate(target, inverse, ucurve):
    noise = np.random.default_rng(0).normal(size=len(TABLE))  # Even, on the formula's scale.
    table = TABLE.with_columns(y=inverse(3 + (TABLE["a"].to_numpy() + noise) / 8))
    model = uc.fit(table, f"{target} ~ a + b + colour")
    residuals = (model.held_out["actual"] - model.held_out["prediction"]).to_numpy()
    expected = inverse(model.predict(table)[:, None] + residuals).mean(axis=1)
    assert_close(model.predict(table, original=True), expected, 1e-12)
    assert expected.sum() == pytest.approx(table["y"].sum(), rel=0.02)
    model.save("m"), table.write_csv("t.csv")
    printed = ucurve(
        "predict", "m", "t.csv", "--original", "--interval", 0.5, "--kind", "adaptive"
    ).out
    ends = inverse(model.predict_interval(table, 0.5, kind="adaptive")["low", "high"].to_numpy())
    assert_close(pl.read_csv(io.StringIO(printed)), np.column_stack([expected, ends]), 1e-12)


def test_a_transform_with_no_way_back_is_refused():
    with pytest.raises(uc.InputError, match="can't be taken back"):
        uc.fit(TABLE, "abs(y) ~ a").predict(TABLE, original=True)
