"""How well each way of estimating test error does it."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ucurve.api.fit import fit
from ucurve.data.rows import Partition
from ucurve.engines.workspace import Workspace
from ucurve.errors import check_whole
from ucurve.lab.experiment import (
    Experiment,
    generator,
    mean_and_error,
    predictions,
    repeat,
    sample_of,
    with_fixed_grid,
)
from ucurve.lab.truths import Function, make_truth
from ucurve.methods.base import Method
from ucurve.numerics.arrays import Floats
from ucurve.options import Client, ExperimentOptions
from ucurve.report.figures.style import BLUE, GREY
from ucurve.signatures import with_help_of

_SCHEMES: dict[str, dict[str, Any]] = {
    "validation set": {"cv": "holdout", "test_share": 0.5},
    "5-fold": {"cv": 5},
    "10-fold": {"cv": 10},
    "LOOCV": {"cv": "loo"},
}
_REPLICATES, _GOOD = 20, 1.05
_LOSSES = {"regression": "squared", "classification": "brier"}


@with_help_of(ExperimentOptions)
def resampling(
    method: str | Method = "knn",
    truth: str | Function = "sine",
    *,
    n: int = 100,
    p: int | None = None,
    noise: float = 1,
    correlation: float = 0,
    repetitions: int = 60,
    seed: int = 0,
    client: Client | None = None,
) -> Experiment:
    """Each estimate's bias and sd about the true error, and how often it picks a good knob.

    Returns:
        An :class:`Experiment`, with a ``table`` and a figure.

    Example:
        >>> uc.lab.resampling(repetitions=3).name
        'resampling'
    """
    world, rng = make_truth(truth, p, noise, correlation), generator(seed)
    n = check_whole("n", n, 20, 10_000)
    method, knobs = with_fixed_grid(method, *world.draw(n, rng), world.task)
    points = world.predictors(1_000, rng)
    loss = _LOSSES[world.task]

    def trial(rng: np.random.Generator) -> dict[str, Floats]:
        X, y = world.draw(n, rng)
        predicted = predictions(X, y, world.task, method, points)
        true = np.square(predicted - world.f(points)) + world.variance(points)
        errors = {"truth": true.mean(axis=1)}
        for name, scheme in _SCHEMES.items():
            fold_seed = int(rng.integers(2**32))
            model = fit(X, y, method, task=world.task, loss=loss, seed=fold_seed, jobs=1, **scheme)
            curve = model.curve
            errors[name] = curve["cv"].to_numpy()
        if "gcv" in curve:
            errors["GCV"] = curve["gcv"].to_numpy()
        errors["out of bag"] = _out_of_bag(X, y, world.task, method, knobs, rng)
        return errors | {".632": 0.368 * curve["train"].to_numpy() + 0.632 * errors["out of bag"]}

    runs = repeat(trial, check_whole("repetitions", repetitions, 2), seed, client=client)
    true = np.array([run.pop("truth") for run in runs])
    best, rows, misses = int(true.mean(axis=0).argmin()), [], {}
    for name in (name for name in runs[0] if all(name in run for run in runs)):
        estimates = np.array([run[name] for run in runs])
        misses[name] = estimates[:, best] - true[:, best]
        picked = true[np.arange(len(true)), np.nan_to_num(estimates, nan=np.inf).argmin(axis=1)]
        good = mean_and_error(picked <= _GOOD * true.min(axis=1))
        sd = estimates[:, best].std(ddof=1)
        rows.append((name, *map(float, (*mean_and_error(misses[name]), sd, *good))))
    columns = ["estimate", "bias", "bias_mc", "sd", "good_knob", "good_knob_mc"]
    table = pl.DataFrame(rows, columns, orient="row")

    def draw(figure: Figure) -> None:
        ax = figure.add_subplot(ylabel="estimate − true error")
        ax.axhline(0, color=GREY, lw=0.8)
        style: dict[str, Any] = {"medianprops": {"color": BLUE}, "flierprops": {"ms": 3}}
        ax.boxplot(list(misses.values()), tick_labels=list(misses), **style)

    about = (
        f"{method.label} on {repetitions:,} training sets of {n:,} rows. bias and sd are at the "
        f"knob that is best on average, whose true error is {true[:, best].mean():.3g}. "
        "good_knob is how often the knob picked was within 5% of the best."
    )
    return Experiment("resampling", about, table.fill_nan(None), draw)


def _out_of_bag(
    X: Floats, y: Floats, task: str, method: Method, knobs: Floats, rng: np.random.Generator
) -> Floats:
    """The mean error, at each knob, on the rows that resamples leave out."""
    whole, n, errors = sample_of(X, y, task), len(y), []
    loss = whole.response.loss(_LOSSES[task])
    for _ in range(_REPLICATES):
        drawn = rng.integers(n, size=n)
        index = np.append(drawn, np.setdiff1d(np.arange(n), drawn))
        sample = whole.take(index)
        roles = Partition((np.arange(len(index)) >= n).astype(np.int64))
        prepared = method.prepare(Workspace(sample, roles.without(), n, loss=loss))
        errors.append(prepared.fit(roles.rows(0), knobs).mean_loss(roles.rows(1), loss))
    return np.asarray(np.mean(errors, axis=0))
