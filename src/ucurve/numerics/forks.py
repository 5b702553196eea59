"""Polars' threads do not survive a fork, and work that is given to them then waits for ever.

Predicting from a table in memory avoids them. Whatever can't calls :func:`check_polars` first.
"""

import os
import threading
from functools import cache

import polars as pl

from ucurve.errors import InputError

_FIRST_PROCESS = os.getpid()


def check_polars() -> None:
    if os.getpid() != _FIRST_PROCESS and not _answers(os.getpid()):
        raise InputError(
            "This needs Polars, which can't work in a process that was forked after it was used.",
            hint="Start workers with multiprocessing.get_context('spawn'), or use threads.",
        )


@cache
def _answers(process: int) -> bool:
    trial = threading.Thread(
        target=lambda: pl.Series(["b", "a"]).sort().str.len_chars(), daemon=True
    )
    trial.start()
    trial.join(timeout=2)
    return not trial.is_alive()
