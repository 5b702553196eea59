"""What is printed is what predicts: a page's text, its SQL and its workbook."""

import math
import os
import re
import subprocess
from datetime import date, timedelta
from functools import cache

import numpy as np
import openpyxl
import polars as pl
import pytest
from export.databases import assert_same_in_sql
from support import as_classes, as_family, assert_close, mixed

import ucurve as uc

JOBS = ["sum", "product", "exposure", "two classes", "three classes", "scorecard", "scaled"]


def customers(n, seed):
    rng, table = np.random.default_rng(seed), mixed(n, seed)
    days = rng.integers(0, 900, n)
    table = table.with_columns(
        day=pl.Series([date(2020, 1, 1) + timedelta(int(k)) for k in days]),
        income=rng.lognormal(10, 0.5, n),
        town=rng.choice(["Le Havre", "Nice", "O'Neil", "Pau", "Rouen"], n),
    )
    more = (
        pl.col("income") / 2e4 * (pl.col("town") == "Le Havre")
        + 2 * (pl.col("day").dt.weekday() > 5)
        + pl.Series(np.maximum(days - 400, 0) / 200)
        + 2 * pl.col("b").is_null()
        + pl.col("a") * pl.col("count") / 3
    )
    return table.with_columns(pl.col("y") + more)


@cache
def fitted(job):
    table, options, settings = customers(1_500, 0), {}, {}
    if job == "product":
        table, settings = table.with_columns((pl.col("y") / 4).exp() * 1e3), {"link": "log"}
    elif job == "exposure":
        table, options = as_family(table, "poisson")
    elif job != "sum":
        table = as_classes(table, 3 if job == "three classes" else 2)
        settings = {"points": job.startswith("sc"), "base_score": 600 if job == "scaled" else None}
    return uc.fit(table, "y", uc.Compact(grid=[20], **settings), cv=None, weights="w", **options)


def new_rows():
    """Rows with gaps, a new level, values out of range, and values on round cut-offs."""
    row, table = pl.int_range(pl.len()), customers(200, 1)
    return table.with_columns(
        pl.when(row % 11 != k).then(column).alias(column.name)
        for k, column in enumerate(
            [
                (table["a"] * 2).round(1),
                (table["income"] * 2).round_sig_figs(2),
                table["day"].dt.offset_by("3mo"),
                table["town"].replace("Pau", "Lyon"),
            ]
        )
    ).with_columns(e=1 + row / 100)


def read(word):
    if re.fullmatch(r"\d{4}-\d\d-\d\d", word):
        return date.fromisoformat(word).toordinal()
    return float(word.replace(",", "")) if re.fullmatch(r"-?[\d,.]+", word) else word.strip("'\"")


def by_hand(text, row):
    """A row's prediction, from nothing but the printed page."""
    body, *rest = text.split("\n\n")
    notes, counted = " ".join(" ".join(rest).split()), {}
    for part in (part for part in rest if part.startswith("This counts as")):
        counted = {
            name: [*map(read, cells)] for name, *cells in map(str.split, part.splitlines()[1:])
        }
    if day := row["day"]:
        leap_day = day.replace(year=2020).timetuple().tm_yday
        row = row | {
            "weekday(day)": f"{day:%a}",
            "day_of_year(day)": leap_day,
            "day": day.toordinal(),
        }

    def value(name):
        fill, *ends = counted.get(name, [None])
        x = fill if row.get(name) is None else row[name]
        return min(max(x, ends[0]), ends[1]) if ends else x

    def times(words):
        pattern = r"each (?:(\S+) (?:days )?of )?(\S+)(?: (above|below|after|before) (\S+))?"
        unit, name, side, knot, end = re.fullmatch(
            rf"{pattern}(?: \(\w+ to (\S+)\))?", words
        ).groups()
        sign, knot = -1 if side in ("below", "before") else 1, read(knot or "0")
        past = min(sign * (value(name) - knot), abs(read(end) - knot) if end else math.inf)
        return max(past, 0) / (1 if unit in (None, "day") else read(unit))

    def holds(name, words):
        if words in ("missing", "known"):
            return (row[name] is None) == (words == "missing")
        if match := re.fullmatch(r"(?:above|after) (\S+)", words):
            return value(name) > read(match[1])
        if match := re.fullmatch(r"(?:at most|no later than) (\S+)", words):
            return value(name) <= read(match[1])
        levels = map(read, re.split(", | or ", words.removeprefix("not ")))
        return (value(name) in levels) != words.startswith("not ")

    sums = []
    for line in body.splitlines():
        if not line.startswith(" "):
            sums.append(read(line.split(" = ")[1].split()[0]))
            continue
        pattern = r" +([-+]) +(\S+?)(%?) (?:for (.*?))?(?:, )?(?:\bif (.*?))? +<?\d+%"
        sign, points, percent, hinges, conditions = re.fullmatch(pattern, line).groups()
        count, name = math.prod(map(times, hinges.split(" times ") if hinges else ())), None
        for words in conditions.split(" and ") if conditions else ():
            name, words = words.split(" is ") if " is " in words else (name, words)
            count *= holds(name, words)
        points = read(sign.strip("+") + points)
        sums[-1] = sums[-1] * (1 + points / 100) ** count if percent else sums[-1] + points * count
    total = sums[0]
    if "exp(its score)" in notes:
        return np.exp(sums) / np.exp(sums).sum()
    if "1 / (1 + exp(-score))" in notes:
        return 1 / (1 + math.exp(-total))
    if match := re.search(r"score of (\S+), .* are (\S+) to 1\. .* each (\S+) points (\w+)", notes):
        doublings = (total - read(match[1])) / read(match[3]) * (1 if match[4] == "more" else -1)
        return 1 / (1 + read(match[2]) * 2**doublings)
    if match := re.search(r"is at most (\S+)\.", notes):
        total = min(total, read(match[1]))
    if match := re.search(r"the exposure is (\w+)", notes):
        total *= row[match[1]]
    return max(total, 0) if "below 0 counts as 0" in notes else total


