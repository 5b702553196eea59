"""Each source's cells keep their types, and new rows are read as the training rows were."""

import bz2
import itertools
import unicodedata
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sources import ROW, SOURCES, as_csv, as_parquet, as_workbook, estimates, fit, heard, line, said
from support import assert_close

import ucurve as uc

HOURS = pl.Series([datetime(2024, 5, 1) + timedelta(hours=int(i)) for i in ROW])


def random_table(rng, n=45):
    """Some of these kinds of column, with gaps, and a target."""

    def whole(most):
        return rng.integers(0, most, n).tolist()

    def of(*levels):
        return rng.choice(levels, n).tolist()

    columns = {
        "real": (rng.normal(size=n) * 10.0 ** rng.integers(-3, 6)).round(6),
        "thousandths": np.array(whole(9000)) / 1000,
        "whole": whole(50),
        "truth": of(False, True),
        "word": of("a, b", 'say "x"', "é", "None", "5' 3\""),
        "region": of("NA", "EU", "AF"),
        "postcode": of("01067", "00120", "80331"),
        "day": [date(1999, 1, 1) + timedelta(d) for d in whole(9000)],
        "moment": [datetime(2020, 1, 1) + timedelta(minutes=m) for m in whole(10**6)],
        "clock": [time(m // 60, m % 60) for m in whole(1440)],
        "span": [timedelta(minutes=m) for m in whole(5000)],
    }
    table = pl.DataFrame({name: columns[name] for name in rng.permutation(list(columns))[:7]})
    gappy = [column.scatter(whole(n)[:3], None) for column in table[:, :2]]
    return table.with_columns(*gappy, y=rng.normal(size=n).round(6))


@pytest.mark.one_in(6)
@pytest.mark.parametrize("seed", range(6))
def test_a_model_from_any_source_predicts_the_same_from_any_other(tmp_path, seed):
    table = random_table(np.random.default_rng(seed))
    written = {name: write(table, tmp_path) for name, write in SOURCES.items()}
    expected = uc.fit(table, "y", uc.Ridge(grid=[1]), cv=None).predict(table)
    for trained, data in written.items():
        uc.fit(data, "y", uc.Ridge(grid=[1]), cv=None).save(tmp_path / "m")
        model = uc.load(tmp_path / "m")
        for source, new in written.items():
            found, warned = heard(model.predict, new)
            assert_close(found, expected, 1e-9, f"{trained} to {source}")
            assert not warned


@pytest.mark.one_in(3)
@pytest.mark.parametrize("name", ["whole", "day", "moment", "truth", "span"])
def test_a_category_of_any_type_has_the_same_levels_in_every_source(tmp_path, name):
    table = next(
        t for seed in itertools.count() if name in (t := random_table(np.random.default_rng(seed)))
    )
    table = line(g=table[name].drop_nulls().unique().sort()[:2].gather(ROW % 2))
    written = [write(table, tmp_path) for write in SOURCES.values()]
    expected = fit(table, categorical="g").predict(table)
    for data, new in itertools.product(written, repeat=2):
        assert_close(fit(data, categorical="g").predict(new), expected, 1e-12)


def test_a_number_cell_is_never_parsed_again(tmp_path):
    rows = [["x", "text"], [1.125, "1,5"], [2.375, "2,5"], ["?", "3,5"], [4, "4,5"], ["5,5", "1"]]
    assert uc.read(as_workbook(rows, tmp_path))["x"].to_list() == [1.125, 2.375, None, 4, 5.5]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([np.int64(1), None, np.float64(2.55)], [1, None, 2.55]),
        ([pd.NA, 1.5, True], [None, 1.5, 1]),
        ([Decimal("0.25"), 2, float("nan")], [0.25, 2, None]),
        (
            [pd.NaT, date(2024, 1, 2), np.datetime64("2024-01-03T12", "ns")],
            [None, datetime(2024, 1, 2), datetime(2024, 1, 3, 12)],
        ),
    ],
)
def test_python_objects_keep_their_values(cells, expected):
    for data in ({"x": cells}, pd.DataFrame({"x": pd.Series(cells, dtype=object)})):
        assert uc.read(data)["x"].to_list() == expected


