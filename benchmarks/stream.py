"""Compare on Parquet files that are never held whole, beside the time to just read them."""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.growth import peak_megabytes

COLUMNS = 50
ROWS_A_FILE = 1_000_000
SHRUNK = ["ridge", "lasso", "elastic-net", "relaxed-lasso"]
NO_BASIS = ["linear", *SHRUNK, "forward", "backward", "stepwise"]
NUMBER, CLASSES = {"target": "y", "drop": "sold"}, {"target": "sold", "drop": "y"}
TWENTY = "sold ~ " + " + ".join(f"column_{j}" for j in range(20))
JOBS = {
    "no basis": ("compare", NUMBER | {"methods": NO_BASIS}),
    "default": ("compare", NUMBER),
    "two classes": ("compare", CLASSES),
    "pairwise": ("fit", {"target": TWENTY, "method": "pairwise", "cv": 5}),
}


def write(folder, files):
    import polars as pl

    for k in range(files):
        if not (path := folder / f"{k:03}.parquet").exists():
            X, y = data.correlated(ROWS_A_FILE, COLUMNS, seed=k)
            table = pl.DataFrame(X).with_columns(y=y, sold=y + 2 * X[:, 1] * X[:, 12] > 4)
            table.write_parquet(path)


def read(folder):
    import polars as pl

    for _ in pl.scan_parquet(folder / "*.parquet").collect_batches():
        pass


def measure(job, folder):
    """Print the seconds, the whole process's peak megabytes, and the passes."""
    import ucurve as uc

    warnings.simplefilter("ignore")
    if job == "read":
        start, passes = time.perf_counter(), 1
        read(folder)
    else:
        verb, how = JOBS[job]
        if job == "no basis":  # So that loading the kernels is not timed.
            uc.compare(*data.correlated(500, 12, 0), NO_BASIS)
        start = time.perf_counter()
        passes = getattr(uc, verb)(folder, stream=True, **how).to_dict()["passes"]
    print(time.perf_counter() - start, peak_megabytes(), passes)


def in_child(*arguments):
    command = [sys.executable, "-m", "benchmarks.stream", *map(str, arguments)]
    return [*map(float, subprocess.check_output(command).split())]


def report(source, millions, jobs, runs):
    with tempfile.TemporaryDirectory() as some:
        for path in sorted(source.glob("*.parquet"))[:millions]:
            Path(some, path.name).symlink_to(path.absolute())
        names = ["read", *jobs]
        found = [[in_child("--once", job, "--folder", some) for job in names] for _ in range(runs)]
    (reading, *_), *rest = np.median(found, axis=0)
    for job, (seconds, memory, passes) in zip(jobs, rest, strict=True):
        print(
            f"| {millions * ROWS_A_FILE:,} | {job} | {passes:.0f} | {seconds:.1f} | {reading:.1f} "
            f"| {seconds / reading:.1f}× | {memory:,.0f} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stream", description=__doc__)
    parser.add_argument("millions", nargs="*", type=int, default=[4, 20], help="of rows")
    parser.add_argument("--jobs", choices=JOBS, nargs="*", default=list(JOBS))
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="keep the files here: 0.4 GB a million rows")
    parser.add_argument("--once", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.once == "write":
        return write(given.folder, max(given.millions))
    if given.once:
        return measure(given.once, given.folder)
    with tempfile.TemporaryDirectory() as spare:
        (folder := given.folder or Path(spare)).mkdir(exist_ok=True)
        in_child(max(given.millions), "--once", "write", "--folder", folder)
        print("| Rows | Job | Passes | Seconds | Reading, s | Ratio | MB |")
        print("| ---: | --- | ---: | ---: | ---: | ---: | ---: |")
        for millions in given.millions:
            report(folder, millions, given.jobs, given.runs)
    return None


if __name__ == "__main__":
    main()
