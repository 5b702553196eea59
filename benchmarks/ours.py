"""ucurve on each workload, through the public API.

A contender does the job and returns a function that measures its answer, which is not timed.
"""

import numpy as np

import ucurve as uc
from benchmarks import measures
from benchmarks.measures import PLACE, folds


def lasso(X, y, family=None):
    model = uc.fit(X, y, "lasso", cv=folds(y), family=family)

    def measure():
        there = model.at(model.curve["knob"][PLACE])
        estimates = there.coefficients["estimate"].to_numpy()
        return measures.lasso_objective(X, y, there.knob, estimates[0], estimates[1:])

    return measure


def ridge(X, y):
    model = uc.fit(X, y, uc.Ridge(grid=np.geomspace(1e-2, 1e6, 100)), cv="loo")
    return lambda: model.figures["cv"]


def subsets(X, y):
    curve = uc.fit(X, y, "best-subset", cv=None).curve
    return lambda: curve["train"][1:].sum() * len(y) if curve["proven"].all() else np.inf


def forward(X, y):
    model = uc.fit(X, y, "forward", cv=folds(y))
    return lambda: model.curve["cv"][1:].sum()


def tree(X, y):
    model = uc.fit(X, y, uc.Tree(min_leaf=5), cv=folds(y))
    return lambda: model.figures["cv"]


def knn(X, y):
    model = uc.fit(X, y, "knn", cv="loo")
    return lambda: model.curve["cv"].sum()


def smoother(X, y):
    model = uc.fit(X, y, "smoothing-spline", cv=None, select="gcv")
    return lambda: model.figures["gcv"]


def additive(X, y):
    model = uc.fit(X, y, "additive", cv=None)
    return lambda: measures.distance_from_truth(X, model.predict(X))


def bootstrap(X, y):
    table = uc.fit(X, y, "linear", cv=None).bootstrap(2000).table
    return lambda: measures.distance_from_sandwich(X, y, table["se"].to_numpy())


def fixed_effects(X, y):
    table = dict(zip("abcde", X.T, strict=False)) | {"y": y}
    table |= {"firm": X[:, 5].astype(int), "year": X[:, 6].astype(int)}
    model = uc.fit(table, "y ~ a + b + c + d + e | firm + year", group="firm", cv=None)
    return lambda: model.statistics["rss"]
