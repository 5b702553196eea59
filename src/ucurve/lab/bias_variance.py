"""Test error taken apart: squared bias, variance and noise."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ucurve.errors import InputError, check_whole
from ucurve.lab.experiment import (
    Experiment,
    generator,
    mean_and_error,
    predictions,
    repeat,
    with_fixed_grid,
)
from ucurve.lab.truths import Function, Truth, make_truth
from ucurve.methods.base import Method
from ucurve.numerics.arrays import Floats
from ucurve.options import Client, ExperimentOptions
from ucurve.report.figures.style import GREY
from ucurve.report.text import brief
from ucurve.signatures import with_help_of

_POINTS = 200


@with_help_of(ExperimentOptions)
def bias_variance(
    method: str | Method = "knn",
    truth: str | Function = "sine",
    *,
    n: int = 100,
    p: int | None = None,
    noise: float = 1,
    correlation: float = 0,
    at: float | Sequence[float] | None = None,
    fixed_design: bool = False,
    repetitions: int = 200,
    seed: int = 0,
    client: Client | None = None,
) -> Experiment:
    """Bias², variance and noise at every knob, ``at`` one point or averaged over x.

    The test error comes from other training sets. With a ``fixed_design`` only the targets are
    drawn again, and a linear smoother also gets its exact values.

    Returns:
        An :class:`Experiment`, with a ``table`` and a figure.

    Example:
        >>> uc.lab.bias_variance("polynomial", repetitions=5).name
        'bias-variance'
    """
    world, rng = make_truth(truth, p, noise, correlation), generator(seed)
    design, pilot = world.draw(n := check_whole("n", n, 6, 100_000), rng)
    points = world.predictors(_POINTS, rng) if at is None else np.array(at, np.float64, ndmin=2)
    if points.shape[1] != world.p:
        raise InputError(f"The point needs {world.p} coordinates, one for each predictor.")
    method, knobs = with_fixed_grid(method, design, pilot, world.task)

    def trial(rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        X = design if fixed_design else world.predictors(n, rng)
        y = world.targets(X, rng)
        predicted = predictions(X, y, world.task, method, np.vstack([points, X]))
        at_points, at_rows = np.split(predicted, [len(points)], axis=1)
        train_error = np.square(at_rows - y).mean(axis=1)
        test_error = np.square(at_points - world.targets(points, rng)).mean(axis=1)
        return at_points, train_error, test_error

    times = check_whole("repetitions", repetitions, 2)
    fits, train, _ = map(np.array, zip(*repeat(trial, times, seed, client=client), strict=True))
    test = [errors for _, _, errors in repeat(trial, times, seed, stream=1, client=client)]
    offset, spread = fits.mean(axis=0) - world.f(points), fits - fits.mean(axis=0)
    variance, variance_mc = mean_and_error(np.square(spread).mean(axis=2) * times / (times - 1))
    # The mean fit has variance / repetitions of its own, which is no bias.
    bias2 = np.square(offset).mean(axis=1) - variance / times
    bias2_mc = np.hypot(mean_and_error(2 * (offset * spread).mean(axis=2))[1], variance / times)
    floor = float(world.variance(points).mean())
    columns: dict[str, Floats | float] = {"knob": knobs, "bias2": bias2, "bias2_mc": bias2_mc}
    columns |= {"variance": variance, "variance_mc": variance_mc, "noise": floor}
    columns["total"] = bias2 + variance + floor
    columns["test"], columns["test_mc"] = mean_and_error(test)
    columns["train"], columns["train_mc"] = mean_and_error(train)
    exact = _exact(world, method, design, points, rng) if fixed_design else {}
    table = pl.DataFrame(columns | exact).fill_nan(None)
    about = (
        f"{method.label} on {times:,} training sets of {n:,} rows, "
        f"{'averaged over x' if at is None else f'at x = {at}'}. "
        "total is bias2 + variance + noise; test is measured apart from it. _mc is a Monte Carlo "
        "error."
    )
    return Experiment("bias-variance", about, table, lambda figure: _draw(figure, table, method))


def _exact(
    world: Truth, method: Method, X: Floats, points: Floats, rng: np.random.Generator
) -> dict[str, Floats]:
    """The exact bias² and variance of a fit that is linear in y.

    If the fit is L·y, bias is L·f − f and variance σ²·ΣL². Each y = eᵢ gives a column of L.
    """
    if world.task != "regression" or len(X) > 2_000:
        return {}

    def fit(y: Floats) -> Floats:
        return predictions(X, y, world.task, method, points)

    a, b = world.targets(X, rng), rng.normal(size=len(X))
    if not np.allclose(fit(a + b), fit(a) + fit(b), rtol=1e-7, atol=1e-7 * a.std()):
        return {}
    mean, squares = np.zeros((2, *fit(a).shape))
    for i, truth in enumerate(world.f(X)):
        column = fit(np.eye(1, len(X), i)[0])
        mean, squares = mean + truth * column, squares + column**2
    return {
        "exact_bias2": np.square(mean - world.f(points)).mean(axis=1),
        "exact_variance": world.noise**2 * squares.mean(axis=1),
    }


def _draw(figure: Figure, table: pl.DataFrame, method: Method) -> None:
    ax, x = figure.add_subplot(), np.arange(len(table))
    labels = {"bias2": "bias²", "variance": "variance", "total": "bias² + variance + noise"}
    for name, label in labels.items():
        (line,) = ax.plot(x, table[name], ".-", label=label)
        if f"exact_{name}" in table:
            ax.plot(x, table[f"exact_{name}"], "x", color=line.get_color(), label=f"exact {label}")
    margins = 2 * table["test_mc"]
    ax.errorbar(x, table["test"], margins, fmt="o", color="black", ms=3, label="test error")
    ax.plot(x, table["train"], "--", color=GREY, label="training error")
    ax.plot(x, table["noise"], ":", color=GREY, label="noise")
    ax.set_xticks(x, [brief(knob, 2) for knob in table["knob"]])
    ax.set_xlabel(f"{method.knob.symbol} (more flexible →)" if method.knob else "")
    ax.set_ylabel("squared error")
    ax.set_ylim(0, min(ax.get_ylim()[1], 4 * float(np.median(table["total"].to_numpy()))))
    figure.legend(loc="outside right upper")
