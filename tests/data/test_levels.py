"""The order of levels, and R's everyday functions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sources import ROW, as_parquet, estimates, fit, line
from support import assert_close

import ucurve as uc

ORDER = ["none", "mild", "bad"]
TABLE = line(pain=np.array(ORDER)[ROW % 3], k=ROW % 4)
MEANS = [TABLE.filter(pain=level)["y"].mean() for level in ORDER]
DECLARED = TABLE.cast({"pain": pl.Enum(ORDER)})


@pytest.mark.parametrize("source", ["polars", "pandas", "arrow", "parquet"])
def test_a_declared_order_is_kept_unless_sorting_is_asked_for(tmp_path, source):
    data = (
        as_parquet(DECLARED, tmp_path)
        if source == "parquet"
        else getattr(DECLARED, f"to_{source}", DECLARED.clone)()
    )
    model = fit(data, "y ~ pain")
    assert model.coefficients["term"].to_list() == ["(Intercept)", "pain[mild]", "pain[bad]"]
    assert_close(
        model.coefficients["estimate"], np.append(MEANS[0], np.subtract(MEANS[1:], MEANS[0])), 1e-13
    )
    assert_close(estimates(data, "y ~ pain", levels="sorted")[0], MEANS[2], 1e-13)


def test_the_declared_order_of_classes_says_which_is_positive():
    is_case = (TABLE["x"] + 9 * np.sin(ROW) > 12).to_numpy()
    status = pd.Series(pd.Categorical(np.where(is_case, "case", "control"), ["control", "case"]))
    expected = estimates(TABLE.select("x"), is_case)
    assert_close(estimates(TABLE.select("x"), status), expected, 1e-9)
    assert_close(estimates(TABLE.select("x"), status, levels="sorted"), -expected, 1e-9)


def test_bands_from_pandas_cut_are_levels():
    table = line().to_pandas()
    banded = table.assign(x=pd.cut(table.x, [0, 9, 15, 30]))
    means = table.y.groupby(banded.x, observed=True).transform("mean")
    assert_close(fit(banded).predict(banded.astype({"x": str})), means, 1e-13)


@pytest.mark.parametrize(
    "term",
    [
        'C(pain, ref="mild")',
        'relevel(pain, "mild")',
        'relevel(as.factor(pain), ref="mild")',
        'C(pain, Treatment("mild"))',
    ],
)
def test_a_formula_chooses_the_reference(tmp_path, term):
    fit(TABLE, f"y ~ {term}").save(tmp_path / "m")
    model = uc.load(tmp_path / "m")
    assert_close(model.coefficients["estimate"][0], MEANS[1], 1e-13)
    assert_close(model.predict(TABLE[:3]), MEANS, 1e-13)
    with pytest.raises(uc.InputError, match=r"No row has the level 'mil'.*Did you mean 'mild'"):
        fit(TABLE, f"y ~ {term}".replace("mild", "mil"))


X = pl.col("x")


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("as.factor(k)", pl.col("k").cast(pl.String)),
        ("C(k, ref=0)", pl.col("k").cast(pl.String)),
        ("scale(x)", (X - X.mean()) / X.std()),
        ("I(scale(x)^2)", ((X - X.mean()) / X.std()) ** 2),
        ("ifelse(x > 9, log(x - 9), k)", pl.when(X > 9).then((X - 9).log()).otherwise("k")),
        ("ifelse(is.na(gappy), 0, gappy)", pl.col("gappy").fill_null(0)),
        (
            'ifelse(x > 12, "high", ifelse(k == 0, pain, "low"))',
            pl.when(X > 12).then(pl.lit("high")).when(k=0).then("pain").otherwise(pl.lit("low")),
        ),
    ],
)
def test_a_function_equals_a_column_made_beforehand_also_on_new_rows(tmp_path, term, column):
    table = TABLE.with_columns(gappy=pl.when(pl.col("k") > 0).then(X)).with_columns(made=column)
    fit(table, f"y ~ {term}").save(tmp_path / "m")
    model, expected = uc.load(tmp_path / "m"), fit(table, "y ~ made")
    assert_close(model.coefficients["estimate"], expected.coefficients["estimate"], 1e-12)
    assert_close(model.predict(table[:3]), expected.predict(table[:3]), 1e-12)
