"""Where the default comparison's time goes: python -m benchmarks.arena.profile [TABLE ...]."""

import argparse
import time
from collections import Counter
from unittest.mock import patch

import pandas as pd

from benchmarks.arena import contenders
from benchmarks.arena.__main__ import run
from benchmarks.arena.tables import ARENA
from ucurve.assess.ranking.entrants import Entrants


def profile(table):
    """The CPU seconds of each method on a table, and of all else."""
    seconds, attempt = Counter(), Entrants.attempt

    def timed(entrants, label, progress=None):
        start = time.process_time()
        outcome = attempt(entrants, label, progress)
        seconds[label] += time.process_time() - start
        return outcome

    with patch.object(Entrants, "attempt", timed):
        total = run(table, {"ucurve": contenders.ucurve})[0]["seconds"]
    return dict(seconds) | {"(all else)": total - seconds.total()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(ARENA))
    tables, found = parser.parse_args().tables, {}
    for table in ("auto", "election", "labour"):  # So that compiling is not timed.
        profile(table)
    for table in tables:
        found[table] = seconds = pd.Series(profile(table))
        top = ", ".join(f"{method} {s:.1f}" for method, s in seconds.nlargest(4).items())
        print(f"{table}: {seconds.sum():.1f} s; {top}", flush=True)
    totals = pd.DataFrame(found).sum(axis=1).sort_values(ascending=False)
    print("\n| Method | CPU seconds | Share |\n| --- | ---: | ---: |")
    for method, seconds in totals.items():
        print(f"| {method} | {seconds:.1f} | {seconds / totals.sum():.0%} |")


if __name__ == "__main__":
    main()