def test_a_workbook_with_errors_and_a_hidden_first_sheet(tmp_path):
    def edit(book, sheet):
        sheet.write_formula(3, 0, "=oops", None, "#NAME?")
        (hidden := book.add_worksheet("lists")).write_column(0, 0, range(9))
        hidden.write_column(0, 1, range(9))
        hidden.write_formula(0, 2, "=1/0", None, "#DIV/0!")
        book.worksheets_objs.reverse()
        sheet.index, hidden.index = 1, 0
        sheet.activate()
        hidden.hide()

    gappy = line().with_columns(line()["x"].scatter(2, None))
    errors = gappy.cast(pl.String).fill_null("#DIV/0!")
    for path, error in (
        (as_workbook(line(), tmp_path, edit), "#NAME?"),
        (as_csv(errors, tmp_path), "#DIV/0!"),
    ):
        assert_close(estimates(path), estimates(gappy), 1e-13)
        assert f"'x' ({error} in row 3)" in said(fit(path), "error-cells")


def test_merged_cells_give_their_value_to_each_row(tmp_path):
    def edit(book, sheet):
        for first, site in zip(range(1, 41, 10), "abcd", strict=True):
            sheet.merge_range(first, 2, first + 9, 2, site)

    clean = line(site=np.repeat(list("abcd"), 10))
    model = fit(as_workbook(clean, tmp_path, edit))
    assert model.coefficients.equals(fit(clean).coefficients)
    assert "'site'" in said(model, "merged")


def test_quotes_within_cells_and_after_spaces(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        'n,part\n1,5" pipe\n2, "a, b"\n3,"two\nlines"\n4,6" pipe\n'
    )
    assert uc.read(path)["part"].to_list() == ['5" pipe', "a, b", "two\nlines", '6" pipe']
    path.write_text('n,part\n1,x\n2,"open\n3,y\n4,z\n')
    with pytest.raises(uc.InputError, match="quote is out of place in line 3"):
        uc.read(path)


def test_other_containers_names_and_formats(tmp_path):
    table, odd = line(), line().rename({"x": "^a$"})
    (folder := tmp_path / "sales [2024]").mkdir()
    table.to_pandas().set_axis(ROW[::-1] ** 2).to_parquet(
        tmp_path / "i.parquet.gzip", compression="gzip"
    )
    table.write_ipc(tmp_path / "t.feather")
    (tmp_path / "t.csv.bz2").write_bytes(bz2.compress(table.write_csv().encode()))
    as_parquet(odd, folder)
    for data in (
        *(table.to_arrow().to_batches()[0], table.to_numpy(structured=True), as_csv(odd, tmp_path)),
        *(
            folder,
            folder / "*.parquet",
            *(tmp_path / n for n in ("i.parquet.gzip", "t.feather", "t.csv.bz2")),
        ),
    ):
        assert_close(estimates(data), estimates(table), 1e-13)
        assert fit(data).predictors in (["x"], ["^a$"])
    (tmp_path / "t.dta").write_bytes(b"\x72\x02\x01\x00")
    with pytest.raises(uc.InputError, match="does not read Stata files"):
        uc.read(tmp_path / "t.dta")
    with pytest.raises(uc.InputError, match="same name: '1'"):
        fit(line(z=ROW).to_pandas().set_axis([1, "y", "1"], axis=1))


def test_files_in_two_zones_groups_of_uuids_and_a_kept_duration(tmp_path, ucurve):
    ids = [uuid.UUID(int=int(i % 8) << 100) for i in ROW]
    table = line(t=HOURS.dt.replace_time_zone("UTC"), g=[i.bytes for i in ids], d=HOURS - HOURS[0])
    (folder := tmp_path / "parts").mkdir()
    as_parquet(table[:20], folder, "a.parquet")
    as_parquet(
        table[20:].with_columns(pl.col("t").dt.convert_time_zone("Asia/Tokyo")), folder, "b.parquet"
    )
    expected = uc.fit(table.drop("g"), "y ~ x + t", group=ROW % 8)
    for model in (uc.fit(folder, "y ~ x + t", group="g"), uc.fit(table, "y ~ x + t", group=ids)):
        assert_close(model.curve["cv"], expected.curve["cv"], 1e-12)
    expected.save("m")
    assert ucurve("predict", "m", folder, "--keep", "d").out.splitlines()[2].startswith("PT1H,")


@pytest.mark.parametrize(
    "labels",
    [
        [2**53 + 1, 2**53 + 2],
        [False, True],
        ["FALSE", "TRUE"],
        [0.5, 1.5],
        ["1.0", "2.0"],
        [date(2024, 1, 1), date(2024, 2, 1)],
    ],
    ids=str,
)
@pytest.mark.parametrize("as_category", [False, True])
def test_class_labels_come_back_as_they_were_given(tmp_path, labels, as_category):
    y = pd.Series([labels[i % 2] for i in ROW], dtype="category" if as_category else None)
    uc.fit(line(), y).save(tmp_path / "m")
    found = (model := uc.load(tmp_path / "m")).classes.tolist()
    assert (found, list(map(type, found))) == (labels, list(map(type, labels)))
    assert model.to_dict()["classes"] in (labels, list(map(str, labels)))


