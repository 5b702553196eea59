"""Parallel work on threads, with results that do not depend on their number."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar, cast

import joblib
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

from ucurve.errors import check_whole

Item = TypeVar("Item")
Result = TypeVar("Result")

# A worker thread sees the default, so parallel work within parallel work runs in place.
_jobs: ContextVar[int] = ContextVar("jobs", default=1)
_controller = cache(ThreadpoolController)
_cores = cache(joblib.cpu_count)


@contextmanager
def threads(jobs: int | None) -> Iterator[None]:
    """Let :func:`parallel_map` use ``jobs`` threads; ``None`` or -1 means one a core.

    BLAS gets one thread meanwhile: it would fight the pool, and its rounding varies with its own.
    """
    token = _jobs.set(_cores() if jobs in (None, -1) else check_whole("jobs", jobs, least=1))
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _jobs.reset(token)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """``map`` on the threads that are allowed here, in order."""
    items = list(items)
    workers = min(_jobs.get(), len(items))
    if workers <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(function, items)


class Memo:
    """Values that are computed once each, whichever thread asks first."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def get(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
        return cast("Result", self._values[key])
