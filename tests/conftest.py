import gc
import os
import shutil
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import pytest
from hypothesis import settings

from ucurve.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
if chromium := shutil.which("chromium"):
    os.environ.setdefault("UCURVE_CHROMIUM", chromium)
gc.set_threshold(100_000, 20, 100)  # As the command line does, which saves a fifth of a run.


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked as exhaustive")


def pytest_collection_modifyitems(config, items):
    cases = defaultdict(count)

    def is_wanted(item):
        if needs := item.get_closest_marker("needs"):
            return needs.args[0] in os.environ
        if config.getoption("--all") or item.get_closest_marker("every_case"):
            return True
        if item.get_closest_marker("exhaustive"):
            return False
        stride = item.get_closest_marker("one_in")
        return not stride or next(cases[item.function]) % stride.args[0] == 0

    wanted = dict.fromkeys(filter(is_wanted, items))
    config.hook.pytest_deselected(items=[item for item in items if item not in wanted])
    items[:] = wanted


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def ucurve(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty folder. Messages come back on one line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return Run(stop.value.code, out, " ".join(err.split()))

    return run
