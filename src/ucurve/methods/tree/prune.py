"""Kernels for weakest-link pruning, and for predicting from every pruning at once."""

import numpy as np
from numpy.typing import NDArray

from ucurve.methods.tree.grow import ABSENT, LEAF, LEFT_SIDE
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.kernel import kernel


@kernel
def weakest_links(column: Ints, right: Ints, gain: Floats, link: Floats) -> None:
    """Write the price a leaf, in RSS, from which each node no longer splits; 0 for a leaf.

    A branch is worth the mean gain of its splits that survive that same price. Starting from the
    node's own gain, each pass takes the mean over the survivors, which can only raise it, until it
    stays. That is exactly where pruning one weakest link at a time would cut the branch.
    """
    after = np.empty(len(column), np.int64)  # The first node beyond each branch.
    for node in range(len(column) - 1, -1, -1):
        if column[node] == LEAF:
            after[node], link[node] = node + 1, 0.0
            continue
        after[node], link[node] = after[right[node]], max(gain[node], 0.0)
        while True:
            total, splits, below = gain[node], 1, node + 1
            while below < after[node]:
                if link[below] > link[node]:
                    total, splits, below = total + gain[below], splits + 1, below + 1
                else:
                    below = after[below]
            if total / splits <= link[node]:
                break
            link[node] = total / splits
    for node in range(len(column)):  # A split goes no later than the one above it.
        if column[node] != LEAF:
            link[node + 1] = min(link[node + 1], link[node])
            link[right[node]] = min(link[right[node]], link[node])


@kernel
def descend(
    X: Floats,
    column: Ints,
    right: Ints,
    cut: Floats,
    sides_from: Ints,
    sides: NDArray[np.int8],
    link: Floats,
    prices: Floats,
    out: Ints,
) -> None:
    """Write each row's leaf at each of the falling ``prices``, in one walk from the root."""
    for i in range(len(X)):
        node, position, leaves = 0, 0, out[i]
        while column[node] != LEAF:
            while position < len(prices) and link[node] <= prices[position]:
                leaves[position] = node
                position += 1
            x = X[i, column[node]]
            if sides_from[node] < 0:
                node = node + 1 if x < cut[node] else right[node]
                continue
            side = sides[sides_from[node] + int(x)] if x >= 0 else ABSENT
            if side == ABSENT:  # The node never saw this level, so its mean is the best guess.
                break
            node = node + 1 if side == LEFT_SIDE else right[node]
        for rest in range(position, len(prices)):
            leaves[rest] = node
