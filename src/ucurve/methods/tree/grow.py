"""Kernels that grow a tree by recursive binary splitting.

They see each column only as its rows in order and their ranks, so no value is ever rounded. A node
is one stretch of every column's row list, and a split partitions the stretch, keeping the order.
Nodes are numbered depth first, so a node's left child is the next one.
"""

import numpy as np
from numpy.typing import NDArray

from ucurve.numerics.arrays import Codes, Flags, Floats, Ints
from ucurve.numerics.kernel import inner_kernel, kernel

# The columns of the two tables that `grow` fills.
COLUMN, RIGHT, ROWS, BELOW, ABOVE, SIDES = range(6)
VALUE, RISK, GAIN, WEIGHT = range(4)

LEAF = -1

# Where a level of a category goes: nowhere, if no training row at the node has it.
ABSENT, LEFT_SIDE, RIGHT_SIDE = range(3)

# A split must beat an earlier one by this share of the node's RSS. So a tie goes to the first
# column and then to the lowest threshold, whatever the rounding.
_MARGIN = 1e-10

_MOST_LEVELS_TO_TRY_ALL = 12


@kernel
def restrict(order: Codes, chosen: Flags, out: Codes) -> None:
    """Write each column's sorted rows, less those not chosen. ``out`` has one spare cell a row."""
    for j in range(len(order)):
        source, target, size = order[j], out[j], np.uint64(0)
        for i in range(len(source)):
            target[size] = source[i]
            size += np.uint64(chosen[source[i]])


@kernel
def grow(
    lists: Codes,
    ranks: Codes,
    levels: Ints,
    y: Floats,
    w: Floats,
    weighted: bool,
    min_split: int,
    min_leaf: int,
    max_depth: int,
    min_gain: float,
    shape: Ints,
    figures: Floats,
    sides: NDArray[np.int8] | None,
    counts: Floats | None,
    entropy: bool,
    variance: Floats | None,
    quantile: float | None,
) -> tuple[int, int]:
    """Grow a tree on the rows in ``lists``. Returns the nodes and the ``sides`` that it used.

    A numeric split records the rows just ``BELOW`` and ``ABOVE`` its threshold. A categorical one
    records where in ``sides`` the side of each of its levels starts. For classes, y holds their
    positions, and ``counts`` gets each node's weight in each. A ``variance`` puts its deviance in
    place of the RSS: see :func:`_deviance`. For a ``quantile``, the last list is in y's order,
    and a split parts the rows above the node's quantile from the rest.
    Without categories, ``sides`` is None, and their code is not compiled.
    """
    p, n, root_risk = len(levels), lists.shape[1] - 1, 0.0
    pull, goes_left, spare = np.empty(len(y)), np.empty(len(y), np.uint8), np.empty(n, np.uint32)
    most_levels = 1
    for j in range(p):
        most_levels = max(most_levels, levels[j])
    runs, side = np.empty((most_levels, 4)), np.empty(most_levels, np.int8)
    # Waiting nodes: start, stop, depth, and the parent if this is its right child.
    stack = np.empty((min(max_depth, n) + 2, 4), np.int64)
    _push(stack, 0, 0, n, 0, LEAF)
    waiting, nodes, used = 1, 0, 0
    while waiting:
        waiting -= 1
        start, stop, depth = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2]
        node, nodes = nodes, nodes + 1
        if stack[waiting, 3] != LEAF:
            shape[stack[waiting, 3], RIGHT] = node
        mean, weight, risk = _centre(lists[0, start:stop], y, w, pull)
        if counts is not None:
            for row in lists[0, start:stop]:
                counts[node, int(y[row])] += w[row]
            risk = _impurity(counts[node], entropy) if risk else 0.0
        if variance is not None:
            mean, risk = _node_deviance(lists[0, start:stop], y, w, weight, risk, variance, pull)
        figures[node, VALUE], figures[node, RISK], figures[node, WEIGHT] = mean, risk, weight
        if quantile is not None:
            mean, loss, risk = _node_quantile(lists[p, start:stop], y, w, weight, quantile, pull)
            figures[node, VALUE], figures[node, RISK] = mean, loss
        root_risk = root_risk if node else risk
        shape[node, COLUMN], shape[node, ROWS] = LEAF, stop - start
        if stop - start < max(min_split, 2 * min_leaf) or depth >= max_depth or risk == 0:
            continue

        margin = _MARGIN * risk
        bar = max(min_gain * root_risk - margin, margin)
        column, cut = LEAF, 0
        for j in range(p):
            rows = lists[j, start:stop]
            if counts is not None:
                node_state = y, w, counts[node], entropy, min_leaf, bar, margin
                if sides is not None and levels[j]:
                    gain, at = _scan_class_levels(rows, ranks[j], side[: levels[j]], *node_state)
                else:
                    gain, at = _scan_classes(rows, ranks[j], *node_state)
            elif sides is not None and levels[j]:
                by_mean = runs[: _sort_levels(rows, ranks[j], pull, w, runs)]
                gain, at = _scan_levels(by_mean, len(rows), weight, min_leaf, bar, margin, variance)
                if at:
                    _assign_sides(runs, at, rows, ranks[j], side[: levels[j]])
            elif variance is not None:
                gain, at = _scan_deviance(rows, ranks[j], pull, w, min_leaf, bar, margin, variance)
            else:
                gain, at = _scan(rows, ranks[j], pull, w, weighted, weight, min_leaf, bar, margin)
            if at:
                column, cut, bar, figures[node, GAIN] = j, at, gain + margin, gain
        if column == LEAF:
            continue

        shape[node, COLUMN] = column
        rows = lists[column, start:stop]
        if sides is not None and levels[column]:
            shape[node, SIDES] = used
            for level in range(levels[column]):
                sides[used + level] = side[level]
            used, cut = used + levels[column], 0
            for row in rows:
                goes_left[row] = side[ranks[column, row]] == LEFT_SIDE
                cut += goes_left[row] != 0
        else:
            shape[node, BELOW], shape[node, ABOVE] = rows[cut - 1], rows[cut]
            for i in range(len(rows)):
                goes_left[rows[i]] = i < cut
        # Leaves are read from the first list alone.
        splits_on = max(cut, len(rows) - cut) >= max(min_split, 2 * min_leaf)
        for j in range(len(lists)):
            if j == p or ((splits_on or j == 0) and (j != column or levels[j])):
                _partition(lists[j, start:stop], goes_left, spare)
        _push(stack, waiting, start + cut, stop, depth + 1, node)
        _push(stack, waiting + 1, start, start + cut, depth + 1, LEAF)
        waiting += 2
    return nodes, used


