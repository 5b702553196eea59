"""What ucurve says of the family, and of targets that the family can't have."""

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import KFold
from support import as_classes, as_family, assert_close, codes, from_r, mixed

import ucurve as uc
from ucurve.engines.newton import solver

POLICIES, POISSON = as_family(mixed().drop("w"), "poisson")


def message(result, code):
    return next(note.message for note in result.warnings if note.code == code)


def with_cell(table, column, value):
    """The fourth row is changed."""
    return table.with_columns(table[column].clone().scatter(3, value))


def test_counts_under_least_squares_are_named_unless_the_family_is():
    table, formula = from_r("MASS::Insurance"), "Claims ~ C(District) + Group + Age"
    model = uc.fit(table, formula)
    assert model.to_dict()["family"] == "gaussian"
    assert 'family="poisson"' in message(model, "maybe-counts")
    assert "maybe-counts" not in codes(uc.fit(table, formula, family="gaussian"))


def test_prices_scores_and_signed_targets_are_left_alone():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    for y in (
        x + rng.normal(size=200),
        np.round(1e5 * np.exp(x / 5 + rng.normal(size=200) / 5)),
        rng.integers(0, 101, 200),
    ):
        assert not {"maybe-counts", "negative-prediction"} & set(codes(uc.fit(x, y)))


def test_true_poisson_counts_seldom_warn():
    warned = 0
    for rng in map(np.random.default_rng, range(60)):
        x = rng.normal(size=50)
        warned += "overdispersion" in codes(
            uc.fit(x, rng.poisson(np.exp(1 + x / 2)), family="poisson", cv=None)
        )
    assert warned <= 3  # The test is at 1%.


def test_ratios_are_the_exponentials_of_the_estimates():
    table = uc.fit(POLICIES, "y", **POISSON).coefficients
    assert_close(
        table["ratio", "ratio_low", "ratio_high"],
        np.exp(table["estimate", "low", "high"].to_numpy()),
        1e-14,
    )
    assert uc.fit(POLICIES, "y", "ridge", **POISSON).coefficients.columns == [
        "term",
        "estimate",
        "ratio",
    ]


@pytest.mark.parametrize("level", ["blue", "red"])
@pytest.mark.parametrize("family", ["poisson", "tweedie"])
def test_a_level_with_no_events_is_named_and_has_no_test(level, family):
    table = POLICIES.with_columns(pl.col("y") * (pl.col("colour") != level))
    model = uc.fit(table, "y ~ a + colour", family=family, exposure="e")
    assert f"'colour' ('{level}')" in message(model, "no-events")
    assert "'colour'" in message(model, "separation")
    p = dict(model.coefficients["term", "p"].iter_rows())
    assert p["colour[red]"] is None
    assert p["a"] is not None
    predicted = model.predict(table.filter(colour=level))
    assert 0 < predicted.min() < predicted.max() < 0.05 * table["y"].mean()


def test_a_fit_that_did_not_converge_says_so(monkeypatch):
    monkeypatch.setattr(solver, "_MOST_STEPS", 1)
    for method in ("linear", "ridge", "forward"):
        assert "not-converged" in codes(uc.fit(POLICIES, "y", method, cv=3, **POISSON))


def test_rates_without_their_exposure_get_robust_errors():
    rates, reason = POLICIES.with_columns(pl.col("y") / pl.col("e")), "whole counts"
    assert reason in uc.fit(rates, "y ~ a", family="poisson").summary()
    assert reason not in uc.fit(rates, "y ~ a", family="poisson", weights="e").summary()


