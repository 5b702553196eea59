"""The Bayes rule for a known mixture, and how near each method comes to it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ucurve.api.fit import fit
from ucurve.data.encoding.classes import with_choices
from ucurve.errors import check_whole
from ucurve.lab.experiment import Experiment, generator, mean_and_error, repeat
from ucurve.lab.truths import make_truth
from ucurve.methods.base import Method
from ucurve.methods.registry import resolve_method
from ucurve.numerics.arrays import Ints
from ucurve.options import ExperimentOptions
from ucurve.report.figures.style import BLUE, GREY, RED
from ucurve.responses.classes import Classes
from ucurve.signatures import with_help_of

_POINTS, _PIXELS = 20_000, 120


@with_help_of(ExperimentOptions)
def bayes(
    methods: Sequence[str | Method] = ("linear", "knn", "tree", "additive"),
    *,
    costs: Any = None,
    n: int = 400,
    p: int | None = None,
    noise: float = 1,
    seed: int = 0,
) -> Experiment:
    """Each method's risk on two classes, 0 and 1, beyond the least that is possible.

    Returns:
        An :class:`Experiment`, with a ``table`` and a figure.

    Example:
        >>> uc.lab.bayes(["linear"], n=50).name
        'bayes'
    """
    world, rng = make_truth("mixture", p, noise, 0), generator(seed)
    X, y = world.draw(check_whole("n", n, 20, 1_000_000), rng)
    points = world.predictors(_POINTS, rng)
    classes = with_choices(Classes(("0", "1"), "int"), None, costs)
    across, up = np.meshgrid(*(np.linspace(x.min(), x.max(), _PIXELS) for x in X[:, :2].T))
    pixels = np.column_stack([across.ravel(), up.ravel()])
    rows = np.vstack([points, np.pad(pixels, ((0, 0), (0, world.p - 2)))])
    posterior = np.column_stack([1 - world.f(rows), world.f(rows)])
    expected = posterior[:_POINTS] @ (1 - np.eye(2) if classes.costs is None else classes.costs)
    decisions: dict[str, Ints] = {"Bayes rule": classes.shown.decide(posterior)}
    for method in map(resolve_method, [methods] if isinstance(methods, str | Method) else methods):

        def decide(_: object, method: Method = method) -> np.ndarray:
            return fit(X, y, method, costs=costs, seed=seed).predict(rows)

        decisions[method.label] = repeat(decide, 1, seed)[0]

    scores = []
    for name, decision in decisions.items():
        risks = expected[np.arange(_POINTS), decision[:_POINTS]]
        excess = risks - expected.min(axis=1)
        scores.append((name, *map(float, (*mean_and_error(risks), *mean_and_error(excess)))))
    table = pl.DataFrame(scores, ["rule", "risk", "risk_mc", "excess", "excess_mc"], orient="row")
    lines = -(-(len(decisions) - 1) // 2)

    def draw(figure: Figure) -> None:
        best, *others = (rule[_POINTS:].reshape(_PIXELS, _PIXELS) for rule in decisions.values())
        for k, (regions, (name, *_, excess, _)) in enumerate(zip(others, scores[1:], strict=True)):
            title = f"{name}: excess risk {excess:.3f}"
            ax = figure.add_subplot(lines, 2, k + 1, title=title, xticks=[], yticks=[])
            ax.contourf(across, up, regions, [-0.5, 0.5, 1.5], colors=[BLUE, RED], alpha=0.15)
            ax.contour(across, up, best, [0.5], colors=GREY, linestyles="--", linewidths=1)
            for c, (color, marker) in enumerate([(BLUE, "o"), (RED, "x")]):
                ax.plot(*X[:500][y[:500] == c, :2].T, ls="", ms=3, color=color, marker=marker)
        caption = "Shading is the method's decision; dashes are the Bayes boundary."
        figure.supxlabel(caption, fontsize=9)

    about = f"The expected cost of each rule, fitted on {n:,} rows. _mc is a Monte Carlo error."
    return Experiment("bayes", about, table, draw, (7, 2.8 * max(lines, 1)))
