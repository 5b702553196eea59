"""joblib's Dask backend, made to report work that Dask has given up on."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from joblib._dask import DaskDistributedBackend

from ucurve.errors import InputError


class Backend(DaskDistributedBackend):  # type: ignore[misc]
    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        """joblib calls back only with a result, and would wait for ever on a task that died."""
        future: Future[Any] = super().submit(func, callback)

        def report(done: Future[Any]) -> None:
            if (failure := done.exception()) is not None:
                callback(failure)

        future.add_done_callback(report)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):
            raise InputError(
                f"The cluster gave up on a task ({type(out).__name__}).",
                hint="See the workers' logs: they may have run out of memory, or all stopped.",
            ) from out
        return super().retrieve_result_callback(out)
