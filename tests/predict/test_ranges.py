"""A default range holds its level for each kind of row, and not only on average."""

import numpy as np
import polars as pl
import pytest
from export.databases import assert_same_in_sql

import ucurve as uc


def holds(model, rows, **given):
    ranges = model.predict_interval(rows, 0.9, **given)
    return rows["y"].is_between(ranges["low"], ranges["high"])


def drawn(seed, n, noise):
    """y follows x. The size of its ``noise`` is an expression, which may use z, kind and w."""
    rng = np.random.default_rng(seed)
    x, z, w = rng.uniform(1, 10, (3, n))
    rows = {"x": x, "z": z, "w": w, "kind": rng.choice(["a", "b"], n), "e": rng.normal(size=n)}
    return pl.DataFrame(rows).with_columns(y=100 + 10 * pl.col("x") + noise * pl.col("e")).drop("e")


@pytest.mark.parametrize("method", ["linear", "forward", "pairwise"])
@pytest.mark.parametrize(
    ("noise", "is_loud"),
    [
        (pl.col("x"), pl.col("x") > 6),
        (pl.col("z"), pl.col("z") > 6),
        (1 + 4 * (pl.col("kind") == "b"), pl.col("kind") == "b"),
    ],
    ids=["prediction", "predictor", "level"],
)
def test_ranges_hold_for_quiet_rows_and_for_loud_ones(method, noise, is_loud):
    model, new = uc.fit(drawn(0, 2000, noise), "y", method, cv=5), drawn(1, 8000, noise)
    for part in (new.filter(is_loud), new.filter(~is_loud)):
        assert holds(model, part).mean() == pytest.approx(0.9, abs=0.04)
    assert holds(model, new.filter(is_loud), kind="constant").mean() < 0.85


def test_even_noise_gets_the_range_of_normal_theory():
    rows = drawn(0, 500, 1)
    usual, classical = (uc.fit(rows, "y", uc.Linear(se=se)) for se in ("auto", "classical"))
    assert usual.predict_interval(rows).equals(classical.predict_interval(rows))


@pytest.mark.parametrize("method", ["linear", "ridge"])
def test_a_range_allows_for_the_rows_own_weight(method):
    noise = 5 / pl.col("w").sqrt()
    model, new = uc.fit(drawn(0, 1500, noise), "y", method, weights="w"), drawn(1, 8000, noise)
    for part in (new.filter(pl.col("w") < 2), new.filter(pl.col("w") > 8)):
        assert holds(model, part).mean() == pytest.approx(0.9, abs=0.04)
    with pytest.warns(uc.UcurveWarning, match="training's mean"):
        model.predict_interval(new.drop("w"))


def test_a_range_for_a_share_allows_for_its_trials():
    rng = np.random.default_rng(0)
    x, trials = rng.normal(size=4000), rng.choice([30, 600], 4000)
    won = rng.binomial(trials, 1 / (1 + np.exp(-x / 2)))
    rows = pl.DataFrame({"x": x, "won": won, "lost": trials - won, "y": won / trials})
    held = holds(uc.fit(rows[:1000], "cbind(won, lost) ~ x"), rows).to_numpy()
    assert [held[trials == k].mean() for k in (30, 600)] == pytest.approx([0.9, 0.9], abs=0.04)


@pytest.mark.parametrize("method", ["linear", "pairwise"])
def test_a_range_allows_for_a_missing_predictor(method):
    model = uc.fit(drawn(0, 400, 1), "y", method, cv=3)
    assert holds(model, drawn(1, 2000, 1).with_columns(x=np.nan)).mean() > 0.85


def test_a_range_allows_for_a_level_that_training_lacked():
    rng = np.random.default_rng(0)
    shop, levels = rng.integers(0, 540, 9000), 5 * rng.normal(size=540)
    rows = pl.DataFrame(
        {"shop": [f"s{k}" for k in shop], "y": levels[shop] + rng.normal(size=9000)}
    )
    model = uc.fit(rows.filter(shop < 40), "y", "ridge")
    assert holds(model, rows.filter(shop >= 40)).mean() == pytest.approx(0.9, abs=0.08)


@pytest.mark.parametrize("transform", ["log", "sqrt"])
def test_means_in_original_units_allow_for_uneven_noise(transform):
    rng = np.random.default_rng(0)
    kind = rng.integers(0, 2, 6000)
    z = 3 + kind + np.where(kind, 1.0, 0.1) * rng.normal(size=6000)
    y = np.exp(z) if transform == "log" else z**2
    model = uc.fit({"kind": kind, "y": y}, f"{transform}(y) ~ kind")
    new = pl.DataFrame({"kind": [0, 1]})
    means = [y[kind == k].mean() for k in (0, 1)]
    assert model.predict(new, original=True) == pytest.approx(means, rel=0.01)
    assert_same_in_sql(model, new, original=True)
