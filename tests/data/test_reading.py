import gzip
import io
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import ucurve as uc

N = 30
rng = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "가격": rng.uniform(-3000, 9000, N).round(2),
        "share": rng.uniform(1, 99, N).round(1),
        "种类": rng.choice(["None", "a b", "c"], N),
        "day": [date(2024, 1, 1) + timedelta(int(d)) for d in rng.integers(0, 300, N)],
        "y": rng.normal(size=N).round(4),
    }
).with_columns(pl.when(pl.int_range(N) != 3).then("share").alias("share"))


def spelt(
    number=str, day=str, blank="", separator=",", end="\n", cell=str, before=(), between=None
):
    def write(value):
        kinds = {float: number, date: day, str: str}
        text = blank if value is None else kinds[type(value)](value)
        return cell(f'"{text}"' if separator in text else text)

    lines = [separator.join(map(write, row)) for row in [TABLE.columns, *TABLE.rows()]]
    if between is not None:
        lines = [*lines[:9], between, *lines[9:], between]
    return end.join([*before, *lines, ""])


def european(x):
    return f"{x:,}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "semicolons": spelt(separator=";"),
    "tabs": spelt(separator="\t"),
    "decimal commas": spelt(european, separator=";"),
    "quoted decimal commas": spelt(european),
    "thousands": spelt("{:,}".format),
    "spaced thousands": spelt(lambda x: f"{x:,}".replace(",", "\u202f")),
    "currency": spelt(lambda x: f"-${-x:,}" if x < 0 else f"${x:,}"),
    "accounts": spelt(lambda x: f"({-x} €)" if x < 0 else f"{x} €"),
    "percent": spelt("{}%".format),
    "mark and CRLF": "\ufeff" + spelt(end="\r\n"),
    "CR": spelt(end="\r"),
    "title": spelt(before=["Prices, 2024", ""]),
    "empty rows": spelt(between=",,,,") + "\n\n",
    "empty columns": spelt(separator=",,", end=",\n"),
    "spaces": spelt(cell=" {} ".format),
    "total": spelt() + "Total,1,,,2\n",
    "R": "".join(f'"{i or ""}",{line}\n' for i, line in enumerate(spelt().splitlines())),
    **{blank: spelt(blank=blank) for blank in ("NA", "N/A", "?", "#N/A")},
    **{
        form: spelt(day=lambda day, form=form: day.strftime(form))
        for form in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%d %b %Y",
            "%B %d, %Y",
            "%Y년 %m월 %d일",
            "%Y-%m-%dT%H:%M:%SZ",
        )
    },
}
CLEAN = uc.fit(TABLE, "y").coefficients


@pytest.mark.one_in(3)
@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_gives_the_clean_result(form, tmp_path):
    (tmp_path / "t.csv").write_bytes(FORMS[form].encode())
    assert uc.fit(tmp_path / "t.csv", "Y").coefficients.equals(CLEAN)


def test_gzip_standard_input_and_other_encodings(tmp_path, monkeypatch):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(spelt().encode()))
    (tmp_path / "t.txt").write_text(spelt(), encoding="utf-16")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(spelt().encode())))
    for data, options in [
        (tmp_path / "t.csv.gz", {}),
        ("-", {}),
        (tmp_path / "t.txt", {"encoding": "utf-16"}),
    ]:
        assert uc.fit(data, "y", **options).coefficients.equals(CLEAN)
    with pytest.raises(uc.InputError, match=r"not UTF-8.*encoding="):
        uc.fit(tmp_path / "t.txt", "y")


def test_a_sheet_with_a_title_and_a_margin(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        book.add_worksheet("Data").write(1, 1, "Prices")
        TABLE.write_excel(book, "Data", position=(3, 1))
    assert uc.fit(tmp_path / "t.xlsx", "y", sheet="Data").coefficients.equals(CLEAN)
    assert uc.fit(tmp_path / "t.xlsx", "y").coefficients.equals(CLEAN)
    with pytest.raises(uc.InputError, match="Did you mean 'Data'"):
        uc.read(tmp_path / "t.xlsx", sheet="data1")


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("x;y\n3.449;1\n12;2\n", "3.449 or 3449.*decimal=", {"decimal": ","}, [3449, 12]),
        ('x,y\n"3,449",1\n12,2\n', "3.449 or 3449.*decimal=", {"decimal": ","}, [3.449, 12]),
        (
            "x,y\n03/04/2024,1\n",
            "month first.*date_format=",
            {"date_format": "%d/%m/%Y"},
            [1712102400e6],
        ),
        ("1.5,2\n3,4\n", "header_row=", {"header_row": 0}, [1.5, 3]),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has more.*separator=", None, None),
        ("x,y\n5%,1\n0.2,2\n", "Only some numbers", None, None),
        ("x,x\n1,2\n", "more than one column named 'x'", None, None),
        ("x,y\n" + "".join(f"{i or 'none'},1\n" for i in range(40)), "'none' in row 1", None, None),
    ],
)
def test_what_is_ambiguous_or_broken_names_its_cause(text, message, options, expected, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(uc.InputError, match=message):
        uc.read(tmp_path / "t.csv")
    if options:
        assert uc.read(tmp_path / "t.csv", **options)[:, 0].to_physical().to_list() == expected


def test_predict_reads_as_the_model_was_trained_and_keeps_text_as_text(ucurve):
    Path("t.csv").write_text(spelt(european, lambda day: day.strftime("%d/%m/%Y"), separator=";"))
    ucurve("fit", "t.csv", "--target", "y", "--out", "o")
    Path("new.csv").write_text(
        "id;DAY;种类;share;가격;more\n=1+1;03/04/2024;c;5;3.449;x\n007;03/04/2024;new;5;3.449;x\n"
    )
    run = ucurve("predict", "o", "new.csv", "--keep", "id")
    new = {
        "가격": [3449] * 2,
        "share": [5] * 2,
        "种类": ["c", "new"],
        "day": [date(2024, 4, 3)] * 2,
    }
    found = pl.read_csv(io.StringIO(run.out))
    assert found["id"].to_list() == ["'=1+1", "007"]
    assert found["prediction"].to_list() == pytest.approx(uc.fit(TABLE, "y").predict(new))
    assert "'new'" in run.err


@settings(max_examples=300)
@given(st.text('01.,;\t"\n -%$/ae\x00é', max_size=40))
def test_any_text_is_a_table_or_an_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        assert uc.read(path).height <= text.count("\n")
    except uc.InputError as error:
        assert str(error)  # noqa: PT017


@settings(max_examples=100)
@given(
    st.lists(st.decimals(-1e7, 1e7, places=2), min_size=1, max_size=5), st.booleans(), st.booleans()
)
def test_any_spelling_of_numbers_reads_back(tmp_path_factory, numbers, grouped, comma):
    path, swap = (
        tmp_path_factory.getbasetemp() / "n.csv",
        str.maketrans(",.", ".," if comma else ",."),
    )
    path.write_text("x;g\n" + "".join(f"{x:{',' * grouped}f};a\n".translate(swap) for x in numbers))
    assert uc.read(path)["x"].to_list() == [float(x) for x in numbers]
