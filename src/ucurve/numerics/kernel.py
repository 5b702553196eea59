"""The one way that hot loops are compiled."""

import gc
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SUMS, _FUSED = {"reassoc", "contract"}, {"contract"}


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL, cached on disk.

    Keep a kernel in the same file as those it calls: the cache misses edits to other files.
    """
    return _compile(function, fastmath=False)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered and fused, so that they vectorise."""
    return _compile(function, fastmath=_SUMS)


def fused_kernel(function: Function) -> Function:
    """A kernel whose products may be fused with its sums, which keep their order."""
    return _compile(function, fastmath=_FUSED)


def inner_kernel(function: Function) -> Function:
    """A kernel that only other kernels call. It compiles sooner, and is cached within them."""
    return _inner(function, fastmath=False)


def inner_summing_kernel(function: Function) -> Function:
    """A summing kernel that only other kernels call."""
    return _inner(function, fastmath=_SUMS)


def inner_fused_kernel(function: Function) -> Function:
    """A fused kernel that only other kernels call."""
    return _inner(function, fastmath=_FUSED)


def awaits_compiling(function: Any) -> bool:
    """Whether a kernel has a folder to be cached in, and nothing there yet."""
    folder = function.stats.cache_path
    return folder is not None and not any(Path(folder).glob(f"*.{function.__name__}-*.nbi"))


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    try:
        dispatcher = njit(**_OPTIONS, fastmath=fastmath, cache=True)(function)
    except RuntimeError:  # No folder is writable.
        return cast("Function", njit(**_OPTIONS, fastmath=fastmath)(function))
    _remove_empty_files(dispatcher.stats.cache_path)
    dispatcher.compile = partial(_in_large_frame, dispatcher.compile)
    return cast("Function", dispatcher)


def _inner(function: Function, fastmath: bool | set[str]) -> Function:
    # Unless it is inlined, a fresh and a cached kernel would call copies that round differently.
    options = {"fastmath": fastmath, "forceinline": bool(fastmath), "no_cpython_wrapper": True}
    return cast("Function", njit(**_OPTIONS, **options)(function))


def _in_large_frame(compile_: Callable[[Any], Any], signature: Any) -> Any:
    """Compile within one block of CPython's stack, which this frame is large enough to claim.

    CPython frees a block as soon as it is empty. Numba's deep calls cross the end of the usual
    small ones so often that a tenth of its time would go on page faults.
    """
    return compile_(signature)


_in_large_frame.__code__ = _in_large_frame.__code__.replace(co_stacksize=2**16)


@cache
def _remove_empty_files(folder: str) -> None:
    """Remove the empty files that a crash or a full disk left, which Numba fails on for ever."""
    with suppress(OSError):
        for file in (file for file in Path(folder).glob("*.nb[ic]") if not file.stat().st_size):
            file.unlink()


class _Compilations(event.Listener):  # type: ignore[misc]
    """A listener that hears of each compilation, and of none that the cache saves.

    Numba compiles one kernel at a time, and those that it calls within it. Meanwhile garbage is not
    collected, which would take a seventh of the time.
    """

    def __init__(self) -> None:
        self._was_collecting: list[bool] = []

    def on_start(self, started: event.Event) -> None:
        if self._is_ours(started):
            _announce()
            self._was_collecting.append(gc.isenabled())
            gc.disable()

    def on_end(self, ended: event.Event) -> None:
        if self._is_ours(ended) and self._was_collecting.pop():
            gc.enable()

    @staticmethod
    def _is_ours(compilation: event.Event) -> bool:
        function = getattr(compilation.data["dispatcher"], "py_func", None)  # A jitclass has none.
        return str(getattr(function, "__module__", "")).startswith("ucurve.")


@cache
def _announce() -> None:
    """Say, once, why the first call is slow."""
    logging.getLogger("ucurve").warning(
        "Compiling numerical loops for this machine: up to a minute, on their first use only."
    )


event.register("numba:compile", _Compilations())
