"""The parts of a date, in formulas and as the pairwise model finds them."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from support import assert_close

import ucurve as uc

DAYS = [date(2019, 1, 1) + timedelta(k) for k in range(1_461)]


def noise(n):
    return np.random.default_rng(0).normal(size=n)


def test_the_functions_agree_with_pythons_calendar():
    times = [datetime(1969, 11, 3) + timedelta(hours=31 * k) for k in range(900)]
    by_hand = {
        "weekday": [t.strftime("%a") for t in times],
        "month": [t.strftime("%b") for t in times],
        "hour": [f"h{t.hour}" for t in times],
        "year": [t.year for t in times],
        "day": [t.replace(year=2000).timetuple().tm_yday for t in times],
        "weekend": [t.isoweekday() >= 6 for t in times],
    }
    table = pl.DataFrame({"t": times, "y": noise(900)} | by_hand)
    for ours, theirs in {
        "weekday(t) + month(t) + hour(t) + year(t)": "weekday + month + hour + year",
        "ns(day_of_year(t), 3) + I(weekday(t) >= 6)": "ns(day, 3) + weekend",
        "I(month(t) == 'Dec') + C(year(t))": "I(month == 'Dec') + C(year)",
    }.items():
        found, expected = (uc.fit(table, f"y ~ {terms}", cv=None) for terms in (ours, theirs))
        assert_close(found.predict(table.select("t")), expected.predict(table), 1e-9, ours)


def test_weekdays_are_in_order_and_survive_files_and_gaps(tmp_path):
    table = pl.DataFrame({"day": [*DAYS[:60], None], "y": noise(61)})
    table.write_csv(tmp_path / "t.csv")
    uc.fit(tmp_path / "t.csv", "y ~ weekday(day)").save(tmp_path / "m")
    model = uc.load(tmp_path / "m")
    levels = ["Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "(missing)"]
    assert model.coefficients["term"][1:].to_list() == [f"weekday(day)[{x}]" for x in levels]
    mondays = table.filter(pl.col("day").dt.weekday() == 1)["y"].mean()
    assert model.predict({"day": ["2024-12-30", None]}) == pytest.approx([mondays, table["y"][-1]])


@pytest.mark.parametrize(
    ("term", "message"), [("month(x)", "needs dates"), ("hour(x + 1)", "takes a column of dates")]
)
def test_a_part_of_what_is_no_date_is_refused(term, message):
    with pytest.raises(uc.InputError, match=message):
        uc.fit({"x": noise(20), "y": noise(20) ** 2}, f"y ~ {term}")


def test_the_pairwise_model_finds_weekends_seasons_and_a_holiday(tmp_path):
    mean = np.array(
        [
            4 * np.cos(d.timetuple().tm_yday / 58)
            - 6 * (d.weekday() > 4)
            - 9 * (d.day * d.month == 31 * 12)
            for d in DAYS
        ]
    )
    table = pl.DataFrame({"day": DAYS, "y": mean + noise(len(DAYS)) / 2})
    uc.fit(table[:1_096], "y", "pairwise", cv=3).save(tmp_path / "m")
    model = uc.load(tmp_path / "m")
    errors = model.predict(table[1_096:]) - mean[1_096:]
    assert np.sqrt(np.mean(errors**2)) < 0.4
    assert abs(errors[-1]) < 3
    weekdays = model.effects().filter(term="weekday(day)")
    assert weekdays.sort("effect")["level"][:2].sort().to_list() == ["Sat", "Sun"]


def test_hours_are_those_of_the_columns_own_clock():
    start = datetime(2024, 2, 1, tzinfo=ZoneInfo("UTC"))
    times = [
        (start + timedelta(hours=k)).astimezone(ZoneInfo("America/New_York")) for k in range(2_400)
    ]
    table = pl.DataFrame({"t": times, "y": [5.0 * (t.hour == 9) for t in times] + noise(2_400) / 9})
    for formula, method in (("y", "pairwise"), ("y ~ hour(t)", "linear")):
        model = uc.fit(table, formula, method, cv=3)
        peak = model.effects().filter(term="hour(t)").sort("effect")[-1]
        assert float(peak["level"][0] or peak["x"][0]) == 9
        assert np.abs(model.predict(table) - table["y"].to_numpy()).max() < 0.6
