"""A model beside a rival: a model, a typed tariff or a column."""

import json

import numpy as np
import polars as pl
import pytest
from portfolio import NEW, ROWS, model, predicted, tariff
from scipy import stats
from support import assert_close

import ucurve as uc


def test_the_difference_has_the_paired_t_interval():
    ours, theirs = model("numbers"), uc.fit(ROWS, "size ~ age")
    against = ours.evaluate(NEW, against=theirs).to_dict()["against"]
    losses = [(m.predict(NEW) - NEW["size"].to_numpy()) ** 2 for m in (ours, theirs)]
    interval = stats.ttest_rel(*losses).confidence_interval()
    assert_close([against["diff_low"], against["diff_high"]], interval, 1e-9)
    assert against["error"] == pytest.approx(losses[1].mean())


@pytest.mark.parametrize("job", ["pairwise", "classes"])
def test_a_column_of_predictions_gives_what_its_model_does(job, tmp_path):
    rows = NEW.with_columns(old=predicted(model(job), NEW))
    rivals = model(job), "old", rows["old"].to_numpy()
    results = [tariff(job).evaluate(rows, against=rival) for rival in rivals]
    for result in results[1:]:
        assert result.against["diff"] == pytest.approx(results[0].against["diff"])
        assert_close(result.against["lift"], results[0].against["lift"], 1e-9)
    results[1].report(tmp_path / "report.html")
    assert "Double lift" in (tmp_path / "report.html").read_text()


def test_lift_and_moves_are_by_exposure_and_need_no_targets():
    fitted = model("formula")
    rows = NEW.with_columns(old=fitted.predict(NEW) / np.where(NEW["region"] == "S", 1.2, 1))
    south = rows.filter(region="S")["years"].sum() / rows["years"].sum()
    with pytest.warns(uc.UcurveWarning, match="lack the target"):
        against = fitted.evaluate(rows.drop("claims"), against="old").against
    assert against["diff"] is None
    assert_close(against["moves"].filter(pl.col("share") > 0)["share"], [1 - south, south], 1e-12)
    assert against["segments"]["column", "level", "change"].row(0) == (
        "region",
        "S",
        pytest.approx(0.2),
    )
    lift = fitted.evaluate(NEW, against=model("pairwise")).against["lift"]
    assert_close(lift["share"], [0.1] * 10, 0.02)
    assert lift["change"].is_sorted()
    total = (lift["share"] * lift["actual"]).sum() * NEW["years"].sum()
    assert total == pytest.approx(NEW["claims"].sum())


def test_a_typed_tariff_is_a_rival_at_the_shell_with_the_models_exposure(ucurve, tmp_path):
    tariff("pairwise").save("new")
    NEW.write_csv("rows.csv")
    (tmp_path / "old.csv").write_text("term,level,factor\n(base),,0.7\n")
    result = json.loads(ucurve("evaluate", "new", "rows.csv", "--against", "old.csv", "--json").out)
    flat = tariff("pairwise").evaluate(NEW, against=0.7 * NEW["years"])
    assert result["against"]["diff"] == pytest.approx(flat.against["diff"])
    assert "clearly better" in flat.summary()


@pytest.mark.parametrize(
    ("rival", "message"),
    [
        (lambda: model("classes"), "same classes"),
        (lambda: uc.fit(ROWS, "log(size) ~ age"), "scale"),
        (lambda: [1.0, 2.0], "2 values"),
        (lambda: "power", "rival"),
    ],
)
def test_a_rival_that_can_not_be_compared_is_refused(rival, message):
    with pytest.raises(uc.InputError, match=message):
        model("numbers").evaluate(NEW, against=rival())
