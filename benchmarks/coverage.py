"""How often compare's intervals hold the truth: python -m benchmarks.coverage [--runs 200].

The truth is the chosen model's error on 20,000 fresh rows.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import ucurve as uc

METHODS = ["ridge", "lasso", "forward", "additive", "knn", "tree"]
CLASS_METHODS = ["linear", "ridge", "additive", "knn", "tree"]
NOISES = ("linear", "curved", "pure noise", "t(5) noise", "heteroscedastic", "two classes")
SCENARIOS = [
    *((truth, 200) for truth in NOISES),
    *((truth, 500) for truth in ("heteroscedastic", "two classes", "interacting")),
    ("curved", 2000),
    *((truth, 60) for truth in (*NOISES, "p > n")),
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
        others = (true_error(model, new, fresh) for model in result.models.values())
        is_best_tied = result.leaderboard["tied"][int(np.argmin(list(others)))]
        page = result.to_dict()["page"] if lines else None
        is_held = (
            page["low"] <= true_error(result.page, new, fresh) <= page["high"] if page else np.nan
        )
    (low, high), plain = result.interval, 1.96 * result._ranking.estimate.se
    return {
        "covered": low <= true <= high,
        "page": is_held,
        "tied": is_best_tied,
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
    parser.add_argument("--lines", type=int, default=0, help="those of a page to score too")
    given = parser.parse_args()
    print(
        "| Truth | n | 95% interval | The page's | Best is tied | Plain interval | Width "
        "| 90% prediction | error / truth | cv / truth |"
    )
    print("| --- |" + " ---: |" * 9)
    widths = []
    for truth, n in [SCENARIOS[k] for k in given.only or range(len(SCENARIOS))]:
        run = delayed(partial(trial, truth, n, default=given.default, lines=given.lines))
        runs = Parallel(given.jobs)(map(run, range(given.runs)))
        columns = {name: np.array([run[name] for run in runs], dtype=float) for name in runs[0]}
        shares = {
            name: f"{100 * x.mean():.1f} ± {100 * x.std() / np.sqrt(len(x)):.1f}".replace(
                "nan ± nan", ""
            )
            for name, x in columns.items()
        }
        widths.append(columns["width"].mean())
        print(
            f"| {truth} | {n:,} | {shares['covered']} | {shares['page']} | {shares['tied']} "
            f"| {shares['plain']} | {widths[-1]:.2f} | {shares['predicted']} "
            f"| {columns['error'].mean():.2f} | {columns['cv'].mean():.2f} |",
            flush=True,
        )
    print(f"\nMean width: {np.mean(widths):.2f} times the plain interval's.")


if __name__ == "__main__":
    main()