def predicted(model, rows):
    if not hasattr(model, "classes"):
        return model.predict(rows)
    return model.predict_proba(rows)[:, slice(None) if len(model.classes) > 2 else 1]


@pytest.mark.parametrize("job", JOBS)
def test_the_printed_page_alone_gives_the_predictions(job):
    model, rows = fitted(job), new_rows()
    worked_out = [by_hand(str(model), row) for row in rows.iter_rows(named=True)]
    np.testing.assert_allclose(worked_out, predicted(model, rows), rtol=1e-10, atol=1e-10)
    points = model.lines.filter(pl.col("line") != "(base)")["points"]
    assert 8 <= len(points) <= 20
    assert all(float(f"{p:.3g}") == p for p in points)


@pytest.mark.parametrize("job", JOBS)
def test_the_sql_gives_them_too_and_is_short(job):
    assert_same_in_sql(fitted(job), new_rows())
    assert len(fitted(job).to_sql()) < 12_000


def test_a_scorecards_rating_table_has_its_own_cut_offs():
    model = fitted("scorecard")
    bands = model.rating_table().filter(term="a")
    own = model.lines["line"].str.extract(r"^if a is (?:above|at most) (-?[\d.]+)").drop_nulls()
    assert sorted(map(read, own)) == bands["high"].drop_nulls().to_list()[: len(own)] != []
    assert model.rating_table()["error"].max() < 1e-9


@pytest.mark.needs("UCURVE_SOFFICE")
@pytest.mark.parametrize("job", JOBS)
def test_the_recalculated_workbook_gives_them_too(job, tmp_path):
    model, rows = fitted(job), new_rows()[:12]
    model.to_excel(tmp_path / "page.xlsx")
    for k, row in enumerate(rows.rename({"e": "The exposure is e"}).iter_rows(named=True)):
        book = openpyxl.load_workbook(tmp_path / "page.xlsx")
        for name, cell, *_ in book["Calculator"].iter_rows():
            if cell.fill.fgColor.rgb == "FFFFF2CC":
                cell.value = row[name.value]
        book.save(tmp_path / f"{k}.xlsx")  # This drops the values that were stored.
    command = [os.environ["UCURVE_SOFFICE"], f"-env:UserInstallation={tmp_path.as_uri()}/profile"]
    command += ["--headless", "--convert-to", "xlsx", "--outdir", "again"]
    subprocess.run([*command, *(f"{k}.xlsx" for k in range(12))], cwd=tmp_path, check=True)
    books = (
        openpyxl.load_workbook(tmp_path / f"again/{k}.xlsx", data_only=True) for k in range(12)
    )
    expected = predicted(model, rows).reshape(12, -1)[:, 0]
    assert_close([book["Calculator"]["B4"].value for book in books], expected, 1e-9)
