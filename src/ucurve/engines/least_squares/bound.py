"""Branch and bound for the best subset of every size.

A task is a set of subsets: each candidate is ``OUT``, ``FREE`` or ``FIXED`` in. No subset fits
better than the whole set, which is the bound. A node keeps the inverse cross-products of its free
columns, so dropping one is a rank-one update. Free candidates are sorted by what dropping them
costs, dearest first; child i fixes those before i and drops i. So the children with the most
subsets have the worst bounds. (Furnival and Wilson, 1974; Gatu and Kontoghiorghes, 2006.)

G has the columns by candidate, from ``starts``, and y last. ``best[s]`` is the least RSS found
with s candidates at most, and ``sets[s]`` is that set.
"""

import numpy as np
from numpy.typing import NDArray

from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.kernel import inner_kernel, kernel

States = NDArray[np.int8]

OUT, FREE, FIXED = range(3)

_ALIASED = 1e-10
# An inverse with larger entries would lose too many digits in its updates.
_MOST_INFLATION = 1e7
# A subset must be this much better, as a share of the total sum of squares, to replace another.
MARGIN = 1e-12

# The columns of a level's record.
_COUNT, _FIXED, _NEXT, _DROPPED = range(4)


@kernel
def explore(
    G: Floats,
    starts: Ints,
    tasks: States,
    bounds: Floats,
    waiting: int,
    least: int,
    most: int,
    best: Floats,
    sets: Flags,
    budget: int,
) -> tuple[int, int]:
    """Work on a stack of tasks, for sizes ``least`` to ``most``, for a budget of nodes.

    Returns the number of tasks that still wait, and of nodes that were visited.
    """
    n_terms, p = len(starts) - 1, len(G)
    H, beta = np.empty((n_terms + 2, p, p)), np.empty((n_terms + 2, p))
    terms, ends = np.empty((2, n_terms + 2, n_terms + 1), np.int64)
    costs, rss = np.empty((n_terms + 2, n_terms)), np.empty(n_terms + 2)
    levels, state, nodes = np.empty((n_terms + 2, 4), np.int64), np.empty(n_terms, np.int8), 0
    room = len(tasks) - n_terms * n_terms // 2 - 2
    while 0 < waiting <= room and nodes < budget:
        waiting -= 1
        fixed = size = int(np.int64(0))
        for t in range(n_terms):
            state[t] = tasks[waiting, t]
            fixed, size = fixed + (state[t] == FIXED), size + (state[t] != OUT)
        if fixed > most or size < least or bounds[waiting] >= best[max(fixed, least)] - MARGIN:
            continue
        rss[0], tangled = _invert(G, starts, state, H[0], beta[0], terms[0], ends[0])
        nodes += 1 + size
        _record(rss[0], state, size, best, sets)
        if tangled >= 0:  # There is no inverse to update: decide on that candidate first.
            for choice in (FIXED, OUT):
                state[tangled] = choice
                waiting = _push(tasks, bounds, waiting, state, rss[0])
            continue
        levels[0, _COUNT], levels[0, _FIXED] = size - fixed, fixed
        waiting, visited = _dive(
            *(H, beta, terms, ends, costs, rss, levels, state),
            *(tasks, bounds, waiting, least, most, best, sets, budget - nodes),
        )
        nodes += visited
    return waiting, nodes


