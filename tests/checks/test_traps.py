"""What could mislead a reader is said."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from support import codes, gaussian

import ucurve as uc

STEP = np.arange(60)
DAILY = pl.DataFrame(
    {
        "day": [date(2024, 1, 1) + timedelta(int(i)) for i in STEP],
        "x": np.sin(STEP),
        "y": 5.0 * (STEP >= 31) + np.cos(3 * STEP) / 9,
    }
)


def test_shuffled_folds_on_rows_in_date_order_are_warned_of():
    assert "time-order" in codes(uc.fit(DAILY, "y"))
    assert "time-order" not in codes(uc.fit(DAILY.sort("x"), "y"))
    assert "time-order" not in codes(uc.fit(DAILY, "y ~ . + day", time="day"))


def test_rules_show_dates():
    assert "day >= 2024-02-01" in uc.fit(DAILY, "y", uc.Tree(max_depth=1)).rules()


def test_the_verdict_claims_no_best_model_of_noise():
    X, y = gaussian(80, 3)
    noise = np.random.default_rng(1).normal(size=80)
    assert str(uc.compare(X, noise, ["linear", "ridge"])).startswith("None of the columns clearly")
    assert "predicts y best" in str(uc.compare(X, y, ["linear", "ridge"]))


def test_a_trees_percentages_are_all_of_the_positive_class():
    churn = np.where((STEP >= 30) ^ (STEP % 10 == 5), "yes", "no")
    rules = uc.fit({"x": STEP, "y": churn}, "y", uc.Tree(max_depth=1, grid=[0])).rules()
    low, high = (line.partition("y = ")[2].split() for line in rules.splitlines()[1:])
    assert (low[0], low[2], high[0], high[2]) == ("no,", "yes", "yes,", "yes")
    assert int(low[1][:-1]) < 15 < 85 < int(high[1][:-1])
