"""How often curves' bands and adjusted effects hold the truth.

python -m benchmarks.inference bands|adjusted [--runs 200]
"""

import argparse
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import ucurve as uc

CURVES = {
    "smooth": lambda x: np.sin(2 * x),
    "stepped": lambda x: 1.0 * (x > -0.7) - 0.8 * (x > 0.9),
    "flat": lambda x: 0 * x,
}


def bands(n, seed, *, classes=False):
    """The share of each curve that its band holds. A curve that is left out has no band."""
    rng = np.random.default_rng([seed, n])
    X = (rng.uniform(-1.4, 1.4, (n, 3)) + rng.uniform(-0.6, 0.6, (n, 1))).T
    eta = sum(f(x) for f, x in zip(CURVES.values(), X, strict=True))
    y = rng.logistic(size=n) < eta if classes else eta + rng.normal(size=n)
    model = uc.fit(dict(zip(CURVES, X, strict=True)), y, "pairwise", cv=5, jobs=1)
    shares, effects = dict.fromkeys(CURVES, np.nan), model.effects()
    for (name, f), x in zip(CURVES.items(), X, strict=True):
        if len(curve := effects.filter(term=name)):
            truth = f(curve["x"].to_numpy()) - f(x).mean()
            shares[name] = ((curve["low"] <= truth) & (curve["high"] >= truth)).mean()
    return shares


def confounded(truth, rng):
    """A table in which the dose adds 0.5, and the method to fit it by."""
    n, p = (500, 6) if truth == "curved" else (200, 120)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = 0.5 * X[:, j - 1] + np.sqrt(0.75) * X[:, j]
    if truth == "curved":
        hidden = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + X[:, 2] * X[:, 3] / 2
        of_dose, of_y = hidden, 1.5 * hidden + np.abs(X[:, 4])
    elif truth == "5 strong":
        of_dose, of_y = X[:, :100:20] @ np.full(5, 0.6), X[:, :100:20] @ np.full(5, 0.5)
    elif truth == "5 weak for y":
        of_dose, of_y = X[:, :5] @ np.full(5, 0.8), X[:, :5] @ np.full(5, 0.15)
    else:
        of_dose = of_y = X @ (1 / np.arange(1, p + 1) ** 2)
    dose = of_dose + rng.normal(size=n)
    dose = (dose > 0) * 1.0 if truth == "fading, two values" else dose
    table = {f"x{j}": x for j, x in enumerate(X.T)} | {"dose": dose}
    return table, 0.5 * dose + of_y + rng.normal(size=n), "pairwise" if p < 10 else "lasso"


def adjusted(truth, seed):
    """Whether the adjusted effect's interval holds 0.5, and that of a refit on what was chosen."""
    table, y, method = confounded(truth, np.random.default_rng(seed))
    model = uc.fit(table, y, method, cv=5, jobs=1)
    effect, chosen = model.adjusted_effect("dose").row(0, named=True), table
    if method == "lasso":
        chosen = {*model.coefficients.filter(model.coefficients["estimate"] != 0)["term"], "dose"}
    refit = uc.fit({name: table[name] for name in table if name in chosen}, y, cv=None)
    naive = refit.coefficients.filter(term="dose").row(0, named=True)
    return {
        "adjusted": effect["low"] <= 0.5 <= effect["high"],
        "naive refit": naive["low"] <= 0.5 <= naive["high"],
    }


STUDIES = {
    "bands": {
        f"{n:,} rows{', two classes' * classes}": partial(bands, n, classes=classes)
        for classes in (False, True)
        for n in (500, 5000)
    },
    "adjusted": {
        truth: partial(adjusted, truth)
        for truth in ("fading", "fading, two values", "5 strong", "5 weak for y", "curved")
    },
}


def quietly(trial, seed):
    with warnings.catch_warnings(action="ignore"):
        return trial(seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    for name, trial in STUDIES[given.study].items():
        runs = Parallel(given.jobs)(delayed(quietly)(trial, seed) for seed in range(given.runs))
        cells = []
        for key in runs[0]:
            x = 100 * np.array([run[key] for run in runs], dtype=float)
            x = x[~np.isnan(x)]
            cells.append(f"{key}: {x.mean():.1f} ± {x.std() / np.sqrt(len(x)):.1f} ({len(x)} runs)")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
