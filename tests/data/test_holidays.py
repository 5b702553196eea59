"""Holidays as a predictor, and the seasonal baseline."""

from datetime import date

import duckdb
import numpy as np
import polars as pl
import pytest
from support import assert_close

import ucurve as uc

TERM = 'holiday(day, "US")'


def sales(first=2012, last=2019):
    """Weekends sell less; so does the fourth Thursday of November, and the next day sells more."""
    days = pl.date_range(date(first, 1, 1), date(last, 12, 31), eager=True)
    is_feast = (days.dt.month() == 11) & (days.dt.weekday() == 4) & days.dt.day().is_between(22, 28)
    feast, weekend = is_feast.to_numpy(), days.dt.weekday().to_numpy() > 5
    units = 100 - 30 * weekend - 80 * feast + 60 * np.roll(feast, 1)
    return pl.DataFrame(
        {"day": days, "units": units + np.random.default_rng(0).normal(size=len(days))}
    )


def test_a_saved_model_and_its_sql_know_future_holidays(tmp_path):
    uc.fit(sales(), "units", time="day", holidays="US", cv=2).save(tmp_path / "m")
    model, future = uc.load(tmp_path / "m"), sales(2031, 2031)
    assert np.abs(model.predict(future) - future["units"].to_numpy()).max() < 6
    queried = duckdb.sql(model.to_sql("future", dialect="duckdb")).pl()["prediction"]
    assert_close(queried, model.predict(future), 1e-10)
    future = sales(2150, 2150)[:2]
    with pytest.raises(uc.InputError, match=r"known from .* has a date in 2150"):
        model.predict(future)
    assert duckdb.sql(model.to_sql("future", dialect="duckdb")).pl()["prediction"].count() == 0


def test_a_formula_takes_holidays_from_text_whatever_the_locale(monkeypatch):
    monkeypatch.setenv("LANG", "th_TH.UTF-8")
    table = sales(1992, 1995).with_columns(pl.col("day").dt.to_string("%d %b %Y"))
    model = uc.fit(table, f"units ~ weekday(day) + {TERM}", cv=None)
    effects = dict(model.coefficients["term", "estimate"].iter_rows())
    assert effects[f"{TERM}[Thanksgiving Day]"] == pytest.approx(-80, abs=2)
    assert effects[f"{TERM}[day after Thanksgiving Day]"] == pytest.approx(60, abs=2)


def test_a_region_has_its_own_holidays():
    def names(place):
        return " ".join(uc.fit(sales(), "units", holidays=place, cv=None).coefficients["term"])

    assert "Andrew" in names("gb-sct")
    assert "Andrew" not in names("GB-ENG")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"holidays": "Narnia"}, "ISO code"),
        ({"holidays": "US-XX"}, "Its regions are"),
        ({"holidays": True}, "names a place"),
        ({"holidays": "US", "target": "units ~ day"}, "Add the term holiday"),
        ({"holidays": "US", "drop": "day"}, "holds dates"),
        ({"target": "units ~ holiday(day)"}, "Write holiday"),
    ],
)
def test_bad_input_says_what_to_write(options, words):
    with pytest.raises(uc.InputError, match=words):
        uc.fit(sales().with_row_index("x"), **{"target": "units"} | options)


def test_the_baseline_in_time_is_the_better_of_the_mean_and_the_last_season():
    table = sales(2018, 2018)[:200]
    result = uc.compare(table, "units", "linear", time="day", cv=2)
    y = table["units"].to_numpy()
    guesses = np.concatenate([np.resize(y[start - 7 : start], 50) for start in (100, 150)])
    assert_close(result.baseline, np.mean((y[100:] - guesses) ** 2), 1e-12)
    assert "same day of the last week" in " ".join(result.summary().split())
    noise = table.with_columns(units=np.random.default_rng(0).normal(size=200))
    assert "season" not in uc.compare(noise, "units", "linear", time="day", cv=2).to_dict()
