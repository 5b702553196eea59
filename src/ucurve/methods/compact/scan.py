"""The best factor to multiply a column by, on one predictor, found from a histogram.

A candidate c lowers the residual sum of squares by (r·c)² / (c·c − |Qᵀc|²), where Q is an
orthonormal basis of the model's columns. Each of those products is a sum over the predictor's bins,
so one pass over the rows gives the exact gain of every cut-off (Friedman, 1991).
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ucurve.numerics.arrays import Floats, Ints, Singles
from ucurve.numerics.kernel import inner_kernel, inner_summing_kernel, kernel, summing_kernel

# The kinds of factor. A factor is its axis, its kind, and two edges or some levels.
NONE, ABOVE, UP_TO, RISING, FALLING, AMONG, OUTSIDE = range(7)
MOST_LEVELS, MOST_BINS = 6, 256

# A histogram's lanes: c·c, the rows, r·c, c's product with a line that leaves, and then Qᵀc.
SQUARES, ROWS, RESIDUAL, LEAVING, BASIS = range(5)
LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)

# Gains this close are tied, since the sums are of single precision.
_TIE = 1e-4
# For a literal 0, Numba would compile a kernel once more.
_ZERO: Any = np.int64(0)


class BinnedAxes(NamedTuple):
    """Rows in bins: bin b of an axis is above edge b − 1, and up to edge b.

    ``edges`` and the bins' ``means`` run from 0 to 1. A category has a bin for each level.
    ``signs`` has the direction in which the model must be monotone on each axis, or 0.
    """

    codes: NDArray[np.uint8]
    sizes: Ints
    is_category: NDArray[np.bool_]
    edges: Floats
    means: Floats
    signs: Ints


class ScanRules(NamedTuple):
    """The ``price`` of a cut-off, and what a line must be.

    It covers ``least_rows``. Scaled to reach 1, its weighted squares add up to ``least_squares``,
    so that no new row can take it far beyond what was seen. The share ``novelty`` of them is
    outside the model. It may have ``hinges``, or not.
    """

    price: float
    least_rows: float
    least_squares: float
    novelty: float
    hinges: bool


@kernel
def complexity(kind: int, a: int, b: int, size: int, levels: int) -> float:
    """How many cut-offs a factor is worth. Of two that are alike, the plainer costs less."""
    if kind in (AMONG, OUTSIDE):
        return 0.7 + 0.3 * levels + 0.01 * (kind == OUTSIDE)
    if kind == RISING:
        return 0.5 + 0.5 * (a > 0) + (b < size - 1)
    return 0.7 + 0.5 * (b < size - 1) + (a > 0) if kind == FALLING else 1.0


@summing_kernel
def scan(
    grid: BinnedAxes,
    rules: ScanRules,
    parents: Floats,
    lanes: Singles,
    tasks: Ints,
    leaving: Floats,
) -> tuple[Floats, Ints]:
    """The best factor's gain less its price for each task, and that factor.

    A task is a parent column, an axis, the line that would leave or −1, and the most levels to
    list. ``leaving`` has, for each line, the direction that it alone adds to Q, in the lanes of Q,
    and the fit's length along that, in the lane of the residual. Tasks come by parent.
    """
    n, width = lanes.shape
    rows, scaled = np.empty(n, np.uint32), np.empty((width // LANES, n, LANES), np.float32)
    histogram, sums = np.empty((MOST_BINS, width), np.float32), np.empty((4, width, MOST_BINS))
    gains, factors = np.empty(len(tasks)), np.full((len(tasks), 2 + MOST_LEVELS), -1)
    work, used = np.empty((5, MOST_BINS)), 0
    for t in range(len(tasks)):
        parent, axis, line = tasks[t, 0], tasks[t, 1], tasks[t, 2]
        if t == 0 or parent != tasks[t - 1, 0]:
            used = _gather(parents[parent], lanes, rows, scaled)
        size, codes = grid.sizes[axis], grid.codes[axis]
        if t == 0 or parent != tasks[t - 1, 0] or axis != tasks[t - 1, 1]:
            histogram[:size] = 0
            for block in range(width // LANES):
                first = block * n * LANES
                for i in range(used):
                    cell = np.int64(codes[rows[i]]) * width + block * LANES
                    _add_lanes(histogram, cell, scaled, first + i * LANES)
        bins = sums[0]
        for lane in range(width):
            for b in range(size):
                bins[lane, b] = histogram[b, lane]
        if line >= 0:
            for lane in range(BASIS, width):
                for b in range(size):
                    bins[LEAVING, b] += leaving[line, lane] * bins[lane, b]
            for b in range(size):
                bins[RESIDUAL, b] += leaving[line, RESIDUAL] * bins[LEAVING, b]
        factors[t, 0] = axis
        if grid.is_category[axis]:
            gains[t] = _best_levels(bins, size, tasks[t, 3], rules, work, factors[t])
        else:
            gains[t] = _best_cuts(grid, axis, sums, rules, work, factors[t])
    return gains, factors


@inner_summing_kernel
def _gather(parent: Floats, lanes: Singles, rows: NDArray[np.uint32], scaled: Singles) -> int:
    """List the rows where the parent is not zero, and multiply their lanes by it."""
    used, width = 0, lanes.shape[1]
    for i in range(len(parent)):
        rows[used] = i
        used += parent[i] != 0
    for k in range(used):
        value = np.float32(parent[rows[k]])
        for block in range(width // LANES):
            cell = np.int64(rows[k]) * width + block * LANES
            _set_lanes(scaled, (block * len(rows) + k) * LANES, lanes, cell, value)
        scaled[0, k, SQUARES] *= value
        scaled[0, k, ROWS] = 1
    return used


@inner_summing_kernel
def _best_cuts(
    grid: BinnedAxes, axis: int, sums: Floats, rules: ScanRules, work: Floats, factor: Ints
) -> float:
    """The best condition or hinge on a number. A hinge's two ends are moved in turn."""
    size, edges, means = grid.sizes[axis], grid.edges[axis], grid.means[axis]
    bins, above, rising, falling = sums[0], sums[1], sums[2], sums[3]
    base, squares, rows, second = work[0], work[1], work[2], work[3]
    last, sign = size - 1, grid.signs[axis]
    for lane in range(len(bins)):
        total = moment = 0.0
        for c in range(last, -1, -1):
            above[lane, c], rising[lane, c] = total, moment - edges[c] * total
            total += bins[lane, c]
            moment += bins[lane, c] * means[c]
        base[lane] = total
        for c in range(size):
            falling[lane, c] = rising[lane, c] + edges[c] * total
    total, all_rows, moment = base[SQUARES], base[ROWS], 0.0
    for c in range(last, -1, -1):  # Σ of the squared hinge at each edge.
        second[c] = moment - edges[c] * (2 * rising[SQUARES, c] + edges[c] * above[SQUARES, c])
        moment += bins[SQUARES, c] * means[c] ** 2

    best = -np.inf
    for kind in (UP_TO, ABOVE):  # The first is the second less the total, but for its sign.
        for c in range(size):
            squares[c] = total - above[SQUARES, c] if kind == UP_TO else above[SQUARES, c]
            rows[c] = min(above[ROWS, c], all_rows - above[ROWS, c])
            rows[c] *= squares[c] >= rules.least_squares
        gain, c = _best_of(above, size, last, sign, rules, work)
        # Where the two are the same, the one that is true of fewer rows reads better.
        is_rarer = c >= 0 and 2 * above[ROWS, c] <= all_rows
        if gain - rules.price > best + (-_TIE if is_rarer else _TIE) * gain:
            best, factor[1], factor[2], factor[3] = gain - rules.price, kind, c, -1
        base[: len(bins)] = 0
    if not rules.hinges or size < 3:
        return best

    for kind in (RISING, FALLING):
        hinges, fixed = (rising, last) if kind == RISING else (falling, 0)
        for _ in range(3):
            for lane in range(len(bins)):
                base[lane] = hinges[lane, fixed]
            for c in range(size):
                a, b = min(c, fixed), max(c, fixed)
                span, past = edges[b] - edges[a], rising[SQUARES, b]
                squares[c] = second[a] - second[b] - 2 * span * past
                if kind == FALLING:
                    squares[c] += span * (span * total - 2 * (rising[SQUARES, a] - past))
                rows[c] = min(above[ROWS, a], all_rows - above[ROWS, b])
                rows[c] *= squares[c] >= rules.least_squares * span**2
            gain, c = _best_of(hinges, size, fixed, sign, rules, work)
            if c < 0:
                break
            a, b = min(c, fixed), max(c, fixed)
            price = rules.price * complexity(kind, a, b, size, _ZERO)
            if gain - price > best + _TIE * gain:
                best, factor[1], factor[2], factor[3] = gain - price, kind, a, b
            fixed = c
    return best


