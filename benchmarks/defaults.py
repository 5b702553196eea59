"""Whether the defaults are right, and leave sound data alone: python -m benchmarks.defaults.

The first table gives how often a slope's 95% interval holds its true value, which is 0. The second
gives how often each rule acts on data that calls for none.
"""

import argparse
import warnings
from collections import Counter

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy.signal import lfilter

import ucurve as uc


def in_groups(rng, sizes, *, treated=None, classes=False):
    """x and half of the noise belong to the group. x may mark a few ``treated`` groups."""
    g = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=len(sizes))[g] if treated is None else 1.0 * (g < treated)
    y = rng.normal(size=len(sizes))[g] + rng.normal(size=len(g))
    return {"g": g, "x": x, "y": y > 0 if classes else y}, {"group": "g"}


def in_time(rng, n, likeness=0.7):
    x, y = lfilter([1], [1, -likeness], rng.normal(size=(2, n + 50)))[:, 50:]
    return {"t": np.arange(n), "x": x, "y": y}, {"time": "t"}


def overdispersed(rng, n, shape):
    y = rng.poisson(10 * rng.gamma(shape, 1 / shape, n))
    return {"x": rng.normal(size=n), "y": y}, {"family": "poisson"}


def overdispersed_shares(rng, n):
    y = rng.binomial(20, rng.beta(3, 3, n)) / 20
    rows = {"x": rng.normal(size=n), "y": y, "trials": np.full(n, 20)}
    return rows, {"family": "binomial", "weights": "trials"}


def uneven(rng, x, scale):
    return {"x": x, "y": scale(x) * rng.normal(size=len(x))}, {}


TROUBLED = {
    "8 groups of 25": lambda rng: in_groups(rng, [25] * 8),
    "8 groups of 5 to 110": lambda rng: in_groups(rng, [5, 5, 10, 10, 15, 20, 25, 110]),
    "8 groups, of which 3 are treated": lambda rng: in_groups(rng, [25] * 8, treated=3),
    "40 groups of 25": lambda rng: in_groups(rng, [25] * 40),
    "40 groups, two classes": lambda rng: in_groups(rng, [25] * 40, classes=True),
    "serial correlation of 0.7, 100 rows": lambda rng: in_time(rng, 100),
    "serial correlation of 0.7, 1,000 rows": lambda rng: in_time(rng, 1000),
    "counts with 11 times the variance": lambda rng: overdispersed(rng, 400, 1),
    "counts with 1.5 times the variance, 100 rows": lambda rng: overdispersed(rng, 100, 20),
    "overdispersed shares": lambda rng: overdispersed_shares(rng, 200),
    "4 times the noise in a tenth of the rows": lambda rng: uneven(
        rng, 1.0 * (np.arange(400) < 40), lambda x: 1 + 3 * x
    ),
    "noise in proportion to the size of x, 100 rows": lambda rng: uneven(
        rng, rng.normal(size=100), np.abs
    ),
    "noise in proportion to a skewed x": lambda rng: uneven(
        rng, rng.lognormal(size=400), lambda x: x
    ),
}


def holds_zero(name, seed):
    """By default, and with classical errors."""
    rows, given = TROUBLED[name](np.random.default_rng(seed))
    with warnings.catch_warnings(action="ignore"):
        models = (
            uc.fit(rows, "y ~ x", uc.Linear(se=se), cv=None, jobs=1, **given)
            for se in ("auto", "classical")
        )
        return [model.coefficients["p"][1] > 0.05 for model in models]


def sound_table(rng, target):
    """Independent rows in the order of their dates, with columns of all the usual kinds."""
    n = int(rng.choice([40, 150, 600, 2500]))
    x, amount, age = rng.normal(size=n), rng.lognormal(size=n).round(2), rng.integers(18, 70, n)
    kind = rng.choice(["a", "b", "c"], n)
    day = np.datetime64("2020-01-01") + np.sort(rng.integers(0, 1000, n))
    signal = 0.5 * x + 0.01 * age + 0.3 * (kind == "b")
    y, given = {
        "numbers": (signal + rng.normal(size=n), {}),
        "heavy tails": (signal + rng.standard_t(5, n), {}),
        "counts": (rng.poisson(np.exp(signal)), {"family": "poisson"}),
        "two classes": (signal + rng.logistic(size=n) > 0.5, {}),
    }[target]
    return pl.DataFrame(
        {"day": day, "x": x, "amount": amount, "age": age, "kind": kind, "y": y}
    ), given


def rules_that_act(target, seed):
    table, given = sound_table(np.random.default_rng(seed), target)
    try:
        with warnings.catch_warnings(action="ignore"):
            model = uc.fit(table, "y", cv=5, jobs=1, **given)
    except uc.InputError:
        return ["refusal"]
    fit = model._training.with_noise()
    acts = {
        "robust errors": fit.model.inference.robust is not None,
        "uneven ranges": fit.noise is not None and fit.noise.is_uneven,
        "grouped folds": fit.validation.grouped,
        "forward folds": fit.validation.scheme == "time",
        "a column left out": len(model.predictors) < 5,
        "a code for missing": bool(fit.recipe.na_values),
    }
    return [rule for rule, acted in acts.items() if acted]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    seeds, parallel = range(given.runs), Parallel(given.jobs)
    print("| Data | Default | Classical |\n| --- | ---: | ---: |")
    for name in TROUBLED:
        held = np.mean(parallel(delayed(holds_zero)(name, seed) for seed in seeds), axis=0)
        print(f"| {name} | {held[0]:.1%} | {held[1]:.1%} |", flush=True)
    print("\n| Target | Rules that acted |\n| --- | --- |")
    for target in ("numbers", "heavy tails", "counts", "two classes"):
        runs = parallel(delayed(rules_that_act)(target, seed) for seed in seeds)
        acted = Counter(rule for rules in runs for rule in rules)
        shares = (f"{rule} {times / given.runs:.1%}" for rule, times in acted.most_common())
        print(f"| {target} | {', '.join(shares) or 'none'} |", flush=True)


if __name__ == "__main__":
    main()
