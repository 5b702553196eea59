"""Each warning code in the manual is given in some case, and the source gives no other."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sources import ROW, as_csv, as_workbook, line
from support import TESTS, codes, mixed

import ucurve as uc
from ucurve.results import training


def text_of(folder, pattern):
    return "".join(path.read_text("utf-8") for path in Path(folder).rglob(pattern))


def test_the_manual_lists_every_code_and_each_has_a_test():
    page = (TESTS.parent / "docs" / "data.md").read_text("utf-8").partition("## Warnings")[2]
    cells = re.findall(r"^\| (`.*?) \|", page.partition("## Limits")[0], re.MULTILINE)
    listed = set(re.findall("`(.*?)`", " ".join(cells)))
    source, tests = text_of(Path(uc.__file__).parent, "*.py"), text_of(TESTS, "test_*.py")
    assert set(re.findall(r'(?:Note|gathered|doubts\.add)\(\s*"([a-z-]+)"', source)) <= listed
    assert {
        code for code in listed if f'"{code}"' not in source or f'"{code}"' not in tests
    } == set()


@pytest.mark.parametrize(
    ("code", "cells"),
    [
        ("letter-case", ["North", "South", "South", "north"] * 10),
        ("na-level", ["EU", "NA", "APAC", "LATAM"] * 10),
    ],
)
def test_what_reading_a_column_assumed(code, cells, tmp_path):
    notes = {note.code: note for note in uc.check(as_csv(line(z=cells), tmp_path), "y")}
    assert notes[code].columns == ("z",)


def test_what_was_assumed_of_a_frame_a_workbook_and_a_sample(tmp_path):
    assert "text-numbers" in codes(uc.fit(line(z=[f"{np.sin(i):.2f}" for i in ROW]), "y"))

    def add_sheet(book, sheet):
        other = book.add_worksheet("other")
        for column, name in enumerate("ab"):
            other.write_column(0, column, [name, 1, 2, 3])

    assert "sheet" in codes(
        uc.fit(as_workbook([("x", "y"), *line().rows()], tmp_path, add_sheet), "y")
    )
    moments = line(z=[f"2024-01-{1 + i % 28:02}T{i % 9:02}:00:00+{i % 5:02}:30" for i in ROW])
    assert "utc" in codes(uc.fit(as_csv(moments, tmp_path), "y ~ x + hour(z)"))
    assert "sampled" in codes(uc.fit(as_csv(line(), tmp_path), "y", sample=20))


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("unseen-level", "a,colour,day\n0,pink,2020-01-30\n"),
        ("extrapolation", "a,colour,day\n9,red,2020-01-30\n"),
        ("blank-rows", "a,colour,day\n0,red,2020-01-30\n,,\n1,red,2020-01-30\n"),
        ("unlike-training", "a,colour,day\n0,red,01/30/2020\n0,red,01/02/2020\n"),
        ("no-target", "a,colour,day\n0,red,2020-01-30\n"),
    ],
)
def test_what_new_rows_lack_or_add(code, text, tmp_path):
    days = [f"{1 + i % 28:02}/{1 + i % 3:02}/2020" for i in range(90)]
    table = mixed().with_columns(day=pl.Series(days))
    model = uc.fit(as_csv(table, tmp_path), "y ~ poly(a, 2) + colour + day")
    (tmp_path / "new.csv").write_text(text)
    assert code in codes(model.evaluate(tmp_path / "new.csv"))


def test_what_weakens_a_bootstrap():
    def fussy(x):
        return 1 / int(x[0] < 35) * np.mean(x)

    assert {"failed", "few-replicates"} <= set(codes(uc.bootstrap(ROW, fussy, replicates=40)))
    assert "blocks" in codes(uc.fit(line(), "y", time=ROW, cv=2).bootstrap(20))


def test_an_interaction_whose_averages_were_not_saved_is_warned_of(monkeypatch):
    without_rows = uc.Model(uc.fit(mixed(), "y ~ a * colour")._fit)
    monkeypatch.setattr(training, "warn", (notes := []).extend)
    without_rows.effects()
    assert [note.code for note in notes] == ["terms-apart"]