def test_an_accent_is_one_level_however_it_is_composed():
    composed = line(g=np.array(["café", "thé"])[ROW % 2])
    apart = composed.with_columns(
        g=pl.Series([unicodedata.normalize("NFD", g) for g in composed["g"]])
    )
    assert_close(estimates(pl.concat([composed[:20], apart[20:]])), estimates(composed), 1e-13)
    assert_close(fit(composed).predict(apart), fit(composed).predict(composed), 0)


def test_times_are_put_on_the_training_clock():
    tokyo = line(t=HOURS.dt.replace_time_zone("Asia/Tokyo"))
    model = fit(tokyo, "y ~ x + t + I(hour(t) < 9)")
    elsewhere = tokyo.with_columns(pl.col("t").dt.convert_time_zone("America/Lima"))
    assert heard(lambda: assert_close(model.predict(elsewhere), model.predict(tokyo), 0))[1] == ""
    with pytest.raises(uc.InputError, match="'t' has no time zone, and in training it had"):
        model.predict(line(t=HOURS))


def test_a_column_of_another_kind_or_unit_is_refused(tmp_path):
    dated, plain = fit(line(t=HOURS)), fit(line(t=ROW))
    with pytest.raises(uc.InputError, match="'t' holds numbers, and in training it held dates"):
        dated.predict(line(t=20240501 + ROW))
    with pytest.raises(uc.InputError, match="'t' holds dates, and in training it held numbers"):
        plain.predict(line(t=HOURS))
    with pytest.raises(uc.InputError, match="'t' holds durations, and in training it held dates"):
        dated.predict(line(t=HOURS - HOURS[0]))
    percent, dollars, euros = (
        as_csv(line(t=[form.format(i) for i in ROW]), tmp_path, f"{k}.csv")
        for k, form in enumerate(["{}%", "${}", "{} €"])
    )
    assert_close(plain.predict(percent), plain.predict(line(t=ROW)), 0)  # Too large for fractions.
    with pytest.raises(uc.InputError, match="percent signs here alone"):
        fit(line(t=ROW / 100)).predict(percent)
    with pytest.raises(uc.InputError, match="percent signs in training alone"):
        fit(percent).predict(line(t=ROW / 100))
    with pytest.raises(uc.InputError, match=r"written in €, and in training it was in \$"):
        fit(dollars).predict(euros)
    with pytest.raises(uc.InputError, match="more than one currency"):
        fit(as_csv(line(t=[f"{'$£'[i % 2]}{i}" for i in ROW]), tmp_path))
    assert heard(fit(dollars).predict, line(t=ROW))[1] == ""


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + g"])
def test_one_row_in_any_form_gives_one_prediction(formula):
    table = line(g=np.array(["a", "b"])[ROW % 2]).to_pandas()
    model = fit(table, formula)
    for row in (table.iloc[3], table.iloc[3].to_dict(), table.to_records(index=False)[3]):
        assert_close(model.predict(row), model.predict(table)[3:4], 1e-14)


