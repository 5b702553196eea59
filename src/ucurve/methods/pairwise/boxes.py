"""The search for a box: two or three conditions that together set the target sharply."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ucurve.methods.pairwise.bins import Binned
from ucurve.methods.pairwise.sweeps import Residuals
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.kernel import kernel
from ucurve.numerics.mapped import release


class Box(NamedTuple):
    """The bins that meet each axis's condition, and twice the log evidence for their product."""

    evidence: float
    conditions: dict[int, Flags]


def best_box(
    binned: Binned, pair: Sequence[int], thirds: Sequence[int], res: Residuals, sharp: Residuals
) -> Box:
    """The best box on a pair of axes, with or without one of some third axes.

    It is judged on the fit's residuals. It is sought on those too, and on the ``sharp`` ones.
    """
    candidates = (box for some in (res, sharp) for box in _found(binned, pair, thirds, some))
    boxes = (Box(_evidence(binned, conditions, res), conditions) for conditions in candidates)
    return max(boxes, key=lambda box: box.evidence)


def _found(
    binned: Binned, pair: Sequence[int], thirds: Sequence[int], res: Residuals
) -> Iterator[dict[int, Flags]]:
    """The best two conditions, and then the best three."""
    first, second = sorted(pair, key=lambda j: binned.axes[j].cuts is None)
    shares = binned.shares[binned.bins.span(first)]
    # A category starts from its commonest level, and a number from either half.
    is_low = shares.cumsum() - shares / 2 < 0.5
    half = shares == shares.max() if binned.axes[first].cuts is None else is_low
    turns = [second], [first], [second]
    climbed = (_climb(binned, {first: start}, turns, res) for start in (half, ~half))
    yield (two := max(climbed, key=lambda box: box.evidence).conditions)
    if thirds := [j for j in thirds if j not in pair]:
        three = _climb(binned, two, [thirds], res).conditions
        yield _climb(binned, three, [[j] for j in three], res).conditions


def _climb(
    binned: Binned, conditions: dict[int, Flags], turns: Iterable[Sequence[int]], res: Residuals
) -> Box:
    """In each turn, set the best condition on one of its axes, with the others held."""
    codes, best = binned.bins.codes, 0.0
    total = res.w.sum()
    for axes in turns:
        held = {j: is_met for j, is_met in conditions.items() if j not in axes}
        rows = np.flatnonzero(np.all([is_met[codes[j]] for j, is_met in held.items()], axis=0))
        g, w, trials = res.w[rows] * res.r[rows], res.w[rows], []
        for j in axes:
            axis = binned.axes[j]
            is_met = np.zeros(axis.size, dtype=np.bool_)
            given = g, w, total, total / len(res.w), axis.cuts is None, is_met
            gain = _best_condition(codes[j], rows, *given) / res.dispersion
            trials.append((gain - _price(binned, j, is_met), j, is_met))
            release(codes)
        best, j, is_met = max(trials, key=lambda trial: trial[0])
        conditions = conditions | {j: is_met}
    return Box(best, conditions)


def _price(binned: Binned, j: int, is_met: Flags) -> float:
    """Twice the log of the number of conditions like this one, roughly."""
    choices, met = len(is_met) - 1, np.count_nonzero(is_met)
    listed = min(met, choices - met) if binned.axes[j].cuts is None else 1
    return float(2 * listed * np.log(choices))


def _evidence(binned: Binned, conditions: dict[int, Flags], res: Residuals) -> float:
    """What the product of some conditions gains beyond each alone, less the price of the search."""
    corners, groups = 2 ** len(conditions), [np.append(met, 1) for met in conditions.values()]
    cells = binned.bins.cells(list(conditions), groups)
    G, W = (np.bincount(cells, x, corners) for x in (res.w * res.r, res.w))
    # The columns are 1 and each condition; the product is 1 in the last corner alone.
    X = np.column_stack([np.ones(corners), *np.indices([2] * len(groups)).reshape(-1, corners)])
    product, root = np.eye(corners)[-1], np.sqrt(W / W.sum())
    product -= X @ np.linalg.lstsq(X * root[:, None], product * root, rcond=1e-8)[0]
    gain = (product @ G) ** 2 / ((product**2 @ W + res.w.mean()) * res.dispersion)
    price = sum(_price(binned, j, is_met) for j, is_met in conditions.items())
    return float(gain - np.log1p(gain) - price - 2 * np.log(len(binned.axes)))


@kernel
def _best_condition(
    codes: NDArray[np.uint16],
    rows: Ints,
    g: Floats,
    w: Floats,
    total: float,
    prior: float,
    is_category: bool,
    is_met: Flags,
) -> float:
    """Mark the best run of bins from either end, and return its gain. Gaps meet no condition.

    Levels go in the order of their mean residuals.
    """
    G, W, order = np.zeros(len(is_met)), np.zeros(len(is_met)), np.arange(len(is_met) - 1)
    for i in range(len(rows)):
        G[codes[rows[i]]] += g[i]
        W[codes[rows[i]]] += w[i]
    for b in range(len(order) if is_category else 0):
        k = b
        while k and G[order[k - 1]] / (W[order[k - 1]] + prior) > G[b] / (W[b] + prior):
            order[k], k = order[k - 1], k - 1
        order[k] = b
    best, length, start = -1.0, 0, 0
    for end in (0, len(order) - 1):
        inside = weight = 0.0
        for k in range(len(order) - 1):
            b = order[abs(end - k)]
            inside, weight = inside + G[b], weight + W[b]
            gain = inside**2 / (weight * (1 - weight / total) + prior)
            if gain > best * (1 + 1e-9):
                best, length, start = gain, k + 1, end
    for k in range(length):
        is_met[order[abs(start - k)]] = True
    return best
