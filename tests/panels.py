"""The panels that fixed effects are tested on. Run with a folder, it writes them there for R."""

import sys
from functools import cache

import numpy as np
import polars as pl
from support import from_r


@cache
def panel(name="panel"):
    """wagepan; or an unbalanced panel with singletons, whose firms lie within states."""
    if name == "wagepan":
        return from_r("wooldridge::wagepan")
    rng, n = np.random.default_rng(0), 1500
    firm, year = (300 * rng.random(n) ** 2).astype(int), rng.integers(0, 12, n)
    market = (firm // 10 + rng.integers(0, 3, n)) % 25
    effect = rng.normal(size=300)[firm] + rng.normal(0, 0.4, 12)[year]
    x, z = effect + rng.normal(size=n), rng.integers(0, 2, n)
    eta = 0.5 * x - 0.4 * z + effect * 0.3
    columns = {"firm": firm, "year": 2000 + year, "market": market, "state": firm % 30}
    return pl.DataFrame(
        columns
        | {"x": x, "z": z, "w": rng.uniform(0.5, 2, n), "y": eta + rng.normal(size=n)}
        | {"n": rng.poisson(np.exp(eta)), "won": (rng.logistic(size=n) < eta) * 1}
    )


if __name__ == "__main__":
    for name in ("wagepan", "panel"):
        panel(name).write_csv(f"{sys.argv[1]}/{name}.csv")
