"""Contenders that are timed as whole processes, from start-up to the last file written."""

import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path


def _python(*arguments, **variables):
    command, env = [sys.executable, "-m", *arguments], os.environ | variables
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def _wage():
    if (islp := find_spec("ISLP")) is None:  # Found and not imported: only its files are needed.
        raise ModuleNotFoundError("No module named 'ISLP'")
    return str(Path(islp.origin).parent / "data" / "Wage.csv")


def compare():
    with tempfile.TemporaryDirectory() as out:
        flags = "--target", "wage", "--drop", "logwage", "--json", "--out", out
        printed = _python("ucurve", "compare", _wage(), *flags)
    return lambda: json.loads(printed)["winner"]["error"]


def nested_search():
    printed = _python("benchmarks.nested_search", _wage())
    return lambda: float(printed)


def first_run(example):
    """With an empty cache for Numba."""
    with tempfile.TemporaryDirectory() as cache:
        return second_run(example, NUMBA_CACHE_DIR=cache)


def second_run(example, **variables):
    printed = _python("ucurve", "compare", "--example", example, "--json", **variables)
    return lambda: json.loads(printed)["winner"]["error"]