@inner_summing_kernel
def _best_levels(
    bins: Floats, size: int, most: int, rules: ScanRules, work: Floats, factor: Ints
) -> float:
    """The best short set of levels to be in or out of, grown a level at a time."""
    base, squares, rows = work[0], work[1], work[2]
    best, listed, totals = -np.inf, np.empty(MOST_LEVELS, np.int64), work[3]
    for lane in range(len(bins)):
        total = 0.0
        for c in range(size):
            total += bins[lane, c]
        totals[lane] = total
    for kind in (AMONG, OUTSIDE):
        # A candidate is a level's sums less the base: the set's, or minus those of the rest.
        for lane in range(len(bins)):
            base[lane] = 0 if kind == AMONG else totals[lane]
        for k in range(min(most, size // 2)):
            for c in range(size):
                squares[c] = abs(bins[SQUARES, c] - base[SQUARES])
                covered = abs(bins[ROWS, c] - base[ROWS])
                rows[c] = min(covered, totals[ROWS] - covered) if bins[ROWS, c] else 0
                rows[c] *= squares[c] >= rules.least_squares
            rows[size - 1] = 0  # The last bin is for levels that are too rare to list.
            for j in range(k):
                rows[listed[j]] = 0
            gain, c = _best_of(bins, size, size, _ZERO, rules, work)
            if c < 0:
                break
            listed[k], price = c, rules.price * complexity(kind, _ZERO, _ZERO, size, k + 1)
            if gain - price > best + _TIE * gain:
                best, factor[1] = gain - price, kind
                for j in range(MOST_LEVELS):
                    factor[2 + j] = listed[j] if j <= k else -1
            for lane in range(len(bins)):
                base[lane] -= bins[lane, c]
    return best


@inner_kernel
def _best_of(
    sums: Floats, size: int, fixed: int, sign: int, rules: ScanRules, work: Floats
) -> tuple[float, int]:
    """The greatest gain of the candidates ``sums[:, c] − base``, and its c, or −1 for none.

    A candidate rises along its axis if c is below ``fixed``.
    """
    base, squares, rows, left = work[0], work[1], work[2], work[4]
    for c in range(size):
        left[c] = squares[c] + (sums[LEAVING, c] - base[LEAVING]) ** 2
    for lane in range(BASIS, len(sums)):
        shift = base[lane]
        for c in range(size):
            left[c] -= (sums[lane, c] - shift) ** 2
    best, position = -1.0, -1
    for c in range(size):
        product = sums[RESIDUAL, c] - base[RESIDUAL]
        is_better = (
            product**2 > (1 + _TIE) * best * left[c] and left[c] > rules.novelty * squares[c]
        )
        is_allowed = c != fixed and rows[c] >= rules.least_rows
        if is_better and is_allowed and product * sign * (fixed - c) >= 0:
            best, position = product**2 / left[c], c
    return (best, position) if position >= 0 else (-np.inf, -1)


def _lanes(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    """A pointer to a vector of an array's cells."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _add_lanes(typing: Any, to: Any, at: Any, source: Any, start: Any) -> Any:
    """Add ``LANES`` cells of one array to another's, by their flat positions.

    This is one instruction, where Numba would vectorise so short a loop badly or not at all.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        a = _lanes(context, builder, to, *arguments[:2])
        b = _lanes(context, builder, source, *arguments[2:])
        builder.store(builder.fadd(builder.load(a, align=4), builder.load(b, align=4)), a, align=4)

    return types.void(to, types.intp, source, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _set_lanes(typing: Any, to: Any, at: Any, source: Any, start: Any, times: Any) -> Any:
    """Set ``LANES`` cells of one array to a multiple of another's."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        a = _lanes(context, builder, to, *arguments[:2])
        b = _lanes(context, builder, source, *arguments[2:4])
        multiple = _VECTOR(None)
        for lane in range(LANES):
            multiple = builder.insert_element(multiple, arguments[4], ir.IntType(32)(lane))
        builder.store(builder.fmul(multiple, builder.load(b, align=4)), a, align=4)

    return types.void(to, types.intp, source, types.intp, types.float32), generate


@summing_kernel
def products(grid: BinnedAxes, lines: Ints) -> Floats:
    """Each line's product of factors, as a row. Each factor runs from 0 to 1."""
    columns, table = np.ones((len(lines), grid.codes.shape[1])), np.empty(MOST_BINS)
    for k in range(len(lines)):
        for factor in lines[k]:
            axis, kind, a, b = factor[0], factor[1], factor[2], factor[3]
            if kind == NONE:
                break
            for c in range(grid.sizes[axis]):
                if kind in (ABOVE, UP_TO):
                    table[c] = (c > a) == (kind == ABOVE)
                elif kind in (RISING, FALLING):
                    low, high = grid.edges[axis, a], grid.edges[axis, b]
                    x = min(max(grid.means[axis, c], low), high)
                    table[c] = (x - low if kind == RISING else high - x) / (high - low)
                else:
                    table[c] = kind == OUTSIDE
            for level in factor[2:]:
                if level >= 0 and kind in (AMONG, OUTSIDE):
                    table[level] = kind == AMONG
            product, codes = columns[k], grid.codes[axis]
            for i in range(len(product)):
                product[i] *= table[codes[i]]
    return columns