def test_a_family_keeps_a_target_of_two_values_a_number_but_the_binomial_takes_classes():
    table = POLICIES.with_columns(y=(pl.col("y") > 1).cast(int))
    assert uc.fit(table, "y", **POISSON).to_dict()["task"] == "regression"
    assert uc.fit(table, "y", family="binomial").classes.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("table", "target", "given", "said"),
    [
        (with_cell(POLICIES, "y", -1), "y", POISSON, "target in row 4 of 'y' is -1.*0 or more"),
        (with_cell(POLICIES, "y", -1), "y", {"family": "tweedie"}, "row 4 of 'y' is -1"),
        (with_cell(mixed(), "w", 0), "w", {"family": "gamma"}, "row 4 of 'w' is 0.*tweedie"),
        (with_cell(POLICIES, "e", 0), "y", POISSON, "exposure in row 4 of 'e' is 0"),
        (with_cell(POLICIES, "e", -2), "y", POISSON, "exposure in row 4 of 'e' is -2"),
        (with_cell(POLICIES, "e", None), "y", POISSON, "exposure in row 4 of 'e' is missing"),
        (
            with_cell(POLICIES, "e", 0),
            "y ~ a + offset(log(e))",
            {},
            r"row 4 of 'log\(e\)' is not finite",
        ),
        (
            with_cell(POLICIES, "e", 500),
            "y ~ a + offset(e)",
            {"family": "poisson"},
            r"row 4.*log\(n\)",
        ),
        (with_cell(POLICIES, "count", -1), "cbind(y, count) ~ a", {}, "row 4 of 'count' is -1"),
        (with_cell(POLICIES, "count", 0.5), "y", {"counts": "count"}, "row 4 of 'count' is 0.5"),
        (with_cell(POLICIES, "count", 1e9), "y", {"counts": "count"}, "limit is 10,000,000"),
        (POLICIES, "y", {"counts": "count", "cv": KFold(3)}, "a row is many cases"),
        (POLICIES, "y", {"family": "poison"}, "Did you mean 'poisson'"),
        (POLICIES, "y", {"family": "tweedie", "power": 2}, "between 1 and 2"),
        (POLICIES, "y", {"family": "gamma", "power": 1.5}, "Only the Tweedie"),
        (POLICIES, "y", {"family": "binomial"}, "share from 0 to 1"),
        (POLICIES, "y", {"exposure": "e"}, "needs a log link"),
        (POLICIES, "y", POISSON | {"task": "classification"}, "predicts a number"),
        (POLICIES, "colour", POISSON, "holds text"),
        (POLICIES, "colour", {"family": "binomial"}, "has 3"),
        (POLICIES, "cbind(y, count) ~ a", POISSON, "binomial family"),
        (POLICIES, "cbind(y) ~ a", {}, "successes, failures"),
        (POLICIES, "y ~ a:offset(e)", {}, "interaction"),
        (POLICIES, "y ~ I(offset(e))", {}, "whole term"),
        (as_classes(mixed(), 3), "y ~ a + offset(w)", {}, "3 classes"),
        (POLICIES.with_columns(y=np.eye(90)[0]), "y", POISSON, "events in several folds"),
    ],
)
def test_bad_input_is_named(table, target, given, said):
    with pytest.raises(uc.InputError, match=said):
        uc.fit(table, target, **given)


def test_a_row_that_is_left_out_needs_no_exposure():
    table = with_cell(with_cell(POLICIES, "e", None), "y", None)
    assert uc.fit(table, "y", **POISSON).to_dict()["rows"] == 89


def test_new_rows_need_a_sound_exposure():
    model = uc.fit(POLICIES, "y", **POISSON)
    by_values = uc.fit(POLICIES.drop("e"), "y", family="poisson", exposure=POLICIES["e"])
    for predict, said in [
        (lambda: model.predict(with_cell(POLICIES, "e", 0)), "row 4 of 'e' is 0"),
        (lambda: model.predict(POLICIES.drop("e")), "lacks 1 column.*'e'"),
        (lambda: model.predict(POLICIES, exposure=[1, 2]), "2 values"),
        (lambda: model.predict(POLICIES, offset=1), "without offset="),
        (lambda: by_values.predict(POLICIES), "exposure=1 gives rates"),
    ]:
        with pytest.raises(uc.InputError, match=said):
            predict()


@pytest.mark.parametrize(
    ("target", "given"),
    [
        ("y", {"counts": "count"}),
        ("y ~ a + offset(e)", {}),
        ("cbind(y, count) ~ a", {}),
    ],
)
def test_a_stream_refuses_what_it_would_ignore(target, given, tmp_path):
    POLICIES.write_parquet(tmp_path / "p.parquet")
    with pytest.raises(uc.InputError, match=r"Streamed .* can't have"):
        uc.fit(tmp_path / "p.parquet", target, stream=True, **given)
