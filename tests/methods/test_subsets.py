from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest
from support import assert_close, cases, codes, gaussian, mixed, r_names, table_of

import ucurve as uc

SEARCHES = {"exhaustive": uc.BestSubset, "forward": uc.Forward, "backward": uc.Backward}


@cases("subsets")
@pytest.mark.parametrize("search", SEARCHES)
def test_reference(case, search):
    table, expected = table_of(case), case["expected"][search]
    method, n = SEARCHES[search](by_column=True), len(table)
    curve = uc.fit(table, case["target"], method, cv=case["folds"]["ids"]).curve
    assert [r_names(terms) for terms in curve["terms"][1:]] == expected["columns"]
    assert_close(curve["train"][1:] * n, expected["rss"], 1e-9)
    assert_close(curve["adj_r2"][1:], expected["adj_r2"], 1e-9)
    assert_close(curve["cp"][1:], expected["cp"], 1e-9)
    assert_close(curve["bic"][1:] - curve["bic"][0] + np.log(n), expected["bic"], 1e-9)
    assert_close(curve["cv"], expected["cv"]["pooled"], 1e-9)
    assert_close(curve["se"], expected["cv"]["se"], 1e-9)
    for rule, size in expected["best_size"].items():
        assert uc.fit(table, case["target"], method, cv=None, select=rule).knob == size


@cases("subsets")
def test_stepwise_makes_the_moves_of_r(case):
    table, n = table_of(case), case["rows"]["n"]
    for expected in case["expected"]["step"]:
        criterion = expected["criterion"]
        model = uc.fit(
            table, case["target"], uc.Stepwise(criterion=criterion, start=expected["start"])
        )
        assert model.steps["move"].to_list() == expected["moves"]
        assert model.selected == expected["terms"]
        assert_close(model.figures["train"] * n, expected["rss"], 1e-9)
        offset = n * (np.log(2 * np.pi) + 1) + (2 if criterion == "aic" else np.log(n))
        assert_close(model.steps[criterion] - offset, expected["scores"][1:], 1e-9)
        assert_close(model.steps[criterion][-1], model.figures[criterion], 1e-9)


def problem(kind, seed):
    """A table, each term's columns, and the target."""
    rng = np.random.default_rng(seed)
    n, p = (9 if kind == "wide" else 40), 14 if seed == 0 else 9
    X, y = gaussian(n, p, seed, rho={"correlated": 0.99, "dense": 0.9}.get(kind, 0.3))
    if kind in ("correlated", "dense"):
        y = X @ rng.normal(size=p) + 0.3 * rng.normal(size=n)
    elif kind == "noise":
        y = rng.normal(size=n)
    elif kind == "dependent":
        X[:, 3], X[:, 5], X[:, 6], X[:, 8] = X[:, 0], X[:, 1] - X[:, 2], 7, X[:, 1] + X[:, 7]
    table = {f"x{j}": X[:, j] for j in range(p)}
    columns = {name: x[:, None] for name, x in table.items()}
    if kind in ("grouped", "nested", "wide"):
        fine = rng.permutation(n) % (3 if kind == "wide" else 6)
        for name in ("x1", "x4", "x5"):
            level = rng.integers(0, 3, n) if kind == "grouped" else fine // int(name[1]) * 2
            table[name], columns[name] = level.astype(str), np.eye(12)[level]
            y = y + 0.3 * rng.normal(size=12)[level]
    return table | {"y": y}, columns, y


def rss(columns, y, terms):
    X = np.column_stack([np.ones(len(y)), *(columns[term] for term in terms)])
    return np.square(y - X @ np.linalg.lstsq(X, y, rcond=1e-10)[0]).sum()


KINDS = ["dense", "correlated", "noise", "dependent", "grouped", "nested", "wide"]


@pytest.mark.one_in(5)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_best_subset_equals_enumeration(kind, seed):
    table, columns, y = problem(kind, seed)
    force = ["x4"] * (seed == 3)
    method = uc.BestSubset(force=force, max_size=4 if kind == "wide" else None)
    curve = uc.fit(table, "y", method, cv=None).curve
    assert curve["proven"].all()
    for size, terms, error in curve["knob", "terms", "train"].iter_rows():
        subsets = (s for s in combinations(columns, size) if set(force) <= set(s))
        least = min(rss(columns, y, subset) for subset in subsets)
        assert len(terms) == size
        assert abs(error * len(y) - least) < 1e-9 * len(y) * y.var()
        assert abs(rss(columns, y, terms) - least) < 1e-9 * len(y) * y.var()


