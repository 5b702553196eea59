"""Codes for missing values, and labels in another letter case, give the clean table's result."""

import numpy as np
import polars as pl
import pytest
from export.databases import assert_same_in_sql
from support import assert_close, codes

import ucurve as uc

RNG = np.random.default_rng(0)
AGE, REGION = RNG.uniform(18, 65, 300), RNG.choice(["North", "South", "West"], 300)
CLEAN = pl.DataFrame(
    {"age": AGE, "region": REGION, "y": AGE + 20 * (REGION == "West") + RNG.normal(size=300)}
)


def sometimes(name, value, table=CLEAN):
    is_changed = pl.int_range(pl.len()) % 15 == 7
    return table.with_columns(pl.when(is_changed).then(value).otherwise(name).alias(name))


@pytest.mark.parametrize("code", [-999, -9, -1, 999, 99999])
@pytest.mark.parametrize("target", ["y", "y ~ I(age^2) + region"])
def test_a_code_that_stands_apart_is_missing_in_training_and_in_new_rows(code, target):
    coded, gaps = sometimes("age", code), sometimes("age", None)
    model = uc.fit(coded, target)
    assert "missing-code" in codes(model)
    assert_close(model.predict(coded), uc.fit(gaps, target).predict(gaps), 1e-12)
    assert_same_in_sql(model, coded[:20])


def test_a_code_among_the_other_values_is_a_measurement():
    rows = sometimes("age", 99, CLEAN.with_columns(pl.col("age") * 2))
    assert not codes(uc.fit(rows, "y ~ age + region")).count("missing-code")


def test_a_code_in_the_target_or_only_in_new_rows_is_refused_until_it_is_settled():
    with pytest.raises(uc.InputError, match="'y' is -999 in 20 rows"):
        uc.fit(sometimes("y", -999), "y")
    assert uc.fit(sometimes("y", -999), "y", na_values=-999).to_dict()["rows"] == 280
    assert uc.fit(sometimes("y", -999), "y", na_values="").to_dict()["rows"] == 300
    with pytest.raises(uc.InputError, match="'age' is -999 in row 8"):
        uc.fit(CLEAN, "y").predict(sometimes("age", -999))


@pytest.mark.parametrize("case", ["to_lowercase", "to_uppercase"])
def test_a_level_or_a_class_in_another_letter_case_is_the_same_one(case):
    typed = sometimes("region", getattr(pl.col("region").str, case)())
    model, clean = uc.fit(typed, "y"), uc.fit(CLEAN, "y")
    assert model.coefficients.equals(clean.coefficients)
    assert_close(clean.predict(typed), clean.predict(CLEAN), 0)
    assert_same_in_sql(clean, typed[:40])
    assert list(uc.fit(typed, "region", "tree").classes) == ["North", "South", "West"]
    assert len(uc.fit(typed, "y", categorical="region").coefficients) == 7


def test_letter_case_that_carries_the_meaning_is_kept():
    genes = CLEAN.with_columns(
        pl.col("region").replace(["North", "South", "West"], ["AA", "Aa", "aa"])
    )
    assert_close(uc.fit(genes, "y").predict(genes), uc.fit(CLEAN, "y").predict(CLEAN), 1e-12)


def test_a_stream_reads_codes_and_letter_case_as_memory_does(tmp_path):
    rows = sometimes("region", pl.col("region").str.to_lowercase(), sometimes("age", -999))
    rows.write_csv(tmp_path / "rows.csv")
    streamed = uc.fit(tmp_path / "rows.csv", "y", stream=True)
    assert_close(streamed.predict(rows), uc.fit(rows, "y").predict(rows), 1e-9)
