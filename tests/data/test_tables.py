import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import assert_close, codes, gaussian, mixed, suited

import ucurve as uc
from ucurve.methods.registry import METHODS

TABLE = mixed()


def as_file(write, name):
    def make(table, folder):
        write(table, folder / name)
        return str(folder / name)

    return make


FORMS = {
    "csv": as_file(pl.DataFrame.write_csv, "t[1].csv"),
    "parquet": as_file(pl.DataFrame.write_parquet, "t.parquet"),
    "lazy": lambda table, _: table.lazy(),
    "arrow": lambda table, _: table.to_arrow(),
    "pandas": lambda table, _: table.to_pandas().set_axis(range(500, 410, -1)),
    "nullable": lambda table, _: table.to_pandas().convert_dtypes(),
    "category": lambda table, _: table.to_pandas().astype({"colour": "category"}),
    "dict": lambda table, _: table.to_dict(as_series=False),
    "records": lambda table, _: table.to_dicts(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_one_result(form, tmp_path):
    data, expected = FORMS[form](TABLE, tmp_path), uc.fit(TABLE, "y", "ridge", weights="w")
    model = uc.fit(data, "y", "ridge", weights="w")
    assert model.to_dict() == expected.to_dict()
    assert model.predict(data).tolist() == expected.predict(TABLE).tolist()


def test_arrays_of_any_layout_give_one_result_and_are_left_alone():
    X, y = gaussian(40, 3)
    X[3, 1] = np.nan
    before, expected = X.copy(), uc.fit(X, y).predict(X)
    for other in (np.asfortranarray(X), X.tolist(), np.ma.masked_invalid(X), pd.DataFrame(X)):
        assert_close(uc.fit(other, pd.Series(y)).predict(other), expected, 1e-13)
    np.testing.assert_array_equal(X, before)
    assert X.flags.writeable


@pytest.mark.parametrize("name", METHODS)
def test_weight_zero_is_an_absent_row_and_the_weights_scale_is_nothing(name):
    table = suited(TABLE, name).with_columns(w=pl.col("w") * (pl.int_range(90) % 7 > 0))
    model = uc.fit(table, "y", name, weights="w")
    other = uc.fit(
        table.filter(pl.col("w") > 0).with_columns(pl.col("w") * 64), "y", name, weights="w"
    )
    assert_close(model.curve["cv"], other.curve["cv"], 1e-12)
    assert "zero-weight" in codes(model)


def test_gaps_get_an_indicator_or_a_level_or_cost_their_rows():
    table = TABLE.with_columns(pl.when(pl.int_range(90) >= 4).then(pl.col("flag")))
    model = uc.fit(table, "y")
    assert {"b[missing]", "flag[(missing)]"} < set(model.coefficients["term"])
    assert [note.columns for note in model.warnings if note.code == "missing"] == [("b", "flag")]
    complete = uc.fit(table, "y", missing="drop")
    assert complete.coefficients.equals(uc.fit(table.drop_nulls(), "y").coefficients)


def test_numbers_become_categories_on_request_however_they_are_typed():
    model = uc.fit(TABLE, "y", categorical="count")
    assert "count[5]" in model.coefficients["term"]
    whole = TABLE.with_columns(pl.col("count").cast(pl.Int8))
    assert model.predict(whole).tolist() == model.predict(TABLE).tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": pl.col("a") / 0}, "'a' is not finite in row 1"),
        ({"y": pl.col("y") / 0}, "'y' is not finite in row 1"),
        ({"y": pl.lit(None, dtype=pl.Float64)}, "Too few rows: 0 of 90"),
        ({"w": -pl.col("w")}, "weight in row 1"),
        ({"a": pl.concat_list("a", "b")}, "neither number nor text"),
    ],
)
def test_bad_cells_are_named(change, message):
    with pytest.raises(uc.InputError, match=message):
        uc.fit(TABLE.with_columns(**change), "y", weights="w")