@pytest.mark.parametrize("kind", KINDS)
def test_each_greedy_step_is_the_best_one(kind):
    table, columns, y = problem(kind, 1)
    for method in ["forward", "backward"][: 1 if kind == "wide" else 2]:
        sets = [set(terms) for terms in uc.fit(table, "y", method, cv=None).curve["terms"]]
        sets = sets if method == "forward" else sets[::-1]
        for before, after in pairwise(sets):
            moves = before if method == "backward" else set(columns) - before
            least = min(rss(columns, y, before ^ {term}) for term in moves)
            assert rss(columns, y, after) < least + 1e-9 * len(y) * y.var()


def test_a_search_that_is_cut_short_repeats_and_bounds_its_gap():
    X, _ = gaussian(100, 36, rho=0.8)
    y = np.random.default_rng(5).normal(size=100)
    exact = uc.fit(X, y, "best-subset", cv=None).curve
    one, two = (uc.fit(X, y, uc.BestSubset(budget=6000), cv=None, jobs=j) for j in (1, 2))
    assert one.curve.equals(two.curve)
    assert exact["proven"].all()
    assert not one.curve["proven"].all()
    assert "not-proven" in codes(one)
    assert (exact["train"] <= one.curve["train"] * (1 + 1e-9)).all()
    assert (exact["train"] >= one.curve["train"] * (1 - one.curve["gap"] - 1e-9)).all()


def test_a_search_in_lanes_finds_what_enumeration_of_small_sizes_does():
    X, _ = gaussian(60, 45, rho=0.9)
    y = X @ np.random.default_rng(5).normal(size=45)
    curve = uc.fit(X, y, uc.BestSubset(max_size=3), cv=None).curve
    Z, centred = X - X.mean(axis=0), y - y.mean()
    least = min(np.linalg.lstsq(Z[:, s], centred)[1][0] for s in combinations(range(45), 3))
    assert_close(curve["train"][3] * 60, least, 1e-10)


@pytest.mark.parametrize(
    "method", [uc.Forward(), uc.Backward(), uc.Stepwise(), uc.Stepwise(start="full")]
)
def test_an_interaction_keeps_its_main_effects(method):
    table = mixed(gaps=False).with_columns(
        y=pl.col("a") * pl.col("b") + 0.5 * pl.sum_horizontal("a", "b") + pl.col("w") / 9
    )
    sets = uc.fit(table, "y ~ a * b + count", method).curve["terms"]
    assert any("a:b" in terms for terms in sets)
    assert all({"a", "b"} <= set(terms) for terms in sets if "a:b" in terms)


def test_a_forced_term_is_in_at_every_size():
    curve = uc.fit(mixed(), "y", uc.Backward(force="flag")).curve
    assert curve["knob"][0] == 1
    assert all("flag" in terms for terms in curve["terms"])
    with pytest.raises(uc.InputError, match="Did you mean 'flag'"):
        uc.fit(mixed(), "y", uc.Forward(force=["flg"]))


def test_with_more_columns_than_rows_the_size_is_capped_and_criteria_are_refused():
    X, y = gaussian(6, 10)
    assert uc.fit(X, y, "forward").curve["knob"].max() < 5
    with pytest.raises(uc.InputError, match="undefined"):
        uc.fit(X, y, "forward", select="cp")
    with pytest.raises(uc.InputError, match="Forward selection"):
        uc.fit(X, y, "backward")
    assert "cut-short" in codes(uc.fit(*gaussian(20, 100), "stepwise"))


@pytest.mark.exhaustive
def test_selection_from_noise_does_not_beat_the_baseline():
    methods = ["lasso", "relaxed-lasso", "forward", "stepwise", uc.BestSubset(max_size=2)]
    excess = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        result = uc.compare(rng.normal(size=(40, 500)), rng.normal(size=40), methods, cv=4)
        excess.append(result.leaderboard.sort("method")["error"].to_numpy() / result.baseline - 1)
    assert (np.mean(excess, axis=0) > -2 * np.std(excess, axis=0, ddof=1) / np.sqrt(6)).all()
