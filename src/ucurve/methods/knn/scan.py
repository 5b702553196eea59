"""Kernels that find each query's nearest points, and average over them for every k."""

import numpy as np

from ucurve.numerics.arrays import TIE, Codes, Flags, Floats, Ints, Singles
from ucurve.numerics.kernel import kernel

_SINGLE_EPSILON = float(np.finfo(np.float32).eps)


@kernel
def search(
    points: Floats,
    scales: Floats,
    caps: Floats,
    blocks: Singles,
    low: Singles,
    high: Singles,
    queries: Floats,
    rough_queries: Singles,
    nearest: Codes,
    closes: Flags,
) -> None:
    """Write each query's nearest points, in order, and mark those that close a run of ties.

    The squared distance is Σⱼ min(((a − b)·scaleⱼ)², capⱼ). ``blocks`` (block, column, point)
    holds the points scaled and in float32, within the boxes ``low`` to ``high`` (column, block).
    Boxes and rough distances rule points out, and those that remain are measured in float64.
    """
    n_blocks, p, block_size = blocks.shape
    length = nearest.shape[1]
    heap, gaps, rough = np.empty(length), np.empty(n_blocks, np.float32), blocks[0, 0].copy()
    for q in range(len(queries)):
        query, found = rough_queries[q], nearest[q]
        home = _box_gaps(query, caps, low, high, gaps)
        size = 0.0
        for j in range(p):
            size += np.float64(query[j]) ** 2
        for i in range(length):
            heap[i], found[i] = np.inf, 0
        limit = np.float32(np.inf)
        for step in range(2 * max(home + 1, n_blocks - home)):
            block = home + (step + 1) // 2 * (1 if step % 2 else -1)  # Outward from home.
            if not 0 <= block < n_blocks or gaps[block] > limit:
                continue
            if not _rough_distances(query, caps, blocks[block], limit, rough):
                continue
            for i in range(min(block_size, len(points) - block * block_size)):
                if rough[i] <= limit:
                    point = block * block_size + i
                    distance = _distance(queries[q], points[point], scales, caps)
                    if distance < heap[0]:
                        _sift(heap, found, length, distance, np.uint32(point))
            # float32 moves each coordinate by ε times its size, and a sum by p·ε.
            reach = np.sqrt(heap[0]) * (1 + (p + 4) * _SINGLE_EPSILON)
            limit = np.float32((reach + 2 * _SINGLE_EPSILON * np.sqrt(size)) ** 2 + 1e-30)
        for last in range(length - 1, 0, -1):
            distance, moved = heap[last], found[last]
            heap[last], found[last] = heap[0], found[0]
            _sift(heap, found, last, distance, moved)
        for i in range(length - 1):
            closes[q, i] = heap[i + 1] > heap[i] * (1 + TIE)
        closes[q, length - 1] = length == len(points)  # Otherwise more may tie beyond the list.


@kernel
def average(
    nearest: Codes,
    closes: Flags,
    lists: Ints,
    tallies: Floats,
    own: Floats,
    ks: Ints,
    out: Floats,
) -> None:
    """Write the mean of the neighbours in ``nearest[lists[i]]`` for each of the falling ``ks``.

    A point's tally is its training rows' number, Σw and Σwy, so a held-out point counts nothing.
    Row i's ``own`` tally is taken off first. Where the list runs short, the result is NaN.
    """
    for i in range(len(lists)):
        rows, weight, total = -own[i, 0], -own[i, 1], -own[i, 2]
        place = len(ks) - 1
        for rank in range(nearest.shape[1]):
            point = nearest[lists[i], rank]
            rows += tallies[point, 0]
            weight += tallies[point, 1]
            total += tallies[point, 2]
            if closes[lists[i], rank]:
                while place >= 0 and ks[place] <= rows:
                    out[i, place] = total / weight
                    place -= 1
                if place < 0:
                    break
        for short in range(place + 1):
            out[i, short] = np.nan


@kernel
def vote(
    nearest: Codes,
    closes: Flags,
    lists: Ints,
    tallies: Floats,
    own: Floats,
    ks: Ints,
    smoothing: float,
    out: Floats,
) -> None:
    """As :func:`average`, with Σw of each class in place of Σwy, and a probability for each.

    The neighbours are joined by ``smoothing`` more rows, shared evenly among the classes.
    """
    total, classes = np.empty(tallies.shape[1]), out.shape[2]
    for i in range(len(lists)):
        for c in range(len(total)):
            total[c] = -own[i, c]
        place = len(ks) - 1
        for rank in range(nearest.shape[1]):
            point = nearest[lists[i], rank]
            for c in range(len(total)):
                total[c] += tallies[point, c]
            while closes[lists[i], rank] and place >= 0 and ks[place] <= total[0]:
                per_row = 1 / (total[0] + smoothing)
                for c in range(classes):
                    votes = max(total[2 + c], 0.0) / total[1] * total[0]
                    out[i, place, c] = (votes + smoothing / classes) * per_row
                place -= 1
            if place < 0:
                break
        for short in range(place + 1):
            for c in range(classes):
                out[i, short, c] = np.nan


@kernel
def _box_gaps(query: Singles, caps: Floats, low: Singles, high: Singles, gaps: Singles) -> int:
    """Write the squared distance to each box. Returns the nearest box."""
    for block in range(len(gaps)):
        gaps[block] = 0
    for j in range(len(query)):
        x, cap, below, above = query[j], np.float32(caps[j]), low[j], high[j]
        for block in range(len(gaps)):
            gap = max(max(below[block] - x, x - above[block]), np.float32(0))
            gaps[block] += min(gap * gap, cap)
    home = 0
    for block in range(len(gaps)):
        if gaps[block] < gaps[home]:
            home = block
    return home


@kernel
def _rough_distances(
    query: Singles, caps: Floats, block: Singles, limit: np.float32, out: Singles
) -> int:
    """Write the squared distance to each point of a block. Returns how many are within limit."""
    for i in range(len(out)):
        out[i] = 0
    for j in range(len(query)):
        x, cap, column = query[j], np.float32(caps[j]), block[j]
        for i in range(len(out)):
            square = (column[i] - x) * (column[i] - x)
            out[i] += square if square < cap else cap
    within = 0
    for i in range(len(out)):
        within += out[i] <= limit
    return within


@kernel
def _distance(a: Floats, b: Floats, scales: Floats, caps: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        square = ((a[j] - b[j]) * scales[j]) ** 2  # Subtracting first makes offsets harmless.
        total += square if square < caps[j] else caps[j]
    return min(total, 1e300)


@kernel
def _sift(heap: Floats, points: Codes, size: int, distance: float, point: np.uint32) -> None:
    """Replace the top of a max-heap of distances."""
    parent = 0
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        if child + 1 < size:
            child += heap[child + 1] > heap[child]
        if heap[child] <= distance:
            break
        heap[parent], points[parent] = heap[child], points[child]
        parent = child
    heap[parent], points[parent] = distance, point
