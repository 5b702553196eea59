"""Least squares against nearest neighbours: on small samples, and as they grow."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ucurve.api.fit import fit
from ucurve.data.reading.examples import simulation_draws
from ucurve.errors import check_whole
from ucurve.lab.experiment import Experiment, generator, mean_and_error, predictions, repeat
from ucurve.lab.truths import Function, make_truth
from ucurve.methods.base import Method
from ucurve.methods.knn import KNN
from ucurve.methods.linear import Linear
from ucurve.numerics.arrays import Floats
from ucurve.options import Client, ExperimentOptions
from ucurve.report.figures.style import BLUE, GREY, RED
from ucurve.signatures import with_help_of

_MODELS: dict[str, Method] = {
    "least squares": Linear(),
    **{f"{k}-NN": KNN(grid=[k]) for k in (1, 5, 15)},
}
_TRUTHS = {"linear": "x", "quadratic": "x * (1 - x)"}


@with_help_of(ExperimentOptions)
def linear_vs_knn(*, fresh: bool = False, noise_dimensions: int = 0, seed: int = 0) -> Experiment:
    """Errors on y = x + ε and y = x(1 − x) + ε, with 100 training and 900 test rows.

    The draws are those of the example "linear-vs-knn", unless they are ``fresh``.

    Returns:
        An :class:`Experiment`, with a ``table`` and a figure.

    Example:
        >>> uc.lab.linear_vs_knn().name
        'linear-vs-knn'
    """
    rng = generator(seed)
    x, ep = rng.normal(size=(2, 1000)) if fresh else simulation_draws()["x", "ep"].to_numpy().T
    extra = check_whole("noise_dimensions", noise_dimensions, 0, 90)
    X = np.column_stack([x, rng.normal(size=(1000, extra))])
    line, rows, curves = np.zeros((300, X.shape[1])), [], {}
    line[:, 0] = np.linspace(x[:100].min(), x[:100].max(), 300)
    for truth, formula in _TRUTHS.items():
        f = make_truth(formula, X.shape[1], 1, 0).f
        y = f(X) + ep
        for name, method in _MODELS.items():
            fitted = predictions(X[:100], y[:100], "regression", method, np.vstack([X, line]))[0]
            losses, curves[name] = np.square(fitted[:1000] - y), fitted[1000:]
            train, test = losses[:100].mean(), losses[100:].mean()
            rows.append({"truth": truth, "model": name, "train": train, "test": test})

    def draw(figure: Figure) -> None:
        axes = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
        for ax, row in zip(axes, rows[4:], strict=True):
            ax.plot(x[:100], y[:100], ".", color=GREY)
            ax.plot(line[:, 0], f(line), "--", color=RED, label="x(1 − x)")
            ax.plot(line[:, 0], curves[row["model"]], color=BLUE, label="fit")
            ax.set_title(f"{row['model']}: test error {row['test']:.2f}")
        axes[0].legend()
        figure.supxlabel("x")
        figure.supylabel("y")

    about = (
        f"Mean squared errors, with {noise_dimensions} more predictors that are noise. No model "
        "can expect less than 1 on the test rows."
    )
    return Experiment("linear-vs-knn", about, pl.DataFrame(rows), draw, (7, 5))


@with_help_of(ExperimentOptions)
def consistency(
    method: str | Method | None = None,
    truth: str | Function = "sine",
    *,
    sizes: Sequence[int] = (25, 100, 400, 1600, 6400),
    p: int | None = None,
    noise: float = 1,
    correlation: float = 0,
    repetitions: int = 20,
    seed: int = 0,
    client: Client | None = None,
) -> Experiment:
    """Learning curves: the mean squared distance from the regression function as n grows.

    k-NN has k = n^(2/3) / 2, which grows while k/n falls. Any ``method`` is tuned by 5 folds.

    Args:
        sizes: The numbers of training rows to try.

    Returns:
        An :class:`Experiment`, with a ``table`` and a figure.

    Example:
        >>> uc.lab.consistency(sizes=[20, 40], repetitions=3).name
        'consistency'
    """
    world = make_truth(truth, p, noise, correlation)
    points = world.predictors(2_000, generator(seed))
    f, ones = world.f(points), np.column_stack([np.ones(2_000), points])
    limit, rows = float(np.square(f - ones @ np.linalg.lstsq(ones, f)[0]).mean()), []
    for n in (check_whole("A size", size, 10, 1_000_000) for size in sizes):
        k = round(n ** (2 / 3) / 2)

        def trial(rng: np.random.Generator, n: int = n, k: int = k) -> list[Floats]:
            X, y = world.draw(n, rng)
            rivals = Linear(), KNN(grid=[k])
            fits = [predictions(X, y, "regression", rival, points)[0] for rival in rivals]
            if method is not None:
                model = fit(X, y, method, cv=5, task=world.task, jobs=1)
                if world.task == "regression":
                    fits.append(model.predict(points))
                else:
                    fits.append(model.predict_proba(points)[:, 1])
            return [np.square(fitted - f).mean() for fitted in fits]

        means, errors = mean_and_error(repeat(trial, repetitions, seed, n, client))
        row: dict[str, float] = {"n": n, "k": k, "best_line": limit}
        for name, mean, error in zip(("linear", "knn", "method"), means, errors, strict=False):
            row |= {name: mean, f"{name}_mc": error}
        rows.append(row)
    table = pl.DataFrame(rows).fill_nan(None)

    def draw(figure: Figure) -> None:
        ax = figure.add_subplot(xscale="log", yscale="log")
        ax.set(xlabel="n", ylabel="mean squared distance from the truth")
        chosen = str(getattr(method, "label", method))
        for name, label in {"linear": "least squares", "knn": "k-NN", "method": chosen}.items():
            if name in table:
                ax.plot(table["n"], table[name], "o-", label=label)
        if limit > 1e-12:
            ax.axhline(limit, color=GREY, ls=":", label="best linear approximation")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        ax.legend()

    about = (
        "Error beyond the noise. k-NN's goes to 0, and that of least squares to best_line. _mc "
        "is a Monte Carlo error."
    )
    return Experiment("consistency", about, table, draw)
