"""What a column is taken to be."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sources import ROW, as_csv, as_workbook, estimates, fit, line, said, with_cells
from support import assert_close, codes

import ucurve as uc

GAPS = ROW[::4].tolist()
GAPPY = line().with_columns(line()["x"].scatter(GAPS, None))
DAYS = [date(2023, 1, 14) + timedelta(9 * int(i)) for i in ROW]


@pytest.mark.parametrize("word", [".", "-", ":", "not asked", "<5"])
@pytest.mark.parametrize("source", ["csv", "workbook", "frame"])
def test_text_among_numbers_is_named_until_it_is_declared_missing(tmp_path, word, source):
    text = with_cells(line(), "x", dict.fromkeys(GAPS, word))
    cells = [word if i in GAPS else x for i, x in enumerate(line()["x"])]
    data = {
        "csv": lambda: as_csv(text, tmp_path),
        "workbook": lambda: as_workbook(
            [["x", "y"], *zip(cells, line()["y"], strict=True)], tmp_path
        ),
        "frame": lambda: pd.DataFrame({"x": cells, "y": line()["y"].to_list()}),
    }[source]()
    with pytest.raises(
        uc.InputError, match=f"'x' holds numbers, but also '{word}' in row 1.*na_values"
    ):
        fit(data)
    model = fit(data, na_values=word)
    assert_close(model.coefficients["estimate"], estimates(GAPPY), 1e-13)
    assert_close(model.predict(data), fit(GAPPY).predict(GAPPY), 1e-13)


@pytest.mark.parametrize(
    ("cells", "code", "shown"),
    [
        ([f"{i % 5}" if i % 9 else "refused" for i in ROW], "mixed", "'refused' in row 1"),
        ([f"{i}.5" + " p" * int(i % 3 == 1) for i in ROW], "mixed", "'1.5 p' in row 2"),
        (["unknown"] * 26 + [f"{i}" for i in range(14)], "mixed", "'unknown'"),
        ([f"{i % 2}" if i else "unknown" for i in ROW], "mixed", "'unknown' in row 1"),
    ],
)
def test_what_is_nearly_numbers_or_dates_is_no_category_in_silence(tmp_path, cells, code, shown):
    path = as_csv(line(z=cells), tmp_path)
    assert f"'z' ({shown}" in said(fit(path), code)
    assert code not in codes(fit(path, categorical="z"))


@pytest.mark.parametrize("form", ["R$ {}.50", "{}h 30m", "{} kg", "20{:02}Q1", "2021-{:02}"])
def test_quantities_in_text_are_refused_or_with_many_rows_each_are_a_category(tmp_path, form):
    table = line(z=[form.format(1 + i % 12) for i in ROW])
    with pytest.raises(uc.InputError, match="'z' holds text that looks like numbers or dates"):
        fit(as_csv(table, tmp_path))
    assert "as-text" not in codes(fit(as_csv(table, tmp_path), categorical="z"))
    longer = as_csv(pl.concat([table] * 2), tmp_path)
    assert f"'z' (such as '{form.format(1)}'" in said(fit(longer), "as-text")


@pytest.mark.parametrize("clean", [DAYS, [timedelta(minutes=97 * int(i)) for i in ROW]])
def test_text_among_dates_or_durations_is_named(tmp_path, clean):
    text = pl.Series([str(cell) for cell in clean]).scatter([0, 7], "pending")
    with pytest.raises(
        uc.InputError, match=r"'z' holds (dates|durations), but also 'pending' in row 1"
    ):
        fit(as_csv(line(z=text), tmp_path))


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        *(
            ("36:30", 36.5),
            ("0:00:36", 0.01),
            ("-1:15", -1.25),
            ("2:15 PM", 14.25),
            ("12:30 am", 0.5),
        ),
        *(
            ("1 days 02:00:00", 26),
            ("-1 day, 23:00:00", -1),
            ("P1DT1H30M", 25.5),
            ("-PT36S", -0.01),
        ),
    ],
)
def test_durations_as_people_and_programs_write_them(tmp_path, text, hours):
    path = as_csv(pl.DataFrame({"t": [text, *(f"{h}:00:00" for h in range(12))], "y": 1}), tmp_path)
    assert uc.read(path)["t"][0] == timedelta(hours=hours)


def test_durations_of_two_parts_beside_those_with_seconds_are_refused(tmp_path):
    cells = ["1:02:15", *(f"{m}:30" for m in range(45, 60))]
    with pytest.raises(uc.InputError, match="hours and minutes, or minutes and seconds"):
        uc.read(as_csv(pl.DataFrame({"t": cells, "y": 1}), tmp_path))


def test_dates_as_stata_writes_them_as_digits_and_as_periods(tmp_path):
    expected = estimates(line(d=DAYS))
    for form, options in {"%d%b%Y": {}, "%Y%m%d": {"date_format": "%Y%m%d"}}.items():
        path = as_csv(line(d=[day.strftime(form).lower() for day in DAYS]), tmp_path)
        assert_close(estimates(path, **options), expected, 1e-13)
    months = line().to_pandas().assign(d=pd.period_range("2019-03", periods=40, freq="M"))
    months.to_parquet(tmp_path / "m.parquet")
    weeks = months.assign(d=pd.period_range("2019-03", periods=40, freq="W"))
    assert_close(estimates(pl.from_arrow(pa.table(weeks))), estimates(weeks), 1e-13)
    for data in (months, tmp_path / "m.parquet"):
        assert_close(estimates(data), estimates(months.assign(d=months.d.dt.start_time)), 1e-13)


def test_a_year_of_two_digits_that_lands_in_the_future_is_refused(tmp_path):
    path = as_csv(pl.DataFrame({"born": ["25/12/65", "14/02/70"], "y": [1, 2]}), tmp_path)
    with pytest.raises(uc.InputError, match="'25/12/65' could be in 1965 or 2065"):
        uc.read(path)


@pytest.mark.parametrize("how", ["no target", "no weight", "a gap"])
def test_a_row_that_is_left_out_has_no_say_in_a_type(tmp_path, how):
    clean = line(z=ROW % 3, w=1 + ROW % 2 / 3)
    last = {
        "no target": "see note,,x,?",
        "no weight": "see note,lost,x,0",
        "a gap": "see note,1,,1",
    }
    (path := tmp_path / "t.csv").write_text(clean.write_csv() + last[how] + "\n")
    found = estimates(path, weights="w", missing="drop" if how == "a gap" else "impute")
    assert_close(found, estimates(clean, weights="w"), 1e-13)


@pytest.mark.parametrize("code", [-999, 9999, -9, 999.9])
def test_a_code_for_missing_is_found_and_can_be_declared(tmp_path, ucurve, code):
    coded = GAPPY.fill_null(code)
    assert f"'x' ({code}, in 10 rows)" in said(fit(coded), "missing-code")
    with pytest.raises(uc.InputError, match=f"'x' is {code} in row 1"):
        fit(line()).predict(coded)
    single = coded.cast({"x": pl.Float32})
    for data, given in ((as_csv(coded, tmp_path), [code]), (coded, {"x": code}), (single, code)):
        assert_close(estimates(data, na_values=given), estimates(GAPPY), 1e-13)
    assert_close(estimates(coded.to_numpy(), "x1", na_values=code), estimates(GAPPY), 1e-13)
    ucurve("fit", "t.csv", "--target", "y", "--na-values", code, "--out", "o")
    assert_close(uc.load("o").predict(coded), fit(GAPPY).predict(GAPPY), 1e-13)


@pytest.mark.parametrize("form", ["{}A", "1.{}.1", "P-{}", "{}-{}9"])
def test_labels_with_digits_in_them_get_no_warning(tmp_path, form):
    path = as_csv(line(z=[form.format(i % 15, i % 15) for i in ROW]), tmp_path)
    assert not {"mixed", "as-text"} & set(codes(fit(path)))


def test_a_nine_that_ends_a_range_is_no_code():
    assert "missing-code" not in codes(fit(line(age=60 + ROW)))


def test_codes_keep_their_leading_zeros(tmp_path):
    clean = line(zip=np.array(["00501", "02134", "60601", "90210"])[ROW % 4])
    model = fit(as_csv(clean, tmp_path))
    assert model.coefficients.equals(fit(clean).coefficients)
    assert "'zip' ('00501', taken as a category)" in said(model, "leading-zeros")
    assert_close(model.predict(clean.cast({"zip": pl.Int64})), model.predict(clean), 0)
    classes = fit(as_csv(line(k=np.array(["01", "02"])[ROW % 2]), tmp_path), "k").classes
    assert classes.tolist() == ["01", "02"]


def test_a_level_spelt_na_stays_a_level(tmp_path):
    regions = line(g=np.array(["NA", "EMEA", "APAC"])[ROW % 3])
    assert fit(path := as_csv(regions, tmp_path), "g").classes.tolist() == ["APAC", "EMEA", "NA"]
    assert fit(path, "g", na_values="NA").classes.tolist() == ["APAC", "EMEA"]
    answers = line(g=np.array(["NA", "agree", "differ", "null"])[ROW % 4])
    model = fit(path := as_csv(answers, tmp_path), "g")
    assert model.classes.tolist() == ["agree", "differ"]
    assert "'g' ('NA')" in said(model, "na-target")
    assert len(fit(path, "g", na_values=[]).classes) == 4
    assert_close(fit(answers).predict(path), fit(answers).predict(answers), 0)


@pytest.mark.parametrize("write", [as_csv, as_workbook])
def test_more_rows_of_header_are_skipped_and_named(tmp_path, write):
    above = [("How far?", "How long?"), ("(km)", "(min)")]
    if write is as_csv:
        data = pl.concat([pl.DataFrame(above, ["x", "y"], orient="row"), line().cast(pl.String)])
    else:
        data = [("x", "y"), *above, *line().rows()]
    model = fit(write(data, tmp_path))
    assert_close(model.coefficients["estimate"], estimates(line()), 1e-13)
    assert "Skipped 2 rows below the header" in said(model, "header")


def test_files_that_were_joined_with_their_headers(tmp_path):
    (path := tmp_path / "t.csv").write_text(line()[:25].write_csv() + line()[25:].write_csv())
    assert_close(estimates(path), estimates(line()), 1e-13)


def test_warnings_of_one_kind_are_one_with_a_list():
    rare = {
        f"g{k}": np.where(k == ROW, "rare", np.array(["a", "b"])[ROW // (k + 1) % 2])
        for k in range(14)
    }
    (note,) = (n for n in uc.fit(line(**rare), "y", "ridge").warnings if n.code == "rare-level")
    assert note.columns == tuple(rare)
    assert "'g0' ('rare'), 'g1' ('rare')" in note.message
