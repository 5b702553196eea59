"""Fixed effects give fixest's numbers, and the model is like any other."""

import duckdb
import numpy as np
import polars as pl
import pytest
from panels import panel
from support import assert_close, cases, codes

import ucurve as uc

ROWS = panel()


@cases("fixed_effects")
@pytest.mark.parametrize("kind", ["classical", "hc1", "one", "two"])
def test_estimates_and_errors_are_those_of_fixest(case, kind):
    group = {"one": case["group"][0], "two": case["group"]}.get(kind)
    options = {"family": case["family"], "weights": case["weights"], "group": group, "cv": None}
    method = uc.Linear(se="auto" if group else kind)
    model, expected = (
        uc.fit(panel(case["data"]), case["formula"], method, **options),
        case["expected"],
    )
    table, figures = model.coefficients.drop_nulls("estimate"), model.statistics
    assert_close(table["estimate"], expected["estimate"], 1e-7)
    # fixest scales a likelihood's classical variance by (n − 1) / (n − k), and R's glm does not.
    is_scaled = kind == "classical" and case["family"] != "gaussian"
    factor = (expected["rows"] - 1) / figures["df_residual"] if is_scaled else 1
    np.testing.assert_allclose(table["se"] * factor**0.5, expected["tests"][kind]["se"], rtol=1e-5)
    if not is_scaled:
        np.testing.assert_allclose(table["p"], expected["tests"][kind]["p"], rtol=5e-3)
    assert figures["rank"] + figures["df_residual"] == expected["rows"]
    if case["weights"] is None:
        assert figures["loglik"] == pytest.approx(expected["loglik"])
    if expected["r2"]:
        assert_close([figures[key] for key in ("r2", "adj_r2", "within_r2")], expected["r2"], 1e-7)


def test_it_predicts_as_dummies_do_and_so_do_its_file_and_its_sql(tmp_path):
    model = uc.fit(ROWS, "y ~ x + z | firm + year", group="firm")
    dummies = uc.fit(ROWS, "y ~ x + z + C(firm) + C(year)", cv=None)
    assert_close(model.predict(ROWS), dummies.predict(ROWS), 1e-8)
    assert "singletons" in codes(model)
    model.save(tmp_path / "m")
    model.report(tmp_path / "report.html")
    rows = ROWS[:20].with_columns(firm=pl.Series([*ROWS["firm"][:19], 9999]))
    expected = model.predict(rows)
    assert_close(uc.load(tmp_path / "m").predict(rows), expected, 1e-12)
    assert_close(duckdb.sql(model.to_sql("rows")).pl()["prediction"], expected, 1e-9)
    assert_close(model.explain(rows).drop("prediction").sum_horizontal(), expected, 1e-12)
    assert model.margins().filter(term="x")["se"][0] == pytest.approx(model.coefficients["se"][0])
    assert model.contrast("x - z")["estimate"][0] == pytest.approx(0.9, abs=0.2)
    assert model.bootstrap(30).table["term"].to_list() == ["x", "z"]
    smaller = uc.fit(ROWS, "y ~ x | firm + year", group="firm")
    assert model.anova(smaller)["p"][0] == pytest.approx(model.coefficients["p"][1])


def test_rows_are_held_out_within_the_groups_that_have_effects():
    within = uc.fit(ROWS, "y ~ x + z | firm", group="firm")
    assert "within-groups" in codes(within)
    assert 1 < within.figures["cv"] < 1.5
    assert "within-groups" not in codes(uc.fit(ROWS, "y ~ x + z | year", group="firm"))
    for cv in (None, 10):
        new = ROWS.with_columns(pl.col("y").shuffle(0))
        ranges = uc.fit(new, "y ~ x | firm", cv=cv).predict_interval(ROWS, 0.9)
        assert ROWS["y"].is_between(ranges["low"], ranges["high"]).mean() > 0.86


@pytest.mark.parametrize(
    ("target", "options"), [("n", {"family": "poisson"}), ("won", {"positive": 0})]
)
def test_levels_with_no_events_get_a_low_and_finite_effect(target, options):
    model = uc.fit(ROWS, f"{target} ~ x | firm", cv=3, **options)
    empty = ROWS.filter(pl.col(target).max().over("firm") == 0).with_columns(x=0.0)
    predict = model.predict if target == "n" else lambda rows: model.predict_proba(rows)[:, 1]
    assert (predict(empty) > 0).all()
    assert (predict(empty) < predict(empty.with_columns(firm=-1))).all()
    assert np.isfinite(model.figures["cv"])


def test_errors_are_clustered_by_default_where_a_firms_rows_are_plainly_alike():
    assert "errors are classical" in uc.fit(ROWS, "y ~ x | firm + year", cv=None).summary()
    model = uc.fit(panel("wagepan"), "lwage ~ expersq + union | nr + year", cv=None)
    assert "clustered in 545 groups" in model.summary()


def test_two_way_clusters_need_no_fixed_effects(ucurve):
    absorbed = uc.fit(ROWS, "y ~ x | z", group=["firm", "market"], cv=None)
    ROWS.write_csv("rows.csv")
    flags = "--formula", "y ~ x + z", "--group", "firm", "--group", "market", "--out", "m"
    assert "clustered two ways" in ucurve("fit", "rows.csv", *flags).out
    assert uc.load("m").coefficients["se"][1] == pytest.approx(absorbed.coefficients["se"][0])


def test_a_table_keeps_some_terms_and_describes_the_rest():
    pooled = uc.fit(ROWS, "y ~ x + z + C(year)", group="firm", cv=None)
    within = uc.fit(ROWS, "y ~ x + z | firm + year", group=["firm", "year"], cv=None)
    lines = [
        " ".join(line.split())
        for line in str(uc.table([pooled, within], keep=["z", "x"])).splitlines()
    ]
    assert [line[0] for line in lines[1:5]] == ["z", "(", "x", "("]
    assert {
        "firm fixed effects No Yes",
        "Standard errors clustered (CR2) clustered",
        "Clustered by firm firm and year",
    } <= set(lines)
    assert any(line.startswith("Within R²") for line in lines)
    assert any(line.startswith("Clusters") and line.endswith("and 12") for line in lines)
    assert "year[2001]" in str(uc.table(pooled))
    assert "C(" not in str(uc.table(pooled))
    for name in ("year", "C(year)"):
        assert "2001" not in uc.table(pooled, omit=name).to_latex()
    with pytest.raises(uc.InputError, match="No model has"):
        uc.table(pooled, keep=["xx"])


@pytest.mark.parametrize(
    ("formula", "method", "message"),
    [
        ("y ~ x | firm", "lasso", "Only the linear"),
        ("y ~ x | firm^year", "linear", "no fixed effect"),
        ("y ~ x | firm | year", "linear", "one bar"),
        ("y ~ x | w", "linear", "every row exactly"),
        ("y ~ x | firm", uc.Linear(se="hc3"), "no 'hc3'"),
    ],
)
def test_what_can_not_be_absorbed_is_refused(formula, method, message):
    with pytest.raises(uc.InputError, match=message):
        uc.fit(ROWS, formula, method)
