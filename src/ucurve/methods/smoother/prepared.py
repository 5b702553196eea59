"""Smoothing splines on a sample. Folds share the sort: a held-out row is one of weight 0.

A knob is the degrees of freedom on all rows, and every fold uses the λ that gives it.
"""

from functools import cached_property

import numpy as np

from ucurve.data.encoding.design import fill_gaps
from ucurve.data.rows import Rows
from ucurve.engines.path import Path, Shortcut
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, check_between, count
from ucurve.methods.base import PreparedMethod
from ucurve.methods.smoother.filters import DF, ERRORS, LANES, LOOCV, PRECISION, PULL
from ucurve.methods.smoother.model import SplineModel
from ucurve.methods.smoother.points import Points, Tallies
from ucurve.models.base import FittedModel
from ucurve.numerics import criteria
from ucurve.numerics.arrays import Floats, Ints, ratio
from ucurve.numerics.losses import SQUARED, Loss
from ucurve.responses.links import Identity, Link

_GRID_SIZE = 3 * LANES
_MOST_Q = 1e60


class PreparedSmoother(PreparedMethod):
    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        sample = self.sample
        x = fill_gaps(sample.X, sample.features)[:, 0]
        self.order = np.argsort(x)
        x = x[self.order]
        self.starts = np.flatnonzero(np.concatenate([[True], x[1:] > x[:-1], [True]]))
        self.knots = x[self.starts[:-1]]
        if len(self.knots) < 3:
            raise InputError("A smoothing spline needs a predictor with 3 or more values.")
        self.span = float(np.ptp(self.knots))
        self.gaps = Points.gaps_of(self.knots, self.span)
        y, w = sample.rates
        self.level = float(np.average(y, weights=w))
        self.y, self.w = y[self.order] - self.level, w[self.order] / w.mean()
        self._whole = self.points(space.everything)
        self._sums: dict[float, Floats] = {}
        self._q: dict[float, float] = {2.0: 0.0}

    @cached_property
    def point_of_row(self) -> Ints:
        point = np.empty(len(self.order), dtype=np.int64)
        point[self.order] = np.repeat(np.arange(len(self.knots)), np.diff(self.starts))
        return point

    def points(self, rows: Rows) -> tuple[Points, Tallies]:
        block = rows.partition.block_of_row[self.order].astype(np.int64, copy=False)
        w = self.w * rows.chosen[block]
        W, Wy = (np.add.reduceat(column, self.starts[:-1]) for column in (w, w * self.y))
        if np.count_nonzero(W) < 2:
            raise InputError("A training set has only one value of the predictor.")
        tallies = Tallies(self.starts, self.y, self.w, block, rows.chosen.copy())
        return Points(self.gaps, W, Wy), tallies

    def default_grid(self) -> Floats:
        """df in a geometric run from a line to nearly every point, and a criterion's optimum."""
        n, knots = len(self.sample), len(self.knots)
        # Degrees of freedom grow as about (n·q)^¼ / 3.
        log_q = np.linspace(0, 4 * np.log(knots) + 20, LANES) - np.log(n)
        df = np.maximum.accumulate(self._sums_at(np.exp(log_q))[DF])
        most = min(2 + 0.98 * (knots - 2), max(0.8 * n, 2.5))
        wanted = np.geomspace(1.02, most - 1, _GRID_SIZE - 1) + 1
        log_q = np.unique(np.interp(_spread(wanted, knots), _spread(df, knots), log_q))
        q = np.append(0, np.exp(log_q))
        if self.space.criterion in ("gcv", "loocv"):
            q = np.append(q, self._optimum(log_q))
        return np.unique([self._knob(precision) for precision in self._known(q)])

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        q = self.precisions(knobs)
        if rows == self.space.everything:
            return SmootherPath(self, rows, knobs, q, self._whole[0], self._sums_at(q))
        points, tallies = self.points(rows)
        return SmootherPath(self, rows, knobs, q, points, points.sums(q, tallies))

    def leave_one_out(self, path: Path) -> Shortcut | None:
        assert isinstance(path, SmootherPath)
        sample = self.sample
        return lambda index: sample.with_offset(path.fitted(index, path.q, sample.w[index]), index)

    def criteria(self, path: Path) -> dict[str, Floats]:
        rss = len(path.rows) * path.training_loss(SQUARED)
        return criteria.of_smoother(rss, path.df, self.space.weights(path.rows))

    def describe(self, path: Path) -> dict[str, Floats]:
        q = self.precisions(path.knobs)
        with np.errstate(divide="ignore", over="ignore"):
            return {"penalty": np.float64(self.span) ** 3 / q}

    def is_limit(self, path: Path, position: int) -> bool:
        return bool(path.knobs[position] < 2.001 or path.knobs[position] >= len(self.knots))

    def knob_at(self, quantity: str, value: float) -> float:
        if quantity != "penalty":
            return super().knob_at(quantity, value)
        penalty = check_between("λ", value, 0, np.inf)
        return self._knob(min(self.span**3 / penalty, _MOST_Q) if penalty else _MOST_Q)

    def model(
        self, link: Link, points: Points, level: float, q: float, sigma: float, spare: float
    ) -> SplineModel:
        """The spline on the knots that have a weight."""
        used = points.W > 0
        q = float(q * (np.ptp(self.knots[used]) / self.span) ** 3)
        weighted = self.knots[used], points.W[used], points.Wy[used]
        return SplineModel(link, *weighted, level, q, sigma, spare)

    def _known(self, q: Floats) -> list[float]:
        """Store the sums on all rows for these q, and return the q as a list."""
        if new := [precision for precision in q.tolist() if precision not in self._sums]:
            points, tallies = self._whole
            self._sums |= zip(new, points.sums(np.array(new), tallies).T, strict=True)
        return list(q.tolist())

    def _sums_at(self, q: Floats) -> Floats:
        return np.column_stack([self._sums[precision] for precision in self._known(q)])

    def _knob(self, q: float) -> float:
        df = float(np.clip(self._sums_at(np.array([q]))[DF, 0], 2, len(self.knots))) if q else 2.0
        self._q.setdefault(df, q)
        return df

    def _optimum(self, log_q: Floats) -> Floats:
        """The q of least criterion: a finer grid about the best, and then a parabola."""
        self._known(np.append(0, np.exp(log_q)))
        n = len(self.sample)
        for closer in (True, False):
            sums = self._sums_at(np.exp(log_q))
            gcv = criteria.gcv(sums[ERRORS:].sum(axis=0), sums[DF], n)
            criterion = gcv if self.space.criterion == "gcv" else sums[LOOCV]
            scores = np.nan_to_num(criterion, nan=np.inf)
            if not 0 < (best := int(scores.argmin())) < len(log_q) - 1:
                return np.empty(0)
            if closer:
                log_q = np.linspace(log_q[best - 1], log_q[best + 1], 2 * LANES)
        before, here, after = scores[best - 1 : best + 2]
        shift = np.nan_to_num(ratio(before - after, 2 * (before + after - 2 * here)))
        return np.array([np.exp(log_q[best] + shift * (log_q[1] - log_q[0]))])

    def precisions(self, knobs: Floats) -> Floats:
        """The q that gives each of these degrees of freedom."""
        if knobs[-1] > len(self.knots):
            raise InputError(
                f"df can't be {knobs[-1]:g}: the predictor has "
                f"{count(len(self.knots), 'distinct value')}."
            )
        if len(new := np.array([df for df in knobs.tolist() if df not in self._q])):
            from scipy.optimize.elementwise import find_root  # Slow to import.

            def excess(log_q: Floats, df: Floats) -> Floats:
                return np.asarray(np.log(self._sums_at(np.exp(log_q))[DF] / df))

            ends = np.full(len(new), -60.0), np.full(len(new), np.log(_MOST_Q))
            root = find_root(excess, ends, args=(new,), tolerances={"xatol": 1e-11, "fatol": 1e-13})
            log_q = np.where(root.success, root.x, np.where(new < 2.5, *ends))
            self._q |= zip(new.tolist(), np.exp(log_q).tolist(), strict=True)
        return np.array([self._q[df] for df in knobs.tolist()], dtype=np.float64)


