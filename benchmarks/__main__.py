"""Run workloads beside their peers, in turn and each in its own process, and print a table."""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.workloads import WORKLOADS

OURS = "ucurve"


def run_once(name, contender, folder, shape):
    """Seconds, measure and peak megabytes; or why the contender is missing."""
    peer = WORKLOADS[name].peers.get(contender)
    if not isinstance(peer, str):
        command = [sys.executable, "-m", "benchmarks.worker", name, contender, folder]
    elif rscript := shutil.which("Rscript"):
        script = Path(__file__).with_name("peers.R")
        command = [rscript, script, peer, folder / "table.bin", *map(str, shape)]
    else:
        return "missing: Rscript is not on the PATH"
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        complaint = errors.read()
    if status == 0:
        megabytes = usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
        return [*map(float, printed.split()[-2:]), megabytes]
    if "No module named" in complaint or "no package called" in complaint:
        return "missing: not installed"
    sys.exit(f"{contender} failed on {name}:\n{complaint}")


def write_data(name, seed, settings, folder):
    if (make := WORKLOADS[name].data) is None:
        return ()
    X, y = make(seed, **settings)
    np.save(folder / "X.npy", X)
    np.save(folder / "y.npy", y)
    np.column_stack([X, y]).T.copy().tofile(folder / "table.bin")
    return len(y), X.shape[1] + 1


def run_workload(name, runs, seed, settings, peers):
    workload = WORKLOADS[name]
    results = {contender: [] for contender in (OURS, *list(workload.peers)[:peers])}
    with tempfile.TemporaryDirectory() as folder:
        # A child starts with its parent's peak memory, so another process makes the data.
        with ProcessPoolExecutor(1) as pool:
            shape = pool.submit(write_data, name, seed, settings, folder := Path(folder)).result()
        for _ in range(runs):
            for contender, found in results.items():
                found.append(run_once(name, contender, folder, shape))
    seconds, measure, memory = np.median(results.pop(OURS), axis=0)
    ours = f"| `{name}` | {seconds:.3g} | {memory:,.0f}"
    if not results:
        print(f"{ours} | | | | | | {workload.measure}: {measure:.8g} |")
    for place, (peer, found) in enumerate(results.items()):
        ours = "| | |" if place else ours
        if isinstance(found[0], str):
            print(f"{ours} | {peer} | | | | | {found[0]} |")
            continue
        their_seconds, theirs, their_memory = np.median(found, axis=0)
        worse = measure > theirs + workload.slack * abs(theirs)
        print(
            f"{ours} | {peer} | {their_seconds:.3g} | {their_memory:,.0f} "
            f"| {their_seconds / seconds:.3g}× | {f'{workload.target:.3g}×' * (place == 0)} "
            f"| {workload.measure}: {measure:.8g} against {theirs:.8g}{' (WORSE)' * int(worse)} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(WORKLOADS)}; all by default")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rho", type=float, help="the correlation of neighbouring columns")
    parser.add_argument("--noise-only", action="store_true", default=None)
    parser.add_argument("--peers", type=int, help="run only the first so many peers of each")
    given = parser.parse_args()
    settings = {k: v for k in ("rho", "noise_only") if (v := getattr(given, k)) is not None}
    # pip made the peers' bytecode. An editable install has none if Python may not write it.
    compileall.compile_dir(Path(find_spec("ucurve").origin).parent, quiet=1)
    print("| Workload | Seconds | MB | Peer | Seconds | MB | Ratio | Target | Accuracy |")
    print("| --- | ---: | ---: | --- | ---: | ---: | ---: | ---: | --- |")
    for name in given.names or WORKLOADS:
        run_workload(name, given.runs, given.seed, settings, given.peers)


if __name__ == "__main__":
    main()
