"""The promised error is the one that new rows bring, though the training rows go together."""

import numpy as np
import polars as pl
import pytest
from support import codes

import ucurve as uc


def plain(rng, n):
    rows = pl.DataFrame(rng.normal(size=(n, 3)), schema=list("abc"))
    return rows.with_columns(y=pl.col("a") + rng.normal(size=n))


def clinics(rng, count):
    """Each clinic has eight rows, which share its predictors and most of their noise."""
    g = rng.permutation(np.repeat(np.arange(count), 8))
    return plain(rng, count)[g].with_columns(y=pl.col("y") + 0.3 * rng.normal(size=len(g)))


def days(n):
    return np.datetime64("2019-03-01") + np.arange(n)


def error_on(model, rows):
    return np.mean((model.predict(rows) - rows["y"].to_numpy()) ** 2)


@pytest.mark.parametrize(
    ("draw", "code"),
    [
        (lambda rng: pl.concat([plain(rng, 200)] * 3), "duplicates"),
        (lambda rng: plain(rng, 400).sample(500, with_replacement=True, seed=0), "duplicates"),
        (lambda rng: clinics(rng, 100), "entities"),
    ],
    ids=["thrice", "resampled", "clinics"],
)
def test_rows_that_go_together_are_held_out_together(draw, code):
    rng = np.random.default_rng(2)
    rows, new = draw(rng), plain(rng, 4000)
    result = uc.compare(rows, "y", ["linear", "knn"], cv=5)
    assert code in codes(result)
    assert result.interval[0] < error_on(result.best, new) < result.interval[1]
    shuffled = uc.fit(rows, "y", uc.KNN(grid=[1]), cv="shuffled")
    assert code not in codes(shuffled)
    assert shuffled.figures["cv"] < error_on(shuffled, new) / 2


def test_rows_that_repeat_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (600, 3))
    assert not uc.check(X, np.where(X[:, 0] + rng.logistic(size=600) > 1, "yes", "no"))


def test_the_pairwise_model_does_not_follow_copies():
    rng = np.random.default_rng(0)
    rows, new = plain(rng, 200), plain(rng, 2000)
    once, often = (uc.fit(pl.concat([rows] * k), "y", uc.Pairwise(grid=[0]), cv=3) for k in (1, 4))
    assert error_on(often, new) == pytest.approx(error_on(once, new), rel=0.02)


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_a_series_in_date_order_is_tested_forward(step):
    rng = np.random.default_rng(0)
    rows = plain(rng, 300).with_columns(day=days(300), y=np.cumsum(rng.normal(size=300)))[::step]
    model = uc.fit(rows, "y", "tree")
    assert "time-order" in codes(model)
    assert model.curve.equals(uc.fit(rows, "y", "tree", time="day").curve)


def test_independent_rows_in_date_order_are_shuffled():
    rows = plain(np.random.default_rng(0), 300).with_columns(day=days(300))
    assert uc.fit(rows, "y").curve.equals(uc.fit(rows, "y", cv="shuffled").curve)


def test_the_time_column_is_a_predictor_with_its_calendar_unless_it_is_dropped():
    rows = plain(np.random.default_rng(0), 500).with_columns(day=days(500))
    is_monday = pl.col("day").dt.weekday() == 1
    rows = rows.with_columns(y=pl.col("y") + 10 * is_monday + pl.int_range(500) / 10)
    assert error_on(uc.fit(rows[:400], "y", time="day"), rows[400:]) < 1.5
    assert list(uc.fit(rows, "y", time="day", drop="day").predictors) == list("abc")


@pytest.mark.parametrize("name", ["id", "CustomerID", "position"])
def test_a_row_number_is_no_predictor_unless_a_formula_names_it(name):
    rows = plain(np.random.default_rng(0), 100).sort("y").with_row_index(name, 1)
    assert list(uc.fit(rows, "y").predictors) == list("abc")
    assert name in uc.fit(rows, f"y ~ a + {name}").predictors


def test_a_method_that_is_too_wild_to_measure_is_not_tied():
    rng = np.random.default_rng(1)
    x = np.r_[rng.normal(size=149), 25]
    methods = ["knn", uc.Polynomial(grid=[6])]
    board = uc.compare({"x": x, "y": np.tanh(x) + rng.normal(size=150)}, "y", methods).leaderboard
    assert board["diff_low"][1] < 0
    assert board["tied"].to_list() == [True, False]
