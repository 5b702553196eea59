"""A monotone model never moves the wrong way, and is the best of those that don't."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import isotonic_regression, minimize
from support import as_classes, as_family, assert_close, mixed

import ucurve as uc
from ucurve.engines.constraints import Constraints
from ucurve.methods.pairwise.monotone import isotonic

SIGNS = {"a": 1, "b": -1, "count": 1}


def model_of(kind, table, monotone, target="y", **given):
    method = kind(monotone=monotone, grid=[8 if kind is uc.Pairwise else 1])
    return uc.fit(table, target, method, cv=None, **given)


@pytest.mark.parametrize("kind", [uc.Pairwise, uc.Additive])
@pytest.mark.parametrize("response", ["gaussian", "poisson", "gamma", "k0", "k1"])
def test_no_row_ever_moves_the_wrong_way(kind, response):
    # The truth goes against every direction, for some rows or for all.
    a, b, count, red = *map(pl.col, SIGNS), pl.col("colour") == "red"
    table = mixed(400).with_columns(y=pl.col("y") + a * (count - 2) / 2 - 2 * red * b.fill_null(0))
    given = {}
    if response in ("k0", "k1"):
        table, given = as_classes(table, 2), {"positive": response}
    elif response != "gaussian":
        table, given = as_family(table, response)
    model = model_of(kind, table, SIGNS, **given)
    rows = mixed(60, seed=1).with_columns(a * 2, e=1.0, flag=pl.Series(["no", "yes", "new"] * 20))
    for name, sign in SIGNS.items():
        x = pl.DataFrame({name: np.append(np.linspace(-8, 8, 161), 1e3)})
        new = rows.drop(name).join(x, how="cross")
        found = model.predict_proba(new)[:, int(response[1])] if "k" in response else None
        found = model.predict(new) if found is None else found
        assert (sign * np.diff(found.reshape(len(rows), -1)) >= 0).all(), name
        if name == "count" and response != "k0":  # On the whole, that direction is true.
            assert np.ptp(found.reshape(len(rows), -1), axis=1).max() > 0.1


@pytest.mark.parametrize("kind", [uc.Pairwise, uc.Additive])
def test_a_true_direction_costs_nothing(kind):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 2, (4_000, 3))
    mean = X[:, 0] * X[:, 1] ** 2 + np.minimum(X[:, 0], 1) - np.sqrt(X[:, 2])
    y = mean + rng.normal(size=len(X))
    free, bound = (
        np.mean((model_of(kind, X[:1_000], signs, y[:1_000]).predict(X) - y)[1_000:] ** 2)
        for signs in ({}, {"x0": 1, "x1": 1, "x2": -1})
    )
    assert bound < 1.01 * free


@pytest.mark.parametrize("kind", [uc.Pairwise, uc.Additive])
def test_a_curve_that_turns_back_is_near_the_isotonic_fit(kind):
    x = np.linspace(0, 1, 500)
    mean = np.sin(2.6 * x)
    y = mean + np.random.default_rng(0).normal(0, 0.05, len(x))
    found = model_of(kind, x[:, None], {"x0": 1}, y).predict(x[:, None])
    assert np.abs(found - isotonic_regression(mean).x).mean() < 0.015


def test_pooling_adjacent_violators_agrees_with_scipy():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(20, 30)) + np.arange(30) / 10, rng.uniform(0.1, 5, 30)
    expected = [isotonic_regression(row, weights=weights).x for row in rows]
    assert_close(isotonic(rows, weights), expected, 1e-12)


def test_the_nearest_point_within_constraints_agrees_with_a_general_solver():
    rng = np.random.default_rng(0)
    R, rows = np.triu(rng.normal(size=(6, 6))) + 3 * np.eye(6), rng.normal(size=(4, 6))
    for beta in rng.normal(size=(5, 6)):
        expected = minimize(
            lambda b, beta=beta: np.square(R @ (b - beta)).sum(),
            np.zeros(6),
            constraints={"type": "ineq", "fun": rows.__matmul__},
            tol=1e-12,
        )
        assert_close(Constraints(rows, np.zeros(6)).nearest(beta, R), expected.x, 1e-5)


@pytest.mark.parametrize("kind", [uc.Pairwise, uc.Additive])
@pytest.mark.parametrize(
    ("monotone", "target", "message"),
    [
        ({"cuont": 1}, "y", "no predictor 'cuont'"),
        ({"colour": 1}, "y", "is a category"),
        ({"a": "up"}, "y", "can't be 'up'"),
        (["a"], "y", "each predictor's direction"),
        ({"a": 1}, "y ~ a + I(a^2)", "moves with it"),
        ({"a": 1}, "colour", "three or more classes"),
    ],
)
def test_a_direction_that_has_no_meaning_is_refused(kind, monotone, target, message):
    with pytest.raises(uc.InputError, match=message):
        model_of(kind, mixed(), monotone, target)


@pytest.mark.parametrize("formula", ["y ~ a * flag", "y ~ poly(a, 2)"])
def test_an_additive_model_refuses_terms_that_it_cannot_constrain(formula):
    with pytest.raises(uc.InputError, match="only if its one term"):
        model_of(uc.Additive, mixed(), {"a": 1}, formula)


def test_a_method_with_directions_can_be_a_key():
    assert {uc.Additive(monotone=SIGNS): 1, uc.Additive(): 2}[uc.Additive()] == 2


@pytest.mark.parametrize("seed", range(4))
def test_rounding_in_a_flat_monotone_curve_does_not_move_a_pairs_bins(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 3))
    y = X[:, 0] * X[:, 1] - X[:, 0] + X[:, 2] + rng.normal(size=600)
    method = uc.Pairwise(monotone={"x0": 1}, grid=[1])
    first, second = (uc.fit(X, y * k, method, cv=None).predict(X) for k in (1, 1 + 1e-15))
    assert_close(first, second, 1e-8)
