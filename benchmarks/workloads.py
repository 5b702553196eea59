"""Each workload: its data, our call, and its peers.

A contender does the job and returns a function that measures its answer, so that measuring is not
timed. Smaller is better. A peer given as a string is the function of that name in peers.R.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import ucurve as uc
from benchmarks import data


@dataclass(frozen=True)
class Workload:
    data: Callable
    measure: str
    ours: Callable
    peers: dict[str, Callable | str]
    target: float
    slack: float = 1e-9  # How much worse our measure may be, relatively, and count as equal.


def folds(y):
    return np.arange(len(y)) % 10


def lasso_objective(X, y, penalty, slopes):
    residual = y - X @ slopes
    return residual.var() / 2 + penalty * np.abs(slopes * X.std(axis=0)).sum()


def our_lasso(X, y):
    model = uc.fit(X, y, "lasso", cv=folds(y))
    slopes = model.coefficients["estimate"][1:].to_numpy()
    return lambda: lasso_objective(X, y, model.knob, slopes)


def lasso_cv(X, y):
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import PredefinedSplit

    sd = X.std(axis=0)
    peer = LassoCV(alphas=100, eps=1e-4, cv=PredefinedSplit(folds(y)), n_jobs=-1).fit(X / sd, y)
    return lambda: lasso_objective(X, y, peer.alpha_, peer.coef_ / sd)


def our_tree(X, y):
    model = uc.fit(X, y, uc.Tree(min_leaf=5), cv=folds(y))
    return lambda: model.figures["cv"]


def our_subsets(X, y):
    curve = uc.fit(X, y, "best-subset", cv=None).curve
    assert curve["proven"].all()
    return lambda: curve["train"][1:].sum() * len(y)


def our_forward(X, y):
    model = uc.fit(X, y, "forward", cv=folds(y))
    return lambda: model.curve["cv"][1:].sum()


WORKLOADS = {
    "lasso-tall": Workload(
        partial(data.correlated, 100_000, 200),
        "objective at the chosen λ",
        our_lasso,
        {"LassoCV": lasso_cv},
        target=15,
    ),
    "subset-40": Workload(
        partial(data.correlated, 1_000, 40),
        "RSS summed over sizes",
        our_subsets,
        {"leaps": "subsets"},
        target=75,
    ),
    "subset-60": Workload(
        partial(data.correlated, 1_000, 60), "RSS summed over sizes", our_subsets, {}, target=0
    ),
    "forward": Workload(
        partial(data.correlated, 20_000, 100),
        "CV error summed over sizes",
        our_forward,
        {"leaps": "forward"},
        target=15,
    ),
    "tree": Workload(
        partial(data.friedman, 100_000, 20),
        "least CV error",
        our_tree,
        {"rpart": "tree"},
        target=20,
        slack=1e-3,  # rpart takes the least over thousands of prunings, and we over 100.
    ),
}
