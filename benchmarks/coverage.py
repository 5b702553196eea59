"""How often compare's intervals hold the truth: python -m benchmarks.coverage [--runs 200].

The truth is the chosen model's error on 20,000 fresh rows.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import ucurve as uc

METHODS = ["ridge", "lasso", "forward", "pairwise", "knn", "tree"]
CLASS_METHODS = ["linear", "ridge", "pairwise", "knn", "tree"]
SCENARIOS = [
    *((truth, n) for truth in ("linear", "curved", "pure noise") for n in (60, 200)),
    *((truth, n) for truth in ("t(5) noise", "heteroscedastic") for n in (60, 500)),
    ("p > n", 60),
    ("two classes", 60),
    ("two classes", 500),
    ("curved", 2000),
    ("interacting", 500),
]


def draw(truth, n, rng):
    X = rng.normal(size=(n, 100 if truth == "p > n" else 8))
    line, noise = X[:, :3] @ [1.0, -0.7, 0.5], rng.normal(size=n)
    if truth == "two classes":
        return X, rng.random(n) < 1 / (1 + np.exp(-line))
    return X, {
        "curved": 2 * np.sin(1.5 * X[:, 0]) + np.abs(X[:, 1]) + noise,
        "interacting": line + X[:, 0] * X[:, 3] + noise,
        "pure noise": noise,
        "t(5) noise": line + rng.standard_t(5, n),
        "heteroscedastic": line + noise * (0.5 + np.abs(X[:, 0])),
    }.get(truth, line + noise)


def true_error(model, new, fresh):
    if fresh.dtype != bool:
        return np.mean((model.predict(new) - fresh) ** 2)
    p = model.predict_proba(new)[np.arange(len(new)), fresh * 1]
    return -np.log(np.maximum(p, 1e-15)).mean()


def trial(truth, n, seed, methods=None, *, default=False, lines=0):
    """One training set: what held the truth, and how far off the estimates were."""
    rng = np.random.default_rng([seed, n])
    (X, y), (new, fresh) = draw(truth, n, rng), draw(truth, 20_000, rng)
    with warnings.catch_warnings(action="ignore"):
        methods = methods or (CLASS_METHODS if y.dtype == bool else METHODS)
        result = uc.compare(X, y, None if default else methods, seed=seed, jobs=1, lines=lines)
        true, predicted = true_error(result.best, new, fresh), np.nan
        if y.dtype != bool:
            _, least, most = result.best.predict_interval(new, 0.9).to_numpy().T
            predicted = np.mean((least <= fresh) & (fresh <= most))
        page = result.to_dict()["page"]
        is_held = (
            page["low"] <= true_error(result.page, new, fresh) <= page["high"] if page else np.nan
        )
    (low, high), plain = result.interval, 1.96 * result._ranking.estimate.se
    return {
        "covered": low <= true <= high,
        "page": is_held,
        "plain": abs(result.error - true) <= plain,
        "width": (high - low) / (2 * plain),
        "predicted": predicted,
        "error": result.error / true,
        "cv": result.best.figures["cv"] / true,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--default", action="store_true", help="all methods, in a race")
    parser.add_argument("--only", type=int, nargs="*", help="rows of the table, from 0")
    given = parser.parse_args()
    print(
        "| Truth | n | 95% interval | The page's | Plain interval | Width "
        "| 90% prediction | error / truth | cv "
        "/ truth |"
    )
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    widths = []
    for truth, n in [SCENARIOS[k] for k in given.only or range(len(SCENARIOS))]:
        run = delayed(partial(trial, truth, n, default=given.default, lines=20))
        runs = Parallel(given.jobs)(map(run, range(given.runs)))
        found = {name: np.array([run[name] for run in runs], dtype=float) for name in runs[0]}
        shares = {
            name: f"{100 * x.mean():.1f} ± {100 * x.std() / np.sqrt(len(x)):.1f}".replace(
                "nan ± nan", ""
            )
            for name, x in found.items()
        }
        widths.append(found["width"].mean())
        print(
            f"| {truth} | {n:,} | {shares['covered']} | {shares['page']} | {shares['plain']} "
            f"| {widths[-1]:.2f} | {shares['predicted']} | {found['error'].mean():.2f} "
            f"| {found['cv'].mean():.2f} |",
            flush=True,
        )
    print(f"\nMean width: {np.mean(widths):.2f} times the plain interval's.")


if __name__ == "__main__":
    main()
