"""A rating table comes back with exactly its edits, or is refused with the row at fault."""

import numpy as np
import openpyxl
import polars as pl
import pytest
from portfolio import NEW, ROWS, assert_is_its_table, looked_up, model, predicted, tariff
from support import assert_close, through_libreoffice

import ucurve as uc

TYPED = """Last year's tariff;;

Term;Level;Factor
(base);;0,5
age;<25;2
;25-59;1
;60+;0,8
region;S;1,25
;(other);1
"""


def changed(rates, row, **cells):
    rates = rates.clone()
    for column, value in cells.items():
        rates[row, column] = value
    return rates


def first_row(rates, term):
    return rates["term"].to_list().index(term)


def test_a_table_with_no_edits_gives_the_same_tariff():
    same = tariff("formula").with_table(tariff("formula").rating_table().to_pandas())
    assert (same.edits, same.figures["cv"]) == ([], tariff("formula").figures["cv"])


def test_the_table_of_a_model_with_curves_becomes_a_model(tmp_path):
    rates = model("formula").rating_table()
    tabled = model("formula").with_table(rates)
    assert_close(tabled.predict(NEW, exposure=1), np.exp(looked_up(rates, NEW)), 1e-12)
    assert_is_its_table(tabled.rebased(), tmp_path)


def test_capped_merged_and_deleted_rows_are_all_listed(tmp_path):
    before = tariff("formula").rating_table()
    age = first_row(before, "age")
    rates = changed(before, age, factor=1.0)  # Another band has that factor too.
    rates = changed(rates, age + 1, high=before["high"][age + 2])
    rates = rates.with_row_index().filter(pl.col("index") != age + 2, pl.col("term") != "car")
    edited = tariff("formula").with_table(rates)
    expected = rates.with_columns(points=pl.col("factor").log())
    assert_close(edited.predict(NEW, exposure=1), np.exp(looked_up(expected, NEW)), 1e-12)
    assert [edit.split(",")[0] for edit in edited.edits] == ["car: deleted", "age", "age"]
    assert edited.evaluate(NEW).expected is None
    assert "3 edits" in edited.summary()
    assert "cross-validation" not in edited.summary()
    edited.report(tmp_path / "report.html")
    assert_is_its_table(edited, tmp_path)


@pytest.mark.parametrize("job", ["pairwise", "classes", "numbers"])
def test_a_rebased_tariff_has_the_actual_total(job, tmp_path):
    rates = tariff(job).rating_table()
    edited = tariff(job).with_table(changed(rates, 1, points=rates["points"][1] + 0.5))
    edited.to_excel(tmp_path / "t.xlsx")
    for rebased in (edited.rebased(), uc.load(tmp_path / "t.xlsx").rebased(ROWS)):
        assert predicted(rebased, ROWS).sum() == pytest.approx(rates["actual"][0], rel=1e-9)
        assert len(rebased.edits) == 2


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"factor": 3.0, "points": 0.1}, "contradicts"),
        ({"factor": -1.0}, "not above 0"),
        ({"factor": None, "points": None}, "no factor"),
        ({"high": 19.0}, "gap"),
        ({"high": 60.0}, "overlaps"),
        ({"term": "agee"}, "no predictor 'agee'"),
    ],
)
def test_a_bad_row_is_refused_with_its_place(cells, message):
    rates = tariff("formula").rating_table()
    with pytest.raises(uc.InputError, match=f"Row [23] of the table: .*{message}"):
        tariff("formula").with_table(changed(rates, first_row(rates, "age"), **cells))


def test_a_bad_cell_of_a_workbook_is_refused_with_its_sheet_and_row(tmp_path):
    tariff("severity").to_excel(path := tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(path)
    book["Rating table"]["F4"] = "about 2"
    book.save(path)
    with pytest.raises(uc.InputError, match="Sheet 'Rating table', row 4: the factor 'about 2'"):
        uc.load(path)


def test_a_table_typed_by_hand_is_a_model(tmp_path):
    (tmp_path / "old.csv").write_text(TYPED)
    old, age = uc.load(tmp_path / "old.csv"), NEW["age"].to_numpy()
    expected = 0.5 * np.select([age < 25, age < 60], [2, 1], 0.8)
    expected *= np.where(NEW["region"] == "S", 1.25, 1)
    assert_close(old.predict(NEW), expected, 1e-12)
    assert_close(old.predict(NEW, exposure="years"), expected * NEW["years"].to_numpy(), 1e-12)
    old.save(tmp_path / "old")
    old.to_excel(tmp_path / "old.xlsx")
    for name in ("old", "old.xlsx"):
        assert_close(uc.load(tmp_path / name).predict(NEW), expected, 1e-12)
    rebased = old.rebased(ROWS, "claims", exposure="years")
    assert rebased.predict(ROWS, exposure="years").sum() == pytest.approx(ROWS["claims"].sum())
    (tmp_path / "gap.csv").write_text(TYPED.replace("25-59", "26-59"))
    with pytest.raises(uc.InputError, match="a gap between '<25' and '26-59'"):
        uc.load(tmp_path / "gap.csv")


@pytest.mark.needs("UCURVE_SOFFICE")
@pytest.mark.parametrize("job", ["pairwise", "formula", "classes"])
def test_libreoffice_keeps_edits_and_its_calculator_follows_them(job, tmp_path):
    tariff(job).to_excel(tmp_path / "t.xlsx")
    rates, rows = (
        tariff(job).rating_table(),
        pl.concat([NEW[:7], NEW.filter(pl.col("power").is_null())[:1]]),
    )
    column = {name: j + 1 for j, name in enumerate(rates.columns)}
    age, region = (first_row(rates, term) + 2 for term in ("age", "region"))
    for k, row in enumerate(rows.iter_rows(named=True)):
        book = openpyxl.load_workbook(tmp_path / "t.xlsx")
        table = book["Rating table"]
        table.cell(2, column["points"]).value = -0.25
        table.cell(region, column["factor"]).value = 1.5
        table.cell(age, column["high"]).value = rates["high"][age - 1]
        table.delete_rows(age + 1)
        for cells in reversed(list(table.rows)):
            if cells[0].value == "car":
                table.delete_rows(cells[0].row)
        for name, cell, *_ in book["Calculator"].iter_rows(min_row=7):
            if name.value is None:
                break
            cell.value = (row | {"exposure": row["years"]})[name.value]
        book.save(tmp_path / f"{k}.xlsx")
    through_libreoffice(tmp_path, "t.xlsx", *(f"{k}.xlsx" for k in range(len(rows))))
    assert uc.load(tmp_path / "again/t.xlsx").edits == []
    edited = uc.load(tmp_path / "again/0.xlsx")
    terms = sorted(edit.replace(",", ":").split(":")[0] for edit in edited.edits)
    assert terms == ["(base)", "age", "car", "region"]
    books = (openpyxl.load_workbook(tmp_path / f"again/{k}.xlsx", data_only=True) for k in range(8))
    assert_close([book["Calculator"]["B4"].value for book in books], predicted(edited, rows), 1e-9)
