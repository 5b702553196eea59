"""Parallel work on threads, with results that do not depend on their number."""

import os
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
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
_controller = cache(lambda: ThreadpoolController().select(user_api="blas"))
_cores = cache(joblib.cpu_count)


class _OneBlasThread:
    """A process-wide limit of one BLAS thread: the first caller sets it, and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = _controller().limit(limits=1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers = max(self._callers - 1, 0)
            if not self._callers:
                self._limit.restore_original_limits()

    def after_fork(self) -> None:
        """Forget the callers, whose threads are not in the child."""
        if self._callers:
            self._limit.restore_original_limits()
        self._lock, self._callers = threading.Lock(), 0


_ONE_BLAS_THREAD = _OneBlasThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_ONE_BLAS_THREAD.after_fork)


def job_count(jobs: int | None) -> int:
    return int(_cores()) if jobs in (None, -1) else check_whole("jobs", jobs, least=1)


@contextmanager
def threads(jobs: int | None) -> Iterator[None]:
    """Let :func:`parallel_map` use ``jobs`` threads; ``None`` or -1 means one a core.

    BLAS gets one thread meanwhile: it would fight the pool, and its rounding varies with its own.
    """
    token = _jobs.set(job_count(jobs))
    try:
        with _ONE_BLAS_THREAD:
            yield
    finally:
        _jobs.reset(token)


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], *, worth: bool = True
) -> Iterator[Result]:
    """``map`` on the threads that are allowed here, in order, if the work is ``worth`` them."""
    items = list(items)
    workers = min(_jobs.get(), len(items))
    if workers <= 1 or not worth:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        pending = deque(pool.submit(function, item) for item in items)
        while pending:
            yield _result(pending.popleft())
    finally:  # After Ctrl-C, nobody waits for the work in hand.
        pool.shutdown(wait=False, cancel_futures=True)


def interruptible(function: Callable[[], Result]) -> Result:
    """Call a function on another thread, since compiled code on the main one is deaf to Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        return function()
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return _result(outcome)


def _result(future: Future[Result]) -> Result:
    # Polars' signal handler restarts an endless wait, so only a timed one hears Ctrl-C.
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


class Memo:
    """Values that are computed once each, whichever thread asks first."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A memo is pickled empty: computing again is cheaper than sending."""
        return Memo, ()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def get(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
        return cast("Result", self._values[key])
