"""Tables written as each source holds them."""

import warnings
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import xlsxwriter

import ucurve as uc

ROW = np.arange(40)
FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm", time: "hh:mm", timedelta: "[h]:mm"}


def line(**more):
    """Forty rows near y = 2x."""
    x = (5 + 13 * ROW % 31 / 2).astype(float)
    return pl.DataFrame({"x": x, "y": (2 * x + np.cos(2.3 * ROW)).round(3), **more})


def with_cells(table, name, cells):
    """With a column as text, in which some rows have other cells."""
    text = table[name].cast(pl.String).scatter(list(cells), list(cells.values()))
    return table.with_columns(text)


def as_csv(table, folder, name="t.csv"):
    durations = pl.col(pl.Duration).dt.to_string("iso")
    table.with_columns(durations).write_csv(folder / name)
    return folder / name


def as_workbook(rows, folder, edit=lambda book, sheet: None):
    if isinstance(rows, pl.DataFrame):
        rows = [rows.columns, *rows.rows()]
    with xlsxwriter.Workbook(folder / "t.xlsx", {"nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet("data")
        styles = {kind: book.add_format({"num_format": form}) for kind, form in FORMATS.items()}
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                sheet.write(i, j, cell, styles.get(type(cell)))
        edit(book, sheet)
    return folder / "t.xlsx"


def as_parquet(table, folder, name="t.parquet"):
    table.write_parquet(folder / name)
    return folder / name


SOURCES = {
    "csv": as_csv,
    "workbook": as_workbook,
    "parquet": as_parquet,
    "pandas": lambda table, _: table.to_pandas(),
    "polars": lambda table, _: table,
    "arrow": lambda table, _: table.to_arrow(),
}


def fit(data, target="y", **options):
    return uc.fit(data, target, cv=None, **options)


def estimates(data, target="y", **options):
    return fit(data, target, **options).coefficients["estimate"].to_numpy()


def said(model, code):
    (message,) = (note.message for note in model.warnings if note.code == code)
    return message


def heard(call, *arguments, **options):
    """A call's result, and its warnings as one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call(*arguments, **options)
    return result, " ".join(str(each.message) for each in caught)
