"""Bands on a pairwise model's curves, and one predictor's effect after a search over the rest."""

import numpy as np
import polars as pl
import pytest
from support import assert_close, mixed

import ucurve as uc


def stepped(seed, n=500):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(-2, 2, (2, n))
    return {"x": x, "z": z, "y": (x > 0.3) + np.sin(2 * z) + rng.normal(size=n)}


def test_bands_hold_a_step_and_a_wave_and_are_not_vacuous():
    held, widths = [], []
    for table in map(stepped, range(8)):
        effects = uc.fit(table, "y", uc.Pairwise(grid=[0]), cv=None).effects()
        for name, truth in {"x": lambda x: 1.0 * (x > 0.3), "z": lambda z: np.sin(2 * z)}.items():
            x, low, high = effects.filter(term=name)["x", "low", "high"].to_numpy().T
            centred = truth(x) - truth(table[name]).mean()
            held.append(np.mean((low <= centred) & (centred <= high)))
            widths.append(np.mean(high - low))
    assert 0.88 < np.mean(held) < 0.995
    assert np.mean(widths) < 0.7


def test_copying_rows_within_groups_does_not_narrow_the_bands():
    table, method = pl.DataFrame(stepped(0, 300)).with_row_index("id"), uc.Pairwise(grid=[0])
    once, often = (
        uc.fit(rows, "y", method, group="id", cv=2).effects().select(pl.col("high") - pl.col("low"))
        for rows in (table, pl.concat([table] * 6))
    )
    assert often["high"].mean() > 0.8 * once["high"].mean()


@pytest.mark.parametrize("positive", ["no", "yes"])
def test_bands_of_classes_are_saved_and_hold_their_curves(positive, tmp_path):
    table = mixed(300).with_columns(
        y=pl.when(pl.col("y") > 1).then(pl.lit("yes")).otherwise(pl.lit("no"))
    )
    model = uc.fit(table, "y", uc.Pairwise(grid=[0]), cv=2, positive=positive)
    model.save(tmp_path / "m")
    effects = model.effects()
    assert effects.equals(uc.load(tmp_path / "m").effects())
    assert (effects["low"] <= effects["effect"]).all()
    assert (effects["effect"] <= effects["high"]).all()
    rising = effects.filter(term="b")["effect"].to_numpy()
    assert (rising[-1] > rising[0]) == (positive == "yes")


def test_no_peak_is_read_into_noise():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.uniform(20, 70, 300)
        model = uc.fit({"age": x, "y": x / 50 + rng.normal(size=300)}, "y", "pairwise", cv=3)
        assert "near" not in " ".join(model.summary().split()[:80])


def confounded(seed, n=200, p=30):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    dose = X[:, :3].sum(axis=1) + rng.normal(size=n)
    y = 0.5 * dose + 0.2 * X[:, :3].sum(axis=1) + rng.normal(size=n)
    return pl.DataFrame(X).with_columns(dose=dose, y=y)


def test_an_adjusted_effect_is_centred_on_the_truth_with_an_honest_error():
    effects = pl.concat(
        uc.fit(confounded(seed), "y", "lasso", cv=2).adjusted_effect("dose") for seed in range(12)
    )
    z = ((effects["estimate"] - 0.5) / effects["se"]).to_numpy()
    assert abs(z.mean()) < 3 / np.sqrt(len(z))
    assert 0.5 < z.std() < 1.5
    assert effects["se"].mean() < 1.5 / np.sqrt(200)  # Knowing the confounders would give 1.


def test_with_few_columns_it_is_near_least_squares():
    model = uc.fit(confounded(0, 3_000, 3), "y", uc.Linear(se="hc3"))
    effect, plain = model.adjusted_effect("dose"), model.coefficients.filter(term="dose")
    assert abs(effect["estimate"][0] - plain["estimate"][0]) < 0.2 * plain["se"][0]
    assert_close(effect["se"], plain["se"], 0.05)


def test_it_respects_groups_and_works_on_a_loaded_model(tmp_path):
    table = confounded(1, 100, 3).with_row_index("id")
    rows = pl.concat([table] * 5)
    once, often = (uc.fit(x, "y", "ridge", group="id", cv=3) for x in (table, rows))
    effect = often.adjusted_effect("dose")
    assert_close(effect["se"], once.adjusted_effect("dose")["se"], 0.15)
    often.save(tmp_path / "m")
    assert uc.load(tmp_path / "m").adjusted_effect("dose", data=rows).equals(effect)


def test_it_takes_two_levels_and_names_what_it_cannot_take():
    table = mixed(200).drop("w").with_columns(pl.col("y") + 2 * (pl.col("flag") == "yes"))
    model = uc.fit(table, "y", "additive", cv=2)
    effect = model.adjusted_effect("flag").row(0, named=True)
    assert effect["term"] == "flag[yes]"
    assert abs(effect["estimate"] - 2) < 3 * effect["se"]
    for name, words in {"colour": "has 3 levels", "flog": "Did you mean 'flag'"}.items():
        with pytest.raises(uc.InputError, match=words):
            model.adjusted_effect(name)
    with pytest.raises(uc.InputError, match="numeric target"):
        uc.fit(table, "flag", "ridge", cv=2).adjusted_effect("a")
