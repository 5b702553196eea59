"""What correlated predictors do to coefficients, and what ridge trades for steadying them."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ucurve.api.fit import fit
from ucurve.errors import check_whole
from ucurve.lab.experiment import Experiment, mean_and_error, repeat
from ucurve.lab.truths import Truth, make_truth
from ucurve.methods.base import Method
from ucurve.methods.registry import resolve_method
from ucurve.options import Client, ExperimentOptions
from ucurve.signatures import with_help_of


@with_help_of(ExperimentOptions)
def collinearity(
    method: str | Method = "ridge",
    *,
    correlations: Sequence[float] = (0, 0.5, 0.9, 0.99),
    n: int = 50,
    p: int = 2,
    noise: float = 1,
    repetitions: int = 100,
    seed: int = 0,
    client: Client | None = None,
) -> Experiment:
    """Estimates of x1's coefficient in y = x1 + noise, with x1 ever more like its neighbour.

    Args:
        correlations: The correlations to try.

    Returns:
        An :class:`Experiment`, with a ``table`` and a figure.

    Example:
        >>> uc.lab.collinearity(repetitions=5).name
        'collinearity'
    """
    method, rows = resolve_method(method), []
    n = check_whole("n", n, check_whole("p", p, 2) + 3, 100_000)
    for correlation in correlations:
        world = make_truth("x1", p, noise, correlation)

        def trial(rng: np.random.Generator, world: Truth = world) -> list[float]:
            X, y = world.draw(n, rng)
            plain, shrunk = (
                fit(X, y, rival, cv=None, jobs=1).coefficients.row(1, named=True)
                for rival in ("linear", method)
            )
            low, high = plain["low"], plain["high"]
            return [high - low, low <= 1 <= high, plain["estimate"] - 1, shrunk["estimate"] - 1]

        times = check_whole("repetitions", repetitions, 2)
        runs = np.array(repeat(trial, times, seed, client=client))
        (width, coverage, _, bias), (_, coverage_mc, _, bias_mc) = mean_and_error(runs)
        sd, shrunk_sd = runs[:, 2:].std(axis=0, ddof=1)
        rmse, shrunk_rmse = np.sqrt(np.square(runs[:, 2:]).mean(axis=0))
        interval = {"width": width, "coverage": coverage, "coverage_mc": coverage_mc}
        row = {"correlation": float(correlation), **interval, "sd": sd, "rmse": rmse}
        shrunk = {"bias": bias, "bias_mc": bias_mc, "sd": shrunk_sd, "rmse": shrunk_rmse}
        rows.append(row | {f"shrunk_{name}": value for name, value in shrunk.items()})
    table = pl.DataFrame(rows)

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        x = [f"{correlation:g}" for correlation in table["correlation"]]
        labels = [f"covers {share:.0%}" for share in table["coverage"]]
        left.bar_label(left.bar(x, table["width"]), labels, fontsize=8)
        left.set(title="Width of the 95% interval", xlabel="correlation")
        right.plot(x, table["rmse"], "o-", label="least squares: RMSE")
        right.plot(x, table["shrunk_rmse"], "s-", label=f"{method.label}: RMSE")
        right.plot(x, table["shrunk_bias"].abs(), "^--", label=f"{method.label}: bias")
        right.set(title="Error of the coefficient", xlabel="correlation")
        right.legend()

    about = (
        f"The 95% interval of least squares keeps its coverage by growing wide. {method.label} "
        "(shrunk_) takes on bias to shed variance."
    )
    return Experiment("collinearity", about, table, draw, (7.5, 3.4))