@inner_kernel
def _dive(
    H: Floats,
    beta: Floats,
    terms: Ints,
    ends: Ints,
    costs: Floats,
    rss: Floats,
    levels: Ints,
    state: States,
    tasks: States,
    bounds: Floats,
    waiting: int,
    least: int,
    most: int,
    best: Floats,
    sets: Flags,
    budget: int,
) -> tuple[int, int]:
    """Search depth first from level 0. What the budget leaves unvisited becomes tasks."""
    p = H.shape[1]
    V, z, b, d = np.empty((p, p)), np.empty(p), np.empty(p), np.empty(p)
    order, columns, block = np.empty(p, np.int64), np.empty(p, np.uint64), np.empty((p, p + 1))
    # Level 0 is unsorted. Its one child, −1, drops nothing.
    depth, nodes, levels[0, _NEXT], levels[0, _DROPPED] = 0, 0, -1, -1
    while depth >= 0:
        i, count = levels[depth, _NEXT], levels[depth, _COUNT]
        if levels[depth, _DROPPED] >= 0:
            state[levels[depth, _DROPPED]], levels[depth, _DROPPED] = FREE, -1
        if i < -(depth == 0):
            depth -= 1
            continue
        levels[depth, _NEXT] -= 1
        fixed, free = levels[depth, _FIXED] + max(i, 0), count - i - 1
        fit = rss[depth] + (costs[depth, i] if depth else 0.0)
        if fixed > most or fixed + free < least or fit >= best[max(fixed, least)] - MARGIN:
            continue
        if depth:
            levels[depth, _DROPPED], state[terms[depth, i]] = terms[depth, i], OUT
        if depth and nodes >= budget:
            waiting = _push(tasks, bounds, waiting, state, fit)
            for t in range(len(state)):
                tasks[waiting - 1, t] = FIXED if state[t] else OUT
            for k in range(i + 1, count):
                tasks[waiting - 1, terms[depth, k]] = FREE
            continue
        nodes += 1
        _record(fit, state, fixed + free, best, sets)

        # The child's inverse is H − VᵀV. Its diagonal alone says whether the rest is needed.
        inverse, end, edges = H[depth], ends[depth, count], ends[depth]
        first, rest = edges[max(i, 0)], edges[i + 1]
        for c in _span(first, end):
            b[c], d[c] = beta[depth, c], inverse[c, c]
        for r in range(rest - first):
            k, v = first + r, V[r]
            scale = 1 / np.sqrt(d[k])
            z[r] = b[k] * scale
            for c in _span(k + 1, end):
                v[c] = inverse[k, c] * scale
            for q in range(r):
                for c in _span(k + 1, end):
                    v[c] -= V[q, k] * scale * V[q, c]
            for c in _span(k + 1, end):
                b[c], d[c] = b[c] - v[c] * z[r], d[c] - v[c] * v[c]
        sorted_costs = costs[depth + 1]
        for k in range(free):
            start, width = edges[i + 1 + k], edges[i + 2 + k] - edges[i + 1 + k]
            if width == 1:
                cost = b[start] ** 2 / d[start]
            else:
                cost = _group_cost(inverse, V, rest - first, b, start, width, block)
            position = k
            while position and sorted_costs[position - 1] < cost:
                sorted_costs[position] = sorted_costs[position - 1]
                order[position] = order[position - 1]
                position -= 1
            sorted_costs[position], order[position] = cost, i + 1 + k
        # Candidates too dear to drop at any size are as good as fixed.
        dear = 0
        while dear < free and fixed + dear <= most:
            if fit + sorted_costs[dear] < best[max(fixed + dear, least)] - MARGIN:
                break
            dear += 1
        if dear == free or fixed + dear > most or fixed + free == least:
            continue

        child, width = depth + 1, 0
        for k in range(free - dear):
            source = order[dear + k]
            terms[child, k], ends[child, k] = terms[depth, source], width
            sorted_costs[k] = sorted_costs[dear + k]
            for c in _span(edges[source], edges[source + 1]):
                columns[width], beta[child, width] = c, b[c]
                width += 1
        ends[child, free - dear], rss[child] = width, fit
        for a in range(width):
            ca, target = columns[a], H[child, a]
            for c in _span(a, width):
                target[c] = inverse[min(ca, columns[c]), max(ca, columns[c])]
            for r in range(rest - first):
                v, along = V[r], V[r, ca]
                for c in _span(a, width):
                    target[c] -= along * v[columns[c]]
        levels[child, _COUNT], levels[child, _FIXED] = free - dear, fixed + dear
        levels[child, _NEXT], levels[child, _DROPPED] = free - dear - 1, -1
        depth = child
    return waiting, nodes


@inner_kernel
def _span(start: int, stop: int) -> range:
    """An unsigned range, whose indices need no test for counting from the end."""
    return range(np.uint64(start), np.uint64(stop))


@inner_kernel
def _group_cost(
    inverse: Floats, V: Floats, updates: int, b: Floats, start: int, width: int, A: Floats
) -> float:
    """βᵀ(H − VᵀV)⁻¹β on one candidate's columns."""
    for a in range(width):
        for c in range(a, width):
            A[a, c] = inverse[start + a, start + c]
            for r in range(updates):
                A[a, c] -= V[r, start + a] * V[r, start + c]
        A[a, width] = b[start + a]
    total = 0.0
    for a in range(width):
        total += A[a, width] ** 2 / A[a, a]
        _eliminate(A, a, width, width + 1)
    return total


