"""A term of any order needs no code of its own."""

from dataclasses import replace

import numpy as np
import openpyxl
import polars as pl
import pytest
from export.databases import assert_same_in_sql
from support import assert_close, mixed

import ucurve as uc
from ucurve.data.bases.bins import Bins
from ucurve.data.encoding.design import Factor
from ucurve.models.covariates import CovariateRows
from ucurve.models.sums import TermModel
from ucurve.models.terms import Term, column_totals

TABLE = mixed(200, gaps=False).select("a", "count", "colour", "y")
SLOPES = np.arange(9.0).reshape(3, 3) ** 2 - 20  # In a: by the bin of count, and by colour.


def by_hand(table):
    bins = (table["count"] > 2.5).cast(int).to_numpy()
    colours = table["colour"].replace_strict({"blue": 0, "green": 1, "red": 2}).to_numpy()
    return 7 + table["a"].to_numpy() * SLOPES[bins, colours]


@pytest.fixture
def triple():
    """7 + a × a slope that depends on count and colour."""
    linear = uc.fit(TABLE, "y", "ridge", grid=[1], cv=None)
    factors = Factor(0), Factor(1, Bins(3, np.array([2.5])), full=True), Factor(2, full=True)
    model = TermModel(linear._fit.model.link, np.array([7.0]), (Term(factors, SLOPES[None, None]),))
    return uc.Model(replace(linear._fit, model=model), linear._training.source)


def test_a_triple_predicts_and_is_saved(triple, tmp_path):
    triple.save(tmp_path / "m")
    for model in (triple, uc.load(tmp_path / "m")):
        assert_close(model.predict(TABLE), by_hand(TABLE), 1e-14)
        assert model.terms["term"].to_list() == ["a:count:colour"]
    triple.report(tmp_path / "report.html")
    assert "What drives y" in (tmp_path / "report.html").read_text("utf-8")


def test_a_triple_is_explained(triple):
    parts = triple.explain(TABLE)
    assert parts.columns == ["base", "a", "count", "colour", "a:count:colour", "prediction"]
    assert_close(parts.drop("prediction").sum_horizontal(), by_hand(TABLE), 1e-13)
    for row in triple.effects(points=3).iter_rows(named=True):
        value = row["level"] or row["x"]
        expected = by_hand(TABLE.with_columns(pl.lit(value).alias(row["variable"]))).mean()
        assert row["effect"] == pytest.approx(expected - by_hand(TABLE).mean())


def test_a_triple_is_exported(triple, tmp_path):
    assert_same_in_sql(
        triple, mixed(40, seed=1).with_columns(pl.col("colour").replace("red", "pink"))
    )
    rates = triple.rating_table(bands=200)  # So each value of a has its own band.
    cells = rates[1:].filter(pl.col("rows") > 0)
    assert rates["points"][0] + cells["points"] @ cells["rows"] / 200 == pytest.approx(
        by_hand(TABLE).mean()
    )
    assert rates["error"][0] < 1e-12
    triple.to_excel(tmp_path / "rates.xlsx")
    assert "a:count:colour" in [
        row[0] for row in openpyxl.load_workbook(tmp_path / "rates.xlsx").active.values
    ]


def test_terms_are_the_columns_of_their_design():
    table = mixed()
    model = uc.fit(table, "y ~ poly(a, 2):colour:b + flag * cut(count, 3):ns(w, df=2) + b", "ridge")
    design, X, w = model._fit.design, model._training.source.sample.X, table["w"].to_numpy()
    rows, columns = CovariateRows(X, design), design.matrix(X)
    for term in model._fit.model.terms(design):
        block = columns[:, design.positions[term.factors]]
        assert_close(term.at(rows), term.weighted(block - term.centre), 1e-12)
        assert_close(
            column_totals(term.factors, rows, w[:, None])[0], np.tensordot(w, block, 1), 1e-12
        )
