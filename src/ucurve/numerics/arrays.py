"""Array types, and the one layout in which kernels take them."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Codes: TypeAlias = NDArray[np.uint32]
Flags: TypeAlias = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)

# Values this close, relatively, are tied. Rounding is far smaller, so it cannot break a tie.
TIE = 1e-9


def frozen(values: ArrayLike) -> Floats:
    """A read-only, C-ordered float64 view, copying only if it must.

    Numba compiles again for each layout and read-only flag; data arrays all take this one.
    """
    view = np.ascontiguousarray(values, dtype=np.float64).view()
    view.flags.writeable = False
    return view


def chunks(index: Ints, size: int = 2048) -> Iterator[Ints]:
    """Consecutive pieces of an index, small enough that their rows stay in cache."""
    return (index[start : start + size] for start in range(0, len(index), size))


def slices(n: int, size: int = 2**15) -> list[slice]:
    """Consecutive slices of n rows, small enough that their rows stay in cache."""
    return [slice(start, start + size) for start in range(0, n, size)]


def some_rows(n: int, most: int) -> Ints:
    """All n rows, or of more than ``most``, so many drawn at random. They are in order."""
    return np.arange(n) if n <= most else np.sort(np.random.default_rng(0).choice(n, most, False))


def distinct(x: Floats) -> Floats:
    """``np.unique``, without sorting what is in order already."""
    is_sorted = len(x) and (x[1:] >= x[:-1]).all()
    return x[np.append(True, x[1:] > x[:-1])] if is_sorted else np.unique(x)


def norm(x: Floats, axis: int | None = None) -> Floats:
    """The root of the sum of squares, which neither overflows nor underflows on the way."""
    scale = np.ldexp(1.0, np.frexp(np.abs(x).max(axis=axis, keepdims=True))[1])
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.linalg.norm(x / scale, axis=axis) * scale.squeeze(axis))


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """``top / bottom``, and NaN where the bottom is not positive."""
    bottom = np.asarray(bottom, dtype=np.float64)
    return np.asarray(np.asarray(top) / np.where(bottom > 0, bottom, np.nan))


def ranked(key: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The distinct keys in order, and each one's position among them. Each gap is on its own."""
    if (
        key.dtype != np.int64
        or not len(key)
        or int(key.max()) - (low := int(key.min())) > 4 * len(key)
    ):
        return np.unique(key, return_inverse=True, equal_nan=False)
    occurs = np.bincount(key := key - low) > 0
    return np.flatnonzero(occurs) + low, key if occurs.all() else (occurs.cumsum() - 1)[key]


def numbered(key: np.ndarray) -> Ints:
    """A number for each key, in the order that they first come. Each gap is on its own."""
    keys, position = ranked(key)
    first = np.full(len(keys), len(key))
    np.minimum.at(first, position, np.arange(len(key)))
    return np.asarray(np.argsort(np.argsort(first))[position])


def is_nested(inner: Ints, outer: Ints) -> bool:
    """Whether all rows with one ``inner`` number have one ``outer`` number."""
    if len(inner) > 10_000 and not is_nested(inner[:10_000], outer[:10_000]):
        return False
    of_inner = np.zeros(inner.max() + 1, dtype=np.int64)
    of_inner[inner] = outer
    return bool((of_inner[inner] == outer).all())


def weighted_quantile(x: Floats, w: Floats, share: float) -> float:
    """The least x that has this share of the weight at or below it."""
    order = np.argsort(x)
    below = np.cumsum(w[order])
    return float(x[order[np.searchsorted(below, share * below[-1] * (1 - TIE))]])