def test_a_row_of_blanks_keeps_its_place(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,z\n1,2\n,\n3,4\n\n,\n")
    rows = [["x", "z"], [1, 2], [None, None], [3, 4]]
    model = fit(line(z=ROW))
    for data in (path, as_workbook(rows, tmp_path)):
        found, warned = heard(model.predict, data)
        assert_close(found, model.predict({"x": [1, None, 3], "z": [2, None, 4]}), 0)
        assert "1 blank row: 2" in warned


def test_indexes_that_disagree_are_refused():
    table = line().to_pandas()
    for call in (
        lambda: fit(table[["x"]], table.y.sort_values()),
        lambda: fit(table, weights=table.x[::-1]),
        lambda: fit({"x": table.x, "y": table.y[::-1]}),
    ):
        with pytest.raises(uc.InputError, match=r"index of the .* is not that of"):
            call()
    assert "by position" in said(fit(table[["x"]].set_axis(ROW + 100), table.y), "index")


def test_an_array_must_be_as_wide_as_the_model_knows():
    X = line(z=ROW**2, w=1 + ROW % 2).to_numpy()
    model = fit(X, "x1", weights="x3")
    assert_close(model.predict(X[:, [0, 2]]), model.predict(X), 1e-14)
    for wrong in (X[:, :3], np.column_stack([X, ROW]), X[:, :1]):
        with pytest.raises(uc.InputError, match="The array has"):
            model.predict(wrong)


@pytest.mark.parametrize("method", [uc.Tree(max_depth=2), uc.Lasso(grid=[2]), uc.Forward(grid=[1])])
def test_predict_needs_only_the_columns_that_the_model_uses(tmp_path, method):
    table = line(z=np.sin(ROW), g=np.array(["a", "b"])[ROW % 2])
    uc.fit(table, "y", method).save(tmp_path / "m")
    model = uc.load(tmp_path / "m")
    for new in (table.select("x"), table.with_columns(z=pl.lit("text"), g=pl.lit("new"))):
        found, warned = heard(model.predict, new)
        assert_close(found, model.predict(table), 0)
        assert not warned
    with pytest.raises(uc.InputError, match="lacks 1 column that the model uses: 'x'"):
        model.predict(table.drop("x"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,z\nn.d.,absent\n1,2\n1,3\n1,4\n1,5\n", "'n.d.' in row 1"),
        ("x,z\n1,13/03/2020\n1,03/14/2020\n", "day first or the month first"),
    ],
)
def test_predict_refuses_rows_that_it_could_only_guess_at(tmp_path, text, cause):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(uc.InputError, match=cause):
        fit(line(z=ROW)).predict(path)


def test_a_word_for_true_is_no_number():
    with pytest.raises(uc.InputError, match="'TRUE' in row 2"):
        fit(line()).predict({"x": [10.0, "TRUE", 50.0]})


def test_new_rows_that_may_be_spelt_otherwise_are_named(tmp_path):
    table = line(d=[f"{13 + i % 9}/0{1 + i % 7}/2020" for i in ROW])
    table.write_csv(path := tmp_path / "t.csv", separator=";", decimal_comma=True)
    warned = heard(fit(path).predict, {"x": ["1.125", "2"], "d": ["03/04/2020", "03/25/2020"]})[1]
    assert "'x' ('1.125' is taken to have a thousands mark" in warned
    assert "'d' (its dates were %d/%m/%Y, and are %m/%d/%Y)" in warned


def test_totals_above_a_note_and_beside_an_empty_cell(tmp_path):
    clean = line(z=ROW % 7, g=np.array(["a", "b"])[ROW % 2]).select("z", "g", "x", "y")
    footer = ",Average,12,25\n,Total,500,1000\nSource: a survey\n"
    (path := tmp_path / "t.csv").write_text(clean.write_csv() + footer)
    assert_close(estimates(path), estimates(clean), 1e-13)


def test_a_column_that_cannot_be_read_matters_only_if_it_is_used():
    zones = [datetime(2024, 1, 1, tzinfo=UTC if i % 2 else None) for i in ROW]
    table = line().to_dict(as_series=False) | {"k": zones, "b": [b"a", 1.5] * 20}
    assert_close(estimates(table, drop="k,b"), estimates(line()), 0)
    with pytest.raises(uc.InputError, match=r"'k' holds .* without a time zone"):
        fit(table, drop="b")


def test_a_stray_quote_that_joins_rows_is_refused_and_long_cells_are_read(tmp_path):
    (path := tmp_path / "t.csv").write_text('n,g\n1,"big\n2,a\n3,12"\n4,b\n')
    with pytest.raises(uc.InputError, match="a quote joins lines 2 to 4"):
        uc.read(path)
    path.write_text(f'n,g\n1,"two\nlines"\n2,{"x" * 200_000}\n')
    assert uc.read(path)["g"].to_list() == ["two\nlines", "x" * 200_000]


def test_a_last_row_whose_level_is_total_is_kept_unless_it_sums_the_others(tmp_path):
    (path := tmp_path / "t.csv").write_text("firm,x\nShell,3\nBP,4\nEni,9\nTotal,5\n")
    assert len(uc.read(path)) == 4
    path.write_text("firm,x\nShell,3\nBP,4\nEni,9\nTotal,16\n")
    assert len(uc.read(path)) == 3


def test_times_with_summer_and_winter_offsets_keep_their_own_clock(tmp_path):
    local = pl.datetime_range(
        datetime(2024, 1, 1, 9), datetime(2024, 12, 31), "9d", time_zone="Europe/Paris", eager=True
    )
    path = as_csv(pl.DataFrame({"t": local.dt.strftime("%FT%T%:z"), "y": 1}), tmp_path)
    assert uc.read(path)["t"].dt.hour().unique().to_list() == [9]
