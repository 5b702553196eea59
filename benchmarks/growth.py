"""How time and memory grow at ten times the rows, the columns, and a category's levels."""

import argparse
import resource
import subprocess
import sys
import time
import warnings

import numpy as np
import polars as pl

from benchmarks import data

# Rows, numeric columns and levels: at the start, and then with one of them ten times as large.
SIZES = {
    "rows": ((50_000, 20, 0), (500_000, 20, 0)),
    "columns": ((10_000, 10, 0), (10_000, 100, 0)),
    "levels": ((6_000, 5, 300), (6_000, 5, 3_000)),
}
METHODS = "linear ridge lasso forward spline additive pairwise knn tree compare"


def peak_megabytes():
    unit = 2 ** (20 if sys.platform == "darwin" else 10)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def table(rows, columns, levels):
    X, y = data.friedman(rows, columns, 0)
    if not levels:
        return X, y
    rng = np.random.default_rng(1)
    codes = rng.permutation(np.append(np.arange(levels), rng.integers(0, levels, rows - levels)))
    named = pl.DataFrame(X).with_columns(place=np.char.add("p", codes.astype(str)))
    return named, y + rng.normal(size=levels)[codes]


def measure(name, size):
    """Print the seconds, and the peak megabytes beyond those of start-up and the table."""
    import ucurve as uc

    def run(X, y):
        return uc.compare(X, y) if name == "compare" else uc.fit(X, y, name)

    warnings.simplefilter("ignore")
    run(*table(600, 5, 0))
    X, y = table(*size)
    at_start, start = peak_megabytes(), time.perf_counter()
    run(X, y)
    print(time.perf_counter() - start, peak_megabytes() - at_start)


def cell(name, size, limit):
    """Each is measured in a process of its own, since a peak can't be reset."""
    command = [sys.executable, "-m", "benchmarks.growth", name, "--once", *map(str, size)]
    try:
        seconds, memory = map(float, subprocess.check_output(command, timeout=limit).split())
    except subprocess.TimeoutExpired:
        return f"over {limit} s"
    return f"{seconds:.2g} s, {memory:,.0f} MB"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("names", nargs="*", default=METHODS.split(), help="methods, or compare")
    parser.add_argument("--of", nargs="*", default=list(SIZES), choices=SIZES)
    parser.add_argument("--limit", type=int, default=90, help="the most seconds for each")
    parser.add_argument("--once", nargs=3, type=int, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.once:
        measure(given.names[0], given.once)
        return
    headings = [heading for what in given.of for heading in (what.title(), "Ten times")]
    print("| Method |", " | ".join(headings), "|\n| ---" + " | ---:" * len(headings), "|")
    for name in given.names:
        cells = [cell(name, size, given.limit) for what in given.of for size in SIZES[what]]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
