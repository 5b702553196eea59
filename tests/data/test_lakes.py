"""Folders and files as data lakes and other programs write them."""

from datetime import date

import numpy as np
import openpyxl
import polars as pl
import pytest
from support import assert_close, mixed

import ucurve as uc

TABLE = mixed(300).with_columns(
    pl.col("count").cast(pl.Int64),
    colour=pl.col("colour").replace({"red": "dark red/ish", "blue": None}),
    day=pl.when(pl.col("a") > 0).then(date(2024, 1, 2)).otherwise(date(2024, 3, 4)),
)


@pytest.mark.parametrize("stream", [False, True])
def test_a_partitioned_folder_keeps_the_columns_in_its_names(stream, tmp_path):
    TABLE.to_pandas().to_parquet(tmp_path / "a", partition_cols=["colour", "count"])
    TABLE.write_parquet(tmp_path / "b", partition_by=["day", "flag"])
    expected = uc.fit(TABLE, "y", cv=3).predict(TABLE)
    for folder in ("a", "b", "b/*/*/*.parquet"):
        assert_close(
            uc.fit(tmp_path / folder, "y", cv=3, stream=stream).predict(TABLE), expected, 1e-9
        )


def test_so_does_a_folder_of_text_files(tmp_path):
    for (flag,), part in TABLE.group_by("flag"):
        (folder := tmp_path / f"flag={flag}").mkdir()
        part.drop("flag").write_csv(folder / "part.csv")
    assert_close(uc.fit(tmp_path, "y").predict(TABLE), uc.fit(TABLE, "y").predict(TABLE), 1e-9)
    TABLE.drop("flag").write_csv(tmp_path / "stray.csv")
    with pytest.raises(uc.InputError, match=r"stray\.csv"):
        uc.read(tmp_path)


@pytest.mark.parametrize(
    ("kind", "mark"), [("Delta", "_delta_log/0.json"), ("Iceberg", "metadata/v1.metadata.json")]
)
def test_a_table_that_keeps_its_deleted_rows_is_refused(kind, mark, tmp_path):
    TABLE.write_parquet(tmp_path / "t", partition_by="flag")
    (tmp_path / "t" / mark).parent.mkdir()
    (tmp_path / "t" / mark).write_text("{}")
    for path in ("", "t", "t/flag=no", "t/*/*.parquet"):
        with pytest.raises(uc.InputError, match=kind):
            uc.read(tmp_path / path)


def test_a_stream_keeps_a_level_na_that_a_later_file_has(tmp_path):
    region = np.where(np.arange(300) < 250, np.array(["EU", "APAC"])[np.arange(300) % 2], "NA")
    table = TABLE.select("a", region=region, y=pl.col("y") + 5.0 * (region == "NA"))
    table[:250].write_csv(tmp_path / "1.csv")
    table[250:].write_csv(tmp_path / "2.csv")
    streamed, held = (uc.fit(tmp_path, "y", stream=stream) for stream in (True, False))
    assert streamed.coefficients["term"].to_list() == held.coefficients["term"].to_list()
    assert_close(streamed.predict(table), held.predict(table), 1e-9)


def test_a_stream_with_given_folds_passes_over_a_file_with_no_usable_rows(tmp_path):
    table = TABLE.with_columns(part=np.arange(300) % 3)
    for k, rows in enumerate([table, table[:0], table.with_columns(w=0.0)]):
        rows.write_parquet(tmp_path / f"{k}.parquet")
    streamed, held = (
        uc.fit(tmp_path, "y", weights="w", fold="part", stream=s) for s in (True, False)
    )
    assert_close(streamed.predict(table), held.predict(table), 1e-9)


@pytest.mark.parametrize("name", ["t.arrow", "t.arrows"])
def test_an_arrow_stream_is_read(name, tmp_path):
    TABLE.write_ipc_stream(tmp_path / name)
    assert uc.read(tmp_path / name).equals(TABLE)


def test_a_formula_that_was_never_worked_out_is_named(tmp_path):
    book = openpyxl.Workbook()
    for row in [("x", "twice", "y"), *((k, f"=2*A{k + 2}", k * k) for k in range(9))]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(uc.InputError, match="formula in B2"):
        uc.read(tmp_path / "t.xlsx")
