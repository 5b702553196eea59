"""The curse of dimensionality: three formulas, each beside a simulation."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ucurve.errors import check_whole
from ucurve.lab.experiment import Experiment, generator, repeat
from ucurve.options import Client, ExperimentOptions
from ucurve.report.text import brief
from ucurve.signatures import with_help_of


@with_help_of(ExperimentOptions)
def curse(
    *, p: int = 10, repetitions: int = 200, seed: int = 0, client: Client | None = None
) -> Experiment:
    """How far away "near" is, in 1, 2, 3, 5 and ``p`` dimensions.

    Returns:
        An :class:`Experiment`, with a ``table`` and a figure.

    Example:
        >>> uc.lab.curse(repetitions=5).name
        'curse'
    """
    rng, rows = generator(seed), []
    for d in sorted({1, 2, 3, 5, check_whole("p", p, 1, 200)}):
        # A point is in the corner cube of edge e if its largest coordinate is below e.
        reach = rng.random((50_000, d)).max(axis=1)
        for share in (0.01, 0.1):
            rows.append(("edge", share, d, share ** (1 / d), float(np.quantile(reach, share))))
        for n in (500, 5_000):

            def nearest(rng: np.random.Generator, n: int = n, d: int = d) -> float:
                # Less two coordinates, a uniform point on a sphere is uniform in a ball.
                squares = np.square(rng.normal(size=(n, d + 2)))
                return float(np.sqrt((squares[:, :d].sum(axis=1) / squares.sum(axis=1)).min()))

            median = float(np.median(repeat(nearest, repetitions, seed, d * n, client)))
            rows.append(("distance", n, d, (1 - 2 ** (-1 / n)) ** (1 / d), median))
        corners = rng.integers(2, size=(1_000, d))
        radius = float(np.linalg.norm(corners - 0.5, axis=1).min() - 0.5)
        rows.append(("radius", 0.5, d, (np.sqrt(d) - 1) / 2, radius))
    schema = {"quantity": str, "given": float, "p": int, "formula": float, "simulation": float}
    table = pl.DataFrame(rows, schema, orient="row").sort("quantity", "given", "p")
    titles = {
        "edge": ("Edge of a cube with a share r", "r = {}"),
        "distance": ("Centre to the nearest of n", "n = {}"),
        "radius": ("Radius of the inner sphere", "corner radius {}"),
    }

    def draw(figure: Figure) -> None:
        axes = figure.subplots(1, 3)
        for ax, (quantity, (title, label)) in zip(axes, titles.items(), strict=True):
            parts = table.filter(quantity=quantity).group_by("given", maintain_order=True)
            for (given,), part in parts:
                (line,) = ax.plot(part["p"], part["formula"], label=label.format(brief(given)))
                ax.plot(part["p"], part["simulation"], "o", color=line.get_color())
            ax.set(title=title, xlabel="dimensions")
            ax.legend()

    about = (
        "distance is the median from the centre of the unit ball to the nearest of n points; edge "
        "is that of a cube with a share r of the unit cube; radius is that of the sphere between "
        "the spheres at a unit cube's corners. given is n, r, or those spheres' radius."
    )
    return Experiment("curse", about, table, draw, (8.5, 3.2))
