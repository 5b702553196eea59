"""Work that may go to a Dask cluster. Dask schedules it, and retries it."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from ucurve.errors import InputError
from ucurve.numerics.threads import parallel_map, threads
from ucurve.options import Client

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

# Seconds to wait for a scheduler, and for a first worker that a cluster has asked for.
_PATIENCE, _PATIENCE_TO_SCALE = 5, 900
# So many times, what tasks share is sent again after every worker that held it has stopped.
_RESENDS = 2


class _Pickled:
    """A value pickled whole, or Dask would make its arrays read-only and kernels compile anew."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _unpack, (cloudpickle.dumps(self.contents),)


def _unpack(packed: bytes) -> _Pickled:
    return _Pickled(pickle.loads(packed))


@dataclass
class _Connection:
    """A client, and what its workers were last sent to share, with its ``handle`` there."""

    client: Any
    shared: object = None
    handle: Any = None
    holds: Any = None

    def submit(self, function: Callable[..., Any], shared: object, items: Iterable[Any]) -> Any:
        """A future for each item."""
        if self.handle is None or self.shared is not shared or self.handle.status != "finished":
            _await_workers(self.client)
            (self.handle,) = self.client.scatter([_Pickled(shared)], broadcast=True, hash=False)
            # Dask keeps only as many copies as tasks await. These await it, and never can run.
            workers, never = range(len(self.client.nthreads())), {"ucurve-hold": 1}
            hold = partial(self.client.submit, id, self.handle, resources=never, pure=False)
            self.shared, self.holds = shared, [hold() for _ in workers]
        tasks = [_Pickled((function, item)) for item in items]
        return self.client.map(_call, tasks, shared=self.handle, pure=False)


_connection: ContextVar[_Connection | None] = ContextVar("connection", default=None)


@contextmanager
def cluster(client: Client | None) -> Iterator[None]:
    """Let :func:`spread` use a cluster. With ``None``, or within another, nothing changes."""
    if client is None or on_cluster():
        yield
        return
    with ExitStack() as stack:
        token = _connection.set(_Connection(_connect(client, stack)))
        stack.callback(_connection.reset, token)
        yield


def on_cluster() -> bool:
    return _connection.get() is not None


def spread(
    function: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Iterable[Item],
    locally: Callable[..., Iterator[Result]] = parallel_map,
) -> Iterator[Result]:
    """``function(shared, item)`` for each item, in order: on the cluster, or else ``locally``.

    ``shared`` travels once to each worker, also for several calls in a row.
    """
    if (connection := _connection.get()) is None:
        yield from locally(lambda item: function(shared, item), items)
        return
    for outcome in _outcomes(connection, function, shared, deque(items)):
        if isinstance(outcome, InputError):
            raise outcome
        yield outcome


def _outcomes(
    connection: _Connection, function: Callable[..., Any], shared: object, left: deque[Any]
) -> Iterator[Any]:
    """Each item's outcome. Dask redoes a lost worker's tasks, but can't scatter its data again."""
    from distributed import KilledWorker

    for resends in range(_RESENDS + 1):
        futures = deque(connection.submit(function, shared, left))
        try:
            while left:
                yield futures.popleft().result().contents
                left.popleft()
            return
        except (CancelledError, KilledWorker) as error:
            connection.handle = None
            if isinstance(error, KilledWorker) or resends == _RESENDS:
                raise InputError(
                    f"The cluster gave up on a task ({type(error).__name__}).",
                    hint="See the workers' logs: they may have run out of memory, or all stopped.",
                ) from error
        finally:
            futures.clear()  # Dask drops a task that no future wants.


def _call(task: _Pickled, shared: _Pickled) -> _Pickled:
    function, item = task.contents
    try:
        with threads(1):
            return _Pickled(function(shared.contents, item))
    except InputError as error:  # Returned, or each worker would log it as a crash.
        return _Pickled(error)


def _await_workers(client: Any) -> None:
    """Wait for a worker. It takes a task to make a cluster scale up from none."""
    if client.nthreads():
        return
    task = client.submit(int, pure=False)
    for is_first in (True, False):
        with suppress(TimeoutError):
            task.result(2 * _PATIENCE if is_first else _PATIENCE_TO_SCALE)
            return
        if not getattr(client.cluster, "plan", None):
            break
    raise InputError("The scheduler has no workers.", hint="Start some with `dask worker ADDRESS`.")


def _connect(client: Client, stack: ExitStack) -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError(
            "A cluster needs Dask, which is not installed.", hint="pip install 'ucurve[dask]'"
        ) from None
    if isinstance(address := client, str):
        try:
            client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"Can't reach a Dask scheduler at {address!r}.",
                hint="Give the address that `dask scheduler` printed, as tcp://HOST:8786.",
            ) from error
        stack.enter_context(client)
    if not isinstance(client, distributed.Client) or client.status != "running":
        raise InputError("The client must be an open Dask Client, or a scheduler's address.")
    _await_workers(client)
    ours = version("ucurve")
    for worker, theirs in client.run(version, "ucurve", on_error="return").items():
        if theirs != ours and not isinstance(theirs, OSError):  # One that is gone takes no work.
            has = f"ucurve {theirs}" if isinstance(theirs, str) else "no ucurve"
            raise InputError(
                f"The worker {worker} has {has}.", hint=f"Install ucurve {ours} on every worker."
            )
    return client
