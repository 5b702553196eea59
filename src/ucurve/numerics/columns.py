"""Summaries of a matrix's columns."""

from typing import NamedTuple

import numpy as np

from ucurve.numerics.arrays import EPSILON, Floats, Ints, frozen, ratio, some_rows
from ucurve.numerics.kernel import kernel


class ColumnSummary(NamedTuple):
    """Each column's weighted mean, range and weight, over the values that are not NaN."""

    mean: Floats
    low: Floats
    high: Floats
    weight: Floats
    gaps: Floats


def summarise(X: Floats, w: Floats) -> ColumnSummary:
    """Summarise every column in one pass."""
    origin = np.nan_to_num(X[0], posinf=0, neginf=0)
    total, weight, gaps = np.zeros((3, X.shape[1]))
    low, high = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
    _accumulate(frozen(X), frozen(w), origin, total, weight, gaps, low, high)
    return ColumnSummary(origin + ratio(total, weight), low, high, weight, gaps)


def first_positions(X: Floats, low: Floats, high: Floats) -> Ints:
    """The first row in which each column is ``low``, and the first in which it is ``high``."""
    positions = np.zeros((2, X.shape[1]), dtype=np.int64)
    _find(frozen(X), low, high, positions[0], positions[1])
    return positions


def central_row(X: Floats) -> Floats:
    """The medians of a few hundred rows: an origin that no outlier can move far."""
    few = np.sort(X[some_rows(len(X), 255)], axis=0)
    return np.array(few[len(few) // 2])


def varies(sd: Floats, mean: Floats) -> np.ndarray:
    """Whether a spread is more than the rounding of values of this size."""
    return np.asarray(sd > 2 * EPSILON * np.abs(mean))


@kernel
def _accumulate(
    X: Floats,
    w: Floats,
    origin: Floats,
    total: Floats,
    weight: Floats,
    gaps: Floats,
    low: Floats,
    high: Floats,
) -> None:
    for i in range(X.shape[0]):
        row, w_i = X[i], w[i]
        for j in range(len(row)):
            seen = row[j] == row[j]
            total[j] += w_i * (row[j] - origin[j]) if seen else 0.0
            weight[j] += w_i if seen else 0.0
            gaps[j] += 0.0 if seen else 1.0
        for j in range(len(row)):
            x, least, most = row[j], low[j], high[j]
            low[j] = x if x < least else least
            high[j] = x if x > most else most


@kernel
def _find(X: Floats, low: Floats, high: Floats, lowest: Ints, highest: Ints) -> None:
    for i in range(len(X) - 1, -1, -1):
        row, matches = X[i], 0
        for j in range(len(row)):
            matches += (row[j] == low[j]) | (row[j] == high[j])
        for j in range(len(row) if matches else 0):
            lowest[j] = i if row[j] == low[j] else lowest[j]
            highest[j] = i if row[j] == high[j] else highest[j]
