"""Kernels that find each query's nearest points, and average over them for every k."""

import numpy as np
from numpy.typing import NDArray

from ucurve.numerics.arrays import TIE, Codes, Flags, Floats, Ints, Singles
from ucurve.numerics.kernel import inner_fused_kernel, inner_kernel, kernel

_SINGLE_EPSILON = float(np.finfo(np.float32).eps)

# Eight bytes of 0 or 1, times this, have those bits in the top byte.
_BYTES_TO_BITS = np.uint64(0x0102040810204080)

# So many queries search in step. Near ones then read the same block while it is in the cache.
_TEAM = 32

# Boxes within this share of a query's limit go first, since they rule out most of the others.
_CLOSE = np.float32(0.1)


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
    length, room = nearest.shape[1], n_blocks * block_size + 1
    rough, gaps = np.empty(block_size, np.float32), np.empty((_TEAM, n_blocks), np.float32)
    words = np.empty(block_size // 8, np.uint64)
    flags = words.view(np.bool_)
    near, listed = np.empty((_TEAM, room), np.float32), np.empty((_TEAM, room), np.uint32)
    exact, ranked = np.empty((2, room)), np.empty((2, room), np.uint32)
    limits, slacks = np.empty(_TEAM, np.float32), np.empty(_TEAM)
    homes, counts = np.empty(_TEAM, np.int64), np.empty(_TEAM, np.int64)
    crowded = np.empty(_TEAM, np.int64)  # The count at which a list is cut down again.
    # float32 moves each coordinate by ε times its size, and a sum by p·ε; and that both ways.
    stretch = 1 + 2 * (p + 4) * _SINGLE_EPSILON
    for start in range(0, len(queries), _TEAM):
        team, steps = min(_TEAM, len(queries) - start), 0
        for t in range(team):
            homes[t], size = _box_gaps(rough_queries[start + t], caps, low, high, gaps[t]), 0.0
            for j in range(p):
                size += np.float64(rough_queries[start + t, j]) ** 2
            limits[t], slacks[t] = np.inf, 5 * _SINGLE_EPSILON * np.sqrt(size)
            counts[t], crowded[t] = 0, 2 * length
            steps = max(steps, 2 * homes[t] + 2, 2 * (n_blocks - homes[t]))
        for turn in range(2 * steps):
            step, share = (turn, _CLOSE) if turn < steps else (turn - steps, np.float32(1))
            away = (step + 1) // 2 * (1 if step % 2 else -1)  # Outward from home.
            for t in range(team):
                block = homes[t] + away
                if not (0 <= block < n_blocks and gaps[t, block] <= share * limits[t]):
                    continue
                gaps[t, block] = np.nan  # Done.
                _rough_distances(rough_queries, start + t, caps, blocks, block, rough)
                first = block * block_size
                for i in range(len(points) - first, block_size):  # The last block is padded.
                    rough[i] = np.nan
                counts[t] = _collect(
                    rough, flags, words, first, limits[t], near, listed, t, counts[t]
                )
                if counts[t] >= crowded[t]:
                    limits[t], counts[t] = _tighten(
                        near[t], listed[t], counts[t], length, stretch, slacks[t]
                    )
                    crowded[t] = counts[t] + counts[t] // 2
        for t in range(team):
            q = start + t
            _, count = _tighten(near[t], listed[t], counts[t], length, stretch, slacks[t])
            for i in range(count):
                point, total = listed[t, i], 0.0
                for j in range(p):  # Subtracting first makes offsets harmless.
                    square = ((queries[q, j] - points[point, j]) * scales[j]) ** 2
                    total += square if square < caps[j] else caps[j]
                ranked[0, i], exact[0, i] = point, min(total, 1e300)
            side = _sort(exact, ranked, count)
            for i in range(length):
                nearest[q, i] = ranked[side, i]
            for i in range(length - 1):
                closes[q, i] = exact[side, i + 1] > exact[side, i] * (1 + TIE)
            closes[q, length - 1] = length == len(points)  # Otherwise more may tie beyond the list.


@kernel
def average(
    nearest: Codes,
    closes: Flags,
    lists: Ints,
    tallies: Floats,
    left_out: Floats,
    ks: Ints,
    out: Floats,
) -> None:
    """Write the mean of the neighbours in ``nearest[lists[i]]`` for each of the falling ``ks``.

    A point's tally is its training rows' number, Σw and Σwy, so a held-out point counts nothing.
    Row i's ``left_out`` tally is taken off first. Where the list runs short, the result is NaN.
    """
    for i in range(len(lists)):
        rows, weight, total = -left_out[i, 0], -left_out[i, 1], -left_out[i, 2]
        position = len(ks) - 1
        for rank in range(nearest.shape[1]):
            point = nearest[lists[i], rank]
            rows += tallies[point, 0]
            weight += tallies[point, 1]
            total += tallies[point, 2]
            if closes[lists[i], rank]:
                while position >= 0 and ks[position] <= rows:
                    out[i, position] = total / weight
                    position -= 1
                if position < 0:
                    break
        for short in range(position + 1):
            out[i, short] = np.nan


@kernel
def vote(
    nearest: Codes,
    closes: Flags,
    lists: Ints,
    tallies: Floats,
    left_out: Floats,
    ks: Ints,
    smoothing: float,
    out: Floats,
) -> None:
    """Write each class's probability, as :func:`average` does means, with its Σw in place of Σwy.

    The neighbours are joined by ``smoothing`` more rows, shared evenly among the classes.
    """
    total, classes = np.empty(tallies.shape[1]), out.shape[2]
    for i in range(len(lists)):
        for c in range(len(total)):
            total[c] = -left_out[i, c]
        position = len(ks) - 1
        for rank in range(nearest.shape[1]):
            point = nearest[lists[i], rank]
            for c in range(len(total)):
                total[c] += tallies[point, c]
            while closes[lists[i], rank] and position >= 0 and ks[position] <= total[0]:
                per_row = 1 / (total[0] + smoothing)
                for c in range(classes):
                    votes = max(total[2 + c], 0.0) / total[1] * total[0]
                    out[i, position, c] = (votes + smoothing / classes) * per_row
                position -= 1
            if position < 0:
                break
        for short in range(position + 1):
            for c in range(classes):
                out[i, short, c] = np.nan


@inner_kernel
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


@inner_fused_kernel
def _rough_distances(
    queries: Singles, q: int, caps: Floats, blocks: Singles, block: int, out: Singles
) -> None:
    """Write the squared distance from a query to each point of a block."""
    for i in range(len(out)):
        out[i] = 0
    j = 0
    while j < len(caps):
        if j + 4 <= len(caps) and min(caps[j], caps[j + 1], caps[j + 2], caps[j + 3]) == np.inf:
            w, x, y, z = queries[q, j], queries[q, j + 1], queries[q, j + 2], queries[q, j + 3]
            for i in range(len(out)):  # Four numbers for each load and store of the sums.
                a, b = blocks[block, j, i] - w, blocks[block, j + 1, i] - x
                c, d = blocks[block, j + 2, i] - y, blocks[block, j + 3, i] - z
                out[i] = out[i] + a * a + b * b + c * c + d * d
            j += 4
        else:
            x, cap = queries[q, j], np.float32(caps[j])
            for i in range(len(out)):
                a = blocks[block, j, i] - x
                out[i] += a * a if a * a < cap else cap
            j += 1


@inner_kernel
def _within(distances: Singles, count: int, limit: np.float32) -> int:
    within = np.int32(0)
    for i in range(count):
        within = np.int32(within + (distances[i] <= limit))
    return int(within)


@inner_kernel
def _collect(
    rough: Singles,
    flags: Flags,
    words: NDArray[np.uint64],
    first: int,
    limit: np.float32,
    near: Singles,
    listed: Codes,
    t: int,
    count: int,
) -> int:
    """Add a block's points that are within the limit to list t. Returns its new length.

    ``words`` is a view of the ``flags``, eight to each.
    """
    for i in range(len(rough)):
        flags[i] = rough[i] <= limit
    for start in range(0, len(words), 8):
        hits = np.uint64(0)  # A bit for each point, since a branch for each would be mispredicted.
        for k in range(8):
            hits |= (words[start + k] * _BYTES_TO_BITS >> np.uint64(56)) << np.uint64(8 * k)
        while hits:
            rest = hits & (hits - np.uint64(1))
            i = 8 * start + int(np.float64(hits - rest).view(np.int64) >> 52) - 1023  # Its log₂.
            near[t, count], listed[t, count] = rough[i], first + i
            hits, count = rest, count + 1
    return count


@inner_kernel
def _tighten(
    near: Singles, listed: Codes, count: int, length: int, stretch: float, slack: float
) -> tuple[np.float32, int]:
    """Bisect for a limit that just holds the ``length`` nearest, and drop the rest of the list."""
    bits, below, above = near.view(np.int32), np.int32(0), np.int32(0)
    for i in range(count):  # Distances are in the order of their bits.
        above = max(above, bits[i])
    while above - below > 1:
        bits[count] = middle = below + (above - below) // 2
        within = _within(near, count, near[count])
        below, above = (middle, above) if within < length else (below, middle)
        if length <= within <= length + length // 16:
            break
    bits[count] = above
    limit = np.float32((np.sqrt(np.float64(near[count])) * stretch + slack) ** 2 + 1e-30)
    end = np.uint64(0)
    for i in range(count):
        near[end], listed[end] = near[i], listed[i]
        end += np.uint64(near[i] <= limit)
    return limit, np.int64(end)  # type: ignore[return-value]


@inner_kernel
def _sort(distances: Floats, points: Codes, count: int) -> int:
    """Merge the first of two rows to and fro, without branches. Returns the row that is sorted."""
    side, run = 0, 1
    while run < count:
        keys, values = distances[side], points[side]
        merged_keys, merged_values = distances[1 - side], points[1 - side]
        for start in range(0, count, 2 * run):
            middle, stop = min(start + run, count), min(start + 2 * run, count)
            a, b = start, middle
            for i in range(start, stop):
                second = (a == middle) | ((b < stop) & (keys[np.uint64(b)] < keys[np.uint64(a)]))
                taken = np.uint64(a + second * (b - a))
                merged_keys[i], merged_values[i] = keys[taken], values[taken]
                a, b = a + 1 - second, b + second
        side, run = 1 - side, 2 * run
    return side
