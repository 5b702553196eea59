"""How often drift is flagged, and the memory that ``ucurve evaluate`` takes on ever more rows."""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import ucurve as uc
from benchmarks import data
from benchmarks.growth import peak_megabytes


def draw(rng, rows, columns):
    shapes = [
        lambda: rng.normal(size=rows),
        lambda: rng.lognormal(size=rows),
        lambda: (rng.random(rows) < 0.03) * 1.0,
        lambda: rng.poisson(2, rows) * 1.0,
        lambda: np.char.add("g", (rng.zipf(1.5, rows) % 40).astype(str)),
    ]
    return pl.DataFrame({f"x{j}": shapes[j % 5]() for j in range(columns)})


def flagged(model, rows):
    return next((n.columns for n in model.evaluate(rows).warnings if n.code == "drift"), None)


def drift(runs=200):
    """Each run draws training rows, as many unchanged ones, and 1,000 with one number shifted."""
    print("| Columns | Rows | False alarms | Shift named |\n| ---: | ---: | ---: | ---: |")
    rng = np.random.default_rng(0)
    for columns, rows in ((1, 1000), (5, 100), (5, 1000), (50, 300), (50, 1000), (300, 1000)):
        alarms = named = 0
        for run in range(runs):
            table, name = draw(rng, rows, columns), f"x{run % min(columns, 4)}"
            y = table["x0"].to_numpy() + rng.normal(size=rows)
            model = uc.fit(table, y, uc.Tree(grid=[0.01]), cv=None)
            alarms += flagged(model, draw(rng, rows, columns)) is not None
            shifted = draw(rng, 1000, columns).with_columns(pl.col(name) + table[name].std() / 2)
            named += name in (flagged(model, shifted) or ())
        print(f"| {columns} | {rows:,} | {alarms / runs:.1%} | {named / runs:.1%} |", flush=True)


def memory():
    print("\n| Rows of 20 columns | Seconds | Peak, MB |\n| ---: | ---: | ---: |")
    X, y = data.friedman(1_000_000, 20, 0)
    table = pl.DataFrame(X, [f"x{j}" for j in range(20)]).with_columns(y=y)
    with tempfile.TemporaryDirectory() as name:
        model, rows = Path(name, "model"), Path(name, "rows.parquet")
        uc.fit(table[:20_000], "y").save(model)
        for copies in (1, 5, 20):
            pl.concat([table.lazy()] * copies).sink_parquet(rows)
            command = [sys.executable, "-m", "benchmarks.monitoring", model, rows]
            seconds, peak = map(float, subprocess.check_output(command).split())
            print(f"| {copies * len(table):,} | {seconds:.0f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:]:
        start = time.perf_counter()
        uc.load(sys.argv[1]).evaluate(sys.argv[2])
        print(time.perf_counter() - start, peak_megabytes())
    else:
        drift()
        memory()
