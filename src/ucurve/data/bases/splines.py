"""Spline bases. Each is built from B-splines, and kept as a polynomial for each piece."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ucurve.data.bases.basis import MOST_COLUMNS, Basis, sorted_numbers
from ucurve.errors import InputError, check_choice, check_whole, count
from ucurve.numerics.arrays import Floats, distinct, frozen
from ucurve.numerics.kernel import kernel

SMOOTH_KNOTS = 10

_MOST_DEGREE = 10
# The highest derivative that is continuous at a knot.
_CONTINUITY = {"none": -1, "value": 0, "slope": 1}


@dataclass(frozen=True, eq=False)
class Piecewise(Basis):
    """A basis with a polynomial on each piece.

    ``table[piece, power, column]`` multiplies ((x − the piece's left edge) / range)^power.
    The first and last pieces lie outside the ``edges``, and both start from the nearer one.
    """

    kind = "piecewise"

    edges: Floats
    table: Floats

    def __post_init__(self) -> None:
        shaped = self.edges.ndim == 1 and self.table.ndim == 3 and self.table.size
        if not shaped or len(self.table) != len(self.edges) + 1 or len(self.edges) < 2:
            raise ValueError("a spline's pieces do not match its knots")
        if not (np.diff(self.edges) > 0).all() or not np.isfinite(self.table).all():
            raise ValueError("a spline's knots are not in order")

    @property
    def width(self) -> int:
        return int(self.table.shape[2])

    @property
    def beyond(self) -> str:
        if self.table[[0, -1], 2:].any():
            return "the spline's end polynomials go on, and soon run wild"
        is_sloped = self.table[[0, -1], 1].any()
        return "the curve goes on as a straight line" if is_sloped else "the curve goes on level"

    def columns(self, x: Floats) -> Floats:
        out = np.empty((len(x), self.width))
        evaluate(frozen(self.edges), frozen(self.table), frozen(x), out)
        return out


@dataclass(frozen=True, eq=False)
class Smooth(Piecewise):
    """A natural cubic spline whose first column is a line, and whose ∫g″² is the others' Σβ²."""

    kind = "smooth"

    def slope_bounds(self) -> Floats:
        """Rows such that the slope, anywhere, lies between the least and greatest of rows · β.

        On each piece the slope is a quadratic, and these are its Bernstein coefficients.
        """
        widths, slopes = np.diff(self.edges)[:, None] / np.ptp(self.edges), self.table[1:, 1]
        return np.vstack([slopes, slopes[:-1] + widths * self.table[1:-1, 2]])


@dataclass(frozen=True, eq=False)
class Ramps(Piecewise):
    """Two ramps: x below the second edge, down to the first; and above the third, to the last."""

    kind = "ramps"
    beyond = "any steady trend goes on for some way"

    @classmethod
    def beside(cls, low: float, high: float, reach: float) -> "Ramps":
        edges, table = np.array([low - reach, low, high, high + reach]), np.zeros((5, 2, 2))
        table[:2, 0, 0], table[4, 0, 1] = edges[0] - low, edges[3] - high
        table[1, 1, 0] = table[3, 1, 1] = np.ptp(edges)
        return cls(edges, table)

    def columns(self, x: Floats) -> Floats:
        return np.asarray(np.clip(x[:, None], self.edges[::2], self.edges[1::2]) - self.edges[1:3])


def b_spline(
    x: Floats,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    *,
    continuity: str | int | None = None,
    boundary_knots: Any = None,
) -> Piecewise:
    """R's ``bs``. With less ``continuity``, each knot frees more columns."""
    degree = check_whole("The degree", degree, 1, _MOST_DEGREE)
    if isinstance(continuity, str):
        check_choice("continuity", continuity, _CONTINUITY)
        continuity = _CONTINUITY[continuity]
    order = degree - 1 if continuity is None else continuity
    per_knot = degree - check_whole("The continuity", order, -1, degree - 1)
    inner = None
    if df is not None:
        inner, spare = divmod(check_whole("df", df, degree, MOST_COLUMNS) - degree, per_knot)
        if spare:
            raise InputError(f"df must be {degree} and {per_knot} more for each knot, not {df}.")
    edges = _edges(x, inner, knots, boundary_knots)
    positions, times = np.unique(edges[1:-1], return_counts=True)
    inside = np.repeat(positions, np.minimum(times * per_knot, degree + 1))
    basis = _b_splines(np.concatenate([edges[:1], inside, edges[-1:]]), degree)
    return replace(basis, table=basis.table[:, :, 1:].copy())


def natural_spline(
    x: Floats, df: int | None = None, knots: Any = None, *, boundary_knots: Any = None
) -> Piecewise:
    """R's ``ns``: cubic, and a straight line beyond the boundary knots."""
    inner = None if df is None else check_whole("df", df, 1, MOST_COLUMNS) - 1
    edges = _edges(x, inner, knots, boundary_knots)
    positions, times = np.unique(edges, return_counts=True)
    basis = _b_splines(np.repeat(positions, np.minimum(times, 3)), 3)
    return Piecewise(basis.edges, _straighten(basis.table[:, :, 1:]))


def smooth(x: Floats, k: int | None = None, *, bs: str = "cr") -> Smooth:
    """The span of mgcv's ``cr`` basis: k knots, evenly among the distinct values."""
    check_choice("smooth", bs, ["cr"])
    values = distinct(x)
    default = min(SMOOTH_KNOTS, max(len(values), 3))
    k = default if k is None else check_whole("k", k, 3, MOST_COLUMNS)
    if len(values) < k:
        raise InputError(f"{k} knots are more than its {count(len(values), 'distinct value')}.")
    edges = np.quantile(values, np.linspace(0, 1, k))
    table = _straighten(_b_splines(edges, 3).table)
    table = table @ np.linalg.inv(table[1:, 0])  # The coefficients are now the values at the knots.
    u = (edges - edges[0]) / np.ptp(edges)
    curvy = np.linalg.qr(np.vander(u, 2), mode="complete")[0][:, 2:]
    # g″ is linear on each piece, so ∫g″² = h (its mean² + its change² / 12).
    h, second = np.diff(u)[:, None], 2 * table[1:, 2] @ curvy
    root = np.vstack([(second[1:] + second[:-1]) / 2, np.diff(second, axis=0) / np.sqrt(12)])
    _, sizes, axes = np.linalg.svd(root * np.sqrt(np.vstack([h, h])), full_matrices=False)
    waves = (curvy @ axes.T / sizes)[:, ::-1]
    return Smooth(edges, table @ np.column_stack([u, waves]))


def bumps(x: Floats) -> Piecewise:
    """Cubic B-splines on 2, 4 and 8 even pieces, each set half as tall. Beyond x they stay level.

    The 23 span only 11 dimensions, so they are rotated into 11 columns, which ridge can't tell.
    """
    edges = np.linspace(0, 1, 9)
    table = np.concatenate(
        [_tabulate(edges, np.arange(-3, n + 4) / n, 3) * 2 / n for n in (2, 4, 8)], axis=2
    )
    table = table @ np.linalg.svd(table.reshape(-1, 23))[2][:11].T
    table[[0, -1], 1:] = 0
    if (np.diff(edges := x.min() + edges * np.ptp(x)) <= 0).any():
        raise InputError("A predictor varies only in its last digits.")
    return Piecewise(edges, table)


def _edges(x: Floats, inner: int | None, knots: Any, boundary: Any) -> Floats:
    """The knots, boundary ones included: those given, or ``inner`` many at quantiles."""
    ends = (
        np.array([x.min(), x.max()]) if boundary is None else sorted_numbers("boundary", boundary)
    )
    if len(ends) != 2 or ends[0] == ends[1]:
        raise InputError("A spline needs a range: a column that varies, or two boundary knots.")
    low, high = ends
    if knots is not None:
        if inner is not None:
            raise InputError("Give df or knots, not both.")
        inside = sorted_numbers("knots", knots)
        if inside[0] <= low or inside[-1] >= high:
            raise InputError(f"The knots must lie between {low:g} and {high:g}.")
        return np.concatenate([[low], inside, [high]])
    within = x[(x >= low) & (x <= high)]
    inside = np.quantile(within if len(within) else ends, np.linspace(0, 1, (inner or 0) + 2)[1:-1])
    # As in R, quantiles that ties put on the boundary move an eighth of the way to the next knot.
    inside[inside == low] += (inside[inside > low].min(initial=high) - low) / 8
    inside[inside == high] -= (high - inside[inside < high].max(initial=low)) / 8
    return np.concatenate([[low], inside, [high]])


def _b_splines(knots: Floats, degree: int) -> Piecewise:
    """All B-splines on these knots, of which the inner ones may repeat."""
    t = (knots - knots[0]) / np.ptp(knots)
    edges, first = np.unique(t, return_index=True)
    return Piecewise(knots[first], _tabulate(edges, np.pad(t, degree, mode="edge"), degree))


def _tabulate(edges: Floats, t: Floats, degree: int) -> Floats:
    """The table of the B-splines with knots t, for edges that run from 0 to 1."""
    # Cox and de Boor's recursion, on polynomials in u = x − the piece's left edge.
    left = np.append(0, edges)[:, None, None]
    middles = (edges[1:] + edges[:-1]) / 2
    inside = np.r_[middles[0], middles, middles[-1]][:, None]
    table = np.zeros((len(left), degree + 1, len(t) - 1))
    table[:, 0] = (t[:-1] <= inside) & (inside < t[1:])
    for k in range(1, degree + 1):
        widths = t[k:] - t[:-k]
        rising = ((left - t[:-k]) * table + np.roll(table, 1, axis=1)) / np.where(widths, widths, 1)
        table = rising[..., :-1] + (table - rising)[..., 1:]
    return table


def _straighten(table: Floats) -> Floats:
    """The combinations with no curvature at either boundary, going on as lines beyond them."""
    free = np.linalg.qr(table[[0, -1], 2].T, mode="complete")[0][:, 2:]
    straight: Floats = table @ free
    straight[[0, -1], 2:] = 0
    return straight


@kernel
def evaluate(edges: Floats, table: Floats, x: Floats, out: Floats) -> None:
    scale, degree = 1 / (edges[-1] - edges[0]), table.shape[1] - 1
    for i in range(len(x)):
        piece, stop = 0, len(edges)
        while stop - piece > 16:
            middle = (piece + stop) // 2
            piece, stop = (middle + 1, stop) if x[i] >= edges[middle] else (piece, middle)
        for k in range(piece, stop):  # Of a few edges, counting is quicker than halving.
            piece += x[i] >= edges[k]
        u = (x[i] - edges[max(piece - 1, 0)]) * scale
        if degree == 3:  # The usual case, unrolled, is much quicker.
            for j in range(out.shape[1]):
                value = (table[piece, 3, j] * u + table[piece, 2, j]) * u + table[piece, 1, j]
                out[i, j] = value * u + table[piece, 0, j]
            continue
        for j in range(out.shape[1]):
            value = table[piece, degree, j]
            for power in range(degree - 1, -1, -1):
                value = value * u + table[piece, power, j]
            out[i, j] = value