@inner_kernel
def _push(stack: Ints, position: int, start: int, stop: int, depth: int, parent: int) -> None:
    stack[position, 0], stack[position, 1] = start, stop
    stack[position, 2], stack[position, 3] = depth, parent


@inner_kernel
def _centre(rows: Codes, y: Floats, w: Floats, pull: Floats) -> tuple[float, float, float]:
    """Write each row's w·(y − mean). Returns the mean, the weight and the RSS."""
    origin, total, weight, risk = y[rows[0]], 0.0, 0.0, 0.0
    for row in rows:
        total += w[row] * (y[row] - origin)
        weight += w[row]
    mean = total / weight
    for row in rows:
        residual = (y[row] - origin) - mean
        pull[row] = w[row] * residual
        risk += pull[row] * residual
    return origin + mean, weight, risk


@inner_kernel
def _node_quantile(
    rows: Codes, y: Floats, w: Floats, weight: float, quantile: float, pull: Floats
) -> tuple[float, float, float]:
    """The quantile of sorted rows, its pinball loss, and the RSS of its slopes. Writes those."""
    value, below = y[rows[0]], 0.0
    for row in rows:
        if below < quantile * weight * (1 - _MARGIN):
            value, below = y[row], below + w[row]
    loss = total = rss = 0.0
    for row in rows:  # Rows on the quantile lie between the others, so that ties can be split.
        pull[row] = quantile if y[row] > value else quantile - 1 if y[row] < value else 0.0
        loss, total = loss + w[row] * pull[row] * (y[row] - value), total + w[row] * pull[row]
    for row in rows:
        slope = pull[row] - total / weight
        pull[row], rss = w[row] * slope, rss + w[row] * slope * slope
    return value, loss, rss


@inner_kernel
def _scan(
    rows: Codes,
    rank: Codes,
    pull: Floats,
    w: Floats,
    weighted: bool,
    weight: float,
    min_leaf: int,
    bar: float,
    margin: float,
) -> tuple[float, int]:
    """The best cut with a gain above ``bar``: its gain, and the rows to its left, or 0 if none.

    With s the sum of ``pull`` on the left, the gain is s²·W / (W_left·W_right).
    """
    total, left, best, cut = 0.0, 0.0, 0.0, 0
    bar /= weight
    head = rows[: len(rows) - min_leaf]
    for i in range(len(head)):
        total += pull[head[i]]
        left += w[head[i]] if weighted else 1.0
        balance = left * (weight - left)
        if total * total > bar * balance:
            if i + 1 < min_leaf or rank[rows[i]] == rank[rows[i + 1]]:
                continue
            if weight - left > 1e-12 * weight:
                best, cut = total * total / balance, i + 1
                bar = best + margin / weight
    return best * weight, cut


