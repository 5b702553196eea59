"""Arrays in temporary files. The files have no name, so no kind of exit leaves one behind."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from ucurve.errors import InputError


@contextmanager
def scratch_file() -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        folder = tempfile.gettempdir()
        raise InputError(
            f"Can't write a temporary file in {folder!r}: {error.strerror or error}.",
            hint="Make room there, or name a folder on another disk in the variable TMPDIR.",
        ) from error


def map_file(file: IO[bytes]) -> mmap.mmap:
    """A map that outlives its file and never writes to it, which on a full disk would crash."""
    file.flush()
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def mapped(pieces: Iterable[np.ndarray], shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array in a file, from its cells in order."""
    with scratch_file() as file:
        for piece in pieces:
            file.write(np.ascontiguousarray(piece, dtype).data)
        return np.ndarray(shape, dtype, map_file(file))


def is_mapped(array: np.ndarray) -> bool:
    return _map_of(array) is not None


def release(array: np.ndarray) -> None:
    """Give back the memory that reading a mapped array took. Other arrays are left alone."""
    if (pages := _map_of(array)) is not None:
        with suppress(AttributeError):  # Windows does this by itself.
            pages.madvise(mmap.MADV_DONTNEED)


def in_turn(codes: np.ndarray, start: int, stop: int, step: int = 1) -> Iterator[tuple[int, int]]:
    """Ranges of tasks that each read a few columns: all at once, unless those are mapped."""
    if not is_mapped(codes):
        yield start, stop
        return
    for task in range(start, stop)[::step]:
        yield task, task + 1
        release(codes)


def _map_of(array: np.ndarray) -> mmap.mmap | None:
    base = array.base.base if isinstance(array.base, np.ndarray) else array.base
    return base if isinstance(base, mmap.mmap) else None
