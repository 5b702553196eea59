"""A model's SQL gives its predictions, in real databases."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import sqlglot
from export.databases import DIALECTS, assert_same_in_sql, run
from support import TARGETS, TESTS, as_classes, as_family, mixed, suited, takes

import ucurve as uc
from ucurve.methods.registry import METHODS

RESPONSES = ("gaussian", "2-classes", "3-classes", *TARGETS)
TABLE = mixed(200)


def awkward(seed=1):
    """New rows with gaps where training had none, unseen levels, and numbers far out of range."""
    rng, table = np.random.default_rng(seed), mixed(60, seed)

    def sometimes(name, value):
        chosen = pl.Series(rng.random(60) < 0.15)
        return pl.when(chosen).then(value).otherwise(name).alias(name)

    table = table.with_columns(sometimes("a", pl.col("a") * 3), sometimes("colour", pl.lit("pink")))
    gaps = (sometimes(name, None) for name in ("a", "count", "colour", "flag"))
    return table.with_columns(*gaps, e=rng.uniform(0.1, 5, 60))


def cases():
    for k, method in enumerate(name for name in METHODS if name != "knn"):
        for response in RESPONSES:
            if takes(method, response):
                is_usual = response in ("gaussian", RESPONSES[1 + k % 9]) or method == "tree"
                yield pytest.param(
                    method, response, marks=() if is_usual else pytest.mark.exhaustive
                )


@pytest.mark.parametrize(("method", "response"), list(cases()))
def test_the_sql_of_every_method_and_response_equals_predict(method, response):
    table, options = (
        suited(TABLE.with_columns(y=pl.col("y") + pl.col("a") * pl.col("count")), method),
        {},
    )
    if response in TARGETS:
        table, options = as_family(table, response)
    elif "classes" in response:
        table = as_classes(table, int(response[0]))
    model = uc.fit(table, "y", method, cv=3, weights="w", **options)
    assert_same_in_sql(model, pl.concat([awkward(), TABLE[:40].with_columns(e=1.0)]))


@pytest.mark.one_in(2)
@pytest.mark.parametrize("method", ["linear", "tree", "pairwise"])
@pytest.mark.parametrize(
    "terms",
    [
        "a * colour * flag + b:count + offset(w / 2)",
        "poly(a, 7) * flag + ns(b, df=3):poly(count, 2, raw=TRUE) + bs(w, df=5, degree=2)",
        "cut(count, c(1, 3)) * b + cut(a, 40, right=FALSE) + 0",
        "log(count + 1) + log2(w) + log10(w + 1) + log1p(w^2) + sqrt(abs(a)) + I(w^a) + I(-a / w)",
        "I(a > 0 & b < 1 | !(count == 2)) + is.na(b) + is.na(colour) + scale(a) + sin(a) + exp(b)",
        "C(count) + I(colour == 'red') + ifelse(a > 0, 'up', flag) + ifelse(flag != 'no', a, b)",
        "C(a > 1) + relevel(colour, ref='red') + C(count * 2)",
    ],
)
def test_formulas_are_exported(terms, method):
    terms = terms if method == "linear" else terms.removesuffix(" + 0")
    method = "ridge" if method == "pairwise" and "cut(" in terms else method
    assert_same_in_sql(uc.fit(TABLE, f"y ~ {terms}", method, cv=3), awkward())


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York"])
def test_dates_and_their_parts_are_exported(zone):
    rng = np.random.default_rng(0)
    times = [datetime(2019, 1, 1) + timedelta(seconds=int(s)) for s in rng.integers(0, 10**8, 2000)]
    at = pl.Series(times).dt.replace_time_zone("UTC")
    at = at.dt.replace_time_zone(None) if zone is None else at.dt.convert_time_zone(zone)
    signal = at.dt.weekday() + np.sin(at.dt.hour() / 4) + np.cos(at.dt.ordinal_day() / 58)
    table = pl.DataFrame({"at": at, "day": at.dt.date(), "y": signal + rng.normal(size=2000) / 9})
    new = pl.concat([table[:300], table.clear(1)])
    dialects = [
        each for each in DIALECTS if each not in ("sqlite", "mysql") or zone in (None, "UTC")
    ]
    formula = "y ~ day + at + weekday(at) + month(day) + hour(at) + year(at) + day_of_year(at)"
    assert_same_in_sql(uc.fit(table, formula, "ridge", cv=3), new, dialects)
    model = uc.fit(table.drop("day"), "y", "pairwise", grid=[2], cv=None)
    assert {"weekday(at)", "hour(at)", "day_of_year(at)"} <= set(model.terms["term"])
    assert_same_in_sql(model, new, dialects)


def test_names_and_labels_stay_text():
    words = ["o'brien", 'say "hi"', "back\\slash", "'); DROP TABLE t; --", "100%", "é\n/*", "x0"]
    rng = np.random.default_rng(0)
    k = rng.integers(0, len(words), 200)
    table = pl.DataFrame({word: rng.normal(size=200) for word in words})
    table = table.with_columns(
        g=np.array(words)[k], y=np.array(words)[(k + rng.integers(0, 2, 200)) % 4]
    )
    for method in ("ridge", "tree"):
        assert_same_in_sql(uc.fit(table, "y", method, cv=3), table, name=words[1] + words[3])


def test_types_codes_and_gaps_are_read_as_predict_reads_them():
    table = TABLE.with_columns(
        on=pl.col("a") > 0,
        off=pl.col("flag") == "no",
        b=pl.col("b").fill_null(-999),
        count=pl.col("count").cast(pl.Int64),
        y=pl.col("y") > 1,
    )
    model = uc.fit(table, "y", "ridge", categorical=["off", "count"], na_values=[-999, "red"], cv=3)
    assert_same_in_sql(model, table)
    assert_same_in_sql(model, table.with_columns(pl.col("count") * 1.0, a=float("nan")))


def test_decisions_offsets_and_original_units_are_exported():
    model = uc.fit(as_classes(TABLE, 2), "y ~ a + b + offset(w)", positive="k0", cv=3)
    assert_same_in_sql(model, awkward(), threshold=0.2)
    assert_same_in_sql(model, awkward(), costs={"k1": {"k0": 4}})
    model = uc.fit(as_classes(TABLE, 4), "y", "ridge", costs={"k2": {"k0": 4, "k3": 3}}, cv=3)
    assert_same_in_sql(model, awkward())
    for target in ("log10(w + 2)", "sqrt(w)"):
        assert_same_in_sql(uc.fit(TABLE, f"{target} ~ a + b"), awkward(), original=True)


@pytest.mark.exhaustive
def test_a_deep_tree_and_a_wide_model_stay_within_the_parsers_limits():
    x = np.arange(90.0)
    table = pl.DataFrame({"x": x, "y": 3.0**x / 1e30})
    model = uc.fit(table, "y", uc.Tree(min_leaf=1, grid=[0]), cv=None)
    assert model.nodes["depth"].max() > 15
    assert_same_in_sql(model, table)
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(20, 1005)))
    assert_same_in_sql(uc.fit(wide, "column_0", "ridge", grid=[1], cv=None), wide)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_row_that_predict_refuses_gets_null(dialect):
    table, options = as_family(TABLE, "poisson")
    model = uc.fit(table, "y ~ log(w)", **options)
    new = pl.DataFrame({"w": [1.0, -1, 1, 1], "e": [1.0, 1, 0, None]})
    found = run(model.to_sql(dialect=dialect), new, dialect)["prediction"]
    assert found.is_null().to_list() == [False, True, True, True]


@pytest.mark.exhaustive
def test_released_models_are_exported():
    for path in sorted((TESTS / "fixtures").rglob("*-numbers.ucurve")):
        if (model := uc.load(path)).method != "knn":
            assert_same_in_sql(model, awkward(), DIALECTS[:1])


def test_what_cannot_be_exported_is_refused():
    bases = {"mine": np.tanh}
    for model, cause in (
        (uc.fit(TABLE, "y", "knn"), "can't be written as SQL"),
        (uc.fit(TABLE, "y ~ mine(a)", bases=bases), "Python code"),
        (uc.fit(TABLE, "y ~ a", offset=np.ones(200)), "given as values"),
    ):
        with pytest.raises(uc.InputError, match=cause):
            model.to_sql()
    with pytest.raises(uc.InputError, match="Did you mean 'duckdb'"):
        uc.fit(TABLE, "y").to_sql(dialect="duck")


def test_dialects_that_were_never_run_follow_their_manuals():
    table = as_classes(TABLE, 2).with_columns(on=pl.col("a") > 0, y=pl.col("b") > 0)
    model = uc.fit(table, "y ~ ns(a, df=2) + colour + on")
    sql = {name: model.to_sql("shop.homes", name) for name in ("bigquery", "snowflake", "tsql")}
    for name, text in sql.items():
        (query,) = sqlglot.parse(text, name)
        assert query.named_selects == ["prediction", "p_false", "p_true"]
    assert "CAST(t.`on` AS FLOAT64)" not in sql["bigquery"]
    assert '"SHOP"."HOMES"' in sql["snowflake"]
    assert "N'green'" in sql["tsql"]
    assert "TRUE" not in sql["tsql"].replace("N'TRUE'", "")
    for name in ("oracle", "prql", "hive"):
        with pytest.raises(uc.InputError, match="dialect"):
            model.to_sql(dialect=name)


def test_an_exponent_that_underflows_fails_no_query():
    new = TABLE[:3].with_columns(a=pl.Series([-800.0, -740, 0]))
    assert_same_in_sql(uc.fit(TABLE, "y ~ exp(a) * w"), new)


def test_yes_and_no_may_have_become_booleans():
    model = uc.fit(TABLE, "y ~ a + flag", cv=None)
    typed = TABLE.with_columns(pl.col("flag") == "yes")
    assert model.predict(typed).tolist() == model.predict(TABLE).tolist()
    assert_same_in_sql(model, typed)
