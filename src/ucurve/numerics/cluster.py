"""Work that may go to a Dask cluster, through joblib. Dask schedules it, and retries it."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, TypeAlias, TypeVar

import joblib

from ucurve.errors import InputError
from ucurve.numerics.threads import parallel_map, threads

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

Client: TypeAlias = Any
"""A ``dask.distributed.Client``, or the address of a scheduler."""

# Seconds to wait for a scheduler, and for its first worker.
_PATIENCE = 5


class _Pickled:
    """Pickled whole, since Dask would make its arrays read-only and kernels compile anew."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _unpack, (cloudpickle.dumps(self.contents),)


def _unpack(packed: bytes) -> _Pickled:
    return _Pickled(pickle.loads(packed))


@dataclass
class _Connection:
    """A client, and the last parcel that its workers were sent, with its handle there."""

    client: Any
    sent: list[tuple[_Pickled, Any]] = field(default_factory=list)

    def backend(self, shared: object) -> tuple[_Pickled, Any]:
        from ucurve.numerics.backend import Backend

        if not self.sent or self.sent[0][0].contents is not shared:
            parcel = _Pickled(shared)
            self.sent = [(parcel, Backend(client=self.client, scatter=[parcel]))]
        return self.sent[0]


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
    parcel, backend = connection.backend(shared)
    run = joblib.Parallel(backend=backend, n_jobs=-1, batch_size=1, return_as="generator")
    for outcome in run(joblib.delayed(_call)(function, parcel, item) for item in items):
        if isinstance(outcome.contents, InputError):
            raise outcome.contents
        yield outcome.contents


def _call(function: Callable[[Any, Any], Any], parcel: _Pickled, item: Any) -> _Pickled:
    token = _connection.set(None)  # For a cluster of one thread, joblib calls it in place.
    try:
        with threads(1):
            return _Pickled(function(parcel.contents, item))
    except InputError as error:  # Returned, or each worker would log it as a crash.
        return _Pickled(error)
    finally:
        _connection.reset(token)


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
    try:
        client.wait_for_workers(1, timeout=2 * _PATIENCE)
    except (TimeoutError, distributed.exceptions.WorkerStartTimeoutError):
        raise InputError(
            "The scheduler has no workers.", hint="Start some with `dask worker ADDRESS`."
        ) from None
    ours = version("ucurve")
    for worker, theirs in client.run(version, "ucurve", on_error="return").items():
        if theirs != ours and not isinstance(theirs, OSError):  # One that is gone takes no work.
            has = f"ucurve {theirs}" if isinstance(theirs, str) else "no ucurve"
            raise InputError(
                f"The worker {worker} has {has}.", hint=f"Install ucurve {ours} on every worker."
            )
    return client