def _spread(df: Floats, knots: int) -> Floats:
    """A scale on which df is nearly linear in log q at both ends."""
    return np.asarray(np.log(np.maximum(df - 2, 1e-300) / np.maximum(knots - df, 1e-9)))


class SmootherPath(Path):
    def __init__(
        self,
        prepared: PreparedSmoother,
        rows: Rows,
        knobs: Floats,
        q: Floats,
        points: Points,
        sums: Floats,
    ) -> None:
        super().__init__(prepared.sample, rows, knobs, df=sums[DF])
        self.prepared, self.q, self.points, self.sums = prepared, q, points, sums
        self.chunk = max(self.chunk, len(self.sample) // 8)  # Any prediction takes a whole pass.

    def fitted(self, index: Ints, q: Floats, left_out: Floats) -> Floats:
        """Predictions for rows of the sample, each without its ``left_out`` weight at its x."""
        prepared, point = self.prepared, self.prepared.point_of_row[index]
        state = self.points.states(q, point)
        total = self.points.Wy[point] - left_out * (self.sample.rates[0][index] - prepared.level)
        weight = self.points.W[point] - left_out
        pull, precision = state[PULL] + total[:, None], state[PRECISION] + weight[:, None]
        return prepared.level + ratio(pull, precision)

    def without_offset(self, index: Ints) -> Floats:
        return self.fitted(index, self.q, np.zeros(len(index)))

    def without_offset_at(self, index: Ints, position: int) -> Floats:
        return self.fitted(index, self.q[position : position + 1], np.zeros(len(index)))[:, 0]

    def mean_loss(self, rows: Rows, loss: Loss) -> Floats:
        if loss != SQUARED or rows.partition is not self.rows.partition:
            return super().mean_loss(rows, loss)
        return np.asarray(rows.chosen @ self.sums[ERRORS:] / self.sample.w[rows.mask].sum())

    def loocv(self, loss: Loss) -> Floats | None:
        if loss != SQUARED or not np.isfinite(self.sums[LOOCV]).all():
            return None
        return np.asarray(self.sums[LOOCV] / self.points.W.sum())

    def model(self, position: int) -> FittedModel:
        spare = float(len(self.rows) - self.df[position])
        sigma = float(np.sqrt(ratio(self.rows.chosen @ self.sums[ERRORS:, position], spare)))
        level, q = self.prepared.level, self.q[position]
        return self.prepared.model(Identity(), self.points, level, q, sigma, spare)
