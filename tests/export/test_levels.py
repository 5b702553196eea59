"""SQL finds a cell's level exactly as ``predict`` does, for every kind of column."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from export.databases import DIALECTS, assert_same_in_sql

import ucurve as uc

NOON = datetime(2021, 3, 1, 12)
# Three levels to train on, and then other cells that new rows may have.
KINDS = {
    "text": ["Nice", "Évry", "o'b", "NICE", "éVRY".capitalize(), "ÉVRY", "Evry", " Nice\t", "Pau"],
    "case": ["aB", "Ab", "cd", "ab", "CD"],
    "accents": ["peche", "pêche", "péché", "pe\u0302che", "pèche"],
    "spaces": ["a", "a ", "b\u00a0", "b", "\u3000b\n", "a  "],
    "truths": ["true", "false", "maybe", "TRUE", "False"],
    "numerals": ["1.50", "2.25", "10", "1.5", "10.0", "2.250", "100", "ten"],
    "codes": ["007", "012", "120", "7", "12", "0"],
    "like codes": ["7", "07", "8", "8.0", "007"],
    "mixed": ["4", "5", "other", "4.0", "04"],
    "whole": [10, 100, -3, 1],
    "long": [2**60, 2**60 + 1, 5, 2**60 + 2],
    "fractions": [0.0, 1 / 3, 1e-7, 0.333, float("nan")],
    "singles": pl.Series([0.1, 1 / 3, 2.5, 0.7], dtype=pl.Float32),
    "booleans": [True, False, False],
    "days": [date(2020, 1, k) for k in (1, 2, 3, 4)],
    "times": [NOON + timedelta(seconds=k / 2) for k in (0, 1, 7200, 9)],
    "zoned": [NOON.replace(tzinfo=UTC) + timedelta(hours=k) for k in (0, 1, 5000, 9)],
}


def table_of(cells, n=240):
    rng = np.random.default_rng(0)
    level, x = np.arange(n) % 3, rng.normal(size=n)
    return pl.DataFrame({"x": x, "g": cells.gather(level), "y": x + 3 * level + rng.random(n)})


@pytest.mark.parametrize("method", ["linear", "compact"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_level_is_matched_as_predict_matches_it(kind, method):
    cells = pl.Series(KINDS[kind])
    model = uc.fit(table_of(cells), "y", method, categorical="g", cv=None)
    assert len(set(model.predict({"x": [0.0] * 3, "g": cells[:3]}))) == cells[:3].n_unique()
    assert_same_in_sql(model, pl.DataFrame({"g": cells.extend_constant(None, 1), "x": 0.5}))


@pytest.mark.parametrize(
    ("written", "held"),
    [
        (["1.50", "2.25", "3.00"], [1.5, 2.25, 3.0, 4.0]),
        (["007", "012", "120"], [7, 12, 120, 70]),
        (["13/01/2020", "14/01/2020", "15/01/2020"], [date(2020, 1, k) for k in (13, 14, 16)]),
    ],
)
def test_a_files_levels_are_found_in_a_typed_column(written, held, tmp_path):
    table_of(pl.Series(written)).write_csv(tmp_path / "t.csv")
    model, new = uc.fit(tmp_path / "t.csv", "y ~ x + C(g)"), pl.DataFrame({"g": held, "x": 0.5})
    assert len(set(model.predict(new))) == len(held)
    assert_same_in_sql(model, new)


def test_true_and_false_in_a_file_may_be_text_in_the_database(tmp_path):
    (table := table_of(pl.Series(["false", "true", "TRUE"]))).write_csv(tmp_path / "t.csv")
    assert_same_in_sql(uc.fit(tmp_path / "t.csv", "y"), table)


def test_a_computed_level_is_matched_by_its_value():
    table = table_of(pl.Series([1, 2, 4]))
    assert_same_in_sql(uc.fit(table, "y ~ x + C(g / 3)"), table.with_columns(g=pl.col("g") * 2))


def test_durations_are_numbers_where_a_database_has_them_and_never_levels():
    table = table_of(pl.Series([timedelta(hours=k) for k in (1, 2, 50)]))
    assert_same_in_sql(uc.fit(table, "y"), table, set(DIALECTS) - {"sqlite", "mysql"})
    with pytest.raises(uc.InputError, match="durations"):
        uc.fit(table, "y ~ C(g)").to_sql()
