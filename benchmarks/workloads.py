"""Each workload: its data, our call, and its peers. A peer named by a string is in peers.R."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks import data, ours, peers, processes


@dataclass(frozen=True)
class Workload:
    data: Callable | None
    measure: str
    ours: Callable
    peers: dict[str, Callable | str]
    target: float | None = None  # The ratio to reach, against the first peer.
    slack: float = 1e-9  # How much worse our measure may be, relatively, and count as equal.


WORKLOADS = {
    "lasso-tall": Workload(
        partial(data.correlated, 100_000, 200),
        "objective",
        ours.lasso,
        {"LassoCV": peers.lasso_cv, "cv.glmnet": "lasso", "adelie": peers.adelie},
        target=15,
    ),
    "lasso-wide": Workload(
        partial(data.correlated, 500, 10_000),
        "objective",
        ours.lasso,
        {"cv.glmnet": "lasso", "adelie": peers.adelie},
        target=3,
    ),
    "logistic-lasso": Workload(
        partial(data.binary, 20_000, 100),
        "objective",
        ours.lasso,
        {"cv.glmnet": "lasso", "adelie": peers.adelie},
        target=4,
    ),
    "poisson-lasso": Workload(
        partial(data.counts, 20_000, 100),
        "objective",
        partial(ours.lasso, family="poisson"),
        {"cv.glmnet": "lasso"},
        target=4,
    ),
    "ridge": Workload(
        partial(data.correlated, 100_000, 200),
        "least LOOCV",
        ours.ridge,
        {"RidgeCV": peers.ridge_cv},
        target=15,
    ),
    "subset-40": Workload(
        partial(data.correlated, 1_000, 40), "summed RSS", ours.subsets, {"leaps": "subsets"}, 75
    ),
    "subset-60": Workload(partial(data.correlated, 1_000, 60), "summed RSS", ours.subsets, {}),
    "forward": Workload(
        partial(data.correlated, 20_000, 100), "summed CV", ours.forward, {"leaps": "forward"}, 15
    ),
    "tree": Workload(
        partial(data.friedman, 100_000, 20),
        "least CV",
        ours.tree,
        {"rpart": "tree"},
        target=20,
        slack=1e-3,  # rpart takes the least over thousands of prunings, and we over 100.
    ),
    "knn": Workload(
        partial(data.friedman, 50_000, 8),
        "summed LOOCV",
        ours.knn,
        {"cKDTree": peers.kd_tree, "FNN": "knn"},
        target=3,
    ),
    "smoother": Workload(
        partial(data.wave, 100_000), "GCV", ours.smoother, {"smooth.spline": "smoother"}, target=6
    ),
    "additive": Workload(
        partial(data.friedman, 50_000, 10),
        "MSE from the truth",
        ours.additive,
        {"bam": "additive"},
        target=3,
    ),
    "bootstrap": Workload(
        partial(data.correlated, 10_000, 20),
        "se's gap from the sandwich",
        ours.bootstrap,
        {"boot": "bootstrap"},
        target=10,
        slack=0.5,  # Both gaps are Monte Carlo error, and their ratio has an sd of a quarter.
    ),
    "fixed-effects": Workload(
        partial(data.panel, 2_000_000, 100_000),
        "RSS",
        ours.fixed_effects,
        {"feols": "fixed_effects"},
        target=1,
    ),
    "compare": Workload(
        None,
        "nested MSE",
        processes.compare,
        {"scikit-learn": processes.nested_search},
        target=4,
    ),
    **{
        name: Workload(
            None,
            "nested error",
            partial(processes.first_run, example),
            {"second run": partial(processes.second_run, example)},
            target=1 / 3,
        )
        for name, example in (("first-run", "diabetes"), ("first-classes", "breast-cancer"))
    },
}
