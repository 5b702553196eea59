from itertools import combinations

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import assert_close, cases, gaussian, mixed, table_of

import ucurve as uc

NUMERIC = "hitters_two", "hitters_all", "hitters_deep", "carseats_sales", "carseats_sales_deep"


@cases("trees", *NUMERIC)
def test_reference(case):
    table, expected = table_of(case), case["expected"]
    exact, root, n = expected["exact"], expected["root_risk"], len(table)
    method = uc.Tree(min_split=case["minsplit"], min_leaf=case["minbucket"])
    model = uc.fit(table, case["target"], method, cv=case["folds"]["ids"])
    assert (model.curve["df"] - 1).to_list() == exact["nsplit"]
    assert_close(model.curve["train"] * n / root, exact["rel_error"], 1e-9)
    alphas = np.array(exact["alpha"]) / n
    assert_close(model.curve["knob"][1:], np.sqrt(alphas[1:] * alphas[:-1]), 1e-9)
    tie_free = np.array(exact["nsplit"]) <= expected["ties"]["xerror_tie_free_to_nsplit"]
    xerror = model.curve["cv"].to_numpy() * n / root
    assert_close(xerror[tie_free], np.array(exact["xerror"])[tie_free], 1e-9)

    pruned, nodes = model.at(case["pruned_cp"] * root / n), expected["pruned"]["nodes"]
    ours = sorted(pruned.nodes.select("rows", "prediction", "rss").rows())
    assert_close(ours, sorted((node["n"], node["value"], node["risk"]) for node in nodes), 1e-9)
    assert_close(pruned.predict(table[:30]), expected["pruned"]["first_rows_prediction"], 1e-9)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"max_depth": 3}, {"max_depth": 3}),
        ({"min_split": 40}, {"min_samples_split": 40}),
        ({"min_gain": 0.01}, {"min_impurity_decrease": 0.01}),
    ],
)
def test_every_pruning_equals_scikit_learn(ours, theirs):
    X, y = gaussian(300, 4)
    X, w = X.astype(np.float32), np.random.default_rng(1).uniform(0.5, 2, 300)
    y /= np.sqrt(np.cov(y, aweights=w, ddof=0))  # Gains are then shares of the root's RSS.
    model = uc.fit(X, y, uc.Tree(min_leaf=5, **ours), weights=w)
    for alpha, leaves in model.curve.select("knob", "df")[::4].iter_rows():
        peer = DecisionTreeRegressor(min_samples_leaf=5, ccp_alpha=alpha, **theirs).fit(X, y, w)
        assert leaves == peer.get_n_leaves()
        assert_close(model.at(alpha).predict(X), peer.predict(X), 1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_a_category_is_split_as_well_as_by_trying_every_subset(seed):
    rng = np.random.default_rng(seed)
    level, y = rng.choice(list("abcdef"), 60), rng.normal(size=60)
    stump = uc.fit({"g": level, "y": y}, "y", uc.Tree(grid=[0], max_depth=1, min_leaf=1), cv=None)
    sides = (np.isin(level, some) for size in (1, 2, 3) for some in combinations("abcdef", size))
    least = min(y[s].var() * s.sum() + y[~s].var() * (~s).sum() for s in sides)
    assert_close(stump.figures["train"] * 60, least, 1e-12)


@pytest.mark.parametrize(
    "x", [1.7e9 + np.arange(4.0), 1e-9 * np.arange(4.0), 1 + np.arange(4) * np.finfo(float).eps]
)
def test_distinct_values_never_merge(x):
    model = uc.fit(x, [0, 0, 2, 2.0], uc.Tree(grid=[0], min_leaf=1), cv=None, task="regression")
    assert model.df == 2
    assert model.predict(x).tolist() == [0, 0, 2, 2]


def test_a_tie_goes_to_the_first_column_and_the_threshold_goes_right():
    x, method = np.arange(4.0), uc.Tree(grid=[0], min_leaf=1)
    model = uc.fit(np.column_stack([x, x]), [0, 0, 1, 1], method, cv=None, task="regression")
    assert model.predict([[0, 3], [1.5, 0]]).tolist() == [0, 1]


def test_rules_and_importance_tell_of_the_splits():
    table = pl.DataFrame({"x": np.arange(40), "g": list("ab" * 20), "noise": 1 - np.eye(40)[0]})
    table = table.with_columns(y=10.0 * (pl.col("x") >= 20) + 2 * (pl.col("g") == "b"))
    model = uc.fit(table, "y", "tree")
    assert model.rules().splitlines()[:3] == [
        "all rows (40 rows)",
        "|  x < 19.5 (20 rows)",
        "|  |  g is a: y = 0 (10 rows)",
    ]
    assert model.importance.select("variable", "gain").rows() == [
        ("x", 1000),
        ("g", 40),
        ("noise", 0),
    ]


def test_a_level_that_a_node_never_saw_gets_the_nodes_mean():
    table = mixed().select("colour", "y")
    model = uc.fit(table, "y", uc.Tree(grid=[0]))
    assert_close(model.predict({"colour": ["mauve"]}), [table["y"].mean()], 1e-13)


@cases("trees", "carseats_high")
def test_reference_classes(case):
    table, expected = table_of(case), case["expected"]
    exact, root, n = expected["exact"], expected["root_risk"], len(table)
    method = uc.Tree(
        min_split=case["minsplit"], min_leaf=case["minbucket"], prune="error", smoothing=0
    )
    model = uc.fit(table, case["target"], method, cv=case["folds"]["ids"], loss="misclassification")
    assert (model.curve["df"] - 1).to_list() == exact["nsplit"]
    assert_close(model.curve["train"] * n / root, exact["rel_error"], 1e-9)
    tie_free = np.array(exact["nsplit"]) <= expected["ties"]["xerror_tie_free_to_nsplit"]
    assert_close(
        model.curve["cv"].filter(tie_free) * n / root, np.array(exact["xerror"])[tie_free], 1e-9
    )
    pruned = model.at(case["pruned_cp"] * root / n)
    nodes = [(node["n"], node["value"], node["risk"]) for node in expected["pruned"]["nodes"]]
    assert sorted(pruned.nodes["rows", "prediction", "loss"].rows()) == sorted(nodes)
    assert pruned.predict(table[:30]).tolist() == expected["pruned"]["first_rows_prediction"]
    assert_close(pruned.predict_proba(table[:30]), expected["pruned"]["first_rows_prob"], 1e-9)


@pytest.mark.parametrize(
    ("criterion", "loss", "unit"), [("gini", "brier", 1), ("entropy", "log", np.log(2))]
)
def test_pruning_by_the_scored_loss_equals_scikit_learn(criterion, loss, unit):
    X, y = gaussian(300, 4)
    X, y = X.astype(np.float32), np.digitize(y, [-1, 1]).astype(str)
    w = np.random.default_rng(1).uniform(0.5, 2, 300)
    model = uc.fit(
        X, y, uc.Tree(min_leaf=8, criterion=criterion, smoothing=0), weights=w, loss=loss
    )
    for alpha in model.curve["knob"][:-1:3]:
        peer = DecisionTreeClassifier(
            criterion=criterion, min_samples_leaf=8, ccp_alpha=alpha / unit
        )
        assert_close(model.at(alpha).predict_proba(X), peer.fit(X, y, w).predict_proba(X), 1e-12)


@pytest.mark.parametrize(("classes", "levels"), [(2, "abcdefghijklm"), (4, "abcdefg")])
def test_a_category_is_split_among_classes_as_well_as_by_trying_every_subset(classes, levels):
    rng = np.random.default_rng(0)
    level, y = rng.choice(list(levels), 200), rng.integers(0, classes, 200)
    method = uc.Tree(grid=[0], max_depth=1, min_leaf=1)
    stump = uc.fit({"g": level, "y": y.astype(str)}, "y", method, cv=None)
    left = stump.predict_proba({"g": level})[:, 0] == stump.predict_proba({"g": level[:1]})[0, 0]

    def gini(side):
        return sum(
            len(part) - np.square(np.bincount(part)).sum() / len(part)
            for part in (y[side], y[~side])
        )

    subsets = (
        some for size in range(1, len(levels) // 2 + 1) for some in combinations(levels, size)
    )
    assert_close(gini(left), min(gini(np.isin(level, some)) for some in subsets), 1e-12)
