"""Trees, k-NN and the smoother of each family, against slow and obvious twins."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar
from statsmodels.genmod import families
from support import FAMILIES, as_family, assert_close, mixed

import ucurve as uc

ORACLES = {
    "poisson": families.Poisson(),
    "gamma": families.Gamma(families.links.Log()),
    "tweedie": families.Tweedie(var_power=1.5),
    "binomial": families.Binomial(),
}
pytestmark = pytest.mark.parametrize("family", FAMILIES)


def arrays(table):
    e = table["e"].to_numpy() if "e" in table else np.ones(len(table))
    return table["y"].to_numpy(), table["w"].to_numpy() / table["w"].mean(), e


def best_rate(family, y, w, e):
    """The rate of least deviance and that deviance, by search and not by formula."""
    if not y.any() or (family == "binomial" and y.all() and (y == 1).all()):
        return y[0], 0.0

    def deviance(log_rate):
        return ORACLES[family].deviance(y, e * np.exp(log_rate), var_weights=w)

    bounds = -12, -1e-9 if family == "binomial" else 6
    found = minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-9})
    return np.exp(found.x), found.fun


def splits(table, rows):
    """Every way to part these rows by one predictor."""
    for name in ("a", "count"):
        x = table[name].to_numpy()
        yield from (rows & (x < value) for value in np.unique(x[rows])[1:])
    colour = table["colour"].to_numpy()
    for size in (1, 2):
        for some in combinations(np.unique(colour[rows]), size):
            yield rows & np.isin(colour, some)


def prunings(family, table, rows, depth):
    """Grow by trying every split, and list each subtree's leaves, deviance and rates."""
    y, w, e = arrays(table)

    def node(rows):
        return best_rate(family, y[rows], w[rows], e[rows])

    rate, deviance = node(rows)
    found = [(1, deviance, rate * rows)]
    allowed = [left for left in splits(table, rows) if 5 <= left.sum() <= rows.sum() - 5]
    if depth and allowed and deviance:
        left = min(allowed, key=lambda left: node(left)[1] + node(rows & ~left)[1])
        sides = (prunings(family, table, side, depth - 1) for side in (left, rows & ~left))
        lefts, rights = sides
        found += [tuple(map(np.add, one, other)) for one in lefts for other in rights]
    return found


def test_a_tree_splits_and_prunes_by_deviance(family):
    table, given = as_family(mixed(60, seed=2).drop("b", "flag"), family)
    subtrees, e = prunings(family, table, np.ones(60, bool), 3), arrays(table)[2]
    model = uc.fit(table, "y", uc.Tree(max_depth=3, smoothing=0), weights="w", cv=None, **given)
    assert len(model.curve) > 3
    for alpha, leaves, train in model.curve["knob", "df", "train"].iter_rows():
        size, deviance, rates = min(subtrees, key=lambda tree: tree[1] + alpha * 60 * tree[0])
        assert leaves == size
        assert_close(train * 60, deviance, 1e-9)
        assert_close(model.at(alpha).predict(table), rates * e, 1e-6)  # The search's accuracy.


@pytest.mark.parametrize("smoothing", [0, 1])
def test_knn_takes_the_best_rate_of_the_nearest_rows(family, smoothing):
    table, given = as_family(mixed(50).select("a", "w", "y"), family)
    (y, w, e), x = arrays(table), table["a"].to_numpy()
    model = uc.fit(table, "y", uc.KNN(grid=[4], smoothing=smoothing), weights="w", cv=None, **given)
    # The prior is one more row, at the overall rate, that weighs as much as so many average ones.
    power, overall = {"gamma": 2, "tweedie": 1.5}.get(family, 1), best_rate(family, y, w, e)[0]
    ends = [(y == end).sum() for end in ((0, 1) if family == "binomial" else (0,))]
    prior = smoothing * sum(n / (50 - n) for n in ends) * np.mean(w * e ** (2 - power))
    expected = []
    for point in (new := np.linspace(-2, 2, 9)):
        near = np.argsort(np.abs(x - point))[:4]
        more = (overall, prior, 1) if prior else ([], [], [])
        expected.append(best_rate(family, *map(np.append, (y[near], w[near], e[near]), more))[0])
    assert_close(model.predict({"a": new, "e": np.ones(9)}), expected, 1e-6)


def test_the_smoother_minimises_its_penalised_deviance(family):
    table, given = as_family(mixed(40).select("a", "w", "y").sort("a"), family)
    table = table.with_columns(a=pl.col("a") + np.linspace(0, 2, 40))  # No two are very close.
    (y, w, e), x, oracle = arrays(table), table["a"].to_numpy(), ORACLES[family]
    model = uc.fit(table, "y", uc.SmoothingSpline(penalty=[0.7]), weights="w", cv=None, **given)

    def working(mean):
        return w / (oracle.link.deriv(mean) ** 2 * oracle.variance(mean))

    # ∫g″² is a quadratic form in g's values, and g″ is linear between them.
    second, h = CubicSpline(x, np.eye(40), bc_type="natural")(x, 2), np.diff(x)[:, None]
    mid, change = (second[1:] + second[:-1]) / 2, np.diff(second, axis=0)
    K = (h * mid).T @ mid + (h * change).T @ change / 12
    scale = working(e * best_rate(family, y, w, e)[0]).mean()
    mean = model.predict(table)
    g = oracle.link(mean / e)
    assert_close(0.7 * scale * K @ g, working(mean) * oracle.link.deriv(mean) * (y - mean), 1e-6)
    W = np.diag(working(mean))
    if family in ("poisson", "binomial"):  # For these the curvature is its own expectation.
        assert_close(model.df, np.trace(np.linalg.solve(W + 0.7 * scale * K, W)), 1e-5)
