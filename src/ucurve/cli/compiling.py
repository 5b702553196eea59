"""A first comparison compiles its kernels in several processes, which share Numba's cache."""

import gc
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import ucurve as uc

# This process also has the comparison to run, so it starts with a load.
_OWN_WORK = 0.5


@contextmanager
def compiled_side_by_side(jobs: int | None) -> Iterator[None]:
    """Compile this process's share, and leave the others to go on while the comparison starts."""
    from ucurve.methods.kernels import uncompiled
    from ucurve.numerics.threads import job_count
    from ucurve.report.progress import progress_bar

    shares = share_out(uncompiled(), job_count(jobs))
    quiet = subprocess.DEVNULL
    helpers = [
        subprocess.Popen([sys.executable, "-m", __name__, *share], stdout=quiet, stderr=quiet)
        for share in shares[1:]
    ]
    try:
        with progress_bar(len(shares[0]), shown=bool(shares[0])) as stage:
            for name in shares[0]:
                stage(f"compiling {name}")
                compile_method(name)
        yield
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


def share_out(costs: dict[str, int], cores: int) -> list[list[str]]:
    """The methods for each process, this one first. Each in turn goes to the least loaded."""
    loads = [_OWN_WORK] + [0] * (min(cores, len(costs)) - 1)
    shares: list[list[str]] = [[] for _ in loads]
    for name, cost in costs.items():
        least = loads.index(min(loads))
        shares[least].append(name)
        loads[least] += cost
    return shares


def compile_method(name: str) -> None:
    """Compile a method's kernels by fitting it to a small table."""
    import numpy as np

    X = np.random.default_rng(0).normal(size=(60, 9))
    with warnings.catch_warnings(action="ignore"):
        uc.fit(X[:, 1:], X[:, 0], name, cv=2, jobs=1)


if __name__ == "__main__":
    gc.disable()  # Compiling makes many objects, and this process is short-lived.
    for method in sys.argv[1:]:
        compile_method(method)