@inner_kernel
def _deviance(y: float, mean: float, variance: Floats) -> float:
    """The deviance of y, and of any finite most − y, for variance μᵖ; ``variance`` is (p, most)."""
    power, most = variance[0], variance[1]
    total = _power_deviance(y, mean, power)
    return total + _power_deviance(most - y, most - mean, power) if most < np.inf else total


@inner_kernel
def _power_deviance(y: float, mean: float, power: float) -> float:
    if power == 1:
        return 2 * (y * np.log(y / mean) - y + mean) if y > 0 else 2 * mean
    if power == 2:
        return float(2 * (y / mean - 1 - np.log(y / mean)))
    a, b = power - 1, 2 - power
    return float(2 * (mean**-a * (y / a + mean / b) - max(y, 0.0) ** b / (a * b)))


@inner_kernel
def _node_deviance(
    rows: Codes, y: Floats, w: Floats, weight: float, rss: float, variance: Floats, pull: Floats
) -> tuple[float, float]:
    """The mean and the deviance. Writes each row's w·y, whose sums are exact where y is 0."""
    total = risk = 0.0
    for row in rows:
        pull[row] = w[row] * y[row]
        total += pull[row]
    if rss > 0:
        for row in rows:
            risk += w[row] * _deviance(y[row], total / weight, variance)
    # Rates that differ only by rounding are no reason to split.
    return total / weight, risk if rss > 1e-20 * total * total / weight else 0.0


@inner_kernel
def _deviance_gain(
    part: float, left: float, total: float, weight: float, variance: Floats
) -> float:
    """The fall in deviance, if ``left`` of the weight and ``part`` of Σwy go to one side."""
    mean, right = total / weight, weight - left
    if right <= 1e-12 * weight:
        return 0.0
    gain = left * _deviance(part / left, mean, variance)
    gain += right * _deviance((total - part) / right, mean, variance)
    return gain if gain < np.inf else 0.0


@inner_kernel
def _scan_deviance(
    rows: Codes,
    rank: Codes,
    pull: Floats,
    w: Floats,
    min_leaf: int,
    bar: float,
    margin: float,
    variance: Floats,
) -> tuple[float, int]:
    """The best cut by the fall in deviance, returned as by :func:`_scan`."""
    total = weight = part = left = best = 0.0
    for row in rows:  # Summed in this order, total − part is exactly 0 where only zeros remain.
        total, weight = total + pull[row], weight + w[row]
    cut = 0
    for i in range(len(rows) - min_leaf):
        part, left = part + pull[rows[i]], left + w[rows[i]]
        if i + 1 >= min_leaf and rank[rows[i]] != rank[rows[i + 1]]:
            gain = _deviance_gain(part, left, total, weight, variance)
            if gain > bar:
                best, cut, bar = gain, i + 1, gain + margin
    return best, cut


@inner_kernel
def _sort_levels(rows: Codes, level: Codes, pull: Floats, w: Floats, runs: Floats) -> int:
    """Write each level's code, rows, weight and pull into ``runs``, by mean. Returns how many."""
    present, i = 0, 0
    while i < len(rows):
        code, first, run_weight, run_pull = level[rows[i]], i, 0.0, 0.0
        while i < len(rows) and level[rows[i]] == code:
            run_weight += w[rows[i]]
            run_pull += pull[rows[i]]
            i += 1
        position = present
        while position and runs[position - 1, 3] * run_weight > run_pull * runs[position - 1, 2]:
            for k in range(4):
                runs[position, k] = runs[position - 1, k]
            position -= 1
        runs[position, 0], runs[position, 1] = code, i - first
        runs[position, 2], runs[position, 3] = run_weight, run_pull
        present += 1
    return present


@inner_kernel
def _scan_levels(
    runs: Floats,
    rows: int,
    weight: float,
    min_leaf: int,
    bar: float,
    margin: float,
    variance: Floats | None,
) -> tuple[float, int]:
    """The best cut of a category, in order of its means: its gain, and the levels to its left."""
    total = size = left = part = best = 0.0
    for k in range(len(runs)):
        total += runs[k, 3]
    cut = 0
    for k in range(len(runs) - 1):
        size, left, part = size + runs[k, 1], left + runs[k, 2], part + runs[k, 3]
        if min(size, rows - size) >= min_leaf and weight - left > 1e-12 * weight:
            gain = part * part * weight / (left * (weight - left))
            if variance is not None:
                gain = _deviance_gain(part, left, total, weight, variance)
            if gain > bar:
                best, cut, bar = gain, k + 1, gain + margin
    return best, cut


