"""How time and memory grow with the rows: each method alone, and the default comparison."""

import argparse
import resource
import subprocess
import sys
import time
import warnings

import numpy as np

from benchmarks import data

COLUMNS = 20


def peak_megabytes():
    unit = 2 ** (20 if sys.platform == "darwin" else 10)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def measure(name, rows):
    """Print the seconds, and the peak memory beyond start-up as a multiple of the table's."""
    import ucurve as uc

    def run(X, y):
        if name == "compare":
            return uc.compare(X, y)
        return uc.fit(X[:, :1] if name == "smoothing-spline" else X, y, name)

    warnings.simplefilter("ignore")
    run(*data.friedman(2_000, COLUMNS, 0))
    at_start = peak_megabytes()
    X, y = data.friedman(rows, COLUMNS, 0)
    start = time.perf_counter()
    run(X, y)
    seconds = time.perf_counter() - start
    print(seconds, (peak_megabytes() - at_start) * 2**20 / (X.nbytes + y.nbytes))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("names", nargs="*", help="methods, or compare; all by default")
    parser.add_argument("--rows", type=int, default=100_000, help="and ten times as many")
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.once:
        return measure(given.names[0], given.rows)
    # A child starts with its parent's peak memory, so the parent does not import ucurve.
    listing = "from ucurve.methods.registry import METHODS; print(*METHODS)"
    every = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    print(f"| Method | {given.rows:,} rows, s | Ten times, s | Growth | Memory ÷ table |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name in given.names or [*(name for name in every if name != "knn"), "compare"]:
        command = [sys.executable, "-m", "benchmarks.growth", name, "--once", "--rows"]
        (few, _), (many, memory) = (
            np.array(subprocess.check_output([*command, str(rows)]).split(), dtype=float)
            for rows in (given.rows, 10 * given.rows)
        )
        print(
            f"| `{name}` | {few:.2f} | {many:.1f} | {many / few:.1f}× | {memory:.1f} |", flush=True
        )
    return None


if __name__ == "__main__":
    main()