@inner_kernel
def _invert(
    G: Floats, starts: Ints, state: States, H: Floats, beta: Floats, terms: Ints, ends: Ints
) -> tuple[float, int]:
    """Fit a task's whole set, and write level 0.

    Returns the RSS, and a free candidate that the others nearly determine, or −1 if none does.
    """
    columns, owner = np.empty(len(G), np.int64), np.empty(len(G), np.int64)
    size, fixed, count = 0, 0, 0
    for wanted in (FIXED, FREE):
        fixed = size
        for t in range(len(state)):
            if state[t] == wanted:
                if wanted == FREE:
                    terms[count], ends[count], count = t, size - fixed, count + 1
                for column in range(starts[t], starts[t + 1]):
                    columns[size], owner[size], size = column, t, size + 1
    columns[size], ends[count] = len(G) - 1, size - fixed
    U, tangled = np.empty((size + 1, size + 1)), -1
    for a in range(size + 1):
        for c in range(a, size + 1):
            U[a, c] = G[columns[a], columns[c]]
    for a in range(size):
        if U[a, a] > _ALIASED:
            _eliminate(U, a, size + 1, size + 1)
        elif a >= fixed and tangled < 0:
            tangled = owner[a]
    rss = max(U[size, size], 0.0)
    if tangled >= 0:
        return rss, tangled
    # With G = Uᵀ·diag(U)⁻¹·U, each row of the inverse follows from those below it.
    for a in range(size - 1, fixed - 1, -1):
        row, pivot, k = H[a - fixed], U[a, a], a - fixed
        row[k], beta[k] = 1 / pivot, U[a, size] / pivot
        for c in range(k + 1, size - fixed):
            row[c] = 0.0
        for j in range(k + 1, size - fixed):
            share = U[a, fixed + j] / pivot
            beta[k] -= share * beta[j]
            for c in range(k + 1, size - fixed):
                row[c] -= share * H[j, c]
        for c in range(k + 1, size - fixed):
            H[c, k] = row[c]
            row[k] -= U[a, fixed + c] / pivot * row[c]
        if row[k] > _MOST_INFLATION:
            return rss, owner[a]
    return rss, -1


@inner_kernel
def _eliminate(U: Floats, a: int, rows: int, columns: int) -> None:
    """One step of Gaussian elimination on an upper triangle."""
    source = U[a]
    for b in range(a + 1, rows):
        share, target = source[b] / source[a], U[b]
        for c in range(b, columns):
            target[c] -= share * source[c]


@inner_kernel
def _record(rss: float, state: States, size: int, best: Floats, sets: Flags) -> None:
    for s in range(size, len(best)):
        if rss >= best[s] - MARGIN:
            break
        best[s] = rss
        for t in range(len(state)):
            sets[s, t] = state[t] != OUT


@inner_kernel
def _push(tasks: States, bounds: Floats, waiting: int, state: States, bound: float) -> int:
    for t in range(len(state)):
        tasks[waiting, t] = state[t]
    bounds[waiting] = bound
    return waiting + 1


@kernel
def enumerate_small(
    G: Floats, starts: Ints, firsts: Ints, most: int, best: Floats, sets: Flags
) -> None:
    """Try every subset of ``most`` candidates or fewer whose first is one of ``firsts``.

    It needs no inverse, so it serves p > n. The last candidate of a subset costs O(1).
    """
    n_terms, p, widest = len(starts) - 1, len(G), 1
    for t in range(n_terms):
        widest = max(widest, starts[t + 1] - starts[t])
    L, rest, with_y = np.empty((most * widest, p)), np.empty((most + 1, p)), np.empty((most + 1, p))
    chosen, rank = np.empty(most + 1, np.int64), np.zeros(most + 1, np.int64)
    state = np.zeros(n_terms, np.int8)
    for c in range(p):
        rest[0, c], with_y[0, c] = G[c, c], G[-1, c]
    for first in firsts:
        depth, t = 0, first
        while depth or t == first:
            if t == n_terms:
                depth -= 1
                state[chosen[depth]], t = OUT, chosen[depth] + 1
                continue
            start, d, c_y = starts[t], rest[depth], with_y[depth]
            if depth == most - 1 and starts[t + 1] == start + 1:
                bar = c_y[-1] - best[most]
                if c_y[start] ** 2 <= bar * d[start] or d[start] <= _ALIASED:
                    t += 1
                    continue
            k, new_d, new_y = rank[depth], rest[depth + 1], with_y[depth + 1]
            for c in range(start, p):
                new_d[c], new_y[c] = d[c], c_y[c]
            for column in range(start, starts[t + 1]):
                if new_d[column] > _ALIASED:
                    _extend(G[column], L, k, column, new_d, new_y)
                    k += 1
            state[t] = FIXED
            _record(max(new_y[-1], 0.0), state, depth + 1, best, sets)
            if depth + 1 < most:
                chosen[depth], rank[depth + 1] = t, k
                depth += 1
            else:
                state[t] = OUT
            t += 1


@inner_kernel
def _extend(row: Floats, L: Floats, k: int, column: int, rest: Floats, with_y: Floats) -> None:
    """Add row k to the Cholesky factor, for the columns after this one."""
    new, scale = L[k, column + 1 :], 1 / np.sqrt(rest[column])
    tail, d, c_y = row[column + 1 :], rest[column + 1 :], with_y[column + 1 :]
    for c in range(len(new)):
        new[c] = tail[c] * scale
    for i in range(k):
        share, earlier = L[i, column] * scale, L[i, column + 1 :]
        for c in range(len(new)):
            new[c] -= share * earlier[c]
    along = new[-1]
    for c in range(len(new)):
        d[c] -= new[c] * new[c]
        c_y[c] -= new[c] * along