@inner_kernel
def _assign_sides(
    runs: Floats, cut: int, rows: Codes, level: Codes, side: NDArray[np.int8]
) -> None:
    for code in range(len(side)):
        side[code] = ABSENT
    for row in rows:
        side[level[row]] = RIGHT_SIDE
    for k in range(cut):
        side[int(runs[k, 0])] = LEFT_SIDE


@inner_kernel
def _impurity(counts: Floats, entropy: bool) -> float:
    """The weight of some rows, times their entropy or their Gini index."""
    weight = total = 0.0
    for count in counts:
        weight += count
    for count in counts:
        if count > 0:
            total -= count * (np.log(count / weight) if entropy else count / weight - 1)
    return total


@inner_kernel
def _scan_classes(
    rows: Codes,
    rank: Codes,
    y: Floats,
    w: Floats,
    counts: Floats,
    entropy: bool,
    min_leaf: int,
    bar: float,
    margin: float,
) -> tuple[float, int]:
    """The best cut by the fall in impurity, returned as by :func:`_scan`."""
    left, right = np.zeros(len(counts)), counts.copy()
    before, best, cut = _impurity(counts, entropy), 0.0, 0
    for i in range(len(rows) - min_leaf):
        left[int(y[rows[i]])] += w[rows[i]]
        right[int(y[rows[i]])] -= w[rows[i]]
        if i + 1 >= min_leaf and rank[rows[i]] != rank[rows[i + 1]]:
            gain = before - _impurity(left, entropy) - _impurity(right, entropy)
            if gain > bar:
                best, cut, bar = gain, i + 1, gain + margin
    return best, cut


@inner_kernel
def _scan_class_levels(
    rows: Codes,
    level: Codes,
    side: NDArray[np.int8],
    y: Floats,
    w: Floats,
    counts: Floats,
    entropy: bool,
    min_leaf: int,
    bar: float,
    margin: float,
) -> tuple[float, int]:
    """Write a category's best split of classes into ``side``. Returns its gain, and 0 if none.

    It tries every split of a few levels. Of more, it tries them in order of each class's share in
    turn, which is exact for two classes.
    """
    most, classes, present = min(len(side), len(rows)), len(counts), 0
    table, codes, sizes = np.zeros((most, classes)), np.empty(most, np.int64), np.zeros(most + 1)
    for i in range(len(rows)):
        present += i == 0 or level[rows[i]] != level[rows[i - 1]]
        table[present - 1, int(y[rows[i]])] += w[rows[i]]
        codes[present - 1], sizes[present - 1] = level[rows[i]], sizes[present - 1] + 1
    every = classes > 2 and present <= _MOST_LEVELS_TO_TRY_ALL
    before, best = _impurity(counts, entropy), 0.0
    left, right, shares = np.empty(classes), np.empty(classes), np.empty(present)
    is_left = np.empty(present, np.bool_)
    for run in range(1 if every or classes == 2 else classes):
        for k in range(present):
            is_left[k], shares[k] = False, table[k, classes - 1 - run] / table[k].sum()
        for c in range(classes):
            left[c], right[c] = 0.0, counts[c]
        size = 0.0
        for step in range(1, 1 << (present - 1) if every else present):
            k = 0  # The level that changes sides: by Gray code, or the least share still right.
            while is_left[k] if not every else not step >> k & 1:
                k += 1
            for other in range(0 if every else present):
                k = other if not is_left[other] and shares[other] < shares[k] else k
            sign, is_left[k] = 1 - 2 * is_left[k], not is_left[k]
            size += sign * sizes[k]
            for c in range(classes):
                left[c], right[c] = left[c] + sign * table[k, c], right[c] - sign * table[k, c]
            gain = before - _impurity(left, entropy) - _impurity(right, entropy)
            if gain > bar and min_leaf <= size <= len(rows) - min_leaf:
                best, bar = gain, gain + margin
                for code in range(len(side)):
                    side[code] = ABSENT
                for other in range(present):
                    side[codes[other]] = LEFT_SIDE if is_left[other] else RIGHT_SIDE
    return best, int(best > 0)


@inner_kernel
def _partition(rows: Codes, goes_left: NDArray[np.uint8], spare: Codes) -> None:
    """Move the left rows to the front, in order. Writing each to both sides saves a branch."""
    left = right = np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        is_left = np.uint64(goes_left[row])
        rows[left] = spare[right] = row
        left += is_left
        right += np.uint64(1) - is_left
    tail = rows[np.int64(left) :]
    for i in range(len(tail)):
        tail[i] = spare[i]
